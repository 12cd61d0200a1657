"""Level `model`: S of the prior predictive, which is E[S(parameters)] + I(parameters; data)."""

from collections.abc import Hashable, Sequence

import numpy as np

from occamflow.arrays import Random, random_stream
from occamflow.entropy.averages import (
    Average,
    exact_average,
    grid_average,
    prior_average,
    tail_stretch,
)
from occamflow.entropy.divergence import Divergence, part_of_the_noise
from occamflow.entropy.explicit import explicit
from occamflow.entropy.hierarchy import Hierarchy, can_share_scores
from occamflow.entropy.information import Estimate, budget_for, information
from occamflow.entropy.reference import Reference
from occamflow.entropy.refusals import unbounded
from occamflow.entropy.result import CLOSED_FORM, SIMULATION, SUM, Weight
from occamflow.entropy.sums import outcomes, summed
from occamflow.evidence.batch import ManyEvidences
from occamflow.evidence.engine import Task
from occamflow.inference.budget import Progress

# The information depends on neither the reference nor the observed values, which sweeps vary.
_known: dict[Hashable, Estimate] = {}
_MOST_KNOWN = 256

_PILOT_POINTS = 2048
_ENOUGH_POINTS = 2**13  # to tell an average that does not settle
_AXIS_COST = 30  # of drawing one element of a parameter, in the nanoseconds of `Problem.cost`


def model_weight(
    task: Task,
    references: Sequence[Reference],
    accuracy: float,
    must_simulate: bool,
    progress: Progress,
) -> Weight:
    model = task.model
    if model.parameters and not must_simulate and (weight := _by_sum(task, references, progress)):
        return weight

    full = explicit(model)
    hierarchy = Hierarchy.of(full)
    linear = () if must_simulate or hierarchy else part_of_the_noise(full)
    divergence = Divergence(full, references, linear).refine()
    names = divergence.names
    mean = _mean_entropy(divergence, accuracy, random_stream(task.seed, model.name, "entropy"))
    # Many points that still disagree have met a pole inside the prior.
    is_erratic = mean.points >= _ENOUGH_POINTS and mean.error[0] > max(0.1 * abs(mean.value[0]), 1)
    if is_erratic or not np.isfinite(mean.value[0]):
        raise unbounded(model, names)
    errors = np.hypot(mean.error, divergence.error)
    if not names:
        return Weight(mean.value, errors, CLOSED_FORM)

    key = _identity(task, accuracy, must_simulate)
    if key not in _known:
        if len(_known) >= _MOST_KNOWN:
            _known.clear()
        _known[key] = information(task, full, linear, hierarchy, accuracy, progress)
    penalty = _known[key]
    return Weight(mean.value + penalty.value, np.hypot(errors, penalty.error), SIMULATION)


def _mean_entropy(divergence: Divergence, accuracy: float, random: Random) -> Average:
    """Average S over the prior: by an exact sum, a few Sobol points, a grid, or many points."""
    model, names = divergence.model, divergence.names
    prior, goal = model.prior, accuracy / 5
    cost = divergence.cost + _AXIS_COST * len(prior.axes(names))
    most = budget_for(accuracy) / 2 / cost
    if exact := exact_average(divergence, prior, names, most):
        return exact
    shares_scores = not divergence.linear and can_share_scores(model, divergence.references[0])
    stretch = tail_stretch(divergence, prior, names, random_stream(0))

    def by_sobol(least: float, most: float) -> Average:
        points = least, most
        return prior_average(divergence, prior, names, goal, points, random, stretch, shares_scores)

    pilot_size = min(most / 16, _PILOT_POINTS)
    pilot = by_sobol(pilot_size, pilot_size)
    if pilot.error[0] <= goal and pilot.points >= _PILOT_POINTS / 4:
        return pilot
    is_smooth = not any(prior[name].family.is_discrete for name in names)
    if is_smooth and (shares_scores or prior.groupings.keys().isdisjoint(names)):
        # A grid may spend about what Sobol points would need, whose error falls as 1 / points.
        spare = min(pilot.points * pilot.error[0] / goal, most / 2)
        if on_grid := grid_average(divergence, prior, stretch, goal, spare):
            return on_grid
    return by_sobol(_PILOT_POINTS, most)


def _by_sum(task: Task, references: Sequence[Reference], progress: Progress) -> Weight | None:
    if not all(own.distribution.family.is_discrete for own in task.model.observations):
        return None
    solve = ManyEvidences(task, progress)
    if (sets := outcomes(task.model, [solve])) is None:
        return None
    found = summed(*solve(sets), np.array([own.log_probability(sets) for own in references]))
    return Weight(*found, SUM) if found else None


def _identity(task: Task, *settings: Hashable) -> Hashable:
    model, observed = task.model, {own.column for own in task.model.observations}
    distributions = tuple(
        (name, distribution.as_call()) for name, distribution in model.prior.distributions.items()
    )
    statements = []
    for own in model.observations:
        data = own.data
        given = (item for item in data.columns.items() if item[0] not in observed)
        columns = tuple((name, hash(column.tobytes())) for name, column in given)
        shape = (
            own.column,
            own.transform,
            own.distribution.as_call(),
            own.block,
            own.covariance,
            data.rows,
        )
        statements.append((shape, columns, tuple(data.functions.items())))
    return model.name, distributions, tuple(statements), task.seed, settings
