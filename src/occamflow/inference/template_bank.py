"""A matched filter, which looks for a feature in every one of its cells."""

import logging

import numpy as np

from occamflow.arrays import Array, Random, slices
from occamflow.inference import settings
from occamflow.inference.cells import Cells, fractions_of, reflected
from occamflow.inference.problem import Feature, Problem

_log = logging.getLogger(__name__)

_POLISHES = (0.6, 0.3)  # the sizes of the trial steps in turn, in cells
_ALONG_A_PATH = (np.arange(1, 13) / 12.9)[:, None]  # no simple fractions, which aliases would be at
_TRIALS = 4  # for each axis
_NUMBERS_AT_ONCE = 2**15


class TemplateBank:
    """A bank of templates, cut down to those that could fit the data as well as an anchor does.

    A template's *merit* is the sum of squares of the signal that it explains, which is about twice
    its gain in ln L. The templates' places are handed out as starts for optimisers, best first.
    `is_complete` says whether `work` was enough to cover all `cell_count` cells.
    """

    def __init__(
        self, problem: Problem, feature: Feature, anchor: Array, work: float, random: Random
    ) -> None:
        self._problem, self._feature = problem, feature
        cells, merit_here = Cells.measure(problem, feature, random), self._merit_of(anchor)
        needed, most = cells.points_needed, int(work / feature.cost) + settings.PILOT_POINTS
        self._kept_signal = settings.KEPT_SIGNAL
        if merit_here > settings.STRONG_MERIT and needed * feature.cost > settings.COSTLY_BANK:
            # Any rival is as strong, so that even a poor template shows it above the noise.
            coarser = needed / settings.COARSER**cells.rank
            needed = int(max(coarser, settings.COSTLY_BANK / feature.cost, settings.PILOT_POINTS))
            self._kept_signal /= 3
        elif merit_here > 4 * settings.MATTERS and needed < most:  # the data really show it
            cells = cells.as_fine_as_at_the_anchor(min(most - needed, most / 20))
            needed = min(cells.points_needed, most)
        count = min(needed, most)
        self.is_complete = count >= settings.LEAST_COVERAGE * needed
        _log.info(
            "matched filter of %.3g cells at %d points, merit %.0f", cells.count, count, merit_here
        )
        self._cells, self.cell_count, self._merit_here = cells, cells.count, merit_here

        # Places lie in the unit cube. A place's owner is the pilot point whose metric it uses.
        self._places, self._merits, self._owners = self._shortlist(count, random)
        self._keep(self._merits > self._kept_signal * _least_that_matters(merit_here))
        self._drop_the_anchor()
        self._drop_the_anchors_basin()
        for size in _POLISHES if len(self._merits) else ():
            self._polish(size, random)
        self._drop_the_anchor()
        self._drop_the_anchors_basin()
        self._keep(np.argsort(-self._merits, kind="stable"))

    def starts(self, most: int, best: Array) -> tuple[Array, Array]:
        """Hand out up to `most` distinct places that could rival the point `best`, as whole points.

        Also returns which of their coordinates an optimiser should hold at first: those that place
        the feature sharply, and not those that give it an amplitude.
        """
        if len(self._merits):
            self._keep(
                self._merits > 2 * self._kept_signal * _least_that_matters(self._merit_of(best))
            )
        chosen, rates = list[Array](), list[Array]()
        while len(self._merits) and len(chosen) < most:
            chosen.append(self._places[0])
            rates.append(np.diagonal(self._cells.metrics[self._owners[0]]))
            self._drop_near(self._places[0])
        axes, held = self._feature.axes, np.zeros((len(chosen), self._problem.dimensions), bool)
        if not chosen:
            return np.empty(held.shape), held
        points = self._feature.placed(self._problem.between_landmarks(np.array(chosen), axes))
        held[:, axes] = np.array(rates) > 0.01 * np.max(rates, axis=1, keepdims=True)
        return points, held

    def could_rival(self, best: Array) -> bool:
        """Return whether a place that is not yet handed out could, once optimised, rival `best`."""
        least = 2 * self._kept_signal * self._merit_of(best) if len(self._merits) else np.inf
        return bool((self._merits[:1] > least).any())

    def _merit_of(self, point: Array) -> float:
        """Return the merit of the template at one whole point."""
        return float(
            np.square(self._feature.templates_at(point[None]) @ self._feature.signal).sum()
        )

    def _merits_at(self, places: Array) -> Array:
        """Return the merits of the templates at places in the unit cube."""
        at_once = max(_NUMBERS_AT_ONCE // len(self._feature.signal), 16)
        parts = [
            np.square(self._cells.templates(places[block]) @ self._feature.signal).sum(1)
            for block in slices(len(places), at_once)
        ]
        return np.concatenate(parts)

    def _shortlist(self, count: int, random: Random) -> tuple[Array, Array, Array]:
        """Try `count` templates in batches, and return the best places, merits and owners."""
        most = min(
            settings.SHORTLIST, count // (16 * len(self._feature.axes)) + settings.PILOT_POINTS
        )
        batches, floor = list[tuple[Array, Array, Array]](), -np.inf

        def best() -> tuple[Array, Array, Array]:
            places, merits, owners = map(np.concatenate, zip(*batches, strict=True))
            top = np.argsort(-merits, kind="stable")[:most]
            return places[top], merits[top], owners[top]

        for places, owners in self._cells.cover(count, random):
            merits = self._merits_at(places)
            is_high = merits > floor
            batches.append((places[is_high], merits[is_high], owners[is_high]))
            if len(batches) > 256:
                batches = [best()]
                floor = batches[0][1][-1] if len(batches[0][1]) == most else floor
        return best()

    def _polish(self, size: float, random: Random) -> None:
        """Move each place to the best of a few that lie a fraction of a cell away."""
        count, axes = self._places.shape
        values, vectors = np.linalg.eigh(self._cells.metrics[self._owners])
        roots = vectors / np.sqrt(np.maximum(values, 0) + 25)[:, None]
        shocks = random.standard_normal((count, _TRIALS * axes, axes)) * (size / np.sqrt(axes))
        trials = reflected(self._places[:, None] + shocks @ roots.mT)
        merits = self._merits_at(trials.reshape(-1, axes)).reshape(count, -1)
        is_better = merits.max(1) > self._merits
        self._places[is_better] = trials[is_better, merits.argmax(1)[is_better]]
        self._merits[is_better] = merits.max(1)[is_better]

    def _drop_the_anchor(self) -> None:
        """Drop the places in the anchor's cell, except any that clearly beat the anchor."""
        if self._feature.anchor is not None:
            anchor = fractions_of(self._problem, self._feature, self._feature.anchor)
            is_better = self._merits > self._merit_here + 2 * settings.SURPRISE
            self._keep(is_better | (self._square_distances(anchor) > settings.SAME_CELL))

    def _drop_the_anchors_basin(self) -> None:
        """Drop the places near the anchor from which the merit rises all the way to it."""
        if self._feature.anchor is None or not len(self._merits):
            return
        anchor = fractions_of(self._problem, self._feature, self._feature.anchor)
        near = np.flatnonzero(self._square_distances(anchor) < settings.SAME_BASIN)
        path = self._places[near, None] + (anchor - self._places[near])[:, None] * _ALONG_A_PATH
        merits = self._merits_at(path.reshape(-1, len(anchor))).reshape(
            len(near), len(_ALONG_A_PATH)
        )
        merits = np.column_stack([self._merits[near], merits])
        is_uphill = (merits > 0.98 * np.maximum.accumulate(merits, axis=1)).all(1)
        self._keep(np.delete(np.arange(len(self._merits)), near[is_uphill]))

    def _drop_near(self, place: Array) -> None:
        self._keep(self._square_distances(place) > settings.SAME_CELL)

    def _square_distances(self, place: Array) -> Array:
        """Return the squared distance, in cells, from each remaining place to this one."""
        offsets = self._places - place
        return np.vecdot(offsets, np.matvec(self._cells.metrics[self._owners], offsets))

    def _keep(self, index: Array) -> None:
        self._places, self._merits = self._places[index], self._merits[index]
        self._owners = self._owners[index]


def _least_that_matters(merit: float) -> float:
    """Return the merit below which even a broad mode is negligible beside one with this merit."""
    return merit - 4 * settings.MATTERS
