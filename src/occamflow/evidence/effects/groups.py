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
_PRIOR_DRAWS = 16  # on which the groups' independence is tested


class GroupTerms(ABC):
    """Terms of ln L, from rows or from smaller groups, of which each belongs to one group."""

    cost: float  # of one point, roughly in nanoseconds
    width: int  # how many numbers one point keeps in cache

    @abstractmethod
    def by_group(self, values: Values, is_best: bool = False) -> Array:
        """Return ln L, (points, groups). With `is_best`, maximise what it would integrate."""

    def prepare_groups(self, values: Values, is_best: bool = False) -> Completion:
        """Do the work that needs no effects, and return `by_group` for some of these points."""
        return lambda _, with_effects: self.by_group(with_effects, is_best)


class Cases(NamedTuple):
    """Some points, each repeated with every combination of a group's discrete effects.

    All the points come with the first combination, then all with the second, and so on.
    """

    values: dict[str, Array]
    places: Array  # of each case's point, among all that were given
    points: int
    combinations: int
    log_strides: Array  # (cases, 1): ln of the number of combinations for which each case stands

    @property
    def size(self) -> int:
        return self.points * self.combinations

    def by_point(self, by_case: Array) -> Array:
        """Reshape (..., cases, groups) to (all that belongs to one point, points, groups)."""
        return by_case.reshape(-1, self.points, by_case.shape[-1])


class IndependentGroups:
    """The integrands of all the groups, as functions of the effects `names`.

    Those effects share one grouping, and no other parameter's prior depends on them. The terms are
    evaluated on about `block` numbers in one call.
    """

    def __init__(
        self, prior: Prior, names: Sequence[str], terms: Sequence[GroupTerms], block: int
    ) -> None:
        self.prior, self.names, self.terms = prior, tuple(names), terms
        self.size = prior.size(names[0])
        self.discrete = [name for name in names if prior[name].family.is_discrete]
        self.continuous = [name for name in names if name not in self.discrete]
        quantile_cost = sum(prior[name].family.quantile_cost for name in self.continuous)
        self.cost = sum(term.cost for term in terms) + self.size * (10 + quantile_cost / 2)
        self._at_once = block // max(sum(term.width for term in terms), 1)

        self._sample = prior.spread(_PRIOR_DRAWS, random_stream(0))
        self._has_few_values = {}
        for name in self.discrete:
            low, high = prior[name].support(self._sample)
            is_fixed = np.ptp(low) == np.ptp(high) == 0
            self._has_few_values[name] = is_fixed and np.max(high - low) < _FEW_VALUES
        self.is_finite_sum = not self.continuous and all(self._has_few_values.values())
        shared = {name: draws for name, draws in self._sample.items() if name not in names}
        widths = [np.median(width) for _, width in self._ranges(shared).values()]
        self.usual_combinations = math.prod(min(width, _FEW_VALUES) for width in widths)

    def are_independent(self) -> bool:
        """Whether changing some groups' effects leaves the others' likelihoods as they were.

        It is tested because a user's function sees all the rows at once, and may mix them.
        """
        before = self._sample
        is_changed = random_stream(0).random((_PRIOR_DRAWS, self.size)) < 0.5
        after = before | {
            name: np.where(is_changed, before[name][::-1], before[name]) for name in self.names
        }
        old, new = (self.log_likelihoods(values)[~is_changed] for values in (before, after))
        return np.allclose(old, new, rtol=1e-9, equal_nan=True)

    def cases(
        self, values: Values, at_once: int, longest: int, random: Random | None
    ) -> Iterator[Cases]:
        """Yield the cases of these points, about `at_once` at a time.

        A discrete effect with more than `longest` values is summed in strides from a random start.
        """
        ranges, total = self._ranges(values), count_points(values)
        combinations = math.prod(min(int(width.max()), longest) for _, width in ranges.values())
        for block in slices(total, at_once // combinations):
            points = block.stop - block.start
            counts = [min(int(width[block].max()), longest) for _, width in ranges.values()]
            steps = np.indices(counts).reshape(len(counts), math.prod(counts))
            index = np.tile(np.arange(total)[block], math.prod(counts))
            repeated, log_strides = take(values, index), np.zeros((len(index), 1))
            for (name, (low, width)), step in zip(ranges.items(), steps, strict=True):
                stride = np.ceil(width[index] / longest)
                shift = random.random((points, 1)) if random else np.full((points, 1), 0.5)
                shift = np.floor(stride * np.tile(shift, (len(step), 1)))
                chosen = low[index] + shift + stride * step.repeat(points)[:, None]
                repeated[name] = np.broadcast_to(chosen, (len(index), self.size))
                log_strides += np.log(stride)
            yield Cases(repeated, index, points, math.prod(counts), log_strides)

    def integrand(self, cases: Cases, is_best: bool = False) -> Integrand:
        """Return ln(L * the discrete effects' prior), as a function of the other effects' scores.

        With `is_best`, that prior only rules values out.
        """
        prepared = [term.prepare_groups(cases.values, is_best) for term in self.terms]

        def in_one_block(index: Array, scores: Array) -> Array:
            values = self.values(scores, take(cases.values, index))
            first, *others = (term(index, values) for term in prepared)
            logs = sum(others, first)
            for name in self.discrete:
                log_mass = self.prior[name].log_density(values[name], values)
                logs += np.where(log_mass > -np.inf, 0, log_mass) if is_best else log_mass
            return logs + cases.log_strides[index] if self.discrete and not is_best else logs

        def in_all_blocks(index: Array, scores: Array) -> Array:
            logs = np.empty((len(index), self.size))
            for block in slices(len(index), self._at_once):
                logs[block] = in_one_block(index[block], scores[:, block])
            return np.where(logs < np.inf, logs, -np.inf)

        return in_all_blocks

    def values(self, scores: Iterable[Array], given: Values) -> dict[str, Array]:
        """Return the `given` parameters, with the continuous effects at these scores."""
        return self.prior.values(dict(zip(self.continuous, scores, strict=True)), given)

    def log_likelihoods(self, values: Values) -> Array:
        """Return each group's ln L at values that include the effects, (points, groups)."""
        first, *others = (term.by_group(values) for term in self.terms)
        return sum(others, first)

    def _ranges(self, values: Values) -> dict[str, tuple[Array, Array]]:
        """Return each discrete effect's lowest value and number of values, at each point."""
        prior, ranges, ones = self.prior, {}, np.ones((count_points(values), 1))
        for name in self.discrete:
            if self._has_few_values[name]:
                low, high = (np.max(end) * ones for end in prior[name].support(self._sample))
            else:
                ancestors = prior.with_ancestors(prior.distributions[name].parameters)
                parents = [other for other in self.names if other in ancestors]
                ends = [
                    prior[name].from_score(
                        score * ones, prior.values(dict.fromkeys(parents, far * ones), values)
                    )
                    for score in (-_FARTHEST, _FARTHEST)
                    for far in ((-_PARENT_SCORE, _PARENT_SCORE) if parents else (0,))
                ]
                finite = np.nan_to_num(np.hstack(ends), posinf=0, neginf=0)
                low, high = finite.min(1, keepdims=True), finite.max(1, keepdims=True)
            ranges[name] = low, high - low + 1
        return ranges
