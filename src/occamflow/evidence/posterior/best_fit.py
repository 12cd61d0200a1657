"""Find the maximum of the likelihood within the range of the prior."""

from typing import NamedTuple

import numpy as np

from occamflow.arrays import Array, Random, take
from occamflow.evidence.effects.base import Effects
from occamflow.evidence.effects.profile import highest_fit
from occamflow.evidence.likelihood.base import Draws, Likelihood
from occamflow.evidence.likelihood.gaussian import Gaussian
from occamflow.evidence.likelihood.pointwise import Pointwise, pointwise
from occamflow.evidence.likelihood.product import Product
from occamflow.evidence.problem import ModelProblem
from occamflow.inference.black_box import BlackBox
from occamflow.inference.budget import Budget
from occamflow.inference.climb import climb
from occamflow.inference.integral import Integral
from occamflow.inference.problem import Problem
from occamflow.model.families.mixture import Mixture

_BEST_DRAWS = 3  # from which to climb
_TOLERANCE = 1e-7  # of a climb, in ln L
_ROUNDS = 300
# The same two for a mixture, whose overlapping components gain their last digits very slowly.
_FOR_MIXTURES = (1e-4, 40)
_FOR_CALLS = (1e-3, 8)  # and for an opaque likelihood
_FAR = 6.0  # in scores. With no prior to hold it, a climb can run on to where nothing changes.
_POPULATION = 64
_CONVERGED = 1e-3  # in ln L, between the best and the median of the population
_GENERATIONS = 25  # for each dimension, at most


class BestFit(NamedTuple):
    """The highest ln L that was found, and where."""

    log_likelihood: float
    values: dict[str, Array]  # at the highest summits of the likelihood
    sketch: Draws  # the posterior draws from which the search set out


def best_fit(
    posterior: ModelProblem, integral: Integral, random: Random, calls: Budget | None = None
) -> BestFit:
    """Climb the likelihood from the best posterior draws, and from modes of little mass.

    With a budget of `calls`, the likelihood is the user's code, and one short climb must do.
    """
    if isinstance(posterior.likelihood, Effects):
        return BestFit(*highest_fit(posterior, integral, random))
    summits = integral.sketch[:0] if integral.maxima is None else integral.maxima
    both = posterior.complete(np.concatenate([integral.sketch, summits]), random)
    drawn = slice(len(integral.sketch))
    sketch = Draws(take(both.values, drawn), both.log_likelihood[drawn])
    order = np.argsort(-sketch.log_likelihood)
    problem = ModelProblem(
        _at_best(posterior.likelihood), posterior.grid, posterior.budget, best_fit=True
    )
    if problem.dimensions == 0:
        height = float(problem.log_likelihood(np.zeros((1, 0)))[0])
        return BestFit(height, take(sketch.values, order[:1]), sketch)

    points = problem.points_of(both.values)
    ranked, at_modes = points[order], points[len(order) :]
    searched: Problem = problem
    if calls:
        searched, starts = BlackBox(problem, calls), points[[both.log_likelihood.argmax()]]
        tolerance, rounds = _FOR_CALLS
    else:
        if problem.rough_axes:
            ranked = _evolve(problem, np.concatenate([ranked[:_POPULATION], at_modes]), random)
        starts = np.concatenate([ranked[:_BEST_DRAWS], at_modes])
        is_mixed = any(
            isinstance(observation.distribution.family, Mixture)
            for observation in problem.model.observations
        )
        tolerance, rounds = _FOR_MIXTURES if is_mixed else (_TOLERANCE, _ROUNDS)
    top = climb(searched, starts, random, tolerance=tolerance, rounds=rounds, with_prior=False)
    highest = np.clip(top.points[np.argsort(-top.heights)[:_BEST_DRAWS]], -_FAR, _FAR)
    # What the best fit has no axis for, such as the noise, stays as in the best draw.
    values = problem.values(highest, take(sketch.values, order[:1].repeat(len(highest))))
    return BestFit(float(max(top.heights.max(), sketch.log_likelihood.max())), values, sketch)


def _at_best(likelihood: Likelihood) -> Likelihood:
    """Return the likelihood with what it integrates either maximised or made an axis again."""
    if isinstance(likelihood, Product):
        return Product(likelihood.model, list(map(_at_best, likelihood.factors)))
    if not isinstance(likelihood, Gaussian):
        return likelihood if isinstance(likelihood, Pointwise) else pointwise(likelihood.model)
    linear = likelihood.linear
    unbounded = linear.names[: linear.exact_count]
    designs = [] if linear.is_noisy else [statement.design for statement in likelihood.statements]
    return Gaussian(likelihood.model, unbounded, best_fit=True, designs=designs)


def _evolve(problem: ModelProblem, points: Array, random: Random) -> Array:
    """Improve the points by differential evolution, which needs no slopes. The best is first."""
    logs = problem.log_likelihood(points)
    for _ in range(_GENERATIONS * problem.dimensions):
        order = np.argsort(-logs)
        points, logs = points[order], logs[order]
        if logs[0] - logs[len(logs) // 2] < _CONVERGED:
            break
        leaders = points[random.integers(len(points) // 8 + 1, size=len(points))]
        first, second = points[random.integers(len(points), size=(2, len(points)))]
        lengths = random.uniform(0.3, 1, (len(points), 1))
        trials = points + lengths * (leaders - points + first - second)
        reached = problem.log_likelihood(trials)
        points = np.where((reached > logs)[:, None], trials, points)
        logs = np.maximum(reached, logs)
    return points[np.argsort(-logs)]
