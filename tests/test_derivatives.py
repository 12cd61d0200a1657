"""Derivatives from formulas, against differences."""

import numpy as np
import pytest
from scipy import stats

import occamflow
from occamflow.evidence.engine import numerics
from occamflow.evidence.likelihood.pointwise import pointwise
from occamflow.evidence.problem import ModelProblem
from occamflow.model.parser import parse
from occamflow.model.program import Data, Program
from occamflow.model.scope import Scope
from occamflow.model.vocabulary import FUNCTIONS
from tests.helpers import study

CALLS = [
    f"{name}({', '.join(['a * x + 1' if name == 'arccosh' else 'a * x', 'b', 'a + b'][:count])})"
    for name, (_, count) in FUNCTIONS.items()
]
OPERATORS = ["a**b / x", "(a * x) % b", "(a * x) // b", "where(x > a, a * b, -b)", "(x < a) * b"]
REGRESSION = "a * x + b * x**2 + a * b * x**3 + exp(a) * x**4 + b"


@pytest.mark.parametrize("formula", [*CALLS, *OPERATORS, REGRESSION])
def test_every_function(formula, random):
    data = Data(7, {"x": random.uniform(0.2, 1, 7)})
    program = Program([Scope(["x"], parameters="ab").resolve(parse(formula))], data)
    values = {name: random.uniform(0.2, 0.9, (5, 1)) for name in "ab"}
    (tangent,) = program.with_derivatives(values, "ab")[1]
    for name in "ab":
        above, below = (program(values | {name: values[name] + h})[0] for h in (1e-7, -1e-7))
        found = np.broadcast_to(tangent.get(name, 0), above.shape)
        np.testing.assert_allclose(found, (above - below) / 2e-7, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("function", ["sin", "cos", "logistic", "mod"])
def test_the_quicker_forms_give_the_same_values(function, random):
    x = np.append(random.standard_normal(1000) * 10.0 ** random.uniform(-5, 6, 1000), [0, np.pi])
    own, count = FUNCTIONS[function]
    formula = f"{function}({', '.join(['a * x', '0.7'][:count])})"
    program = Program([Scope(["x"], parameters="a").resolve(parse(formula))], Data(1002, {"x": x}))
    with numerics():
        found = program({"a": np.ones((1, 1))})[0][0]
    assert np.all(np.abs(found - own(*[x, 0.7][:count])) <= 1e-15 * np.maximum(np.abs(x), 1))


@pytest.mark.parametrize(
    "law",
    [
        "normal(a * x**b, c)",
        "student_t(1 + c, a * x**b, b)",
        "lognormal(a * x, b + c * x)",
        "gamma(a + c, b * (1 + x))",
        "poisson(a + b * exp(-c * x))",
        "binomial(9, logistic(a - b * x * c))",
    ],
)
def test_the_expansion_of_a_likelihood(law, random):
    data = {"x": np.linspace(0, 2, 12), "y": random.integers(1, 6, 12)}
    priors = {"a": "uniform(0, 3)", "b": "lognormal(0, 0.5)", "c": "gamma(3, 1 + b)"}
    model = occamflow.load(study(f"y ~ {law}", data, priors)).model("m")
    problem = ModelProblem(pointwise(model), {})
    points, spacings = 0.5 * random.standard_normal((4, 3)), np.full((4, 3), 1e-5)
    with numerics():
        exact, differenced = (
            problem.expansion(points, spacings),
            problem._by_differences(points, spacings),
        )
    np.testing.assert_allclose(exact.gradient, differenced.gradient, rtol=1e-3, atol=1e-3)
    is_off_diagonal = ~np.eye(3, dtype=bool)  # differences may raise the diagonal
    np.testing.assert_allclose(
        exact.curvature[:, is_off_diagonal], differenced.curvature[:, is_off_diagonal], 1e-3, 1e-3
    )


@pytest.mark.parametrize(
    "distribution",
    [
        "mixture(19 * normal(0, 1) + w * normal(m, 0.7))",
        "mixture(19 * normal(0, 1) + w * truncated(normal(m, 0.7), -20, 20))",  # by differences
    ],
)
def test_a_faint_component_has_nearly_its_observed_curvature(distribution):
    # Rows at even quantiles, so that the observed information is the expected one.
    bright, faint = (stats.norm.ppf((np.arange(rows) + 0.5) / rows) for rows in (3800, 200))
    y = np.concatenate([bright, 0.5 + 0.7 * faint])
    priors = {"w": "lognormal(0, 1)", "m": "normal(0.5, 1)"}
    model = occamflow.load(study(f"y ~ {distribution}", {"y": y}, priors)).model("m")
    with numerics():
        expansion = ModelProblem(pointwise(model), {}).expansion(
            np.zeros((1, 2)), np.full((1, 2), 1e-4)
        )

    def log_likelihood(w, m):
        return np.log((19 * stats.norm.pdf(y) + w * stats.norm.pdf(y, m, 0.7)) / (19 + w)).sum()

    step = 1e-3
    expected = [
        (
            2 * log_likelihood(1, 0.5)
            - log_likelihood(1 + w, 0.5 + m)
            - log_likelihood(1 - w, 0.5 - m)
        )
        / step**2
        for w, m in step * np.eye(2)
    ]
    # With each row's component known it would be far more, of which a fiftieth is kept.
    complete = np.array([4000 * 0.05 * 0.95, 200 / 0.7**2])
    np.testing.assert_allclose(
        np.diagonal(expansion.curvature[0]), expected + complete / 50, rtol=0.02
    )
