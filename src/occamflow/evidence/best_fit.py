"""The highest likelihood within the prior's range."""

import numpy as np

from occamflow.arrays import take
from occamflow.evidence.climb import climb
from occamflow.evidence.likelihood.base import Draws, Likelihood
from occamflow.evidence.likelihood.gaussian import Gaussian
from occamflow.evidence.lines import peaks_along_axes
from occamflow.evidence.target import Target
from occamflow.model.expression import calls_in, names_in
from occamflow.model.vocabulary import STEP_FUNCTIONS

_BEST_DRAWS = 3
_TOLERANCE = 1e-7


def max_log_likelihood(posterior: Target, draws: Draws, summits: Draws | None) -> float:
    """Climbs from the best posterior draws, and from modes that may hold little mass."""
    target = Target(_at_best(posterior.likelihood), posterior.grid, posterior.progress, True)
    if target.dimensions == 0:
        return float(target.log_likelihood(np.zeros((1, 0)))[0])
    best = take(draws.values, np.argsort(-draws.log_likelihood)[:_BEST_DRAWS])
    starts = [target.scores_of(some) for some in (best, *([summits.values] if summits else []))]
    top = climb(target, _inside(np.concatenate(starts)), _TOLERANCE, rounds=300)
    if _has_steps(target):
        # A step has no slope to climb, so look along each axis for a higher one.
        centre = top.scores[[top.heights.argmax()]]
        peaks = peaks_along_axes(target, centre, np.full_like(centre, 1e-6))[0][:16]
        top = climb(target, np.concatenate([centre, peaks]), _TOLERANCE, rounds=300)
    return float(max(top.heights.max(), draws.log_likelihood.max()))


def _at_best(likelihood: Likelihood) -> Likelihood:
    if not isinstance(likelihood, Gaussian):
        return likelihood
    linear = likelihood.linear
    unbounded = linear.names[: linear.exact_count]
    design = None if linear.is_noisy else likelihood.design
    return Gaussian(likelihood.model, unbounded, best_fit=True, design=design)


def _inside(scores: np.ndarray) -> np.ndarray:
    return np.nan_to_num(scores, posinf=8.0, neginf=-8.0)


def _has_steps(target: Target) -> bool:
    model = target.model
    formulas = (*model.law.arguments, *(model.block.formulas if model.block else ()))
    is_discrete = any(model.prior[name].distribution.is_discrete for name in target.names)
    return is_discrete or any(
        node.function in STEP_FUNCTIONS and not set(names_in(node)).isdisjoint(target.names)
        for node in calls_in(*formulas)
    )
