"""Every distribution against scipy.stats: as likelihood, as prior and as simulator."""

import numpy as np
import pytest
from scipy import special, stats

import occamflow
from occamflow.model.distributions import DISTRIBUTIONS
from occamflow.model.law import CompiledLaw, Law
from occamflow.model.parser import parse
from occamflow.model.program import Data
from tests.helpers import log_mean, midpoints, only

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
    "poisson(3.5)": stats.poisson(3.5),
    "bernoulli(0.3)": stats.bernoulli(0.3),
    "binomial(12, 0.3)": stats.binom(12, 0.3),
    "discrete_uniform(-2, 5)": stats.randint(-2, 6),
    "categorical(0.2, 0.5, 0.3)": stats.rv_discrete(values=([0, 1, 2], [0.2, 0.5, 0.3])),
}
each_distribution = pytest.mark.parametrize(("text", "peer"), PEERS.items(), ids=list(PEERS))


def log_density(peer, x):
    return peer.logpmf(x) if hasattr(peer, "logpmf") else peer.logpdf(x)


def test_every_distribution_has_a_peer():
    assert {text.partition("(")[0] for text in PEERS} == set(DISTRIBUTIONS)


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
    truth = log_mean(noise.logpdf(1.5, peer.ppf(midpoints(0, 1, 40_000))))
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
    law = CompiledLaw(Law.from_call(parse(text)), Data())
    scores = np.linspace(-5.9, 5.9, 24)
    truth = np.where(scores < 0, peer.ppf(special.ndtr(scores)), peer.isf(special.ndtr(-scores)))
    x = law.from_score(scores, {})
    np.testing.assert_allclose(x, truth, rtol=1e-6)
    np.testing.assert_allclose(law.from_score(law.to_score(x, {}), {}), x, rtol=1e-7)


@pytest.mark.parametrize("text", [text for text in PEERS if "uniform" not in text])
def test_fisher_steps_give_the_variance_of_the_score(text):
    family = Law.from_call(parse(text)).distribution
    arguments = np.array([argument.value for argument in parse(text).arguments])
    law = CompiledLaw(Law.from_call(parse(f"{family.name}({', '.join(family.arguments)})")), Data())
    x = PEERS[text].ppf(midpoints(0, 1, 100_000))
    direction = np.linspace(1, -0.5, len(arguments)) * [
        name not in ("n", "df") for name in family.arguments
    ]
    above, below = (
        law.log_density(x, dict(zip(family.arguments, arguments + step * direction, strict=True)))
        for step in (1e-6, -1e-6)
    )
    information = sum(step**2 for step in family.fisher_steps(arguments, direction))
    assert information == pytest.approx(np.mean(((above - below) / 2e-6) ** 2), rel=0.01)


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
