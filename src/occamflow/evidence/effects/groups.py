"""The likelihood of each group, where one grouping's effects act on their own groups alone."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from occamflow.arrays import Array, Random, Values, random_stream, slices, take
from occamflow.evidence.likelihood.base import Completion, count_points
from occamflow.inference.lattice.peaks import Integrand
from occamflow.model.prior import Prior

_FEW_VALUES = 64  # a discrete effect with no more in its whole range is summed over all of them
_FARTHEST = 7.5  # in scores: how far a longer range is followed
_PARENT_SCORE = 5.0  # and how far any other effect on which that range depends
_TRIALS = 16  # of whether groups are independent


class Part(ABC):
    """Rows, or smaller groups, of which each lies in one group."""

    cost: float
    width: int  # how many numbers one point keeps in cache

    @abstractmethod
    def by_group(self, values: Values, is_best: bool = False) -> Array:
        """ln L, (points, groups). With `is_best`, anything that it would sum is at its best."""

    def prepare_groups(self, values: Values, is_best: bool = False) -> Completion:
        """`by_group` at some of these points, with the work done that needs no effects."""
        return lambda _, whole: self.by_group(whole, is_best)


class Cases(NamedTuple):
    """Some points, each with every combination of a group's discrete effects.

    All the points come with the first combination, then all with the second, and so on.
    """

    values: dict[str, Array]
    points: int
    combinations: int
    log_strides: Array  # (cases, 1): for how many combinations each stands

    @property
    def size(self) -> int:
        return self.points * self.combinations

    def by_point(self, by_case: Array) -> Array:
        """(..., cases, groups) as (all that belongs to a point, points, groups)."""
        return by_case.reshape(-1, self.points, by_case.shape[-1])


class Groups:
    """`names` share one grouping, and no other parameter's prior depends on them.

    The parts are evaluated on about `block` numbers in one call.
    """

    def __init__(
        self, prior: Prior, names: Sequence[str], parts: Sequence[Part], block: int
    ) -> None:
        self.prior, self.names, self.parts = prior, tuple(names), parts
        self.size = prior.size(names[0])
        self.discrete = [name for name in names if prior[name].family.is_discrete]
        self.continuous = [name for name in names if name not in self.discrete]
        quantiles = sum(prior[name].family.quantile_cost for name in self.continuous)
        self.cost = sum(own.cost for own in parts) + self.size * (10 + quantiles / 2)
        self._at_once = block // max(sum(own.width for own in parts), 1)

        self._sample = prior.spread(_TRIALS, random_stream(0))
        self._is_short = {}
        for name in self.discrete:
            low, high = prior[name].support(self._sample)
            self._is_short[name] = (
                np.ptp(low) == np.ptp(high) == 0 and np.max(high - low) < _FEW_VALUES
            )
        self.is_finite = not self.continuous and all(self._is_short.values())
        shared = {name: own for name, own in self._sample.items() if name not in names}
        widths = [np.median(width) for _, width in self._ranges(shared).values()]
        self.usual_combinations = math.prod(min(own, _FEW_VALUES) for own in widths)

    def are_independent(self) -> bool:
        """Whether changing some groups' effects leaves the others' likelihoods as they were.

        A user's function sees all the rows at once, and may mix them.
        """
        before = self._sample
        is_changed = random_stream(0).random((_TRIALS, self.size)) < 0.5
        changed = {
            name: np.where(is_changed, before[name][::-1], before[name]) for name in self.names
        }
        logs = [self.log_likelihoods(own)[~is_changed] for own in (before, {**before, **changed})]
        return np.allclose(logs[0], logs[1], rtol=1e-9, equal_nan=True)

    def cases(
        self, values: Values, most: int, longest: int, random: Random | None
    ) -> Iterator[Cases]:
        """About `most` at a time. A range of more than `longest` values is summed in strides."""
        ranges, total = self._ranges(values), count_points(values)
        combinations = math.prod(min(int(width.max()), longest) for _, width in ranges.values())
        for some in slices(total, most // combinations):
            points = some.stop - some.start
            counts = [min(int(width[some].max()), longest) for _, width in ranges.values()]
            steps = np.indices(counts).reshape(len(counts), math.prod(counts))
            index = np.tile(np.arange(total)[some], math.prod(counts))
            own, log_strides = take(values, index), np.zeros((len(index), 1))
            for (name, (low, width)), step in zip(ranges.items(), steps, strict=True):
                stride = np.ceil(width[index] / longest)
                shift = random.random((points, 1)) if random else np.full((points, 1), 0.5)
                shift = np.floor(stride * np.tile(shift, (len(step), 1)))
                chosen = low[index] + shift + stride * step.repeat(points)[:, None]
                own[name] = np.broadcast_to(chosen, (len(index), self.size))
                log_strides += np.log(stride)
            yield Cases(own, points, math.prod(counts), log_strides)

    def integrand(self, cases: Cases, is_best: bool = False) -> Integrand:
        """ln L by the scores of the continuous effects, times the prior of the discrete ones.

        With `is_best`, that prior only rules values out.
        """
        prepared = [own.prepare_groups(cases.values, is_best) for own in self.parts]

        def in_cache(index: Array, scores: Array) -> Array:
            values = self.values(scores, take(cases.values, index))
            first, *others = (own(index, values) for own in prepared)
            logs = sum(others, first)
            for name in self.discrete:
                mass = self.prior[name].log_density(values[name], values)
                logs += np.where(mass > -np.inf, 0, mass) if is_best else mass
            return logs + cases.log_strides[index] if self.discrete and not is_best else logs

        def of(index: Array, scores: Array) -> Array:
            logs = np.empty((len(index), self.size))
            for some in slices(len(index), self._at_once):
                logs[some] = in_cache(index[some], scores[:, some])
            return np.where(logs < np.inf, logs, -np.inf)

        return of

    def values(self, scores: Iterable[Array], given: Values) -> dict[str, Array]:
        return self.prior.values(dict(zip(self.continuous, scores, strict=True)), given)

    def log_likelihoods(self, values: Values) -> Array:
        first, *others = (own.by_group(values) for own in self.parts)
        return sum(others, first)

    def _ranges(self, values: Values) -> dict[str, tuple[Array, Array]]:
        """For each discrete effect, its lowest value and how many there are, by point."""
        ranges, column = {}, np.ones((count_points(values), 1))
        for name in self.discrete:
            if self._is_short[name]:
                low, high = (np.max(end) * column for end in self.prior[name].support(self._sample))
            else:
                parents = self.prior.with_ancestors(self.prior.distributions[name].parameters)
                moved = [own for own in self.names if own in parents]
                ends = [
                    self.prior[name].from_score(
                        score * column,
                        self.prior.values(dict.fromkeys(moved, far * column), values),
                    )
                    for score in (-_FARTHEST, _FARTHEST)
                    for far in ((-_PARENT_SCORE, _PARENT_SCORE) if moved else (0,))
                ]
                every = np.nan_to_num(np.hstack(ends), posinf=0, neginf=0)
                low, high = every.min(1, keepdims=True), every.max(1, keepdims=True)
            ranges[name] = low, high - low + 1
        return ranges
