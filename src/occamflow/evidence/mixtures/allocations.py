"""The evidence of a mixture, as a sum over the ways to allocate its rows to its components.

The rows are taken one at a time, and the allocations are thinned without bias when they grow too
many (Fearnhead and Clifford 2003). There are no modes to find, so spare components, which give a
sampler countless modes, cost little. The work grows steeply with the rows.
"""

from typing import NamedTuple

import numpy as np

from occamflow.arrays import Array, Random, log_sum_exp, normalised, resample
from occamflow.evidence.mixtures.components import Components
from occamflow.evidence.problem import ModelProblem
from occamflow.inference import settings
from occamflow.inference.integral import ALLOCATIONS, SKETCH, Integral
from occamflow.inference.weights import relative_error

_RUNS = 8  # whose scatter is the error
_FIRST_KEPT, _MOST_KEPT = 256, 2**16  # allocations in a run
_FEWEST_COMPONENTS = 3  # two have so few modes that sampling is quicker
_PILOT_SHARE, _SHARE = 0.15, 0.7  # of the budget
_ROW_WORK, _NODE_WORK = 1.5e5, 8.0  # as `Problem.cost`
_GOLDEN = (np.sqrt(5) - 1) / 2


class _Run(NamedTuple):
    log_value: float
    sums: Array  # of the rows in each component: (statistics, allocations, components)
    counts: Array  # (allocations, components)
    weights: Array


def by_allocation(problem: ModelProblem, accuracy: float, random: Random) -> Integral | None:
    """Nothing unless the model is such a mixture, and the budget allows a trustworthy sum."""
    components, rows = Components.of(problem.model), problem.model.rows
    if components is None or len(components) < _FEWEST_COMPONENTS or not rows:
        return None
    nodes = len(components.widths.values) * components.levels[0].pair_cost / 25
    each = _RUNS * rows * len(components) * (100 + _NODE_WORK * nodes)  # for one allocation kept
    if each * _FIRST_KEPT + _RUNS * rows * _ROW_WORK > _PILOT_SHARE * problem.budget.left:
        return None
    work_left, kept = problem.budget.allowance(_SHARE), _FIRST_KEPT
    while True:
        runs = [
            _run(components, problem.model.observations[0].y, kept, random) for _ in range(_RUNS)
        ]
        problem.spend(_RUNS * kept, each * kept + _RUNS * rows * _ROW_WORK)
        logs = np.array([run.log_value for run in runs])
        error, affordable = relative_error(logs), min(work_left() / each, _MOST_KEPT)
        if not error > settings.GOAL * accuracy or affordable < 2 * kept:
            break
        wanted = kept * max((error / (settings.GOAL * accuracy)) ** 2, 2)
        # The next batch is the last, unless it leaves enough for a much larger one.
        kept = int(8 * kept if 32 * kept < min(wanted, affordable) else min(wanted, affordable))
    if not error < max(2 * settings.DOUBT, accuracy):
        return None
    weights = np.concatenate(
        [share * run.weights for share, run in zip(normalised(logs), runs, strict=True)]
    )
    sums = np.concatenate([run.sums for run in runs], axis=1)
    counts = np.concatenate([run.counts for run in runs])

    def draw(count: int, random: Random) -> Array:
        chosen = resample(weights, count, random)
        return problem.points_of(components.draw(sums[:, chosen], counts[chosen], random))

    value = float(log_sum_exp(logs)) - np.log(_RUNS) + problem.model.observations[0].log_jacobian
    return Integral(value, error, ALLOCATIONS, draw, draw(SKETCH, random))


def _run(components: Components, y: Array, kept: int, random: Random) -> _Run:
    """Allocations share most of their sets of rows, so each holds only indices into a table."""
    size, statistics = len(components), components.levels[0].statistics
    statistics = np.vstack([statistics, np.ones(len(y))])  # the last counts the rows
    sums = np.zeros((len(statistics), 1))
    logs = components.log_evidences(sums[:-1])
    sets, weights, log_value = np.zeros((1, size), int), np.ones(1), 0.0
    # Every beginning of this order covers the whole range, so late rows bring little news.
    order = np.argsort(y)[np.argsort((np.arange(len(y)) * _GOLDEN + random.random()) % 1)]
    for seen, row in enumerate(order):
        used, places = np.unique(sets, return_inverse=True)
        sets, sums, logs = places.reshape(sets.shape), sums[:, used], logs[used]
        grown = sums + statistics[:, [row]]
        grown_logs = components.log_evidences(grown[:-1])

        # Empty components are alike, so the first of them stands for them all.
        filled = (sums[-1, sets] > 0).sum(1)
        parent, place = np.nonzero(np.arange(size) <= filled[:, None])
        joined = sets[parent, place]
        choices = (components.shape + sums[-1, joined]) * np.where(
            place < filled[parent], 1, size - filled[parent]
        )
        shared = logs[sets].sum(1) + components.log_shared_weights
        shared -= log_sum_exp(shared)[:, None]
        gains = log_sum_exp(shared[parent] + (grown_logs - logs)[joined])
        gains += np.log(weights[parent] * choices / (size * components.shape + seen))
        log_value += float(log_sum_exp(gains))

        chosen, weights = _thinned(normalised(gains), kept, random)
        sets = sets[parent[chosen]]
        sets[np.arange(len(chosen)), place[chosen]] += len(used)
        sums, logs = np.hstack([sums, grown]), np.vstack([logs, grown_logs])
    return _Run(log_value, sums[:-1, sets], sums[-1, sets], weights)


def _thinned(weights: Array, most: int, random: Random) -> tuple[Array, Array]:
    """Some of the weights' indices, with new weights whose expectation is the old ones.

    Those above a threshold all stay. The others are drawn evenly, and raised to it.
    """
    if np.count_nonzero(weights) <= most:
        return np.flatnonzero(weights), weights[weights > 0]
    rising = np.sort(weights)
    # The threshold that would leave `most`, if all above each of the largest weights stayed.
    thresholds = rising.cumsum()[-most:] / np.arange(1, most + 1)
    threshold = thresholds[np.flatnonzero(thresholds >= rising[-most:]).max()]
    marks = np.floor(np.minimum(weights / threshold, 1).cumsum() + random.random())
    chosen = np.flatnonzero(np.diff(marks, prepend=0))
    return chosen, np.maximum(weights[chosen], threshold)
