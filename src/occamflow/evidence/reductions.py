"""From a model to the smallest problem that has its evidence, and from that to an integral.

Linear parameters with normal priors, basis coefficients, a log-uniform noise, discrete parameters
and change points are taken out exactly. If too much is left for quadrature, the other linear
parameters and the phases of waves are taken out too, by estimates without bias. That straightens
the thin ridges along which overlapping terms trade their amplitudes.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from occamflow.arrays import IMPOSSIBLE, Random, Values
from occamflow.evidence.conditional_parts import ConditionalParts
from occamflow.evidence.effects.base import Effects
from occamflow.evidence.effects.choice import without_effects
from occamflow.evidence.effects.integration import by_lattice_if_sound, with_checked_estimates
from occamflow.evidence.laplace import by_laplace
from occamflow.evidence.likelihood.base import Likelihood
from occamflow.evidence.likelihood.change_points import ChangePoints
from occamflow.evidence.likelihood.gaussian import with_normal_reductions
from occamflow.evidence.likelihood.integrable import linear_candidates, linear_with_waves
from occamflow.evidence.mixtures.allocations import by_allocation
from occamflow.evidence.problem import ModelProblem
from occamflow.evidence.structure.discrete import discrete_grid
from occamflow.inference.budget import Budget
from occamflow.inference.integral import EXACT, Integral
from occamflow.inference.nested import SAMPLERS, by_nested_sampling
from occamflow.inference.quadrature import by_quadrature
from occamflow.inference.sampling import CountlessModes, TooNoisy, by_sampling
from occamflow.model.model import Model

AUTOMATIC = "auto"

# What a sum over discrete values may cost at each point, by the dimensions that are left.
_SUM_WORK = (3e9, 3e6, 3e5)
_MOST_COMBINATIONS = 1e7


def exact_problem(
    model: Model, method: str = AUTOMATIC, budget: Budget | None = None
) -> ModelProblem:
    """The model with all taken out that can be integrated exactly.

    A second opinion keeps its linear parameters, so that it shares less with the first.
    """
    linear: Sequence[str] = () if method in SAMPLERS else linear_candidates(model, only_normal=True)
    return summed(with_normal_reductions(model, linear), budget)


def smallest_exact_problem(model: Model, method: str) -> ModelProblem:
    """As `exact_problem`, with any chain of change points summed too, or any effects taken out.

    Effects that have no exact integral are taken out by estimates without bias.
    """
    if method == AUTOMATIC and (effects := without_effects(model)):
        return summed(effects, None)
    if method == AUTOMATIC and (likelihood := ChangePoints.of(model)):
        return ModelProblem(likelihood, {})
    return exact_problem(model, method)


def summed(likelihood: Likelihood, budget: Budget | None) -> ModelProblem:
    """With the discrete parameters summed, if that can be afforded."""
    prior = likelihood.model.prior
    continuous = [name for name in prior.names if not prior[name].family.is_discrete]
    left = len(prior.axes(set(continuous) - set(likelihood.integrated)))
    most = min(_SUM_WORK[min(left, 2)] / likelihood.cost, _MOST_COMBINATIONS)
    return ModelProblem(likelihood, discrete_grid(prior, most), budget)


def with_every_linear_parameter(model: Model) -> Likelihood | None:
    """The likelihood with all its linear parameters and waves integrated, whatever their priors."""
    linear, waves = linear_with_waves(model)
    return with_normal_reductions(model, linear, waves) if linear else None


def integrate(
    exact: ModelProblem,
    accuracy: float,
    random: Random,
    method: str = AUTOMATIC,
    reduce: Callable[[Model], Likelihood | None] = with_every_linear_parameter,
    hints: Values | None = None,
) -> tuple[ModelProblem, Integral]:
    """The integral by the first method that can vouch for it, and the problem that it is over.

    `reduce` gives the likelihood to try before sampling `exact` itself. `hints` are parameters
    at which an earlier integral has proved to miss a mode.
    """
    if exact.dimensions == 0:
        value = float(exact.log_likelihood(np.zeros((1, 0)))[0])
        return exact, Integral.at_a_point(value if value > IMPOSSIBLE else -np.inf, 0, EXACT)
    if method in SAMPLERS:
        return exact, by_nested_sampling(exact, method, accuracy, random)
    if isinstance(exact.likelihood, Effects):
        if exact.is_noisy:
            return with_checked_estimates(exact, accuracy, random, hints)
        if hints is None and (integral := by_lattice_if_sound(exact, accuracy, random)):
            return exact, integral
    if hints is None and (integral := by_quadrature(exact, accuracy)):
        # What is left after a fixed basis is its noise and its range: Gull's own exact integral.
        is_gull = bool(exact.model.with_blocks) and exact.row_dimensions == 0
        return exact, replace(integral, method=EXACT) if is_gull else integral

    if exact.likelihood.is_plain and (integral := by_allocation(exact, accuracy, random)):
        return exact, integral

    is_regression = bool(exact.model.coefficients) and exact.is_unimodal
    if is_regression and (integral := by_laplace(exact, accuracy, random)):
        return exact, integral

    # Groups are integrated one by one only where sampling them together meets too many modes.
    groups = (
        ConditionalParts.of(exact.model)
        if exact.likelihood.is_plain and exact.dimensions > 3
        else None
    )

    def sampled(problem: ModelProblem) -> tuple[ModelProblem, Integral]:
        starts = None if hints is None else problem.points_of(hints)
        return problem, by_sampling(problem, accuracy, random, starts, gives_up=groups is not None)

    try:
        is_reducible = not isinstance(exact.likelihood, Effects)
        if is_reducible and (likelihood := reduce(exact.model)) and likelihood.is_noisy:
            with suppress(TooNoisy):  # as when priors cut hard across many amplitudes
                return sampled(ModelProblem(likelihood, exact.grid, exact.budget))
        return sampled(exact)
    except CountlessModes:
        assert groups is not None
        return integrate(groups.problem(exact.budget), accuracy, random, reduce=lambda _: None)
