"""The studies of `benchmarks/hierarchies` in NumPyro, each under the study's name.

Each model is written as NumPyro's users are advised to: not centred where the groups have few
data, and centred where they have many.
"""

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
from numpyro import sample


def effects(name, labels, prior=None):
    """One for each label, as each row has it. The prior is by default a standard normal."""
    codes, levels = pd.factorize(labels)
    return sample(name, (prior or dist.Normal()).expand([len(levels)]))[codes]


def schools(data):
    mu, tau = sample("mu", dist.Normal(0, 5)), sample("tau", dist.HalfCauchy(5))
    sample("y", dist.Normal(mu + tau * effects("z", data["group"]), data["se"]), obs=data["y"])


def slopes(data):
    a, b = sample("a", dist.Normal(250, 100)), sample("b", dist.Normal(0, 20))
    sigma, tau_u = sample("sigma", dist.HalfNormal(50)), sample("tau_u", dist.HalfNormal(50))
    tau_v, rho = sample("tau_v", dist.HalfNormal(10)), sample("rho", dist.Uniform(-1, 1))
    first, second = effects("first", data["group"]), effects("second", data["group"])
    slope = b + tau_v * (rho * first + jnp.sqrt(1 - rho**2) * second)
    sample("y", dist.Normal(a + tau_u * first + slope * data["x"], sigma), obs=data["y"])


def glmm(data):
    a, b = sample("a", dist.Normal(0, 2.5)), sample("b", dist.Normal(0, 2.5))
    logits = a + b * data["x"] + sample("tau", dist.HalfNormal(2)) * effects("z", data["group"])
    sample("y", dist.Bernoulli(logits=logits), obs=data["y"])


def meta_analysis(data):
    mu, tau = sample("mu", dist.Normal(0, 1)), sample("tau", dist.LogUniform(0.001, 3))
    truth = mu + tau * effects("z", data["trial"])
    sample("effect", dist.Normal(truth, data["error"]), obs=data["effect"])


def crossed(data):
    tau_u, tau_v, sigma = sample("scales", dist.LogUniform(0.02, 10).expand([3]))
    mean = sample("mu", dist.Normal(0, 5)) + tau_u * effects("u", data["subject"])
    sample("y", dist.Normal(mean + tau_v * effects("v", data["item"]), sigma), obs=data["y"])


def clinics(data):
    a, b = sample("a", dist.Uniform(-5, 5)), sample("b", dist.Uniform(-3, 3))
    level = sample("tau", dist.Uniform(0, 3)) * effects("z", data["clinic"])
    logits = a + b * data["treated"] + level
    sample("cured", dist.Binomial(data["patients"], logits=logits), obs=data["cured"])


def own_rates(data):
    mu, tau = sample("mu", dist.Uniform(-4, 2)), sample("tau", dist.LogUniform(0.02, 2))
    rate = effects("k", data["subject"], dist.LogNormal(mu, tau))
    sample("y", dist.Normal(5 * jnp.exp(-rate * data["t"]), 0.3), obs=data["y"])


def errors_in_x(data):
    a, b = sample("a", dist.Uniform(0, 6)), sample("b", dist.Uniform(0.05, 2))
    x_true = sample("x_true", dist.Normal(0, 1.5).expand([len(data["x"])]))
    sample("x", dist.Normal(x_true, data["x_error"]), obs=data["x"])
    sample("y", dist.Normal(a * jnp.tanh(b * x_true), 0.25), obs=data["y"])


def pupils(data):
    a, b = sample("a", dist.Normal(50, 20)), sample("b", dist.Normal(0, 10))
    tau_u, tau_v = sample("tau", dist.HalfNormal(5).expand([2]))
    mean = a + b * data["x"] + tau_u * effects("u", data["school"])
    mean += tau_v * effects("v", 100 * data["school"] + data["room"])
    sample("y", dist.Normal(mean, sample("sigma", dist.HalfNormal(10))), obs=data["y"])


def seizures(data):
    a, (b, c) = sample("a", dist.Normal(0, 3)), sample("bc", dist.Normal().expand([2]))
    level = effects("u", data["patient"], dist.Normal(a, sample("tau", dist.Exponential(1))))
    sample(
        "n", dist.Poisson(jnp.exp(level + b * data["treated"] + c * data["visit"])), obs=data["n"]
    )


def thresholds(data):
    a, b = sample("ab", dist.Normal(0, 2).expand([2]))
    tau_u, tau_v = sample("tau", dist.HalfNormal(1).expand([2]))
    slope = b + tau_v * effects("v", data["subject"])
    logits = a + tau_u * effects("u", data["subject"]) + slope * data["x"]
    sample("y", dist.Bernoulli(logits=logits), obs=data["y"])


def surveys(data):
    a, (tau_u, tau_v) = (
        sample("a", dist.Normal(0, 3)),
        sample("tau", dist.HalfNormal(1).expand([2])),
    )
    level = effects("u", data["site"], dist.Normal(a, tau_u))
    level += effects("v", data["year"], dist.Normal(0, tau_v))
    sample("n", dist.Poisson(jnp.exp(level)), obs=data["n"])


def ticks(data):
    a, b = sample("a", dist.Normal(0, 3)), sample("b", dist.Normal(0, 1))
    level = sample("tau", dist.HalfNormal(1)) * effects("z", data["brood"])
    mean, shape = jnp.exp(a + b * data["height"] + level), sample("shape", dist.LogNormal(1, 1))
    sample("n", dist.NegativeBinomial2(mean, shape), obs=data["n"])


def answers(data):
    a, (tau_u, tau_v) = (
        sample("a", dist.Normal(0, 2)),
        sample("tau", dist.HalfNormal(1.5).expand([2])),
    )
    logits = a + tau_u * effects("u", data["person"]) - tau_v * effects("v", data["item"])
    sample("right", dist.Bernoulli(logits=logits), obs=data["right"])


def league(data):
    advantage, tau = sample("advantage", dist.Normal()), sample("tau", dist.HalfNormal(1))
    skill = sample("skill", dist.Normal(0, tau).expand([data["home"].max() + 1]))
    logits = advantage + skill[data["home"]] - skill[data["away"]]
    sample("won", dist.Bernoulli(logits=logits), obs=data["won"])


def farms(data):
    a, b = sample("a", dist.Normal(0, 2)), sample("b", dist.Normal(0, 1))
    tau_u, tau_v = sample("tau", dist.HalfNormal(1).expand([2]))
    level = effects("u", data["farm"], dist.Normal(a, tau_u)) + tau_v * effects("v", data["pen"])
    sample("n", dist.Poisson(jnp.exp(level + b * data["x"])), obs=data["n"])


def raters(data):
    a, b = sample("a", dist.Normal(0, 10)), sample("b", dist.Normal(0, 3))
    tau, sigma = sample("scales", dist.HalfNormal(3).expand([2]))
    level = effects("u", data["rater"], dist.Normal(a, tau))
    sample("y", dist.StudentT(4, level + b * data["x"], sigma), obs=data["y"])


def frailty(data):
    a, b = sample("a", dist.Normal(0, 3)), sample("b", dist.Normal(0, 1))
    level = a + sample("tau", dist.HalfNormal(1)) * effects("z", data["ward"])
    scale, shape = jnp.exp(level + b * data["treated"]), sample("shape", dist.LogNormal(0, 1))
    log_survival = -((data["t"] / scale) ** shape)
    log_density = dist.Weibull(scale, shape).log_prob(data["t"])
    numpyro.factor("t", jnp.where(data["alive"], log_survival, log_density))


def trees(data):
    a, middle = sample("a", dist.Normal(20, 10)), sample("middle", dist.Normal(4, 2))
    u = effects("u", data["tree"], dist.Normal(a, sample("tau_u", dist.HalfNormal(5))))
    v = effects("v", data["tree"], dist.Normal(middle, sample("tau_v", dist.HalfNormal(1))))
    mean = u * jax.nn.sigmoid((data["age"] - v) / sample("width", dist.LogNormal(0, 1)))
    sample("girth", dist.Normal(mean, sample("sigma", dist.HalfNormal(2))), obs=data["girth"])


def tumours(data):
    mean, size = sample("mean", dist.Beta(1, 1)), sample("size", dist.LogNormal(2, 1.5))
    chance = effects("p", data["trial"], dist.Beta(mean * size, (1 - mean) * size))
    sample("k", dist.Binomial(data["n"], chance), obs=data["k"])


def visits(data):
    a, b = sample("a", dist.Normal(0, 3)), sample("b", dist.Normal(0, 1))
    tau_u, tau_v = sample("tau", dist.HalfNormal(1).expand([2]))
    level = effects("u", data["patient"], dist.Normal(a, tau_u))
    slope = b + tau_v * effects("v", data["patient"])
    sample("n", dist.Poisson(jnp.exp(level + slope * data["t"])), obs=data["n"])


def latencies(data):
    a, b = sample("a", dist.Normal(0, 2)), sample("b", dist.Normal(0, 1))
    tau_u, tau_v = sample("tau", dist.HalfNormal(0.5).expand([2]))
    level = effects("u", data["person"], dist.Normal(a, tau_u)) + b * data["primed"]
    level += effects("v", data["word"], dist.Normal(0, tau_v))
    shape = sample("shape", dist.LogNormal(2, 1))
    sample("t", dist.Gamma(shape, shape * jnp.exp(-level)), obs=data["t"])


def patients(data):
    a, b = sample("a", dist.Normal(0, 2)), sample("b", dist.Normal().expand([5]))
    logits = a + b @ np.array([data[f"x{k}"] for k in range(1, 6)])
    logits += sample("tau", dist.HalfNormal(1)) * effects("z", data["hospital"])
    sample("died", dist.Bernoulli(logits=logits), obs=data["died"])


def weights(data):
    a, (b, c) = sample("a", dist.Normal(70, 20)), sample("bc", dist.Normal(0, 2).expand([2]))
    level = effects("u", data["person"], dist.Normal(a, sample("tau_u", dist.HalfNormal(20))))
    slope = (
        b + c * data["diet"] + sample("tau_v", dist.HalfNormal(1)) * effects("v", data["person"])
    )
    sigma = sample("sigma", dist.HalfNormal(5))
    sample("weight", dist.Normal(level + slope * data["month"], sigma), obs=data["weight"])


def yields(data):
    tau_u, tau_v, sigma = sample("scales", dist.HalfNormal(2).expand([3]))
    mean = effects("v", data["field"], dist.Normal(sample("a", dist.Normal(5, 5)), tau_v))
    mean += effects("u", data["variety"], dist.Normal(0, tau_u))
    sample("tonnes", dist.Normal(mean, sigma), obs=data["tonnes"])


def districts(data):
    a, b = sample("ab", dist.Normal().expand([2]))
    level = a + sample("tau", dist.Exponential(1)) * effects("z", data["district"])
    mean = data["expected"] * jnp.exp(level + b * data["poverty"])
    sample("cases", dist.Poisson(mean), obs=data["cases"])


def seedlings(data):
    a, (b, c) = sample("a", dist.Normal(0, 2.5)), sample("bc", dist.Normal().expand([2]))
    level = a + sample("tau", dist.HalfCauchy(1)) * effects("z", data["plot"])
    logits = level + b * data["height"] + c * data["fenced"]
    sample("alive", dist.Bernoulli(logits=logits), obs=data["alive"])


def assays(data):
    tau_u, tau_v = sample("tau", dist.HalfNormal(1).expand([2]))
    logits = effects("v", data["drug"], dist.Normal(sample("a", dist.Normal(0, 2)), tau_v))
    logits += effects("u", data["line"], dist.Normal(0, tau_u))
    sample("killed", dist.Binomial(data["cells"], logits=logits), obs=data["killed"])


def enzymes(data):
    a, tau = sample("a", dist.Normal(2, 2)), sample("tau", dist.HalfNormal(1))
    top = effects("top", data["batch"], dist.LogNormal(a, tau))
    mean = top * data["substrate"] / (sample("half", dist.LogNormal(0, 1.5)) + data["substrate"])
    sample("rate", dist.Normal(mean, sample("sigma", dist.HalfNormal(2))), obs=data["rate"])


def pumps(data):
    shape, scale = sample("shape", dist.Exponential(1)), sample("scale", dist.LogNormal(0, 2))
    rate = effects("rate", data["pump"], dist.Gamma(shape, 1 / scale))
    sample("failures", dist.Poisson(rate * data["hours"]), obs=data["failures"])


def basements(data):
    a, (b, c) = sample("a", dist.Normal(0, 5)), sample("bc", dist.Normal(0, 2).expand([2]))
    level = a + sample("tau", dist.HalfNormal(1)) * effects("z", data["county"])
    mean = level + b * data["uranium"] + c * data["floor"]
    sample("level", dist.Normal(mean, sample("sigma", dist.HalfNormal(2))), obs=data["level"])


def litters(data):
    a, tau_u = sample("a", dist.Normal(200, 100)), sample("tau_u", dist.HalfNormal(30))
    b, tau_v = sample("b", dist.Normal(0, 10)), sample("tau_v", dist.HalfNormal(2))
    mean = effects("u", data["rat"], dist.Normal(a, tau_u))
    mean += effects("v", data["rat"], dist.Normal(b, tau_v)) * data["day"]
    sample("grams", dist.Normal(mean, sample("sigma", dist.HalfNormal(20))), obs=data["grams"])


def plates(data):
    a, b, c, d = sample("abcd", dist.Normal(0, 2.5).expand([4]))
    logits = a + b * data["variety"] + (c + d * data["variety"]) * data["extract"]
    logits += sample("tau", dist.HalfNormal(1)) * effects("z", np.arange(len(logits)))
    sample("grown", dist.Binomial(data["sown"], logits=logits), obs=data["grown"])


def operations(data):
    a, tau = sample("a", dist.Normal(0, 3)), sample("tau", dist.HalfNormal(1))
    logits = effects("u", data["hospital"], dist.Normal(a, tau))
    sample("deaths", dist.Binomial(data["operations"], logits=logits), obs=data["deaths"])


def episodes(data):
    a, (b, c) = sample("a", dist.Normal(0, 3)), sample("bc", dist.Normal().expand([2]))
    tau_u, tau_v = sample("tau", dist.HalfNormal(1).expand([2]))
    level = effects("u", data["patient"], dist.Normal(a, tau_u))
    level += b * data["baseline"] + c * data["treated"]
    level += tau_v * effects("v", np.arange(len(level)))
    sample("n", dist.Poisson(jnp.exp(level)), obs=data["n"])


def catheters(data):
    a, b = sample("a", dist.Normal(4, 3)), sample("b", dist.Normal(0, 2))
    log_scale = a + b * data["female"] + sample("c", dist.Normal()) * data["age"]
    log_scale += sample("tau", dist.HalfNormal(1)) * effects("z", data["patient"])
    shape = sample("shape", dist.LogNormal(0, 0.5))
    log_hazard = shape * (np.log(data["days"]) - log_scale)
    log_rate = jnp.log(shape / data["days"]) + log_hazard
    numpyro.factor("days", (1 - data["removed"]) * log_rate - jnp.exp(log_hazard))


def orchard(data):
    a, tau = sample("a", dist.Normal(200, 100)), sample("tau", dist.HalfNormal(50))
    middle, width = sample("middle", dist.Normal(700, 300)), sample("width", dist.LogNormal(6, 1))
    top = effects("top", data["tree"], dist.Normal(a, tau))
    mean = top * jax.nn.sigmoid((data["day"] - middle) / width)
    sample("girth", dist.Normal(mean, sample("sigma", dist.HalfNormal(20))), obs=data["girth"])


def trials(data):
    effect, tau = sample("effect", dist.Normal()), sample("tau", dist.HalfNormal(0.5))
    logits = effects("u", data["trial"], dist.Normal(-2, 2))
    logits += (effect + tau * effects("z", data["trial"])) * data["treated"]
    sample("deaths", dist.Binomial(data["patients"], logits=logits), obs=data["deaths"])


def exams(data):
    logits = effects("ease", data["question"], dist.Normal(0, 3))
    logits += sample("tau", dist.HalfNormal(1)) * effects("z", data["pupil"])
    sample("right", dist.Bernoulli(logits=logits), obs=data["right"])


def pastes(data):
    tau_u, tau_v, sigma = sample("scales", dist.HalfNormal(5).expand([3]))
    mean = sample("a", dist.Normal(50, 20)) + tau_u * effects("z", data["batch"])
    mean += effects("v", data["cask"], dist.Normal(0, tau_v))
    sample("strength", dist.Normal(mean, sigma), obs=data["strength"])
