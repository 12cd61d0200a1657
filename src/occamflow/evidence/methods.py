"""The choice of method for one model: exact, else quadrature, else sampling."""

from dataclasses import replace

import numpy as np

from occamflow.arrays import Random
from occamflow.evidence.discrete import discrete_grid
from occamflow.evidence.integral import Integral
from occamflow.evidence.likelihood.base import IMPOSSIBLE, Likelihood
from occamflow.evidence.likelihood.gaussian import Gaussian
from occamflow.evidence.likelihood.pointwise import Pointwise
from occamflow.evidence.likelihood.structure import linear_candidates
from occamflow.evidence.nested import SAMPLERS, by_nested_sampling
from occamflow.evidence.quadrature import by_quadrature
from occamflow.evidence.result import EXACT
from occamflow.evidence.sampling.reduction import sample_reduced
from occamflow.evidence.target import Progress, Target
from occamflow.model.model import Model

# What a sum over discrete values may cost at each point, by the dimensions that are left.
_SUM_BUDGETS = (6e10, 1e7, 1e6)
_MOST_COMBINATIONS = 1e7


def exact_target(model: Model, method: str, progress: Progress) -> Target:
    """The model with all taken out that can be integrated exactly.

    A second opinion keeps its linear parameters, so that it shares less with the first.
    """
    if not model.is_gaussian:
        return target_of(Pointwise(model), progress)
    linear = () if method in SAMPLERS else linear_candidates(model, only_normal=True)
    return target_of(Gaussian(model, linear), progress)


def integrate_model(
    target: Target, method: str, accuracy: float, random: Random
) -> tuple[Target, Integral]:
    """The integral, and the target whose scores it draws."""
    if target.dimensions == 0:
        return target, exactly(target)
    if method in SAMPLERS:
        return target, by_nested_sampling(target, method, accuracy, random)
    if integral := by_quadrature(target, accuracy):
        # What is left after a fixed basis is its noise and its range: Gull's own exact integral.
        is_gull = target.model.block is not None and target.row_dimensions == 0
        return target, replace(integral, method=EXACT) if is_gull else integral

    return sample_reduced(target, accuracy, random)


def target_of(likelihood: Likelihood, progress: Progress) -> Target:
    """With as many discrete parameters summed as can be afforded."""
    prior = likelihood.model.prior
    continuous = [name for name in prior.names if not prior[name].distribution.is_discrete]
    left = len(set(continuous) - set(likelihood.integrated))
    most = min(_SUM_BUDGETS[min(left, 2)] / likelihood.cost, _MOST_COMBINATIONS)
    return Target(likelihood, discrete_grid(prior, most), progress)


def exactly(target: Target) -> Integral:
    """For a target with no dimensions left."""
    point = np.zeros((1, 0))
    value = float(target.log_likelihood(point)[0])
    value = value if value > IMPOSSIBLE else -np.inf
    return Integral(value, 0.0, EXACT, lambda count, _: np.zeros((count, 0)), np.zeros((256, 0)))
