"""The integral over the parameters that are left once a model's effects are integrated out.

Each point of it costs a pass over all the groups, and its posterior is usually one smooth hill. So
a lattice is tried first, which needs a tenth of the points that the general sampler does.
"""

import numpy as np

from occamflow.arrays import Array, Random, Values
from occamflow.evidence.effects.base import Effects, ErrorBudget
from occamflow.evidence.effects.shapes import favours_one_mode, has_few_shapes
from occamflow.evidence.problem import ModelProblem
from occamflow.inference import settings
from occamflow.inference.climb import climb
from occamflow.inference.integral import Integral
from occamflow.inference.lattice.integrator import by_lattice
from occamflow.inference.lattice.peaks import Peaks
from occamflow.inference.lattice.proposal import usual_size
from occamflow.inference.lattice.search import Landscape, brief_search, from_modes
from occamflow.inference.sampling import TooNoisy, by_sampling
from occamflow.inference.search import Search

_MOST_DIMENSIONS, _MOST_MODES = 16, 3  # for a lattice
_CHECKED_DRAWS = 2
_LIKELY_SCORE = 6.0  # beyond this, a value is at or outside the edge of its prior
_MOST_VARIANCE = 0.25  # of an estimate of ln L, however many points will average it


def by_lattice_if_sound(problem: ModelProblem, accuracy: float, random: Random) -> Integral | None:
    """Integrate an exact likelihood by a lattice, or return None if that cannot vouch for it."""
    if not 1 < problem.dimensions <= _MOST_DIMENSIONS:
        return None
    landscape, suits_lattice = _search(problem, random)
    integral = by_lattice(problem, landscape, accuracy, random) if suits_lattice else None
    return integral if integral and integral.diagnostics.is_reliable else None


def with_checked_estimates(
    problem: ModelProblem, accuracy: float, random: Random, hints: Values | None
) -> tuple[ModelProblem, Integral]:
    """Integrate an estimated likelihood, making it more thorough until it passes its checks.

    The checks are made at posterior draws, and also at the mode before any long sampling. Returns
    the problem over the final likelihood, and its integral.
    """
    # A larger lattice averages more points, so each may scatter more.
    variance = min(usual_size(problem.dimensions) * accuracy**2, _MOST_VARIANCE)
    budget = ErrorBudget(variance, bias=accuracy / 2)
    likelihood, landscape = problem.likelihood, None
    assert isinstance(likelihood, Effects)
    while True:
        if landscape is None or likelihood.may_have_modes:
            landscape, suits_lattice = _search(_with_likelihood(problem, likelihood), random, hints)
        mode = _values_at(problem, landscape.centres[:1], random)
        likelihood = tuned = likelihood.tuned_at(mode, budget, random)
        problem = _with_likelihood(problem, tuned)
        if tuned.was_rough and suits_lattice:
            landscape = from_modes(problem, landscape.centres)
        integral = by_lattice(problem, landscape, accuracy, random) if suits_lattice else None
        if integral is None or not integral.diagnostics.is_reliable:
            if (likelihood := tuned.checked_at(mode, budget, random)) is not tuned:
                continue
            try:
                integral = by_sampling(problem, accuracy, random, landscape.centres)
            except TooNoisy:
                integral = integral or by_lattice(problem, landscape, accuracy, random)
                integral = integral.with_faults("the integral over its effects scatters too much")
        if integral.log_value > -np.inf:
            draws = _values_at(problem, integral.sketch[:_CHECKED_DRAWS], random)
            likelihood = tuned.checked_at(draws, budget, random)
        if likelihood is tuned:
            return problem, integral.with_faults(*tuned.faults)


def _search(
    problem: ModelProblem, random: Random, hints: Values | None = None
) -> tuple[Landscape, bool]:
    """Find the best few peaks, and whether they are smooth and all that there are."""
    assert isinstance(problem.likelihood, Effects)
    has_few_axes = problem.dimensions <= _MOST_DIMENSIONS
    starts = None if hints is None else problem.points_of(hints)
    if hints is None and favours_one_mode(problem):
        warm = _with_likelihood(problem, problem.likelihood.with_warm_starts())
        landscape = brief_search(warm, _natural_start(problem))
        if has_few_shapes(problem, landscape.centres[0], random):
            if not len(rivals := _modes_with_other_outliers(problem, landscape, random)):
                return landscape, has_few_axes
            starts = np.vstack([landscape.centres, rivals])

    search = Search(problem, random, settings.MANY_MODES)
    search.run(starts)
    if search.modes is None:
        return brief_search(problem, _natural_start(problem)), False
    centres = search.modes.centres[search.modes.matter]
    is_smooth = not (problem.rough_axes or problem.symmetries or problem.periodic_axes)
    suits_lattice = is_smooth and has_few_axes and len(centres) <= _MOST_MODES
    return from_modes(problem, centres[:_MOST_MODES]), suits_lattice and not search.faults


def _modes_with_other_outliers(
    problem: ModelProblem, landscape: Landscape, random: Random
) -> Array:
    """Under heavy tails, return any further modes that matter, in which other rows are outliers."""
    best = landscape.centres[:1]
    statements = problem.model.observations
    if not any(statement.distribution.family.has_heavy_tails for statement in statements):
        return best[:0]
    # The effects are fitted from their values at this mode, which need not be done precisely.
    assert isinstance(problem.likelihood, Effects)
    mode, loose = _values_at(problem, best, random), ErrorBudget(np.inf, np.inf)
    problem = _with_likelihood(problem, problem.likelihood.tuned_at(mode, loose, random))
    if not len(starts := problem.alternative_starts(best, random)):
        return best[:0]
    record = problem.log_posterior(best).item()
    maxima = climb(
        problem, starts, random, record=record, is_known=lambda _, __, at: landscape.covers(at)
    )
    matters = maxima.heights > record - settings.MATTERS
    return maxima.points[matters & ~landscape.covers(maxima.points)]


def _natural_start(problem: ModelProblem) -> Peaks:
    """Return a start at which each parameter is 0, or else 1, with a width of about a half.

    That is the scale of a logarithm or of log odds. Under vague priors it lies far closer to the
    mode than any draw does. A parameter whose prior allows neither value starts at its median.
    """
    zero, half, one = (
        problem.points_of(dict.fromkeys(problem.model.prior.names, np.full((1, 1), value)))[0]
        for value in (0.0, 0.5, 1.0)
    )
    is_allowed = [np.abs(zero) < _LIKELY_SCORE, np.abs(one) < _LIKELY_SCORE]
    centre = np.select(is_allowed, [zero, one], 0.0)
    widths = np.select(is_allowed, [np.abs(half - zero), np.abs(half - one)], 0.5)
    start = Peaks.spherical(centre[:, None, None, None])
    return start._replace(roots=start.roots * np.clip(widths, 1e-9, 0.5)[:, None, None, None])


def _values_at(problem: ModelProblem, points: Array, random: Random) -> Values:
    """Return the likelihood's parameters at these points, drawing any that are summed over."""
    summed = problem.complete(points, random).values if problem.grid else {}
    return problem.values(points, {name: summed[name] for name in problem.grid})


def _with_likelihood(problem: ModelProblem, likelihood: Effects) -> ModelProblem:
    return ModelProblem(likelihood, problem.grid, problem.budget)
