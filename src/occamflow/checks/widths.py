"""Defines what it means to make a prior narrower or wider."""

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

# The factors by which a width is multiplied: 0.001, 0.002, 0.005, 0.01 and so on, up to 1000.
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
    """The median of a posterior, and the interval that holds all but 0.2% of it."""

    low: float
    median: float
    high: float

    @classmethod
    def of(cls, draws: Array) -> "PosteriorRange":
        return cls(*np.quantile(draws, [0.001, 0.5, 0.999]).tolist())


def at_width(prior: Distribution, width: float, extent: PosteriorRange) -> Distribution | None:
    """Return a prior with its width multiplied, or None if it has no width or cannot go that far.

    A bounded prior that is narrowed slides so as to keep the posterior's `extent` inside it.
    """
    if width == 1:
        return prior
    family = prior.family
    if family.name in SPREAD_IN_LOGARITHM and width > _WIDEST_IN_LOGARITHM:
        return None
    match prior.arguments:
        case (index, Number(low), Number(high)) if (
            family.name == "powerlaw" and 0 < low < high < math.inf
        ):
            limits = _limits(
                Distribution(LOGUNIFORM, prior.arguments[1:]), low, high, width, extent
            )
            changed = Distribution(family, (index, *map(Number, limits))) if limits else None
        case (Number(low), Number(high)) if family.arguments == ("low", "high"):
            limits = _limits(prior, low, high, width, extent)
            changed = Distribution(family, tuple(map(Number, limits))) if limits else None
        case _:
            arguments = (prior.formula(template, Number(width)) for template in _templates(prior))
            settled = tuple(_short(settle(part, Data()), prior) for part in arguments)
            changed = Distribution(family, settled) if settled else None
    return None if changed == prior else changed


def _short(argument: Expression, prior: Distribution) -> Expression:
    """Round an argument that has changed to five digits, so that a user could type it."""
    if isinstance(argument, Number) and argument not in prior.arguments:
        return Number(float(f"{argument.value:.5g}"))
    return argument


def _templates(prior: Distribution) -> tuple[Template, ...]:
    """Return a formula for each of the prior's arguments once its width is multiplied by x."""
    name = prior.family.name
    if name not in _MOVING_LIMITS:
        return () if name == "discrete_uniform" else prior.family.wider
    low, high = (isinstance(limit, Number) for limit in prior.arguments)
    pivot = 0.0 if low else 1.0 if high else 0.5
    return tuple(template.format(pivot, 1 - pivot) for template in _MOVING_LIMITS[name])


def _limits(
    prior: Distribution, low: float, high: float, width: float, extent: PosteriorRange
) -> tuple[float, float] | None:
    """Return the new ends of a uniform, log-uniform or discrete uniform prior, if it has any."""
    if prior.family is LOGUNIFORM:
        first, last = math.log(low), math.log(high)
        span = width * (last - first)
        start = _slid((first + last - span) / 2, span, first, last, PosteriorRange(*np.log(extent)))
        if width > 1 and max(-start, start + span) > _LARGEST_LOGARITHM:
            return None
        ends = math.exp(start), math.exp(start + span)
        return _within([_rounded(end, end * min(span, 1)) for end in ends], low, high, width)

    step = int(prior.family.is_discrete)
    span = width * (high - low + step)
    span = round(span) - 1 if step else span
    start = 0.0 if low == 0 else -span if high == 0 else (low + high - span) / 2
    # A quantity that keeps one sign is likely to need it.
    if low > 0:
        start = max(start, step)
    elif high < 0:
        start = min(start, -step - span)
    start = _slid(start, span, low, high, extent)
    if step:
        return (float(round(start)), round(start) + span) if span >= 0 else None
    return _within([_rounded(end, span) for end in (start, start + span)], low, high, width)


def _rounded(limit: float, scale: float) -> float:
    """Round a limit to four digits of `scale`, so that a user could type it."""
    return round(limit, 3 - math.floor(math.log10(scale)))


def _within(ends: list[float], low: float, high: float, width: float) -> tuple[float, float] | None:
    """Return rounded ends, with a narrowed range inside the old one and a widened one around it."""
    for_start, for_end = (max, min) if width < 1 else (min, max)
    start, end = for_start(ends[0], low), for_end(ends[1], high)
    return (start, end) if start < end else None


def _slid(start: float, span: float, low: float, high: float, extent: PosteriorRange) -> float:
    """Return the start of a narrowed range, moved no further than it must to hold the posterior."""
    if span >= high - low:
        return start
    spare = span - (extent.high - extent.low)
    if spare >= 0:
        start = min(max(start, extent.high - span), extent.low)
    else:
        start = extent.low - spare * (extent.median - extent.low) / (extent.high - extent.low)
    return min(max(start, low), high - span)
