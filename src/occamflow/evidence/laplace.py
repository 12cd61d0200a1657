"""The evidence of a regression with one mode, by importance sampling from a Laplace approximation.

This applies to generalised linear models whose posterior is proved to be log-concave. Newton's
method finds the mode, and the proposal is a Student-t with the curvature there. Draws come in
antithetic pairs, which cancels the posterior's skew to first order. The approximation sets only the
efficiency: the estimate is unbiased. Where it proves poor, as on separable classes, the general
sampler takes over.
"""

import numpy as np
from scipy import special

from occamflow.arrays import Array, Random, log_sum_exp, normalised, resample
from occamflow.inference.climb import climb
from occamflow.inference.integral import IMPORTANCE_SAMPLING, SKETCH, Diagnostics, Integral
from occamflow.inference.problem import Problem

_PILOT = 4  # pairs of draws for each axis
_MOST_PILOTS = 3
_BATCH = 512  # pairs of draws
_SPACING = 1e-5  # of finite differences, in scores
_MOST_NUMBERS = 2**23  # in the draws that are kept
_GOAL = 0.5  # of the accuracy. Draws are cheap here, so even a miss of four errors stays small
_LEAST_EFFICIENCY = 0.3  # below this, the weights may have a tail that the draws do not show


class _Sample:
    """Antithetic pairs of weighted draws from a Student-t, whose tails outweigh the posterior's.

    `deviates` has one standardised draw for each pair, and `log_weights` has shape (pairs, 2).
    """

    def __init__(self, problem: Problem, centre: Array, random: Random) -> None:
        """Start an empty sample, shaped by the posterior's curvature at `centre`."""
        self._problem, self._centre, self._random = problem, centre, random
        curvature = problem.expansion(centre[None], np.full((1, len(centre)), _SPACING)).curvature
        values, axes = np.linalg.eigh(curvature[0])
        self._root = (axes / np.sqrt(1 + np.maximum(values, 0))).T  # from deviates to offsets
        # The more axes, the more a heavy tail spreads the weights.
        self._freedom = 10 + 6 * problem.dimensions
        self.deviates = np.empty((0, problem.dimensions))
        self.log_weights = np.empty((0, 2))

    def extend(self, pairs: int) -> "_Sample":
        """Add this many pairs of draws, and return the sample itself."""
        size, freedom = self._problem.dimensions, self._freedom
        deviates = self._random.standard_normal((pairs, size))
        deviates *= np.sqrt(freedom / self._random.chisquare(freedom, (pairs, 1)))
        log_density = -(freedom + size) / 2 * np.log1p(np.vecdot(deviates, deviates) / freedom)
        log_density += special.gammaln((freedom + size) / 2) - special.gammaln(freedom / 2)
        log_density -= size / 2 * np.log(np.pi * freedom) + np.linalg.slogdet(self._root)[1]
        logs = self._problem.log_posterior(self._points(deviates)).reshape(-1, 2)
        self.deviates = np.concatenate([self.deviates, deviates])
        self.log_weights = np.concatenate([self.log_weights, logs - log_density[:, None]])
        return self

    @property
    def error(self) -> float:
        """The standard error of ln Z, from the scatter between the pairs."""
        pairs = normalised(log_sum_exp(self.log_weights))
        return float(np.sqrt(len(pairs)) * pairs.std(ddof=1))

    @property
    def effective_size(self) -> float:
        return float(1 / np.sum(normalised(self.log_weights.ravel()) ** 2))

    @property
    def is_efficient(self) -> bool:
        return self.effective_size > _LEAST_EFFICIENCY * self.log_weights.size

    def recentred(self) -> "_Sample":
        """Return an empty sample nearer to the posterior's mean, which skew moves off its mode.

        The shift is the regression of the log weights on the deviates.
        """
        slopes = np.nan_to_num(np.subtract(*self.log_weights.T) / 2, posinf=0, neginf=0)
        shift = np.linalg.solve(self.deviates.T @ self.deviates, slopes @ self.deviates)
        return _Sample(self._problem, self._centre + shift @ self._root, self._random)

    def resampled(self, count: int, random: Random) -> Array:
        """Return `count` equally weighted points."""
        return self._points(self.deviates)[
            resample(normalised(self.log_weights.ravel()), count, random)
        ]

    def _points(self, deviates: Array) -> Array:
        """Return the two points of each pair, one after the other."""
        offsets = deviates @ self._root
        return self._centre + np.stack([offsets, -offsets], axis=1).reshape(-1, len(self._centre))


def by_laplace(problem: Problem, accuracy: float, random: Random) -> Integral | None:
    """Integrate to this accuracy, or return None if the weights are too uneven to be trusted."""
    top = climb(problem, np.zeros((1, problem.dimensions)), random)
    sample = _Sample(problem, top.points[0], random)
    for _ in range(_MOST_PILOTS):
        pilot = sample.extend(_PILOT * (10 + problem.dimensions))
        sample = pilot.recentred()
        if pilot.is_efficient:
            break
    sample.extend(_BATCH)
    most = min(_MOST_NUMBERS / problem.dimensions, problem.budget.left / (4 * problem.cost))
    while True:
        pairs = len(sample.deviates)
        needed = pairs * (sample.error / (_GOAL * accuracy)) ** 2
        if not (sample.is_efficient and needed < most):
            return None
        if needed <= pairs:
            break
        sample.extend(int(np.clip(needed - pairs, _BATCH / 2, 2 * pairs)))

    def draw(count: int, random: Random) -> Array:
        while sample.effective_size < 2 * count and len(sample.deviates) < 4 * count:
            sample.extend(_BATCH)
        return sample.resampled(count, random)

    return Integral(
        float(log_sum_exp(sample.log_weights.ravel()) - np.log(2 * pairs)),
        sample.error,
        IMPORTANCE_SAMPLING,
        draw,
        sample.resampled(SKETCH, random),
        diagnostics=Diagnostics(effective_sample_size=sample.effective_size),
    )
