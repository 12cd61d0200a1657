"""The mutual information of parameters and data: the Occam penalty that a model expects.

It is the mean of ln p(D | parameters) - ln Z(D) over simulated data. Thousands of sets take a
quick approximation to ln Z. The engine then measures, on fewer, by how much that errs.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from occamflow.arrays import Array, Random, Values, random_stream, slices, take
from occamflow.entropy.approximate import Approximation
from occamflow.entropy.averages import prior_average
from occamflow.evidence.batch import Batch, ManyEvidences
from occamflow.evidence.engine import Task
from occamflow.evidence.likelihood.base import count_points
from occamflow.evidence.target import Progress
from occamflow.model.model import Model
from occamflow.model.simulation import is_defined, prior_values, replicates

# What each stage may cost at the default accuracy, in the nanoseconds of `Target.cost`.
BUDGET = 3e10
EVIDENCE_ACCURACY = 0.1  # which biases a mean of logarithms by at most 0.005
_CELLS = 2**17
_LEAST_CHECKS = 40
_FEWEST_CHECKS = 8  # even if they cost more than the budget


class Estimate(NamedTuple):
    value: float
    error: float


def budget_for(accuracy: float) -> float:
    return BUDGET * max(0.05 / accuracy, 1) ** 2


def information(
    task: Task, full: Model, linear: Sequence[str], accuracy: float, progress: Progress
) -> Estimate:
    """`full` is the task's model in its explicit form. Those in `linear` count as noise."""
    random = random_stream(task.seed, task.model.name, "information")
    approximate = Approximation(task.model)
    names = [name for name in full.prior.names if name not in linear]

    def gains(values: Values) -> Array:
        count = count_points(values)
        noise = {name: random.standard_normal((count, 1)) for name in linear}
        found = np.full(count, np.nan)
        for index, truth, sets in simulated(full, full.prior.values(noise, values), random):
            given = Batch(full, sets, linear, integrate_noise=False).at_values(truth)
            found[index] = given - approximate(sets, truth, random)
            progress(len(index))
        return np.where(np.isfinite(found), found, np.nan)[:, None]

    budget = budget_for(accuracy)
    most = max(budget / approximate.cost, 64)
    rough = prior_average(gains, full.prior, names, 0.6 * accuracy, (512, most), random)

    exact = ManyEvidences(replace(task, accuracy=EVIDENCE_ACCURACY), progress)
    goal = np.sqrt(max((0.9 * accuracy) ** 2 - rough.error[0] ** 2, (0.6 * accuracy) ** 2))
    misses, errors = np.zeros((2, 0))
    while True:
        count = 128 if exact.is_batched and 128 * exact.cost < budget / 4 else _FEWEST_CHECKS
        for _, truth, sets in simulated(full, prior_values(full, count, random), random):
            logs, own_errors = exact(sets)
            miss = approximate(sets, truth, random) - logs
            # The approximation knows of a mode that the engine may not have found.
            misses = np.append(misses, np.where(np.isfinite(miss), miss, 0))
            errors = np.append(errors, np.where(np.isfinite(miss), own_errors, 1))
        # Allowing for one miss of a whole nat, of a kind too rare to have been seen.
        scatter = np.sqrt(misses.var(ddof=1) / len(misses) + 1 / len(misses) ** 2)
        if (len(misses) >= _LEAST_CHECKS and scatter <= goal) or exact.spent > budget:
            break
    bias = np.mean(np.minimum(errors**2 / 2, errors))
    error = np.sqrt(rough.error[0] ** 2 + scatter**2 + bias**2)
    return Estimate(float(rough.value[0] + misses.mean()), float(error))


def simulated(
    model: Model, values: Values, random: Random
) -> Iterator[tuple[Array, Values, Array]]:
    """A data set for each point that can give one, a few at a time: its index, values and rows."""
    count = count_points(values)
    usable = np.flatnonzero(is_defined(model, values, count))
    for some in slices(len(usable), max(_CELLS // model.data.rows, 2)):
        truth = take(values, usable[some])
        sets = replicates(model, truth, some.stop - some.start, random)
        if (finite := np.flatnonzero(np.isfinite(sets).all(1))).size:
            yield usable[some][finite], take(truth, finite), sets[finite]
