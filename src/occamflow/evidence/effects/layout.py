"""Which elements of the indexed parameters each row holds, and which groups lie within others."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from occamflow.arrays import Array

ABSENT = -1  # the code of an item that belongs to no group


class Membership:
    """The group to which each of some items belongs, as `codes` among `size` groups.

    Items and groups run along the last axis of an array.
    """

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
        """Sum over the items of each group, or reduce them by another operator."""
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
        """Give each item the value of its group. An item without one gets the last group's."""
        return by_group if self._is_identity else by_group.take(self.codes, axis=-1)

    def within(self, coarser: "Membership") -> "Membership | None":
        """Return the coarser group of each of these groups, if each lies wholly in one."""
        is_member = self.codes != ABSENT
        fine_codes, coarse_codes = self.codes[is_member], coarser.codes[is_member]
        codes = np.full(self.size, ABSENT)
        codes[fine_codes] = coarse_codes
        is_within = (codes[fine_codes] == coarse_codes).all() and (coarse_codes != ABSENT).all()
        return Membership(codes, coarser.size) if is_within else None


class Slot(NamedTuple):
    """One way in which rows hold a parameter. In `skill[home] - skill[away]` there are two."""

    name: str
    rows: Membership


class EliminationOrder(NamedTuple):
    """An order in which to eliminate the unknowns, so that the factor stays sparse.

    First come the unknowns whose groups are the same or lie one within the next, from the finest
    up. The rest are crossed with those, or common to all rows, and form a dense border.
    """

    nested: list[Slot]
    # For each nested unknown, where its groups lie among those of each later one.
    parents: list[list[Membership]]
    border: Mapping[str, slice]  # the place of each of the other unknowns' elements

    @classmethod
    def of(
        cls, slots: Sequence[Slot], dense: Mapping[str, int] | None = None, may_nest: bool = True
    ) -> "EliminationOrder":
        """Order these slots, and any `dense` unknowns, of which a row may hold every element."""
        names = [slot.name for slot in slots]
        nested: list[Slot] = []
        parents: list[list[Membership]] = []
        border, end = {}, 0
        for slot in sorted(slots, key=lambda slot: -slot.rows.size):
            if may_nest and slot.rows.size > 1 and names.count(slot.name) == 1:
                within = [places for finer in nested if (places := finer.rows.within(slot.rows))]
                if len(within) == len(nested):
                    for earlier, places in zip(parents, within, strict=True):
                        earlier.append(places)
                    nested.append(slot)
                    parents.append([])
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
        """Return an unknown's columns: one if it is nested, and else one for each element."""
        if name in self.border:
            start, stop, _ = self.border[name].indices(self.border_size)
            return slice(len(self.nested) + start, len(self.nested) + stop)
        start = [slot.name for slot in self.nested].index(name)
        return slice(start, start + 1)
