"""The posterior of each Gaussian process that the evidence has integrated out.

For each draw of the parameters, a process has the usual conditional mean k' C^-1 r and variance
k(t, t) - k' C^-1 k, where r holds the residuals and C is the whole covariance of the noise. These
are combined over the draws by the law of total variance.
"""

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
_FEWEST_DRAWS, _MOST_DRAWS = 4, 400  # the fewest also give the conditional variance
_PAIRS_AT_ONCE = 2**17


class ProcessPosterior(NamedTuple):
    """One process: its mean at some rows, and its mean and sd on a grid for each of some groups."""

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
    """Return the mean residual at these rows, and the posterior of each process in the noise."""
    covariance, size = observation.covariance, observation.data.rows
    assert covariance is not None
    pairs = len(covariance.processes) * size * (_POINTS + len(rows)) + covariance.cost(1) / 3
    count = int(np.clip(_PAIRS / pairs, _FEWEST_DRAWS, _MOST_DRAWS))
    draws = take(draws, slice(None, None, max(count_points(draws) // count, 1)))
    residuals = observation.y - curves_at_rows(observation, draws, np.arange(size))
    weights = covariance.solve(residuals, draws)
    posteriors = [
        _posterior(process, observation, draws, weights, rows) for process in covariance.processes
    ]
    return residuals.mean(0)[rows], posteriors


def _posterior(
    process: Process, observation: Observation, draws: Values, weights: Array, rows: Array
) -> ProcessPosterior:
    """Return one process's posterior. `weights` holds C^-1 r for each draw."""
    assert observation.covariance is not None
    (arguments,) = Arguments([process], observation.data)(draws)
    arguments = [np.broadcast_to(argument, weights.shape) for argument in arguments]
    # A process's first three arguments are its sd, its time and its group.
    times, groups = arguments[1].mean(0), arguments[2][0]
    grid, nearest = _grid(times, groups)
    at_rows, means, variances = list[Array](), list[Array](), list[Array]()
    for draw, weight in enumerate(weights):
        of_data = [argument[draw] for argument in arguments]
        of_grid = [argument[nearest] for argument in of_data]
        of_grid[1] = grid
        of_rows = [argument[rows] for argument in of_data]
        for results, places in ((at_rows, of_rows), (means, of_grid)):
            blocks = _between(process, places, of_data)
            results.append(np.hstack([block @ weight for block in blocks]))
        if draw < _FEWEST_DRAWS:
            factor = observation.covariance.at(take(draws, slice(draw, draw + 1)))
            explained = (factor.whiten(block) for block in _between(process, of_grid, of_data))
            variances.append(of_grid[0] ** 2 - np.hstack([np.vecdot(x, x) for x in explained]))
    sd = np.sqrt(np.maximum(np.mean(variances, 0), 0) + np.var(means, 0))
    by_row = times[rows], groups[rows], np.mean(at_rows, 0)
    return ProcessPosterior(*by_row, grid, groups[nearest], np.mean(means, 0), sd)


def _grid(times: Array, groups: Array) -> tuple[Array, Array]:
    """Return even times across each of the first groups, and that group's next row after each."""
    shown = np.unique(groups)[:_MOST_GROUPS]
    grids, nearest = [], []
    for group, share in zip(shown, np.array_split(np.arange(_POINTS), len(shown)), strict=True):
        rows = np.flatnonzero(groups == group)
        rows = rows[times[rows].argsort()]
        grids.append(np.linspace(times[rows[0]], times[rows[-1]], len(share)))
        nearest.append(rows[np.searchsorted(times[rows], grids[-1])])
    return np.concatenate(grids), np.concatenate(nearest)


def _between(process: Process, places: Sequence[Array], rows: Sequence[Array]) -> Iterator[Array]:
    """Yield the process's covariance between some places and all rows, in blocks of places."""
    for block in slices(len(places[0]), _PAIRS_AT_ONCE // len(rows[0])):
        yield process.between([argument[block] for argument in places], rows)
