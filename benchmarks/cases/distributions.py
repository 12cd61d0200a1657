"""Each distribution as the likelihood of a level and of a rising curve, and some as priors."""

from functools import partial

from benchmarks.cases.case import models, simulated, tenfold

# Each likelihood, around a positive curve `m`, and with any spread `s`.
LIKELIHOODS = {
    "normal": "normal({m}, {s})",
    "student_t": "student_t(4, {m}, {s})",
    "cauchy": "cauchy({m}, {s})",
    "lognormal": "lognormal(log({m}), {s})",
    "halfnormal": "halfnormal({m})",
    "uniform": "uniform(0, {m})",
    "loguniform": "loguniform(0.1, {m})",
    "exponential": "exponential(1 / ({m}))",
    "gamma": "gamma(1 / {s}, 1 / ({s} * ({m})))",
    "beta": "beta({m}, 1 / {s})",
    "poisson": "poisson({m})",
    "bernoulli": "bernoulli(1 / (1 + {m}))",
    "binomial": "binomial(30, 1 / (1 + {m}))",
    "discrete_uniform": "discrete_uniform(0, floor({m}))",
    "categorical": "categorical(1, {m}, 3)",
    "negative_binomial": "negative_binomial({m}, 1 / {s})",
    "beta_binomial": "beta_binomial(30, {m}, 1 / {s})",
    "weibull": "weibull(1 / {s}, {m})",
    "laplace": "laplace({m}, {s})",
    "gumbel": "gumbel({m}, {s})",
    "rayleigh": "rayleigh({m})",
    "halfcauchy": "halfcauchy({m})",
    "inverse_gamma": "inverse_gamma(1 / {s}, {m})",
    "powerlaw": "powerlaw(-0.4 * ({m}), 1, 100)",
    "modified_jeffreys": "modified_jeffreys({m}, 100)",
    "von_mises": "von_mises(0.4 * ({m}), 1 / {s})",
    "split_normal": "split_normal({m}, {s}, 2 * {s})",
}
TRUE_RISE = "1.5 + 6 * x / (x + 2)"
RISE = "b + a * x / (x + half)"
RISE_PRIORS = {"a": "uniform(0, 20)", "b": "uniform(0.5, 5)", "half": "loguniform(0.1, 10)"}


def level_or_rise(name, rows, folder):
    """Ask whether the centre of the named distribution is level, or rises and saturates."""
    template = LIKELIHOODS[name]
    return {
        "data": simulated(rows, template.format(m=TRUE_RISE, s=0.3)),
        "priors": RISE_PRIORS | ({"s": "loguniform(0.03, 3)"} if "{s}" in template else {}),
        "models": models(
            level="y ~ " + template.format(m="a + 0.5", s="s"),
            rise="y ~ " + template.format(m=RISE, s="s"),
        ),
    }


def built_priors(rows, folder):
    """Ask the same under truncated, mixed and heavy-tailed priors."""
    priors = {
        "a": "mixture(normal(0, 0.2) + 3 * normal(5, 4))",
        "b": "truncated(student_t(3, 1, 2), 0, inf)",
        "half": "modified_jeffreys(0.5, 30)",
        "s": "halfcauchy(1)",
    }
    return level_or_rise("normal", rows, folder) | {"priors": priors}


def angle(rows, folder):
    """Ask whether a tide has an overtide, with phases that lie where their priors wrap round."""
    tide = "h * cos(3 * x - phase)"
    return {
        "data": simulated(rows, "laplace(cos(3 * x) + 0.2 * cos(6 * x - 6.2), 0.3)"),
        "priors": {
            **dict.fromkeys(["h", "h2"], "rayleigh(1)"),
            **dict.fromkeys(["phase", "phase2"], "uniform(0, 2 * pi)"),
        },
        "models": models(
            tide=f"y ~ laplace({tide}, 0.3)",
            overtide=f"y ~ laplace({tide} + h2 * cos(6 * x - phase2), 0.3)",
        ),
    }


CASES = {
    **{name: tenfold(partial(level_or_rise, name), "rows", 100) for name in LIKELIHOODS},
    "built_priors": tenfold(built_priors, "rows", 100),
    "angle": tenfold(angle, "rows", 100),
}
