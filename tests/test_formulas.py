"""Parsing, evaluating, and finding the structure of formulas."""

import contextlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import occamflow
from occamflow.model.expression import show
from occamflow.model.linearity import linear_parameters
from occamflow.model.parser import parse
from occamflow.model.program import Program
from tests.helpers import only, study

X = np.array([0.5, 1.0, 2.0])


def model(mean, **priors):
    return occamflow.load(study(f"y ~ normal({mean}, 1)", {"x": X, "y": X}, priors)).model("m")


@pytest.mark.parametrize(
    ("formula", "value"),
    [
        ("-x**2 + 2**-x - (1 - x) / 2 * 3", -(X**2) + 2**-X - (1 - X) / 2 * 3),
        ("7 // x + 7 % x", 7 // X + 7 % X),
        ("(x > 0.7) + (x >= 1) - (x == 2)", [0, 2, 1]),
        ("0.7 < x < 2", [0, 1, 0]),
        ("where(x < 1 or not x < 2, 5, pi)", [5, np.pi, 5]),
        ("(x > 0.7) & (x < 2)", [0, 1, 0]),
        ("logistic(x) * arctan2(x, 2)", np.arctan2(X, 2) / (1 + np.exp(-X))),
        ("(x - mean(x)) / std(x) + max(x**2)", (X - X.mean()) / X.std() + 4),
        ("\N{MINUS SIGN}X", -X),
        (" + ".join(["x"] * 400), 400 * X),
    ],
    ids=lambda case: str(case)[:30],
)
def test_arithmetic(formula, value):
    y = np.array([1.0, 10, 100])
    row = only(f"y ~ normal({formula}, 1)", {"x": X, "y": y})
    assert row.log_evidence == pytest.approx(-0.5 * np.sum((y - value) ** 2 + np.log(2 * np.pi)))
    assert parse(show(parse(formula))) == parse(formula)


@pytest.mark.parametrize(
    "name", ["lambda", "gamma", "exp", "yield", "None", "\N{MICRO SIGN}", "in"]
)
def test_any_word_can_be_a_parameter(name):
    row = only(f"y ~ normal({name} * exp(0), 1)", {"y": [0.0]}, {name: "normal(0, 1)"})
    assert row.log_evidence == pytest.approx(-0.5 * np.log(4 * np.pi))


@pytest.mark.parametrize(
    "formula",
    [
        "__import__('os').system('true')",
        "x.real",
        "x[0]",
        "[x for x in (1,)]",
        "(lambda: 1)()",
        "(z := 1)",
        "f'{x}'",
        "eval(1)",
        "exp(*x)",
        "exp(**x)",
        "1j",
        "1e999",
        "9**9**9",
        "(" * 500 + "x" + ")" * 500,
        "-" * 5000 + "x",
        "x" + "*x" * 5000,
    ],
    ids=lambda formula: formula[:20],
)
def test_anything_else_is_refused(formula):
    with pytest.raises(occamflow.StudyError):
        model(formula)


ATOMS = st.sampled_from(["x", "y", "a", "0", "1", "2", "-1", "0.5", "1e300", "pi", "sigma"])
CALLS = [
    "exp",
    "log",
    "sqrt",
    "where",
    "mean",
    "max",
    "polynomial",
    "fourier",
    "basis",
    "repeat",
    "normal",
    "minimum",
]


def _compound(parts):
    operators = st.sampled_from(["+", "-", "*", "/", "**", "<", "%", " and "])
    lists = st.lists(parts, max_size=3).map(", ".join)
    keywords = st.sampled_from(["", "", "", ", range=a", ", shared=[a]"])
    return st.builds("({}{}{})".format, parts, operators, parts) | st.builds(
        "{}({}{})".format, st.sampled_from(CALLS), lists, keywords
    )


FORMULAS = st.recursive(ATOMS, _compound, max_leaves=6)
FAMILIES = st.sampled_from(["normal", "poisson", "cauchy", "uniform", "multinormal", "categorical"])


@settings(max_examples=400)
@given(FAMILIES, st.lists(FORMULAS | st.text(max_size=6), min_size=1, max_size=2))
def test_any_text_ends_in_an_evidence_or_a_study_error(family, arguments):
    likelihood = f"y ~ {family}(0 * a + {', '.join(arguments)})"
    with contextlib.suppress(occamflow.StudyError):
        data = {"x": [0.5, 1, 2, 3, 5], "y": [1, 0, 2, 1, 1]}
        assert only(likelihood, data, {"a": "uniform(0, 2)"}, accuracy=0.1).log_evidence < np.inf


@pytest.mark.parametrize(
    ("formula", "linear"),
    [
        ("a + x * (b + x * c)", "abc"),
        ("a * exp(-x / b) - c / 2", "ac"),
        ("a * b * x + c", "ac"),
        ("where(x < a, b, c * x)", "bc"),
        ("(a + b * x) / (1 + c * x)", "ab"),
        ("a * x + a**2 + sin(b)", ""),
    ],
)
def test_linear_parameters(formula, linear):
    assert "".join(linear_parameters(parse(formula), "abc")) == linear


@pytest.mark.parametrize(
    ("formula", "copies"),
    [
        ("a * exp(-x / b) + exp(-x / d) * c", ["ab", "cd"]),
        ("a * cos(b * x) + a * x * b + c * cos(d * x) + c * x * d", ["ab", "cd"]),
        ("a * (exp(-x / b) + exp(-x / c)) + d", ["b", "c"]),
        ("(1 - a * exp(-b * x)) * (1 - c * exp(-d * x))", ["ab", "cd"]),
        ("basis(cos(a * x), sin(a * x), cos(b * x), sin(b * x)) + c * x + d", ["a", "b"]),
        ("a * exp(-x / b) - c * exp(-x / d)", []),
        ("a * exp(-x / b) + c * exp(-x / d) + a", []),
    ],
)
def test_exchangeable_terms(formula, copies):
    groups = model(formula, **dict.fromkeys("abcd", "uniform(1, 2)")).exchangeable
    assert ["".join(sorted(copy)) for group in groups for copy in group] == copies


@pytest.mark.parametrize("second", ["uniform(1, 3)", "uniform(a, 3)"])
def test_terms_with_different_priors_are_not_exchangeable(second):
    assert model("exp(-x / a) + exp(-x / b)", a="uniform(1, 2)", b=second).exchangeable == []


@pytest.mark.parametrize(
    ("formula", "parameters"),
    [
        ("repeat(2, h * exp(-x / w))", "h[1] w[1] h[2] w[2]"),
        ("repeat(2, h * exp(-x / w), shared=[w])", "h[1] w h[2]"),
        ("w + repeat(2, h * exp(-x / w))", "w h[1] h[2]"),
        ("repeat(0, h * exp(-x / w))", ""),
        ("repeat(2, h * repeat(1, w))", "h[1] w[1][1] h[2] w[2][1]"),
    ],
)
def test_repeat_gives_each_copy_its_own_parameters(formula, parameters):
    assert model(formula, h="normal(0, 1)", w="uniform(1, 2)").parameters == tuple(
        parameters.split()
    )


def test_priors_of_copies_follow_their_own_copy():
    laws = model(
        "repeat(2, h * exp(-x / w))", h="normal(m, w)", w="uniform(1, 2)", m="normal(0, 1)"
    )
    assert str(laws.prior.distributions["h[2]"]) == "normal(m, w[2])"


def test_a_long_regression_is_the_sum_of_its_terms(random):
    mean = "a + b * x + x**2 * c / 2 - d * log(x) + exp(a) * sin(x) + b * c / x + exp(d * x) + x"
    found = model(mean, **dict.fromkeys("abcd", "normal(0, 1)"))
    a, b, c, d = random.standard_normal((4, 5, 1))
    (curves,) = Program(found.lone.distribution.arguments[:1], found.lone.data)(
        {"a": a, "b": b, "c": c, "d": d}
    )
    linear = a + b * X + X**2 * c / 2 - d * np.log(X) + np.exp(a) * np.sin(X) + b * c / X
    assert curves == pytest.approx(linear + np.exp(d * X) + X)
