"""Reducing a design matrix to a few rows for each group, with the same sums of products."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from occamflow.arrays import Array
from occamflow.evidence.effects.layout import ABSENT, Membership
from occamflow.model.expression import ONE, ZERO, Call, Expression, add, call, multiply, names_in
from occamflow.model.program import Data

_MOST_PRODUCTS = 64  # into which a formula is multiplied out
_NUMBERS_AT_ONCE = 2**22
_ROUNDING = 1e-13  # of a column's length in a group, below which nothing of it is new


class ColumnTerm(NamedTuple):
    """One term of a sum that makes up some neighbouring columns."""

    place: slice
    codes: Array | None  # for a crossed effect, the one column in which each row is not zero
    values: Array  # (columns or 1, ..., rows)

    def add_to(self, columns: Array, rows: Array | slice = slice(None)) -> None:
        """Add these rows of the term to `columns`, which is (all columns, points, those rows)."""
        values = self.values[..., rows] if self.values.shape[-1] > 1 else self.values
        if self.codes is None:
            columns[self.place] += values
        else:
            columns[self.place][self.codes[rows], :, np.arange(columns.shape[-1])] += values[0].T


def multiplied_out(node: Expression, data: Data) -> dict[Expression, Expression] | None:
    """Write a formula as a sum of fixed columns, each with a weight that all rows share.

    Returns the weights by their columns, or None if the formula is not such a sum.
    """
    if not data.varies_by_row(node):
        return {ONE: node}
    if not names_in(node):
        return {node: ONE}
    if not isinstance(node, Call) or node.function not in ("+", "negative", "*", "/"):
        return None
    operands = [terms for argument in node.arguments if (terms := multiplied_out(argument, data))]
    if len(operands) < len(node.arguments) or (node.function == "/" and len(operands[1]) > 1):
        return None
    if node.function == "+":
        pairs = [pair for terms in operands for pair in terms.items()]
    elif node.function == "negative":
        pairs = [(column, call("negative", weight)) for column, weight in operands[0].items()]
    else:
        pairs = [
            (_combined(node.function, column, other), _combined(node.function, weight, factor))
            for column, weight in operands[0].items()
            for other, factor in operands[1].items()
        ]
    total: dict[Expression, Expression] = {}
    for column, weight in pairs:
        total[column] = add(total.get(column, ZERO), weight)
    return total if len(total) <= _MOST_PRODUCTS else None


def compressed(
    terms: list[ColumnTerm], groups: list[Array], size: int
) -> tuple[list[ColumnTerm], list[Array]]:
    """Return dense terms on fewer rows that have the same products, and the groups of those rows.

    `groups` holds each row's group for each nested unknown, and there are `size` columns in all.
    Each of the finest groups keeps the rows that span the nested unknowns' columns within it. What
    is left of the other columns belongs to no group, and is reduced to one triangle.
    """
    widths = [len(range(size)[term.place]) for term in terms]
    places = [slice(end - width, end) for end, width in zip(np.cumsum(widths), widths, strict=True)]
    of_nested = [
        place.start
        for place, term in zip(places, terms, strict=True)
        if 0 <= term.place.start < len(groups)
    ]
    rows = terms[0].values.shape[-1]
    finest = next((codes for codes in groups if rows and codes[0] != ABSENT), np.arange(rows))
    # Each new row comes with one old row of its group, from which its groups are read.
    new_rows, examples, triangle = [], [], np.zeros((0, sum(widths)))
    for block in _whole_groups(finest, _NUMBERS_AT_ONCE // sum(widths)):
        columns = np.zeros((sum(widths), 1, len(block)))
        for term, place in zip(terms, places, strict=True):
            term._replace(place=place).add_to(columns, block)
        columns = columns[:, 0]
        _, first, codes = np.unique(finest[block], return_index=True, return_inverse=True)
        membership = Membership(codes, len(first))
        lengths = np.sqrt(membership.total(columns[of_nested] ** 2))
        for index, first_length in zip(of_nested, lengths, strict=True):  # Gram-Schmidt, by group
            length = np.sqrt(membership.total(columns[index] ** 2))
            is_new = length > _ROUNDING * first_length
            unit = columns[index] * membership.spread(np.where(is_new, 1 / length, 0))
            projections = membership.total(unit * columns)
            columns -= unit * membership.spread(projections)
            columns[index] = 0
            new_rows.append(projections[:, is_new])
            examples.append(block[first[is_new]])
        triangle = np.asarray(np.linalg.qr(np.vstack([triangle, columns.T]), mode="r"))

    triangle = triangle[(triangle != 0).any(1)]
    old_rows = np.concatenate([np.zeros(0, dtype=int), *examples])
    order = np.argsort(finest[old_rows], kind="stable")
    in_groups = np.hstack([triangle.T[:, :0], *new_rows])[:, order]
    columns = np.hstack([in_groups, triangle.T])[:, None]
    new_terms = [
        ColumnTerm(term.place, None, columns[place])
        for term, place in zip(terms, places, strict=True)
    ]
    absent = [ABSENT] * len(triangle)
    return new_terms, [np.append(codes[old_rows[order]], absent).astype(int) for codes in groups]


def _combined(operator: str, left: Expression, right: Expression) -> Expression:
    return multiply(left, right) if operator == "*" or right == ONE else call("/", left, right)


def _whole_groups(codes: Array, at_once: int) -> Iterator[Array]:
    """Yield the indices of about so many rows at a time, without splitting a group."""
    order = np.argsort(codes, kind="stable")
    starts = np.searchsorted(codes[order], codes[order][:: max(at_once, 1)])
    return iter(np.split(order, np.unique(starts)[1:]) if len(codes) else ())
