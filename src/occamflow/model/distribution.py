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
from occamflow.model.expression import (
    ZERO,
    Call,
    Expression,
    Name,
    Number,
    calls_in,
    multiply,
    names_in,
    show,
    summands,
)
from occamflow.model.families import FAMILIES, WRAPPERS, Family
from occamflow.model.families.base import Template
from occamflow.model.families.censored import censored
from occamflow.model.families.mixture import Mixture, events, mixture
from occamflow.model.families.templates import filled
from occamflow.model.families.truncated import truncated
from occamflow.model.linearity import factorise
from occamflow.model.program import Data, Program

VALUE = " x"  # in a compiled density. No parameter can have this name
DISTRIBUTION_NAMES = (*FAMILIES, *WRAPPERS, "multinormal")


@dataclass(frozen=True)
class Distribution:
    family: Family
    arguments: tuple[Expression, ...]

    @classmethod
    def from_call(cls, node: Expression) -> "Distribution":
        if isinstance(node, Call) and node.function in WRAPPERS:
            return _wrapped(node)
        if not isinstance(node, Call) or node.function not in FAMILIES:
            raise StudyError(_not_a_distribution(node))
        family = FAMILIES[node.function].for_count(len(node.arguments))
        if len(node.arguments) != len(family.arguments):
            form = f"{family.name}({', '.join(family.arguments)})"
            raise StudyError(f"{show(node)} has the wrong number of arguments. Write {form}.")
        return cls(family, node.arguments)

    def __str__(self) -> str:
        return show(self.as_call())

    def as_call(self) -> Call:
        return self.family.written(self.arguments)

    @cached_property
    def parameters(self) -> tuple[str, ...]:
        return names_in(*self.arguments)

    def on_turn(self, low: float) -> "Distribution":
        """With each angle's distribution confined to the turn that starts here."""
        family = self.family
        if not family.period:
            return self
        if not isinstance(family, Mixture):
            ends = Number(low), Number(low + family.period)
            return Distribution(truncated(family), (*self.arguments, *ends))
        parts = [
            (w, Distribution(own, tuple(of)).on_turn(low))
            for w, own, of in family.split(self.arguments)
        ]
        arguments = tuple(
            part for w, distribution in parts for part in (w, *distribution.arguments)
        )
        return Distribution(
            mixture(tuple(distribution.family for _, distribution in parts)), arguments
        )

    def formula(self, template: Template, x: Expression | None = None) -> Expression:
        """One of the distribution's formulas, with these arguments put in."""
        meanings = dict(zip(self.family.arguments, self.arguments, strict=True))
        return filled(template, **meanings, x=x or Name(VALUE), pi=Number(math.pi))


class CompiledDistribution:
    """A law whose arguments can be evaluated."""

    def __init__(self, distribution: Distribution, data: Data) -> None:
        self.distribution = distribution
        self.family = distribution.family
        self.arguments = Program(distribution.arguments, data)
        self._data = data

    def from_score(self, score: Array, values: Values) -> Array:
        x = self.family.from_score(score, self.arguments(values))
        if not self.distribution.parameters or (is_defined := self.is_defined(values)).all():
            return x
        return np.where(is_defined, x, np.nan)

    def to_score(self, x: Array, values: Values) -> Array:
        return self.family.to_score(x, self.arguments(values))

    def support(self, values: Values) -> tuple[Array, Array]:
        return self.family.support(self.arguments(values))

    def is_defined(self, values: Values) -> Array:
        return self._requirement(values)[0] > 0

    def log_density(self, x: Array, values: Values) -> Array:
        density, *conditions = self._density({**values, VALUE: x})
        return np.where(np.logical_and(*conditions), density, -np.inf)

    @cached_property
    def _requirement(self) -> Program:
        return Program([self.distribution.formula(self.family.requires)], self._data)

    @cached_property
    def _density(self) -> Program:
        family = self.family
        templates = (family.log_density, family.domain, family.requires)
        return Program([self.distribution.formula(template) for template in templates], self._data)


def general_distribution(family: Family) -> Distribution:
    """The law whose parameters are its own arguments."""
    return Distribution(family, tuple(map(Name, family.arguments)))


def log_density(family: Family, x: Array, arguments: Sequence[Array]) -> Array:
    return _compiled(family).log_density(x, dict(zip(family.arguments, arguments, strict=True)))


def expected_rows(family: Family, arguments: Sequence[Array]) -> Array:
    """The mean number of rows where that is random, and otherwise 0."""
    values = dict(zip(family.arguments, arguments, strict=True))
    return Program([filled(family.expected_rows or "0")], Data())(values)[0]


def allows(family: Family, arguments: Sequence[float]) -> bool:
    values: Any = dict(zip(family.arguments, np.array(arguments), strict=True))
    return bool(np.isfinite(arguments).all() and _compiled(family).is_defined(values))


def density_slopes(
    family: Family, x: Array, arguments: Sequence[Array], wanted: Iterable[str]
) -> Tangent:
    """The derivatives of the log density by the arguments with these names."""
    values = dict(zip(family.arguments, arguments, strict=True)) | {VALUE: x}
    return _density(family).with_derivatives(values, set(wanted))[1][0]


@lru_cache(maxsize=32)
def _density(family: Family) -> Program:
    return Program([general_distribution(family).formula(family.log_density)], Data())


@lru_cache(maxsize=32)
def _compiled(family: Family) -> CompiledDistribution:
    return CompiledDistribution(general_distribution(family), Data())


def holds_distribution(node: Expression) -> bool:
    return any(part.function in DISTRIBUTION_NAMES for part in calls_in(node))


def _wrapped(node: Call) -> Distribution:
    """A distribution that is built from others. Its arguments are all of theirs, and its own."""
    form = WRAPPERS[node.function]
    inner, *limits = node.positional or (None,)
    if inner is None or len(limits) != form.count("low") * 2:
        raise StudyError(f"{node.function}() has the wrong number of arguments. Write {form}.")
    if node.function == "truncated":
        distribution = _inner(inner, node)
        return Distribution(truncated(distribution.family), (*distribution.arguments, *limits))
    if node.function == "censored":
        distribution = _inner(inner, node)
        own = [*(node.keyword(key)[:1] or (ZERO,) for key in ("recorded", "left", "right"))]
        return Distribution(
            censored(distribution.family), (*distribution.arguments, *(part for (part,) in own))
        )
    parts = [(weight, _inner(part, node)) for weight, part in _components(inner, form)]
    families = tuple(distribution.family for _, distribution in parts)
    if len({family.is_discrete for family in families}) > 1:
        raise StudyError(
            f"{node.function}() adds a discrete distribution to a continuous one: one gives "
            "probabilities and the other densities. Make all its components of one kind."
        )
    arguments = (
        own for weight, distribution in parts for own in (weight, *distribution.arguments, *limits)
    )
    return Distribution((events if limits else mixture)(families), tuple(arguments))


def _inner(node: Expression, outer: Call) -> Distribution:
    if isinstance(node, Call) and node.function in ("censored", "events", "multinormal"):
        raise StudyError(
            f"{node.function}() describes a whole column, so it cannot stand inside "
            f"{outer.function}(). Put it straight after the ~."
        )
    distribution = Distribution.from_call(node)
    is_arc = outer.function != "censored" and distribution.family.name != "mixture"
    if distribution.family.period and not is_arc:
        raise StudyError(
            f"{show(node)} goes round a circle, so {outer.function}() cannot tell where it ends. "
            "Give each von_mises one turn, as in truncated(von_mises(c, k), 0, 2 * pi)."
        )
    return distribution


def _components(total: Expression, form: str) -> list[tuple[Expression, Expression]]:
    """A sum of weighted distributions, as each weight and distribution."""
    found = []
    for term in summands(total):
        weight, part = factorise(term, holds_distribution)
        if isinstance(part, Call) and part.function == "+":
            found += [
                (multiply(weight, own), distribution)
                for own, distribution in _components(part, form)
            ]
        elif isinstance(part, Call) and part.function in DISTRIBUTION_NAMES:
            found.append((weight, part))
        elif term == ZERO:
            raise StudyError("it has no components. Let the K of repeat start from 1.")
        else:
            raise StudyError(f"'{show(term)}' is not a weight times a distribution. Write {form}.")
    return found


def _not_a_distribution(node: Expression) -> str:
    if isinstance(node, Number):
        return f"{show(node)} is a number, not a distribution. Put fixed values under constants."
    if isinstance(node, Call) and node.function == "multinormal":
        return "multinormal describes a whole column. For a parameter, use normal."
    written = node.function if isinstance(node, Call) and node.function.isidentifier() else ""
    return (
        f"'{written or show(node)}' is not a distribution."
        f"{suggestion(written, DISTRIBUTION_NAMES)} "
        f"Choose from {listing(DISTRIBUTION_NAMES, most=len(DISTRIBUTION_NAMES))}."
    )
