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
from occamflow.inference.lattice.korobov import unit_lattice

# From the indices of some cases, and scores (dimensions, those cases, groups), to ln L.
Integrand = Callable[[Array, Array], Array]

_ROUNDS = 40
_MOST_NARROWING, _MOST_WIDENING = 100.0, 4.0  # of a peak in one round
_SCAN_WIDTH = 1.4  # in the prior's sds, so that a scan also meets a group that lies far out


class Peaks(NamedTuple):
    """Gaussians that stand in for peaks. Each array ends in (peaks, cases, groups)."""

    centres: Array  # (dimensions, ...)
    roots: Array  # (dimensions, dimensions, ...), of the covariances, upper triangular
    heights: Array  # of ln L less half the squared score

    @classmethod
    def round(cls, centres: Array, width: float = 1.0) -> "Peaks":
        """Equally wide in all directions, and of no known height."""
        size, *shape = centres.shape
        roots = np.broadcast_to(
            width * np.eye(size).reshape(size, size, 1, 1, 1), (size, size, *shape)
        )
        return cls(centres, roots, np.full(shape, -np.inf))

    @property
    def log_volumes(self) -> Array:
        return np.log(np.einsum("ii...->i...", self.roots)).sum(0)

    @property
    def log_masses(self) -> Array:
        return self.heights + self.log_volumes

    def select(self, index: Array | slice | list[int]) -> "Peaks":
        return Peaks(*(part[..., index, :, :] for part in self))

    def of_cases(self, index: Array | slice) -> "Peaks":
        return Peaks(*(part[..., index, :] for part in self))

    def joined(self, other: "Peaks") -> "Peaks":
        return Peaks(*(np.concatenate(pair, axis=-3) for pair in zip(self, other, strict=True)))


def at_nodes(integrand: Integrand, cases: Array, nodes: Array) -> Array:
    """ln L at scores of shape (dimensions, ..., cases, groups)."""
    flat = nodes.reshape(len(nodes), -1, nodes.shape[-1])
    return integrand(np.tile(cases, flat.shape[1] // len(cases)), flat).reshape(nodes.shape[1:])


def scanned(integrand: Integrand, shape: tuple[int, int, int], size: int, count: int) -> Peaks:
    """Starts for climbs: the `count` highest local maxima among `size` points across the prior.

    `shape` is (dimensions, cases, groups). Where the maxima are fewer, high points fill the list.
    """
    dimensions, cases, _ = shape
    points, neighbours = _scan(dimensions, size)
    nodes = np.broadcast_to(points[..., None, None], (*points.shape, *shape[1:]))
    logs = at_nodes(integrand, np.arange(cases), nodes) - 0.5 * (points**2).sum(0)[:, None, None]
    is_peak = logs > IMPOSSIBLE
    for neighbour in neighbours:
        is_peak &= logs >= logs[neighbour]
    # Depths are brought below 1, so that every local maximum comes before any other point.
    depths = np.log1p(np.minimum(np.nan_to_num(logs.max(0) - logs), 1e300)) / 1000
    best = np.argpartition(depths + ~is_peak, count - 1, axis=0)[:count]
    return Peaks.round(points[:, best], size ** (-1 / dimensions))


def climbed(
    integrand: Integrand,
    starts: Peaks,
    tolerance: float,
    spacing: float = 1.0,
    prior_weight: float = 1.0,
    widest: float = 1.5,
) -> Peaks:
    """The peaks that Newton's method reaches, once its steps are under `tolerance` sds.

    Its parabolas go through points that lie `spacing` sds apart. A wide spacing gives a Gaussian
    that covers a skewed or kinked peak, and a narrow one finds the very top. All the groups of a
    case take equally many steps, so that the result moves smoothly with the case.
    """
    size, count, cases, groups = starts.centres.shape
    if not size:
        return starts._replace(heights=integrand(np.arange(cases), starts.centres[:, 0])[None])
    found = Peaks(*(np.empty((*part.shape[:-3], count * cases, groups)) for part in starts))
    here, root, _ = (part.reshape(own.shape) for part, own in zip(starts, found, strict=True))
    summit, height = here, np.full(here.shape[1:], -np.inf)
    swings, trend, reach = np.zeros((3, *height.shape))
    stencil, active = spacing * _stencil(size)[..., None, None], np.arange(count * cases)
    reshaping = tolerance / (3 * spacing**2)  # a change of ln sd that the next parabola would feel
    for number in range(1, _ROUNDS + 1):
        nodes = here[:, None] + times(root[:, :, None], stencil)
        logs = at_nodes(integrand, active % cases, nodes) - 0.5 * prior_weight * squares(nodes)
        fitted, length = _newton(root, logs, spacing)
        step, length = times(fitted, length), _norm(length)
        step /= np.maximum(_norm(step) / (2 + _norm(here)), 1)
        fitted /= np.maximum(_norm(fitted) / widest, 1)
        if (is_steep := logs.max(0) - logs[0] > _MOST_NARROWING**2).any():
            # Far down an exponential, Newton's method creeps, and the best node does better.
            stride = np.take_along_axis(nodes, logs.argmax(0)[None, None], 1)[:, 0] - here
            is_steep &= _norm(stride) > _norm(step)
            step, fitted = np.where(is_steep, stride, step), np.where(is_steep, root, fitted)

        # The middle of a wide parabola lies a little below the top of a skewed peak.
        is_kept = logs[0] >= height - 0.5 * spacing**2
        growth = _growth(root, fitted)
        # Beside a cliff, a parabola is in turn too wide and too narrow. Each swing damps the next.
        turn = np.sign(growth.sum(0)) * (is_kept & (np.abs(growth.sum(0)) > reshaping))
        swings = np.maximum(swings + np.maximum(-turn * trend, -turn * trend / 2), 0)
        trend = np.where(turn, turn, trend)
        if swings.max() > 1:
            gain = np.minimum(2 ** (1 - swings), 1)
            step, length, fitted = gain * step, gain * length, root + gain * (fitted - root)
            growth = _growth(root, fitted)
        is_settled = is_kept & ~is_steep & (length < tolerance)
        is_done = (is_settled & (np.abs(growth).max(0) < reshaping)).all(1)

        if is_kept.all():
            summit, root, height, reach = here, fitted, logs[0], length
        else:  # A step that went down is cut, and one that is already short is planned anew.
            is_short = ~is_kept & (reach < spacing)
            swings += is_short
            step = np.where(is_kept, step, (here - summit) / 4 * ~is_short)
            root, reach = np.where(is_kept, fitted, root), np.where(is_kept, length, reach / 4)
            height = np.where(is_kept, logs[0], np.where(is_short, -np.inf, height))
            summit = np.where(is_kept, here, summit)
        if number == _ROUNDS:
            step, is_done = step * is_settled, np.ones_like(is_done)
        here = summit + step
        if is_done.any():
            for whole, own in zip(found, (here, root, height), strict=True):
                whole[..., active[is_done], :] = own[..., is_done, :]
            if not len(active := active[~is_done]):
                break
            here, root, summit, height, swings, trend, reach = (
                own[..., ~is_done, :] for own in (here, root, summit, height, swings, trend, reach)
            )
    return Peaks(*(part.reshape(own.shape) for part, own in zip(found, starts, strict=True)))


def times(roots: Array, vectors: Array) -> Array:
    """Triangular matrices times vectors, each along the first axes."""
    product = roots[:, -1] * vectors[-1]
    for axis in range(len(vectors) - 1):
        product[: axis + 1] += roots[: axis + 1, axis] * vectors[axis]
    return product


def squares(vectors: Array) -> Array:
    return sum((own * own for own in vectors[1:]), vectors[0] * vectors[0])


def _norm(vectors: Array) -> Array:
    return np.abs(vectors[0]) if len(vectors) == 1 else np.sqrt(squares(vectors))


def _growth(root: Array, fitted: Array) -> Array:
    diagonal = range(len(root))
    return np.log(fitted[diagonal, diagonal] / root[diagonal, diagonal])


def _newton(root: Array, logs: Array, spacing: float) -> tuple[Array, Array]:
    """The root of the Gaussian that fits `logs` on the stencil, and its centre in its own sds."""
    size = len(root)
    rises = logs[1:] - logs[0]
    if (
        not logs.min() > IMPOSSIBLE
    ):  # a wall counts as a slope that is steeper than the opposite one
        is_possible = logs > IMPOSSIBLE
        opposite = np.roll(np.where(is_possible[1:], rises, -10 * spacing**2), len(rises) // 2, 0)
        drops = np.maximum(4 * spacing**2, 4 * np.abs(opposite))
        walls = np.where(is_possible[0], -drops, 4 * spacing**2 * is_possible[1:])
        rises = np.where(is_possible[1:] & is_possible[0], rises, walls)
    rises /= spacing**2
    rises = np.maximum(rises, -np.maximum(_MOST_NARROWING**2, 4 * rises.max(0)))
    ahead, behind = rises[: len(rises) // 2], rises[len(rises) // 2 :]
    slopes, bends = spacing / 2 * (ahead[:size] - behind[:size]), -(ahead + behind)

    # Cholesky's method on the curvature, which also carries the slopes and the root along.
    fitted, lower, corner = root.copy(), np.zeros_like(root), size
    for row in range(size):
        # Where the surface bends upwards, the size of the bend still gives the scale.
        pivot = np.maximum(np.abs(bends[row]), _MOST_WIDENING**-2)
        if row:
            own = lower[row, :row]
            for column in range(row):
                mixed = bends[corner + column] - (bends[row] + bends[column]) / 2
                mixed -= (own[:column] * lower[column, :column]).sum(0)
                own[column] = mixed / lower[column, column]
            corner, explained = corner + row, squares(own)
            # At a saddle the correlations are cut down, since they would narrow all later axes.
            is_saddle = explained >= pivot
            own *= np.sqrt(pivot / np.where(is_saddle, 2 * explained, pivot))
            pivot = np.maximum(
                np.where(is_saddle, pivot / 2, pivot - explained), _MOST_WIDENING**-2
            )
            slopes[row] -= (own * slopes[:row]).sum(0)
            fitted[:, row] -= (own * fitted[:, :row]).sum(1)
        lower[row, row] = np.sqrt(pivot)
        slopes[row] /= lower[row, row]
        fitted[:, row] /= lower[row, row]
    return fitted, slopes


@lru_cache
def _stencil(size: int) -> Array:
    """The origin, a unit step along each axis and between each pair, and their opposites."""
    axes = np.eye(size)
    rows, columns = np.tril_indices(size, -1)
    steps = np.vstack([axes, (axes[rows] + axes[columns]) / np.sqrt(2)])
    return np.vstack([np.zeros(size), steps, -steps]).T


@lru_cache(maxsize=16)
def _scan(dimensions: int, size: int) -> tuple[Array, Array]:
    """Evenly spread scores (dimensions, points), and the indices of the nearest to each."""
    from scipy import spatial  # slow to import, and most studies never need it

    lattice = unit_lattice(dimensions, size)
    cube = (lattice.T + 0.5 + (1 - lattice.shape[1] % 2) / (2 * size)) % 1  # round the centre
    neighbours = spatial.KDTree(cube).query(cube, 3 * dimensions)[1][:, 1:]
    return _SCAN_WIDTH * special.ndtri(cube.T), neighbours.T
