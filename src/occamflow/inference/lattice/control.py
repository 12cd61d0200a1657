"""Control variates, which take out the error that a small lattice makes on a nearly normal hill.

The posterior is fitted by a Gram-Charlier series: its peak's Gaussian times a polynomial. The
integral of that is known, so the lattice is needed only for what the series leaves over.
"""

import math
from functools import lru_cache
from itertools import combinations_with_replacement

import numpy as np
from numpy.polynomial.hermite_e import hermevander

from occamflow.arrays import LOG_ROOT_TWO_PI, Array
from occamflow.inference.lattice.parabolas import squares
from occamflow.inference.lattice.peaks import Peaks

_DEGREE = 4
_NORMS = np.sqrt([math.factorial(degree) for degree in range(_DEGREE + 1)])
_RIDGE = 1e-3  # keeps the fit tame in directions that few nodes reach


def controlled(weights: Array, scores: Array, log_cells: Array, peak: Peaks) -> Array:
    """Return each shift's estimate of the integral, with the series as its control variate.

    `weights` are (nodes, shifts), and add up over the nodes to the plain estimates. A node lies at
    `scores`, (dimensions, nodes, shifts), and stands for the volume exp(`log_cells`). The series
    for each shift is fitted to the other shifts alone, so that its estimate stays unbiased.
    """
    centre, root = peak.centres[:, 0, 0, 0], peak.roots[:, :, 0, 0, 0]
    steps = np.tensordot(np.linalg.inv(root), scores.mT - centre[:, None, None], 1)
    log_normal = -squares(steps) / 2 - len(centre) * LOG_ROOT_TWO_PI - peak.log_volumes[0, 0, 0]
    terms = np.exp(log_normal + log_cells.T)[..., None]
    for along_axis, degrees in zip(steps, _degrees(len(centre)), strict=True):
        terms = terms * (hermevander(along_axis, _DEGREE) / _NORMS)[..., degrees]

    products, targets = terms.mT @ terms, np.vecmat(weights.T, terms)
    whole = products.sum(0)
    whole[1:, 1:] += _RIDGE * whole[0, 0] * np.eye(len(whole) - 1)
    series = np.linalg.solve(whole - products, (targets.sum(0) - targets)[..., None])[..., 0]
    # Every Hermite polynomial but the first integrates to zero.
    return weights.sum(0) - np.vecdot(terms.sum(1), series) + series[:, 0]


@lru_cache
def _degrees(dimensions: int) -> Array:
    """Return the degrees of the series' terms, (axes, terms): all the cubics, and pure quartics."""
    factors = np.eye(dimensions, dimensions + 1, 1, dtype=int)
    cubics = combinations_with_replacement(range(dimensions + 1), 3)
    return np.hstack([factors[:, list(cubics)].sum(-1), _DEGREE * factors[:, 1:]])
