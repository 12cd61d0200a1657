"""Finding the fine structure of a black-box likelihood, on lines along its axes and on planes."""

import logging
import math
from collections.abc import Callable, Sequence

import numpy as np
from scipy import special

from occamflow.arrays import IMPOSSIBLE, Array, Random
from occamflow.inference import settings
from occamflow.inference.black_box import BlackBox
from occamflow.inference.modes import Modes
from occamflow.inference.scans import Scan, filled_in, fineness, resolved, unmasked
from occamflow.inference.sobol import ShiftedSobol
from occamflow.inference.structure import interact, stepped_axes

_log = logging.getLogger(__name__)

_LINE_END = 3.3  # as a score
_NEARBY = np.array([-16, -7, -3, 0, 3, 7, 16])  # more nodes on a line through a mode, in its sds
_EIGHTHS = special.ndtri(np.array([1.5, 2.5, 3.5, 4.5]) / 8)  # of a prior, or of a phase's turn
_COMPARED_NODES = 16
_CALLS_PER_START = 2000  # a plane that has taken so many calls is worth one more climb


class Scanner:
    """Makes each line or plane as fine as it must be, within the budget.

    If that cannot be afforded, `too_many_cells` is the rough number of places that a feature has.
    """

    def __init__(self, problem: BlackBox, random: Random, work_left: Callable[[], float]) -> None:
        self._problem, self._random, self._work_left = problem, random, work_left
        self._wiggly_axes: set[int] = set()
        self._scanned_height = -np.inf  # of the last mode from which those were scanned
        self.too_many_cells = 0.0

    def through_draws(self, draws: Array) -> list[Scan]:
        """Return, for each axis, the most detailed of the scans through a few of these draws.

        The draws must come best first. This also tells the problem which of its axes have steps.
        """
        problem = self._problem
        # The best draw, and others as unlike each other as can be: a narrow feature in some, and
        # either sign of any amplitude.
        firsts = draws[[0, np.abs(draws).min(1).argmax()]]
        anchors = np.hstack([firsts, draws[(firsts @ draws.T).argmin(1)]]).reshape(4, -1)
        problem.rough_axes = sorted({*problem.rough_axes, *stepped_axes(problem, anchors)})
        scans = [
            self._most_detailed(lines) for lines in self._lines(anchors, range(problem.dimensions))
        ]
        # What makes one axis wiggle may move along others too. They are seen best from its peaks.
        others = [scan.axis for scan in scans if not scan.is_wiggly]
        if 0 < len(others) < len(scans):
            finest = max(scans, key=_detail)
            anchors = finest.points(finest.nodes[finest.peaks[:2]])
            for axis, lines in zip(others, self._lines(anchors, others), strict=True):
                scans[axis] = self._most_detailed([scans[axis], *lines])
        return scans

    def through_modes(self, modes: Modes) -> list[Scan]:
        """Scan every axis through each mode, but a wiggly axis only from a new highest mode."""
        sds = 1 / np.linalg.norm(modes.shapes.inverse_roots, axis=1)
        lines = []
        for centre, height, widths in zip(modes.centres, modes.heights, sds, strict=True):
            is_record = height > self._scanned_height + settings.SURPRISE
            self._scanned_height = height if is_record else self._scanned_height
            for axis in range(self._problem.dimensions):
                if is_record or axis not in self._wiggly_axes:
                    nearby = centre[axis] + widths[axis] * _NEARBY
                    nearby = nearby[np.abs(nearby) < settings.FARTHEST_CALL]
                    lines.append((centre, axis, np.concatenate([self._grid(), nearby])))
        scans = resolved(self._problem, Scan.many(self._problem, lines), settings.SHORT_LINE)
        return list(map(self._resolved, scans))

    def out_of_step(self, scan: Scan, best: Array) -> Scan:
        """Repeat a scan, with one other coordinate of `best` moved to change the line most.

        A wave that is a quarter of a turn out of phase with a line's anchor hardly shows on that
        line.
        """
        others = np.delete(np.eye(len(best), dtype=bool), scan.axis, axis=0)
        anchors = [best, *(np.where(mask, score, best) for mask in others for score in _EIGHTHS)]
        few = scan.nodes[:: len(scan.nodes) // _COMPARED_NODES]
        glimpses = Scan.many(self._problem, [(anchor, scan.axis, few) for anchor in anchors])
        logs = np.array([glimpse.logs for glimpse in glimpses])
        # Wiggles of another size are no help: a large amplitude makes them by itself.
        likeness = np.abs(np.corrcoef(logs)[0]) + np.abs(np.log(logs.std(1) / logs[0].std())) / 2
        anchor = anchors[np.nan_to_num(likeness, nan=np.inf).argmin()]
        return Scan.many(self._problem, [(anchor, scan.axis, scan.nodes[::2])])[0]

    def across_plane(self, pair: Sequence[Scan], best: Modes) -> Array:
        """Return starts for optimisers, if these two axes jointly place a feature."""
        problem, random = self._problem, self._random
        anchor, axes = max(pair, key=_detail).anchor, [scan.axis for scan in pair]
        is_fine = all(map(self._is_fine, pair)) and not self.too_many_cells
        if not (is_fine and interact(problem, anchor, axes, random)):
            return np.empty((0, problem.dimensions))
        cells = math.prod(map(self._peaks_along, pair))
        needed = settings.POINTS_PER_PEAK**2 * cells
        if self._is_strong(best, axes):  # any rival is as strong, and shows from further off
            needed /= settings.COARSER**4
        count = int(min(needed, 2 * self._most_nodes)) + 1
        _log.info("plane of axes %s at %d of %d points", axes, count, needed)
        if count < settings.LEAST_COVERAGE * needed:
            self.too_many_cells, count = 4 * cells, count // 4 + 1

        points = np.tile(anchor, (count, 1))
        for scan, fractions in zip(pair, ShiftedSobol(2, 1, random).take(0, count).T, strict=True):
            places = np.linspace(0, 1, len(scan.nodes))
            points[:, scan.axis] = np.interp(fractions, places, scan.nodes)
        logs = problem.log_likelihood(points)
        ranked = points[np.argsort(-logs, kind="stable")[: np.sum(logs > IMPOSSIBLE)]]
        starts = starts_among(cells) + count // _CALLS_PER_START
        # The anchor's amplitude may have the wrong sign, so some start from the worst fits.
        return np.concatenate([ranked[:starts], ranked[::-1][: starts // 3]])

    @property
    def _most_nodes(self) -> float:
        return settings.LINE_SHARE * self._work_left() / self._problem.cost

    def _grid(self) -> Array:
        """Return the first nodes of a line: one near each end, and a stratified sample between."""
        count = settings.LINE_NODES - 2
        inner = special.ndtri((np.arange(count) + self._random.uniform(0.2, 0.8, count)) / count)
        return np.array([-_LINE_END, *inner, _LINE_END])

    def _lines(self, anchors: Array, axes: Sequence[int]) -> list[list[Scan]]:
        """Return short, resolved scans by axis and anchor.

        Those of half the anchors get a close-up.
        """
        lines = [(anchor, axis, self._grid()) for anchor in anchors for axis in axes]
        scans = Scan.many(self._problem, lines)
        scans[len(scans) // 2 :] = unmasked(self._problem, scans[len(scans) // 2 :], self._random)
        scans = resolved(self._problem, scans, settings.SHORT_LINE)
        return [scans[place :: len(axes)] for place in range(len(axes))]

    def _most_detailed(self, scans: list[Scan]) -> Scan:
        """Choose the scan with the most detail among some along one axis, and resolve it fully."""
        problem = self._problem
        if all(scan.is_blank for scan in scans):
            return self._resolved(filled_in(problem, scans[0], self._most_nodes))
        if len(open_scans := [scan for scan in scans if scan.unresolved.any()]) > 1:
            place = float(np.median(open_scans[0].nodes[:-1][open_scans[0].unresolved]))
            return self._resolved(max(open_scans, key=lambda scan: fineness(problem, scan, place)))
        return self._resolved(max(open_scans or scans, key=_detail))

    def _resolved(self, scan: Scan) -> Scan:
        """Refine a scan as far as it needs, unless some scan has proved too fine to afford."""
        if not self.too_many_cells:
            (scan,) = resolved(self._problem, [scan], self._most_nodes)
            if scan.masses[scan.unresolved].sum() > settings.UNSCANNED_MASS:
                self.too_many_cells = 2 * len(scan.peaks)
        if scan.is_wiggly:
            self._wiggly_axes.add(scan.axis)
            _log.info("axis %d: %d peaks, %d nodes", scan.axis, len(scan.peaks), len(scan.nodes))
        return scan

    def _is_fine(self, scan: Scan) -> bool:
        """Return whether the scan's axis has steps or wiggles."""
        has_steps = scan.axis in self._problem.rough_axes and len(scan.changes) > 0
        return has_steps or scan.axis in self._wiggly_axes

    def _peaks_along(self, scan: Scan) -> float:
        """Return the number of peaks to expect along a scan's axis, in a plane.

        Steps on a slope make no peaks on a line, but could make as many in a plane.
        """
        if scan.axis in self._problem.rough_axes and len(scan.changes):
            place = scan.changes[len(scan.changes) // 2]
            return max(len(scan.peaks), fineness(self._problem, scan, place) / 2)
        return max(len(scan.peaks), settings.FEW_PEAKS)

    def _is_strong(self, best: Modes, axes: list[int]) -> bool:
        """Return whether the first mode fits far better than with these axes set at random."""
        points = np.tile(best.centres[0], (settings.LINE_NODES, 1))
        points[:, axes] = self._random.standard_normal((len(points), len(axes)))
        typical = np.median(self._problem.log_posterior(points))
        return bool(IMPOSSIBLE < typical < best.heights[0] - settings.STRONG_MERIT / 2)


def starts_among(peaks: float) -> int:
    """Return how many of a line's peaks to optimise from.

    The more peaks noise makes, the further down their list the true one can be.
    """
    return 1 + int(np.log2(peaks + 1) / 1.5)


def _detail(scan: Scan) -> tuple[int, int]:
    """Return a key that sorts scans by their peaks, and then by their steps."""
    return len(scan.peaks), len(scan.changes)
