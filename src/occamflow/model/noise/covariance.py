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
    """A sum of terms. `at` gives the factor that whitens, colours and has its determinant."""

    terms: tuple[CovarianceTerm, ...]
    data: Data = field(compare=False)
    sd: Expression = ZERO  # of the normal law that gave the diagonal, which must not be negative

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
        return replace(self, terms=tuple(own for own in self.terms if own not in self.processes))

    @property
    def as_formula(self) -> Expression:
        return add(*(term.as_formula() for term in self.terms))

    @property
    def requirements(self) -> dict[Expression, str]:
        """Conditions that the parameters must meet, each with its words."""
        found: dict[Expression, str] = {call(">=", self.sd, ZERO): "an sd cannot be negative"}
        for process in self.processes:
            for name, formula in zip(process.kernel.arguments, process.shape, strict=True):
                found[call(">", formula, ZERO)] = f"the {name} of {process.name} must be positive"
        return found

    @cached_property
    def solver(self) -> CovarianceSolver:
        return next(own for own in suitable(self.terms, self.data) if own.is_ready())

    def cost(self, columns: int) -> float:
        """Of whitening so many columns at a new point, roughly in nanoseconds."""
        return self.solver.cost * bool(self.parameters) + columns * self.solver.column_cost

    def at(self, values: Values) -> CovarianceRoot:
        """The factor at each of a few points. It is NaN where a requirement fails."""
        if not self.parameters:
            return self._fixed
        is_allowed = np.atleast_2d(self._is_allowed(values)[0]).all(1, keepdims=True)
        own = {name: np.where(is_allowed, values[name], np.nan) for name in self.parameters}
        return self.solver.factor(own)

    def in_batches(self, values: Values) -> Iterator[tuple[slice, CovarianceRoot]]:
        """The factors of any number of points, a few at a time, each with its points."""
        if not self.parameters:
            yield slice(None), self._fixed
            return
        own = {name: values[name] for name in self.parameters}
        count = max(map(len, own.values()))
        for some in slices(count, _NUMBERS_AT_ONCE // max(self.solver.numbers, 1) + 1):
            yield some if count > 1 else slice(None), self.at(take(own, some))

    def whiten(self, columns: Array, values: Values) -> tuple[Array, Array]:
        """As the factor's, for (..., points, rows) and any number of points; and its `scales`."""
        parts = [
            (factor.whiten(_of_points(columns, some)), factor.scales)
            for some, factor in self.in_batches(values)
        ]
        if len(parts) == 1:
            return parts[0]
        whitened, scales = (np.concatenate(own, axis=-2) for own in zip(*parts, strict=True))
        return whitened, scales

    def colour(self, scores: Array, values: Values) -> Array:
        return self._in_turn(lambda factor: factor.colour, scores, values)

    def standardise(self, residuals: Array, values: Values) -> Array:
        return self._in_turn(lambda factor: factor.standardise, residuals, values)

    def solve(self, columns: Array, values: Values) -> Array:
        return self._in_turn(lambda factor: factor.solve, columns, values)

    def log_root_determinant(self, values: Values) -> Array:
        """(points or 1,)"""
        return np.concatenate([own.log_root_determinant for _, own in self.in_batches(values)])

    def variances(self, values: Values) -> Array:
        """The diagonal: (points or 1, rows)."""
        return total_variances(self.terms, self.data, values)

    def trace_with(self, matrix: Array, values: Values) -> Array:
        """(points or 1,): the trace of its product with a symmetric matrix."""
        rows, arguments = np.arange(self.data.rows)[None], Arguments(self.terms, self.data)
        own = {name: values[name] for name in self.parameters}
        batches = slices(max(map(len, own.values()), default=1), _NUMBERS_AT_ONCE // matrix.size)
        wholes = (sum_among(rows, self.terms, arguments(take(own, some))) for some in batches)
        return np.concatenate([np.tensordot(whole[:, 0], matrix) for whole in wholes])

    def is_resolved(self, values: Values) -> Array:
        """(points or 1,): whether each row has far more noise of its own than rounding gives it."""
        scales = np.concatenate([own.scales for _, own in self.in_batches(values)])
        least = _CLEAR_OF_ROUNDING * self.solver.rounding * self.variances(values)
        return (scales**2 > least).all(1)

    def rewritten(self, change: Callable[[Expression], Expression]) -> "Covariance":
        """With `change` applied to every node of its formulas."""
        terms = tuple(
            replace(term, formulas=tuple(rewrite(own, change) for own in term.formulas))
            for term in self.terms
        )
        return (
            self if terms == self.terms else Covariance(terms, self.data, rewrite(self.sd, change))
        )

    def on(self, data: Data) -> "Covariance":
        """The same on other data. It keeps its factors unless a column that it uses is new."""
        used = columns_in(*self.formulas)
        is_same = all(data.columns[name] is self.data.columns[name] for name in used)
        return self if is_same else replace(self, data=data)

    def _in_turn(
        self,
        method: Callable[[CovarianceRoot], Callable[[Array], Array]],
        columns: Array,
        values: Values,
    ) -> Array:
        parts = [method(own)(_of_points(columns, some)) for some, own in self.in_batches(values)]
        return np.concatenate(parts, axis=-2)

    @cached_property
    def _fixed(self) -> CovarianceRoot:
        return self.solver.factor({})

    @cached_property
    def _is_allowed(self) -> Program:
        return Program([call("and", *self.requirements)], self.data)


def _of_points(columns: Array, points: slice) -> Array:
    return columns if columns.shape[-2] == 1 else columns[..., points, :]
