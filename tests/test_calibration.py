"""Whether the reported errors and the posterior draws mean what they say."""

import numpy as np
import pytest
from scipy import stats

import occamflow
from benchmarks import problems
from occamflow.evidence.engine import Task, evidence_of
from tests.helpers import study

pytestmark = pytest.mark.slow

X = np.linspace(0, 4, 12)
RUNS = 200


@pytest.mark.parametrize("name", sorted(set(problems.expected()) - {"radiata"}))
def test_scatter_over_seeds_matches_the_reported_error(name):
    loaded = occamflow.load(problems.settings(name))
    tables = [occamflow.compare(loaded, seed=seed) for seed in range(20)]
    logs, errors = (
        np.array([t[key].item() for t in tables]) for key in ("log_evidence", "log_evidence_error")
    )
    assert np.abs(logs - problems.expected()[name]).max() < 0.05
    assert errors.max() <= 0.01
    if tables[0].method == "importance sampling":
        assert 1 / 1.5 < logs.std(ddof=1) / np.sqrt(np.mean(errors**2)) < 1.5


def joint(random, a, tau, h):
    times = np.linspace(0, 6, 8)
    optical = {"x": X, "flux": random.normal(a * np.exp(-X / tau), 0.3)}
    xray = {"x": times, "counts": random.poisson(1 + h * np.exp(-times / tau))}
    return {"optical": optical, "xray": xray}


def censored(random, shape, scale):
    life, end = scale * random.weibull(shape, 25), random.uniform(0.5, 4, 25)
    return {"y": np.minimum(life, end), "is_alive": 1.0 * (life > end)}


def mixed(random, share, centre, width):
    is_signal = random.random(30) < share
    return {"y": np.where(is_signal, random.normal(centre, width, 30), random.laplace(0, 3, 30))}


# Each with its priors, and a simulator of y, of all its columns, or of all its tables.
MODELS = {
    "linear": (
        "y ~ normal(a + b * x, sigma)",
        {
            "a": ("normal(1, 2)", stats.norm(1, 2)),
            "b": ("normal(0, 1)", stats.norm()),
            "sigma": ("loguniform(0.1, 3)", stats.loguniform(0.1, 3)),
        },
        lambda random, a, b, sigma: random.normal(a + b * X, sigma),
    ),
    "nonlinear": (
        "y ~ normal(a * exp(-x / tau) + b, sigma)",
        {
            "a": ("loguniform(0.1, 10)", stats.loguniform(0.1, 10)),
            "tau": ("uniform(0.2, 4)", stats.uniform(0.2, 3.8)),
            "b": ("uniform(0, 1)", stats.uniform()),
            "sigma": ("halfnormal(0.5)", stats.halfnorm(scale=0.5)),
        },
        lambda random, a, tau, b, sigma: random.normal(a * np.exp(-X / tau) + b, sigma),
    ),
    "counts": (
        "y ~ poisson(b + h * exp(-2 * (x - c)**2))",
        {
            "b": ("gamma(2, 1)", stats.gamma(2)),
            "h": ("exponential(0.1)", stats.expon(scale=10)),
            "c": ("uniform(0, 4)", stats.uniform(0, 4)),
        },
        lambda random, b, h, c: random.poisson(b + h * np.exp(-2 * (X - c) ** 2)),
    ),
    "joint": (
        [
            "optical.flux ~ normal(a * exp(-x / tau), 0.3)",
            "xray.counts ~ poisson(1 + h * exp(-x / tau))",
        ],
        {
            "a": ("normal(1, 1)", stats.norm(1, 1)),
            "tau": ("loguniform(0.3, 10)", stats.loguniform(0.3, 10)),
            "h": ("exponential(0.1)", stats.expon(scale=10)),
        },
        joint,
    ),
    "censored": (
        "y ~ censored(weibull(shape, scale), right=is_alive)",
        {
            "shape": ("loguniform(0.5, 4)", stats.loguniform(0.5, 4)),
            "scale": ("lognormal(0.5, 0.7)", stats.lognorm(0.7, scale=np.exp(0.5))),
        },
        censored,
    ),
    "mixture": (
        "y ~ mixture(share * normal(centre, width) + (1 - share) * laplace(0, 3))",
        {
            "share": ("beta(2, 2)", stats.beta(2, 2)),
            "centre": ("normal(0, 3)", stats.norm(0, 3)),
            "width": ("loguniform(0.2, 2)", stats.loguniform(0.2, 2)),
        },
        mixed,
    ),
}


@pytest.mark.parametrize("name", MODELS)
def test_simulation_based_calibration(name, random):
    """A truth drawn from the prior has a uniform rank among the posterior's draws."""
    likelihood, priors, simulate = MODELS[name]
    texts = {parameter: text for parameter, (text, _) in priors.items()}
    ranks = []
    for seed in range(RUNS):
        truth = {
            parameter: peer.rvs(random_state=random) for parameter, (_, peer) in priors.items()
        }
        data = simulate(random, **truth)
        settings = study(likelihood, data if isinstance(data, dict) else {"x": X, "y": data}, texts)
        if isinstance(likelihood, list):
            del settings["data"]
            settings["tables"] = {table: {"values": own} for table, own in data.items()}
        posterior = occamflow.fit(settings, "m", seed=seed).posterior
        ranks.append([rank(value, posterior[key].values) for key, value in truth.items()])
    assert_uniform(ranks)


GROUP, ITEM = np.arange(24) // 3, np.arange(24) % 6
HIERARCHIES = {
    "normal": ("normal(u[group] + v[item], 0.7)", lambda random, mean: random.normal(mean, 0.7)),
    "logistic": (
        "binomial(5, logistic(u[group]))",
        lambda random, mean: random.binomial(5, 1 / (1 + np.exp(-mean))),
    ),
    "crossed counts": (
        "poisson(exp(u[group] + v[item]))",
        lambda random, mean: random.poisson(np.exp(mean)),
    ),
}


@pytest.mark.parametrize("name", HIERARCHIES)
def test_calibration_of_a_hierarchy(name, random):
    """For each way of integrating effects: the population, one group, and the groups' spread."""
    law, simulate = HIERARCHIES[name]
    is_crossed = "item" in law
    priors = {"mu": "normal(0.5, 1)", "tau": "halfnormal(1)", "u": "normal(mu, tau)"}
    priors |= {"v": "normal(0, 0.5)"} if is_crossed else {}
    ranks = []
    for seed in range(RUNS):
        mu, tau = random.normal(0.5, 1), abs(random.normal())
        u, v = random.normal(mu, tau, 8), random.normal(0, 0.5, 6) * is_crossed
        data = {"group": GROUP, "item": ITEM, "y": simulate(random, u[GROUP] + v[ITEM])}
        model = occamflow.load(study(f"y ~ {law}", data, priors)).model("m")
        draws = evidence_of(Task(model, seed), lambda _: None).draw(400).values
        pairs = [(draws["mu"], mu), (draws["tau"], tau), (draws["u"][:, 0], u[0])]
        pairs += [(draws["u"].std(1), u.std())]
        pairs += [(draws["v"][:, 0], v[0])] if is_crossed else []
        ranks.append([rank(truth, drawn) for drawn, truth in pairs])
    assert_uniform(ranks)


def rank(truth, draws):
    """The middle of its place among them, as a share. A truth beyond them all is not at 0 or 1."""
    return (np.sum(draws < truth) + 0.5) / (draws.size + 1)


def assert_uniform(ranks):
    for own in np.transpose(ranks):
        assert stats.kstest(own, "uniform").pvalue > 1e-3
        # The mean square of the normal scores catches a posterior that is too narrow or too wide.
        scores = stats.norm.ppf(own)
        assert np.mean(scores**2) == pytest.approx(1, abs=3.5 * np.sqrt(2 / RUNS))
