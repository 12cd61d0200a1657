"""The evidence of a mixture, as a sum over the ways to allocate its rows to its components.

Given an allocation, the weights integrate to a Dirichlet-multinomial probability, and each
component to the evidence of its own rows. So Z is the sum of that product over all allocations.
This applies to the mixtures that `Components` recognises.

The rows are taken one at a time, and the allocations are thinned without bias when they grow too
many (the particle filter of Fearnhead and Clifford 2003). There are no modes to find, so spare
components, which give a sampler countless modes, cost little. The work grows steeply with the rows.
"""

from typing import NamedTuple

import numpy as np

from occamflow.arrays import Array, Random, log_sum_exp, normalised, resample
from occamflow.evidence.likelihood.levels import ConjugateLevel
from occamflow.evidence.mixtures.components import Components
from occamflow.evidence.problem import ModelProblem
from occamflow.inference import settings
from occamflow.inference.integral import ALLOCATIONS, SKETCH, Integral
from occamflow.inference.weights import relative_error

_RUNS = 8  # independent ones, whose scatter gives the error
_FIRST_KEPT, _MOST_KEPT = 256, 2**16  # allocations that a run keeps
_FEWEST_COMPONENTS = 3  # two have so few modes that sampling is quicker
_PILOT_SHARE, _SHARE = 0.15, 0.7  # of the budget
# The work of one row in a run, of one way to extend an allocation, and of each of its width nodes.
_ROW_WORK, _EXTENSION_WORK, _NODE_WORK = 1.5e5, 100, 8.0
_GOLDEN = (np.sqrt(5) - 1) / 2


class _Run(NamedTuple):
    """One estimate of ln Z, and the weighted allocations that it ended with."""

    log_value: float
    sums: Array  # of the rows in each component: (statistics, allocations, components)
    counts: Array  # (allocations, components)
    weights: Array


def by_allocation(problem: ModelProblem, accuracy: float, random: Random) -> Integral | None:
    """Sum over allocations, keeping more of them until the error is small enough.

    Returns None unless the model is such a mixture and the budget allows a trustworthy sum.
    """
    components, rows = Components.of(problem.model), problem.model.rows
    if components is None or len(components) < _FEWEST_COMPONENTS or not rows:
        return None
    (observation,) = problem.model.observations
    relative_cost = components.levels[0].pair_cost / ConjugateLevel.pair_cost
    nodes = len(components.widths.values) * relative_cost
    work_per_kept = _RUNS * rows * len(components) * (_EXTENSION_WORK + _NODE_WORK * nodes)
    if work_per_kept * _FIRST_KEPT + _RUNS * rows * _ROW_WORK > _PILOT_SHARE * problem.budget.left:
        return None
    work_left, kept = problem.budget.allowance(_SHARE), _FIRST_KEPT
    while True:
        runs = [_run(components, observation.y, kept, random) for _ in range(_RUNS)]
        problem.spend(_RUNS * kept, work_per_kept * kept + _RUNS * rows * _ROW_WORK)
        logs = np.array([run.log_value for run in runs])
        error, affordable = relative_error(logs), min(work_left() / work_per_kept, _MOST_KEPT)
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

    value = float(log_sum_exp(logs)) - np.log(_RUNS) + observation.log_jacobian
    return Integral(value, error, ALLOCATIONS, draw, draw(SKETCH, random))


def _run(components: Components, y: Array, kept: int, random: Random) -> _Run:
    """Run the particle filter once, keeping at most `kept` allocations after each row.

    Allocations share most of their sets of rows. So `sums` and `logs` are a table of the statistics
    and log evidences of the distinct sets, and `sets` (allocations, components) indexes it.
    """
    size, statistics = len(components), components.levels[0].statistics
    statistics = np.vstack([statistics, np.ones(len(y))])  # the last counts the rows
    sums = np.zeros((len(statistics), 1))
    logs = components.log_evidences(sums[:-1])
    sets, weights, log_value = np.zeros((1, size), int), np.ones(1), 0.0
    # In golden-ratio order the first rows already cover the range, so late ones bring little news.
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
        prior_weights = (components.shape + sums[-1, joined]) * np.where(
            place < filled[parent], 1, size - filled[parent]
        )
        # A shared width is averaged over its posterior, given the rows allocated so far.
        shared = logs[sets].sum(1) + components.log_shared_weights
        shared -= log_sum_exp(shared)[:, None]
        gains = log_sum_exp(shared[parent] + (grown_logs - logs)[joined])
        gains += np.log(weights[parent] * prior_weights / (size * components.shape + seen))
        log_value += float(log_sum_exp(gains))

        chosen, weights = _thinned(normalised(gains), kept, random)
        sets = sets[parent[chosen]]
        sets[np.arange(len(chosen)), place[chosen]] += len(used)
        sums, logs = np.hstack([sums, grown]), np.vstack([logs, grown_logs])
    return _Run(log_value, sums[:-1, sets], sums[-1, sets], weights)


def _thinned(weights: Array, most: int, random: Random) -> tuple[Array, Array]:
    """Keep about `most` of the weights, and return their indices and unbiased new weights.

    Those above a threshold all stay as they are. The others are resampled systematically, and
    raised to the threshold.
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
