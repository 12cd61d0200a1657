"""The search for the modes of a black-box likelihood, with as few calls as its shape allows.

A smooth posterior with one mode needs few calls, because most starts are seen to lie in its basin
without being optimised to the end. Wiggles and second basins call for more, and get them.
"""

import itertools
import logging

import numpy as np
from scipy import special

from occamflow.arrays import IMPOSSIBLE, Array, Random, log_sum_exp, normalised, resample
from occamflow.inference import settings
from occamflow.inference.annealing import Annealed
from occamflow.inference.black_box import BlackBox
from occamflow.inference.modes import Modes
from occamflow.inference.moves import Particles
from occamflow.inference.scanner import Scanner, starts_among
from occamflow.inference.scans import Scan
from occamflow.inference.search import Search
from occamflow.inference.sobol import ShiftedSobol
from occamflow.inference.structure import exchangeable_terms, is_in_known_basin

_log = logging.getLogger(__name__)


class BlackBoxSearch(Search):
    """A search that has no features to go by, and finds fine structure by line scans instead."""

    _problem: BlackBox

    def __init__(self, problem: BlackBox, random: Random, accuracy: float) -> None:
        super().__init__(problem, random, settings.MANY_MODES)
        # A finer accuracy takes more draws, beside which a wider search costs little.
        effort = np.sqrt(settings.COARSE_ACCURACY / accuracy)
        self._effort = int(np.clip(effort, 1, settings.MOST_EFFORT))
        self._sobol = ShiftedSobol(problem.dimensions, 1, random)
        self._draws = Particles(np.empty((0, problem.dimensions)), np.empty(0))
        self._scanner = Scanner(problem, random, lambda: self._work_left())

    @property
    def explored(self) -> Annealed | None:
        """The posterior as the draws from the prior show it, by simple Monte Carlo."""
        logs = self._draws.log_likelihood
        weights = normalised(logs)
        count = min(int(1 / (weights @ weights)), settings.BLACK_BOX_DRAWS)
        chosen = self._draws.select(resample(weights, count, self._random))
        return Annealed(float(log_sum_exp(logs) - np.log(len(logs))), chosen, np.inf)

    @property
    def _untried_cells(self) -> float:
        return self._scanner.too_many_cells

    def run(self, hints: Array | None = None) -> None:
        """Scan lines and planes, optimise from their peaks, and then restart from random draws."""
        draws = self._possible_draws(self._effort)
        if not len(draws):
            return
        scans = self._scanner.through_draws(draws)
        self._climb(draws[: settings.FIRST_CLIMBS])
        if hints is not None:
            self._climb(hints)
        self._note_symmetries(draws)
        self._climb_peaks(scans)
        self._search_from_modes()
        crowded = [
            scan for scan in scans if len(scan.peaks) > settings.FEW_CELLS and len(scans) > 1
        ]
        self._climb_peaks(
            [self._scanner.out_of_step(scan, self._known.centres[0]) for scan in crowded]
        )
        for pair in itertools.combinations(scans, 2):
            starts = self._scanner.across_plane(pair, self._known)
            self._climb_held(starts, [[scan.axis for scan in pair]] * len(starts))
        self._search_from_modes()

        quiet_rounds = 0
        for number in range(settings.RESTARTS + 1):
            before, effort = self.modes, self._effort * 2**number
            self._climb_from_draws(self._possible_draws(effort) if number else draws, effort)
            quiet_rounds = 0 if self._gain_since(before) > settings.DOUBT else quiet_rounds + 1
            self._search_from_modes()
            calls = self._problem.budget.spent / self._problem.cost
            _log.info("search %d: %d modes after %d points", number, len(self._known), calls)
            # One basin that nothing has challenged needs no second look. Several do.
            if quiet_rounds >= (2 if self._has_several_basins else 1) or self.is_overwhelmed:
                return
            if not self._work_left():
                break
        self._is_unfinished = True

    @property
    def _known(self) -> Modes:
        assert self.modes is not None
        return self.modes

    @property
    def _has_several_basins(self) -> bool:
        """Whether a valley separates any mode of some weight from the heaviest."""
        modes = self._known.select(
            self._known.shares >= min(settings.NO_GAIN, self._known.shares[0])
        )
        return self._new_share(modes.select(np.arange(1)), modes) > 0

    def _possible_draws(self, effort: int) -> Array:
        """Return fresh draws from the prior that have a likelihood above zero, the likeliest first.

        It keeps drawing while too few are possible, or while most have the same likelihood.
        """
        problem, first = self._problem, len(self._draws.points)
        count = settings.BLACK_BOX_DRAWS * effort
        while True:
            drawn = len(self._draws.points)
            fresh = special.ndtri(self._sobol.take(drawn, drawn + count))
            self._draws = self._draws.joined(Particles(fresh, problem.log_likelihood(fresh)))
            points, logs = (part[first:] for part in self._draws)
            count, possible = len(points), np.sum(logs > IMPOSSIBLE)
            is_level = np.mean(logs > logs.max() - settings.RIPPLE) > 0.5
            is_blank = is_level and count < settings.BLANK_NODES * problem.dimensions
            is_enough = possible >= settings.POSSIBLE_DRAWS and not is_blank
            if is_enough or count * problem.cost > self._work_left():
                return points[np.argsort(-logs, kind="stable")[:possible]]

    def _note_symmetries(self, draws: Array) -> None:
        """Look for exchangeable terms, so that the mirror images of a mode can count as one."""
        problem, modes = self._problem, self._known
        if problem.may_be_symmetric:
            points = np.concatenate([modes.centres[:1], draws[:2]])
            groups = exchangeable_terms(problem, points, self._random)
            problem.symmetries = [group for group in groups if modes.lie_apart(group)]
            self.modes = modes.distinct(problem)

    def _search_from(self, anchors: Modes, with_templates: bool) -> None:
        """Scan every axis through these modes, and optimise from other high points on the lines."""
        scans = self._scanner.through_modes(anchors)
        self._climb_peaks([scan for scan in scans if scan.is_wiggly])
        floor = self._known.heights.max() - 2 * settings.MATTERS
        starts = [self._crossovers(anchors.centres)]
        for scan in scans:
            chosen = np.union1d(scan.maxima_above(floor), scan.peaks[: settings.FEW_PEAKS])
            highest = chosen[np.argsort(-scan.heights[chosen])[: settings.MANY_MODES]]
            starts.append(scan.points(scan.nodes[highest]))
        self._climb_other_basins(self._unknown(np.concatenate(starts)), 1)

    def _climb_peaks(self, scans: list[Scan]) -> None:
        """Optimise from the highest peaks and lowest troughs of the scans that have several."""
        scans = [scan for scan in scans if len(scan.peaks) > 1 or scan.is_blank]
        done = 0  # times as many as the first batch takes
        while self._work_left() or not done:
            starts, axes, before = list[Array](), list[list[int]](), self.modes
            for scan in scans:
                first, last = starts_among(len(scan.peaks)) * np.array([done, 2 * done + 1])
                chosen = np.append(scan.peaks[first:last], scan.troughs[first // 3 : last // 3])
                starts += list(scan.points(scan.nodes[chosen]))
                axes += [[scan.axis]] * len(chosen)
            self._climb_held(np.array(starts), axes)
            # Aliases come in crowds, and their order on a line says little of their heights.
            if not (self._gain_since(before) > settings.NO_GAIN and self._has_several_basins):
                return
            done = 2 * done + 1

    def _climb_held(self, starts: Array, axes: list[list[int]]) -> None:
        """Optimise with each start's `axes` held at first, while amplitude and phase settle."""
        if len(starts):
            held = np.eye(self._problem.dimensions)[axes].sum(1) > 0
            self._climb_other_basins(starts, settings.HELD_ROUNDS, held)

    def _climb_from_draws(self, draws: Array, effort: int) -> None:
        """Optimise from the likeliest draws that are still unused, and from as many random ones."""
        half, rest = settings.RANDOM_STARTS * effort // 2, draws[settings.FIRST_CLIMBS :]
        starts = np.concatenate([rest[:half], self._random.permutation(rest[half:])[:half]])
        rounds = np.resize(settings.RANDOM_START_ROUNDS, len(starts))
        self._climb_other_basins(self._random.permutation(starts), rounds)

    def _climb_other_basins(
        self, starts: Array, least_rounds: Array | int, held: Array | None = None
    ) -> None:
        """Optimise, but after `least_rounds` stop any climber that is in a known mode's basin."""
        rounds = np.broadcast_to(least_rounds, len(starts))

        def is_known(number: int, climbers: Array, points: Array) -> Array:
            is_due = rounds[climbers] <= number
            if is_due.any():
                is_due[is_due] = is_in_known_basin(self._problem, self._known, points[is_due])
            return is_due

        self._climb(starts, held, is_hasty=held is not None, is_known=is_known)
