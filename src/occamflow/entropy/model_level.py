"""The weight at level `model`: S of the prior predictive distribution.

That is E[S(parameters)] + I(parameters; data): the prior mean of S at fixed parameters, plus the
mutual information of parameters and data.
"""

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
_cached_information: dict[Hashable, Estimate] = {}
_CACHE_SIZE = 256

_PILOT_POINTS = 2048
_ENOUGH_POINTS = 2**13  # to tell an average that does not settle


def model_weight(
    task: Task,
    references: Sequence[Reference],
    accuracy: float,
    must_simulate: bool,
    progress: Progress,
) -> Weight:
    """Compute the weight against each reference, by a sum, a closed form or simulation.

    Raises StudyError if the mean of S is not finite.
    """
    model = task.model
    if model.parameters and not must_simulate and (weight := _by_sum(task, references, progress)):
        return weight

    explicit_model = explicit(model)
    hierarchy = Hierarchy.of(explicit_model)
    linear = () if must_simulate or hierarchy else part_of_the_noise(explicit_model)
    divergence = Divergence(explicit_model, references, linear).refine()
    names = divergence.names
    mean = _mean_entropy(divergence, accuracy, random_stream(task.seed, model.name, "entropy"))
    # Many points that still disagree have met a pole inside the prior.
    is_erratic = mean.points >= _ENOUGH_POINTS and mean.error[0] > max(0.1 * abs(mean.value[0]), 1)
    if is_erratic or not np.isfinite(mean.value[0]):
        raise unbounded(model, names)
    errors = np.hypot(mean.error, divergence.error)
    if not names:
        return Weight(mean.value, errors, CLOSED_FORM)

    key = _cache_key(task, accuracy, must_simulate)
    if key not in _cached_information:
        if len(_cached_information) >= _CACHE_SIZE:
            _cached_information.clear()
        _cached_information[key] = information(
            task, explicit_model, linear, hierarchy, accuracy, progress
        )
    penalty = _cached_information[key]
    return Weight(mean.value + penalty.value, np.hypot(errors, penalty.error), SIMULATION)


def _mean_entropy(divergence: Divergence, accuracy: float, random: Random) -> Average:
    """Average S over the prior: by an exact sum, a few Sobol points, a grid, or many points."""
    model, names = divergence.model, divergence.names
    prior, goal = model.prior, accuracy / 5
    cost = divergence.cost + sum(prior[name].family.quantile_cost for name in prior.axes(names))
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
    """Sum over every possible data set, or return None if they cannot be listed."""
    if not all(each.distribution.family.is_discrete for each in task.model.observations):
        return None
    solve = ManyEvidences(task, progress)
    if (sets := outcomes(task.model, [solve])) is None:
        return None
    result = summed(
        *solve(sets), np.array([reference.log_probability(sets) for reference in references])
    )
    return Weight(*result, SUM) if result else None


def _cache_key(task: Task, *settings: Hashable) -> Hashable:
    """Return all that the mutual information depends on, which leaves out the observed values."""
    model, observed = task.model, {each.column for each in task.model.observations}
    distributions = tuple(
        (name, distribution.as_call()) for name, distribution in model.prior.distributions.items()
    )
    statements = []
    for observation in model.observations:
        data = observation.data
        given = (item for item in data.columns.items() if item[0] not in observed)
        columns = tuple((name, hash(column.tobytes())) for name, column in given)
        shape = (
            observation.column,
            observation.transform,
            observation.distribution.as_call(),
            observation.block,
            observation.covariance,
            data.rows,
        )
        statements.append((shape, columns, tuple(data.functions.items())))
    return model.name, distributions, tuple(statements), task.seed, settings
