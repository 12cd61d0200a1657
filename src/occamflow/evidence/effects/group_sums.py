"""Any pointwise statement's ln L, summed over the rows of each group apart."""

from collections.abc import Collection

import numpy as np

from occamflow.arrays import Array, Values, slices, take
from occamflow.evidence.effects.groups import GroupTerms
from occamflow.evidence.effects.layout import Membership
from occamflow.evidence.likelihood.base import Completion, count_points
from occamflow.evidence.likelihood.pointwise import Pointwise, RowSum, Total
from occamflow.model.expression import ONE, Column, Expression, add, columns_in, names_in, summands
from occamflow.model.model import Model
from occamflow.model.observation import Observation
from occamflow.model.program import Data


class GroupSums(Pointwise, GroupTerms):
    """A statement whose `column` puts each row in one of `size` groups, with effects `names`."""

    def __init__(
        self, model: Model, observation: Observation, column: str, size: int, names: Collection[str]
    ) -> None:
        self._column, self._size, self._kept_apart = column, size, (Column(column),)
        self._names, self._without_effects = set(names), list[RowSum]()
        super().__init__(model, observation)
        self.width = observation.data.rows

    def by_group(self, values: Values, is_best: bool = False) -> Array:
        return self.prepare_groups(values)(np.arange(count_points(values)), values)

    def with_effects(self, values: Values) -> Array:
        """Return `by_group`, less some terms that hold no effects."""
        return self._evaluate(count_points(values), values)

    def without_effects(self, values: Values) -> Array:
        """Return the terms that `with_effects` leaves out, (points, groups)."""
        logs = np.zeros((count_points(values), self._size))
        for block in slices(len(logs), self._at_once):
            logs[block] = sum(terms(take(values, block)) for terms in self._without_effects)
        return logs

    def prepare_groups(self, values: Values, is_best: bool = False) -> Completion:
        if not self._without_effects:
            return lambda _, with_effects: self.with_effects(with_effects)
        fixed = self.without_effects(values)

        def by_group(index: Array, with_effects: Values) -> Array:
            logs = self.with_effects(with_effects) + fixed[index]
            return np.where(logs < np.inf, logs, -np.inf)

        return by_group

    def _case(self, density: Expression, requires: Expression, data: Data) -> RowSum:
        """Set apart the terms that need the rows but no effects, to be summed once for a point."""
        terms = summands(density)
        apart = [
            term
            for term in terms
            if names_in(term) and columns_in(term) and self._names.isdisjoint(names_in(term))
        ]
        if apart:
            self._without_effects.append(super()._case(add(*apart), ONE, data))
        return super()._case(add(*(term for term in terms if term not in apart)), requires, data)

    def _total_of(self, data: Data, counts: Array) -> Total:
        groups = Membership(data.columns[self._column], self._size)
        sizes, is_merged = groups.total(counts), (counts > 1).any()

        def total(term: Array) -> Array:
            if term.shape[-1:] != counts.shape:
                return term * sizes
            return groups.total(term * counts if is_merged else term)

        return total
