"""The columns of a normal statement whose mean is linear in its effects, at unit noise.

Where each column is a sum of fixed ones with weights that hold the parameters, the rows are first
rotated down to a few for each group. Then the cost of a point no longer depends on their number.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from occamflow.arrays import LOG_ROOT_TWO_PI, Array, Values
from occamflow.evidence.effects.layout import ABSENT, Layout, Membership, Slot
from occamflow.evidence.likelihood.design import Design
from occamflow.evidence.likelihood.normal_statement import NormalStatement
from occamflow.model.distribution import Distribution
from occamflow.model.expression import (
    ONE,
    ZERO,
    Call,
    Expression,
    add,
    call,
    multiply,
    names_in,
)
from occamflow.model.linearity import linear_form
from occamflow.model.observation import Observation
from occamflow.model.program import Data, Program

_MOST_PRODUCTS = 64  # into which a formula is multiplied out
_NUMBERS_AT_ONCE = 2**22
_ROUNDING = 1e-13  # of a column's length in a group, below which nothing of it is new


class _Term(NamedTuple):
    """A part of some neighbouring columns."""

    place: slice
    codes: Array | None  # for a crossed effect, the one column in which each row is not zero
    values: Array  # (columns or 1, ..., rows)

    def add_to(self, columns: Array, rows: Array | slice = slice(None)) -> None:
        """`columns` is (all columns, points, those rows)."""
        own = self.values[..., rows] if self.values.shape[-1] > 1 else self.values
        if self.codes is None:
            columns[self.place] += own
        else:
            columns[self.place][self.codes[rows], :, np.arange(columns.shape[-1])] += own[0].T


class Columns:
    """One statement's rows of the columns: the unknowns as `layout` has them, then the data."""

    def __init__(self, observation: Observation, slots: Mapping[str, Slot], layout: Layout) -> None:
        self.observation, self._layout = observation, layout
        data, (mean, sd) = observation.data, observation.distribution.arguments
        form = linear_form(mean, slots)
        assert form is not None
        self.size = len(layout.nested) + layout.border_size + 1
        formulas = [form[key] for key in slots]
        formulas.append(add(observation.value, call("negative", form.get(None, ZERO))))
        self._places = [*(layout.place(name) for name, _ in slots.values()), slice(-1, None)]
        self._codes = [
            rows.codes if name in layout.border and rows.size > 1 else None
            for name, rows in slots.values()
        ] + [None]
        held = {name: rows.codes for name, rows in slots.values()}
        # For each nested unknown, the group of each of the rows that `fill` writes.
        self.groups = [held.get(name, np.full(data.rows, ABSENT)) for name, _ in layout.nested]
        self.rows = data.rows
        self.basis = _Basis(observation) if observation.block else None
        self._constant = observation.log_jacobian - data.rows * LOG_ROOT_TWO_PI

        common, shape = observation.noise
        products = [_multiplied_out(formula, data) for formula in formulas]
        is_fixed = not (names_in(shape) or observation.basis_parameters or observation.covariance)
        self._fixed: list[_Term] = []
        if is_fixed and None not in products:
            weights = self._compress([own or {} for own in products], shape)
            self._program = Program([common, *weights], data)
            self.cost = 2.0 * self.rows * sum(len(term.values) for term in self._fixed)
        else:
            self._program = Program([sd, *formulas], data)
            self.cost = self.rows * (0.3 * data.operations(sd, *formulas) + 2 * self.size)
            self.cost += observation.covariance.cost(self.size) if observation.covariance else 0

    def fill(self, columns: Array, values: Values) -> Array:
        """Add to zeros of shape (columns, points, rows). Returns ln L for a misfit of zero."""
        sd, *parts = (np.atleast_2d(part) for part in self._program(values))
        inverse, count = 1 / sd, self.observation.data.rows
        functions = self._layout.place(self.observation.coefficients) if self.basis else None
        if not self._fixed:
            for place, codes, part in zip(self._places, self._codes, parts, strict=True):
                _Term(place, codes, (part * inverse)[None]).add_to(columns)
            if self.basis:
                columns[functions] = self.basis.functions(values, columns.shape[1]) * inverse
        else:
            for term, weight in zip(self._fixed, parts, strict=True):
                columns[term.place] += term.values * (weight * inverse)
        if self.basis:
            to_coefficients = self.basis.to_coefficients(values)
            columns[functions] = (to_coefficients.mT @ columns[functions].swapaxes(0, 1)).swapaxes(
                0, 1
            )
        if self.observation.covariance:
            columns[:], scales = self.observation.covariance.whiten(columns, values)
            sd = sd * np.atleast_2d(scales)
        return self._constant - np.log(sd).sum(1) * (count / sd.shape[1] if count else 0)

    def _compress(
        self, products: list[dict[Expression, Expression]], shape: Expression
    ) -> list[Expression]:
        """Work out the fixed columns, on as few rows as will do. Returns the weight of each."""
        data = self.observation.data
        sd, *columns = Program([shape, *(own for each in products for own in each)], data)({})
        sd = np.ravel(sd) * np.ones(data.rows)
        self._constant -= np.log(sd).sum()
        pairs = zip(self._places, self._codes, products, strict=True)
        places = [(place, codes) for place, codes, each in pairs for _ in each]
        terms = [
            _Term(place, codes, (np.ravel(column) / sd)[None, None])
            for (place, codes), column in zip(places, columns, strict=True)
        ]
        weights = [weight for each in products for weight in each.values()]
        if self.basis:
            place = self._layout.place(self.observation.coefficients)
            terms.append(_Term(place, None, self.basis.functions({}, 1) / sd))
            weights.append(ONE)
        self._fixed, self.groups = _rotated(terms, self.groups, self.size)
        self.rows = self._fixed[0].values.shape[-1]
        return weights


class _Basis:
    """A statement's basis terms, as unknowns of the border."""

    def __init__(self, observation: Observation) -> None:
        distribution = Distribution(
            observation.distribution.family, (ZERO, observation.distribution.arguments[1])
        )
        self._statement = NormalStatement(
            Design(replace(observation, distribution=distribution), ())
        )
        self._block, self._data = self._statement.block, observation.data
        self._program = Program(self._block.formulas, observation.data)

    def functions(self, values: Values, count: int) -> Array:
        arguments = self._program(values)
        functions = np.empty((self._block.size, count, self._data.rows))
        self._block.fill(functions, arguments, self._block.anchors(arguments))
        return functions

    def to_coefficients(self, values: Values) -> Array:
        """From scores under their prior: (points, functions, scores).

        The mean level's prior is centred on the data, wherever those lie. So its score has a flat
        prior, of the height that the normal one has at its centre.
        """
        projection = self._statement.projected(values)
        noise, signal = self._statement.scales(projection, values)
        sds = np.empty((self._block.size, len(noise)))
        sds[int(self._block.has_level) :] = noise * np.sqrt(signal)
        sds[: int(self._block.has_level)] = np.sqrt(noise**2 + projection.level_variance)
        assert projection.to_directions is not None
        matrices = projection.to_directions + 1e-300 * np.eye(self._block.size)
        return np.linalg.inv(matrices) * sds.T[:, None]


def _multiplied_out(node: Expression, data: Data) -> dict[Expression, Expression] | None:
    """The formula as a sum of fixed columns, each with a weight for all rows, if it is one."""
    if not data.varies_by_row(node):
        return {ONE: node}
    if not names_in(node):
        return {node: ONE}
    if not isinstance(node, Call) or node.function not in ("+", "negative", "*", "/"):
        return None
    parts = [found for own in node.arguments if (found := _multiplied_out(own, data))]
    if len(parts) < len(node.arguments) or (node.function == "/" and len(parts[1]) > 1):
        return None
    if node.function == "+":
        pairs = [pair for part in parts for pair in part.items()]
    elif node.function == "negative":
        pairs = [(column, call("negative", weight)) for column, weight in parts[0].items()]
    else:
        pairs = [
            (_combined(node.function, column, other), _combined(node.function, weight, factor))
            for column, weight in parts[0].items()
            for other, factor in parts[1].items()
        ]
    total: dict[Expression, Expression] = {}
    for column, weight in pairs:
        total[column] = add(total.get(column, ZERO), weight)
    return total if len(total) <= _MOST_PRODUCTS else None


def _combined(operator: str, left: Expression, right: Expression) -> Expression:
    return multiply(left, right) if operator == "*" or right == ONE else call("/", left, right)


def _rotated(terms: list[_Term], groups: list[Array], size: int) -> tuple[list[_Term], list[Array]]:
    """Dense terms on fewer rows that have the same products, and the groups of those rows.

    Each of the finest groups keeps the rows that span the nested unknowns' columns within it. What
    is left of the other columns belongs to no group, and is reduced to one triangle.
    """
    widths = [len(range(size)[term.place]) for term in terms]
    own = [slice(end - width, end) for end, width in zip(np.cumsum(widths), widths, strict=True)]
    spanning = [
        place.start
        for place, term in zip(own, terms, strict=True)
        if 0 <= term.place.start < len(groups)
    ]
    rows = terms[0].values.shape[-1]
    finest = next((codes for codes in groups if rows and codes[0] != ABSENT), np.arange(rows))
    kept, members, rest = [], [], np.zeros((0, sum(widths)))
    for some in _whole_groups(finest, _NUMBERS_AT_ONCE // sum(widths)):
        columns = np.zeros((sum(widths), 1, len(some)))
        for term, place in zip(terms, own, strict=True):
            term._replace(place=place).add_to(columns, some)
        columns = columns[:, 0]
        _, first, codes = np.unique(finest[some], return_index=True, return_inverse=True)
        group = Membership(codes, len(first))
        lengths = np.sqrt(group.total(columns[spanning] ** 2))
        for index, whole in zip(spanning, lengths, strict=True):  # Gram and Schmidt, by group
            length = np.sqrt(group.total(columns[index] ** 2))
            is_new = length > _ROUNDING * whole
            unit = columns[index] * group.spread(np.where(is_new, 1 / length, 0))
            along = group.total(unit * columns)
            columns -= unit * group.spread(along)
            columns[index] = 0
            kept.append(along[:, is_new])
            members.append(some[first[is_new]])
        rest = np.asarray(np.linalg.qr(np.vstack([rest, columns.T]), mode="r"))
    rest = rest[(rest != 0).any(1)]
    members_of_rows = np.concatenate([np.zeros(0, dtype=int), *members])
    order = np.argsort(finest[members_of_rows], kind="stable")
    columns = np.hstack([np.hstack([rest.T[:, :0], *kept])[:, order], rest.T])[:, None]
    groups = [
        np.append(codes[members_of_rows[order]], [ABSENT] * len(rest)).astype(int)
        for codes in groups
    ]
    return [
        _Term(term.place, None, columns[place]) for term, place in zip(terms, own, strict=True)
    ], groups


def _whole_groups(codes: Array, most: int) -> Iterator[Array]:
    """The indices of about so many rows at a time, without splitting a group."""
    order = np.argsort(codes, kind="stable")
    starts = np.searchsorted(codes[order], codes[order][:: max(most, 1)])
    return iter(np.split(order, np.unique(starts)[1:]) if len(codes) else ())
