"""From a model to the smallest problem that has its evidence, and from that to an integral.

Linear parameters with normal priors, basis coefficients, a log-uniform noise, discrete parameters
and change points are taken out exactly. If too much is left for quadrature, the other linear parameters
and the phases of waves are taken out too, by estimates without bias. That straightens the thin
ridges along which overlapping terms trade their amplitudes.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from occamflow.arrays import IMPOSSIBLE, Random, Values
from occamflow.evidence.discrete import discrete_grid
from occamflow.evidence.likelihood.base import Likelihood
from occamflow.evidence.likelihood.change_points import ChangePoints
from occamflow.evidence.likelihood.gaussian import Gaussian
from occamflow.evidence.likelihood.grouped import Group, Grouped
from occamflow.evidence.likelihood.pointwise import Pointwise
from occamflow.evidence.likelihood.structure import linear_candidates, linear_with_waves
from occamflow.evidence.parts import independent_parts, shared_parameters
from occamflow.evidence.problem import ModelProblem
from occamflow.inference.budget import Budget
from occamflow.inference.integral import EXACT, Integral
from occamflow.inference.nested import SAMPLERS, by_nested_sampling
from occamflow.inference.quadrature import by_quadrature, feature_edges, score_edges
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
    if not model.is_gaussian:
        return summed(Pointwise(model), budget)
    linear: Sequence[str] = () if method in SAMPLERS else linear_candidates(model, only_normal=True)
    return summed(Gaussian(model, linear), budget)


def smallest_exact_problem(model: Model, method: str) -> ModelProblem:
    """As `exact_problem`, with any chain of change points summed too."""
    if method == AUTOMATIC and (likelihood := ChangePoints.of(model)):
        return ModelProblem(likelihood, {})
    return exact_problem(model, method)


def summed(likelihood: Likelihood, budget: Budget | None) -> ModelProblem:
    """With the discrete parameters summed, if that can be afforded."""
    prior = likelihood.model.prior
    continuous = [name for name in prior.names if not prior[name].distribution.is_discrete]
    left = len(set(continuous) - set(likelihood.integrated))
    most = min(_SUM_WORK[min(left, 2)] / likelihood.cost, _MOST_COMBINATIONS)
    return ModelProblem(likelihood, discrete_grid(prior, most), budget)


def with_every_linear_parameter(model: Model) -> Likelihood | None:
    """The likelihood with all its linear parameters and waves integrated, whatever their priors."""
    return Gaussian(model, *linear_with_waves(model)) if model.is_gaussian else None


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
    if hints is None and (integral := by_quadrature(exact, accuracy)):
        # What is left after a fixed basis is its noise and its range: Gull's own exact integral.
        is_gull = exact.model.block is not None and exact.row_dimensions == 0
        return exact, replace(integral, method=EXACT) if is_gull else integral

    def sampled(problem: ModelProblem) -> tuple[ModelProblem, Integral]:
        starts = None if hints is None else problem.points_of(hints)
        return problem, by_sampling(problem, accuracy, random, starts, gives_up=grouped is not None)

    # Groups are integrated one by one only where sampling them together meets too many modes.
    grouped = _grouped(exact) if exact.likelihood.is_plain and exact.dimensions > 3 else None
    try:
        if (likelihood := reduce(exact.model)) and likelihood.is_noisy:
            with suppress(TooNoisy):  # as when priors cut hard across many amplitudes
                return sampled(ModelProblem(likelihood, exact.grid, exact.budget))
        return sampled(exact)
    except CountlessModes:
        assert grouped is not None
        return integrate(grouped(), accuracy, random, reduce=lambda _: None)


def _grouped(exact: ModelProblem) -> Callable[[], ModelProblem] | None:
    """A way to make the problem in what groups share, if each has one parameter of its own left."""
    model = exact.model
    shared = shared_parameters(model)
    if not 0 < len(shared) <= 2 or any(model.prior[own].distribution.is_discrete for own in shared):
        return None
    parts = independent_parts(model, shared)
    linear = [[own for own in linear_candidates(part, True) if own not in shared] for part in parts]
    if len(parts) < 2 or any(
        len(a.prior.names) - len(b) != len(shared) + 1 for a, b in zip(parts, linear, strict=True)
    ):
        return None

    def group(part: Model, linear: Sequence[str]) -> Group:
        own = Gaussian(part, linear, integrate_noise=False) if part.is_gaussian else Pointwise(part)
        problem = ModelProblem(own, {}, exact.budget)
        (axis,) = [at for at, name in enumerate(problem.names) if name not in shared]
        edges = np.union1d(feature_edges(problem, np.inf)[axis], score_edges(8))
        return Group(own, problem.names[axis], edges, axis in problem.rough_axes)

    return lambda: ModelProblem(
        Grouped(model, shared, list(map(group, parts, linear))), {}, exact.budget
    )
