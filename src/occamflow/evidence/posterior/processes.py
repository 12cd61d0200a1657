"""The posterior of each Gaussian process that the evidence has integrated out."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from occamflow.arrays import Array, Values, slices, take
from occamflow.evidence.likelihood.base import count_points
from occamflow.evidence.posterior.prediction import curves_at_rows
from occamflow.model.noise.solvers import Arguments
from occamflow.model.noise.terms import Process
from occamflow.model.observation import Observation

_POINTS = 600  # of the grid, which the first groups share
_MOST_GROUPS = 5
_PAIRS = 1e8  # of a point or stored row with a row of the data, over all the draws
_FEWEST_DRAWS, _MOST_DRAWS = 4, 400  # of which the first few also give the spread about the mean
_PAIRS_AT_ONCE = 2**17


class ProcessPosterior(NamedTuple):
    """Of one process: at some rows of the data, and on a grid of times for each of some groups."""

    row_time: Array
    row_group: Array
    row_mean: Array
    time: Array
    group: Array
    mean: Array
    sd: Array


def process_posteriors(
    observation: Observation, draws: Values, rows: Array
) -> tuple[Array, list[ProcessPosterior]]:
    """What the mean leaves of these rows, and each process of the statement's covariance."""
    covariance, size = observation.covariance, observation.data.rows
    assert covariance is not None
    pairs = len(covariance.processes) * size * (_POINTS + len(rows)) + covariance.cost(1) / 3
    count = int(np.clip(_PAIRS / pairs, _FEWEST_DRAWS, _MOST_DRAWS))
    draws = take(draws, slice(None, None, max(count_points(draws) // count, 1)))
    residuals = observation.y - curves_at_rows(observation, draws, np.arange(size))
    weights = covariance.solve(residuals, draws)
    found = [_posterior(own, observation, draws, weights, rows) for own in covariance.processes]
    return residuals.mean(0)[rows], found


def _posterior(
    process: Process, observation: Observation, draws: Values, weights: Array, rows: Array
) -> ProcessPosterior:
    """`weights` are each draw's residuals, times the inverse of its covariance."""
    assert observation.covariance is not None
    (arguments,) = Arguments([process], observation.data)(draws)
    arguments = [np.broadcast_to(own, weights.shape) for own in arguments]
    times, groups = arguments[1].mean(0), arguments[2][0]
    grid, nearest = _grid(times, groups)
    at_rows, means, variances = list[Array](), list[Array](), list[Array]()
    for draw, weight in enumerate(weights):
        of_data = [own[draw] for own in arguments]
        of_grid = [own[nearest] for own in of_data]
        of_grid[1] = grid
        for found, places in ((at_rows, [own[rows] for own in of_data]), (means, of_grid)):
            found.append(np.hstack([own @ weight for own in _between(process, places, of_data)]))
        if draw < _FEWEST_DRAWS:
            factor = observation.covariance.at(take(draws, slice(draw, draw + 1)))
            explained = (factor.whiten(own) for own in _between(process, of_grid, of_data))
            variances.append(of_grid[0] ** 2 - np.hstack([np.vecdot(x, x) for x in explained]))
    sd = np.sqrt(np.maximum(np.mean(variances, 0), 0) + np.var(means, 0))
    by_row = times[rows], groups[rows], np.mean(at_rows, 0)
    return ProcessPosterior(*by_row, grid, groups[nearest], np.mean(means, 0), sd)


def _grid(times: Array, groups: Array) -> tuple[Array, Array]:
    """Even times across each of the first groups, and the next row in that group to each."""
    shown = np.unique(groups)[:_MOST_GROUPS]
    grids, nearest = [], []
    for group, some in zip(shown, np.array_split(np.arange(_POINTS), len(shown)), strict=True):
        rows = np.flatnonzero(groups == group)
        rows = rows[times[rows].argsort()]
        grids.append(np.linspace(times[rows[0]], times[rows[-1]], len(some)))
        nearest.append(rows[np.searchsorted(times[rows], grids[-1])])
    return np.concatenate(grids), np.concatenate(nearest)


def _between(process: Process, places: Sequence[Array], rows: Sequence[Array]) -> Iterator[Array]:
    """The covariance of the process at some places with that at all rows, in blocks of places."""
    for some in slices(len(places[0]), _PAIRS_AT_ONCE // len(rows[0])):
        yield process.between([own[some] for own in places], rows)
