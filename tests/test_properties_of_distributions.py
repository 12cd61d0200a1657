"""With any arguments, every distribution is normalised and agrees with scipy.stats."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, special, stats

from occamflow.model.distribution import CompiledDistribution, Distribution
from occamflow.model.expression import Number
from occamflow.model.families import FAMILIES
from occamflow.model.program import Data
from tests.peer_distributions import split_normal, von_mises


def decades(low, high):
    return st.floats(low, high).map(lambda power: 10**power)


def rising(first, second):
    return st.tuples(first, second).map(lambda pair: (pair[0], pair[0] + pair[1]))


PLACE, SCALE, SHAPE = st.floats(-100, 100), decades(-3, 6), decades(-0.5, 3)
CHANCE = st.floats(1e-6, 1 - 1e-6)
# Each family's arguments, and its peer.
PEERS = {
    "normal": (st.tuples(PLACE, SCALE), stats.norm),
    "student_t": (st.tuples(SHAPE, PLACE, SCALE), stats.t),
    "cauchy": (st.tuples(PLACE, SCALE), stats.cauchy),
    "lognormal": (st.tuples(PLACE, decades(-3, 1)), lambda mu, s: stats.lognorm(s, 0, np.exp(mu))),
    "halfnormal": (st.tuples(SCALE), lambda sd: stats.halfnorm(0, sd)),
    "uniform": (rising(PLACE, SCALE), lambda low, high: stats.uniform(low, high - low)),
    "loguniform": (rising(decades(-20, 2), SCALE), stats.loguniform),
    "exponential": (st.tuples(SCALE), lambda rate: stats.expon(0, 1 / rate)),
    "gamma": (st.tuples(SHAPE, SCALE), lambda shape, rate: stats.gamma(shape, 0, 1 / rate)),
    "beta": (st.tuples(SHAPE, decades(0, 3)), stats.beta),
    "weibull": (st.tuples(SHAPE, SCALE), lambda shape, scale: stats.weibull_min(shape, 0, scale)),
    "rayleigh": (st.tuples(SCALE), lambda scale: stats.rayleigh(0, scale)),
    "gumbel": (st.tuples(PLACE, SCALE), stats.gumbel_r),
    "laplace": (st.tuples(PLACE, SCALE), stats.laplace),
    "split_normal": (st.tuples(PLACE, decades(-1, 1), decades(-1, 1)), split_normal),
    "halfcauchy": (st.tuples(SCALE), lambda scale: stats.halfcauchy(0, scale)),
    "inverse_gamma": (st.tuples(SHAPE, SCALE), lambda a, scale: stats.invgamma(a, 0, scale)),
    "powerlaw": (
        st.tuples(st.floats(-6, -1.01), rising(decades(-3, 2), SCALE)).map(lambda a: (a[0], *a[1])),
        lambda index, low, high: stats.truncpareto(-1 - index, high / low, 0, low),
    ),
    "modified_jeffreys": (
        st.tuples(decades(-3, 0), SCALE),
        lambda knee, high: stats.loguniform(knee, knee + high, -knee),
    ),
    "von_mises": (st.tuples(PLACE, decades(-3, 1.6)), von_mises),
    "point": (st.tuples(st.integers(-100, 100)), lambda value: stats.randint(value, value + 1)),
    "negative_binomial": (
        st.tuples(decades(-3, 2.5), SHAPE),
        lambda mean, shape: stats.nbinom(shape, shape / (shape + mean)),
    ),
    "beta_binomial": (st.tuples(st.integers(0, 300), SHAPE, SHAPE), stats.betabinom),
    "poisson": (st.tuples(decades(-3, 4.5)), stats.poisson),
    "bernoulli": (st.tuples(CHANCE), stats.bernoulli),
    "binomial": (st.tuples(st.integers(0, 5000), CHANCE), stats.binom),
    "discrete_uniform": (
        rising(st.integers(-100, 100), st.integers(0, 1000)),
        lambda low, high: stats.randint(low, high + 1),
    ),
    "categorical": (
        st.lists(SCALE, min_size=2, max_size=6),
        lambda *p: stats.rv_discrete(values=(range(len(p)), np.divide(p, sum(p)))),
    ),
}
SCORES = np.linspace(-4.01, 4.02, 9)


def test_every_family_is_listed():
    assert PEERS.keys() == FAMILIES.keys()


@pytest.mark.parametrize("name", PEERS)
@settings(max_examples=20)
@given(st.data())
@np.errstate(all="ignore")
def test_density_and_quantiles(name, data):
    strategy, make_peer = PEERS[name]
    arguments = data.draw(strategy)
    family, peer = FAMILIES[name].for_count(len(arguments)), make_peer(*arguments)
    distribution = CompiledDistribution(
        Distribution(family, tuple(Number(float(value)) for value in arguments)), Data()
    )

    x = distribution.from_score(SCORES, {})
    if family.is_discrete:
        np.testing.assert_array_equal(x, peer.ppf(special.ndtr(SCORES)))
        np.testing.assert_allclose(distribution.log_density(x, {}), peer.logpmf(x), atol=1e-8)
        low, high = distribution.support({})
        total = np.exp(distribution.log_density(np.arange(low - 2, high + 3), {})).sum()
    else:
        np.testing.assert_allclose(special.ndtri(peer.cdf(x)), SCORES, atol=1e-5)
        np.testing.assert_allclose(distribution.to_score(x, {}), SCORES, atol=1e-5)
        np.testing.assert_allclose(distribution.log_density(x, {}), peer.logpdf(x), atol=1e-8)
        # The quantiles only place the panels; the density alone fills them.
        edges = distribution.from_score(np.linspace(-5.5, 5.5, 201), {})[:, None]
        widths = np.diff(edges, axis=0)
        panels = integrate.fixed_quad(
            lambda u: widths * np.exp(distribution.log_density(edges[:-1] + widths * u, {})),
            0,
            1,
            n=8,
        )
        total = panels[0].sum()
    assert total == pytest.approx(1, abs=1e-6)
