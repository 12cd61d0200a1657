"""Whatever the text, a study gives a model or a StudyError; and a formula means what it says."""

import contextlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import occamflow
from occamflow.model.expression import show
from occamflow.model.linearity import factorise, linear_form, linear_parameters
from occamflow.model.parser import parse
from occamflow.model.program import Data, Program
from tests.helpers import study

DATA = {"x": [0.5, 1, 2, 3, 5, 6], "y": [1, 0, 2, 1, 1, 3]}
PRIORS = {"a": "uniform(0, 2)", "w": "loguniform(0.1, 2 * a + 1)"}
LIKELIHOODS = [
    "y ~ normal(a * exp(-x / w) + 1e-3, 0.5)",
    "y ~ normal(polynomial(x, 2, range=w) + fourier(x, 1, a + 9))",
    "y ~ normal(basis(1, x > mean(x)) + repeat(2, a * sin(w * x), shared=[w]))",
    "y ~ poisson(where(0 < x <= a and not x == 2, w**2, max(x) % 4))",
    "y ~ binomial(3, logistic(a * (x - w)))",
]
PIECES = st.sampled_from(
    [*"()[]{},.=~*^&|-+<:;'\"#\\\n\0²×π", "**", "1e999", "0", "x", "y", "a", "not ", "lambda"]
) | st.text(max_size=3)


@st.composite
def mistyped(draw, texts):
    """One of the texts, with a few stretches cut out, doubled or replaced."""
    text = draw(st.sampled_from(texts))
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.integers(0, len(text)))
        end = start + draw(st.integers(0, 6))
        text = text[:start] + draw(PIECES | st.just(2 * text[start:end])) + text[end:]
    return text


@pytest.mark.parametrize("text", LIKELIHOODS)
def test_the_texts_to_be_mistyped_are_sound(text):
    assert occamflow.load(study(text, DATA, PRIORS)).model("m").parameters


@settings(max_examples=300)
@given(mistyped(LIKELIHOODS) | st.text())
def test_any_likelihood_loads_or_is_refused(text):
    with contextlib.suppress(occamflow.StudyError):
        assert occamflow.load(study(text, DATA, PRIORS)).model("m").lone.column in DATA


@settings(max_examples=200)
@given(mistyped([*PRIORS.values(), "gamma(2, std(y))", "categorical(1, 2, a)"]) | st.text())
def test_any_prior_loads_or_is_refused(text):
    with contextlib.suppress(occamflow.StudyError):
        model = occamflow.load(study(LIKELIHOODS[0], DATA, PRIORS | {"w": text})).model("m")
        assert "w" in model.parameters


def arithmetic(parts):
    operators = st.sampled_from(["+", "-", "*", "*", "/", "**", "%"])
    return st.one_of(
        st.builds("{} {} {}".format, parts, operators, parts),
        st.builds("({})".format, parts),
        st.builds("-{}".format, parts),
        st.builds("{}({})".format, st.sampled_from(["exp", "sin", "abs"]), parts),
        st.builds("(({} < {}) * 1.0)".format, parts, parts),
    )


FORMULAS = st.recursive(st.sampled_from([*"abc", "2.0", "0.5", "1.0"]), arithmetic, max_leaves=8)
VALUES = dict(zip("abc", np.random.default_rng(0).uniform(0.2, 2, (3, 5, 1)), strict=True))


@np.errstate(all="ignore")
def value_of(formula):
    return np.broadcast_to(Program([formula], Data(1))(VALUES)[0], (5, 1))


def assert_same_where_finite(ours, truth):
    is_finite = np.isfinite(truth) & np.isfinite(ours)
    np.testing.assert_allclose(ours[is_finite], truth[is_finite], rtol=1e-9, atol=1e-12)


@settings(max_examples=300)
@given(FORMULAS)
def test_a_formula_means_what_it_does_in_python_and_can_be_shown(text):
    formula = parse(text)
    # NumPy's numbers, which overflow and take roots of negatives as arrays do.
    typed = text.replace("2.0", "two").replace("0.5", "half").replace("1.0", "one")
    names = dict(zip(["two", "half", "one"], np.array([2, 0.5, 1]), strict=True))
    with np.errstate(all="ignore"):
        truth = np.broadcast_to(eval(typed, vars(np) | names | VALUES), (5, 1))
    np.testing.assert_allclose(value_of(formula), truth, rtol=1e-9, atol=1e-12)
    np.testing.assert_allclose(value_of(parse(show(formula))), truth, rtol=1e-9, atol=1e-12)


@settings(max_examples=300)
@given(FORMULAS)
@np.errstate(all="ignore")
def test_splitting_a_formula_keeps_its_value(text):
    formula = parse(text)
    truth = value_of(formula)
    form = linear_form(formula, linear_parameters(formula, list(VALUES)))
    total = sum(VALUES.get(name, 1) * value_of(factor) for name, factor in form.items())
    assert_same_where_finite(total, truth)
    common, varying = factorise(formula, lambda part: "c" in show(part))
    assert_same_where_finite(value_of(common) * value_of(varying), truth)


@pytest.mark.parametrize("text", ["x > 1 & x < 3", "x < 1 | x > 3", "x > 1 & (x < 3)"])
def test_comparisons_joined_without_brackets_are_refused(text):
    """Python would read the first as x > (1 & x) < 3."""
    with pytest.raises(occamflow.StudyError, match="brackets"):
        parse(text)
