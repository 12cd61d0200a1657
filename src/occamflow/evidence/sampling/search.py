"""Finding every mode that matters, and checking by independent searches that none is left."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import special

from occamflow.arrays import Array, Random
from occamflow.evidence.climb import climb
from occamflow.evidence.labels import Labels
from occamflow.evidence.likelihood.base import IMPOSSIBLE
from occamflow.evidence.lines import peaks_along_axes
from occamflow.evidence.sampling.mixture import Mixture
from occamflow.evidence.sampling.modes import Modes
from occamflow.evidence.sampling.sobol import ShiftedSobol
from occamflow.evidence.target import Target

_SEARCHES = 6
_KEPT_DEPTH = 40.0  # modes this far below the highest cannot matter, however broad
_MATTERS = 7.0  # in ln mass below the total
_MOST_MODES = 400


class Findings(NamedTuple):
    modes: Modes
    is_confirmed: bool  # independent searches agreed on the best mode
    is_complete: bool  # and the last of them added no mass


def find_modes(target: Target, labels: Labels, random: Random) -> Findings | None:
    """Nothing if no point was found at which the data are possible."""
    search = _Search(target, labels, random)
    known: Modes | None = None
    is_confirmed = False
    for effort in range(_SEARCHES):
        found = search.explore(effort, known)
        if found is None:
            continue
        if known is None:
            known = found
            if search.was_unanimous:
                return Findings(known, True, True)
            continue
        both = known.joined(found).distinct(labels)
        gain = both.log_total - known.log_total
        is_confirmed = gain < 1 and (is_confirmed or found.log_masses[0] > both.log_masses[0] - 2)
        known = both.select(np.arange(min(len(both.heights), _MOST_MODES)))
        if is_confirmed and (gain < 0.01 or effort >= 2):
            return Findings(known, search.is_resolved, gain < 0.01)
    return None if known is None else Findings(known, False, False)


class _Search:
    def __init__(self, target: Target, labels: Labels, random: Random) -> None:
        self._target = target
        self._labels = labels
        self._random = random
        self._starts = int(np.clip(2e7 / (target.cost * (target.dimensions + 3)), 8, 32))
        self.was_unanimous = False  # most plain climbs found the best mode, and scans no other
        self.is_resolved = True

    def explore(self, effort: int, known: Modes | None) -> Modes | None:
        """Climb from fresh starts, then from the other peaks that lie in line with the best."""
        starts = self._fresh_starts(effort)
        modes = self._climb(starts) if len(starts) else None
        if modes is None:
            return None
        direct_hits, direct_total = modes.shapes.weights[0], modes.log_total
        settled = known.log_masses[0] if known else np.inf
        idle_scans = 0
        for _ in range(4 + 2 * self._target.dimensions):
            is_due = ~modes.is_scanned & (modes.log_masses > modes.log_total - _MATTERS)
            if not is_due.any() or idle_scans >= 2 or abs(modes.log_masses[0] - settled) < 1e-2:
                break
            due = np.flatnonzero(is_due)[: 1 + idle_scans + effort // 2]
            modes.is_scanned[due] = True
            before = modes.log_total
            starts = self._starts_in_line(modes.select(due), modes.heights.max())
            if len(starts) and (more := self._climb(starts)):
                # Only climbs from fresh starts count as votes for a mode.
                more = replace(more, shapes=replace(more.shapes, weights=0 * more.shapes.weights))
                modes = modes.joined(more).distinct(self._labels)
            idle_scans = 0 if modes.log_total > before + 0.1 else idle_scans + 1
        self.was_unanimous = (
            self.is_resolved
            and direct_hits >= self._starts / 3
            and modes.log_total < direct_total + 0.01
        )
        return modes if modes.heights.max() > IMPOSSIBLE else None

    def _fresh_starts(self, effort: int) -> Array:
        """The best of many draws from the prior, and as many taken blindly."""
        count = int(self._starts * 1.5**effort)
        draws = 2 ** (int(np.log2(32 * self._starts)) + effort)
        uniform = ShiftedSobol(self._target.dimensions, 1, self._random).take(0, draws)
        points = special.ndtri(uniform)
        logs = self._target.log_likelihood(points)
        points, logs = points[logs > -np.inf], logs[logs > -np.inf]
        return points[
            np.union1d(np.argsort(-logs)[: count // 2], np.arange(len(logs))[: count // 2])
        ]

    def _starts_in_line(self, modes: Modes, highest: float) -> Array:
        shapes: Mixture = modes.shapes
        widths = 1 / np.linalg.norm(shapes.inverse_roots, axis=1)
        points, heights, ranks, is_resolved = peaks_along_axes(self._target, shapes.centres, widths)
        self.is_resolved &= is_resolved
        # A low peak may be the flank of a high mode, so each line's best are always tried.
        is_tried = (ranks < 2) | (heights > highest - 12)
        order = np.argsort(ranks[is_tried] > 0, kind="stable")
        return points[is_tried][order][: max(2 * self._starts, self._target.dimensions)]

    def _climb(self, starts: Array) -> Modes | None:
        summits = climb(self._target, starts, tolerance=0.02, rounds=80)
        highest = summits.heights.max()
        if highest == -np.inf:
            return None
        summits = summits.select(summits.heights >= highest - _KEPT_DEPTH)
        return Modes.measure(self._target, summits).distinct(self._labels)
