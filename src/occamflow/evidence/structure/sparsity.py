"""Which rows each parameter can affect, as far as a formula's own zeros show."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from occamflow.arrays import Array
from occamflow.model.expression import ZERO, Call, Expression, Name, add, names_in
from occamflow.model.program import Data, evaluate

_EVERYWHERE = np.ones((), dtype=bool)


class _Known(NamedTuple):
    """Of one part of a formula. Each mask broadcasts to the rows."""

    support: Array  # where it may not be zero
    rows: dict[str, Array]  # where each of its parameters may change it


class RowSparsity:
    """A factor such as `(group == 2)`, or a `where`, confines the parameters beside it."""

    def __init__(self, data: Data) -> None:
        self._data = data
        self._known: dict[Expression, _Known] = {}

    def rows_of(self, *formulas: Expression) -> dict[str, Array]:
        """For each parameter, the mask of the rows in which it may change any of the formulas."""
        return _united(self._of(formula).rows for formula in formulas)

    def within(self, node: Expression, index: Array) -> Expression:
        """The formula as it is on these rows: without the terms that are zero on all of them."""
        if not isinstance(node, Call) or not self._of(node).rows:
            return node
        if not self._at(self._of(node).support, index).any():
            return ZERO
        if node.function == "where" and not self._of(node.arguments[0]).rows:
            holds = self._at(self._of(node.arguments[0]).support, index)
            if holds.all() or not holds.any():
                return self.within(node.arguments[1 if holds.all() else 2], index)
        arguments = tuple(self.within(argument, index) for argument in node.arguments)
        return add(*arguments) if node.function == "+" else Call(node.function, arguments)

    def _at(self, mask: Array, index: Array) -> Array:
        return mask[index] if mask.shape == (self._data.rows,) else mask

    def _of(self, node: Expression) -> _Known:
        if node not in self._known:
            self._known[node] = self._work_out(node)
        return self._known[node]

    def _work_out(self, node: Expression) -> _Known:
        if isinstance(node, Name):
            return _Known(_EVERYWHERE, {node.name: _EVERYWHERE})
        if not isinstance(node, Call) or not names_in(node):
            values = evaluate(node, self._data)
            return _Known(np.asarray(values != 0) if values.ndim < 2 else _EVERYWHERE, {})
        parts = [self._of(argument) for argument in node.arguments]
        support, rows = _EVERYWHERE, [part.rows for part in parts]
        if node.function in self._data.functions:  # which may mix the rows
            return _Known(support, dict.fromkeys(_united(rows), _EVERYWHERE))
        if node.function in ("*", "/", "negative"):
            factors = parts if node.function == "*" else parts[:1]
            support = np.asarray(np.all(np.broadcast_arrays(*(own.support for own in factors)), 0))
            rows = [_confined(own, support) for own in rows]
        elif node.function == "+":
            support = np.asarray(np.any(np.broadcast_arrays(*(own.support for own in parts)), 0))
        elif node.function == "where" and not parts[0].rows:
            holds = parts[0].support
            support = np.where(holds, parts[1].support, parts[2].support)
            rows = [_confined(rows[1], holds), _confined(rows[2], ~holds)]
        return _Known(support, _united(rows))


def linked_groups(rows: dict[str, Array], links: Iterable[tuple[str, str]] = ()) -> list[list[str]]:
    """The parameters in groups that share no row with each other, and none of the `links`."""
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
    return {name: own & mask for name, own in rows.items()}


def _united(parts: Iterable[dict[str, Array]]) -> dict[str, Array]:
    united: dict[str, Array] = {}
    for part in parts:
        for name, mask in part.items():
            united[name] = united[name] | mask if name in united else mask
    return united
