"""The entropic weight of a model without parameters is minus a divergence, row by row."""

import itertools

import numpy as np
import pytest
from scipy import integrate, special, stats

import occamflow
from tests.helpers import only, study

# Narrowest support first, so that each can stand against any later one of its kind.
CONTINUOUS = {
    "uniform(0.2, 0.7)": stats.uniform(0.2, 0.5),
    "loguniform(0.2, 0.7)": stats.loguniform(0.2, 0.7),
    "uniform(0.1, 0.9)": stats.uniform(0.1, 0.8),
    "beta(2, 3)": stats.beta(2, 3),
    "beta(0.9, 1.5)": stats.beta(0.9, 1.5),
    "gamma(3, 2)": stats.gamma(3, scale=0.5),
    "lognormal(-0.3, 0.6)": stats.lognorm(0.6, scale=np.exp(-0.3)),
    "halfnormal(2)": stats.halfnorm(scale=2),
    "exponential(0.7)": stats.expon(scale=1 / 0.7),
    "gamma(0.8, 1)": stats.gamma(0.8),
    "lognormal(0, 1)": stats.lognorm(1),
    "halfnormal(3)": stats.halfnorm(scale=3),
    "normal(1, 2)": stats.norm(1, 2),
    "student_t(5, 0, 1.5)": stats.t(5, 0, 1.5),
    "normal(-1, 4)": stats.norm(-1, 4),
    "cauchy(1, 0.05)": stats.cauchy(1, 0.05),
    "student_t(3, 2, 1)": stats.t(3, 2, 1),
    "cauchy(0, 3)": stats.cauchy(0, 3),
}
DISCRETE = {
    "bernoulli(0.3)": stats.bernoulli(0.3),
    "bernoulli(0.9)": stats.bernoulli(0.9),
    "categorical(0.2, 0.5, 0.3)": stats.rv_discrete(values=([0, 1, 2], [0.2, 0.5, 0.3])),
    "binomial(12, 0.4)": stats.binom(12, 0.4),
    "discrete_uniform(0, 300)": stats.randint(0, 301),
    "binomial(400, 0.3)": stats.binom(400, 0.3),
    "discrete_uniform(-5, 400)": stats.randint(-5, 401),
}
POISSON = {f"poisson({mean})": stats.poisson(mean) for mean in (0.001, 4.3, 29.9, 30.1, 250)}
COUNTS = DISCRETE | POISSON
PAIRS = [
    *itertools.combinations(CONTINUOUS, 2),
    *itertools.combinations(DISCRETE, 2),
    *itertools.product(list(DISCRETE)[:-1], ["poisson(4.3)"]),
    *itertools.permutations(POISSON, 2),
]


def mean_of(function, law):
    if law in COUNTS:
        counts = np.arange(-5, 600)
        counts = counts[COUNTS[law].pmf(counts) > 0]
        return COUNTS[law].pmf(counts) @ function(counts)
    level = (1 - np.cos(np.linspace(0, np.pi, 40001)[1:-1])) / 2
    return integrate.trapezoid(function(CONTINUOUS[law].ppf(level)), level)


def log_density(law):
    return COUNTS[law].logpmf if law in COUNTS else CONTINUOUS[law].logpdf


def weight(law, reference, rows=1):
    y = [0.5 if law in CONTINUOUS else 1] * rows
    return only(f"y ~ {law}", {"y": y}, reference=reference).log_entropic_weight.item()


@pytest.mark.parametrize("law", CONTINUOUS | COUNTS)
def test_a_flat_reference_gives_the_entropy(law):
    peer = (CONTINUOUS | COUNTS)[law]
    entropy = -mean_of(peer.logpmf, law) if law in COUNTS else peer.entropy()
    assert weight(law, "flat", rows=3) == pytest.approx(3 * entropy, abs=1e-5)


@pytest.mark.parametrize(
    ("law", "peer"),
    [
        ("negative_binomial(5, 0.2)", stats.nbinom(0.2, 0.2 / 5.2)),
        ("negative_binomial(2000, 0.3)", stats.nbinom(0.3, 0.3 / 2000.3)),
        ("negative_binomial(2000, 30)", stats.nbinom(30, 30 / 2030)),
        ("beta_binomial(1000, 0.5, 50)", stats.betabinom(1000, 0.5, 50)),
        ("beta_binomial(100000, 0.4, 0.5)", stats.betabinom(100000, 0.4, 0.5)),
    ],
)
def test_the_entropy_of_counts_with_a_long_tail(law, peer):
    truth = special.entr(peer.pmf(np.arange(200_000))).sum()
    assert weight(law, "flat") == pytest.approx(truth, abs=1e-3)


@pytest.mark.parametrize("reference", dict.fromkeys(reference for _, reference in PAIRS))
def test_every_pair_agrees_with_scipy(reference):
    for law in (law for law, other in PAIRS if other == reference):
        truth = mean_of(lambda x, law=law: log_density(reference)(x) - log_density(law)(x), law)
        assert weight(law, reference) == pytest.approx(truth, abs=2e-3), law


@pytest.mark.parametrize(
    ("law", "reference", "words"),
    [
        ("normal(0, 1)", "uniform(-10, 10)", "rules out.*Write flat"),
        ("normal(9, 1)", "lognormal(0, 1)", "rules out"),
        ("uniform(0, 2)", "beta(1, 1)", "rules out"),
        ("poisson(2)", "discrete_uniform(0, 1000)", "rules out.*poisson"),
        ("discrete_uniform(0, 2)", "categorical(1, 0, 1)", "rules out"),
        ("cauchy(0, 1)", "normal(0, 10)", "too heavy.*student_t"),
        ("student_t(2, 0, 1)", "normal(0, 10)", "too heavy"),
        ("poisson(2)", "normal(0, 10)", "probabilities and the other densities"),
        ("normal(0, 1)", "poisson(2)", "probabilities and the other densities"),
    ],
)
def test_infinite_divergences_are_refused(law, reference, words):
    with pytest.raises(occamflow.StudyError, match=f"reference: .*{words}"):
        occamflow.load(study(f"y ~ {law}", {"y": [1]}, reference=reference))


def test_only_values_with_probability_count_as_predicted():
    truth = -stats.entropy([0.25, 0.75], [0.5, 0.5])
    assert weight("categorical(0, 1, 3, 0)", "discrete_uniform(1, 2)") == pytest.approx(truth)
