"""The terms whose sum is a covariance: independent noise, known matrices and processes."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from occamflow.arrays import Array
from occamflow.model.expression import (
    BY,
    ZERO,
    Call,
    Expression,
    Matrix,
    Number,
    add,
    call,
    multiply,
    names_in,
    substitute,
    summands,
)
from occamflow.model.linearity import factorise
from occamflow.model.noise.kernels import KERNELS, Kernel
from occamflow.model.noise.matrix import KnownMatrix
from occamflow.model.parser import parse
from occamflow.model.program import Data, evaluate


@dataclass(frozen=True)
class CovarianceTerm(ABC):
    """One term of a covariance.

    The `arguments` of its methods are the values of `formulas`, each of shape (points or 1, rows or
    1).
    """

    formulas: tuple[Expression, ...]  # the first sets the term's size

    def times(self, factor: Expression) -> "CovarianceTerm":
        """Return the term whose covariance is this one's times a factor."""
        return self._resized(multiply(factor, self.formulas[0]))

    def as_multiples(self, data: Data) -> list[tuple[Expression, "CovarianceTerm"]]:
        """Return the same covariance as a sum of terms, each with a factor that all rows share."""
        pairs = (factorise(part, data.varies_by_row) for part in summands(self.formulas[0]))
        return [(factor, self._resized(rest)) for factor, rest in pairs]

    def _resized(self, size: Expression) -> Self:
        return replace(self, formulas=(size, *self.formulas[1:]))

    @abstractmethod
    def as_formula(self) -> Expression:
        """Return the term as a study would write it."""

    @abstractmethod
    def variances(self, arguments: Sequence[Array]) -> Array:
        """Return the diagonal, which broadcasts to (points, rows)."""

    @abstractmethod
    def among(self, rows: Array, arguments: Sequence[Array]) -> Array:
        """Return the covariance within blocks of rows, given their indices as (blocks, size).

        The result has shape (points, blocks, size, size).
        """


class Diagonal(CovarianceTerm):
    """Noise that is independent in each row. Its formula is the variance."""

    def as_formula(self) -> Expression:
        return call("diagonal", *self.formulas)

    def variances(self, arguments: Sequence[Array]) -> Array:
        return arguments[0]

    def among(self, rows: Array, arguments: Sequence[Array]) -> Array:
        matrices = np.zeros((len(arguments[0]), *rows.shape, rows.shape[-1]))
        np.einsum("...ii->...i", matrices)[:] = _at(rows, arguments[0])
        return matrices


@dataclass(frozen=True)
class ScaledMatrix(CovarianceTerm):
    """One of the study's matrices. Its formula is a factor."""

    name: str
    known: KnownMatrix

    def as_formula(self) -> Expression:
        return multiply(self.formulas[0], Matrix(self.name))

    def variances(self, arguments: Sequence[Array]) -> Array:
        return arguments[0] * np.diagonal(self.known.matrix)

    def among(self, rows: Array, arguments: Sequence[Array]) -> Array:
        return arguments[0][..., None, None] * self.known.matrix[rows[..., None], rows[:, None]]


@dataclass(frozen=True)
class Process(CovarianceTerm):
    """A Gaussian process. Its formulas are the amplitude, time, group and kernel's arguments.

    The amplitude may differ from row to row, and the kernel's arguments from group to group.
    """

    name: str  # of the kernel

    @property
    def kernel(self) -> Kernel:
        return KERNELS[self.name]

    @property
    def time(self) -> Expression:
        return self.formulas[1]

    @property
    def group(self) -> Expression:
        """The formula whose equal values mark the rows that share a draw. It is zero if all do."""
        return self.formulas[2]

    @property
    def shape(self) -> tuple[Expression, ...]:
        """The kernel's arguments after the amplitude, such as its length and period."""
        return self.formulas[3:]

    def times(self, factor: Expression) -> CovarianceTerm:
        return self._resized(multiply(call("sqrt", factor), self.formulas[0]))

    def as_multiples(self, data: Data) -> list[tuple[Expression, CovarianceTerm]]:
        factor, rest = factorise(self.formulas[0], data.varies_by_row)
        return [(call("square", factor), self._resized(rest))]

    def only_in(self, group: float) -> "Process":
        """Return one group's draw, as a process over all rows whose amplitude is zero elsewhere."""
        amplitude = multiply(self.formulas[0], call("==", self.group, Number(group)))
        return replace(self, formulas=(amplitude, self.time, ZERO, *self.shape))

    def waves(self, data: Data) -> list[Expression]:
        """Return a sine and a cosine that ring for as long as the process does, if its period is
        free.
        """
        meanings = dict(zip(self.kernel.arguments, self.shape, strict=True))
        if not names_in(meanings.get("period", ZERO)) or names_in(self.time) or not data.rows:
            return []
        middle = float(np.quantile(evaluate(self.time, data), 0.5, method="nearest"))
        meanings |= {"lag": add(self.time, Number(-middle)), "pi": Number(np.pi)}
        texts = (
            f"{self.kernel.envelope} * {wave}(2 * pi * lag / period)" for wave in ("sin", "cos")
        )
        return [substitute(parse(text), meanings) for text in texts]

    def as_formula(self) -> Call:
        groups = [] if self.group == ZERO else [call(BY, self.group)]
        return call("gp", self.time, call(self.name, self.formulas[0], *self.shape), *groups)

    def variances(self, arguments: Sequence[Array]) -> Array:
        return arguments[0] ** 2

    def among(self, rows: Array, arguments: Sequence[Array]) -> Array:
        in_blocks = [_at(rows, argument) for argument in arguments]
        return self.between(in_blocks, in_blocks)

    def between(self, first: Sequence[Array], second: Sequence[Array]) -> Array:
        """Return the covariance of each of some rows with each of some others, on the last two
        axes.
        """
        amplitude, time, group, *shape = (argument[..., :, None] for argument in first)
        other_amplitude, other_time, other_group = (
            argument[..., None, :] for argument in second[:3]
        )
        sizes = amplitude * other_amplitude * (group == other_group)
        return sizes * self.kernel.correlation(np.abs(time - other_time), *shape)


def _at(rows: Array, argument: Array) -> Array:
    """Arrange values of shape (points, rows or 1) as (points, blocks or 1, size or 1)."""
    return argument[..., None] if argument.shape[-1] == 1 else argument[:, rows]
