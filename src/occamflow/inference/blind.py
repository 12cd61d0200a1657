"""Finding the modes of an opaque likelihood, with as few calls as its landscape allows.

A smooth landscape with one hill needs few: most starts are seen to lie on that hill without being
climbed to its top. Wiggles and second hills are what call for more, and they get it.
"""

import itertools
import logging
from collections.abc import Sequence

import numpy as np
from scipy import special

from occamflow.arrays import IMPOSSIBLE, Array, Random, log_sum_exp, normalised, resample
from occamflow.inference import settings
from occamflow.inference.annealing import Annealed
from occamflow.inference.modes import Modes
from occamflow.inference.moves import Particles
from occamflow.inference.opaque import Opaque
from occamflow.inference.scans import Scan, filled_in, fineness, resolved
from occamflow.inference.search import Search
from occamflow.inference.sobol import ShiftedSobol
from occamflow.inference.structure import exchangeable_terms, interact, stepped_axes

_log = logging.getLogger(__name__)

_PATH = np.array([0.53, 0.11, 0.83, 0.29])  # places on the way to a mode, in the order tried
_NEARBY = np.outer([-1, 1], [3, 7, 16]).ravel()  # nodes of a line through a mode, in its sds


class BlindSearch(Search):
    _problem: Opaque

    def __init__(self, problem: Opaque, random: Random, accuracy: float) -> None:
        super().__init__(problem, random, settings.MANY_MODES)
        # A finer accuracy takes more draws, beside which a wider search costs little.
        self._effort = int(np.clip(np.sqrt(settings.COARSE_ACCURACY / accuracy), 1, 4))
        self._sobol = ShiftedSobol(problem.dimensions, 1, random)
        self._draws = Particles(np.empty((0, problem.dimensions)), np.empty(0))
        self._long_axes: set[int] = set()  # whose lines take many calls
        self._scanned_height = -np.inf  # of the last mode from which those were scanned

    def run(self, hints: Array | None = None) -> None:
        draws = self._possible_draws(self._effort)
        if not len(draws):
            return
        scans = self._probe(draws)
        if hints is not None:
            self._climb(hints)
        self._climb(draws[: settings.FIRST_CLIMBS])
        self._note_symmetries(draws)
        self._climb_peaks(scans)
        self._look_round()
        self._survey_planes(scans)
        self._look_round()
        quiet_rounds = 0
        for number in range(settings.RESTARTS + 1):
            before = self.modes
            if number:
                draws = self._possible_draws(self._effort << number)
            self._climb_unexplained(draws, self._effort << number)
            quiet_rounds = 0 if self._gain_since(before) > settings.DOUBT else quiet_rounds + 1
            self._look_round()
            self._report(f"round {number}")
            # One hill that nothing has challenged needs no second look. Several do.
            if quiet_rounds > self._has_several_hills or self.is_overwhelmed:
                return
            if not self._work_left():
                break
        self._is_unfinished = True

    @property
    def explored(self) -> Annealed | None:
        """What the draws from the prior make of the posterior by themselves."""
        points, logs = self._draws
        weights = normalised(logs)
        chosen = resample(
            weights, min(int(1 / (weights @ weights)), settings.BLIND_DRAWS), self._random
        )
        log_value = float(log_sum_exp(logs) - np.log(len(logs)))
        return Annealed(log_value, self._draws.select(chosen), np.inf)

    @property
    def _has_several_hills(self) -> bool:
        assert self.modes is not None
        modes = self.modes.select(self.modes.shares > settings.NO_GAIN)
        return self._new_share(modes.select(np.arange(1)), modes) > 0

    def _report(self, stage: str) -> None:
        calls = self._problem.budget.spent / self._problem.cost
        if self.modes is not None:
            heights = np.round(self.modes.heights[:4], 1)
            _log.info("%s: %d calls, %d modes %s", stage, calls, len(self.modes), heights)

    def _possible_draws(self, effort: int) -> Array:
        """Fresh draws from the prior, the likeliest first. More, if they show nothing."""
        problem, count, first = (
            self._problem,
            settings.BLIND_DRAWS * effort,
            len(self._draws.points),
        )
        while True:
            drawn = len(self._draws.points)
            fresh = special.ndtri(self._sobol.take(drawn, drawn + count))
            self._draws = self._draws.joined(Particles(fresh, problem.log_likelihood(fresh)))
            points, logs = (part[first:] for part in self._draws)
            count, possible = len(points), np.sum(logs > IMPOSSIBLE)
            is_level = np.mean(logs > logs.max() - settings.RIPPLE) > 0.5
            is_blank = is_level and count < settings.BLANK_NODES * problem.dimensions
            is_enough = possible >= settings.PROBES and not is_blank
            if is_enough or count * problem.cost > self._work_left():
                return points[np.argsort(-logs, kind="stable")[:possible]]

    def _probe(self, draws: Array) -> list[Scan]:
        """For each axis, the most detailed of the lines through a few draws."""
        problem = self._problem
        # The best draw, and others as unlike each other as can be: a narrow feature in some, and
        # either sign of any amplitude.
        anchors = draws[[0, np.abs(draws).min(1).argmax()]]
        anchors = np.concatenate([anchors, draws[(anchors @ draws.T).argmin(1)]])
        problem.rough_axes = sorted({*problem.rough_axes, *stepped_axes(problem, anchors)})
        scans = [self._finest(own) for own in self._lines(anchors, range(problem.dimensions))]
        # What makes one axis wiggle may move along others too. They are seen best from its peaks.
        long = [scan for scan in scans if scan.axis in self._long_axes]
        others = [scan.axis for scan in scans if scan.axis not in self._long_axes]
        if long and others:
            finest = max(long, key=_detail)
            anchors = finest.points(finest.nodes[finest.peaks[:2]])
            for axis, own in zip(others, self._lines(anchors, others), strict=True):
                scans[axis] = self._finest([scans[axis], *own])
        return scans

    def _lines(self, anchors: Array, axes: Sequence[int]) -> list[list[Scan]]:
        """By axis and anchor, each resolved as far as a short line can be."""
        lines = [(anchor, axis, self._grid()) for anchor in anchors for axis in axes]
        scans = resolved(self._problem, Scan.many(self._problem, lines), settings.SHORT_LINE)
        return [scans[place :: len(axes)] for place in range(len(axes))]

    def _finest(self, scans: list[Scan]) -> Scan:
        """Of lines along one axis, the one that shows the most detail, once it is resolved."""
        problem = self._problem
        if all(scan.is_blank for scan in scans):
            return self._resolved(filled_in(problem, scans[0], self._most_nodes))
        if len(open_scans := [scan for scan in scans if scan.unresolved.any()]) > 1:
            gaps = open_scans[0].nodes[:-1][open_scans[0].unresolved]
            place = float(np.median(gaps))
            return self._resolved(max(open_scans, key=lambda own: fineness(problem, own, place)))
        return self._resolved(max(open_scans or scans, key=_detail))

    def _grid(self) -> Array:
        """The first nodes of a line: near each end, and in each of some shares of the prior."""
        count = settings.LINE_NODES - 2
        inner = special.ndtri((np.arange(count) + self._random.uniform(0.2, 0.8, count)) / count)
        return np.array([-3.3, *inner, 3.3])

    @property
    def _most_nodes(self) -> float:
        return self._work_left() / self._problem.cost / 4

    def _resolved(self, scan: Scan) -> Scan:
        """The scan as fine as it must be, unless one has proved too fine for the budget."""
        if not self._too_many_cells:
            (scan,) = resolved(self._problem, [scan], self._most_nodes)
            if scan.masses[scan.unresolved].sum() > settings.UNSCANNED_MASS:
                self._too_many_cells = 2 * len(scan.peaks)
        if len(scan.peaks) > settings.FEW_PEAKS:
            self._long_axes.add(scan.axis)
            _log.info(
                "axis %d has %d peaks in %d nodes", scan.axis, len(scan.peaks), len(scan.nodes)
            )
        return scan

    def _climb_peaks(self, scans: list[Scan]) -> None:
        """From the highest peaks of lines that have several, and the lowest troughs among many.

        Each stays in place at first, while its amplitude and phase find their values.
        """
        scans = [scan for scan in scans if len(scan.peaks) > 1 or scan.is_blank]
        counts, done = np.array([_starts_among(len(scan.peaks)) for scan in scans]), 0
        while self._work_left() or not done:
            starts, axes = [], []
            for scan, first, last in zip(
                scans, done * counts, (2 * done + 1) * counts, strict=True
            ):
                troughs = scan.troughs[first // 3 : last // 3]
                starts += list(scan.points(scan.nodes[np.append(scan.peaks[first:last], troughs)]))
                axes += [scan.axis] * (len(starts) - len(axes))
            if not starts:
                return
            held, before = np.eye(self._problem.dimensions, dtype=bool)[axes], self.modes
            self._climb_other_hills(np.array(starts), settings.HELD_ROUNDS, held)
            self._report("peaks")
            # Aliases come in crowds, and their order on a line says little of their heights.
            if not (self._gain_since(before) > settings.NO_GAIN and self._has_several_hills):
                return
            done = 2 * done + 1

    def _survey_planes(self, scans: list[Scan]) -> None:
        """Look all over each plane in which two axes place one feature, as in an image."""
        problem = self._problem
        scans = [
            scan
            for scan in scans
            if scan.axis in self._long_axes
            or (scan.axis in problem.rough_axes and len(scan.changes))
        ]
        for pair in itertools.combinations(scans, 2):
            anchor, axes = max(pair, key=_detail).anchor, [s.axis for s in pair]
            if self._too_many_cells or not interact(problem, anchor, axes, self._random):
                continue
            cells = np.prod([self._cells(scan) for scan in pair])
            needed = settings.POINTS_PER_PEAK**2 * cells
            if self._is_strong(axes):  # any rival is as strong, and shows from further off
                needed /= settings.COARSER**4
            count = int(min(needed, 2 * self._most_nodes))
            _log.info("plane %s: %d of %d points", axes, count, needed)
            if count < settings.LEAST_COVERAGE * needed:
                self._too_many_cells, count = 4 * cells, count // 4
            points = np.tile(anchor, (count, 1))
            fractions = ShiftedSobol(2, 1, self._random).take(0, count)
            for scan, own in zip(pair, fractions.T, strict=True):
                places = np.linspace(0, 1, len(scan.nodes))
                points[:, scan.axis] = np.interp(own, places, scan.nodes)
            # The longer the survey, the more climbs it is worth. The anchor's amplitude may have
            # the wrong sign, so some start from the worst fits.
            starts, logs = _starts_among(cells) + count // 2000, problem.log_likelihood(points)
            ranked = points[np.argsort(-logs, kind="stable")[: np.sum(logs > IMPOSSIBLE)]]
            best = np.concatenate([ranked[:starts], ranked[::-1][: starts // 3]])
            held = np.isin(np.arange(problem.dimensions), axes) & np.ones(best.shape, dtype=bool)
            self._climb_other_hills(best, settings.HELD_ROUNDS, held)
            self._report("plane")

    def _is_strong(self, axes: list[int]) -> bool:
        """Whether the best mode fits far better than it would with these axes set at random."""
        assert self.modes is not None
        points = np.tile(self.modes.centres[0], (9, 1))
        points[:, axes] = self._random.standard_normal((len(points), len(axes)))
        typical = np.median(self._problem.log_posterior(points))
        return bool(IMPOSSIBLE < typical < self.modes.heights[0] - settings.STRONG_MERIT / 2)

    def _cells(self, scan: Scan) -> float:
        if scan.axis in self._problem.rough_axes:
            place = scan.changes[len(scan.changes) // 2]
            return max(len(scan.peaks), fineness(self._problem, scan, place) / 2)
        return len(scan.peaks)

    def _climb_unexplained(self, draws: Array, effort: int) -> None:
        """Climb from some draws, each until it is seen to be on a known hill.

        The higher a climber has come, the more that sight means. So a few go a long way first.
        """
        count = settings.BLIND_STARTS * effort
        chosen = np.concatenate([draws[settings.FIRST_CLIMBS :], draws[:1]])
        likely, rest = chosen[: count // 2], self._random.permutation(chosen[count // 2 :])
        starts = self._random.permutation(np.concatenate([likely, rest[: count // 2]]))
        self._climb_other_hills(starts, np.resize(settings.BLIND_ROUNDS, len(starts)))

    def _climb_other_hills(
        self, starts: Array, least_rounds: Array | int, held: Array | None = None
    ) -> None:
        least_rounds = np.broadcast_to(least_rounds, len(starts))

        def is_known(number: int, climbers: Array, points: Array) -> Array:
            is_due = least_rounds[climbers] <= number
            is_due[is_due] = self._is_on_a_known_hill(points[is_due])
            return is_due

        self._climb(starts, held, is_hasty=held is not None, is_known=is_known)

    def _is_on_a_known_hill(self, points: Array) -> Array:
        """Whether the straight way from each point to its nearest mode leads only uphill."""
        problem, modes = self._problem, self.modes
        if modes is None or not len(points):
            return np.zeros(len(points), dtype=bool)
        ordering = modes.ordering(problem)
        folded = ordering.fold(points)
        expected = modes.heights[:, None] - 0.5 * modes.shapes.square_distances(folded)
        nearest = expected.argmax(0)
        # The way is straight in the prior's probability, as a ridge under uniform priors is.
        start, end = folded.copy(), modes.centres[nearest]
        axes = list(problem.bounded_axes)
        start[:, axes], end[:, axes] = special.ndtr(start[:, axes]), special.ndtr(end[:, axes])
        heights = np.full((len(points), len(_PATH) + 2), np.nan)
        heights[:, 0], heights[:, -1] = problem.log_posterior(points), modes.heights[nearest]
        is_uphill = heights[:, 0] < heights[:, -1] + settings.RIPPLE
        for fraction, column in zip(_PATH, _PATH.argsort().argsort() + 1, strict=True):
            way = (start + fraction * (end - start))[is_uphill]
            way[:, axes] = special.ndtri(way[:, axes])
            heights[is_uphill, column] = problem.log_posterior(way)
            drops = np.fmax.accumulate(heights, axis=1) - heights
            is_uphill &= ~(drops > settings.DIP).any(1)
        return is_uphill

    def _note_symmetries(self, draws: Array) -> None:
        """Count the mirror images of a mode as one, if there prove to be any."""
        problem, modes = self._problem, self.modes
        if modes is None or not problem.may_be_symmetric:
            return
        points = np.concatenate([modes.centres[:1], draws[:2]])
        groups = exchangeable_terms(problem, points, self._random)
        problem.symmetries = [group for group in groups if modes.lie_apart(group)]
        if problem.symmetries:
            self.modes = modes.distinct(problem)

    def _look_from(self, anchors: Modes, with_surveys: bool) -> None:
        """Scan every axis through these modes, and climb whatever else is high on the lines."""
        scans = [self._resolved(scan) for scan in self._scans_through(anchors)]
        self._climb_peaks([scan for scan in scans if len(scan.peaks) > settings.FEW_PEAKS])
        assert self.modes is not None
        floor = self.modes.heights.max() - 2 * settings.MATTERS
        starts = [self._crossed(anchors.centres)]
        for scan in scans:
            is_start = (scan.heights[scan.peaks] > floor) | (len(scan.peaks) <= settings.FEW_PEAKS)
            starts.append(scan.points(scan.nodes[scan.peaks[is_start][: settings.MANY_MODES]]))
        self._climb_other_hills(self._unknown(np.concatenate(starts)), 1)

    def _scans_through(self, anchors: Modes) -> list[Scan]:
        """Long lines are scanned only from a mode that is higher than any scanned before."""
        sds = 1 / np.linalg.norm(anchors.shapes.inverse_roots, axis=1)
        lines = []
        for centre, height, own in zip(anchors.centres, anchors.heights, sds, strict=True):
            is_record = height > self._scanned_height + settings.SURPRISE
            self._scanned_height = height if is_record else self._scanned_height
            for axis in range(self._problem.dimensions):
                if is_record or axis not in self._long_axes:
                    nearby = centre[axis] + own[axis] * np.append(_NEARBY, 0)
                    nodes = np.concatenate([self._grid(), nearby[np.abs(nearby) < 5]])
                    lines.append((centre, axis, nodes))
        return resolved(self._problem, Scan.many(self._problem, lines), settings.SHORT_LINE)


def _detail(scan: Scan) -> tuple[int, int]:
    return len(scan.peaks), len(scan.changes)


def _starts_among(peaks: float) -> int:
    """The more peaks noise makes, the further down their list the true one can be."""
    return 1 + int(np.log2(peaks + 1) / 1.5)
