"""A family of distributions together with the formulas for its arguments."""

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
    """A family and a formula for each of its arguments, such as normal(a + b * x, sigma)."""

    family: Family
    arguments: tuple[Expression, ...]

    @classmethod
    def from_call(cls, node: Expression) -> "Distribution":
        """Return the distribution that a call names, or raise a StudyError if it is malformed."""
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
        """Return the call by which a study would write it."""
        return self.family.written(self.arguments)

    @cached_property
    def parameters(self) -> tuple[str, ...]:
        """The parameters in its arguments."""
        return names_in(*self.arguments)

    def on_turn(self, low: float) -> "Distribution":
        """Return it with each angle's distribution confined to the turn that starts at `low`."""
        family = self.family
        if not family.period:
            return self
        if not isinstance(family, Mixture):
            ends = Number(low), Number(low + family.period)
            return Distribution(truncated(family), (*self.arguments, *ends))
        families, arguments = [], []
        for weight, component, its_arguments in family.split(self.arguments):
            confined = Distribution(component, tuple(its_arguments)).on_turn(low)
            families.append(confined.family)
            arguments += [weight, *confined.arguments]
        return Distribution(mixture(tuple(families)), tuple(arguments))

    def formula(self, template: Template, x: Expression | None = None) -> Expression:
        """Return one of the family's formulas with the arguments put in, and `x` or else VALUE."""
        meanings = dict(zip(self.family.arguments, self.arguments, strict=True))
        return filled(template, **meanings, x=x or Name(VALUE), pi=Number(math.pi))


class CompiledDistribution:
    """A distribution on some data, ready to evaluate at `values` of the parameters it uses."""

    def __init__(self, distribution: Distribution, data: Data) -> None:
        self.distribution = distribution
        self.family = distribution.family
        self.arguments = Program(distribution.arguments, data)
        self._data = data

    def from_score(self, score: Array, values: Values) -> Array:
        """Return the quantile at a standard normal score, or NaN where the
        arguments are invalid.
        """
        x = self.family.from_score(score, self.arguments(values))
        if not self.distribution.parameters or (is_defined := self.is_defined(values)).all():
            return x
        return np.where(is_defined, x, np.nan)

    def to_score(self, x: Array, values: Values) -> Array:
        """Return the standard normal score of x, which inverts `from_score`."""
        return self.family.to_score(x, self.arguments(values))

    def support(self, values: Values) -> tuple[Array, Array]:
        """Return the lowest and the highest possible value."""
        return self.family.support(self.arguments(values))

    def is_defined(self, values: Values) -> Array:
        """Return whether the arguments meet the family's requirements."""
        return self._requirement(values)[0] > 0

    def log_density(self, x: Array, values: Values) -> Array:
        """Return the log density at x, or minus infinity where x or the arguments are invalid."""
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
    """Return the distribution in which each argument is a parameter of the argument's name."""
    return Distribution(family, tuple(map(Name, family.arguments)))


def log_density(family: Family, x: Array, arguments: Sequence[Array]) -> Array:
    """Return a family's log density at x, given the values of its arguments."""
    return _compiled(family).log_density(x, dict(zip(family.arguments, arguments, strict=True)))


def expected_rows(family: Family, arguments: Sequence[Array]) -> Array:
    """Return the mean number of rows where that is random, as for events, and otherwise 0."""
    values = dict(zip(family.arguments, arguments, strict=True))
    return Program([filled(family.expected_rows or "0")], Data())(values)[0]


def allows(family: Family, arguments: Sequence[float]) -> bool:
    """Return whether these numbers are finite and valid as the family's arguments."""
    values: Any = dict(zip(family.arguments, np.array(arguments), strict=True))
    return bool(np.isfinite(arguments).all() and _compiled(family).is_defined(values))


def density_slopes(
    family: Family, x: Array, arguments: Sequence[Array], wanted: Iterable[str]
) -> Tangent:
    """Return the derivatives of the log density by the arguments with the `wanted` names."""
    values = dict(zip(family.arguments, arguments, strict=True)) | {VALUE: x}
    return _density(family).with_derivatives(values, set(wanted))[1][0]


@lru_cache(maxsize=32)
def _density(family: Family) -> Program:
    return Program([general_distribution(family).formula(family.log_density)], Data())


@lru_cache(maxsize=32)
def _compiled(family: Family) -> CompiledDistribution:
    return CompiledDistribution(general_distribution(family), Data())


def holds_distribution(node: Expression) -> bool:
    """Return whether a distribution is called anywhere in the formula."""
    return any(part.function in DISTRIBUTION_NAMES for part in calls_in(node))


def _wrapped(node: Call) -> Distribution:
    """Return a truncated, censored, mixture or events distribution.

    Its arguments are those of the distributions inside it, with any weights, limits and flags.
    """
    form = WRAPPERS[node.function]
    inner, *limits = node.positional or (None,)
    if inner is None or len(limits) != form.count("low") * 2:
        raise StudyError(f"{node.function}() has the wrong number of arguments. Write {form}.")
    if node.function == "truncated":
        distribution = _inner(inner, node)
        return Distribution(truncated(distribution.family), (*distribution.arguments, *limits))
    if node.function == "censored":
        distribution = _inner(inner, node)
        flags = (next(iter(node.keyword(key)), ZERO) for key in ("recorded", "left", "right"))
        return Distribution(censored(distribution.family), (*distribution.arguments, *flags))
    parts = [(weight, _inner(part, node)) for weight, part in _components(inner, form)]
    families = tuple(distribution.family for _, distribution in parts)
    if len({family.is_discrete for family in families}) > 1:
        raise StudyError(
            f"{node.function}() adds a discrete distribution to a continuous one: one gives "
            "probabilities and the other densities. Make all its components of one kind."
        )
    arguments = (
        argument
        for weight, distribution in parts
        for argument in (weight, *distribution.arguments, *limits)
    )
    return Distribution((events if limits else mixture)(families), tuple(arguments))


def _inner(node: Expression, outer: Call) -> Distribution:
    """Return the distribution that stands inside the wrapper `outer`, if it may stand there."""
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
    """Split a sum of weighted distributions into pairs of a weight and a distribution."""
    components = []
    for term in summands(total):
        weight, part = factorise(term, holds_distribution)
        if isinstance(part, Call) and part.function == "+":
            components += [
                (multiply(weight, inner_weight), distribution)
                for inner_weight, distribution in _components(part, form)
            ]
        elif isinstance(part, Call) and part.function in DISTRIBUTION_NAMES:
            components.append((weight, part))
        elif term == ZERO:
            raise StudyError("it has no components. Let the K of repeat start from 1.")
        else:
            raise StudyError(f"'{show(term)}' is not a weight times a distribution. Write {form}.")
    return components


def _not_a_distribution(node: Expression) -> str:
    """Return the message for a formula that stands where a distribution should."""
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
