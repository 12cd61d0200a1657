"""A likelihood that can only be called, and whose every call is dear."""

import numpy as np

from occamflow.arrays import IMPOSSIBLE, Array, Random
from occamflow.inference import settings
from occamflow.inference.expansion import Expansion, by_wide_differences
from occamflow.inference.problem import Problem


class Opaque(Problem):
    """The same integral as `problem`, with the structure that its calls have shown so far.

    The search fills in `rough_axes` and `symmetries`. The problem should remember its calls, as
    a point is asked for again wherever that is simpler than keeping its value.
    """

    is_opaque = True
    spacings = settings.WIDE_SPACINGS

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self.dimensions, self.cost, self.budget = problem.dimensions, problem.cost, problem.budget
        self.rough_axes, self.bounded_axes = problem.rough_axes, problem.bounded_axes
        self.best_point, self.best_log_likelihood = np.zeros(self.dimensions), -np.inf

    def log_likelihood(self, points: Array, random: Random | None = None) -> Array:
        if not len(points):
            return np.empty(0)
        points = self._sorted(np.clip(points, -settings.FARTHEST_CALL, settings.FARTHEST_CALL))
        logs = self._problem.log_likelihood(points)
        if logs.max() > self.best_log_likelihood:
            self.best_point, self.best_log_likelihood = points[logs.argmax()], float(logs.max())
        return logs

    def expansion(self, points: Array, spacings: Array) -> Expansion:
        heights = self.log_likelihood(points)
        # A large ln L has large rounding errors, above all in single precision.
        sizes = np.abs(np.where(heights > IMPOSSIBLE, heights, 0))[:, None]
        growth = np.sqrt(np.maximum(settings.RESOLUTION * sizes / self.spacings.relative**2, 1))
        spacings = np.minimum(spacings * growth, self.spacings.widest)
        smooth = np.setdiff1d(np.arange(self.dimensions), self.rough_axes)
        return by_wide_differences(self.log_likelihood, points, heights, spacings, smooth)

    def landmarks(self, axis: int) -> Array:
        return self._problem.landmarks(axis)

    def in_any_order(self, points: Array, random: Random) -> Array:
        """Draws from one ordering of the symmetric terms, spread over all orderings."""
        points = points.copy()
        for group in self.symmetries:
            order = random.random((len(points), len(group))).argsort(1)
            points[:, group] = np.take_along_axis(points[:, group], order[..., None], 1)
        return points

    def _sorted(self, points: Array) -> Array:
        """With symmetric terms in a fixed order, so that one call serves every mirror image."""
        for group in self.symmetries:
            order = points[:, group[:, 0]].argsort(1)
            points[:, group] = np.take_along_axis(points[:, group], order[..., None], 1)
        return points
