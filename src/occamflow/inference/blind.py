"""Finding the modes of an opaque likelihood, with as few calls as its landscape allows.

A smooth landscape with one hill needs few: most starts are seen to lie on that hill without being
climbed to its top. Wiggles and second hills are what call for more, and they get it.
"""

import itertools
import logging
from dataclasses import replace

import numpy as np
from scipy import special

from occamflow.arrays import IMPOSSIBLE, Array, Random
from occamflow.inference import settings
from occamflow.inference.modes import Modes
from occamflow.inference.opaque import Opaque
from occamflow.inference.scans import Scan, filled_in, resolved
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
        self._drawn = 0
        self._finest: dict[int, Scan] = {}  # for each axis that wiggles
        self._scanned_height = -np.inf  # of the last mode from which those were scanned

    def run(self, hints: Array | None = None) -> None:
        draws = self._possible_draws(self._effort)
        if not len(draws):
            return
        scans = self._probe(draws)
        if hints is not None:
            self._climb(hints)
        self._climb(draws[: settings.FIRST_CLIMBS])
        self._climb_peaks(scans)
        self._survey_planes(max(scans, key=lambda scan: len(scan.peaks)).anchor)
        quiet_rounds = 0
        for number in range(settings.RESTARTS + 1):
            before = self.modes
            if number:
                draws = self._possible_draws(self._effort << number)
            self._climb_unexplained(draws, self._effort << number)
            self._note_symmetries(draws)
            self._look_round()
            assert self.modes is not None
            self._report(f"round {number}")
            is_gaining = self._gain_since(before) > settings.DOUBT
            quiet_rounds = 0 if is_gaining else quiet_rounds + 1
            # One hill that nothing has challenged needs no second look. Several do.
            if quiet_rounds > min(number, self.modes.matter.sum() > 1) or self.is_overwhelmed:
                return
            if not self._work_left():
                break
        self._is_unfinished |= is_gaining

    def _report(self, stage: str) -> None:
        calls = self._problem.budget.spent / self._problem.cost
        if self.modes is not None:
            heights = np.round(self.modes.heights[:4], 1)
            _log.info("%s: %d calls, %d modes %s", stage, calls, len(self.modes), heights)

    def _possible_draws(self, effort: int) -> Array:
        """Fresh draws from the prior, the likeliest first. More, if they show nothing."""
        problem, count = self._problem, settings.BLIND_DRAWS * effort
        points, logs = np.empty((0, problem.dimensions)), np.empty(0)
        while True:
            fresh = special.ndtri(self._sobol.take(self._drawn, self._drawn + count))
            self._drawn += count
            points = np.concatenate([points, fresh])
            logs = np.concatenate([logs, problem.log_likelihood(fresh)])
            count, is_possible = len(points), logs > IMPOSSIBLE
            is_level = np.mean(logs > logs.max() - settings.RIPPLE) > 0.5
            is_blank = is_level and count < settings.BLANK_NODES * problem.dimensions
            if (is_possible.sum() >= settings.PROBES and not is_blank) or (
                count * problem.cost > self._work_left()
            ):
                return points[np.argsort(-logs, kind="stable")[: is_possible.sum()]]

    def _probe(self, draws: Array) -> list[Scan]:
        """Lines along every axis through a few draws, which show what steps and what wiggles."""
        problem = self._problem
        # The best draw, and others as unlike each other as can be: a narrow feature in some, and
        # either sign of any amplitude.
        anchors = draws[[0, np.abs(draws).min(1).argmax()]]
        anchors = np.concatenate([anchors, draws[(anchors @ draws.T).argmin(1)]])
        problem.rough_axes = sorted({*problem.rough_axes, *stepped_axes(problem, anchors)})
        axes = range(problem.dimensions)
        scans = Scan.many(problem, [(own, a, self._grid(a)) for own in anchors for a in axes])
        for axis in axes:
            if all(scan.is_blank for scan in scans[axis :: len(axes)]):
                scans[axis] = filled_in(problem, scans[axis], self._most_nodes)
        return self._resolved(scans)

    def _grid(self, axis: int) -> Array:
        """The first nodes of a line: one in each of some equal shares of the prior."""
        count = settings.LINE_NODES
        return special.ndtri((np.arange(count) + self._random.uniform(0.2, 0.8, count)) / count)

    @property
    def _most_nodes(self) -> float:
        return self._work_left() / self._problem.cost / 4

    def _resolved(self, scans: list[Scan]) -> list[Scan]:
        """The scans as fine as they must be. An axis that is too fine is given up after one."""
        done = resolved(self._problem, scans, settings.BLANK_NODES / 4)
        for place, scan in enumerate(done):
            if not self._too_many_cells:
                (scan,) = resolved(self._problem, [self._to_the_ends(scan)], self._most_nodes)
                if scan.masses[scan.unresolved].sum() > settings.UNSCANNED_MASS:
                    self._too_many_cells = 2 * len(scan.peaks)
            known = self._finest.get(scan.axis)
            if len(scan.peaks) > (len(known.peaks) if known else settings.FEW_PEAKS):
                self._finest[scan.axis] = scan
            done[place] = scan
        _log.info("scans: %s", [(s.axis, len(s.nodes), len(s.peaks)) for s in done if len(s.peaks) > 1])
        return done

    def _to_the_ends(self, scan: Scan) -> Scan:
        return scan

    def _climb_peaks(self, scans: list[Scan]) -> None:
        """From the highest peaks of the lines that have several."""
        scans = [scan for scan in scans if len(scan.peaks) > 1 or scan.is_blank]
        starts = [scan.points(scan.nodes[scan.peaks[:2]]) for scan in scans]
        axes = [scan.axis for scan, own in zip(scans, starts, strict=True) for _ in own]
        if axes:
            held = np.eye(self._problem.dimensions, dtype=bool)[axes]
            self._climb_other_hills(np.concatenate(starts), settings.HELD_ROUNDS, held)
        self._report("peaks")

    def _survey_planes(self, anchor: Array) -> None:
        """Look all over each plane in which two axes place one feature, as in an image."""
        problem = self._problem
        for pair in map(list, itertools.combinations(self._finest, 2)):
            if self._too_many_cells or not interact(problem, anchor, pair, self._random):
                continue
            scans = [self._finest[axis] for axis in pair]
            cells = np.prod([len(scan.peaks) for scan in scans])
            needed = settings.POINTS_PER_PEAK**2 * cells
            count = int(min(needed, 2 * self._most_nodes))
            _log.info("plane %s: %d of %d points", pair, count, needed)
            if count < settings.LEAST_COVERAGE * needed:
                self._too_many_cells, count = 4 * cells, count // 4
            points = np.tile(anchor, (count, 1))
            fractions = ShiftedSobol(2, 1, self._random).take(0, count)
            for scan, own in zip(scans, fractions.T, strict=True):
                places = np.linspace(0, 1, len(scan.nodes))
                points[:, scan.axis] = np.interp(own, places, scan.nodes)
            best = points[np.argsort(-problem.log_posterior(points))[: settings.STARTS]]
            held = np.isin(np.arange(problem.dimensions), pair) & np.ones(best.shape, dtype=bool)
            self._climb_other_hills(best, settings.HELD_ROUNDS, held)
            self._report("plane")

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

        self._climb(starts, held, is_known=is_known)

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
        if modes is None or problem.symmetries or self._drawn > settings.BLIND_DRAWS * self._effort:
            return
        points = np.concatenate([modes.centres[:1], draws[:2]])
        groups = exchangeable_terms(problem, points, self._random)
        problem.symmetries = [group for group in groups if modes.lie_apart(group)]
        if problem.symmetries:
            self.modes = replace(modes).distinct(problem)

    def _peaks_along_axes(self, anchors: Modes) -> Array:
        """Long lines are scanned only from a mode that is higher than any scanned before."""
        problem = self._problem
        sds = 1 / np.linalg.norm(anchors.shapes.inverse_roots, axis=1)
        lines = []
        for centre, height, own in zip(anchors.centres, anchors.heights, sds, strict=True):
            is_record = height > self._scanned_height + settings.SURPRISE
            self._scanned_height = height if is_record else self._scanned_height
            for axis in range(problem.dimensions):
                if is_record or axis not in self._finest:
                    nearby = centre[axis] + own[axis] * np.append(_NEARBY, 0)
                    nodes = np.concatenate([self._grid(axis), nearby[np.abs(nearby) < 5]])
                    lines.append((centre, axis, nodes))
        scans = self._resolved(Scan.many(problem, lines))
        assert self.modes is not None
        floor = self.modes.heights.max() - 2 * settings.MATTERS
        starts = [anchors.centres[:0]]
        for scan in scans:
            is_start = (scan.heights[scan.peaks] > floor) | (np.arange(len(scan.peaks)) < 3)
            starts.append(scan.points(scan.nodes[scan.peaks[is_start][: settings.MANY_MODES]]))
        return np.concatenate(starts)
