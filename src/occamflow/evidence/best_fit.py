"""The highest likelihood within the prior's range."""

import numpy as np

from occamflow.arrays import Array, Random
from occamflow.evidence.climb import climb
from occamflow.evidence.likelihood.base import Draws, Likelihood
from occamflow.evidence.likelihood.gaussian import Gaussian
from occamflow.evidence.likelihood.pointwise import Pointwise
from occamflow.evidence.target import Target

_BEST_DRAWS = 4
_TOLERANCE = 1e-7
_POPULATION = 64
_GENERATIONS = 25  # for each dimension, at most


def max_log_likelihood(
    posterior: Target, draws: Draws, summits: Draws | None, random: Random
) -> float:
    """Climbs from the best posterior draws, and from modes that may hold little mass."""
    target = Target(_at_best(posterior.likelihood), posterior.grid, posterior.progress, True)
    if target.dimensions == 0:
        return float(target.log_likelihood(np.zeros((1, 0)))[0])
    ranked = _scores(target, draws)[np.argsort(-draws.log_likelihood)]
    others = _scores(target, summits) if summits else ranked[:0]
    if target.is_rough:
        ranked = _evolve(target, np.concatenate([ranked[:_POPULATION], others]), random)
    top = climb(
        target,
        np.concatenate([ranked[:_BEST_DRAWS], others]),
        _TOLERANCE,
        rounds=300,
        random=random,
    )
    return float(max(top.heights.max(), draws.log_likelihood.max()))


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
