"""Finding every mode that matters, and checking by independent searches that none is left."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from occamflow.arrays import Array, Random
from occamflow.evidence.climb import climb
from occamflow.evidence.labels import Labels
from occamflow.evidence.likelihood.base import IMPOSSIBLE
from occamflow.evidence.lines import peaks_along_axes
from occamflow.evidence.sampling.modes import Modes
from occamflow.evidence.sampling.starts import fresh_starts, redrawn_starts, swapped_starts
from occamflow.evidence.target import Target

_SEARCHES = 6
_KEPT_DEPTH = 40.0  # modes this far below the highest cannot matter, however broad
_MATTERS = 8.0  # in ln mass below the total
_MOST_MODES = 1000
_FILL_BUDGET = 4e5  # over the cost of a point and the dimensions, the most rounds of scans
_NO_GAIN = 0.001  # as a share of the mass
_ISOLATED = 60.0  # squared distance in sds, beyond which chains would not find a mode unaided


class Findings(NamedTuple):
    modes: Modes
    is_confirmed: bool  # independent searches agreed on the best mode
    is_simple: bool  # few modes matter, and the last search added none


def find_modes(target: Target, random: Random) -> Findings | None:
    """Nothing if no point was found at which the data are possible."""
    search = _Search(target, random)
    known: Modes | None = None
    agreements = 0  # later searches that reached the best mode on their own
    is_confirmed, gain = False, 0.0
    for effort in range(_SEARCHES):
        found = search.explore(effort, known)
        if found is None:
            continue
        if known is None:
            known, is_confirmed = found, search.was_unanimous
        else:
            both = search.merged(known, found)
            gain = search.isolated_share(both, known)
            if both.heights.max() > known.heights.max() + 2 and gain > 0.6:
                agreements = 0
            elif (
                found.heights.max() > both.heights[0] - 2
                or found.log_masses[0] > both.log_masses[0] - 2
            ):
                agreements += 1
            known, is_confirmed = both, agreements > 0
            # Where few climbs reach the best mode, two searches can easily fall in one trap.
            if agreements < 2 and not search.is_easy(known):
                continue
        if is_confirmed and (gain < 0.25 or effort >= 3):
            break
    if known is None:
        return None
    before, known = known, search.fill_in(known)
    added = search.isolated_share(known, before)
    matters = known.log_masses > known.log_total - _MATTERS
    # Steps cut one mode into many, which chains cross with ease.
    is_counted = matters & (known.separations > _ISOLATED) if target.is_rough else matters
    is_simple = bool(is_confirmed and is_counted.sum() <= 3 and gain + added < 0.01)
    return Findings(known, is_confirmed and search.is_resolved, is_simple)


def modes_above(target: Target, points: Array, random: Random) -> Modes | None:
    """Where climbs from these points end."""
    return _Search(target, random).climb(points)


def with_higher_points(
    target: Target, findings: Findings, points: Array, random: Random
) -> Findings:
    """Take up the search again from points that show it to have missed a mode."""
    search = _Search(target, random)
    higher = search.climb(points)
    modes = search.fill_in(search.merged(findings.modes, higher) if higher else findings.modes)
    return Findings(modes, findings.is_confirmed and search.is_resolved, is_simple=False)


class _Search:
    def __init__(self, target: Target, random: Random) -> None:
        self._target = target
        self._labels = Labels.of(target)
        self._random = random
        self._starts = int(np.clip(2e7 / (target.cost * (target.dimensions + 3)), 8, 32))
        self.was_unanimous = False  # most plain climbs found the best mode, and scans no other
        self.is_resolved = True
        self._fresh_climbs = 0

    def explore(self, effort: int, known: Modes | None) -> Modes | None:
        """Climb from fresh starts, then from the other peaks that lie in line with the best."""
        draws = 2 ** (int(np.log2(32 * self._starts)) + effort)
        starts = fresh_starts(self._target, int(self._starts * 1.5**effort), draws, self._random)
        self._fresh_climbs += len(starts)
        modes = self.climb(starts)
        if modes is None:
            return None
        direct_hits, direct_total = modes.shapes.weights[0], modes.log_total
        settled = known.heights[0] if known else np.inf
        idle_scans = 0
        for _ in range(4 + 2 * self._target.dimensions):
            due = _due(modes)[: 1 + idle_scans + effort // 2]
            if not len(due) or idle_scans >= 2 or abs(modes.heights[0] - settled) < 0.05:
                break
            highest = modes.heights.max()
            modes = self._scan(modes, due)
            idle_scans = 0 if modes.heights.max() > highest + 0.5 else idle_scans + 1
        is_alone = self._target.is_rough or np.sum(modes.log_masses > modes.log_total - 3) <= 2
        self.was_unanimous = bool(
            is_alone and direct_hits >= self._starts / 2 and modes.log_total < direct_total + 0.01
        )
        return modes if modes.heights.max() > IMPOSSIBLE else None

    def is_easy(self, modes: Modes) -> bool:
        """Whether a fair share of all fresh climbs ended at a mode that matters."""
        votes = modes.shapes.weights[modes.log_masses > modes.log_total - _MATTERS].sum()
        return bool(votes >= self._fresh_climbs / 4)

    def fill_in(self, modes: Modes) -> Modes:
        """Scan from the other modes too. Where they stand apart, as aliases do, from them all."""
        gains: list[float] = []
        rounds = _FILL_BUDGET / self._target.cost / self._target.dimensions
        for _ in range(int(np.clip(rounds, 4, 80))):
            due = self._random.permutation(_due(modes))
            apart = due[modes.separations[due] > _ISOLATED]
            batch = apart[:6] if len(apart) else due[:3]
            if not len(batch) or (not len(apart) and gains and gains[-1] < _NO_GAIN):
                return modes
            before, modes = modes, self._scan(modes, batch)
            gains.append(self.isolated_share(modes, before))
        self.is_resolved &= sum(gains[-4:]) < _NO_GAIN
        return modes

    def isolated_share(self, modes: Modes, before: Modes) -> float:
        """The share of the mass in modes far from all that were known before."""
        is_isolated = before.distances(modes.shapes.centres, self._labels) > _ISOLATED
        return float(np.exp(modes.log_masses - modes.log_total)[is_isolated].sum())

    def merged(self, first: Modes, second: Modes) -> Modes:
        both = first.joined(second).distinct(self._labels)
        return both.select(np.arange(min(len(both.heights), _MOST_MODES)))

    def _scan(self, modes: Modes, due: Array) -> Modes:
        modes.is_scanned[due] = True
        shapes = modes.shapes.select(due)
        widths = 1 / np.linalg.norm(shapes.inverse_roots, axis=1)
        points, heights, ranks, is_resolved = peaks_along_axes(self._target, shapes.centres, widths)
        self.is_resolved &= is_resolved
        # A low peak may be the flank of a high mode, so each line's best are always tried.
        is_high = heights > modes.heights.max() - 10
        is_tried = (ranks < 3) | is_high
        points = points[is_tried][np.argsort(ranks[is_tried] > 0, kind="stable")][:_MOST_MODES]
        points = self._unknown(points, modes)[
            : max((1 + len(due)) * self._starts, shapes.centres.shape[1])
        ]
        others = swapped_starts(self._target, shapes.centres, self._starts // 4)[:_MOST_MODES]
        others = self._unknown(others, modes)[: 2 * self._starts]
        if due[0] == 0:  # the other modes would mostly repeat the best one's
            others = np.concatenate(
                [others, redrawn_starts(self._target, shapes.centres[0], self._random)]
            )
        more = self.climb(np.concatenate([points, others]))
        if more is None:
            return modes
        # Only climbs from fresh starts count as votes for a mode.
        return self.merged(
            modes, replace(more, shapes=replace(more.shapes, weights=0 * more.heights))
        )

    def _unknown(self, points: Array, modes: Modes) -> Array:
        return points[modes.distances(points, self._labels) > 4]

    def climb(self, starts: Array) -> Modes | None:
        if not len(starts):
            return None
        summits = climb(self._target, starts, tolerance=0.02, rounds=80, random=self._random)
        highest = summits.heights.max()
        if highest == -np.inf:
            return None
        summits = summits.select(summits.heights >= highest - _KEPT_DEPTH)
        return Modes.measure(self._target, summits).distinct(self._labels)


def _due(modes: Modes) -> Array:
    """The modes that matter and have not been scanned from, the most massive first."""
    return np.flatnonzero(~modes.is_scanned & (modes.log_masses > modes.log_total - _MATTERS))
