"""Coordinates in which a long, thin ridge under uniform priors is straight.

Normal scores stretch the ends of a uniform prior. So a ridge that is straight in the parameters,
such as that of an epoch and a period, is bent in the scores, where no few Gaussians cover it.
"""

from collections.abc import Sequence

import numpy as np
from scipy import special

from occamflow.arrays import Array, Random, log_sum_exp
from occamflow.inference import settings
from occamflow.inference.climb import Maxima
from occamflow.inference.modes import Modes
from occamflow.inference.problem import Problem, log_standard_normal

_HALF_WIDTH = np.sqrt(3.0)  # of a uniform distribution with unit variance


class Straightened(Problem):
    """The same integral, with coordinates along `axes` that are uniform under the prior.

    The ratio of that uniform prior to the standard normal one is counted as part of the likelihood.
    """

    def __init__(self, problem: Problem, axes: Sequence[int]) -> None:
        self._problem, self._axes = problem, list(axes)
        self.dimensions, self.cost, self.budget = problem.dimensions, problem.cost, problem.budget
        self.is_noisy, self.symmetries = problem.is_noisy, problem.symmetries
        self.is_black_box, self.spacings = problem.is_black_box, problem.spacings
        self.rough_axes = axes  # each ends in a wall

    def log_likelihood(self, points: Array, random: Random | None = None) -> Array:
        straight = points[:, self._axes]
        logs = -log_standard_normal(straight) - len(self._axes) * np.log(2 * _HALF_WIDTH)
        is_inside = (np.abs(straight) < _HALF_WIDTH).all(1)
        logs[~is_inside] = -np.inf
        if is_inside.any():
            logs[is_inside] += self._problem.log_likelihood(
                self.as_scores(points[is_inside]), random
            )
        return logs

    def as_scores(self, points: Array) -> Array:
        scores = points.copy()
        scores[:, self._axes] = np.sqrt(2) * special.erfinv(points[:, self._axes] / _HALF_WIDTH)
        return scores

    def modes_at(self, scores: Array, curvatures: Array) -> Modes:
        """Return the modes at these original scores, where ln L has these original curvatures."""
        points, stretch = scores.copy(), np.ones(scores.shape)
        points[:, self._axes] = _HALF_WIDTH * special.erf(scores[:, self._axes] / np.sqrt(2))
        stretch[:, self._axes] = np.exp(0.5 * scores[:, self._axes] ** 2) * np.sqrt(np.pi / 6)
        precisions = curvatures * stretch[:, None] * stretch[..., None] + np.eye(self.dimensions)
        return Modes.at_maxima(self, Maxima(points, self.log_posterior(points), precisions))


def straightened(problem: Problem, modes: Modes) -> tuple[Problem, Modes]:
    """Return the problem and its modes in the coordinates where Gaussians cover most mass."""
    if not (problem.bounded_axes and modes.shares @ modes.is_bent > 0.5) or problem.rough_axes:
        return problem, modes
    spacings = 3e-3 / np.linalg.norm(modes.shapes.inverse_roots, axis=1)
    curvatures = problem.expansion(modes.centres, spacings).curvature
    # The axes to straighten are those that the best mode's ridge runs along.
    covariance = np.linalg.pinv(curvatures[0] + np.eye(problem.dimensions), hermitian=True)
    is_along = np.diagonal(covariance) * np.diagonal(curvatures[0]) > settings.THIN_RIDGE**2
    for group in problem.symmetries:
        is_along[group] = is_along[group].any(0)
    if not (axes := [axis for axis in problem.bounded_axes if is_along[axis]]):
        return problem, modes
    straight = Straightened(problem, axes)
    straight_modes = straight.modes_at(modes.centres, curvatures).distinct(straight)
    is_better = log_sum_exp(straight_modes.log_masses) > log_sum_exp(modes.log_masses) + 0.5
    return (straight, straight_modes) if is_better else (problem, modes)
