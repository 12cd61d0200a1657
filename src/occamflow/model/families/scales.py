"""Distributions of positive quantities that may span decades."""

from typing import Any

import numpy as np
from scipy import special

from occamflow.arrays import Array
from occamflow.model.families.base import Arguments, Family
from occamflow.model.families.continuous import BETWEEN_LIMITS, BEYOND_LIMITS, Gamma
from occamflow.model.special import log_complement

_GAMMA = Gamma()
_LARGEST = 1e300

# The sd of ln x is about 1 / sqrt(shape) for a large shape, and 1 / shape for a small one.
_SHARPNESS = "(minimum(shape, sqrt(shape)) / x)"
_WIDER_SHAPE = f"maximum({_SHARPNESS}, {_SHARPNESS}**2)"

# In ln x, a power law falls exponentially from one of its ends, at the rate |index + 1|.
_RATE = "where(index > -1, index + 1, -1 - index)"
_SPAN = "minimum(log(high) - log(low), 1e100)"  # finite, so that derivatives are
_FALL = f"({_RATE} * {_SPAN})"
_LOG_AREA = (
    f"where({_FALL} < 1e-3, log({_SPAN}) - {_FALL} / 2 + {_FALL}**2 / 24,"
    f" log(-expm1(-{_FALL}) / {_RATE}))"
)
_SLOWEST_RATE = 1e-200  # stands for 0, and gives that limit
_IS_CLOSED = f"low > 0 and high < {_LARGEST}"


class HalfCauchy(Family):
    """The absolute value of a Cauchy variable that is centred on 0. Its median is `scale`."""

    name = "halfcauchy"
    arguments = ("scale",)
    log_density = "log(2 * scale / pi) - 2 * log(hypot(x, scale))"
    requires = "scale > 0"
    centre = "scale"
    wider = ("scale * x",)
    domain = "x >= 0"
    has_heavy_tails = True
    is_flat_at_its_edge = True

    def support(self, arguments: Arguments) -> tuple[Any, Any]:
        return 0.0, np.inf

    def from_score(self, score: Array, arguments: Arguments) -> Array:
        below, above = special.ndtr(score), special.ndtr(-score)
        return arguments[0] * np.sin(np.pi / 2 * below) / np.sin(np.pi / 2 * above)

    def tails(self, x: Array, arguments: Arguments) -> tuple[Array, Array]:
        x, scale = np.maximum(x, 0), arguments[0]
        return 2 / np.pi * np.arctan2(x, scale), 2 / np.pi * np.arctan2(scale, x)

    def fisher_steps(self, arguments: Arguments, steps: Arguments) -> list[Array]:
        return [steps[0] / (np.sqrt(2) * arguments[0])]


class InverseGamma(Family):
    """The distribution of x when 1 / x has a gamma distribution whose rate is `scale`."""

    name = "inverse_gamma"
    arguments = ("shape", "scale")
    log_density = "shape * log(scale) - log_gamma(shape) - (shape + 1) * log(x) - scale / x"
    requires = "shape > 0 and scale > 0"
    centre = "scale / (shape + 1)"
    wider = (_WIDER_SHAPE, f"scale * ({_WIDER_SHAPE} + 1) / (shape + 1)")  # the mode stays
    domain = "x > 0"
    concave_links = (("scale", ""), ("scale", "exp"))
    quantile_cost = _GAMMA.quantile_cost

    def support(self, arguments: Arguments) -> tuple[Any, Any]:
        return 0.0, np.inf

    def from_score(self, score: Array, arguments: Arguments) -> Array:
        return 1 / _GAMMA.from_score(-score, arguments)

    @np.errstate(divide="ignore", over="ignore")
    def tails(self, x: Array, arguments: Arguments) -> tuple[Array, Array]:
        above, below = _GAMMA.tails(1 / np.where(x <= 0, 0.0, x), arguments)
        return below, above

    def fisher_steps(self, arguments: Arguments, steps: Arguments) -> list[Array]:
        return _GAMMA.fisher_steps(arguments, steps)


class PowerLaw(Family):
    """A density in proportion to x**index. The end where it dies away may be 0 or infinite."""

    name = "powerlaw"
    arguments = ("index", "low", "high")
    log_density = (
        f"{BETWEEN_LIMITS} + index * log(x)"
        f" - (index + 1) * log(where(index > -1, high, low)) - {_LOG_AREA}"
    )
    requires = f"0 <= low < high and (low > 0 or index > -1) and (high < {_LARGEST} or index < -1)"
    centre = f"where({_IS_CLOSED}, sqrt(low * high), where(low > 0, low, high))"
    # A range spreads in the logarithm. From 0 it stretches, and an endless tail falls more slowly.
    wider = (
        f"where(high < {_LARGEST}, index, (index + 1) / x - 1)",
        f"where({_IS_CLOSED}, low / (high / low)**((x - 1) / 2), low)",
        f"where({_IS_CLOSED}, high * (high / low)**((x - 1) / 2), high * x)",
    )
    domain = "x > 0"
    trespass = BEYOND_LIMITS
    open_ends = ("high",)
    has_chosen_edges = True
    is_flat_at_its_edge = True
    quantile_cost = 80.0

    def support(self, arguments: Arguments) -> tuple[Any, Any]:
        return arguments[1], arguments[2]

    @np.errstate(divide="ignore")
    def from_score(self, score: Array, arguments: Arguments) -> Array:
        index, low, high = arguments
        rate, fall = _rate_and_fall(index, low, high)
        outward = np.where(index > -1, -1.0, 1.0)
        passed, left = special.ndtr(outward * score), special.ndtr(-outward * score)
        whole = -np.expm1(-fall)
        fallen = np.where(
            passed * whole < 0.5, -np.log1p(-passed * whole), -np.log(np.exp(-fall) + left * whole)
        )
        x = np.where(index > -1, high, low) * np.exp(outward * fallen / rate)
        return np.clip(x, np.maximum(low, np.finfo(float).tiny), high)

    def tails(self, x: Array, arguments: Arguments) -> tuple[Array, Array]:
        below, above = self.log_tails(x, arguments)
        return np.exp(below), np.exp(above)

    @np.errstate(divide="ignore", invalid="ignore")
    def log_tails(self, x: Array, arguments: Arguments) -> tuple[Array, Array]:
        index, low, high = arguments
        rate, fall = _rate_and_fall(index, low, high)
        x = np.clip(x, low, high)
        to_low = np.where(x == low, 0.0, rate * np.log1p((x - low) / low))
        to_high = np.where(x == high, 0.0, rate * np.log1p((high - x) / x))
        whole = log_complement(-fall)
        return (
            log_complement(-to_low) - whole - np.where(index > -1, to_high, 0),
            log_complement(-to_high) - whole - np.where(index > -1, 0, to_low),
        )

    def fisher_steps(self, arguments: Arguments, steps: Arguments) -> list[Array]:
        _, low, high = arguments
        # The information is infinite at the limits. The range at least gives a scale.
        width = np.where(high < np.inf, high - low, low)
        spread = np.sqrt(power_law_log_moments(*arguments)[1])
        return [spread * steps[0], steps[1] / width, steps[2] / width]


@np.errstate(divide="ignore")
def _rate_and_fall(index: Array, low: Array, high: Array) -> tuple[Array, Array]:
    """Return how fast the log density of ln x falls under a power law, and how far in all."""
    rate = np.maximum(np.abs(index + 1), _SLOWEST_RATE)
    return rate, rate * np.log1p(np.divide(high - low, low))


@np.errstate(all="ignore")
def power_law_log_area(index: Array, low: Array, high: Array) -> Array:
    """Return ln of the integral of x**index, which is infinite if that diverges."""
    rate, fall = _rate_and_fall(index, low, high)
    area = (index + 1) * np.log(np.where(index > -1, high, low)) + np.log(-np.expm1(-fall) / rate)
    return np.where(index == -1, np.log(fall / rate), area)


@np.errstate(all="ignore")
def power_law_log_moments(index: Array, low: Array, high: Array) -> tuple[Array, Array]:
    """Return the mean and variance of ln x under a power law."""
    rate, fall = _rate_and_fall(index, low, high)
    span, capped = fall / rate, np.minimum(fall, 700)
    is_level = fall < 1e-2
    depth = np.where(
        is_level, span * (0.5 - fall / 12 + fall**3 / 720), (1 - capped / np.expm1(capped)) / rate
    )
    variance = np.where(
        is_level,
        span**2 * (1 / 12 - fall**2 / 240),
        (1 - (capped / 2 / np.sinh(capped / 2)) ** 2) / rate**2,
    )
    return np.where(index > -1, np.log(high) - depth, np.log(low) + depth), variance


class ModifiedJeffreys(Family):
    """A density in proportion to 1 / (x + knee): uniform below the knee, log-uniform above it."""

    name = "modified_jeffreys"
    arguments = ("knee", "high")
    log_density = "log(x <= high) - log(x + knee) - log(log1p(high / knee))"
    requires = f"knee > 0 and 0 < high < {_LARGEST}"
    centre = "high / log1p(high / knee) - knee"
    wider = ("knee", "high * x")
    domain = "x >= 0"
    trespass = "maximum(x - high, 0)"
    has_chosen_edges = True
    is_flat_at_its_edge = True

    def support(self, arguments: Arguments) -> tuple[Any, Any]:
        return 0.0, arguments[1]

    def from_score(self, score: Array, arguments: Arguments) -> Array:
        knee, high = arguments
        return np.minimum(knee * np.expm1(np.log1p(high / knee) * special.ndtr(score)), high)

    def tails(self, x: Array, arguments: Arguments) -> tuple[Array, Array]:
        knee, high = arguments
        x, span = np.clip(x, 0, high), np.log1p(high / knee)
        return np.log1p(x / knee) / span, np.log1p((high - x) / (x + knee)) / span

    def fisher_steps(self, arguments: Arguments, steps: Arguments) -> list[Array]:
        knee, high = arguments
        span, share = np.log1p(high / knee), high / (high + knee)
        # The variance of knee / (x + knee), which is log-uniform.
        variance = share / span * (1 - share / 2 - share / span)
        return [np.sqrt(np.abs(variance)) * steps[0] / knee, steps[1] / high]
