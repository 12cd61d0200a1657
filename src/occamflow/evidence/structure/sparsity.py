"""Find which rows each parameter can affect, as far as the zeros in a formula show.

A factor such as `(group == 2)`, or a `where` on the data, confines the parameters beside it to some
of the rows. This is the sparsity pattern of the formula's Jacobian. It errs on the safe side: a
parameter may have no effect on a row that is marked, but never has any on one that is not.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from occamflow.arrays import Array
from occamflow.model.expression import ZERO, Call, Expression, Name, add, names_in
from occamflow.model.program import Data, evaluate

_EVERYWHERE = np.ones((), dtype=bool)


class _Pattern(NamedTuple):
    """The sparsity of one part of a formula. Each mask broadcasts to the rows."""

    support: Array  # where it may not be zero
    rows: dict[str, Array]  # where each of its parameters may change it


class RowSparsity:
    """Works out the sparsity of formulas on one data set, and remembers that of each node."""

    def __init__(self, data: Data) -> None:
        self._data = data
        self._patterns: dict[Expression, _Pattern] = {}

    def rows_of(self, *formulas: Expression) -> dict[str, Array]:
        """Return, for each parameter, a mask of the rows where it may change any formula."""
        return _united(self._pattern_of(formula).rows for formula in formulas)

    def within(self, node: Expression, index: Array) -> Expression:
        """Simplify a formula for the rows in `index`, by dropping what is zero on all of them."""
        if not isinstance(node, Call) or not self._pattern_of(node).rows:
            return node
        if not self._at(self._pattern_of(node).support, index).any():
            return ZERO
        if node.function == "where" and not self._pattern_of(node.arguments[0]).rows:
            holds = self._at(self._pattern_of(node.arguments[0]).support, index)
            if holds.all() or not holds.any():
                return self.within(node.arguments[1 if holds.all() else 2], index)
        arguments = tuple(self.within(argument, index) for argument in node.arguments)
        return add(*arguments) if node.function == "+" else Call(node.function, arguments)

    def _at(self, mask: Array, index: Array) -> Array:
        return mask[index] if mask.shape == (self._data.rows,) else mask

    def _pattern_of(self, node: Expression) -> _Pattern:
        if node not in self._patterns:
            self._patterns[node] = self._work_out(node)
        return self._patterns[node]

    def _work_out(self, node: Expression) -> _Pattern:
        """Derive a node's pattern from those of its operands."""
        if isinstance(node, Name):
            return _Pattern(_EVERYWHERE, {node.name: _EVERYWHERE})
        if not isinstance(node, Call) or not names_in(node):
            values = evaluate(node, self._data)
            return _Pattern(np.asarray(values != 0) if values.ndim < 2 else _EVERYWHERE, {})
        parts = [self._pattern_of(argument) for argument in node.arguments]
        support, rows = _EVERYWHERE, [part.rows for part in parts]
        if node.function in self._data.functions:  # which may mix the rows
            return _Pattern(support, dict.fromkeys(_united(rows), _EVERYWHERE))
        if node.function in ("*", "/", "negative"):
            factors = parts if node.function == "*" else parts[:1]
            support = np.asarray(
                np.all(np.broadcast_arrays(*(factor.support for factor in factors)), 0)
            )
            rows = [_confined(masks, support) for masks in rows]
        elif node.function == "+":
            support = np.asarray(np.any(np.broadcast_arrays(*(part.support for part in parts)), 0))
        elif node.function == "where" and not parts[0].rows:
            holds = parts[0].support
            support = np.where(holds, parts[1].support, parts[2].support)
            rows = [_confined(rows[1], holds), _confined(rows[2], ~holds)]
        return _Pattern(support, _united(rows))


def linked_groups(rows: dict[str, Array], links: Iterable[tuple[str, str]] = ()) -> list[list[str]]:
    """Partition the parameters into connected components, given the mask of rows of each.

    Two are connected if they affect the same row, or if they are a pair in `links`.
    """
    names = list(rows)
    if any(mask.all() for mask in rows.values()):
        return [names]
    group = np.arange(len(names))  # each is known by its first member

    def merge(places: Array | list[int]) -> None:
        group[np.isin(group, group[places])] = group[places].min()

    last = np.full(max((mask.size for mask in rows.values()), default=0), -1)  # to reach each row
    for place, mask in enumerate(rows.values()):
        merge(np.append(last[mask & (last >= 0)], place))
        last[mask] = place
    for pair in links:
        merge([names.index(name) for name in pair])
    return [[names[at] for at in np.flatnonzero(group == first)] for first in np.unique(group)]


def _confined(rows: dict[str, Array], mask: Array) -> dict[str, Array]:
    return {name: affected & mask for name, affected in rows.items()}


def _united(parts: Iterable[dict[str, Array]]) -> dict[str, Array]:
    """Merge mappings from parameters to masks, taking the union of each parameter's rows."""
    united: dict[str, Array] = {}
    for part in parts:
        for name, mask in part.items():
            united[name] = united[name] | mask if name in united else mask
    return united
