"""Integrals over a whole prior, on grids that are made finer wherever the mass is."""

import itertools

import numpy as np
from scipy import special

from benchmarks.generated.problems import Answer

# Cells within this many nats of the best are halved: at first, at the second step, and so on.
# The first grid must be fine enough that no peak loses as much as the first margin between points.
MARGINS = (35, 16, 11, 10, 10, 10, 10, 10)
TOLERANCE = 0.003
# No answer claims better than this, as the quadratures inside an integrand are not refined.
LEAST_UNCERTAINTY = 0.001
CHUNK = 256  # points at a time, which keeps an array of points by rows in the cache


def spaced(low, high, step):
    """Evenly spaced edges from `low` to `high`, at most `step` apart."""
    return np.linspace(low, high, int(np.ceil((high - low) / step)) + 1)


def cells(*edges):
    """The grid with these edges on each axis. Its shape is (centre or size, cells, axes)."""
    centres = np.meshgrid(*((axis[1:] + axis[:-1]) / 2 for axis in edges))
    sizes = np.meshgrid(*map(np.diff, edges))
    return np.array([centres, sizes]).reshape(2, len(edges), -1).transpose(0, 2, 1)


def graded_cells(edges, others):
    """A grid whose other axes have the edges `others(value)` at each value on the first axis."""
    slabs = (np.array(pair) for pair in itertools.pairwise(edges))
    return np.concatenate([cells(slab, *others(slab.mean())) for slab in slabs], axis=1)


def in_chunks(function, *columns):
    starts = range(0, len(columns[0]), CHUNK)
    return np.concatenate([function(*(c[i : i + CHUNK] for c in columns)) for i in starts])


def integrate(log_integrand, grid):
    """The midpoint rule, with the cells that matter halved until the result settles.

    `log_integrand` takes one array for each axis. The uncertainty is the last change.
    """
    centres, sizes = grid
    corners = np.array(list(itertools.product((-0.25, 0.25), repeat=centres.shape[1])))
    settled, estimates = -np.inf, []
    for margin in MARGINS:
        log_masses = in_chunks(log_integrand, *centres.T) + np.log(sizes).sum(1)
        estimates.append(np.logaddexp(settled, special.logsumexp(log_masses)))
        if len(estimates) > 2 and abs(estimates[-1] - estimates[-2]) < TOLERANCE:
            break
        matters = log_masses > log_masses.max() - margin
        settled = special.logsumexp(np.append(log_masses[~matters], settled))
        centres = np.concatenate([centres[matters] + c * sizes[matters] for c in corners])
        sizes = np.tile(sizes[matters] / 2, (len(corners), 1))
    return answer_of(estimates[-1], abs(estimates[-1] - estimates[-2]))


def answer_of(log_evidence, uncertainty=0):
    return Answer(float(log_evidence), float(max(uncertainty, LEAST_UNCERTAINTY)))
