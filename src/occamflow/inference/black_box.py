"""A black-box likelihood: one that can only be called, and whose every call is costly."""

import numpy as np

from occamflow.arrays import IMPOSSIBLE, Array, Random
from occamflow.inference import settings
from occamflow.inference.budget import Budget
from occamflow.inference.expansion import Expander, Expansion, by_wide_differences
from occamflow.inference.problem import Problem


class BlackBox(Problem):
    """The same integral as `problem`, with the structure that its calls have shown so far.

    The search fills in `rough_axes` and `symmetries`. The problem should remember its calls, as
    a point is asked for again wherever that is simpler than keeping its value.
    """

    is_black_box = True
    spacings = settings.WIDE_SPACINGS
    cost = settings.CALL_COST

    def __init__(self, problem: Problem, budget: Budget, may_be_symmetric: bool = True) -> None:
        self._problem, self.dimensions, self.budget = problem, problem.dimensions, budget
        self.may_be_symmetric = may_be_symmetric
        self.rough_axes, self.bounded_axes = problem.rough_axes, problem.bounded_axes
        self.best_point, self.best_log_likelihood = np.zeros(self.dimensions), -np.inf

    def log_likelihood(self, points: Array, random: Random | None = None) -> Array:
        if not len(points):
            return np.empty(0)
        self.budget.spend(len(points) * self.cost)
        points = self.as_called(points)
        logs = self._problem.log_likelihood(points)
        if logs.max() > self.best_log_likelihood:
            self.best_point, self.best_log_likelihood = points[logs.argmax()], float(logs.max())
        return logs

    def expansion(self, points: Array, spacings: Array, is_diagonal: bool = False) -> Expansion:
        """Return the expansion by wide differences, with only the diagonal curvature if asked."""
        heights = self.log_likelihood(points)
        # A large ln L has large rounding errors, above all in single precision.
        sizes = np.abs(np.where(heights > IMPOSSIBLE, heights, 0))[:, None]
        growth = np.sqrt(np.maximum(settings.RESOLUTION * sizes / self.spacings.relative**2, 1))
        spacings = np.minimum(spacings * growth, self.spacings.widest)
        smooth = np.setdiff1d(np.arange(self.dimensions), self.rough_axes)
        return by_wide_differences(
            self.log_likelihood, points, heights, spacings, smooth, is_diagonal
        )

    def expander(self, climbers: int) -> Expander:
        return _LazyCurvature(self, climbers)

    def in_any_order(self, points: Array, random: Random) -> Array:
        """Spread draws from one ordering of the exchangeable terms evenly over all orderings."""
        points = points.copy()
        for group in self.symmetries:
            order = random.random((len(points), len(group))).argsort(1)
            points[:, group] = np.take_along_axis(points[:, group], order[..., None], 1)
        return points

    def as_called(self, points: Array) -> Array:
        """Return the points as they are passed to the likelihood.

        They are kept off the prior's very edge. Exchangeable terms are sorted, so that one call
        serves every mirror image.
        """
        points = np.clip(points, -settings.FARTHEST_CALL, settings.FARTHEST_CALL)
        for group in self.symmetries:
            order = points[:, group[:, 0]].argsort(1)
            points[:, group] = np.take_along_axis(points[:, group], order[..., None], 1)
        return points


class _LazyCurvature:
    """An `Expander` that measures the whole curvature only now and then.

    That takes calls for each pair of axes. In between it measures the diagonal, and keeps the
    correlations that it last saw.
    """

    def __init__(self, problem: BlackBox, climbers: int) -> None:
        size = problem.dimensions
        self._problem = problem
        self._correlations = np.tile(np.eye(size), (climbers, 1, 1))
        self._heights = np.full(climbers, -np.inf)
        self._lifetime = -(-size // settings.AXES_PER_STALE_ROUND)
        self._ages = np.full(climbers, self._lifetime - 1)

    def __call__(self, climbers: Array, points: Array, spacings: Array) -> Expansion:
        heights, gradient, curvature = self._problem.expansion(points, spacings, is_diagonal=True)
        scales = np.sqrt(np.einsum("pii->pi", curvature))
        curvature = self._correlations[climbers] * scales[:, None] * scales[..., None]
        # Near the top, or where the last step failed, only the true curvature will do.
        pull, identity = gradient - points, np.eye(points.shape[1])
        precision = curvature * (1 + 1e-12 * identity) + identity
        promise = np.vecdot(pull, np.linalg.solve(precision, pull[..., None])[..., 0]) / 2
        is_due = (self._ages[climbers] >= self._lifetime) | (heights == self._heights[climbers])
        is_due |= promise < 2 * settings.CLIMB_TOLERANCE
        if is_due.any():
            curvature[is_due] = self._problem.expansion(points[is_due], spacings[is_due]).curvature
            scales = np.sqrt(np.einsum("pii->pi", curvature[is_due])) + 1e-100
            fresh = curvature[is_due] / scales[:, None] / scales[..., None]
            np.einsum("pii->pi", fresh)[:] = 1
            self._correlations[climbers[is_due]] = fresh
        self._ages[climbers] = np.where(is_due, 0, self._ages[climbers] + 1)
        self._heights[climbers] = heights
        return Expansion(heights, gradient, curvature)
