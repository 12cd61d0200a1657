"""Change points summed exactly by dynamic programming, with each segment's level integrated."""

from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np

from occamflow.arrays import Array, Random, Values, choose, log_sum_exp, slices
from occamflow.evidence.likelihood.base import Draws, Likelihood, count_points
from occamflow.evidence.likelihood.cuts import Cuts, Gaps, WholeNumbers
from occamflow.evidence.likelihood.levels import ConjugateLevel, level_of
from occamflow.evidence.likelihood.pointwise import pointwise
from occamflow.evidence.structure.segments import Threshold, segment_formulas, thresholds_in
from occamflow.model.expression import ONE, names_in
from occamflow.model.model import Model
from occamflow.model.observation import Observation
from occamflow.model.prior import Prior
from occamflow.model.program import Program

_MOST_WORK = 8e9  # for the whole evidence; past it, sampling is quicker
_NOISE_NODES = 300  # that quadrature takes over an unknown noise
_NOISE_BINS = 48  # of the draws, which share one pass for their cuts
_PAIRS_AT_ONCE = 2**15


class ChangePoints(Likelihood):
    """A function of the noise alone, if of anything."""

    is_of_the_data = False  # as far as a search is concerned, nothing is left to look for
    is_plain = False
    row_parameters = ()

    def __init__(
        self, model: Model, cuts: Cuts, levels: Sequence[ConjugateLevel], order: Array
    ) -> None:
        """`order` lists the rows as the cuts meet them."""
        self.model, self._cuts, self._levels = model, cuts, levels
        (self._observation,) = (observation,) = model.observations
        # Each level's statistics, summed over the rows before each row, and over all of them.
        self._running = [
            np.pad(own.statistics[:, order].cumsum(1), ((0, 0), (1, 0))) for own in levels
        ]
        self.integrated = (*cuts.names, *(level.name for level in levels))
        places = len(cuts.rows_before)
        self.cost = 1e5 * len(levels) + max(own.pair_cost for own in levels) * places * (
            2 + places * (len(levels) - 2) / 2
        )
        self.completion_cost = self.cost
        noise = observation.noise[0] if observation.is_gaussian else ONE
        self._noise = Program([noise], observation.data)

    @classmethod
    def of(cls, model: Model) -> "ChangePoints | None":
        """If the model is nothing but segments with conjugate levels, and at most a noise."""
        if not (own := model.lone):
            return None
        mean, *others = own.distribution.arguments
        if own.block or own.covariance or not (steps := thresholds_in(mean)) or not own.data.rows:
            return None
        noise = names_in(*others)
        if set(noise) & set(names_in(mean)) or (own.is_gaussian and names_in(own.noise[1])):
            return None
        if not (segmented := _segmented(own, model.prior, list(steps.values()))):
            return None
        found = cls(model, *segmented)
        left = set(model.prior.names) - set(found.integrated)
        work = found.cost * (_NOISE_NODES if left else 1)
        return found if left == set(noise) and len(left) < 2 and work < _MOST_WORK else None

    @property
    def row_cost(self) -> float:
        return self._plain.cost

    def __call__(self, values: Values, random: Random | None = None) -> Array:
        logs = np.array([log_sum_exp(self._forwards(own)[-1]) for own in self._noises(values)])
        return np.where(logs < np.inf, logs + self._observation.log_jacobian, -np.inf)

    def probe(self, values: Values) -> tuple[Array, list[Array]]:
        return self(values), []

    def fisher_steps(self, arguments: Sequence[Array], steps: Sequence[Array]) -> list[Array]:
        return []

    def complete(self, values: Values, random: Random) -> Draws:
        noises = self._noises(values)
        places = np.zeros((len(self._levels), len(noises)), dtype=int)  # where each segment starts
        bins = min(_NOISE_BINS, len(np.unique(noises)), len(noises) // 32 + 1)
        for some in np.array_split(np.argsort(noises), bins):
            places[1:, some] = self._backwards(float(np.median(noises[some])), len(some), random)
        rows = [0, *self._cuts.rows_before[places[1:]], self.model.rows]
        drawn = dict(values)
        for number, (name, pair) in enumerate(zip(self._cuts.names, pairwise(places), strict=True)):
            drawn[name] = self._cuts.value(number, *pair, random)
        for number, (level, ends) in enumerate(zip(self._levels, pairwise(rows), strict=True)):
            drawn[level.name] = level.draw(self._sums(number, *ends), noises, random)[:, None]
        return Draws(drawn, self._plain(drawn))

    @cached_property
    def _plain(self) -> Likelihood:
        return pointwise(self.model)

    def _noises(self, values: Values) -> Array:
        return np.broadcast_to(np.ravel(self._noise(values)[0]), count_points(values))

    def _forwards(self, noise: float) -> list[Array]:
        """For each change point, ln p(the rows before it, its cut at each place).

        The last also holds the rows after it, so that it sums to the evidence.
        """
        rows, every = self._cuts.rows_before, np.arange(len(self._cuts.rows_before))
        first = self._levels[0].log_evidence(self._sums(0, 0, rows), noise)
        reached = [first + self._cuts.log_chances(0, every[:1])[0]]
        for number in range(1, len(self._cuts.names)):
            total = np.full(len(rows), -np.inf)
            for some in slices(len(rows), _PAIRS_AT_ONCE // len(rows)):
                onwards = slice(some.start, None)
                logs = self._cuts.log_chances(number, every[some])[:, onwards]
                logs = logs + self._segments(number, every[some, None], every[None, onwards], noise)
                logs += reached[-1][some, None]
                total[onwards] = np.logaddexp(total[onwards], log_sum_exp(logs, 0))
            reached.append(total)
        reached[-1] += self._levels[-1].log_evidence(self._sums(-1, rows, self.model.rows), noise)
        return reached

    def _backwards(self, noise: float, count: int, random: Random) -> Array:
        """Draws of the place of each cut: (change points, count)."""
        *earlier, last = self._forwards(noise)
        shares = np.exp(last - last.max())
        places = [random.choice(len(shares), count, p=shares / shares.sum())]
        every = np.arange(len(shares))
        for number, reached in reversed(list(enumerate(earlier, start=1))):
            logs = self._cuts.log_chances(number, every)[:, places[0]] + reached[:, None]
            logs += self._segments(number, every[:, None], places[0][None], noise)
            places.insert(0, choose(logs.T, random))
        return np.array(places)

    def _segments(self, number: int, start: Array, stop: Array, noise: float) -> Array:
        """The evidence between these places. A pair out of order counts as empty."""
        first, last = self._cuts.rows_before[start], self._cuts.rows_before[stop]
        return self._levels[number].log_evidence(
            self._sums(number, first, np.maximum(first, last)), noise
        )

    def _sums(self, number: int, start: Array | int, stop: Array | int) -> Array:
        """Of a level's statistics, over the rows from each start to each stop."""
        running = self._running[number]
        return running[:, np.atleast_1d(stop)] - running[:, np.atleast_1d(start)]


def _segmented(
    observation: Observation, prior: Prior, steps: Sequence[Threshold]
) -> tuple[Cuts, list[ConjugateLevel], Array] | None:
    column = observation.data.columns[steps[0].column]
    ties = {step.name: step.passes_at_a_tie for step in steps}
    for step in steps:
        is_clear = step.passes_at_a_tie == ties[step.name] in (0, 1)
        if prior[step.name].family.is_discrete and not is_clear:
            return None
    names = list(ties)
    options: list[tuple[Cuts, int, bool]] = []  # each with its direction, and whether it is ordered
    if not any(name in prior.parents or prior.distributions[name].parameters for name in names):
        ranked = sorted(names, key=lambda name: prior[name].support({}))
        ends = np.ravel([prior[name].support({}) for name in ranked])
        orders = [(ranked, 1, True)] if (np.diff(ends) >= 0).all() else []
        for order, sign, is_ordered in orders or [(names, 1, False), (names, -1, False)]:
            gaps = Gaps(prior, order, column, sign, [ties[name] for name in order])
            options.append((gaps, sign, is_ordered))
    elif len(set(ties.values())) == 1:
        order = [name for name in prior.names if name in ties]
        if (values := _ascending_values(prior, order)) is not None:
            options.append((WholeNumbers(prior, order, values, column, ties[order[0]]), 1, True))

    for cuts, sign, is_ordered in options:
        formulas = segment_formulas(
            observation.distribution.arguments[0], cuts.names, sign > 0, is_ordered
        )
        levels = list(filter(None, (level_of(observation, prior, own) for own in formulas or ())))
        if len({level.name for level in levels}) == len(cuts.names) + 1:
            return cuts, levels, np.argsort(sign * column, kind="stable")
    return None


def _ascending_values(prior: Prior, names: Sequence[str]) -> Array | None:
    """All that these can take, if each is discrete, and its prior starts from the one before."""
    lowest, highest = np.inf, -np.inf
    given: Values = {}
    for name in names:
        distribution = prior[name]
        if not distribution.family.is_discrete or not set(
            distribution.distribution.parameters
        ) <= set(given):
            return None
        low, high = distribution.support(given)
        if any(np.any(low < last) for last in given.values()) or not np.all(
            distribution.is_defined(given)
        ):
            return None
        lowest, highest = min(lowest, np.min(low)), max(highest, np.max(high))
        if not highest - lowest < np.sqrt(_MOST_WORK):
            return None
        given = {name: np.arange(np.min(low), np.max(high) + 1)[:, None]}
    return np.arange(lowest, highest + 1)
