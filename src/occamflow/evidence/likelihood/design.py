"""The design matrix of a normal statement, reduced from its rows to a small triangle.

Given the other parameters, the mean is linear in the basis coefficients and the linear parameters.
With the columns [basis functions, factors of the linear parameters, y less the other terms]
whitened by the noise, every sum of squares that the Gaussian integrals need is a function of R in
their QR factorisation. So this is the only step that goes through the rows.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from occamflow.arrays import Array, Values
from occamflow.evidence.likelihood.base import block_for, count_points, in_blocks
from occamflow.evidence.likelihood.switching import switched
from occamflow.evidence.likelihood.triangles import (
    blocked_triangle,
    rows_per_block,
    stacked_triangles,
    with_last_columns,
    without_columns,
    without_rounding,
)
from occamflow.model.basis import Block, Custom
from occamflow.model.expression import ONE, ZERO, names_in
from occamflow.model.linearity import linear_form
from occamflow.model.observation import Observation
from occamflow.model.program import Data, Program

NO_BLOCK = Block((), has_constant=False)
_UNDERFLOW = 1e-140  # the square of a shorter function would underflow


class ReducedDesign(NamedTuple):
    """All that the integrals need of a design. Each has one entry per point, or one for all."""

    triangles: Array  # R of the whitened columns: (points, columns, columns)
    log_noise: Array  # the sum of ln sd in the column's units, less the factor common to all rows
    plain: Array | None  # R of the basis functions before whitening, where their prior needs it
    is_kept: Array | None = None  # by point and basis function, where some have dropped out


class Design:
    """The columns of one normal statement: its basis, its `linear` parameters, and last the data.

    `parameters` are those on which the columns or their whitening depend. If there are none, the
    reduction is done only once, as `fixed`.
    """

    def __init__(
        self, observation: Observation, linear: Sequence[str], block: Block | None = None
    ) -> None:
        """Compile the columns. A `block` replaces the statement's own, to serve several models."""
        self.observation, self.linear = observation, tuple(linear)
        self.block = block or observation.block or NO_BLOCK
        self.size = self.block.size + len(linear) + 1
        form = linear_form(observation.distribution.arguments[0], linear)
        assert form is not None
        shape = observation.noise[1]
        self._formulas = [*self.block.formulas, *(form[name] for name in linear)]
        self._formulas += [form.get(None, ZERO), shape]
        self._program = Program(self._formulas, observation.data)
        self._covariance = covariance = observation.covariance
        self.parameters = names_in(*self._formulas, *(covariance.formulas if covariance else ()))
        self._has_shape = shape != ONE
        self._needs_plain = bool(self.block.range and (self._has_shape or covariance))

        # A constant function absorbs any offset of y, which would otherwise cost digits.
        is_centred = self.block.has_constant and observation.data.rows > 0
        self.origin = float(observation.y.mean()) if is_centred else 0.0

    @cached_property
    def cost(self) -> float:
        """The work of `reduce` at one point."""
        rows = self.observation.data.rows
        per_row = 0.3 * self.observation.data.operations(*self._formulas)
        per_row += self.size * (1 + self.size / 16)
        whitening = self._covariance.cost(self.size) if self._covariance else 0
        switching = (2000 + 2 * self.size**2) * bool(self.block.switches)
        return (rows * per_row + whitening) * bool(self.parameters) + switching

    def reduce(self, values: Values) -> ReducedDesign:
        """Reduce the design at each point, without basis functions that are off or dependent."""
        reduced = self._reduce_in_blocks(values) if self.parameters else self.fixed
        return self._without_dependent(reduced, values)

    def has_dependent_functions(self, values: Values) -> bool:
        """Return whether the basis functions are linearly dependent at every one of these points.

        Subsets and custom terms with parameters are not counted, since those may drop out.
        """
        terms = [
            term
            for term in self.block.always.terms
            if not (isinstance(term, Custom) and names_in(*term.formulas))
        ]
        design = Design(self.observation, (), replace(self.block, terms=tuple(terms)))
        reduced = design._reduce_in_blocks(values) if design.parameters else design.fixed
        return not design.independent(reduced.triangles).all(1).any()

    def reduce_keeping_columns(self, values: Values) -> tuple[ReducedDesign, Array, Array]:
        """Return the reduction, the columns (columns, points, rows), and the rows' relative sds.

        The columns are decorrelated, but not divided by those sds.
        """
        columns, shape = self._columns(count_points(values), values)
        whitened, scales = self._whiten(columns, shape, values)
        reduced = self._without_dependent(self._reduce(columns, whitened, scales), values)
        return reduced, whitened * scales if self._covariance else columns, scales

    @cached_property
    def fixed(self) -> ReducedDesign:
        """The reduction of a design without parameters, made a block of rows at a time."""
        rows, arguments = self.observation.data.rows, self._program({})
        anchors = self.block.anchors(arguments)

        def columns_at(block: slice) -> tuple[Array, Array]:
            parts = [part[..., block] if part.shape[-1:] == (rows,) else part for part in arguments]
            return self._assemble(1, parts, anchors, block), parts[-1]

        def whitened_at(block: slice) -> Array:
            return self._whiten(*columns_at(block), {})[0][:, 0]

        scales = arguments[-1]
        if self._covariance:  # which mixes all the rows
            whole, scales = self._whiten(*columns_at(slice(0, rows)), {})
            triangle = blocked_triangle(lambda block: whole[:, 0, block].copy(), rows, self.size)
        else:
            triangle = blocked_triangle(whitened_at, rows, self.size)
        plain, size = None, self.block.size
        if self._needs_plain:
            plain = blocked_triangle(lambda block: columns_at(block)[0][:size, 0], rows, size)[None]
        return ReducedDesign(without_rounding(triangle[None]), self._log_noise(1, scales), plain)

    @property
    def is_stackable(self) -> bool:
        """Whether the design is small and plain enough for `reduce_stack`."""
        observation = self.observation
        return observation.data.rows <= rows_per_block(self.size) and not (
            observation.covariance or observation.transform
        )

    def reduce_stack(self, data: Data) -> tuple[ReducedDesign, Array]:
        """Reduce many data sets at once: return the basis's reduction, and each last column of R.

        Any column of `data` may have shape (data sets, rows). If only y does, one factorisation
        serves all. `log_noise` is NaN for a data set on which a formula has no value.
        """
        program = self._program if data is self.observation.data else Program(self._formulas, data)
        *_, offset, shape = arguments = program({})
        count = max((part.shape[-2] for part in arguments if part.ndim > 1), default=1)
        functions = np.empty((self.block.size, count, data.rows))
        self.block.fill(functions, arguments, self.block.anchors(arguments))
        ys = np.atleast_2d(data.columns[self.observation.column])
        origins = ys.mean(1, keepdims=True) if self.block.has_constant else 0.0
        triangles, columns = with_last_columns(
            *(
                self._whiten(columns_of_kind, shape, {})[0]
                for columns_of_kind in (functions, ys - origins - offset)
            )
        )
        log_noise = self._log_noise(count, shape)
        if data is not self.observation.data:
            for part in (triangles[:, :, -1], *arguments):
                log_noise = np.where(np.isfinite(np.atleast_1d(part)).all(-1), log_noise, np.nan)
        return ReducedDesign(triangles, log_noise, None), without_rounding(columns[..., None])[
            ..., 0
        ]

    def independent(self, triangles: Array) -> Array:
        """Return whether each basis function adds to those before it, as (points, functions)."""
        size = self.block.size
        return np.abs(np.einsum("pii->pi", triangles[:, :size, :size])) > self.least_new(triangles)

    def least_new(self, triangles: Array) -> Array:
        """Return the length that each basis function must add to count as more than rounding."""
        size = self.block.size
        resolution, amplitude = np.zeros((2, size))
        for term, place, _ in self.block.spans():
            resolution[place], amplitude[place] = term.resolution, term.amplitude
        functions = triangles[:, :size, :size]
        lengths = np.maximum(
            np.linalg.norm(functions, axis=1), amplitude * abs(functions[:, :1, :1]).sum(1)
        )
        return np.maximum(resolution * lengths, _UNDERFLOW)

    def _without_dependent(self, reduced: ReducedDesign, values: Values) -> ReducedDesign:
        """Drop each function at the points where it is off, or adds nothing to the others."""
        if self.block.has_subsets:
            least, is_on = self.least_new(reduced.triangles), self.block.switched_on(values)
            triangles, is_kept = switched(reduced.triangles, least, self.block.always.size, is_on)
            return reduced._replace(triangles=triangles, is_kept=is_kept)
        if not self.observation.basis_parameters:
            return reduced
        triangles, plain = reduced.triangles, reduced.plain
        is_kept = self.independent(triangles) | np.isnan(triangles[:, -1, -1:])
        if is_kept.all():
            return reduced
        has_dependent = ~is_kept.all(1)
        least = self.least_new(triangles[has_dependent])
        triangles[has_dependent], is_kept[has_dependent] = without_columns(
            triangles[has_dependent], least
        )
        if plain is not None:
            as_whitened = np.where(is_kept[has_dependent], 0, np.inf)  # drop the same functions
            plain[has_dependent] = without_columns(plain[has_dependent], as_whitened)[0]
        return reduced._replace(is_kept=is_kept)

    def _reduce_in_blocks(self, values: Values) -> ReducedDesign:
        """Reduce the design at a few points at a time, so that its columns stay in cache."""
        parts = []
        for count, block in in_blocks(values, self._points_per_block):
            columns, shape = self._columns(count, block)
            parts.append(self._reduce(columns, *self._whiten(columns, shape, block)))
        triangles, log_noise, plain, _ = zip(*parts, strict=True)
        return ReducedDesign(
            np.concatenate(triangles),
            np.concatenate(log_noise),
            np.concatenate(plain) if self._needs_plain else None,
        )

    @cached_property
    def _points_per_block(self) -> int:
        cells = 8 * block_for(self.observation.formulas)
        in_cache = cells // (max(self.observation.data.rows, 1) * max(self.size, 8))
        return max(in_cache, self._covariance.solver.least_batch if self._covariance else 1)

    def _columns(self, count: int, values: Values) -> tuple[Array, Array]:
        """Return the columns at `count` points, and the factor of the sd that varies by row."""
        arguments = self._program(values)
        anchors = self._fixed_anchors if not self.observation.basis_parameters else None
        anchors = anchors or self.block.anchors(arguments)
        rows = slice(0, self.observation.data.rows)
        return self._assemble(count, arguments, anchors, rows), arguments[-1]

    @cached_property
    def _fixed_anchors(self) -> list[Array | None]:
        return self.block.anchors(Program(self.block.formulas, self.observation.data)({}))

    def _assemble(
        self, count: int, arguments: list[Array], anchors: list[Array | None], rows: slice
    ) -> Array:
        """Fill in the columns, as (columns, points, rows), from the values of the formulas."""
        columns = np.empty((self.size, count, len(self.observation.y[rows])))
        self.block.fill(columns, arguments, anchors)
        *factors, offset, _ = arguments[len(self.block.formulas) :]
        for column, factor in zip(columns[self.block.size :], factors, strict=False):
            column[:] = factor
        np.subtract(self.observation.y[rows] - self.origin, offset, out=columns[-1])
        return columns

    def _whiten(self, columns: Array, shape: Array, values: Values) -> tuple[Array, Array]:
        """Return the whitened columns, and each row's sd apart from the factor common to all."""
        if self._covariance:  # the sd then has no shape of its own
            return self._covariance.whiten(columns, values)
        return columns * (1 / shape) if self._has_shape else columns, shape

    def _reduce(self, columns: Array, whitened: Array, scales: Array) -> ReducedDesign:
        triangles = without_rounding(stacked_triangles(whitened))
        plain = stacked_triangles(columns[: self.block.size]) if self._needs_plain else None
        return ReducedDesign(triangles, self._log_noise(len(triangles), scales), plain)

    def _log_noise(self, count: int, scales: Array) -> Array:
        """Return the sum of ln sd over the rows, less the Jacobian of any transform of y."""
        total = np.full(count, -self.observation.log_jacobian)
        if self._has_shape or self._covariance:
            logs = np.log(scales)
            rows = self.observation.data.rows
            total += logs.sum(-1) if logs.shape[-1:] == (rows,) else logs.reshape(-1) * rows
        return total
