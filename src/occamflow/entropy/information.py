"""The mutual information of parameters and data, which is the Occam penalty that a model expects.

It is the mean of ln p(D | parameters) - ln Z(D) over simulated data sets, and is estimated by
multilevel Monte Carlo. Thousands of sets take a quick approximation to ln Z. The evidence engine
then measures, on fewer sets, by how much that approximation errs on average. Where the engine is
slow, a more careful approximation forms a level between the two.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from occamflow.arrays import Array, Random, Values, random_stream, slices, take
from occamflow.entropy.approximate import ApproximateEvidence
from occamflow.entropy.averages import prior_average
from occamflow.entropy.hierarchy import Hierarchy
from occamflow.evidence.batch import Batch, ManyEvidences
from occamflow.evidence.engine import Task
from occamflow.evidence.likelihood.base import count_points
from occamflow.evidence.reductions import exact_problem
from occamflow.inference.budget import Progress
from occamflow.model.model import Model
from occamflow.model.simulation import DataSets, is_defined, prior_values, replicates

# What each level may cost at the default accuracy, in the nanoseconds of `Problem.cost`.
BUDGET = 3e10
EVIDENCE_ACCURACY = 0.1  # of each simulated set's evidence. It biases ln Z by at most 0.005
_DEFAULT_ACCURACY = 0.05
_NUMBERS_AT_ONCE = 2**17
_SIMULATION_COST = 60  # of drawing one row, and of its likelihood at the true parameters
_USUAL_CHECKS = 32  # sets that the engine solves, at least
_FEWEST_CHECKS = 8  # even if they cost more than the budget

# Gives a number for each data set, from the sets and the parameters that made them.
Statistic = Callable[[DataSets, Values, Random], Array]


class Estimate(NamedTuple):
    value: float
    error: float


def budget_for(accuracy: float) -> float:
    """Return the work that one level may take, which grows as the accuracy gets finer."""
    return BUDGET * max(_DEFAULT_ACCURACY / accuracy, 1) ** 2


def information(
    task: Task,
    model: Model,
    linear: Sequence[str],
    hierarchy: Hierarchy | None,
    accuracy: float,
    progress: Progress,
) -> Estimate:
    """Estimate the mutual information of a model's parameters and its data.

    `model` is the task's model in its explicit form. The parameters in `linear` count as part of
    the noise, so that what the data tell of them is left out.
    """
    random = random_stream(task.seed, task.model.name, "information")
    budget, quick = budget_for(accuracy), ApproximateEvidence(task.model, hierarchy)
    # These are drawn independently. The Sobol points are kept for the others, which matter more.
    nuisances = hierarchy.effects if hierarchy else linear
    names = [name for name in model.prior.names if name not in nuisances]

    def average(statistic: Statistic, cost: float, goal: float, least: int) -> Estimate:
        def on_simulated_sets(values: Values) -> Array:
            count = count_points(values)
            scores = {
                name: random.standard_normal((count, model.prior.size(name))) for name in nuisances
            }
            results = np.full(count, np.nan)
            for index, truth, sets in simulated(model, model.prior.values(scores, values), random):
                results[index] = statistic(sets, truth, random)
                progress(len(index))
            return np.where(np.isfinite(results), results, np.nan)[:, None]

        points = (least, max(budget / 2 / cost, 64))
        mean = prior_average(on_simulated_sets, model.prior, names, goal, points, random)
        return Estimate(float(mean.value[0]), float(mean.error[0]))

    def occam_penalty(sets: DataSets, truth: Values, random: Random) -> Array:
        batch = (
            hierarchy.batch(sets)
            if hierarchy
            else Batch(model, sets, linear, integrate_noise=False)
        )
        return batch.at_values(truth) - quick(sets, truth, random)

    levels = [average(occam_penalty, quick.cost, (0.6 if hierarchy else 0.5) * accuracy, 512)]
    if hierarchy:
        cost = hierarchy.cost + _SIMULATION_COST * model.rows
        cost += sum(model.prior[name].family.quantile_cost for name in model.prior.axes(nuisances))
        levels.append(average(hierarchy.information_on_effects, cost, 0.4 * accuracy, 512))
    engine = ManyEvidences(replace(task, accuracy=EVIDENCE_ACCURACY), progress)
    best = quick
    if not engine.is_batched:
        best = careful = ApproximateEvidence(task.model, hierarchy, is_careful=True)

        def quick_excess(sets: DataSets, truth: Values, random: Random) -> Array:
            return quick(sets, truth, random) - careful(sets, truth, random)

        levels.append(average(quick_excess, careful.cost, 0.3 * accuracy, 128))
    spare_variance = (0.92 * accuracy) ** 2 - sum(level.error**2 for level in levels)
    goal = np.sqrt(max(spare_variance, accuracy**2 / 4))
    if hierarchy:
        # The engine counts each point at the cost of a likelihood with all its effects given.
        budget *= min(exact_problem(model).cost / hierarchy.cost, 1)
    levels.append(_mean_excess(best, engine, model, goal, budget, random))
    values, errors = zip(*levels, strict=True)
    return Estimate(sum(values), math.hypot(*errors))


def _mean_excess(
    approximate: Statistic,
    engine: ManyEvidences,
    model: Model,
    goal: float,
    budget: float,
    random: Random,
) -> Estimate:
    """Estimate the mean by which an approximation exceeds the engine's ln Z."""
    count = 128 if engine.is_batched and 128 * engine.cost < budget / 4 else _FEWEST_CHECKS
    excesses, errors = np.zeros((2, 0))
    while True:
        for _, truth, sets in simulated(model, prior_values(model, count, random), random):
            logs, engine_errors = engine(sets)
            excess = approximate(sets, truth, random) - logs
            # Where the engine found nothing, only the approximation is left, and it is in doubt.
            excesses = np.append(excesses, np.where(np.isfinite(excess), excess, 0))
            errors = np.append(errors, np.where(np.isfinite(excess), engine_errors, 1))
        # The second term allows for one miss of a whole nat, of a kind too rare to have been seen.
        scatter = np.sqrt(excesses.var(ddof=1) / len(excesses) + 1 / len(excesses) ** 2)
        if (len(excesses) >= _USUAL_CHECKS and scatter <= goal) or engine.spent > budget:
            bias = np.mean(np.minimum(errors**2 / 2, errors))
            return Estimate(float(excesses.mean()), float(np.hypot(scatter, bias)))


def simulated(
    model: Model, values: Values, random: Random
) -> Iterator[tuple[Array, Values, DataSets]]:
    """Simulate a data set at each point that can give a finite one, a few points at a time.

    Yields the indices of the points, their values, and the sets.
    """
    usable = np.flatnonzero(is_defined(model, values, count_points(values)))
    for block in slices(len(usable), max(_NUMBERS_AT_ONCE // model.rows, 2)):
        truth = take(values, usable[block])
        sets = replicates(model, truth, block.stop - block.start, random)
        if (finite := np.flatnonzero(sets.is_finite)).size:
            yield usable[block][finite], take(truth, finite), sets[finite]
