"""The highest likelihood within the prior's range."""

from typing import NamedTuple

import numpy as np

from occamflow.arrays import Array, Random, take
from occamflow.evidence.effects.base import Effects
from occamflow.evidence.effects.best import highest_fit
from occamflow.evidence.likelihood.base import Draws, Likelihood
from occamflow.evidence.likelihood.gaussian import Gaussian
from occamflow.evidence.likelihood.pointwise import Pointwise, pointwise
from occamflow.evidence.likelihood.product import Product
from occamflow.evidence.problem import ModelProblem
from occamflow.inference.budget import Budget
from occamflow.inference.climb import climb
from occamflow.inference.integral import Integral
from occamflow.inference.opaque import Opaque
from occamflow.inference.problem import Problem
from occamflow.model.families.mixture import Mixture

_BEST_DRAWS = 3
_TOLERANCE = 1e-7
_ROUNDS = 300
# The same two for a mixture, whose overlapping components gain their last digits very slowly.
_FOR_MIXTURES = (1e-4, 40)
_FOR_CALLS = (1e-3, 8)  # and for an opaque likelihood
_FAR = 6.0  # in scores. With no prior to hold it, a climb can run on to where nothing changes.
_POPULATION = 64
_GENERATIONS = 25  # for each dimension, at most


class BestFit(NamedTuple):
    log_likelihood: float
    values: dict[str, Array]  # at the highest summits of the likelihood
    sketch: Draws  # the posterior draws from which the search set out


def best_fit(
    posterior: ModelProblem, integral: Integral, random: Random, calls: Budget | None = None
) -> BestFit:
    """Climbs from the best posterior draws, and from modes that may hold little mass.

    With a budget of `calls`, the likelihood is opaque, and one short climb must do.
    """
    if isinstance(posterior.likelihood, Effects):
        return BestFit(*highest_fit(posterior, integral, random))
    summits = integral.sketch[:0] if integral.summits is None else integral.summits
    both = posterior.complete(np.concatenate([integral.sketch, summits]), random)
    drawn = slice(len(integral.sketch))
    sketch = Draws(take(both.values, drawn), both.log_likelihood[drawn])
    order = np.argsort(-sketch.log_likelihood)
    problem = ModelProblem(_at_best(posterior.likelihood), posterior.grid, posterior.budget, True)
    if problem.dimensions == 0:
        height = float(problem.log_likelihood(np.zeros((1, 0)))[0])
        return BestFit(height, take(sketch.values, order[:1]), sketch)

    points = problem.points_of(both.values)
    ranked, others = points[order], points[len(order) :]
    searched: Problem = problem
    if calls:
        searched, starts = Opaque(problem, calls), points[[both.log_likelihood.argmax()]]
        tolerance, rounds = _FOR_CALLS
    else:
        if problem.rough_axes:
            ranked = _evolve(problem, np.concatenate([ranked[:_POPULATION], others]), random)
        starts = np.concatenate([ranked[:_BEST_DRAWS], others])
        is_mixed = any(
            isinstance(own.distribution.family, Mixture) for own in problem.model.observations
        )
        tolerance, rounds = _FOR_MIXTURES if is_mixed else (_TOLERANCE, _ROUNDS)
    top = climb(searched, starts, random, tolerance=tolerance, rounds=rounds, with_prior=False)
    highest = np.clip(top.points[np.argsort(-top.heights)[:_BEST_DRAWS]], -_FAR, _FAR)
    # What the best fit has no axis for, such as the noise, stays as in the best draw.
    values = problem.values(highest, take(sketch.values, order[:1].repeat(len(highest))))
    return BestFit(float(max(top.heights.max(), sketch.log_likelihood.max())), values, sketch)


def _at_best(likelihood: Likelihood) -> Likelihood:
    if isinstance(likelihood, Product):
        return Product(likelihood.model, list(map(_at_best, likelihood.factors)))
    if not isinstance(likelihood, Gaussian):
        return likelihood if isinstance(likelihood, Pointwise) else pointwise(likelihood.model)
    linear = likelihood.linear
    unbounded = linear.names[: linear.exact_count]
    designs = [] if linear.is_noisy else [own.design for own in likelihood.statements]
    return Gaussian(likelihood.model, unbounded, best_fit=True, designs=designs)


def _evolve(problem: ModelProblem, points: Array, random: Random) -> Array:
    """Differential evolution, which needs no slopes. The best point comes first."""
    logs = problem.log_likelihood(points)
    for _ in range(_GENERATIONS * problem.dimensions):
        order = np.argsort(-logs)
        points, logs = points[order], logs[order]
        if logs[0] - logs[len(logs) // 2] < 1e-3:
            break
        leaders = points[random.integers(len(points) // 8 + 1, size=len(points))]
        first, second = points[random.integers(len(points), size=(2, len(points)))]
        trials = points + random.uniform(0.3, 1, (len(points), 1)) * (
            leaders - points + first - second
        )
        reached = problem.log_likelihood(trials)
        points, logs = (
            np.where((reached > logs)[:, None], trials, points),
            np.maximum(reached, logs),
        )
    return points[np.argsort(-logs)]
