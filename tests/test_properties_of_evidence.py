"""On random models the routes agree, and neither the order of rows nor any name matters."""

import re

import numpy as np
import pytest
from scipy import special, stats

import occamflow
from occamflow.evidence.engine import numerics
from occamflow.evidence.likelihood.pointwise import pointwise
from occamflow.evidence.problem import ModelProblem
from occamflow.inference.budget import Budget
from occamflow.inference.quadrature import by_quadrature
from occamflow.inference.sampling import by_sampling
from tests.helpers import log_mean, only, study

# Each suits a true value of 1.
POSITIVE = [
    "uniform(0, 3)",
    "loguniform(0.03, 30)",
    "lognormal(0, 1)",
    "halfnormal(2)",
    "exponential(0.7)",
    "gamma(2, 1.5)",
]
SIGNED = ["normal(0, 3)", "normal(2, 0.7)", "uniform(-5, 5)", "cauchy(0, 1)", "student_t(3, 0, 2)"]
SHAPES = ["1", "x", "exp(-x / {})", "cos({} * x)**2", "logistic(3 * (x - {}))", "(x > {})"]
LIKELIHOODS = {
    "normal({}, 0.3)": SIGNED[:2],
    "normal({}, 0.2 + 0.1 * x)": SIGNED + POSITIVE,
    "normal({}, 0.3 * s)": SIGNED + POSITIVE,
    "student_t(4, {}, 0.3)": SIGNED + POSITIVE,
    "poisson(1 + 8 * ({}))": POSITIVE,
    "binomial(20, logistic({} - 2))": SIGNED,
}


def random_model(random, most_parameters):
    """A likelihood that sums a few terms, data drawn from it, and its priors."""
    while True:
        form = random.choice(list(LIKELIHOODS))
        shapes = random.choice(SHAPES, random.integers(1, 4), replace=False)
        law = form.format(
            " + ".join(f"a{i} * {shape.format(f'b{i}')}" for i, shape in enumerate(shapes))
        )
        names = list(dict.fromkeys(re.findall(r"\b([ab]\d|s)\b", law)))
        if len(names) <= most_parameters:
            break
    priors = {
        name: random.choice(LIKELIHOODS[form] if name[0] == "a" else POSITIVE) for name in names
    }
    recipe = {"rows": random.choice([3, 12, 40]), "x": "uniform(0, 3)", "y": law}
    simulation = {
        "data": {"simulate": recipe},
        "constants": dict.fromkeys(names, 1),
        "models": {"m": {"likelihood": "y ~ normal(x, 1)"}},
    }
    data = occamflow.load(simulation, seed=int(random.integers(1000))).data.columns
    return f"y ~ {law}", data, priors


def unreduced(problem):
    likelihood = pointwise(occamflow.load(study(*problem)).model("m"))
    return ModelProblem(likelihood, {}, Budget.usual(likelihood.cost, 0.01))


def assert_agree(row, value, error):
    assert row.is_reliable
    spread = np.hypot(row.log_evidence_error.item(), error)
    assert abs(row.log_evidence.item() - value) <= min(4.5 * spread + 0.002, 0.05)


@pytest.mark.parametrize("case", range(24))
def test_the_routes_agree(case):
    """The engine's own choice, against each plain route with nothing integrated beforehand."""
    random = np.random.default_rng(case)
    problem = random_model(random, most_parameters=2 + case % 2)
    row = only(*problem)
    with numerics():
        sampled = by_sampling(unreduced(problem), 0.01, random)
        integrated = by_quadrature(unreduced(problem), 0.01)
    for integral in filter(None, [sampled, integrated]):
        assert_agree(row, integral.log_value, integral.error)


@pytest.mark.slow
def test_the_far_end_of_a_curved_ridge_is_not_lost():
    """In this model a slow decay can stand in for a constant, and chains are slow to get there."""
    random = np.random.default_rng(247)
    problem = random_model(random, most_parameters=3)
    scores = special.ndtri(stats.qmc.Sobol(3, rng=0).random_base2(20))
    with numerics():
        truth = log_mean(unreduced(problem).log_likelihood(scores))
        integrals = [by_sampling(unreduced(problem), 0.01, random) for _ in range(80)]
    misses = [(integral.log_value - truth) / integral.error for integral in integrals]
    assert np.sqrt(np.mean(np.square(misses))) < 1.3
    assert np.abs(misses).max() < 4


@pytest.mark.parametrize("case", range(12))
def test_the_order_of_rows_and_the_names_do_not_matter(case):
    random = np.random.default_rng(1000 + case)
    likelihood, data, priors = random_model(random, most_parameters=4)
    row = only(likelihood, data, priors)

    words = ["lambda", "sigma", "gamma", "exp", "σ", "Z_9", "e", "N", "mean", "_"]
    names = dict(zip([*data, *priors], map(str, random.permutation(words)), strict=False))
    order = random.permutation(len(data["y"]))
    other = only(
        re.sub(r"\w+", lambda word: names.get(word[0], word[0]), likelihood),
        {names[name]: data[name][order] for name in reversed(data)},
        {names[name]: priors[name] for name in reversed(priors)},
    )
    assert other.method == row.method
    assert_agree(row, other.log_evidence.item(), other.log_evidence_error.item())
    assert other.max_log_likelihood == pytest.approx(row.max_log_likelihood.item(), abs=0.01)
    if row.method != "importance sampling":
        assert other.log_evidence == pytest.approx(row.log_evidence.item(), abs=1e-6)


@pytest.mark.parametrize("noise", ["", ", 0.3", ", 0.2 + 0.1 * x", ", s * (1 + x)"])
@pytest.mark.parametrize(
    "mean",
    ["polynomial(x, 5)", "polynomial(x, 3, range=2)", "fourier(x, 2, 4)", "basis(x, sin(w * x))"],
)
def test_the_order_of_rows_does_not_matter_to_a_basis(mean, noise, random):
    x = random.uniform(0, 3, 25).round(1)
    y = np.sin(2 * x) + 0.3 * random.standard_normal(25)
    likelihood = f"y ~ normal({mean}{noise})"
    priors = dict.fromkeys(re.findall(r"\b[sw]\b", likelihood), "loguniform(0.03, 3)")
    first, second = (
        only(likelihood, {"x": x[order], "y": y[order]}, priors)
        for order in (np.arange(25), random.permutation(25))
    )
    assert second.log_evidence == pytest.approx(first.log_evidence.item(), abs=1e-6)
