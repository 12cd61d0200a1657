"""A distribution together with the formulas for its arguments."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from occamflow.arrays import Array, Values
from occamflow.errors import StudyError, listing, suggestion
from occamflow.model.derivatives import Tangent
from occamflow.model.distributions import DISTRIBUTIONS, Distribution
from occamflow.model.expression import (
    ONE,
    Call,
    Expression,
    Matrix,
    Name,
    Number,
    call,
    names_in,
    show,
    substitute,
    walk,
)
from occamflow.model.linearity import factorise
from occamflow.model.parser import parse
from occamflow.model.program import Data, Program

_VALUE = " x"  # no parameter can have this name


@dataclass(frozen=True)
class Law:
    distribution: Distribution
    arguments: tuple[Expression, ...]

    @classmethod
    def from_call(cls, node: Expression) -> "Law":
        if not isinstance(node, Call) or node.function not in DISTRIBUTIONS:
            raise StudyError(_not_a_distribution(node))
        distribution = DISTRIBUTIONS[node.function].for_count(len(node.arguments))
        if len(node.arguments) != len(distribution.arguments):
            form = f"{distribution.name}({', '.join(distribution.arguments)})"
            raise StudyError(f"{show(node)} has the wrong number of arguments. Write {form}.")
        return cls(distribution, node.arguments)

    def __str__(self) -> str:
        return show(self.as_call())

    def as_call(self) -> Call:
        return Call(self.distribution.name, self.arguments)

    @cached_property
    def parameters(self) -> tuple[str, ...]:
        return names_in(*self.arguments)

    def formula(self, template: str, x: Expression | None = None) -> Expression:
        """One of the distribution's formulas, with these arguments put in."""
        meanings = dict(zip(self.distribution.arguments, self.arguments, strict=True))
        meanings |= {"x": x or Name(_VALUE), "pi": Number(math.pi)}
        return substitute(parse(template), meanings)


class CompiledLaw:
    """A law whose arguments can be evaluated."""

    def __init__(self, law: Law, data: Data) -> None:
        self.law = law
        self.distribution = law.distribution
        self.arguments = Program(law.arguments, data)
        self._data = data

    def from_score(self, score: Array, values: Values) -> Array:
        x = self.distribution.from_score(score, self.arguments(values))
        return np.where(self.is_defined(values), x, np.nan) if self.law.parameters else x

    def to_score(self, x: Array, values: Values) -> Array:
        return self.distribution.to_score(x, self.arguments(values))

    def support(self, values: Values) -> tuple[Array, Array]:
        return self.distribution.support(self.arguments(values))

    def is_defined(self, values: Values) -> Array:
        return self._requirement(values)[0] > 0

    def log_density(self, x: Array, values: Values) -> Array:
        density, *conditions = self._density({**values, _VALUE: x})
        return np.where(np.logical_and(*conditions), density, -np.inf)

    @cached_property
    def _requirement(self) -> Program:
        return Program([self.law.formula(self.distribution.requires)], self._data)

    @cached_property
    def _density(self) -> Program:
        family = self.distribution
        templates = (family.log_density, family.domain, family.requires)
        return Program([self.law.formula(template) for template in templates], self._data)


def general_law(family: Distribution) -> Law:
    """The law whose parameters are its own arguments."""
    return Law(family, tuple(map(Name, family.arguments)))


def log_density(family: Distribution, x: Array, arguments: Sequence[Array]) -> Array:
    return _compiled(family).log_density(x, dict(zip(family.arguments, arguments, strict=True)))


def allows(family: Distribution, arguments: Sequence[float]) -> bool:
    values: Any = dict(zip(family.arguments, np.array(arguments), strict=True))
    return bool(np.isfinite(arguments).all() and _compiled(family).is_defined(values))


def density_slopes(
    family: Distribution, x: Array, arguments: Sequence[Array], wanted: Iterable[str]
) -> Tangent:
    """The derivatives of the log density by the arguments with these names."""
    values = dict(zip(family.arguments, arguments, strict=True)) | {_VALUE: x}
    return _density(family).with_derivatives(values, set(wanted))[1][0]


@lru_cache(maxsize=32)
def _density(family: Distribution) -> Program:
    return Program([general_law(family).formula(family.log_density)], Data())


@lru_cache(maxsize=32)
def _compiled(family: Distribution) -> CompiledLaw:
    return CompiledLaw(general_law(family), Data())


def as_normal(law: Call, data: Data) -> tuple[Call, str | None]:
    """`multinormal(mean, k * C)` as `normal(mean, sqrt(k))` and the name C. Others unchanged."""
    if law.function != "multinormal":
        return law, None

    def holds_matrix(node: Expression) -> bool:
        return any(isinstance(part, Matrix) for part in walk(node))

    if len(law.arguments) == 2:
        factor, matrix = factorise(law.arguments[1], holds_matrix)
        if isinstance(matrix, Matrix) and not data.varies_by_row(factor):
            sd = ONE if factor == ONE else call("sqrt", factor)
            return call("normal", law.arguments[0], sd), matrix.name
    raise StudyError(
        f"cannot use {show(law)}. Write multinormal(mean, C) or multinormal(mean, s**2 * C), "
        "where C is named under 'matrices'."
    )


def _not_a_distribution(node: Expression) -> str:
    if isinstance(node, Number):
        return f"{show(node)} is a number, not a distribution. Put fixed values under constants."
    if isinstance(node, Call) and node.function == "multinormal":
        return "multinormal describes a whole column. For a parameter, use normal."
    written = node.function if isinstance(node, Call) and node.function.isidentifier() else ""
    known = [*DISTRIBUTIONS, "multinormal"]
    return (
        f"'{written or show(node)}' is not a distribution.{suggestion(written, known)} "
        f"Choose from {listing(known, most=len(known))}."
    )
