"""Which elements of the indexed parameters each row holds, and how their groups lie."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from occamflow.arrays import Array

ABSENT = -1  # the code of an item that belongs to no group


class Membership:
    """The group to which each of some items belongs. Items run along the last axis of an array."""

    def __init__(self, codes: Array, size: int) -> None:
        self.codes, self.size = codes, size
        order = np.argsort(codes, kind="stable")[np.sum(codes == ABSENT) :]
        self._order = None if np.array_equal(order, np.arange(len(codes))) else order
        counts = np.bincount(codes[order], minlength=size)
        self._present = np.flatnonzero(counts)
        self._starts = (counts.cumsum() - counts)[self._present]
        self._is_identity = self._order is None and len(codes) == len(self._present) == size
        self._ones = np.ones(counts[0]) if len(order) and np.ptp(counts) == 0 else None

    def total(self, by_item: Array, operator: np.ufunc = np.add) -> Array:
        """The sum over the items of each group, or what another operator makes of them."""
        if self._is_identity:
            return by_item
        ordered = by_item if self._order is None else by_item.take(self._order, axis=-1)
        if self._ones is not None and operator is np.add:  # for equal groups, several times quicker
            sums = ordered.reshape(-1, len(self._ones)) @ self._ones
            return sums.reshape(*by_item.shape[:-1], self.size)
        sums = operator.reduceat(ordered, self._starts, axis=-1)
        if len(self._present) == self.size:
            return sums
        padded = np.zeros((*by_item.shape[:-1], self.size))
        padded[..., self._present] = sums
        return padded

    def spread(self, by_group: Array) -> Array:
        """For each item, the value of its group. An item without one gets the last group's."""
        return by_group if self._is_identity else by_group.take(self.codes, axis=-1)

    def within(self, other: "Membership") -> "Membership | None":
        """The other's group for each of these groups, if each lies wholly in one."""
        is_held = self.codes != ABSENT
        own, others = self.codes[is_held], other.codes[is_held]
        codes = np.full(self.size, ABSENT)
        codes[own] = others
        is_within = (codes[own] == others).all() and (others != ABSENT).all()
        return Membership(codes, other.size) if is_within else None


class Slot(NamedTuple):
    """One way in which rows hold a parameter. In `skill[home] - skill[away]` there are two."""

    name: str
    rows: Membership


class Layout(NamedTuple):
    """An order of elimination that fills in nothing.

    First come the unknowns whose groups are the same or lie one within the next, from the finest
    up. The rest are crossed with those, or common to all rows, and form a dense border.
    """

    nested: list[Slot]
    # For each nested unknown, where its groups lie among those of each later one.
    parents: list[list[Membership]]
    border: Mapping[str, slice]

    @classmethod
    def of(
        cls, slots: Sequence[Slot], dense: Mapping[str, int] | None = None, may_nest: bool = True
    ) -> "Layout":
        """`dense` gives the sizes of further unknowns, of which any row may hold all elements."""
        names = [slot.name for slot in slots]
        nested: list[Slot] = []
        parents: list[list[Membership]] = []
        border, end = {}, 0
        for slot in sorted(slots, key=lambda slot: -slot.rows.size):
            if may_nest and slot.rows.size > 1 and names.count(slot.name) == 1:
                within = [found for finer in nested if (found := finer.rows.within(slot.rows))]
                if len(within) == len(nested):
                    parents = [*([*own, new] for own, new in zip(parents, within, strict=True)), []]
                    nested.append(slot)
                    continue
            if slot.name not in border:
                border[slot.name] = slice(end, end := end + slot.rows.size)
        for name, size in (dense or {}).items():
            border[name] = slice(end, end := end + size)
        return cls(nested, parents, border)

    @property
    def border_size(self) -> int:
        return sum(place.stop - place.start for place in self.border.values())

    def place(self, name: str) -> slice:
        """Among columns of which each nested unknown has one, and each element of the border."""
        if name in self.border:
            start, stop, _ = self.border[name].indices(self.border_size)
            return slice(len(self.nested) + start, len(self.nested) + stop)
        start = [slot.name for slot in self.nested].index(name)
        return slice(start, start + 1)
