"""Finding the peaks of many small posteriors at once, from the values of their likelihoods alone.

Each posterior has a few dimensions and a standard normal prior. They come in a table of cases by
groups, and one evaluation serves all the groups of a case. Those two axes come last in every
array, because NumPy is slow along short ones.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import special

from occamflow.arrays import IMPOSSIBLE, Array
from occamflow.inference import settings
from occamflow.inference.lattice.korobov import unit_lattice
from occamflow.inference.lattice.parabolas import (
    MOST_NARROWING,
    fit_gaussian,
    squares,
    stencil,
    times,
)

# From the indices of some cases, and scores (dimensions, those cases, groups), to ln L.
Integrand = Callable[[Array, Array], Array]

_MOST_ROUNDS = 40
_LONG_STEP = 3.0  # in sds
_STRIDES = np.array([1.0, 0.6, 0.35, 0.2, 0.1, 1.6])[:, None, None]  # as shares of Newton's step
_PROMISING = 0.02  # the share of its way to the best that a case's next step must make good
_SCAN_WIDTH = 1.4  # in the prior's sds, so that a scan also meets a group that lies far out


class Peaks(NamedTuple):
    """Gaussians that stand in for peaks. Each array ends in (peaks, cases, groups)."""

    centres: Array  # (dimensions, ...)
    roots: Array  # (dimensions, dimensions, ...): upper triangular roots of the covariances
    heights: Array  # ln L less half the squared score

    @classmethod
    def spherical(cls, centres: Array, width: float = 1.0) -> "Peaks":
        """Return peaks that are equally wide in all directions, and of no known height."""
        size, *shape = centres.shape
        roots = np.broadcast_to(
            width * np.eye(size).reshape(size, size, 1, 1, 1), (size, size, *shape)
        )
        return cls(centres, roots, np.full(shape, -np.inf))

    @property
    def log_volumes(self) -> Array:
        return np.log(_diagonal(self.roots)).sum(0)

    @property
    def log_masses(self) -> Array:
        return self.heights + self.log_volumes

    def select(self, index: Array | slice | list[int]) -> "Peaks":
        """Return some of the peaks, in every case."""
        return Peaks(*(array[..., index, :, :] for array in self))

    def of_cases(self, index: Array | slice) -> "Peaks":
        """Return all the peaks of some of the cases."""
        return Peaks(*(array[..., index, :] for array in self))

    def joined(self, other: "Peaks") -> "Peaks":
        return Peaks(*(np.concatenate(pair, axis=-3) for pair in zip(self, other, strict=True)))

    def reshaped_like(self, other: "Peaks") -> "Peaks":
        return Peaks(*(array.reshape(like.shape) for array, like in zip(self, other, strict=True)))


class Manner(NamedTuple):
    """How to climb."""

    tolerance: float  # in sds. A climb ends when its steps are shorter
    # In sds, between the points of a parabola. A wide spacing gives a Gaussian that covers a skewed
    # or kinked peak, and a narrow one finds the very top.
    spacing: float = 1.0
    prior_weight: float = 1.0
    widest: float = 1.5  # sd of a Gaussian
    gives_up: bool = False  # on a case with little more to gain, beside its depth below the best
    tries_strides: bool = False  # along a long step, which pays where a parabola takes many points
    rests: bool = False  # a group that has arrived. On a plateau, it would else wander off a cliff


def at_nodes(integrand: Integrand, cases: Array, nodes: Array) -> Array:
    """Return ln L at scores of shape (dimensions, ..., cases, groups)."""
    flat = nodes.reshape(len(nodes), -1, nodes.shape[-1])
    index = cases[None].repeat(flat.shape[1] // len(cases), axis=0).ravel()
    return integrand(index, flat).reshape(nodes.shape[1:])


def spread_scores(dimensions: int, size: int) -> Array:
    """Return at least so many scores, (dimensions, points), spread evenly round the origin."""
    lattice = unit_lattice(dimensions, size)
    cube = (lattice + 0.5 + (1 - lattice.shape[1] % 2) / (2 * size)) % 1
    return _SCAN_WIDTH * special.ndtri(cube)


def scan_for_starts(
    integrand: Integrand, shape: tuple[int, int, int], size: int, count: int
) -> Peaks:
    """Return the `count` highest local maxima among `size` points across the prior.

    `shape` is (dimensions, cases, groups). Where the maxima are fewer, high points fill the list.
    """
    dimensions, cases, _ = shape
    points, neighbours = _scan_points(dimensions, size)
    nodes = np.broadcast_to(points[..., None, None], (*points.shape, *shape[1:]))
    logs = at_nodes(integrand, np.arange(cases), nodes) - 0.5 * (points**2).sum(0)[:, None, None]
    is_peak = logs > IMPOSSIBLE
    for neighbour in neighbours:
        is_peak &= logs >= logs[neighbour]
    # Depths are brought below 1, so that every local maximum comes before any other point.
    depths = np.log1p(np.minimum(np.nan_to_num(logs.max(0) - logs), 1e300)) / 1000
    best = np.argpartition(depths + ~is_peak, count - 1, axis=0)[:count]
    return Peaks.spherical(points[:, best], size ** (-1 / dimensions))


def climb_to_peaks(integrand: Integrand, starts: Peaks, manner: Manner) -> Peaks:
    """Climb by Newton's method with finite differences.

    All the groups of a case take equally many steps, so that the result moves smoothly with it.
    """
    tolerance, spacing, prior_weight, widest, *_ = manner
    size, count, cases, groups = starts.centres.shape
    if not size:
        return starts._replace(heights=integrand(np.arange(cases), starts.centres[:, 0])[None])
    # Peaks and cases share one axis of climbers, from which those that have arrived are dropped.
    arrived = Peaks(*(np.empty((*array.shape[:-3], count * cases, groups)) for array in starts))
    here, root, _ = starts.reshaped_like(arrived)
    best, best_height = here, np.full_like(here[0], -np.inf)
    swings, last_turn, last_length = (np.zeros_like(best_height) for _ in range(3))
    record = -np.inf
    offsets, active = spacing * stencil(size)[..., None, None], np.arange(count * cases)
    noticeable = tolerance / (3 * spacing**2)  # a change of ln sd that the next parabola would feel
    for number in range(1, _MOST_ROUNDS + 1):
        nodes = here[:, None] + times(root[:, :, None], offsets)
        logs = squares(nodes)
        logs *= -0.5 * prior_weight
        logs += at_nodes(integrand, active % cases, nodes)
        new_root, step_in_sds = fit_gaussian(root, logs, spacing)
        step, length = times(new_root, step_in_sds), _norm(step_in_sds)
        step /= np.maximum(_norm(step) / (2 + _norm(here)), 1)
        new_root /= np.maximum(_norm(new_root) / widest, 1)
        if (is_steep := logs.max(0) - logs[0] > MOST_NARROWING**2).any():
            # Far down an exponential, Newton's method creeps, and the best node does better.
            stride = np.take_along_axis(nodes, logs.argmax(0)[None, None], 1)[:, 0] - here
            is_steep &= _norm(stride) > _norm(step)
            step, new_root = np.where(is_steep, stride, step), np.where(is_steep, root, new_root)

        # The middle of a wide parabola lies a little below the top of a skewed peak.
        is_kept = logs[0] >= best_height - 0.5 * spacing**2
        growth = _log_growth(root, new_root)
        # Beside a cliff, a parabola is in turn too wide and too narrow. Each swing damps the next.
        if (is_turning := is_kept & (np.abs(widening := growth.sum(0)) > noticeable)).any():
            turn = np.sign(widening) * is_turning
            swings = np.maximum(swings + np.maximum(-turn * last_turn, -turn * last_turn / 2), 0)
            last_turn = np.where(is_turning, turn, last_turn)
        if swings.max() > 1:
            gain = np.minimum(2 ** (1 - swings), 1)
            step, length, new_root = gain * step, gain * length, root + gain * (new_root - root)
            growth = _log_growth(root, new_root)
        is_settled = is_kept & ~is_steep & (length < tolerance)
        has_arrived = is_settled & (np.abs(growth).max(0) < noticeable)
        is_done = has_arrived.all(1)
        if manner.rests:
            step, new_root = step * ~has_arrived, np.where(has_arrived, root, new_root)

        if is_kept.all():
            best, root, best_height, last_length = here, new_root, logs[0], length
        else:  # A step that went down is cut, and one that is already short is planned anew.
            is_short = ~is_kept & (last_length < spacing)
            swings += is_short
            step = np.where(is_kept, step, (here - best) / 4 * ~is_short)
            root = np.where(is_kept, new_root, root)
            last_length = np.where(is_kept, length, last_length / 4)
            best_height = np.where(is_kept, logs[0], np.where(is_short, -np.inf, best_height))
            best = np.where(is_kept, here, best)
        if manner.gives_up and number > 1:
            heights = best_height.sum(1)
            record, promise = max(record, heights.max()), np.vecdot(last_length, last_length) / 2
            is_done |= promise < _PROMISING * (record - heights - settings.HOPELESS_DEPTH)
        if number == _MOST_ROUNDS:
            step, is_done = step * is_settled, np.ones_like(is_done)
        elif manner.tries_strides and (last_length > _LONG_STEP).any():
            trials = best[:, None] + step[:, None] * _STRIDES
            reached = at_nodes(integrand, active % cases, trials)
            step *= _STRIDES.ravel()[(reached - 0.5 * prior_weight * squares(trials)).argmax(0)]
        here = best + step

        if len(active) == count * cases and is_done.all():
            return Peaks(here, root, best_height).reshaped_like(starts)
        if is_done.any():
            for results, array in zip(arrived, (here, root, best_height), strict=True):
                results[..., active[is_done], :] = array[..., is_done, :]
            if not len(active := active[~is_done]):
                break
            state = here, root, best, best_height, swings, last_turn, last_length
            here, root, best, best_height, swings, last_turn, last_length = (
                array[..., ~is_done, :] for array in state
            )
    return arrived.reshaped_like(starts)


def _norm(vectors: Array) -> Array:
    return np.abs(vectors[0]) if len(vectors) == 1 else np.sqrt(squares(vectors))


def _diagonal(matrices: Array) -> Array:
    return np.einsum("ii...->i...", matrices)


def _log_growth(root: Array, new_root: Array) -> Array:
    return np.log(_diagonal(new_root) / _diagonal(root))


@lru_cache(maxsize=16)
def _scan_points(dimensions: int, size: int) -> tuple[Array, Array]:
    """Return `spread_scores`, and the indices of the nearest others to each of them."""
    from scipy import spatial  # slow to import, and most studies never need it

    scores = spread_scores(dimensions, size)
    cube = special.ndtr(scores.T / _SCAN_WIDTH)
    return scores, spatial.KDTree(cube).query(cube, 3 * dimensions)[1][:, 1:].T
