"""Tests that show a likelihood's structure in a few calls: steps, symmetries and basins."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
from scipy import special

from occamflow.arrays import IMPOSSIBLE, Array, Random
from occamflow.inference import settings
from occamflow.inference.modes import Modes
from occamflow.inference.problem import Problem

_NUDGE = 1e-4  # as a score: too short to cross a step, and long enough for single precision
_ALIKE = 1e-3  # the relative difference within which two changes of ln L may be the same one
_ROUNDING = 1e-9
_RECTANGLES = 20
_WAY = np.array([0.53, 0.11, 0.83, 0.29])  # places on the way to a mode, in the order tried


def stepped_axes(problem: Problem, points: Array) -> list[int]:
    """Return the axes along which ln L is exactly level at most of these points."""
    nudged = points[:, None] + _NUDGE * np.eye(problem.dimensions)
    logs = problem.log_likelihood(nudged.reshape(-1, problem.dimensions)).reshape(len(points), -1)
    is_level = logs == problem.log_likelihood(points)[:, None]
    return np.flatnonzero(is_level.mean(0) > 0.7).tolist()


def exchangeable_terms(problem: Problem, points: Array, random: Random) -> list[Array]:
    """Return the sets of terms that can trade places without changing ln L at these points.

    They have the form of `Problem.symmetries`. Candidates come from a point with all coordinates
    equal, from which exchangeable axes change ln L alike. Terms are taken to list their axes in the
    same order.
    """
    size = problem.dimensions
    # Never quite equal, since a formula such as 1 / (a - b) must not be asked for that.
    centre = 0.3 + 1e-6 * random.random(size)
    logs = problem.log_likelihood(np.vstack([centre, centre + 0.4 * np.eye(size)]))
    changes = logs[1:] - logs[0]
    is_alike = np.isclose(changes[:, None], changes, rtol=_ALIKE, atol=0) & np.isfinite(changes)
    by_size = defaultdict(list)
    for orbit in dict.fromkeys(tuple(np.flatnonzero(row).tolist()) for row in is_alike):
        if len(orbit) > 1:
            by_size[len(orbit)].append(orbit)
    groups = [group for orbits in by_size.values() for group in _groups(problem, orbits, points)]
    axes = [axis for group in groups for axis in group.flat]
    return groups if len(set(axes)) == len(axes) else []


def _groups(problem: Problem, orbits: Sequence[Sequence[int]], points: Array) -> Iterator[Array]:
    """Yield each orbit of axes that is a symmetry alone, then the rest if they are one together."""
    rest = []
    for orbit in orbits:
        if _is_symmetry(problem, group := np.array(orbit)[:, None], points):
            yield group
        else:
            rest.append(orbit)
    if len(rest) > 1 and _is_symmetry(problem, group := np.transpose(rest), points):
        yield group


def _is_symmetry(problem: Problem, group: Array, points: Array) -> bool:
    """Return whether ln L survives one swap and one rotation, which generate all orderings."""
    swapped, rotated = points.copy(), points.copy()
    swapped[:, group[:2]] = points[:, group[1::-1]]
    rotated[:, group] = points[:, np.roll(group, 1, axis=0)]
    original, *permuted = problem.log_likelihood(np.vstack([points, swapped, rotated])).reshape(
        3, -1
    )
    return bool(
        (original > IMPOSSIBLE).all() and np.allclose(permuted, original, _ROUNDING, _ROUNDING)
    )


def interact(problem: Problem, anchor: Array, axes: Sequence[int], random: Random) -> bool:
    """Return whether ln L is often far from a sum of one function of each of these two axes."""
    first, second = random.standard_normal((2, _RECTANGLES, 2))
    corners = np.tile(anchor, (4, len(first), 1))
    corners[..., axes[0]] = [first[:, 0], first[:, 0], first[:, 1], first[:, 1]]
    corners[..., axes[1]] = [second[:, 0], second[:, 1], second[:, 0], second[:, 1]]
    logs = problem.log_likelihood(corners.reshape(-1, len(anchor))).reshape(4, -1)
    logs = logs[:, (logs > IMPOSSIBLE).all(0)]
    mixed = np.abs(logs[0] - logs[1] - logs[2] + logs[3])
    alone = np.minimum(np.abs(logs[0] - logs[1]), np.abs(logs[0] - logs[2]))
    return bool(np.sum(mixed > 0.5 * alone + 0.01) > len(mixed) / 3)


def is_in_known_basin(problem: Problem, modes: Modes, points: Array) -> Array:
    """Return whether the straight path from each point to its nearest mode leads only uphill.

    That is Ursem's (1999) hill-valley test. It takes a few calls, where optimising takes hundreds.
    """
    starts = modes.ordering(problem).fold(points).copy()
    nearest = (modes.heights[:, None] - 0.5 * modes.shapes.square_distances(starts)).argmax(0)
    # The way is straight in the prior's probability, as a ridge under uniform priors is.
    ends, axes = modes.centres[nearest], list(problem.bounded_axes)
    starts[:, axes], ends[:, axes] = special.ndtr(starts[:, axes]), special.ndtr(ends[:, axes])
    heights = np.full((len(points), len(_WAY) + 2), np.nan)
    heights[:, 0], heights[:, -1] = problem.log_posterior(points), modes.heights[nearest]
    is_uphill = heights[:, 0] < heights[:, -1] + settings.RIPPLE
    for fraction, column in zip(_WAY, _WAY.argsort().argsort() + 1, strict=True):
        way = (starts + fraction * (ends - starts))[is_uphill]
        way[:, axes] = special.ndtri(way[:, axes])
        heights[is_uphill, column] = problem.log_posterior(way)
        is_uphill &= ~(np.fmax.accumulate(heights, axis=1) - heights > settings.DIP).any(1)
    return is_uphill
