"""Truncated, censored and mixed distributions are normalised, and agree with their simulators."""

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy import integrate, special

from occamflow.model.distribution import CompiledDistribution, Distribution
from occamflow.model.parser import parse
from occamflow.model.program import Data

PLACE, SCALE = st.floats(-3, 3), st.floats(0.4, 3)


def text(template, *parts):
    return st.tuples(*parts).map(lambda values: template.format(*values))


def built(plain, lows, widths):
    def wrapped(inner):
        ends = st.tuples(lows, widths).map(lambda pair: f"{pair[0]}, {sum(pair)}")
        return text("truncated({}, {})", inner, ends) | text(
            "mixture({} * {} + {} * {})", SCALE, inner, SCALE, inner
        )

    return wrapped(plain | wrapped(plain))


CONTINUOUS = built(
    text("normal({}, {})", PLACE, SCALE)
    | text("student_t(3, {}, {})", PLACE, SCALE)
    | text("gamma(2.5, {})", SCALE)
    | text("weibull(1.5, {})", SCALE)
    | st.just("lognormal(0, 0.7)")
    | text("laplace({}, {})", PLACE, SCALE),
    st.floats(-2, 0.5),
    st.floats(2.5, 6),
)
DISCRETE = built(
    text("poisson({})", SCALE)
    | text("negative_binomial({}, {})", SCALE, SCALE)
    | st.just("binomial(9, 0.3)"),
    st.floats(-1, 2),
    st.floats(3, 9),
)
LEVELS = np.array([0.03, 0.4, 0.9])


def compiled(written):
    return CompiledDistribution(Distribution.from_call(parse(written)), Data())


@settings(max_examples=25)
@given(CONTINUOUS)
@np.errstate(all="ignore")
def test_a_density_holds_each_level_between_its_quantiles(written):
    distribution = compiled(written)
    quantiles = distribution.from_score(special.ndtri(LEVELS), {})
    assume(quantiles[-1] - quantiles[0] < 30)
    assert special.ndtr(distribution.to_score(quantiles, {})) == pytest.approx(LEVELS, abs=1e-8)
    x = np.linspace(quantiles[:-1], quantiles[1:], 100_001)
    masses = integrate.trapezoid(np.exp(distribution.log_density(x, {})), x, axis=0)
    assert masses == pytest.approx(np.diff(LEVELS), abs=2e-3)


@settings(max_examples=25)
@given(DISCRETE)
@np.errstate(all="ignore")
def test_probabilities_add_up_to_one_and_give_the_quantiles(written):
    distribution, counts = compiled(written), np.arange(600.0)
    below = np.exp(distribution.log_density(counts, {})).cumsum()
    assert below[-1] == pytest.approx(1)
    assert (
        distribution.from_score(special.ndtri(LEVELS), {}).tolist()
        == np.searchsorted(below, LEVELS).tolist()
    )


@settings(max_examples=25)
@given(CONTINUOUS, st.sampled_from(["left", "right"]))
@np.errstate(all="ignore")
def test_a_limit_is_simulated_as_often_as_its_probability_says(written, side):
    limit = compiled(written).from_score(np.full(1, 0.3), {})
    call = parse(f"censored({written}, {side}=1)")
    distribution = Distribution.from_call(call)
    arguments = (
        *distribution.arguments[:-3],
        parse(repr(limit.item())),
        *distribution.arguments[-2:],
    )
    distribution = CompiledDistribution(Distribution(distribution.family, arguments), Data())
    draws = distribution.from_score(special.ndtri((np.arange(1000) + 0.5) / 1000), {})
    assert np.mean(draws == limit) == pytest.approx(
        np.exp(distribution.log_density(limit, {})).item(), abs=2e-3
    )
