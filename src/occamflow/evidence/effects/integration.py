"""The integral over what is left of a model once its effects are out.

Each point of it costs a pass over all the groups, and its posterior is usually one smooth hill. So
a lattice is tried first, which needs a tenth of the points that the general sampler does.
"""

from dataclasses import replace

import numpy as np

from occamflow.arrays import Array, Random, Values
from occamflow.evidence.effects.base import Demands, Effects
from occamflow.evidence.problem import ModelProblem
from occamflow.inference import settings
from occamflow.inference.cells import Cells
from occamflow.inference.integral import Integral
from occamflow.inference.lattice.integrator import by_lattice
from occamflow.inference.lattice.search import Landscape, explored
from occamflow.inference.sampling import TooNoisy, by_sampling
from occamflow.inference.search import Search

_MOST_DIMENSIONS, _MOST_MODES = 16, 3  # for a lattice
_FEW_CELLS = 8  # shapes that the terms can take, as a decay's can. A brief search tries them all
_CHECKED_DRAWS = 2
_MOST_VARIANCE = 0.25  # of an estimate of ln L, however many points will average it


def by_lattice_if_sound(problem: ModelProblem, accuracy: float, random: Random) -> Integral | None:
    """For an exact likelihood."""
    if not 1 < problem.dimensions <= _MOST_DIMENSIONS:
        return None
    found, is_whole = _searched(problem, random)
    integral = by_lattice(problem, found, accuracy, random) if is_whole else None
    return integral if integral and integral.diagnostics.is_reliable else None


def with_checked_estimates(
    problem: ModelProblem, accuracy: float, random: Random, hints: Values | None
) -> tuple[ModelProblem, Integral]:
    """For an estimated likelihood, which is made more thorough until it passes its checks.

    Those are made at posterior draws, and also at the mode before any long sampling.
    """
    # The lattice averages more points, the more dimensions are left.
    variance = min(5 * 2.0 ** min(problem.dimensions, 8) * accuracy**2, _MOST_VARIANCE)
    demands = Demands(variance, bias=accuracy / 2)
    likelihood, found = problem.likelihood, None
    assert isinstance(likelihood, Effects)
    while True:
        if found is None or likelihood.may_have_modes:
            found, is_whole = _searched(_over(likelihood, problem), random, hints)
        mode = _given(problem, found.centres[:1], random)
        likelihood = settled = likelihood.settled_at(mode, demands, random)
        problem = _over(settled, problem)
        integral = by_lattice(problem, found, accuracy, random) if is_whole else None
        if integral is None or not integral.diagnostics.is_reliable:
            if (likelihood := settled.checked_at(mode, demands, random)) is not settled:
                continue
            try:
                integral = by_sampling(problem, accuracy, random, found.centres)
            except TooNoisy:
                integral = integral or by_lattice(problem, found, accuracy, random)
                integral = _faulted(integral, "the integral over its effects scatters too much")
        if integral.log_value > -np.inf:
            drawn = _given(problem, integral.sketch[:_CHECKED_DRAWS], random)
            likelihood = settled.checked_at(drawn, demands, random)
        if likelihood is settled:
            return problem, _faulted(integral, *settled.faults)


def _over(likelihood: Effects, problem: ModelProblem) -> ModelProblem:
    return ModelProblem(likelihood, problem.grid, problem.budget)


def _faulted(integral: Integral, *faults: str) -> Integral:
    diagnostics = integral.diagnostics._replace(faults=(*faults, *integral.diagnostics.faults))
    return replace(integral, diagnostics=diagnostics)


def _searched(
    problem: ModelProblem, random: Random, hints: Values | None = None
) -> tuple[Landscape, bool]:
    """The best few peaks, and whether they are smooth and all that there are."""
    assert isinstance(problem.likelihood, Effects)
    if hints is None and _is_plain(problem):
        found = explored(_over(problem.likelihood.following(), problem))
        features = problem.features(found.centres[0])
        if sum(Cells.measure(problem, own, random).count for own in features) <= _FEW_CELLS:
            return found, problem.dimensions <= _MOST_DIMENSIONS
    search = Search(problem, random, settings.MANY_MODES)
    search.run(None if hints is None else problem.points_of(hints))
    if search.modes is None:
        return explored(problem), False
    centres = search.modes.centres[search.modes.matter]
    is_smooth = not (problem.rough_axes or problem.symmetries or problem.periodic_axes)
    is_few = len(centres) <= _MOST_MODES and problem.dimensions <= _MOST_DIMENSIONS
    return explored(problem, centres[:_MOST_MODES]), is_smooth and is_few and not search.faults


def _is_plain(problem: ModelProblem) -> bool:
    """Whether what is left is smooth, under laws that favour one mode.

    Then a narrow mode could hide from a brief search only in a term that can take many shapes.
    """
    model, likelihood = problem.model, problem.likelihood
    assert isinstance(likelihood, Effects)
    return (
        all(own.distribution.family.concave_links for own in model.observations)
        and model.prior.groupings.keys().isdisjoint(problem.parameters)
        and not (likelihood.may_have_modes or problem.grid or problem.rough_axes)
        and not (problem.periodic_axes or problem.symmetries)
    )


def _given(problem: ModelProblem, points: Array, random: Random) -> Values:
    """The parameters that the likelihood takes at these points, with any that are summed drawn."""
    summed = problem.complete(points, random).values if problem.grid else {}
    return problem.values(points, {name: summed[name] for name in problem.grid})
