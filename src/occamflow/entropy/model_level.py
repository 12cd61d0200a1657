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

_ENOUGH_POINTS = 2**13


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
    linear = () if must_simulate else part_of_the_noise(full)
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
        _known[key] = information(task, full, linear, accuracy, progress)
    penalty = _known[key]
    return Weight(mean.value + penalty.value, np.hypot(errors, penalty.error), SIMULATION)


def _mean_entropy(divergence: Divergence, accuracy: float, random: Random) -> Average:
    prior, names = divergence.model.prior, divergence.names
    goal, most = accuracy / 5, budget_for(accuracy) / 2 / divergence.cost
    if exact := exact_average(divergence, prior, names, most):
        return exact
    stretch = tail_stretch(divergence, prior, names, random_stream(0))
    quick = min(most / 16, 2048)
    first = prior_average(divergence, prior, names, goal, (quick, quick), random, stretch)
    if first.error[0] <= goal and first.points >= 512:
        return first
    is_smooth = not any(prior[name].family.is_discrete for name in names)
    # A grid may spend about what the nets would need, whose error falls as their points grow.
    spare = min(first.points * first.error[0] / goal, most / 2)
    on_grid = grid_average(divergence, prior, stretch, goal, spare) if is_smooth else None
    return on_grid or prior_average(divergence, prior, names, goal, (2048, most), random, stretch)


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
