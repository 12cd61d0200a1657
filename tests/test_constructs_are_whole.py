"""Each kind of statement works with entropic weights, recovery, checks and sweeps."""

import numpy as np
import pytest
from scipy import special, stats

import occamflow
from occamflow.model.simulation import replicates
from tests.helpers import midpoints, study

X = np.linspace(0.5, 3, 6)
DATA = {
    "x": X,
    "y": 1 + X / 2,
    "n": [1, 0, 2, 4, 3, 5],
    "is_limit": [1, 0, 0, 1, 0, 0],
    "g": [*"aabbcc"],
}
# Each kind's statements, which hold one parameter m, and a reference for them.
KINDS = {
    "joint": (
        ["y ~ normal(m * x, 0.7)", "n ~ poisson(exp(m) * x)"],
        ["y ~ normal(1, 3)", "n ~ poisson(3)"],
    ),
    "chained": (
        ["x ~ normal(m, 1)", "y ~ normal(m * x, 0.7)"],
        ["x ~ normal(0, 3)", "y ~ normal(1, 3)"],
    ),
    "transformed": ("log(y) ~ normal(m, 0.5)", "lognormal(0, 2)"),
    "censored": ("y ~ censored(normal(m * x, 1), left=is_limit)", "normal(1, 3)"),
    "truncated": ("y ~ truncated(normal(m, 1), 0, inf)", "exponential(0.5)"),
    "mixture": ("y ~ mixture(3 * normal(m, 0.5) + normal(0, 3))", "normal(1, 3)"),
    "events": (
        "y ~ events(4 * uniform(0, 4) + 3 * normal(2 * m, 0.5), 0, 4)",
        "events(6 * uniform(0, 4), 0, 4)",
    ),
}
LIMITS = np.where(DATA["is_limit"], DATA["y"], -np.inf)


def peer(kind, m, random):
    """Of a data set from each m, the log likelihood by row: at any m, and in the reference."""
    shape, normal = (len(m), 6), stats.norm.logpdf
    if kind == "joint":
        y, n = random.normal(m * X, 0.7), random.poisson(np.exp(m) * X)
        reference = normal(y, 1, 3) + stats.poisson.logpmf(n, 3)
        return (
            lambda at: normal(y, at * X, 0.7) + stats.poisson.logpmf(n, np.exp(at) * X),
            reference,
        )
    if kind == "chained":
        x = random.normal(m, 1, shape)
        y = random.normal(m * x, 0.7)
        return lambda at: normal(x, at, 1) + normal(y, at * x, 0.7), normal(x, 0, 3) + normal(
            y, 1, 3
        )
    if kind == "transformed":
        y = random.lognormal(m, 0.5, shape)
        return lambda at: stats.lognorm.logpdf(y, 0.5, 0, np.exp(at)), stats.lognorm.logpdf(y, 2)
    if kind == "censored":
        y = random.normal(m * X, 1)

        def censored(mean, sd):
            return np.where(y < LIMITS, stats.norm.logcdf(LIMITS, mean, sd), normal(y, mean, sd))

        return lambda at: censored(at * X, 1), censored(1, 3)
    if kind == "truncated":
        y = stats.truncnorm.rvs(-m, np.inf, m, size=shape, random_state=random)
        return lambda at: normal(y, at) - special.log_ndtr(at), stats.expon.logpdf(y, 0, 2)
    if kind == "mixture":
        y = np.where(
            random.random(shape) < 0.75, random.normal(m, 0.5, shape), random.normal(0, 3, shape)
        )
        return lambda at: np.log(
            0.75 * stats.norm.pdf(y, at, 0.5) + 0.25 * stats.norm.pdf(y, 0, 3)
        ), normal(y, 1, 3)
    shape = (len(m), 28)
    line = stats.truncnorm.rvs(-4 * m, 8 - 4 * m, 2 * m, 0.5, size=shape, random_state=random)
    y = np.where(random.random(shape) < 4 / 7, random.uniform(0, 4, shape), line)
    is_there = np.arange(28) < random.poisson(7, (len(m), 1))

    def process(at):
        inside = special.ndtr(8 - 4 * at) - special.ndtr(-4 * at)
        return is_there * np.log(1 + 3 * stats.norm.pdf(y, 2 * at, 0.5) / inside) - 7 / 28

    return process, is_there * np.log(1.5) - 6 / 28


@pytest.mark.parametrize(
    "kind",
    [pytest.param(kind, marks=[pytest.mark.slow] if kind == "censored" else []) for kind in KINDS],
)
def test_the_entropic_weight_of_a_model(kind, random):
    likelihood, reference = KINDS[kind]
    row = occamflow.compare(study(likelihood, DATA, {"m": "uniform(0, 1.5)"}, reference=reference))
    log_likelihood, log_reference = peer(kind, random.uniform(0, 1.5, (20_000, 1)), random)
    logs = [log_likelihood(at).sum(1) for at in midpoints(0, 1.5, 24)]
    terms = log_reference.sum(1) - special.logsumexp(logs, 0) + np.log(24)
    error = np.hypot(terms.std() / np.sqrt(len(terms)), row.log_entropic_weight_error.item())
    assert error < 0.07
    assert row.log_entropic_weight.item() == pytest.approx(terms.mean(), abs=4 * error)


@pytest.mark.parametrize("kind", KINDS)
def test_the_entropic_weight_of_parameters(kind, random):
    likelihood, reference = KINDS[kind]
    reference = {"distribution": reference, "level": "parameter"}
    row = occamflow.compare(study(likelihood, DATA, {"m": "uniform(0, 1.5)"}, reference=reference))
    entropies = []
    for m in midpoints(0, 1.5, 16):
        log_likelihood, log_reference = peer(kind, np.full((8000, 1), m), random)
        entropies.append((log_reference - log_likelihood(m)).sum(1).mean())
    truth = special.logsumexp(entropies) - np.log(16)
    assert row.log_entropic_weight.item() == pytest.approx(truth, abs=0.05)


def rivals(kind, **keys):
    models = {
        name: {"likelihood": KINDS[kind][0], "priors": {"m": prior}}
        for name, prior in (("low", "uniform(0, width)"), ("high", "uniform(0.5, 1.5)"))
    }
    return {"data": {"values": DATA}, "constants": {"width": 1}, "models": models, **keys}


@pytest.mark.parametrize("kind", KINDS)
def test_recovery_is_calibrated(kind):
    found = occamflow.recover(rivals(kind, recovery=300))
    assert found.attrs["failed_points"] == 0
    assert found.attrs["calibrated"]
    assert (found.recognised > 0.55).all()


@pytest.mark.parametrize("kind", KINDS)
def test_sensitivity_and_sweeps_agree_on_a_wider_prior(kind):
    checks = occamflow.check(rivals(kind))
    swept = occamflow.sweep(rivals(kind, sweep={"width": [1, 2]})).log_evidence.sel(model="low")
    widened = checks["sensitivity"].log_evidence.sel(model="low", prior="m of low", width=[1, 2])
    assert widened.values == pytest.approx(swept.values, abs=0.06)
    assert checks["predictive"].fits.all()


def test_the_predictive_check_names_the_statement_that_fails(random):
    x = np.linspace(0, 1, 200)
    data = {"x": x, "y": random.normal(x, 0.2), "n": random.negative_binomial(1, 0.1, 200)}
    statements = ["y ~ normal(b * x, 0.2)", "n ~ poisson(rate)"]
    found = occamflow.check(
        study(statements, data, {"b": "normal(0, 2)", "rate": "uniform(0, 30)"})
    )["predictive"]
    assert found.worst_observed.item() == "n"
    assert (found.observed_p_value.values < 0.005).tolist() == [[False, True]]


def test_the_predictive_check_counts_events(random):
    settings = study(
        "t ~ events(n * uniform(0, 1), 0, 1)", {"t": random.random(80)}, {"n": "uniform(0, 20)"}
    )
    chances = occamflow.check(settings)["predictive"].test_p_value.isel(model=0)
    assert chances.idxmin().item() == "number of events"


def test_a_simulated_cause_feeds_its_effect(random):
    model = occamflow.load(study(["x ~ normal(0, 1)", "y ~ normal(3 * x, 0.01)"], DATA)).model("m")
    sets = replicates(model, {}, 100, random).columns
    assert sets["y"] == pytest.approx(3 * sets["x"], abs=0.06)
    assert sets["x"].std() == pytest.approx(1, abs=0.15)


def test_recovery_rules_a_transform_out_where_it_cannot_apply():
    models = {
        "plain": {"likelihood": "y ~ normal(m, 1)"},
        "logs": {"likelihood": "log(y) ~ normal(m, 1)"},
        "roots": {"likelihood": "sqrt(y) ~ normal(m, 0.3)"},
    }
    found = occamflow.recover(
        {
            "data": {"values": DATA},
            "priors": {"m": "normal(1, 1)"},
            "models": models,
            "recovery": 40,
        }
    )
    assert found.attrs["failed_points"] == 0
    is_ruled_out = np.isinf(found.log_evidence.sel(model="logs"))
    assert is_ruled_out.any("replicate").values.tolist() == [True, False, False]


@pytest.mark.parametrize(
    ("likelihood", "reference", "cause"),
    [
        (KINDS["joint"][0], "normal(0, 3)", "one statement for each"),
        (KINDS["joint"][0], ["y ~ flat", "n ~ normal(0, 3)"], "gives probabilities"),
        (KINDS["events"][0], "uniform(0, 4)", "how many rows"),
        ("sqrt(y) ~ normal(m, 1)", "flat", "where 'y' has no value"),
        (KINDS["transformed"][0], "log(y) ~ normal(0, 1)", "write lognormal"),
    ],
)
def test_a_reference_without_meaning_is_refused(likelihood, reference, cause):
    with pytest.raises(occamflow.StudyError, match=cause):
        occamflow.load(study(likelihood, DATA, {"m": "uniform(0, 1)"}, reference=reference))
