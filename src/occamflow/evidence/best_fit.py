"""The highest likelihood within the prior's range."""

from typing import NamedTuple

import numpy as np

from occamflow.arrays import Array, Random
from occamflow.evidence.climb import climb
from occamflow.evidence.integral import Integral
from occamflow.evidence.likelihood.base import Draws, Likelihood
from occamflow.evidence.likelihood.gaussian import Gaussian
from occamflow.evidence.likelihood.pointwise import Pointwise
from occamflow.evidence.target import Target

_BEST_DRAWS = 4
_TOLERANCE = 1e-7
_FAR = 6.0  # in scores. With no prior to hold it, a climb can run on to where nothing changes.
_POPULATION = 64
_GENERATIONS = 25  # for each dimension, at most


class BestFit(NamedTuple):
    log_likelihood: float
    scores: Array  # of the highest summits of the likelihood, in the posterior's dimensions
    sketch: Draws  # the posterior draws from which the search set out

    @property
    def lead(self) -> float:
        """Over the best of those draws."""
        return self.log_likelihood - self.sketch.log_likelihood.max()


def best_fit(posterior: Target, integral: Integral, random: Random) -> BestFit:
    """Climbs from the best posterior draws, and from modes that may hold little mass."""
    draws = posterior.complete(integral.sketch, random)
    summits = None if integral.summits is None else posterior.complete(integral.summits, random)
    target = Target(_at_best(posterior.likelihood), posterior.grid, posterior.progress, True)
    order = np.argsort(-draws.log_likelihood)
    if target.dimensions == 0:
        height = float(target.log_likelihood(np.zeros((1, 0)))[0])
        return BestFit(height, integral.sketch[order[:1]], draws)
    ranked = _scores(target, draws)[order]
    others = _scores(target, summits) if summits else ranked[:0]
    if target.is_rough:
        ranked = _evolve(target, np.concatenate([ranked[:_POPULATION], others]), random)
    starts = np.concatenate([ranked[:_BEST_DRAWS], others])
    top = climb(target, starts, _TOLERANCE, rounds=300, random=random)
    highest = np.clip(top.scores[np.argsort(-top.heights)[:_BEST_DRAWS]], -_FAR, _FAR)
    # What the best fit has no dimension for, such as the noise, stays as in the best draw.
    scores = integral.sketch[order[:1]].repeat(len(highest), axis=0)
    for name, column in zip(target.names, highest.T, strict=True):
        if name in posterior.names:
            scores[:, posterior.names.index(name)] = column
    return BestFit(float(max(top.heights.max(), draws.log_likelihood.max())), scores, draws)


def _at_best(likelihood: Likelihood) -> Likelihood:
    if not isinstance(likelihood, Gaussian):
        return Pointwise(likelihood.model)
    linear = likelihood.linear
    unbounded = linear.names[: linear.exact_count]
    design = None if linear.is_noisy else likelihood.design
    return Gaussian(likelihood.model, unbounded, best_fit=True, design=design)


def _scores(target: Target, draws: Draws) -> Array:
    return np.nan_to_num(target.scores_of(draws.values), posinf=8.0, neginf=-8.0)


def _evolve(target: Target, points: Array, random: Random) -> Array:
    """Differential evolution, which needs no slopes. The best point comes first."""
    logs = target.log_likelihood(points)
    for _ in range(_GENERATIONS * target.dimensions):
        order = np.argsort(-logs)
        points, logs = points[order], logs[order]
        if logs[0] - logs[len(logs) // 2] < 1e-3:
            break
        leaders = points[random.integers(len(points) // 8 + 1, size=len(points))]
        first, second = points[random.integers(len(points), size=(2, len(points)))]
        trials = points + random.uniform(0.3, 1, (len(points), 1)) * (
            leaders - points + first - second
        )
        reached = target.log_likelihood(trials)
        points, logs = (
            np.where((reached > logs)[:, None], trials, points),
            np.maximum(reached, logs),
        )
    return points[np.argsort(-logs)]
