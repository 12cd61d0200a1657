"""What it means to make a prior narrower or wider."""

import math
from typing import NamedTuple

import numpy as np

from occamflow.arrays import Array
from occamflow.model.distribution import Distribution
from occamflow.model.expression import Expression, Number
from occamflow.model.families import LOGUNIFORM
from occamflow.model.families.base import Template
from occamflow.model.program import Data
from occamflow.model.settling import settle
from occamflow.store.checks import SPREAD_IN_LOGARITHM

WIDTHS = np.array([float(f"{digit}e{power}") for power in range(-3, 4) for digit in (1, 2, 5)])[:-2]
AS_WRITTEN = int(np.searchsorted(WIDTHS, 1))

_WIDEST_IN_LOGARITHM = 10  # already takes two decades to twenty
_LARGEST_LOGARITHM = math.log(1e140)  # so that squares stay finite

# Where a limit is a parameter: the low one, the high one or the middle stays.
_MOVING_LIMITS = {
    "uniform": ("low + (1 - x) * {0} * (high - low)", "high - (1 - x) * {1} * (high - low)"),
    "loguniform": ("low * (high / low)**((1 - x) * {0})", "high / (high / low)**((1 - x) * {1})"),
}


class PosteriorRange(NamedTuple):
    """Where a posterior lies."""

    low: float
    median: float
    high: float

    @classmethod
    def of(cls, draws: Array) -> "PosteriorRange":
        return cls(*np.quantile(draws, [0.001, 0.5, 0.999]).tolist())


def at_width(distribution: Distribution, width: float, bulk: PosteriorRange) -> Distribution | None:
    """The law with its width multiplied; nothing if it has none, or cannot go that far."""
    if width == 1:
        return distribution
    family = distribution.family
    if family.name in SPREAD_IN_LOGARITHM and width > _WIDEST_IN_LOGARITHM:
        return None
    match distribution.arguments:
        case (index, Number(low), Number(high)) if (
            family.name == "powerlaw" and 0 < low < high < math.inf
        ):
            limits = _limits(
                Distribution(LOGUNIFORM, distribution.arguments[1:]), low, high, width, bulk
            )
            changed = Distribution(family, (index, *map(Number, limits))) if limits else None
        case (Number(low), Number(high)) if family.arguments == ("low", "high"):
            limits = _limits(distribution, low, high, width, bulk)
            changed = Distribution(family, tuple(map(Number, limits))) if limits else None
        case _:
            arguments = (
                distribution.formula(template, Number(width))
                for template in _templates(distribution)
            )
            settled = tuple(_short(settle(part, Data()), distribution) for part in arguments)
            changed = Distribution(family, settled) if settled else None
    return None if changed == distribution else changed


def _short(argument: Expression, distribution: Distribution) -> Expression:
    if isinstance(argument, Number) and argument not in distribution.arguments:
        return Number(float(f"{argument.value:.5g}"))
    return argument


def _templates(distribution: Distribution) -> tuple[Template, ...]:
    name = distribution.family.name
    if name not in _MOVING_LIMITS:
        return () if name == "discrete_uniform" else distribution.family.wider
    low, high = (isinstance(limit, Number) for limit in distribution.arguments)
    pivot = 0.0 if low else 1.0 if high else 0.5
    return tuple(template.format(pivot, 1 - pivot) for template in _MOVING_LIMITS[name])


def _limits(
    distribution: Distribution, low: float, high: float, width: float, bulk: PosteriorRange
) -> tuple[float, float] | None:
    if distribution.family is LOGUNIFORM:
        first, last = math.log(low), math.log(high)
        span = width * (last - first)
        start = _slid((first + last - span) / 2, span, first, last, PosteriorRange(*np.log(bulk)))
        if width > 1 and max(-start, start + span) > _LARGEST_LOGARITHM:
            return None
        ends = math.exp(start), math.exp(start + span)
        return _within([_rounded(end, end * min(span, 1)) for end in ends], low, high, width)

    step = int(distribution.family.is_discrete)
    span = width * (high - low + step)
    span = round(span) - 1 if step else span
    start = 0.0 if low == 0 else -span if high == 0 else (low + high - span) / 2
    # A quantity that keeps one sign is likely to need it.
    if low > 0:
        start = max(start, step)
    elif high < 0:
        start = min(start, -step - span)
    start = _slid(start, span, low, high, bulk)
    if step:
        return (float(round(start)), round(start) + span) if span >= 0 else None
    return _within([_rounded(end, span) for end in (start, start + span)], low, high, width)


def _rounded(limit: float, scale: float) -> float:
    """Short enough to be typed into a study."""
    return round(limit, 3 - math.floor(math.log10(scale)))


def _within(ends: list[float], low: float, high: float, width: float) -> tuple[float, float] | None:
    """Rounding must leave a narrowed range inside the old one, and a widened one around it."""
    for_start, for_end = (max, min) if width < 1 else (min, max)
    start, end = for_start(ends[0], low), for_end(ends[1], high)
    return (start, end) if start < end else None


def _slid(start: float, span: float, low: float, high: float, bulk: PosteriorRange) -> float:
    """The start of a narrowed range, moved no further than it must to hold the posterior."""
    if span >= high - low:
        return start
    spare = span - (bulk.high - bulk.low)
    if spare >= 0:
        start = min(max(start, bulk.high - span), bulk.low)
    else:
        start = bulk.low - spare * (bulk.median - bulk.low) / (bulk.high - bulk.low)
    return min(max(start, low), high - span)
