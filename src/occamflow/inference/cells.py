"""How finely a feature must be looked for: the cells within which its templates stay alike.

A wave of unknown period has a cell for each cycle that the data can tell apart, a narrow line
has one for each row, and a decay has two or three in all. Their number comes from how fast the
templates change, as for a bank of templates in a matched filter (Owen 1996). It does not depend
on what the data show, so a broad decoy cannot lower it.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special

from occamflow.arrays import Array, Random, slices
from occamflow.inference import settings
from occamflow.inference.problem import Feature, Problem

_FIRST_STEP = 0.11  # of the unit cube. It is no simple fraction, which a period could hide
_FINEST_STEP = 1e-12
_ALIKE = 0.7  # a mismatch up to which it still grows in proportion to the step
_NUMBERS_AT_ONCE = 2**15


@dataclass(frozen=True)
class Cells:
    """The mismatch metric of a feature at pilot points, which tells how small its cells are there.

    All places are in the unit cube of `Problem.between_landmarks`. The first pilot point is the
    anchor, if the feature's axes reach that.
    """

    problem: Problem
    feature: Feature
    pilot: Array  # (points, axes)
    metrics: Array  # (points, axes, axes). A squared distance of 1 is one cell

    @classmethod
    def measure(cls, problem: Problem, feature: Feature, random: Random) -> "Cells":
        """Measure the metric at a few pilot points, and again at more if the cells are many."""
        cells = cls._from_pilot(problem, feature, settings.PILOT_POINTS, random)
        affordable = min(cells.points_needed, problem.budget.left / feature.cost)
        count = settings.PILOT_SHARE * affordable / (1 + 5 * len(feature.axes))
        if count > 2 * settings.PILOT_POINTS:
            count = min(count, settings.MOST_PILOT_POINTS)
            return cls._from_pilot(problem, feature, int(count), random)
        return cells

    @classmethod
    def _from_pilot(cls, problem: Problem, feature: Feature, count: int, random: Random) -> "Cells":
        size = len(feature.axes)
        pilot = _evenly_spread(np.arange(count), random.random((size,)))
        if feature.anchor is not None:
            pilot[0] = fractions_of(problem, feature, feature.anchor)
        at_once = 8 * _NUMBERS_AT_ONCE // (len(feature.signal) * (size + 1))
        parts = [_metrics(problem, feature, pilot[block]) for block in slices(count, at_once)]
        return cls(problem, feature, pilot, np.concatenate(parts))

    def as_fine_as_at_the_anchor(self, most: float) -> "Cells":
        """Return cells nowhere coarser than at the anchor, as far as `most` more points allow.

        Templates may change only in small windows that the pilot misses, as when the epoch of a
        transit is free over many orbits and the data cover a few hours.
        """
        if self.feature.anchor is None:
            return self
        share = min(most / (settings.POINTS_PER_CELL * self.densities[0]), 1)
        is_coarser = (self.densities < share * self.densities[0])[:, None, None]
        finer = self.metrics[0] * share ** (2 / self.pilot.shape[1])
        return replace(self, metrics=np.where(is_coarser, finer, self.metrics))

    @cached_property
    def densities(self) -> Array:
        """The number of cells per unit of volume, at each pilot point.

        An axis that changes nothing still takes one cell. So would a ridge along which two axes
        make up for each other, but the prior's edges can cut a slanting ridge into pieces, so it is
        given a few.
        """
        values, vectors = np.linalg.eigh(self.metrics)
        along_axes = np.minimum(np.einsum("pii->pi", self.metrics), settings.RIDGE_CELLS**2)
        return np.sqrt(np.prod(1 + np.maximum(values, np.vecmat(along_axes, vectors**2)), axis=1))

    @property
    def count(self) -> float:
        """The number of cells in the whole cube."""
        return float(self.densities.mean())

    @property
    def rank(self) -> float:
        """The mean number of directions in which there is more than one cell."""
        directions = (np.linalg.eigvalsh(self.metrics) > 1).sum(1)
        return float(np.average(directions, weights=self.densities))

    @property
    def points_needed(self) -> int:
        """The number of templates that it takes to cover all the cells."""
        return int(settings.POINTS_PER_CELL * self.count) + settings.PILOT_POINTS

    def cover(self, count: int, random: Random) -> Iterator[tuple[Array, Array]]:
        """Yield batches of `count` places in all, equally many in each cell.

        Each batch comes with the indices of the pilot points near which its places lie.
        """
        size = self.pilot.shape[1]
        reach = min(len(self.pilot) ** (-1 / size), 0.5)
        ends = np.cumsum(self.densities) * (count / self.densities.sum())
        shift = random.random((size,))
        for block in slices(count, max(_NUMBERS_AT_ONCE // len(self.feature.signal), 16)):
            numbers = np.arange(block.start, block.stop)
            owner = np.searchsorted(ends, numbers + 0.5)
            offsets = reach * (2 * _evenly_spread(numbers, shift) - 1)
            yield reflected(self.pilot[owner] + offsets), owner

    def templates(self, fractions: Array) -> Array:
        """Return the templates at places in the cube, with shape (places, functions, rows)."""
        return _templates(self.problem, self.feature, fractions)


def fractions_of(problem: Problem, feature: Feature, scores: Array) -> Array:
    """Return the place in the unit cube of one point's scores along a feature's axes."""
    marks = [problem.landmarks(axis) for axis in feature.axes]
    pairs = zip(scores, marks, strict=True)
    return np.array(
        [
            np.interp(score, landmarks, np.linspace(0, 1 - 1e-9, len(landmarks)))
            for score, landmarks in pairs
        ]
    )


def reflected(fractions: Array) -> Array:
    """Reflect places back into the unit cube, from less than its own width outside."""
    return np.clip(1 - np.abs(1 - np.abs(fractions)), 0, 1)


def _evenly_spread(numbers: Array, shift: Array) -> Array:
    """Return these points of a Kronecker sequence, any run of which covers the unit cube evenly."""
    ratio = 2.0
    for _ in range(30):  # to the root of x**(d + 1) = x + 1: the golden ratio, in one dimension
        ratio = (1 + ratio) ** (1 / (len(shift) + 1))
    points = shift + numbers[:, None] * ratio ** -np.arange(1.0, len(shift) + 1)
    return points - np.floor(points)


def _templates(problem: Problem, feature: Feature, fractions: Array) -> Array:
    return feature.templates(problem.between_landmarks(fractions, feature.axes))


def _mismatch(first: Array, second: Array) -> Array:
    """Return the distance between sets of templates: 0 for the same span, over 1 if unrelated."""
    shared = np.square(first @ second.mT).sum((-2, -1))
    sizes = np.maximum(
        *(np.einsum("...fr,...fr->...", templates, templates) for templates in (first, second))
    )
    return np.sqrt(np.log(1 / np.clip((shared + 1e-300) / (sizes + 1e-300), 1e-3, 1)))


def _metrics(problem: Problem, feature: Feature, pilot: Array) -> Array:
    """Return the metric at each pilot point, from the mismatch of templates over short steps."""
    count, size = pilot.shape
    base = _templates(problem, feature, pilot)
    directions = np.eye(size) * np.where(pilot < 0.5, 1, -1)[..., None]

    is_rough = bool(set(feature.axes).intersection(problem.rough_axes))
    steps, rates = _steps_and_rates(problem, feature, pilot, base, directions, is_rough)
    if is_rough:
        # A step may lie just beside a point on one side, and that makes no small cell.
        back = _steps_and_rates(problem, feature, pilot, base, -directions, is_rough)[1]
        rates = np.minimum(rates, back)
    rates = np.minimum(rates, _most_rates(problem, feature, pilot))
    if size == 1:
        return rates[..., None] ** 2

    # Axes that change the templates in the same way share their cells. The angles between them
    # are best seen over tiny steps, unless those would fall between two rows.
    steps *= 1 if is_rough else 1e-3
    ends = (pilot[:, None] + steps[..., None] * directions).reshape(-1, size)
    moved = _templates(problem, feature, ends).reshape(count, size, *base.shape[1:])
    lengths = _mismatch(base[:, None], moved)
    apart = _mismatch(moved[:, None], moved[:, :, None])
    products = (lengths[:, None] ** 2 + lengths[..., None] ** 2 - apart**2) / 2
    is_seen = (lengths[:, None] > 1e-6) & (lengths[..., None] > 1e-6)
    cosines = np.where(is_seen, products / (lengths[:, None] * lengths[..., None]), 0)
    cosines = np.where(np.eye(size), 1, np.clip(cosines, -1, 1))
    rates *= np.einsum("pii->pi", directions)
    return cosines * rates[:, None] * rates[..., None]


def _steps_and_rates(
    problem: Problem, feature: Feature, pilot: Array, base: Array, directions: Array, is_rough: bool
) -> tuple[Array, Array]:
    """Return, by point and axis, a step that keeps the templates alike and the cells per length."""
    steps, lengths = np.full(pilot.shape, _FIRST_STEP), np.full(pilot.shape, np.inf)
    point, axis = np.divmod(np.arange(pilot.size), pilot.shape[1])
    while len(point):
        step = steps[point, axis]
        ends = reflected(pilot[point] + step[:, None] * directions[point, axis])
        mismatch = _mismatch(base[point], _templates(problem, feature, ends))
        # Across steps, the mismatch grows only as the square root of the distance.
        length = step * np.maximum(_ALIKE / mismatch, 1) ** (2 if is_rough else 1)
        lengths[point, axis] = np.minimum(lengths[point, axis], length)
        is_far = (mismatch > _ALIKE) & (step > _FINEST_STEP)
        point, axis = point[is_far], axis[is_far]
        steps[point, axis] *= 0.3 / mismatch[is_far]
    return steps, _ALIKE / lengths


def _most_rates(problem: Problem, feature: Feature, pilot: Array) -> Array:
    """Return limits on the cells per length, by point and axis, where the prior has little mass.

    Such a thin stretch of an axis gets `THIN_CELLS`, and the other axes there get a few times that.
    """
    limits = []
    for fraction, axis in zip(pilot.T, feature.axes, strict=True):
        masses = np.diff(special.ndtr(problem.landmarks(axis)))
        is_thin = masses[(fraction * len(masses)).astype(int)] < settings.THIN_MASS
        limits.append(np.where(is_thin, settings.THIN_CELLS * len(masses), np.inf))
    by_axis = np.column_stack(limits)
    is_anywhere_thin = (by_axis < np.inf).any(1, keepdims=True)
    return np.where(is_anywhere_thin & (by_axis == np.inf), 4 * settings.THIN_CELLS, by_axis)
