"""Rows that each come from one of several components: a mixture, and a Poisson process."""

import math
from collections.abc import Iterator, Sequence
from functools import cache, reduce
from typing import Any, TypeVar

import numpy as np

from occamflow.arrays import Array
from occamflow.model.expression import (
    Call,
    Expression,
    Name,
    Number,
    add,
    call,
    multiply,
    names_in,
    summands,
)
from occamflow.model.families.base import Arguments, Family, Template, smaller_tail
from occamflow.model.families.discrete import Categorical
from occamflow.model.families.templates import InnerFamily, filled
from occamflow.model.families.truncated import truncated
from occamflow.model.vocabulary import LOG_SUM_EXP

Item = TypeVar("Item")
_BITS = 64  # of a float
_ALL_BUT_THE_SIGN = np.int64(2**63 - 1)


class Mixture(Family):
    """A weighted sum of families. Its arguments are a weight and its arguments for each in turn.

    The weights need not add up to one.
    """

    name = "mixture"
    has_heavy_tails = True  # in effect: any rows can be given up to another component

    def __init__(self, components: tuple[Family, ...]) -> None:
        self.components = components
        self._parts = parts = [
            InnerFamily(family, f"_{place}") for place, family in enumerate(components)
        ]
        self._weights = weights = [Name(f"weight{place}") for place in range(len(parts))]
        pairs = list(zip(weights, parts, strict=True))
        self.arguments = tuple(name for w, part in pairs for name in (w.name, *part.arguments))
        self._total = add(*weights)
        # ln(weight * density) of each component.
        self.log_terms = tuple(_log_term(weight, part) for weight, part in pairs)
        self._log_sum = call(LOG_SUM_EXP, *self.log_terms) if parts[1:] else self.log_terms[0]
        self.log_density = add(self._log_sum, call("negative", call("log", self._total)))
        self.requires = call("and", *(filled(test) for test, _ in self.requirements))
        centres = (multiply(weight, part.formula(part.family.centre)) for weight, part in pairs)
        self.centre = call("/", add(*centres), self._total)
        domains = list(dict.fromkeys(part.domain for part in parts))
        if Family.domain not in domains:
            self.domain = call("or", *map(filled, domains)) if domains[1:] else domains[0]
        if all(family.wider for family in components):
            self.wider = tuple(
                template
                for w, part in pairs
                for template in (w, *map(part.formula, part.family.wider))
            )
        self.open_ends = tuple(name for part in parts for name in part.open_ends)
        self.is_discrete = components[0].is_discrete
        self.period = max(family.period for family in components)
        self.quantile_cost = 3000.0 * len(components)

    def split(self, arguments: Sequence[Item]) -> Iterator[tuple[Item, Family, list[Item]]]:
        """Yield the weight, the family and the arguments of each component."""
        remaining = iter(arguments)
        for family in self.components:
            yield next(remaining), family, [next(remaining) for _ in family.arguments]

    def written(self, arguments: Sequence[Expression]) -> Call:
        terms = (
            multiply(w, family.written(of_part)) for w, family, of_part in self.split(arguments)
        )
        return call(self.name, add(*terms))

    @property
    def requirements(self) -> list[tuple[Template, str]]:
        tests = [filled("w >= 0", w=weight) for weight in self._weights]
        weights = call("and", *tests, filled("total > 0", total=self._total))
        of_parts = [requirement for part in self._parts for requirement in part.requirements]
        return [
            *of_parts,
            (weights, f"the weights of {self.name}() cannot be negative, or all zero"),
        ]

    def support(self, arguments: Arguments) -> tuple[Any, Any]:
        supports = (family.support(of_part) for _, family, of_part in self.split(arguments))
        lows, highs = zip(*supports, strict=True)
        return reduce(np.minimum, lows), reduce(np.maximum, highs)

    @np.errstate(over="ignore")  # in the tails of a component that lies far from a trial value
    def from_score(self, score: Array, arguments: Arguments) -> Array:
        """Find the quantile by bisection between those of the components.

        Real numbers are bisected by their ranks among all floats, so a component keeps its digits
        however many decades it lies below another.
        """
        quantiles = [
            family.from_score(score, of_part) for _, family, of_part in self.split(arguments)
        ]
        low, high = reduce(np.minimum, quantiles), reduce(np.maximum, quantiles)
        tail, is_undefined = smaller_tail(score), np.isnan(high)
        if self.is_discrete:
            halvings = int(np.max(high - low, initial=0, where=high - low < np.inf)).bit_length()
        else:
            low, high, halvings = _rank_of(low), _rank_of(high), _BITS
        for _ in range(halvings):
            if not np.any(low < high):
                break
            if self.is_discrete:
                x = middle = np.floor((low + high) / 2)
            else:
                middle = (low & high) + ((low ^ high) >> 1)  # their mean, without overflow
                x = _float_of(middle)
            below, above = self.tails(x, arguments)
            is_enough = np.where(score < 0, below >= tail, above <= tail)
            low = np.where(is_enough, low, np.minimum(middle + 1, high))
            high = np.where(is_enough, middle, high)
        return np.where(is_undefined, np.nan, high if self.is_discrete else _float_of(high))

    def tails(self, x: Array, arguments: Arguments) -> tuple[Array, Array]:
        parts = [(w, family.tails(x, of_part)) for w, family, of_part in self.split(arguments)]
        below, above = (reduce(np.add, (w * tails[side] for w, tails in parts)) for side in (0, 1))
        return below / (below + above), above / (below + above)

    def fisher_steps(self, arguments: Arguments, steps: Arguments) -> list[Array]:
        # As if each row's component were known. That overstates the information where they overlap.
        weights = [weight for weight, _, _ in self.split(arguments)]
        axes = self._weight_steps(weights, [step for step, _, _ in self.split(steps)])
        for (weight, family, of_part), (_, _, changes) in zip(
            self.split(arguments), self.split(steps), strict=True
        ):
            share = np.sqrt(weight / sum(weights))
            axes += [share * step for step in family.fisher_steps(of_part, changes)]
        return axes

    def _weight_steps(self, weights: Arguments, steps: Arguments) -> list[Array]:
        return Categorical(len(weights)).fisher_steps(weights, steps)


class Events(Mixture):
    """All the events of a Poisson process in a window, to which each component is truncated.

    The weights are expected counts, and the density is the rate. A row that is NaN holds no event,
    so that data sets with different numbers of events can stand in one array.
    """

    name = "events"

    def __init__(self, components: tuple[Family, ...]) -> None:
        super().__init__(tuple(map(truncated, components)))
        self.log_density = filled("where(x == x, log_rate, 0)", log_rate=self._log_sum)
        self.has_density = "x == x"
        self.expected_rows = self._total
        self.domain = self._parts[0].formula("low <= x <= high")

    def written(self, arguments: Sequence[Expression]) -> Call:
        terms = [
            multiply(count, family.written(of_part).arguments[0])
            for count, family, of_part in self.split(arguments)
        ]
        return call(self.name, add(*terms), *arguments[-2:])

    def _weight_steps(self, weights: Arguments, steps: Arguments) -> list[Array]:
        pairs = zip(weights, steps, strict=True)
        return [step / np.sqrt(count * sum(weights) + 1e-300) for count, step in pairs]


def _rank_of(x: Array) -> Array:
    """Return the place of each float among all floats, as an integer that is 0 for zero."""
    bits = np.asarray(x, dtype=float).view(np.int64)
    return np.where(bits < 0, -(bits & _ALL_BUT_THE_SIGN), bits)


def _float_of(rank: Array) -> Array:
    """Invert `_rank_of`."""
    return np.copysign(np.abs(rank).view(float), rank)


def _log_term(weight: Name, part: InnerFamily) -> Expression:
    """Return ln(weight * density) of a component, which is minus infinity outside its domain."""
    terms = [call("log", weight), *summands(part.formula(part.family.log_density))]
    # Those without x come first, so that they are added up before they meet the rows.
    total = add(*sorted(terms, key=lambda term: "x" in names_in(term)))
    if part.domain == Family.domain:
        return total
    return call("where", filled(part.domain), total, Number(-math.inf))


# So that equal distributions hold one and the same family.
mixture, events = cache(Mixture), cache(Events)
