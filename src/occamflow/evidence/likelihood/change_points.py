"""Sum over change points exactly by dynamic programming, with each segment's level integrated.

The likelihood changes only when a change point passes a row, so the integral over the change points
is a finite sum over the ways to cut the rows. Given the cuts, the evidence is a product over
segments, each of which has a closed form (`levels`). As in a hidden Markov model, a forward pass
then gives the sum in a time that is linear in the change points and quadratic in the rows, and a
backward pass draws the cuts.

This applies where each segment has one parameter of its own with a conjugate prior, and the only
other parameter, if any, is the noise.
"""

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
_WORK_PER_LEVEL = 1e5  # besides that of its segments
_NOISE_NODES = 300  # the points that quadrature usually needs over an unknown noise
_NOISE_BINS = 48  # draws of similar noise share one forward pass, in at most this many bins
_PAIRS_AT_ONCE = 2**15


class ChangePoints(Likelihood):
    """The likelihood with its change points and levels integrated, as a function of the noise."""

    is_of_the_data = False  # as far as a search is concerned, nothing is left to look for
    is_plain = False
    row_parameters = ()

    def __init__(
        self, model: Model, cuts: Cuts, levels: Sequence[ConjugateLevel], order: Array
    ) -> None:
        """Take one level for each segment, and the `order` in which the cuts meet the rows."""
        self.model, self._cuts, self._levels = model, cuts, levels
        (self._observation,) = (observation,) = model.observations
        # Each level's statistics, summed over the rows before each row, and over all of them.
        self._running = [
            np.pad(level.statistics[:, order].cumsum(1), ((0, 0), (1, 0))) for level in levels
        ]
        self.integrated = (*cuts.names, *(level.name for level in levels))
        places = len(cuts.rows_before)
        # The first and last segments have one free end, and each of the others has two.
        segments = 2 * places + (len(levels) - 2) * places**2 / 2
        pair_cost = max(level.pair_cost for level in levels)
        self.cost = _WORK_PER_LEVEL * len(levels) + pair_cost * segments
        self.completion_cost = self.cost
        noise = observation.noise[0] if observation.is_gaussian else ONE
        self._noise = Program([noise], observation.data)

    @classmethod
    def of(cls, model: Model) -> "ChangePoints | None":
        """Return the reduction, or None if it does not apply or would be slower than sampling."""
        if not (observation := model.lone):
            return None
        mean, *others = observation.distribution.arguments
        if observation.block or observation.covariance or not observation.data.rows:
            return None
        if not (steps := thresholds_in(mean)):
            return None
        noise = names_in(*others)
        has_unknown_shape = observation.is_gaussian and names_in(observation.noise[1])
        if has_unknown_shape or set(noise) & set(names_in(mean)):
            return None
        if not (segmented := _segmented(observation, model.prior, list(steps.values()))):
            return None
        likelihood = cls(model, *segmented)
        left = set(model.prior.names) - set(likelihood.integrated)
        work = likelihood.cost * (_NOISE_NODES if left else 1)
        return likelihood if left == set(noise) and len(left) < 2 and work < _MOST_WORK else None

    @property
    def row_cost(self) -> float:
        return self._plain.cost

    def __call__(self, values: Values, random: Random | None = None) -> Array:
        logs = np.array([log_sum_exp(self._forwards(noise)[-1]) for noise in self._noises(values)])
        return np.where(logs < np.inf, logs + self._observation.log_jacobian, -np.inf)

    def complete(self, values: Values, random: Random) -> Draws:
        """Draw the cuts, then each change point within its gap, and then each segment's level."""
        noises = self._noises(values)
        places = np.zeros((len(self._levels), len(noises)), dtype=int)  # where each segment starts
        bins = min(_NOISE_BINS, len(np.unique(noises)), len(noises) // 32 + 1)
        for similar in np.array_split(np.argsort(noises), bins):
            places[1:, similar] = self._backwards(
                float(np.median(noises[similar])), len(similar), random
            )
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
        """Return the noise at each point, which is 1 for counts."""
        return np.broadcast_to(np.ravel(self._noise(values)[0]), count_points(values))

    def _forwards(self, noise: float) -> list[Array]:
        """Return, for each change point, ln p(the rows before it, and its cut at each place).

        The last also includes the rows after it, so that it sums to the evidence.
        """
        rows, every = self._cuts.rows_before, np.arange(len(self._cuts.rows_before))
        first = self._levels[0].log_evidence(self._sums(0, 0, rows), noise)
        reached = [first + self._cuts.log_chances(0, every[:1])[0]]
        for number in range(1, len(self._cuts.names)):
            total = np.full(len(rows), -np.inf)
            for block in slices(len(rows), _PAIRS_AT_ONCE // len(rows)):
                onwards = slice(block.start, None)
                logs = self._cuts.log_chances(number, every[block])[:, onwards]
                logs = logs + self._segments(
                    number, every[block, None], every[None, onwards], noise
                )
                logs += reached[-1][block, None]
                total[onwards] = np.logaddexp(total[onwards], log_sum_exp(logs, 0))
            reached.append(total)
        reached[-1] += self._levels[-1].log_evidence(self._sums(-1, rows, self.model.rows), noise)
        return reached

    def _backwards(self, noise: float, count: int, random: Random) -> Array:
        """Draw the places of the cuts from last to first, as (change points, count)."""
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
        """Return ln Z of segment `number` between these places. A pair out of order is empty."""
        first, last = self._cuts.rows_before[start], self._cuts.rows_before[stop]
        return self._levels[number].log_evidence(
            self._sums(number, first, np.maximum(first, last)), noise
        )

    def _sums(self, number: int, start: Array | int, stop: Array | int) -> Array:
        """Sum the statistics of level `number` over the rows from each start to each stop."""
        running = self._running[number]
        return running[:, np.atleast_1d(stop)] - running[:, np.atleast_1d(start)]


def _segmented(
    observation: Observation, prior: Prior, steps: Sequence[Threshold]
) -> tuple[Cuts, list[ConjugateLevel], Array] | None:
    """Return the cuts, each segment's level and the order of the rows, if there are such."""
    column = observation.data.columns[steps[0].column]
    ties = {step.name: step.passes_at_a_tie for step in steps}
    for step in steps:  # a discrete change point can equal a row, which must then lie on one side
        is_clear = step.passes_at_a_tie == ties[step.name] in (0, 1)
        if prior[step.name].family.is_discrete and not is_clear:
            return None
    names = list(ties)
    # Each way to read the change points, with its direction and whether the prior orders them.
    options: list[tuple[Cuts, int, bool]] = []
    if not any(name in prior.parents or prior.distributions[name].parameters for name in names):
        # Priors that do not overlap keep the change points in order. Any can be read as unordered.
        ranked = sorted(names, key=lambda name: prior[name].support({}))
        ends = np.ravel([prior[name].support({}) for name in ranked])
        orders = [(ranked, 1, True)] if (np.diff(ends) >= 0).all() else []
        for order, sign, is_ordered in [*orders, (names, 1, False), (names, -1, False)]:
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
        levels = list(
            filter(None, (level_of(observation, prior, formula) for formula in formulas or ()))
        )
        if len({level.name for level in levels}) == len(cuts.names) + 1:
            return cuts, levels, np.argsort(sign * column, kind="stable")
    return None


def _ascending_values(prior: Prior, names: Sequence[str]) -> Array | None:
    """Return all the values of these change points, if they form an ascending discrete chain.

    That is, each has a discrete prior that depends only on the one before, and starts from it.
    """
    lowest, highest = np.inf, -np.inf
    given: Values = {}
    for name in names:
        distribution = prior[name]
        parents = prior.distributions[name].parameters
        if not distribution.family.is_discrete or not set(parents) <= set(given):
            return None
        low, high = distribution.support(given)
        starts_too_low = any(np.any(low < last) for last in given.values())
        if starts_too_low or not np.all(distribution.is_defined(given)):
            return None
        lowest, highest = min(lowest, np.min(low)), max(highest, np.max(high))
        if not highest - lowest < np.sqrt(_MOST_WORK):
            return None
        given = {name: np.arange(np.min(low), np.max(high) + 1)[:, None]}
    return np.arange(lowest, highest + 1)
