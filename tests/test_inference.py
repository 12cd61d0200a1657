"""The integrators on plain problems, which know nothing of models."""

import numpy as np
import pytest
from scipy import special, stats

from occamflow.evidence.numerics import numerics
from occamflow.inference.annealing import by_annealing
from occamflow.inference.budget import Budget
from occamflow.inference.diagnosis import pareto_k
from occamflow.inference.ordering import Ordering
from occamflow.inference.problem import Problem
from occamflow.inference.quadrature import by_quadrature
from occamflow.inference.sampling import by_sampling
from occamflow.inference.sobol import ShiftedSobol
from tests.helpers import midpoints


class Plain(Problem):
    cost = 300.0

    def __init__(self, function, dimensions, work=2e10, **structure):
        self._function, self.dimensions, self.budget = function, dimensions, Budget(work)
        vars(self).update(structure)

    def log_likelihood(self, points, random=None):
        self.budget.spend(1e5 + self.cost * len(points), len(points))
        return self._function(points)


def gaussians(means, covariance):
    """A likelihood that is the sum of these, and its evidence."""
    parts = [stats.multivariate_normal(mean, covariance) for mean in means]
    widened = stats.multivariate_normal(cov=covariance + np.eye(len(covariance)))

    def log_likelihood(points):
        return special.logsumexp([np.atleast_1d(part.logpdf(points)) for part in parts], axis=0)

    return log_likelihood, special.logsumexp(widened.logpdf(means))


@pytest.fixture(autouse=True)
def _quiet_overflow():
    with numerics():
        yield


@pytest.mark.parametrize("dimensions", [1, 2, 5, 16])
def test_a_correlated_gaussian(dimensions, random):
    root = 0.05 * random.standard_normal((dimensions, dimensions + 1))
    function, truth = gaussians(random.standard_normal((1, dimensions)), root @ root.T)
    found = by_sampling(Plain(function, dimensions), 0.01, random)
    assert found.log_value == pytest.approx(truth, abs=0.03)
    assert found.diagnostics.is_reliable
    assert found.diagnostics.effective_sample_size > 300
    if dimensions < 3:
        integrated = by_quadrature(Plain(function, dimensions), 0.01)
        assert integrated.log_value == pytest.approx(truth, abs=0.001)


@pytest.mark.parametrize("apart", [0.0, 0.1, 1.5])
def test_symmetric_terms_count_once_however_far_apart(apart, random):
    first = np.array([-apart, 0.0, apart]) + 0.2
    means = first[[[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]]]
    function, truth = gaussians(means, 0.1**2 * np.eye(3))
    problem = Plain(function, 3, symmetries=[np.arange(3)[:, None]])
    assert by_sampling(problem, 0.01, random).log_value == pytest.approx(truth, abs=0.03)


def test_the_shares_of_all_orderings_add_up_to_one(random):
    terms = np.arange(6).reshape(3, 2)
    ordering = Ordering([terms], random.standard_normal(6), random.uniform(0.3, 2, 6))
    points = random.standard_normal((20, 6))
    orders = [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]]
    factors = np.exp([ordering.log_factor(points[:, terms[order].ravel()]) for order in orders])
    np.testing.assert_allclose(factors.mean(0), 1)
    drawn = ordering.permutations(points[:1].repeat(20_000, axis=0), random)
    shares = [(drawn == terms[order].ravel()).all(1).mean() for order in orders]
    np.testing.assert_allclose(shares, factors[:, 0] / 6, atol=0.015)


def thin_sphere(thickness):
    """With so thin a shell, the evidence is the prior's density of the radius."""

    def log_likelihood(points):
        return stats.norm.logpdf(np.linalg.norm(points, axis=1), 1.3, thickness)

    return log_likelihood, stats.chi.logpdf(1.3, 3)


def test_annealing_follows_a_thin_shell(random):
    function, truth = thin_sphere(1e-4)
    problem = Plain(function, 3, work=2e9)
    found = by_annealing(problem, Ordering.of(problem), None, random)
    assert found.diagnostics.is_reliable
    assert abs(found.log_value - truth) < min(4 * found.error, 0.2)
    np.testing.assert_allclose(np.linalg.norm(found.draw(500, random), axis=1), 1.3, atol=1e-3)


def test_annealing_with_few_particles_in_many_dimensions_is_not_too_high(random):
    function, truth = gaussians([np.full(20, 0.5)], 0.01 * np.eye(20))
    problem = Plain(function, 20, work=3e9)
    found = by_annealing(problem, Ordering.of(problem), None, random)
    assert abs(found.log_value - truth) < 0.5


def test_too_small_a_budget_ends_with_an_unreliable_result(random):
    problem = Plain(thin_sphere(1e-7)[0], 3, work=1e8)
    found = by_sampling(problem, 0.01, random)
    assert not found.diagnostics.is_reliable
    assert problem.budget.spent < 2 * problem.budget.limit


def test_a_likelihood_that_is_nowhere_above_zero_says_so(random):
    found = by_sampling(Plain(lambda points: np.full(len(points), -np.inf), 3), 0.01, random)
    assert found.log_value == -np.inf
    assert found.diagnostics.faults == ("the data were impossible at every point tried",)


@pytest.mark.parametrize("shape", [0.2, 0.9])
def test_pareto_k(shape):
    weights = stats.genpareto.ppf(midpoints(0, 1, 100_000), shape)
    assert pareto_k(np.log(weights[-900:])) == pytest.approx(shape, abs=0.03)


def test_every_axis_of_a_sobol_sequence_is_stratified(random):
    sobol = ShiftedSobol(100, 2, random)
    points = np.concatenate([sobol.take(0, 1000), sobol.take(1000, 4096)]).reshape(4096, -1)
    assert (np.sort((points * 4096).astype(int), axis=0) == np.arange(4096)[:, None]).all()


@pytest.mark.parametrize("dimensions", [3, 8, 20])
def test_sobol_points_integrate_about_as_well_as_scipys(dimensions, random):
    def error(cubes):  # of an integral that is exactly one
        return np.sqrt(np.mean(((1 + (cubes - 0.5) / 2).prod(-1).mean(0) - 1) ** 2))

    ours = ShiftedSobol(dimensions, 64, random).take(0, 1024).reshape(1024, 64, -1)
    scipys = np.stack([stats.qmc.Sobol(dimensions, rng=k).random(1024) for k in range(64)], axis=1)
    assert error(ours) < 2 * error(scipys)
