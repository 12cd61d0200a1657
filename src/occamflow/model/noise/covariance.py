"""The covariance of a statement's rows, at any values of the parameters."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from occamflow.arrays import Array, Values, slices, take
from occamflow.model.expression import ZERO, Expression, add, call, columns_in, names_in, rewrite
from occamflow.model.noise.factors import CovarianceRoot
from occamflow.model.noise.solvers import (
    Arguments,
    CovarianceSolver,
    suitable,
    sum_among,
    total_variances,
)
from occamflow.model.noise.terms import CovarianceTerm, Process
from occamflow.model.program import Data, Program

_NUMBERS_AT_ONCE = 2**19  # in the factors of one batch of points, which keeps them in cache
_CLEAR_OF_ROUNDING = 30  # times, which leaves an error of about 0.01 in ln L


@dataclass(frozen=True)
class Covariance:
    """A sum of terms. `at` gives its root, which whitens, colours and has its determinant."""

    terms: tuple[CovarianceTerm, ...]
    data: Data = field(compare=False)
    sd: Expression = (
        ZERO  # of the normal distribution that gave the diagonal, which must not be negative
    )

    @property
    def formulas(self) -> tuple[Expression, ...]:
        return tuple(formula for term in self.terms for formula in term.formulas)

    @cached_property
    def parameters(self) -> tuple[str, ...]:
        return names_in(*self.formulas)

    @property
    def processes(self) -> list[Process]:
        return [term for term in self.terms if isinstance(term, Process)]

    @property
    def without_processes(self) -> "Covariance":
        """The covariance of the rest of the noise."""
        return replace(self, terms=tuple(term for term in self.terms if term not in self.processes))

    @property
    def as_formula(self) -> Expression:
        return add(*(term.as_formula() for term in self.terms))

    @property
    def requirements(self) -> dict[Expression, str]:
        """The conditions that the parameters must meet, each with the words for its failure."""
        conditions: dict[Expression, str] = {call(">=", self.sd, ZERO): "an sd cannot be negative"}
        for process in self.processes:
            for name, formula in zip(process.kernel.arguments, process.shape, strict=True):
                conditions[call(">", formula, ZERO)] = (
                    f"the {name} of {process.name} must be positive"
                )
        return conditions

    @cached_property
    def solver(self) -> CovarianceSolver:
        """The quickest solver that works for these terms."""
        return next(solver for solver in suitable(self.terms, self.data) if solver.is_ready())

    def cost(self, columns: int) -> float:
        """Estimate the nanoseconds that it takes to whiten so many columns at a new point."""
        return self.solver.cost * bool(self.parameters) + columns * self.solver.column_cost

    def at(self, values: Values) -> CovarianceRoot:
        """Return the root at each of a few points. It is NaN where a requirement fails."""
        if not self.parameters:
            return self._fixed
        is_allowed = np.atleast_2d(self._is_allowed(values)[0]).all(1, keepdims=True)
        allowed = {name: np.where(is_allowed, values[name], np.nan) for name in self.parameters}
        return self.solver.factor(allowed)

    def in_batches(self, values: Values) -> Iterator[tuple[slice, CovarianceRoot]]:
        """Yield the roots at any number of points, a few at a time, each with its slice of them."""
        if not self.parameters:
            yield slice(None), self._fixed
            return
        used = {name: values[name] for name in self.parameters}
        count = max(map(len, used.values()))
        for batch in slices(count, _NUMBERS_AT_ONCE // max(self.solver.numbers, 1) + 1):
            yield batch if count > 1 else slice(None), self.at(take(used, batch))

    def whiten(self, columns: Array, values: Values) -> tuple[Array, Array]:
        """Whiten columns of shape (..., points, rows), and return them with the roots' `scales`."""
        parts = [
            (root.whiten(_of_points(columns, batch)), root.scales)
            for batch, root in self.in_batches(values)
        ]
        if len(parts) == 1:
            return parts[0]
        whitened, scales = (
            np.concatenate(batches, axis=-2) for batches in zip(*parts, strict=True)
        )
        return whitened, scales

    def colour(self, scores: Array, values: Values) -> Array:
        """Turn standard normal scores into noise of this covariance, at any number of points."""
        return self._in_turn(lambda root: root.colour, scores, values)

    def standardise(self, residuals: Array, values: Values) -> Array:
        """Apply `CovarianceRoot.standardise` at any number of points."""
        return self._in_turn(lambda root: root.standardise, residuals, values)

    def solve(self, columns: Array, values: Values) -> Array:
        """Multiply the columns by the inverse of the covariance, at any number of points."""
        return self._in_turn(lambda root: root.solve, columns, values)

    def log_root_determinant(self, values: Values) -> Array:
        """Return half the logarithm of the determinant, with shape (points or 1,)."""
        return np.concatenate([root.log_root_determinant for _, root in self.in_batches(values)])

    def variances(self, values: Values) -> Array:
        """Return the diagonal, with shape (points or 1, rows)."""
        return total_variances(self.terms, self.data, values)

    def trace_with(self, matrix: Array, values: Values) -> Array:
        """Return the trace of its product with a symmetric matrix, with shape (points or 1,)."""
        rows, arguments = np.arange(self.data.rows)[None], Arguments(self.terms, self.data)
        used = {name: values[name] for name in self.parameters}
        batches = slices(max(map(len, used.values()), default=1), _NUMBERS_AT_ONCE // matrix.size)
        wholes = (sum_among(rows, self.terms, arguments(take(used, batch))) for batch in batches)
        return np.concatenate([np.tensordot(whole[:, 0], matrix) for whole in wholes])

    def is_resolved(self, values: Values) -> Array:
        """Return, for each point, whether every row's conditional variance is
        well above rounding.
        """
        scales = np.concatenate([root.scales for _, root in self.in_batches(values)])
        least = _CLEAR_OF_ROUNDING * self.solver.rounding * self.variances(values)
        return (scales**2 > least).all(1)

    def rewritten(self, change: Callable[[Expression], Expression]) -> "Covariance":
        """Return the covariance with `change` applied to every node of its formulas."""
        terms = tuple(
            replace(term, formulas=tuple(rewrite(formula, change) for formula in term.formulas))
            for term in self.terms
        )
        return (
            self if terms == self.terms else Covariance(terms, self.data, rewrite(self.sd, change))
        )

    def on(self, data: Data) -> "Covariance":
        """Return it on other data. It keeps its factorisations unless a column
        that it uses is new.
        """
        used = columns_in(*self.formulas)
        is_same = all(data.columns[name] is self.data.columns[name] for name in used)
        return self if is_same else replace(self, data=data)

    def _in_turn(
        self,
        method: Callable[[CovarianceRoot], Callable[[Array], Array]],
        columns: Array,
        values: Values,
    ) -> Array:
        """Apply one of the root's methods to each batch of points, and join the results."""
        parts = [
            method(root)(_of_points(columns, batch)) for batch, root in self.in_batches(values)
        ]
        return np.concatenate(parts, axis=-2)

    @cached_property
    def _fixed(self) -> CovarianceRoot:
        return self.solver.factor({})

    @cached_property
    def _is_allowed(self) -> Program:
        return Program([call("and", *self.requirements)], self.data)


def _of_points(columns: Array, points: slice) -> Array:
    return columns if columns.shape[-2] == 1 else columns[..., points, :]
