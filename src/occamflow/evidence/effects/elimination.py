"""Gaussian integrals over very many unknowns, of which each row holds only a few.

This is a sparse Cholesky factorisation, for a batch of points at once. Nested unknowns are
eliminated from the finest up, which needs only sums over groups, and leaves a small dense border.
All the unknowns have standard normal priors, so a variance near zero only makes a column small.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy  # which imports its slow `linalg` only when that is used

from occamflow.arrays import Array, Values
from occamflow.evidence.effects.layout import EliminationOrder, Slot
from occamflow.evidence.likelihood.triangles import stacked_triangles

_SMALL_BORDER = 12  # up to which a general solver for a batch beats a triangular one for each point
_MARGIN = 1e-10  # on the diagonal of the normal equations, which rounding could leave indefinite


class PrecisionFactor(NamedTuple):
    """The factorised posterior precision at some points, with the data as a last column."""

    order: EliminationOrder
    pivots: list[Array]  # for each nested unknown, its conditional precision, (points, groups)
    # For each nested unknown, its products with each later one, with each element of the border,
    # and with the data: (all of those, points, groups).
    couplings: list[Array]
    triangles: Array  # the upper factor of the border and the data, (points, columns, columns)

    @classmethod
    def of_columns(
        cls, order: EliminationOrder, columns: Array, has_prior: Array
    ) -> "PrecisionFactor":
        """Factorise a least-squares problem, given its columns at unit noise.

        `columns` is (nested + border + data, points, rows), and is overwritten. Each nested unknown
        is in turn counted as noise, and the other columns are whitened for it. Unlike the normal
        equations, that keeps the digits where groups differ by far more than the noise. An element
        of the border for which `has_prior` is false gets a flat prior.
        """
        pivots, couplings = [], []
        for _, rows in order.nested:
            column = columns[0]
            products, columns = rows.total(column * columns), columns[1:]
            pivots.append(pivot := 1 + products[0])
            couplings.append(products[1:])
            shift = rows.spread(products[1:] / (pivot + np.sqrt(pivot)))
            shift *= column
            columns -= shift
        size = order.border_size
        prior_rows = np.broadcast_to(
            (np.eye(size + 1, size) * has_prior)[:, None], (*columns.shape[:2], size)
        )
        triangles = stacked_triangles(np.concatenate([columns, prior_rows], -1))
        return cls(order, pivots, couplings, triangles)

    @classmethod
    def of_slopes(
        cls,
        order: EliminationOrder,
        slopes: Sequence[tuple[Slot, Array]],
        gradient: Values,
        damping: float = 0,
    ) -> "PrecisionFactor":
        """Factorise the normal equations of a Newton step, without forming any dense columns.

        The products of the `slopes`, each (steps, points, rows), add up to the Fisher information.
        `gradient` is that of the log posterior by each element. The diagonal is raised by the
        share `damping`.
        """
        size, points = order.border_size, slopes[0][1].shape[1]
        by_name = {slot.name: slope for slot, slope in slopes}
        in_border = [pair for pair in slopes if pair[0].name in order.border]

        # Each nested unknown's rows of the information, laid out as its pivot and `couplings`.
        tables = []
        for level, slot in enumerate(order.nested):
            slope, later = by_name[slot.name], order.nested[level:]
            table = np.zeros((len(later) + size + 1, points, slot.rows.size))
            for place, other in enumerate(later):
                table[place] = slot.rows.total(_row_products(slope, by_name[other.name]))
            for other, other_slope in in_border:
                block = _cross_information(other, other_slope, slot, slope)
                table[len(later) :][order.border[other.name]] += block
            table[0] *= 1 + _MARGIN + damping
            tables.append(table)
        border = np.zeros((points, size, size + 1))
        for place, (slot, slope) in enumerate(in_border):
            for other, other_slope in in_border[: place + 1]:
                block = _cross_information(slot, slope, other, other_slope).swapaxes(0, 1)
                border[:, order.border[slot.name], order.border[other.name]] += block
                if other_slope is not slope:
                    border[:, order.border[other.name], order.border[slot.name]] += block.mT
        np.einsum("pii->pi", border[..., :-1])[:] *= 1 + _MARGIN + damping

        # Eliminating an unknown leaves its Schur complement in the later ones and in the border.
        pivots = []
        for level, table in enumerate(tables):
            pivots.append(pivot := 1 + table[0])
            for step, parent in enumerate(order.parents[level], 1):
                tables[level + step] -= parent.total(table[step] / pivot * table[step:])
            with_border = table[len(table) - size - 1 :].swapaxes(0, 1)
            border -= (with_border[:, :-1] / pivot[:, None]) @ with_border.mT
        triangles = np.zeros((points, size + 1, size + 1))
        triangles[:, :-1, :-1] = np.linalg.cholesky(border[..., :-1] + np.eye(size)).mT
        couplings = [table[1:] for table in tables]
        return cls(order, pivots, couplings, triangles).with_gradient(gradient)

    def with_gradient(self, gradient: Values) -> "PrecisionFactor":
        """Return the factor for a Newton step with the same information and another gradient."""
        order, triangles = self.order, self.triangles.copy()
        couplings = [coupling.copy() for coupling in self.couplings]
        for slot, coupling in zip(order.nested, couplings, strict=True):
            coupling[-1] = gradient[slot.name]
        right = np.empty((len(triangles), order.border_size))
        for name, place in order.border.items():
            right[:, place] = gradient[name]
        for level, (coupling, parents) in enumerate(zip(couplings, order.parents, strict=True)):
            shares = coupling[-1] / self.pivots[level]
            for step, parent in enumerate(parents):
                couplings[level + 1 + step][-1] -= parent.total(coupling[step] * shares)
            right -= np.einsum("cpg,pg->pc", coupling[len(parents) : -1], shares)
        triangles[:, :-1, -1:] = _solve(
            triangles[:, :-1, :-1], right[..., None], is_transposed=True
        )
        return PrecisionFactor(order, self.pivots, couplings, triangles)

    def put(self, points: Array, other: "PrecisionFactor") -> None:
        """Overwrite the factor at these points with another."""
        self.triangles[points] = other.triangles
        pairs = zip((*self.pivots, *self.couplings), (*other.pivots, *other.couplings), strict=True)
        for array, new in pairs:
            array[..., points, :] = new

    @property
    def misfit(self) -> Array:
        """The least sum of squares, including the priors' part."""
        return self.triangles[:, -1, -1] ** 2

    def log_volume(self, skipped: int = 0) -> Array:
        """Return ln of the posterior's volume over the prior's, less the first nested unknowns."""
        border = np.log(np.abs(np.einsum("pii->pi", self.triangles[:, :-1, :-1]))).sum(1)
        return -border - 0.5 * sum(np.log(pivot).sum(1) for pivot in self.pivots[skipped:])

    def solve(self, shocks: Values | None = None) -> dict[str, Array]:
        """Return the posterior mean, or the draws that standard normal `shocks` make of it.

        Shocks are (..., points, elements).
        """
        order, shocks = self.order, shocks or {}
        draws = np.broadcast_shapes(*(shock.shape[:-2] for shock in shocks.values()))
        right = self.triangles[:, :-1, -1] + np.zeros((*draws, 1, 1))
        for name in order.border.keys() & shocks.keys():
            right[..., order.border[name]] += shocks[name]
        columns = right.reshape(math.prod(draws), *right.shape[-2:]).transpose(1, 2, 0)
        columns = _solve(self.triangles[:, :-1, :-1], columns)
        border = columns.transpose(2, 0, 1).reshape(right.shape)

        solution = {name: border[..., place] for name, place in order.border.items()}
        for level, (name, _) in reversed(list(enumerate(order.nested))):
            pivot, coupling = self.pivots[level], self.couplings[level]
            pulls = columns.mT @ coupling[len(order.parents[level]) : -1].swapaxes(0, 1)
            rest = coupling[-1] - pulls.swapaxes(0, 1).reshape(*draws, *pivot.shape)
            rest = rest - self._pull_of_later(level, solution)
            solution[name] = rest / pivot + shocks.get(name, 0) / np.sqrt(pivot)
        return solution

    def deviations(self, name: str) -> dict[str, Array]:
        """Return steps of one conditional sd in a nested unknown, which the finer ones follow."""
        first = [slot.name for slot in self.order.nested].index(name)
        steps = {name: 1 / np.sqrt(self.pivots[first])}
        for level in reversed(range(first)):
            pull = self._pull_of_later(level, steps)
            steps[self.order.nested[level].name] = -pull / self.pivots[level]
        return steps

    def _pull_of_later(self, level: int, solution: Values) -> Array | int:
        """Return one level's couplings times those of the later nested unknowns that are given."""
        later = zip(self.order.nested[level + 1 :], self.order.parents[level], strict=True)
        return sum(
            coupling * parent.spread(solution[slot.name])
            for coupling, (slot, parent) in zip(self.couplings[level], later, strict=False)
            if slot.name in solution
        )


def _solve(triangles: Array, right: Array, is_transposed: bool = False) -> Array:
    """Solve upper triangular systems, or their transposes, for (points, size, columns)."""
    size = triangles.shape[-1]
    if size <= _SMALL_BORDER:
        regular = triangles + 1e-300 * np.eye(size)
        return np.linalg.solve(regular.mT if is_transposed else regular, right)
    solutions = np.empty(right.shape)
    for triangle, columns, solution in zip(triangles, right, solutions, strict=True):
        solution[:] = scipy.linalg.blas.dtrsm(1.0, triangle, columns, trans_a=is_transposed)
    return solutions


def _row_products(first: Array, second: Array) -> Array:
    """Return each row's information between two slots, (points, rows)."""
    return first[0] * second[0] if len(first) == 1 else np.einsum("kpr,kpr->pr", first, second)


def _cross_information(first: Slot, first_slope: Array, second: Slot, second_slope: Array) -> Array:
    """Return the information between two slots' elements, (first's, points, second's)."""
    products = _row_products(first_slope, second_slope)
    if first.rows.size == 1:
        return second.rows.total(products)[None]
    if second.rows.size == 1:
        return first.rows.total(products).T[..., None]
    shape = first.rows.size, len(products), second.rows.size
    # A row that lacks a slot has a slope of zero, so it can count for any element.
    cells = np.maximum(first.rows.codes, 0) * shape[1] * shape[2] + np.maximum(second.rows.codes, 0)
    cells = cells + np.arange(shape[1])[:, None] * shape[2]
    return np.bincount(cells.ravel(), products.ravel(), math.prod(shape)).reshape(shape)
