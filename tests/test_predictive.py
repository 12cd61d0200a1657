"""The posterior predictive check: quiet for a true model, and loud for a wrong one."""

import numpy as np
import pytest

import occamflow
from occamflow import solve
from occamflow.checks import misfits
from occamflow.checks.posterior import Posterior
from occamflow.checks.predictive import predictive_check
from occamflow.evidence.engine import numerics
from occamflow.report.adequacy import adequacies
from tests.helpers import study

# Each in a level a, which the wrong data make vary along x.
LIKELIHOODS = [
    "normal(5 * a, 1)",
    "student_t(3, 5 * a, 1)",
    "cauchy(5 * a, 1)",
    "lognormal(5 * a, 1)",
    "halfnormal(exp(5 * a))",
    "uniform(-1 - a, 5 * a)",
    "loguniform(0.1, exp(5 * a))",
    "exponential(exp(5 * a))",
    "gamma(3, exp(3 * a))",
    "beta(10 * a, 3)",
    "poisson(20 * a)",
    "bernoulli(a)",
    "binomial(10, a)",
    "discrete_uniform(0, floor(20 * a))",
    "categorical(1 - a, 0.2, a)",
]
LEVEL = {"a": "uniform(0.02, 0.98)"}


def check(source, seed=0):
    loaded = occamflow.load(source, seed=seed)
    found = solve.evidences_of(loaded, ["m"])["m"]
    posterior = Posterior(loaded.models["m"], 0, 0, True, 0, found.draw(64).values)
    with numerics():
        return adequacies(predictive_check(loaded, ["m"], lambda _: posterior)).get("m")


def simulated(likelihood, truth, rows, priors=LEVEL):
    """The second model only brings x into the study."""
    other = at_level(likelihood, "a + 0 * x")
    return {
        "data": {"simulate": {"rows": rows, "x": "linspace(0, 1)", "y": truth}},
        "priors": priors,
        "models": {"m": {"likelihood": f"y ~ {likelihood}"}, "o": {"likelihood": f"y ~ {other}"}},
    }


def at_level(likelihood, level):
    name, arguments = likelihood.split("(", 1)
    return f"{name}({arguments.replace('a', f'({level})')}"


@pytest.mark.parametrize("likelihood", LIKELIHOODS)
def test_each_likelihood(likelihood):
    assert check(simulated(likelihood, at_level(likelihood, 0.4), 300)).fits
    assert check(simulated(likelihood, at_level(likelihood, 0.4), 1)).fits
    wrong = check(simulated(likelihood, at_level(likelihood, "0.05 + 0.9 * x"), 300))
    assert not wrong.fits
    assert "trend along x" in wrong.finding


@pytest.mark.slow
@pytest.mark.parametrize("rows", [1, 12, 200])
def test_true_models_rarely_fail(rows):
    failures = [
        not check(simulated(likelihood, at_level(likelihood, 0.05 + seed / 22), rows), seed).fits
        for likelihood in LIKELIHOODS
        for seed in range(20)
    ]
    assert np.mean(failures) <= 0.01


@pytest.mark.parametrize("rows", [1, 10, 40, 500])
@pytest.mark.parametrize(
    "name",
    [
        "too_much_scatter",
        "too_little_scatter",
        "outlier",
        "shape",
        "offset",
        "trend",
        "changing_spread",
    ],
)
def test_no_test_overstates_its_case(name, rows):
    chances = getattr(misfits, name)(np.random.default_rng(rows).standard_normal((4000, rows)))
    assert np.mean(chances < 0.05) < 0.065
    assert np.mean(chances < 0.005) < 0.009


@pytest.mark.parametrize(
    ("likelihood", "truth", "finding"),
    [
        ("normal(a, 1)", "normal(0.5, 1.5)", "times as much as it allows"),
        ("normal(a, 1)", "normal(0.5, 0.2)", "scatter only"),
        ("normal(a, 1)", "normal(1.5, 1)", "trend|one side"),
        ("normal(a, 1)", "normal(0.5 + 7 * (x == 0), 1)", "row 1 "),
        ("normal(a)", "normal(0.5, 0.1 + x)", "change in size along x"),
        ("normal(a)", "exponential(2)", "skewed|too far"),
        ("normal(a)", "uniform(0, 1)", "other tails"),
        ("normal(a)", "normal(0.5 + sin(150 * x), 0.5)", "trend"),
        ("poisson(20 * a)", "discrete_uniform(0, 20)", "scatter"),
    ],
)
def test_what_is_wrong_is_named(likelihood, truth, finding):
    found = check(simulated(likelihood, truth, 600))
    assert not found.fits
    assert any(words in found.finding for words in finding.split("|")), found.finding


def test_cautious_error_bars_are_noted_but_fit():
    found = check(simulated("normal(a, 1)", "normal(0.5, 0.8)", 1000))
    assert found.fits
    assert "scatter only" in found.finding


def test_one_row_and_none():
    assert not check(study("y ~ normal(0, 1)", {"y": [6]})).fits
    assert check(study("y ~ normal(0, 1)", {"y": [0]})).fits
    assert check(study("y ~ discrete_uniform(1, 1000000)", {"y": [1]})).fits
    assert check(study("y ~ normal(0, 1)", {"y": []})) is None


def test_what_is_no_misfit():
    random = np.random.default_rng(0)
    x = np.repeat([0.0, 1.0], 200)
    by_value = np.sort(random.normal(size=(2, 200))).ravel()
    assert check(study("y ~ normal(polynomial(x, 2))", {"x": x, "y": by_value})).fits
    waits = random.exponential(size=400).round(1)
    assert check(study("y ~ exponential(r)", {"y": waits}, {"r": "uniform(0, 5)"})).fits
    line = np.linspace(0, 1, 400)
    assert check(study("y ~ normal(polynomial(x, 2))", {"x": line, "y": 1 + 3 * line})).fits


def test_correlated_noise(tmp_path):
    x = np.linspace(0, 1, 100)
    covariance = 0.9 ** np.abs(np.subtract.outer(np.arange(100), np.arange(100)))
    np.savetxt(tmp_path / "C.txt", covariance)
    y = x + np.linalg.cholesky(covariance) @ np.random.default_rng(0).standard_normal(100)
    matrices = {"C": str(tmp_path / "C.txt")}
    data = {"x": x, "y": y}
    assert check(study("y ~ multinormal(polynomial(x, 2), C)", data, matrices=matrices)).fits
    assert not check(study("y ~ normal(polynomial(x, 2))", data)).fits


@pytest.mark.slow
def test_a_million_rows():
    for truth, fits in (("normal(x, 1)", True), ("normal(x + 0.1 * x**2, 1)", False)):
        data = {"simulate": {"rows": 1_000_000, "x": "linspace(0, 1)", "y": truth}}
        model = {"likelihood": "y ~ normal(polynomial(x, 2))"}
        assert check({"data": data, "models": {"m": model}}).fits == fits
