"""Gradients and curvatures by finite differences, for a likelihood that offers no better."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from occamflow.arrays import IMPOSSIBLE, Array

_ROUNDING = 1e-11  # a relative change of ln L that may be no change at all
_HUGE = 1e150  # its square is still a number


class Expansion(NamedTuple):
    """The second-order Taylor expansion of ln L at each of some points."""

    log_likelihood: Array
    gradient: Array  # (points, dimensions)
    curvature: Array  # (points, dimensions, dimensions), positive semidefinite

    def finite(self) -> "Expansion":
        """Set any derivatives that have overflowed to zero, in place, and return the expansion."""
        self.gradient[~(np.abs(self.gradient) < _HUGE)] = 0
        self.curvature[~(np.abs(self.curvature).max((1, 2), initial=0) < _HUGE)] = 0
        return self


# From the indices of some climbers, their points and their spacings, to the expansions there.
Expander = Callable[[Array, Array, Array], Expansion]


def stencil(points: Array, spacings: Array) -> Array:
    """Return each point, a step up each axis, and a step down: (points, 1 + 2 * axes, axes)."""
    offsets = spacings[:, None] * np.eye(points.shape[1])
    return points[:, None] + np.concatenate([0 * offsets[:, :1], offsets, -offsets], axis=1)


def by_differences(
    log_likelihood: Callable[[Array], Array],
    points: Array,
    spacings: Array,
    rough_axes: Sequence[int],
) -> Expansion:
    """Return the expansion by central differences, with only the diagonal of the curvature."""
    count, dimensions = points.shape
    logs = log_likelihood(stencil(points, spacings).reshape(-1, dimensions)).reshape(count, -1)
    return from_stencil(logs, spacings, np.zeros((count, dimensions, dimensions)), rough_axes)


def from_stencil(
    logs: Array, spacings: Array, information: Array, rough_axes: Sequence[int]
) -> Expansion:
    """Return the expansion from ln L on the `stencil`, and from any Fisher information.

    `information` becomes the curvature, and is changed in place.
    """
    dimensions = spacings.shape[1]
    centre = logs[:, :1]
    is_inside = centre > IMPOSSIBLE
    sides = np.array([logs[:, 1 : dimensions + 1], logs[:, dimensions + 1 :]]) - centre
    # Beside a wall, only the other side tells the slope.
    above, below = np.where(is_inside & (sides < IMPOSSIBLE), -sides[::-1], sides)
    if len(rough_axes):
        # On a ledge between steps, a drop on one side is neither a slope nor information.
        is_sloping = (np.abs(sides).min(0) > _ROUNDING) | ~is_inside
        is_sloping |= ~np.isin(np.arange(dimensions), rough_axes)
        information *= is_sloping[:, None] & is_sloping[..., None]
        above, below = above * is_sloping, below * is_sloping
    expansion = Expansion(centre[:, 0], (above - below) / (2 * spacings), information).finite()

    # Fisher's information misses parameters that act through priors, so the true curvature
    # stands in where it is far larger.
    bend = -(above + below)
    observed = np.where(bend > _ROUNDING * np.abs(centre), bend / spacings**2, 0)
    diagonal = np.einsum("pii->pi", information)
    is_missed = is_inside & (observed > 3 * diagonal) & (observed < _HUGE)
    diagonal[is_missed] = observed[is_missed]
    return expansion


def with_observed_curvature(
    expansion: Expansion, log_likelihood: Callable[[Array], Array], points: Array, spacings: Array
) -> Expansion:
    """Raise the curvature to the observed information, in the directions where it is lower."""
    count, dimensions = points.shape
    first, second = np.triu_indices(dimensions)
    identity = np.eye(dimensions)
    offsets = spacings[:, None] * (identity[first] + identity[second])
    corners = points[:, None] + np.array([offsets, -offsets])
    logs = log_likelihood(corners.reshape(-1, dimensions)).reshape(2, count, -1)
    bends = np.empty((count, dimensions, dimensions))
    second_differences = 2 * expansion.log_likelihood[:, None] - logs.sum(0)
    bends[:, first, second] = bends[:, second, first] = second_differences
    along_axes = np.einsum("pii->pi", bends) / 4
    scales = spacings[:, None] * spacings[..., None]
    excess = (bends - along_axes[:, None] - along_axes[..., None]) / 2
    excess -= expansion.curvature * scales
    excess[~(logs > IMPOSSIBLE).all((0, 2)) | ~np.isfinite(excess).all((1, 2))] = 0
    values, vectors = np.linalg.eigh(excess)
    values[values < _ROUNDING * np.abs(expansion.log_likelihood[:, None])] = 0
    raised = expansion.curvature + (vectors * values[:, None]) @ vectors.mT / scales
    return expansion._replace(curvature=raised).finite()


def by_wide_differences(
    log_likelihood: Callable[[Array], Array],
    points: Array,
    heights: Array,
    spacings: Array,
    axes: Array,
    is_diagonal: bool = False,
) -> Expansion:
    """Return the expansion along `axes`, at points where ln L is `heights`, from the fewest calls.

    Where ln L curves upwards, the size of its curvature stands in, so that a step leads uphill and
    away from a saddle (Dauphin and others 2014).
    """
    count, dimensions = points.shape
    size, (first, second) = len(axes), np.triu_indices(0 if is_diagonal else len(axes), 1)
    along = np.eye(dimensions)[axes]
    offsets = spacings[:, None] * np.concatenate([along, along[first] + along[second]])
    ends = points[:, None] + np.array([offsets, -offsets])
    sides = log_likelihood(ends.reshape(-1, dimensions)).reshape(ends.shape[:-1]) - heights[:, None]
    is_inside = sides > IMPOSSIBLE
    # Beside a wall, only the other side tells the slope.
    above, below = np.where(is_inside, sides, -sides[::-1])
    bends = np.nan_to_num(-(above + below), posinf=0, neginf=0)
    across = (bends[:, size:] - bends[:, first] - bends[:, second]) / 2
    is_whole = is_inside.all(0)
    across *= is_whole[:, size:] & is_whole[:, first] & is_whole[:, second]
    matrices = bends[:, :size, None] * np.eye(size)
    matrices[:, first, second] = matrices[:, second, first] = across
    values, vectors = np.linalg.eigh(np.clip(matrices, -_HUGE, _HUGE))

    gradient, curvature = np.zeros(points.shape), np.zeros((count, dimensions, dimensions))
    gradient[:, axes] = (above - below)[:, :size] / 2
    curvature[:, axes[:, None], axes] = vectors * np.abs(values[:, None]) @ vectors.mT
    scales = spacings[:, None] * spacings[..., None]
    return Expansion(heights, gradient / spacings, curvature / scales).finite()
