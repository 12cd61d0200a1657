"""A statement's ln L, summed over the rows of each group apart."""

from occamflow.arrays import Array, Values
from occamflow.evidence.effects.layout import Membership
from occamflow.evidence.likelihood.base import count_points
from occamflow.evidence.likelihood.pointwise import Pointwise, Total
from occamflow.model.expression import Column
from occamflow.model.model import Model
from occamflow.model.observation import Observation
from occamflow.model.program import Data


class GroupSums(Pointwise):
    """`column` holds each row's place among `size` groups."""

    def __init__(self, model: Model, observation: Observation, column: str, size: int) -> None:
        self._column, self._size, self._kept_apart = column, size, (Column(column),)
        super().__init__(model, observation)

    def by_group(self, values: Values, is_best: bool = False) -> Array:
        """(points, groups)"""
        return self._evaluate(count_points(values), values)

    def _total_of(self, data: Data, counts: Array) -> Total:
        rows = Membership(data.columns[self._column], self._size)
        sizes, is_merged = rows.total(counts), (counts > 1).any()

        def total(term: Array) -> Array:
            if term.shape[-1:] != counts.shape:
                return term * sizes
            return rows.total(term * counts if is_merged else term)

        return total
