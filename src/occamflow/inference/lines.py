"""Scans along each axis through a mode, in search of other peaks."""

from collections.abc import Collection

import numpy as np

from occamflow.arrays import Array
from occamflow.inference import settings
from occamflow.inference.modes import Modes
from occamflow.inference.problem import Problem, log_standard_normal

_NODES = 40  # to begin with; a line that wiggles gets more
_MOST_NODES = 3000
_NEARBY = np.outer([-1, 1], [3, 5, 8, 14, 25]).ravel()  # more nodes, in sds from the mode
_LOW_PEAKS = 2  # of each line are climbed however low, as they may be the flanks of high modes
_RIPPLE = 0.05  # in ln L: a lower bump is no peak


def peaks_along_axes(problem: Problem, modes: Modes, filtered: Collection[int]) -> Array:
    """Return starts for optimisers: the local maxima on the lines through these modes.

    Along the `filtered` axes, which a matched filter has covered, only high peaks are of interest.
    """
    peaks = []
    axes, nodes = np.arange(problem.dimensions), _NODES
    while len(axes):
        points, logs, is_in_mode = _lines(problem, modes, axes, nodes)
        heights = logs + log_standard_normal(points.reshape(logs.size, -1)).reshape(logs.shape)
        is_open = ~np.isin(axes, list(filtered))[:, None]
        is_bump = _is_peak(logs, _RIPPLE) & ~is_in_mode & is_open
        is_wiggly = (is_bump.sum(-1).max(0) > nodes / 8) & (4 * nodes < _MOST_NODES)
        lowest = np.sort(np.where(is_bump, heights, -np.inf))[..., -_LOW_PEAKS, None]
        is_high = heights > modes.heights.max() - 2 * settings.MATTERS
        is_start = (is_bump & (heights >= lowest)) | (_is_peak(heights, 0) & is_high & ~is_in_mode)
        peaks.append(points[is_start & ~is_wiggly[:, None]])
        axes, nodes = axes[is_wiggly], 4 * nodes
    return np.concatenate(peaks)


def _lines(problem: Problem, modes: Modes, axes: Array, nodes: int) -> tuple[Array, Array, Array]:
    """Return the points by mode, axis and node, ln L at them, and which lie within their mode."""
    centres = modes.centres[:, axes, None]
    sds = 1 / np.linalg.norm(modes.shapes.inverse_roots, axis=1)[:, axes, None]
    fractions = np.linspace(0, 1, nodes)[:, None].repeat(len(axes), axis=1)
    grid = problem.between_landmarks(fractions, axes).T + 0 * centres
    along = np.sort(np.concatenate([grid, centres, centres + sds * _NEARBY], axis=-1))
    is_moved = np.eye(problem.dimensions, dtype=bool)[axes, None]
    points = np.where(is_moved, along[..., None], modes.centres[:, None, None])
    logs = problem.log_likelihood(points.reshape(along.size, -1)).reshape(along.shape)
    return points, logs, np.abs(along - centres) < 2 * sds


def _is_peak(logs: Array, ripple: float) -> Array:
    """Return whether each node is as high as both neighbours, and above one of them by `ripple`."""
    left, here, right = logs[..., :-2], logs[..., 1:-1], logs[..., 2:]
    is_peak = np.zeros(logs.shape, dtype=bool)
    is_peak[..., 1:-1] = (here > left) & (here >= right) & (here > np.minimum(left, right) + ripple)
    if ripple:
        # The top of a step is no peak: the line must come down again on both sides.
        before, after = (np.minimum.accumulate(side, -1) for side in (logs, logs[..., ::-1]))
        is_peak &= logs > np.maximum(before, after[..., ::-1]) + ripple
    return is_peak
