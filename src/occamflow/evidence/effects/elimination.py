"""Gaussian integrals over very many unknowns, of which each row holds only a few.

All the unknowns have standard normal priors, so a variance near zero only makes a column small.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from occamflow.arrays import Array, Values
from occamflow.evidence.effects.layout import Layout, Slot
from occamflow.evidence.likelihood.triangles import stacked_triangles

_MARGIN = 1e-10  # on the diagonal of the normal equations, which rounding could leave indefinite


class Factor(NamedTuple):
    """The posterior precision, factorised at some points, with the data as a last column."""

    layout: Layout
    pivots: list[Array]  # for each nested unknown, (points, groups)
    couplings: list[Array]  # to the later nested ones, the border and the data: (those, ...)
    triangles: Array  # of the border and the data, (points, columns, columns)

    @classmethod
    def of_columns(cls, layout: Layout, columns: Array, has_prior: Array) -> "Factor":
        """From (nested + border + data, points, rows) at unit noise, which it overwrites.

        Each nested unknown is in turn counted as noise, and the other columns are whitened for it.
        Unlike the normal equations, that keeps the digits where groups differ by far more than the
        noise. An element of the border for which `has_prior` is false gets a flat one.
        """
        pivots, couplings = [], []
        for _, rows in layout.nested:
            own = columns[0]
            products, columns = rows.total(own * columns), columns[1:]
            pivots.append(pivot := 1 + products[0])
            couplings.append(products[1:])
            shift = rows.spread(products[1:] / (pivot + np.sqrt(pivot)))
            shift *= own
            columns -= shift
        size = layout.border_size
        priors = np.broadcast_to(
            (np.eye(size + 1, size) * has_prior)[:, None], (*columns.shape[:2], size)
        )
        return cls(
            layout, pivots, couplings, stacked_triangles(np.concatenate([columns, priors], -1))
        )

    @classmethod
    def of_slopes(
        cls,
        layout: Layout,
        slopes: Sequence[tuple[Slot, Array]],
        gradient: Values,
        damping: float = 0,
    ) -> "Factor":
        """For a Newton step, from sparse products that never form a crossed effect's columns.

        The products of the `slopes`, each (parts, points, rows), add up to the information.
        `gradient` is that of the log posterior by each element. The diagonal is raised by the
        share `damping`.
        """
        size, points = layout.border_size, slopes[0][1].shape[1]
        by_name = {slot.name: own for slot, own in slopes}

        def with_border(slot: Slot, slope: Array) -> Array:
            """The information between the border and its elements: (border, points, elements)."""
            table = np.zeros((size, points, slot.rows.size))
            for other, own in slopes:
                if place := layout.border.get(other.name):
                    held = np.maximum(other.rows.codes, 0), np.maximum(slot.rows.codes, 0)
                    starts = np.arange(points)[:, None] * slot.rows.size
                    cells = starts + (held[0] * points * slot.rows.size + held[1])
                    products = np.einsum("kpr,kpr->pr", slope, own)
                    sums = np.bincount(cells.ravel(), products.ravel(), table[place].size)
                    table[place] += sums.reshape(table[place].shape)
            return table

        tables = []
        for level, slot in enumerate(layout.nested):
            slope = by_name[slot.name]
            later = [
                np.einsum("kpr,kpr->pr", slope, by_name[own.name]) for own in layout.nested[level:]
            ]
            parts = (
                slot.rows.total(np.array(later)),
                with_border(slot, slope),
                np.zeros((1, points, slot.rows.size)),
            )
            tables.append(np.concatenate(parts))
        border = np.zeros((points, size, size + 1))
        for slot, slope in slopes:
            if place := layout.border.get(slot.name):
                border[:, place, :-1] += with_border(slot, slope).transpose(1, 2, 0)
        np.einsum("pii->pi", border[..., :-1])[:] *= 1 + _MARGIN + damping
        for table in tables:
            table[0] *= 1 + _MARGIN + damping

        pivots = []
        for level, table in enumerate(tables):
            pivots.append(pivot := 1 + table[0])
            for step, parent in enumerate(layout.parents[level], 1):
                tables[level + step] -= parent.total(table[step] / pivot * table[step:])
            along = table[len(table) - size - 1 :].swapaxes(0, 1)
            border -= (along[:, :-1] / pivot[:, None]) @ along.mT
        triangles = np.zeros((points, size + 1, size + 1))
        triangles[:, :-1, :-1] = np.linalg.cholesky(border[..., :-1] + np.eye(size)).mT
        return cls(layout, pivots, [own[1:] for own in tables], triangles).with_gradient(gradient)

    def with_gradient(self, gradient: Values) -> "Factor":
        """For a Newton step with the same information, which is not factorised again."""
        layout, triangles = self.layout, self.triangles.copy()
        couplings = [own.copy() for own in self.couplings]
        for slot, coupling in zip(layout.nested, couplings, strict=True):
            coupling[-1] = gradient[slot.name]
        right = np.empty((len(triangles), layout.border_size))
        for name, place in layout.border.items():
            right[:, place] = gradient[name]
        for level, (coupling, parents) in enumerate(zip(couplings, layout.parents, strict=True)):
            shares = coupling[-1] / self.pivots[level]
            for step, parent in enumerate(parents):
                couplings[level + 1 + step][-1] -= parent.total(coupling[step] * shares)
            right -= np.einsum("cpg,pg->pc", coupling[len(parents) : -1], shares)
        triangles[:, :-1, -1:] = np.linalg.solve(triangles[:, :-1, :-1].mT, right[..., None])
        return Factor(layout, self.pivots, couplings, triangles)

    @property
    def misfit(self) -> Array:
        """The least sum of squares, the priors' part included."""
        return self.triangles[:, -1, -1] ** 2

    def log_volume(self, skipped: int = 0) -> Array:
        """Of the posterior over that of the prior, leaving out the first nested unknowns."""
        border = np.log(np.abs(np.einsum("pii->pi", self.triangles[:, :-1, :-1]))).sum(1)
        return -border - 0.5 * sum(np.log(pivot).sum(1) for pivot in self.pivots[skipped:])

    def solved(self, shocks: Values | None = None) -> dict[str, Array]:
        """The posterior mean, or the draw that these standard normal shocks make of it."""
        layout, shocks = self.layout, shocks or {}
        right = self.triangles[:, :-1, -1].copy()
        for name in layout.border.keys() & shocks.keys():
            right[:, layout.border[name]] += shocks[name]
        matrices = self.triangles[:, :-1, :-1] + 1e-300 * np.eye(layout.border_size)
        border = np.linalg.solve(matrices, right[..., None])[..., 0]
        found = {name: border[:, place] for name, place in layout.border.items()}
        for level, (name, _) in reversed(list(enumerate(layout.nested))):
            pivot, coupling = self.pivots[level], self.couplings[level]
            parents = layout.parents[level]
            rest = coupling[-1] - np.einsum("cpg,pc->pg", coupling[len(parents) : -1], border)
            for step, parent in enumerate(parents):
                rest -= coupling[step] * parent.spread(found[layout.nested[level + 1 + step].name])
            found[name] = rest / pivot + shocks.get(name, 0) / np.sqrt(pivot)
        return found
