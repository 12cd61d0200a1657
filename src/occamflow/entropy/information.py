"""The mutual information of parameters and data: the Occam penalty that a model expects.

It is the mean of ln p(D | parameters) - ln Z(D) over simulated data. Thousands of sets take a
quick approximation to ln Z. The engine then measures, on fewer, by how much that errs. Where it
errs much, a more careful approximation stands between the two.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from occamflow.arrays import Array, Random, Values, random_stream, slices, take
from occamflow.entropy.approximate import Approximation
from occamflow.entropy.averages import prior_average
from occamflow.evidence.batch import Batch, ManyEvidences
from occamflow.evidence.engine import Task
from occamflow.evidence.likelihood.base import count_points
from occamflow.inference.budget import Progress
from occamflow.model.model import Model
from occamflow.model.simulation import DataSets, is_defined, prior_values, replicates

# What each stage may cost at the default accuracy, in the nanoseconds of `Problem.cost`.
BUDGET = 3e10
EVIDENCE_ACCURACY = 0.1  # which biases a mean of logarithms by at most 0.005
_CELLS = 2**17
_LEAST_CHECKS = 32
_FEWEST_CHECKS = 8  # even if they cost more than the budget

# A number for each data set, given the parameters that made it.
Term = Callable[[DataSets, Values, Random], Array]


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
    budget, quick = budget_for(accuracy), Approximation(task.model)

    def average(term: Term, cost: float, goal: float, least: int) -> Estimate:
        def terms(values: Values) -> Array:
            count = count_points(values)
            noise = {name: random.standard_normal((count, 1)) for name in linear}
            found = np.full(count, np.nan)
            for index, truth, sets in simulated(full, full.prior.values(noise, values), random):
                found[index] = term(sets, truth, random)
                progress(len(index))
            return np.where(np.isfinite(found), found, np.nan)[:, None]

        names = [name for name in full.prior.names if name not in linear]
        mean = prior_average(
            terms, full.prior, names, goal, (least, max(budget / 2 / cost, 64)), random
        )
        return Estimate(float(mean.value[0]), float(mean.error[0]))

    def gain(sets: DataSets, truth: Values, random: Random) -> Array:
        given = Batch(full, sets, linear, integrate_noise=False).at_values(truth)
        return given - quick(sets, truth, random)

    parts = [average(gain, quick.cost, 0.5 * accuracy, 512)]
    exact = ManyEvidences(replace(task, accuracy=EVIDENCE_ACCURACY), progress)
    best = quick
    if not exact.is_batched:
        best = careful = Approximation(task.model, is_careful=True)
        parts.append(
            average(lambda *own: quick(*own) - careful(*own), careful.cost, 0.3 * accuracy, 128)
        )
    spare = (0.92 * accuracy) ** 2 - sum(part.error**2 for part in parts)
    parts.append(_excess(best, exact, full, np.sqrt(max(spare, accuracy**2 / 4)), budget, random))
    return Estimate(sum(part.value for part in parts), math.hypot(*(part.error for part in parts)))


def _excess(
    approximate: Term, exact: ManyEvidences, full: Model, goal: float, budget: float, random: Random
) -> Estimate:
    """The mean by which an approximation exceeds the engine's ln Z."""
    count = 128 if exact.is_batched and 128 * exact.cost < budget / 4 else _FEWEST_CHECKS
    misses, errors = np.zeros((2, 0))
    while True:
        for _, truth, sets in simulated(full, prior_values(full, count, random), random):
            logs, own_errors = exact(sets)
            miss = approximate(sets, truth, random) - logs
            # Where the engine found nothing, only the approximation is left, and it is in doubt.
            misses = np.append(misses, np.where(np.isfinite(miss), miss, 0))
            errors = np.append(errors, np.where(np.isfinite(miss), own_errors, 1))
        # Allowing for one miss of a whole nat, of a kind too rare to have been seen.
        scatter = np.sqrt(misses.var(ddof=1) / len(misses) + 1 / len(misses) ** 2)
        if (len(misses) >= _LEAST_CHECKS and scatter <= goal) or exact.spent > budget:
            bias = np.mean(np.minimum(errors**2 / 2, errors))
            return Estimate(float(misses.mean()), float(np.hypot(scatter, bias)))


def simulated(
    model: Model, values: Values, random: Random
) -> Iterator[tuple[Array, Values, DataSets]]:
    """A data set for each point that can give one, a few at a time: its index, values and rows."""
    count = count_points(values)
    usable = np.flatnonzero(is_defined(model, values, count))
    for some in slices(len(usable), max(_CELLS // model.rows, 2)):
        truth = take(values, usable[some])
        sets = replicates(model, truth, some.stop - some.start, random)
        if (finite := np.flatnonzero(sets.is_finite)).size:
            yield usable[some][finite], take(truth, finite), sets[finite]
