"""Effects under conjugate priors, against sums on grids."""

import numpy as np
import pytest
from scipy import special, stats

from occamflow.evidence.effects import choice
from occamflow.evidence.effects.by_group import ByGroup
from occamflow.evidence.effects.conjugate import BetaProbability, GammaRate, NormalCoefficient
from occamflow.evidence.engine import numerics
from tests.helpers import log_mean, midpoints
from tests.test_effects import assert_right, evidence, listed, model_of, route

RANDOM = np.random.default_rng(0)
GROUP = RANDOM.permutation(np.r_[np.arange(7).repeat(3), 0, 0, 5])
MEMBERS = np.eye(7)[GROUP]
X, TRIALS = RANDOM.uniform(0.5, 2, 24), RANDOM.integers(1, 9, 24)
K = RANDOM.binomial(TRIALS, np.linspace(0, 0.8, 7)[GROUP])
YES, T = 1 * (K > 1), RANDOM.exponential(1 + GROUP / 3)
DATA = listed(g=GROUP, x=X, trials=TRIALS, k=K, yes=YES, t=T)

# Each with the effect's prior, that prior given s, and each row's ln L given the effect and s.
PAIRS = {
    "k ~ binomial(trials, u[g])": (
        BetaProbability,
        "beta(s, 3)",
        lambda s: stats.beta(s, 3),
        lambda u, s: stats.binom.logpmf(K, TRIALS, u),
    ),
    "yes ~ bernoulli(u[g])": (
        BetaProbability,
        "beta(2, s)",
        lambda s: stats.beta(2, s),
        lambda u, s: stats.bernoulli.logpmf(YES, u),
    ),
    "k ~ poisson(x**s * u[g])": (
        GammaRate,
        "gamma(s, 2)",
        lambda s: stats.gamma(s, scale=0.5),
        lambda u, s: stats.poisson.logpmf(K, X**s * u),
    ),
    "t ~ exponential(u[g] / x)": (
        GammaRate,
        "gamma(3, s)",
        lambda s: stats.gamma(3, scale=1 / s),
        lambda u, s: stats.expon.logpdf(T, scale=X / u),
    ),
    "log(t) ~ normal(s - u[g] * x, s * sqrt(x))": (
        NormalCoefficient,
        "normal(1, s / 2)",
        lambda s: stats.norm(1, s / 2),
        lambda u, s: stats.lognorm.logpdf(T, s * np.sqrt(X), scale=np.exp(s - u * X)),
    ),
}


@pytest.fixture(autouse=True)
def without_the_linear_mixed_model(monkeypatch):
    monkeypatch.setattr(choice, "linear_effects", lambda _: [])


def pair_model(statement):
    return model_of(statement, DATA, {"u": PAIRS[statement][1], "s": "uniform(1, 3)"})


def on_a_grid(statement, s, size=20_000):
    """The effect's quantiles with their weights, and each group's ln L at each."""
    _, _, prior, log_likelihood = PAIRS[statement]
    scores = midpoints(-7, 7, size)
    u = prior(s).ppf(special.ndtr(scores))[:, None]
    return u, stats.norm.pdf(scores) * 14 / size, log_likelihood(u, s) @ MEMBERS


@pytest.mark.parametrize("statement", PAIRS)
def test_the_closed_form_is_the_integral_and_the_profile_is_the_maximum(statement):
    with numerics():
        likelihood = choice.without_effects(pair_model(statement))
        assert type(likelihood) is PAIRS[statement][0]
        for s in (1.1, 2.7):
            _, weights, logs = on_a_grid(statement, s)
            values = {"s": np.array([[s]])}
            truth = np.log(weights @ np.exp(logs)).sum()
            assert likelihood(values).item() == pytest.approx(truth, abs=1e-6)
            highest = likelihood.profile(values)(values).item()
            assert highest == pytest.approx(logs.max(0).sum(), abs=1e-3)


@pytest.mark.parametrize("statement", PAIRS)
def test_draws_have_the_posterior_moments_and_their_own_likelihoods(statement):
    u, weights, logs = on_a_grid(statement, 2.0)
    posterior = weights[:, None] * np.exp(logs)
    posterior /= posterior.sum(0)
    mean = (posterior * u).sum(0)
    sd = np.sqrt((posterior * (u - mean) ** 2).sum(0))
    with numerics():
        likelihood = choice.without_effects(pair_model(statement))
        values, drawn = likelihood.complete({"s": np.full((4000, 1), 2.0)}, RANDOM)
    assert np.abs((values["u"].mean(0) - mean) / sd).max() < 0.08
    assert values["u"].std(0) == pytest.approx(sd, rel=0.1)
    assert drawn == pytest.approx(PAIRS[statement][3](values["u"][:, GROUP], 2.0).sum(1))


@pytest.mark.parametrize(
    ("statement", "prior"),
    [
        ("k ~ poisson(u[g] + s)", "gamma(2, 2)"),
        ("k ~ poisson(u[g] * u[g])", "gamma(s, 2)"),
        ("k ~ binomial(trials, u[g] / s)", "beta(2, 2)"),
        ("t ~ normal(u[g], s * exp(u[g] / 9))", "normal(0, 2)"),
    ],
)
def test_what_only_looks_conjugate_is_integrated_by_group(statement, prior):
    assert route(model_of(statement, DATA, {"u": prior, "s": "uniform(1, 3)"})) is ByGroup


def test_a_linear_effect_beside_a_nonlinear_one_in_each_group():
    priors = {"u": "normal(2, s)", "v": "normal(0, 0.7)", "s": "uniform(0.2, 2)"}
    model = model_of("t ~ normal(u[g] * logistic(x - v[g]), 1.5)", DATA, priors)
    scores, weights = special.roots_hermitenorm(50)
    shapes, logs = special.expit(X - 0.7 * scores[:, None]), []
    for s in midpoints(0.2, 2, 40):
        rows = stats.norm.logpdf(T, (2 + s * scores)[:, None, None] * shapes, 1.5)
        integrals = np.einsum("u,v,uvg->g", weights, weights, np.exp(rows @ MEMBERS))
        logs.append(np.log(integrals / (2 * np.pi)).sum())
    assert_right(evidence(model), log_mean(logs))


def test_conjugate_effects_within_larger_groups():
    """Each row has a gamma rate, so that its count is negative binomial given its group's level."""
    priors = {"rate": "gamma(4, 4)", "u": "normal(0.5, s)", "s": "uniform(0.2, 2)"}
    model = model_of("k ~ poisson(rate[row] * exp(u[g]))", DATA, priors)
    scores, logs = midpoints(-7, 7, 400), []
    for s in midpoints(0.2, 2, 60):
        rows = stats.nbinom.logpmf(K, 4, 4 / (4 + np.exp(0.5 + s * scores[:, None])))
        logs.append(np.log(stats.norm.pdf(scores) @ np.exp(rows @ MEMBERS) * 14 / 400).sum())
    assert_right(evidence(model), log_mean(logs))
