"""The search for every mode that matters.

Optimisers that agree show which basin is widest, not which holds the mass. So they only give the
search a first mode. From there it runs a matched filter over every feature, and scans along every
axis, whatever the optimisers have shown.
"""

from collections.abc import Collection

import numpy as np
from scipy import special

from occamflow.arrays import IMPOSSIBLE, Array, Random
from occamflow.inference import settings
from occamflow.inference.annealing import Annealed
from occamflow.inference.climb import IsKnown, climb
from occamflow.inference.lines import peaks_along_axes
from occamflow.inference.modes import Modes
from occamflow.inference.problem import Problem
from occamflow.inference.template_bank import TemplateBank


class Search:
    """A multi-start search, with the modes found so far and any signs that it missed some."""

    def __init__(self, problem: Problem, random: Random, most_modes: int) -> None:
        self._problem, self._random, self._most_modes = problem, random, most_modes
        self._work_left = problem.budget.allowance(settings.SEARCH_SHARE)
        self._feature_axes: Collection[tuple[int, ...]] = ()
        self._filtered_height = -np.inf  # of the last anchor at which template banks were made
        self._fine_axes: Collection[int] = ()  # of the features that have many cells
        self._too_many_cells = 0.0
        self._is_unfinished = False
        self.modes: Modes | None = None

    @property
    def is_overwhelmed(self) -> bool:
        """Whether more modes matter than the search was to list."""
        return self.modes is not None and bool(self.modes.matter.sum() > self._most_modes)

    @property
    def faults(self) -> tuple[str, ...]:
        """The reasons why modes may have been missed, each as a clause."""
        if cells := float(f"{self._untried_cells:.1g}"):
            return (f"a feature could lie in some {cells:,.0f} places, too many to try",)
        if self._is_unfinished:
            return ("the search was still finding modes when it had to stop",)
        return ()

    @property
    def _untried_cells(self) -> float:
        """The number of cells of the features that had too many to search."""
        return self._too_many_cells

    @property
    def explored(self) -> Annealed | None:
        """Any sample of the posterior that the search has gained along the way."""
        return None

    def run(self, hints: Array | None = None) -> None:
        """Search the whole prior, restarting with twice the starts while new modes keep appearing.

        `hints` are points that deserve an optimisation of their own.
        """
        if hints is not None:
            self._climb(hints)
        quiet_rounds = 0
        for number in range(settings.RESTARTS + 1):
            before = self.modes
            heights = self._climb(
                self._fresh_starts(2**number), is_hasty=self._problem.has_features
            )
            if self.modes is None:
                continue
            if self._problem.is_unimodal and self.modes.heights[0] > IMPOSSIBLE:
                return
            self._search_from_modes()
            if self.modes.heights[0] < IMPOSSIBLE:
                continue
            # One feature has been tried everywhere. Several, or a likelihood without any, can
            # still trap a climb, as they have if most climbs ended short of the best.
            arrived = np.mean(heights > self.modes.heights[0] - settings.SURPRISE)
            is_trap_free = arrived >= (settings.TRAP_FREE if self._feature_axes else 0.5)
            quiet_rounds = quiet_rounds + 1 if self._gain_since(before) < 0.1 else 0
            if len(self._feature_axes) == 1 or (is_trap_free and not number):
                return
            if quiet_rounds == 2 or self.is_overwhelmed:
                return
            if not self._work_left():
                break
        if self.modes is not None and before is not None:
            self._is_unfinished |= (
                self.modes.heights.max() > before.heights.max() + settings.SURPRISE
            )

    def resume(self, points: Array) -> None:
        """Take up the search again from points that show it to have missed a mode."""
        self._work_left = self._problem.budget.allowance(settings.SEARCH_SHARE / 2)
        self._climb(points)
        self._search_from_modes()

    def _fresh_starts(self, effort: int) -> Array:
        """Return starting points: the best of two Latin hypercubes, and some chosen at random.

        One hypercube follows the prior. The other gives each of the prior's scales an equal share.
        """
        problem, random = self._problem, self._random
        shape = (settings.PRIOR_DRAWS * effort, problem.dimensions)
        strata = random.permuted(np.arange(shape[0])[:, None].repeat(shape[1], axis=1), axis=0)
        fractions = (strata + random.random(shape)) / shape[0]
        pools = [special.ndtri(fractions), problem.between_landmarks(fractions, range(shape[1]))]
        logs = problem.log_likelihood(np.concatenate(pools)).reshape(2, -1)
        count = 1 if problem.is_unimodal else settings.STARTS * effort // 4
        chosen = []
        for pool, pool_logs, at_random in zip(pools, logs, (2 * count, 0), strict=True):
            is_possible = pool_logs > -np.inf
            ranking = np.argsort(-pool_logs[is_possible])
            index = np.union1d(ranking[:count], np.arange(len(ranking))[:at_random])
            chosen.append(pool[is_possible][index])
        return np.concatenate(chosen)

    def _search_from_modes(self) -> None:
        """Search from each mode that matters in turn, for as long as that finds more mass."""
        gain, quiet_rounds = 1.0, 0
        while self.modes is not None:
            before = self.modes
            is_due = before.matter & ~before.is_visited
            # The more modes there are, the more of them must have led to no other.
            patience = 1 + (before.matter.sum() // 16 if len(self._feature_axes) != 1 else 0)
            is_enough = quiet_rounds >= patience or self.is_overwhelmed or not is_due.any()
            if is_enough and not is_due[0]:
                return
            if not (self._problem.budget.left if is_due[0] else self._work_left()):
                self._is_unfinished |= gain > settings.DOUBT
                return
            others = self._random.permutation(np.flatnonzero(is_due[1:]) + 1)
            due = np.concatenate([np.flatnonzero(is_due[:1]), others])[: settings.ANCHORS]
            before.is_visited[due] = True
            self._search_from(before.select(due), with_templates=is_due[0])
            gain = self._gain_since(before)
            quiet_rounds = quiet_rounds + 1 if gain < settings.NO_GAIN else 0

    def _search_from(self, anchors: Modes, with_templates: bool) -> None:
        """Optimise from the neighbours of these modes, and perhaps from templates."""
        banks = self._template_banks(anchors) if with_templates else []
        self._climb_from_templates(banks, self._neighbours(anchors))

    def _template_banks(self, modes: Modes) -> list[TemplateBank]:
        """Return a bank for each feature, with the other features as they are in the best mode.

        The list is empty if the best mode has changed too little for new banks to show anything
        new.
        """
        anchor, height = modes.centres[0], modes.heights[0]
        # A lone feature sees the same signal from any anchor at which the data are possible.
        is_alone = len(self._feature_axes) < 2 and self._filtered_height > IMPOSSIBLE
        if is_alone or abs(height - self._filtered_height) < 1:
            return []
        features = self._problem.features(anchor)
        self._feature_axes = dict.fromkeys(tuple(feature.axes) for feature in features)
        self._filtered_height = height
        banks = []
        for feature in features:
            # Where there are several, each may be needed again once another has moved.
            work = self._work_left() * 0.75 / (len(features) * len(self._feature_axes))
            banks.append(TemplateBank(self._problem, feature, anchor, work, self._random))
        pairs = zip(features, banks, strict=True)
        fine = [feature.axes for feature, bank in pairs if bank.cell_count > settings.FEW_CELLS]
        self._fine_axes = {axis for axes in fine for axis in axes}
        self._too_many_cells = sum(bank.cell_count for bank in banks if not bank.is_complete)
        return banks

    def _climb_from_templates(self, banks: list[TemplateBank], others: Array) -> None:
        """Optimise from `others`, and from the banks' best templates in ever larger batches."""
        most = settings.STARTS
        while self.modes is not None:
            before = self.modes
            parts = [bank.starts(most, before.centres[0]) for bank in banks]
            parts.append((others, np.zeros(others.shape, dtype=bool)))
            starts, held = map(np.concatenate, zip(*parts, strict=True))
            self._climb(starts, held if held.any() else None)
            is_gaining = self._gain_since(before) > settings.NO_GAIN
            if not any(is_gaining or bank.could_rival(self.modes.centres[0]) for bank in banks):
                return
            if most > settings.MOST_MODES or not self._work_left():
                self._is_unfinished |= self._gain_since(before) > settings.DOUBT
                return
            others, most = others[:0], 3 * most

    def _neighbours(self, anchors: Modes) -> Array:
        """Return starting points that share most of their coordinates with one of these modes."""
        problem = self._problem
        assert self.modes is not None
        starts = [
            peaks_along_axes(problem, anchors, self._fine_axes),
            problem.alternative_starts(anchors.centres, self._random),
            self._crossovers(anchors.centres),
        ]
        for axis in problem.periodic_axes:  # a mode near one end goes on at the other
            reach = np.linalg.norm(anchors.roots[:, axis], axis=1)
            near = anchors.centres[(reach > 0.1) & (np.abs(anchors.centres[:, axis]) > reach)]
            starts.append(near * np.where(np.arange(problem.dimensions) == axis, -1, 1))
        return self._unknown(np.concatenate(starts))

    def _crossovers(self, anchors: Array) -> Array:
        """Return the anchors with one feature or axis from another mode, where that fits well.

        Two features with twenty aliases each make four hundred modes, and this finds them.
        """
        assert self.modes is not None
        donors = self.modes.centres[self.modes.matter][: settings.MOST_MODES // 10]
        dimensions = np.arange(self._problem.dimensions)
        blocks = self._feature_axes or dimensions[:, None]
        if len(donors) < 3 or len(blocks) < 2:
            return anchors[:0]
        is_given = np.array([np.isin(dimensions, axes) for axes in blocks])
        points = np.where(is_given[:, None, None], donors[:, None], anchors)
        points = self._unknown(points.reshape(-1, len(dimensions)))
        if not len(points):
            return points
        heights = self._problem.log_posterior(points)
        best = np.argsort(-heights)[: settings.MOST_MODES // 4]
        return points[best[heights[best] > self.modes.heights[0] - settings.MATTERS]]

    def _unknown(self, points: Array) -> Array:
        """Return the points that do not lie within a known mode."""
        assert self.modes is not None
        distances = self.modes.square_distances(self._problem, points).min(0)
        return points[distances > settings.SAME_MODE]

    def _gain_since(self, before: Modes | None) -> float:
        """Return the share of the mass in modes that are cut off from those known `before`."""
        if before is None or self.modes is None or self.modes is before:
            return float(before is None)
        return self._new_share(before, self.modes)

    def _new_share(self, known: Modes, modes: Modes) -> float:
        """Return the share of the mass of `modes` that valleys separate from the `known` ones."""
        distances = known.square_distances(self._problem, modes.centres)
        is_new = distances.min(0) > settings.ISOLATED
        if self._problem.is_black_box and not self._problem.rough_axes:
            # Such climbs end all along a bent ridge, and would never run out of new places.
            is_new &= ~modes.is_bent
        if is_new.any():  # on a plateau or a straight ridge, no valley lies between the two
            nearest = known.select(distances.argmin(0)[is_new])
            middles = self._problem.log_posterior((nearest.centres + modes.centres[is_new]) / 2)
            is_new[is_new] = middles < np.minimum(nearest.heights, modes.heights[is_new]) - 1
        is_new |= modes.heights > known.heights.max() + settings.SURPRISE
        return float(modes.shares[is_new].sum())

    def _climb(
        self,
        starts: Array,
        held: Array | None = None,
        is_hasty: bool = False,
        is_known: IsKnown | None = None,
    ) -> Array:
        """Optimise from these starts, add the modes reached, and return each start's final height.

        The other arguments are those of `climb`.
        """
        if not len(starts):
            return np.empty(0)
        record = -np.inf if self.modes is None else self.modes.heights.max()
        maxima = climb(
            self._problem,
            starts,
            self._random,
            held=held,
            record=record,
            is_hasty=is_hasty,
            is_known=is_known,
        )
        floor = max(maxima.heights.max(), record) - settings.KEPT_DEPTH
        is_first = np.zeros(len(starts), dtype=bool)
        is_first[np.unique(maxima.points, axis=0, return_index=True)[1]] = True
        if (is_high := (maxima.heights >= floor) & (maxima.heights > -np.inf)).any():
            reached = Modes.at_maxima(self._problem, maxima.select(is_high & is_first))
            if self.modes is not None:
                reached = self.modes.select(self.modes.heights >= floor).joined(reached)
            self.modes = reached.distinct(self._problem)
        return maxima.heights
