"""Reduce a model to the smallest problem that has the same evidence, and integrate that problem.

Some parameters can be taken out exactly: linear ones with normal priors, basis coefficients, a
log-uniform noise, discrete ones and change points. What is left goes to quadrature if it can.

If too much is left for that, the other linear parameters and the phases of waves are taken out too,
by unbiased estimates, and the rest is sampled. That removes the thin ridges along which overlapping
terms trade their amplitudes.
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
_FEW_DIMENSIONS = 3  # in which the sampler can list all the modes of a product of parts


def exact_problem(
    model: Model, method: str = AUTOMATIC, budget: Budget | None = None
) -> ModelProblem:
    """Return the problem left by the exact integrals of normal statements and by discrete sums.

    Under a nested sampler the linear parameters stay, so that its second opinion shares less with
    ours.
    """
    linear: Sequence[str] = () if method in SAMPLERS else linear_candidates(model, only_normal=True)
    return summed(with_normal_reductions(model, linear), budget)


def smallest_exact_problem(model: Model, method: str) -> ModelProblem:
    """Return `exact_problem`, or a smaller one with the effects or the change points taken out.

    Effects that have no exact integral are taken out by unbiased estimates.
    """
    if method == AUTOMATIC and (effects := without_effects(model)):
        return summed(effects, None)
    if method == AUTOMATIC and (likelihood := ChangePoints.of(model)):
        return ModelProblem(likelihood, {})
    return exact_problem(model, method)


def summed(likelihood: Likelihood, budget: Budget | None) -> ModelProblem:
    """Return the likelihood's problem, with its discrete parameters summed if that is cheap."""
    prior = likelihood.model.prior
    continuous = [name for name in prior.names if not prior[name].family.is_discrete]
    left = len(prior.axes(set(continuous) - set(likelihood.integrated)))
    most = min(_SUM_WORK[min(left, 2)] / likelihood.cost, _MOST_COMBINATIONS)
    return ModelProblem(likelihood, discrete_grid(prior, most), budget)


def with_every_linear_parameter(model: Model) -> Likelihood | None:
    """Integrate out all linear parameters and waves, whatever their priors. None if it has none."""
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
    """Integrate by the first method that applies and passes its own checks.

    They are tried in order of their accuracy for the work: a lattice (for effects), quadrature, a
    sum over allocations (for mixtures), draws from a Laplace approximation (for regressions), and
    last the general sampler.

    `reduce` gives a further reduced likelihood, to be sampled in place of `exact` if it can be.
    `hints` are parameter values at which an earlier integral proved to miss a mode.

    Returns the problem that was integrated in the end, and the integral over its axes.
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

    # Parts are integrated one by one only where sampling them together meets too many modes.
    may_have_parts = exact.likelihood.is_plain and exact.dimensions > _FEW_DIMENSIONS
    parts = ConditionalParts.of(exact.model) if may_have_parts else None

    def sampled(problem: ModelProblem) -> tuple[ModelProblem, Integral]:
        starts = None if hints is None else problem.points_of(hints)
        return problem, by_sampling(problem, accuracy, random, starts, gives_up=parts is not None)

    try:
        is_reducible = not isinstance(exact.likelihood, Effects)
        if is_reducible and (likelihood := reduce(exact.model)) and likelihood.is_noisy:
            with suppress(TooNoisy):  # as when priors cut hard across many amplitudes
                return sampled(ModelProblem(likelihood, exact.grid, exact.budget))
        return sampled(exact)
    except CountlessModes:
        assert parts is not None
        return integrate(parts.problem(exact.budget), accuracy, random, reduce=lambda _: None)
