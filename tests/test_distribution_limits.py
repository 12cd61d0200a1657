"""Densities and tails where floats are short of digits, against mpmath."""

import mpmath as mp
import numpy as np
import pytest
from scipy import integrate, special, stats

import occamflow
from occamflow.model.distribution import (
    CompiledDistribution,
    Distribution,
    density_slopes,
    log_density,
)
from occamflow.model.families import FAMILIES
from occamflow.model.parser import parse
from occamflow.model.program import Data
from tests.helpers import log_mean, midpoints, only, study


@pytest.fixture(autouse=True)
def _many_digits():
    with mp.workdps(60), np.errstate(all="ignore"):
        yield


def negative_binomial(x, mean, shape):
    ways = mp.loggamma(x + shape) - mp.loggamma(shape) - mp.loggamma(x + 1)
    return ways + shape * mp.log(shape / (shape + mean)) + x * mp.log(mean / (shape + mean))


def beta_binomial(x, n, a, b):
    return mp.log(mp.binomial(n, x) * mp.beta(x + a, n - x + b) / mp.beta(a, b))


def powerlaw(x, index, low, high):
    power = index + 1
    area = (high**power - low**power) / power if power else mp.log(high / low)
    return index * mp.log(x) - mp.log(area)


def von_mises(x, centre, concentration):
    return concentration * mp.cos(x - centre) - mp.log(2 * mp.pi * mp.besseli(0, concentration))


@pytest.mark.parametrize(
    ("truth", "x", "arguments", "place"),
    [
        *((negative_binomial, 7, (3.5, shape), 1) for shape in (1e-12, 999, 1001, 1e8, 1e18)),
        (negative_binomial, 0, (1e15, 1e-6), 0),
        (negative_binomial, 10**5, (9e4, 30), 0),
        *((beta_binomial, 4, (12, size, 2 * size), 1) for size in (1e-9, 700, 1e7, 1e15)),
        *((powerlaw, 3, (-1 + step, 0.1, 50), 0) for step in (0, 1e-13, -1e-7, 2e-4, -300, 300)),
        (powerlaw, 3, (-2.5, 1, np.inf), 0),
        (powerlaw, 3, (-2.5, 1, np.inf), 1),
        (powerlaw, 3, (0.5, 0, 4), 0),
        *((von_mises, 0.501, (0.5, concentration), 1) for concentration in (0, 800, 1e7)),
        (von_mises, 6, (-0.5, 3), 0),
    ],
)
def test_density_and_slope(truth, x, arguments, place):
    family, given = FAMILIES[truth.__name__], np.array(arguments, dtype=float)
    exact = [mp.mpf(float(value)) for value in given]
    found = log_density(family, np.float64(x), list(given))
    assert found == pytest.approx(float(truth(mp.mpf(x), *exact)), abs=1e-9)

    name, scale = family.arguments[place], abs(given[place]) or 1.0
    slope = mp.diff(
        lambda own: truth(mp.mpf(x), *exact[:place], own, *exact[place + 1 :]),
        exact[place],
        h=mp.mpf(scale) * 1e-15,
    )
    found = density_slopes(family, np.float64(x), list(given), [name])[name]
    assert scale * found == pytest.approx(scale * float(slope), rel=1e-8, abs=1e-8)


@pytest.mark.parametrize(
    ("name", "arguments", "x", "side", "tail"),
    [
        ("normal", (1, 2), 201, 1, lambda: mp.ncdf(-100)),
        ("lognormal", (0, 0.01), np.exp(-1), 0, lambda: mp.ncdf(-100)),
        ("halfnormal", (2,), 200, 1, lambda: 2 * mp.ncdf(-100)),
        ("exponential", (2,), 1e4, 1, lambda: mp.exp(-20000)),
        ("exponential", (2,), 1e-200, 0, lambda: mp.mpf(2e-200)),
        ("weibull", (3, 2), 200, 1, lambda: mp.exp(-(10**6))),
        ("weibull", (300, 2), 0.002, 0, lambda: mp.mpf(10) ** -900),
        ("rayleigh", (2,), 200, 1, lambda: mp.exp(-5000)),
        ("gumbel", (1, 2), 4001, 1, lambda: mp.exp(-2000)),
        ("gumbel", (1, 2), -19, 0, lambda: mp.exp(-mp.exp(10))),
        ("laplace", (1, 2), -3999, 0, lambda: mp.exp(-2000) / 2),
        ("split_normal", (0, 1, 3), 300, 1, lambda: 1.5 * mp.ncdf(-100)),
        ("halfcauchy", (2,), 1e200, 1, lambda: 4 / mp.pi / mp.mpf(1e200)),
        ("inverse_gamma", (3, 2), 0.01, 0, lambda: mp.gammainc(3, 200, regularized=True)),
        ("powerlaw", (-301, 1, np.inf), 1000, 1, lambda: mp.mpf(10) ** -900),
        ("powerlaw", (299, 0, 1), 0.001, 0, lambda: mp.mpf(10) ** -900),
        ("powerlaw", (-1, 1, 100), 10, 0, lambda: 0.5),
        ("modified_jeffreys", (1e12, 1), 1e-30, 0, lambda: 1e-30),
        ("negative_binomial", (3, 1e15), 60, 1, lambda: mp.gammainc(61, 0, 3, regularized=True)),
        ("negative_binomial", (1e20, 2), 0, 0, lambda: 4e-40),
        ("beta_binomial", (200, 1, 300), 199, 1, lambda: mp.exp(beta_binomial(200, 200, 1, 300))),
        ("beta_binomial", (10**9, 1, 1), 9, 0, lambda: mp.mpf(10) / (10**9 + 1)),
        (
            "von_mises",
            (0, 1000),
            2,
            1,
            lambda: (
                mp.exp(von_mises(2, 0, 1000))
                * mp.quad(lambda x: mp.exp(1000 * (mp.cos(x) - mp.cos(2))), [2, 2.01, 2.1, mp.pi])
            ),
        ),
    ],
)
def test_far_tails(name, arguments, x, side, tail):
    found = FAMILIES[name].log_tails(np.float64(x), list(np.array(arguments, dtype=float)))
    assert found[side] == pytest.approx(float(mp.log(tail())), rel=1e-10)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("weibull", (0.5, 2)),
        ("gumbel", (1, 2)),
        ("laplace", (1, 2)),
        ("split_normal", (0, 0.01, 3)),
        ("halfcauchy", (2,)),
        ("inverse_gamma", (3, 2)),
        ("von_mises", (1, 300)),
        ("von_mises", (0, 1e10)),
    ],
)
def test_quantiles_invert_the_tails_twenty_sds_out(name, arguments):
    family, scores = FAMILIES[name], np.linspace(-20, 20, 41)
    found = family.to_score(family.from_score(scores, arguments), arguments)
    np.testing.assert_allclose(found, scores, atol=1e-8)


def test_limits_that_are_other_distributions():
    scores = np.linspace(-4, 4, 17)
    for name, arguments, peer in [
        ("von_mises", (0.0, 0.0), stats.uniform(-np.pi, 2 * np.pi)),
        ("powerlaw", (-1.0, 0.1, 30.0), stats.loguniform(0.1, 30)),
        ("powerlaw", (0.0, 0.0, 3.0), stats.uniform(0, 3)),
        ("powerlaw", (-3.0, 2.0, np.inf), stats.pareto(2, scale=2)),
        ("negative_binomial", (40.0, 1e14), stats.poisson(40)),
        ("beta_binomial", (30.0, 1e13, 3e13), stats.binom(30, 0.25)),
    ]:
        found = FAMILIES[name].from_score(scores, arguments)
        np.testing.assert_allclose(found, peer.ppf(special.ndtr(scores)), rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize(("a", "b"), [(0.3, 2), (40, 70), (2000, 3000), (1e6, 2e6)])
def test_a_beta_binomial_of_many_trials(a, b):
    n, counts = 6000, np.arange(6001)
    masses = stats.betabinom.pmf(counts, n, a, b)
    x = np.searchsorted(np.cumsum(masses), [1e-6, 0.01, 0.5, 0.99, 1 - 1e-6])
    truth = np.cumsum(masses)[x], np.cumsum(masses[::-1])[::-1][x + 1]
    found = FAMILIES["beta_binomial"].tails(x.astype(float), [n, a, b])
    np.testing.assert_allclose(found, truth, rtol=1e-6)


@pytest.mark.parametrize(("low", "high"), [(0, 2 * np.pi), (2, 5), (-7, 0.3), (2.5, 3)])
def test_an_arc_may_cross_the_far_side_of_the_circle(low, high):
    peer, angles = stats.vonmises(2, loc=0.2), np.linspace(low, high, 7)[1:-1]
    mass = integrate.quad(peer.pdf, low, high)[0]
    law = f"truncated(von_mises(0.2, 2), {low}, {high})"
    truth = np.log(peer.pdf(angles) / mass).sum()
    assert only(f"y ~ {law}", {"y": angles}).log_evidence == pytest.approx(truth, abs=1e-8)
    scores = special.ndtri([integrate.quad(peer.pdf, low, x)[0] / mass for x in angles])
    found = CompiledDistribution(Distribution.from_call(parse(law)), Data()).from_score(scores, {})
    np.testing.assert_allclose(found, angles, atol=1e-6)


def test_angles_pass_the_predictive_check_on_any_turn(random):
    angles = np.append(random.vonmises(0, 5, 150), random.uniform(0, 6.28, 50)) % (2 * np.pi)
    law = "y ~ mixture(3 * von_mises(0, 5) + uniform(0, 2 * pi))"
    assert occamflow.check(study(law, {"y": angles})).predictive["fits"].item()
    with pytest.raises(occamflow.StudyError, match="goes round a circle"):
        occamflow.load(study("y ~ censored(von_mises(0, 5), left=y < 0.1)", {"y": angles}))


def test_a_power_law_may_be_endless():
    y = np.array([1.2, 3, 40])
    index = midpoints(-4, -1.5, 2000)[:, None]
    truth = log_mean(stats.pareto.logpdf(y, -1 - index).sum(1))
    found = only("y ~ powerlaw(index, 1, inf)", {"y": y}, {"index": "uniform(-4, -1.5)"})
    assert found.log_evidence == pytest.approx(truth, abs=1e-3)


def test_a_function_may_have_the_name_of_a_distribution(tmp_path):
    (tmp_path / "own.py").write_text("def powerlaw(x, index):\n    return x**index\n")
    columns = {"rows": 3, "x": "linspace(1, 3)", "y": "powerlaw(x, 2)"}
    settings = study("y ~ normal(powerlaw(x, 2), 1)", {}, functions=tmp_path / "own.py")
    table = occamflow.compare(settings | {"data": {"simulate": columns}})
    assert table.log_evidence.item() == pytest.approx(3 * stats.norm.logpdf(0))


def test_angles_may_be_given_on_any_turn():
    angles = np.array([0.1, 0.4, -0.3, 0.2, -0.6])
    truth = np.log(special.i0(2 * abs(np.exp(1j * angles).sum())))
    truth -= len(angles) * np.log(2 * np.pi * special.i0(2))
    found = only("y ~ von_mises(c, 2)", {"y": angles % (2 * np.pi)}, {"c": "uniform(-pi, pi)"})
    assert found.log_evidence == pytest.approx(truth, abs=1e-3)
