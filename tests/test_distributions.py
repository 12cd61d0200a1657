"""Every distribution against scipy.stats: as likelihood, as prior and as simulator."""

import re
from functools import cache

import numpy as np
import pytest
from scipy import special, stats

import occamflow
from occamflow.checks.widths import PosteriorRange, at_width
from occamflow.entropy.closed_forms import _LOG_MOMENTS, ENTROPY, MOMENTS
from occamflow.model.distribution import CompiledDistribution, Distribution
from occamflow.model.families import FAMILIES
from occamflow.model.parser import parse
from occamflow.model.program import Data
from tests.helpers import log_mean, midpoints, only
from tests.peer_distributions import split_normal, von_mises

PEERS = {
    "normal(1, 2)": stats.norm(1, 2),
    "student_t(3, 1, 2)": stats.t(3, 1, 2),
    "cauchy(1, 2)": stats.cauchy(1, 2),
    "lognormal(0.5, 0.7)": stats.lognorm(0.7, scale=np.exp(0.5)),
    "halfnormal(2)": stats.halfnorm(scale=2),
    "uniform(-1, 3)": stats.uniform(-1, 4),
    "loguniform(0.1, 30)": stats.loguniform(0.1, 30),
    "exponential(0.4)": stats.expon(scale=2.5),
    "gamma(2.5, 3)": stats.gamma(2.5, scale=1 / 3),
    "beta(0.7, 4)": stats.beta(0.7, 4),
    "weibull(1.7, 2)": stats.weibull_min(1.7, scale=2),
    "rayleigh(2)": stats.rayleigh(scale=2),
    "gumbel(1, 2)": stats.gumbel_r(1, 2),
    "laplace(1, 2)": stats.laplace(1, 2),
    "split_normal(1, 0.5, 2)": split_normal(1, 0.5, 2),
    "halfcauchy(2)": stats.halfcauchy(scale=2),
    "inverse_gamma(5, 3)": stats.invgamma(5, scale=3),
    "powerlaw(-2.35, 0.5, 40)": stats.truncpareto(1.35, 80, scale=0.5),
    "powerlaw(1.5, 0, 3)": stats.powerlaw(2.5, scale=3),
    "modified_jeffreys(0.5, 30)": stats.loguniform(0.5, 30.5, loc=-0.5),
    "von_mises(1, 2)": von_mises(1, 2),
    "point(2)": stats.randint(2, 3),
    "negative_binomial(3.5, 2)": stats.nbinom(2, 2 / 5.5),
    "beta_binomial(12, 2, 3.5)": stats.betabinom(12, 2, 3.5),
    "poisson(3.5)": stats.poisson(3.5),
    "bernoulli(0.3)": stats.bernoulli(0.3),
    "binomial(12, 0.3)": stats.binom(12, 0.3),
    "discrete_uniform(-2, 5)": stats.randint(-2, 6),
    "categorical(0.2, 0.5, 0.3)": stats.rv_discrete(values=([0, 1, 2], [0.2, 0.5, 0.3])),
}
WIDTHLESS = "point|bernoulli|binomial|categorical"
each_distribution = pytest.mark.parametrize(("text", "peer"), PEERS.items(), ids=list(PEERS))


def log_density(peer, x):
    return peer.logpmf(x) if hasattr(peer, "logpmf") else peer.logpdf(x)


@cache
def quantiles(text, count):
    """Return so many evenly spaced quantiles of a peer."""
    peer, levels = PEERS[text], midpoints(0, 1, count)
    if not isinstance(getattr(peer, "dist", peer), stats.rv_discrete):
        return peer.ppf(levels)
    # SciPy may search afresh for each level, where one table of the counts serves them all.
    counts = np.arange(peer.ppf(levels[0]), peer.ppf(levels[-1]) + 1)
    return counts[np.searchsorted(peer.cdf(counts), levels)]


def test_every_distribution_has_a_peer():
    assert {text.partition("(")[0] for text in PEERS} == set(FAMILIES)


@each_distribution
def test_as_likelihood(text, peer):
    y = peer.ppf(midpoints(0, 1, 9))
    assert only(f"y ~ {text}", {"y": y}).log_evidence == pytest.approx(
        log_density(peer, y).sum(), abs=1e-10
    )


@each_distribution
@pytest.mark.parametrize("rows", ["linear", "nonlinear"])
def test_as_prior(text, peer, rows):
    likelihood = "y ~ normal(m, 1)" if rows == "linear" else "y ~ cauchy(m, 1)"
    noise = stats.norm if rows == "linear" else stats.cauchy
    truth = log_mean(noise.logpdf(1.5, quantiles(text, 40_000)))
    assert only(likelihood, {"y": [1.5]}, {"m": text}).log_evidence == pytest.approx(
        truth, abs=1e-3
    )


@each_distribution
def test_as_simulator(text, peer):
    settings = {
        "data": {"simulate": {"rows": 5000, "y": text}},
        "models": {"m": {"likelihood": f"y ~ {text}"}},
    }
    y = occamflow.load(settings).data.columns["y"]
    places = peer.ppf(midpoints(0, 1, 20))
    assert np.mean(y[:, None] <= places, axis=0) == pytest.approx(peer.cdf(places), abs=0.03)


@each_distribution
def test_scores_are_quantiles_far_into_both_tails(text, peer):
    law = CompiledDistribution(Distribution.from_call(parse(text)), Data())
    scores = np.linspace(-5.9, 5.9, 24)
    truth = np.where(scores < 0, peer.ppf(special.ndtr(scores)), peer.isf(special.ndtr(-scores)))
    x = law.from_score(scores, {})
    np.testing.assert_allclose(x, truth, rtol=1e-6)
    np.testing.assert_allclose(law.from_score(law.to_score(x, {}), {}), x, rtol=1e-7)


@pytest.mark.parametrize("text", [text for text in PEERS if not re.search("uniform|point", text)])
@np.errstate(all="ignore")
def test_fisher_steps_give_the_variance_of_the_score(text):
    family = Distribution.from_call(parse(text)).family
    arguments = np.array([argument.value for argument in parse(text).arguments])
    law = CompiledDistribution(
        Distribution.from_call(parse(f"{family.name}({', '.join(family.arguments)})")), Data()
    )
    x = quantiles(text, 100_000)
    direction = np.linspace(1, -0.5, len(arguments)) * [
        name not in ("n", "df", "low", "high") for name in family.arguments
    ]
    above, below = (
        law.log_density(x, dict(zip(family.arguments, arguments + step * direction, strict=True)))
        for step in (1e-6, -1e-6)
    )
    information = sum(step**2 for step in family.fisher_steps(arguments, direction))
    is_approximate = family.name in ("negative_binomial", "beta_binomial")
    assert information == pytest.approx(
        np.mean(((above - below) / 2e-6) ** 2), rel=0.25 if is_approximate else 0.01
    )


@each_distribution
@pytest.mark.filterwarnings("error")
def test_tails_hold_between_counts_and_outside_the_support(text, peer):
    law = CompiledDistribution(Distribution.from_call(parse(text)), Data())
    x = np.array([-np.inf, -1e6, -7.5, -1, -0.5, 0, 0.3, 1, 2, 2.5, 3, 7.7, 12, 50, 1e6, np.inf])
    with np.errstate(all="ignore"):
        whole = np.floor(x) if law.family.is_discrete else x
        truth = peer.cdf(whole), peer.sf(whole)
    np.testing.assert_allclose(law.family.tails(x, law.arguments({})), truth, atol=1e-12)
    logs = law.family.log_tails(x, law.arguments({}))
    np.testing.assert_allclose(np.exp(logs), truth, atol=1e-12)


@each_distribution
def test_closed_forms(text, peer):
    law = CompiledDistribution(Distribution.from_call(parse(text)), Data())
    name, arguments = law.family.name, law.arguments({})
    if name in ENTROPY:
        assert ENTROPY[name](*arguments) == pytest.approx(peer.entropy(), abs=1e-6)
    if name in MOMENTS and name != "cauchy":
        with np.errstate(all="ignore"):
            assert MOMENTS[name](*arguments) == pytest.approx(peer.stats(), rel=1e-6)
    if name in _LOG_MOMENTS and peer.support()[0] >= 0:
        logs = np.log(quantiles(text, 100_000))
        assert _LOG_MOMENTS[name](*arguments) == pytest.approx((logs.mean(), logs.var()), abs=1e-3)


@pytest.mark.parametrize("text", [text for text in PEERS if not re.match(WIDTHLESS, text)])
def test_a_prior_narrows_and_widens(text):
    law, quartiles = Distribution.from_call(parse(text)), np.array([-1.3, 0, 1.3])
    bulk = PosteriorRange(*CompiledDistribution(law, Data()).from_score(quartiles, {}))
    ranges = []
    for width in (0.2, 1, 2):
        low, _, high = CompiledDistribution(at_width(law, width, bulk), Data()).from_score(
            quartiles, {}
        )
        ranges.append(np.log(high / low) if text.startswith("powerlaw(-") else high - low)
    assert ranges[0] < ranges[1] < ranges[2]


@pytest.mark.parametrize(
    ("likelihood", "y", "truth"),
    [
        ("poisson(0)", 0, 0),
        ("poisson(0)", 1, -np.inf),
        ("binomial(3, 1)", 3, 0),
        ("binomial(3, 0)", 0, 0),
        ("binomial(3, 0.5)", 4, -np.inf),
        ("bernoulli(1)", 0, -np.inf),
        ("categorical(1, 0)", 2, -np.inf),
    ],
)
def test_certain_and_impossible_counts(likelihood, y, truth):
    models = {"m": {"likelihood": f"y ~ {likelihood}"}, "other": {"likelihood": "y ~ poisson(1)"}}
    table = occamflow.compare({"data": {"values": {"y": [y]}}, "models": models})
    assert table.log_evidence[0].item() == pytest.approx(truth, abs=1e-12)
