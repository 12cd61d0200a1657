"""Fitting a Gaussian to the values of a log density on a small stencil, for many at once.

Vectors and matrices lie along the first axes of an array, and the batch along the last.
"""

from functools import lru_cache

import numpy as np

from occamflow.arrays import IMPOSSIBLE, Array

MOST_NARROWING, _MOST_WIDENING = 100.0, 4.0  # of a Gaussian's sds in one fit


@lru_cache
def stencil(size: int) -> Array:
    """Return the origin, a unit step along each axis and between each pair, and their opposites."""
    axes = np.eye(size)
    rows, columns = np.tril_indices(size, -1)
    steps = np.vstack([axes, (axes[rows] + axes[columns]) / np.sqrt(2)])
    return np.vstack([np.zeros(size), steps, -steps]).T


def fit_gaussian(root: Array, logs: Array, spacing: float) -> tuple[Array, Array]:
    """Fit the values `logs` at the points `spacing * root @ stencil`.

    Returns an upper triangular root of the fitted covariance, and the fitted centre in the
    coordinates of that root. The fit is made proper where the surface is not concave.
    """
    size = len(root)
    rises = _rises(logs, spacing)
    ahead, behind = rises[: len(rises) // 2], rises[len(rises) // 2 :]
    slopes, bends = spacing / 2 * (ahead[:size] - behind[:size]), -(ahead + behind)

    # Cholesky's method on the curvature, which also carries the slopes and the root along.
    fitted, lower, first_pair = root.copy(), np.empty(root.shape), size
    for row in range(size):
        # Where the surface bends upwards, the size of the bend still gives the scale.
        pivot = np.maximum(np.abs(bends[row]), _MOST_WIDENING**-2)
        if row:
            entries = lower[row, :row]
            for column in range(row):
                mixed = bends[first_pair + column] - (bends[row] + bends[column]) / 2
                mixed -= (entries[:column] * lower[column, :column]).sum(0)
                entries[column] = mixed / lower[column, column]
            first_pair, explained = first_pair + row, squares(entries)
            # At a saddle the correlations are cut down, since they would narrow all later axes.
            is_saddle = explained >= pivot
            entries *= np.sqrt(pivot / np.where(is_saddle, 2 * explained, pivot))
            pivot = np.where(is_saddle, pivot / 2, pivot - explained)
            pivot = np.maximum(pivot, _MOST_WIDENING**-2)
            slopes[row] -= (entries * slopes[:row]).sum(0)
            fitted[:, row] -= (entries * fitted[:, :row]).sum(1)
        lower[row, row] = np.sqrt(pivot)
        slopes[row] /= lower[row, row]
        fitted[:, row] /= lower[row, row]
    return fitted, slopes


def times(roots: Array, vectors: Array) -> Array:
    """Multiply upper triangular matrices by vectors."""
    product = roots[:, -1] * vectors[-1]
    for axis in range(len(vectors) - 1):
        product[: axis + 1] += roots[: axis + 1, axis] * vectors[axis]
    return product


def squares(vectors: Array) -> Array:
    """Return the squared length of each vector."""
    return sum((entry * entry for entry in vectors[1:]), vectors[0] * vectors[0])


def _rises(logs: Array, spacing: float) -> Array:
    """Return the finite changes from the stencil's centre to its other points, over spacing**2."""
    rises = logs[1:] - logs[0]
    if not logs.min() > IMPOSSIBLE:
        # A wall counts as a slope that is steeper than the opposite one.
        is_possible = logs > IMPOSSIBLE
        opposite = np.roll(np.where(is_possible[1:], rises, -10 * spacing**2), len(rises) // 2, 0)
        drops = np.maximum(4 * spacing**2, 4 * np.abs(opposite))
        walls = np.where(is_possible[0], -drops, 4 * spacing**2 * is_possible[1:])
        rises = np.where(is_possible[1:] & is_possible[0], rises, walls)
    rises /= spacing**2
    if rises.min() < -(MOST_NARROWING**2):
        rises = np.maximum(rises, -np.maximum(MOST_NARROWING**2, 4 * rises.max(0)))
    return rises
