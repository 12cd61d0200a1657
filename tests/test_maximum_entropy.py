import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

from occamflow import StudyError, maximum_entropy

FACES = np.arange(1, 7)


def test_jaynes_die():
    die = maximum_entropy(np.ones(6), [(FACES, 4.5)])
    published = [0.05435, 0.07877, 0.11416, 0.16545, 0.23977, 0.34749]
    assert die.probability == pytest.approx(published, abs=1e-5)
    assert die.multipliers == pytest.approx([-0.37105], abs=1e-5)
    assert die.entropy == pytest.approx(1.61358, abs=1e-5)


@pytest.mark.parametrize(("cells", "mean"), [(1.0, 4.0), (1e6, 0.01), (1e-3, 900.0)])
def test_a_mean_on_gulls_measure_gives_the_poisson_law(cells, mean):
    counts = np.arange(2000)
    log_measure = counts * np.log(cells) - special.gammaln(counts + 1)
    found = maximum_entropy(log_measure, [(counts, mean)], log=True)
    assert found.probability == pytest.approx(stats.poisson.pmf(counts, mean), abs=1e-10)


@pytest.mark.parametrize(("mean", "sd"), [(0.0, 1.0), (1e4, 0.5), (3e-8, 1e-9)])
def test_two_moments_give_the_gaussian(mean, sd):
    x, width = np.linspace(mean - 30 * sd, mean + 50 * sd, 2001, retstep=True)
    found = maximum_entropy(np.full(x.shape, width), [(x, mean), (x**2, mean**2 + sd**2)])
    assert found.probability == pytest.approx(width * stats.norm.pdf(x, mean, sd), abs=1e-7)
    assert found.entropy == pytest.approx(stats.norm.entropy(mean, sd), abs=1e-6)


def test_updating_on_observed_data_is_bayes_rule(random):
    prior, likelihood = random.dirichlet(np.ones(7)), random.dirichlet(np.ones(5), 7)
    found = maximum_entropy(prior[:, None] * likelihood, [(np.arange(5) == 3, 1)])
    evidence = prior @ likelihood[:, 3]
    assert found.probability[:, 3] == pytest.approx(prior * likelihood[:, 3] / evidence, abs=1e-14)
    assert found.entropy == pytest.approx(np.log(evidence))


def test_learning_the_sampling_distributions_gives_the_entropic_prior(random):
    prior, reference = random.dirichlet(np.ones(4)), random.dirichlet(np.ones(6))
    likelihood = random.dirichlet(np.ones(6), 4)
    constraints = [
        (np.outer(np.arange(4) == theta, (np.arange(6) == data) - likelihood[theta, data]), 0)
        for theta, data in np.ndindex(4, 6)
    ]
    found = maximum_entropy(np.outer(prior, reference), constraints).probability.sum(1)
    tilted = prior * np.exp(-stats.entropy(likelihood, reference, axis=1))
    assert found == pytest.approx(tilted / tilted.sum(), abs=1e-12)


@pytest.mark.parametrize(
    ("constraints", "expected"),
    [
        ([], np.full(6, 1 / 6)),
        ([(FACES, 6)], [0, 0, 0, 0, 0, 1]),
        ([(FACES, 3.5), (2 * FACES + 1, 8), (1, 1)], np.full(6, 1 / 6)),
        ([(FACES, 3.5), (FACES**2, 12.5)], [0, 0, 0.5, 0.5, 0, 0]),
    ],
)
def test_repeated_and_extreme_constraints(constraints, expected):
    assert maximum_entropy(np.ones(6), constraints).probability == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(
    ("measure", "constraints", "words"),
    [
        (np.ones(6), [(FACES, 7)], "constraint 1 cannot be met.*from 1 to 6"),
        ([1, 1, 1, 0, 0, 0], [(FACES, 4)], "from 1 to 3"),
        (np.ones(6), [(FACES, 3), (FACES, 4)], "at once"),
        (np.ones(6), [(FACES, 3.5), (FACES**2, 12.49)], "at once"),
        (np.ones(6), [(FACES == 1, 1), (FACES == 2, 1)], "at once"),
        (np.ones(6), [([1, 2], 1)], "shape"),
        (np.ones(6), [(FACES, np.nan)], "finite"),
        ([1, -1], [], "measure"),
        ([0, 0], [], "measure"),
    ],
)
def test_constraints_that_cannot_be_met(measure, constraints, words):
    with pytest.raises(StudyError, match=words):
        maximum_entropy(measure, constraints)


@settings(max_examples=60)
@given(st.integers(0, 10**6), st.integers(1, 6), st.floats(0.1, 5))
def test_an_exponential_family_is_recovered_from_its_means(seed, count, strength):
    random = np.random.default_rng(seed)
    log_measure, functions = 3 * random.standard_normal(200), random.standard_normal((count, 200))
    truth = special.softmax(log_measure - strength * random.standard_normal(count) @ functions)
    found = maximum_entropy(log_measure, zip(functions, functions @ truth, strict=True), log=True)
    assert found.probability == pytest.approx(truth, abs=1e-8)
