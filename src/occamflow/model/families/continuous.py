"""Distributions of real numbers."""

from typing import Any

import numpy as np
from scipy import special

from occamflow.arrays import Array
from occamflow.model.families.base import Arguments, Family, smaller_tail, tail_and_complement
from occamflow.model.special import log_complement, trigamma

_ROOT_TWO = np.sqrt(2.0)

BETWEEN_LIMITS = "log(low <= x <= high)"
BEYOND_LIMITS = "maximum(maximum(low - x, x - high), 0)"

# A wider gamma keeps its mode. A beta narrows around its mean, and widens until it is flat.
_GAMMA_MODE = "maximum(shape - 1, 0) / rate"
_GAMMA_VARIANCE = "shape * (x / rate)**2"
_GAMMA_RATE = (
    f"({_GAMMA_MODE} + sqrt(({_GAMMA_MODE})**2 + 4 * minimum(shape, 1) * {_GAMMA_VARIANCE}))"
    f" / (2 * {_GAMMA_VARIANCE})"
)
_GAMMA_SHAPE = f"minimum(shape, 1) + {_GAMMA_MODE} * {_GAMMA_RATE}"
# With a shape under 1, a gamma spans many decades at any scale, so it narrows around its mean.
_IS_SPIKE_NARROWED = "shape < 1 and x < 1"
WIDER_BETA = "where(x < 1, {0} / x**2, minimum({0}, 1) + maximum({0} - 1, 0) / x**2)"


class Normal(Family):
    """The Gaussian distribution, by its mean and standard deviation."""

    name = "normal"
    arguments = ("mean", "sd")
    log_density = "-0.5 * ((x - mean) / sd)**2 - log(sd) - 0.5 * log(2 * pi)"
    requires = "sd > 0"
    centre = "mean"
    wider = ("mean", "sd * x")
    is_log_concave = True
    concave_links = (("mean", ""),)
    quantile_cost = 5.0

    def from_score(self, score: Array, arguments: Arguments) -> Array:
        mean, sd = arguments
        return mean + sd * score

    def to_score(self, x: Array, arguments: Arguments) -> Array:
        mean, sd = arguments
        return (x - mean) / sd

    def tails(self, x: Array, arguments: Arguments) -> tuple[Array, Array]:
        score = self.to_score(x, arguments)
        return special.ndtr(score), special.ndtr(-score)

    def log_tails(self, x: Array, arguments: Arguments) -> tuple[Array, Array]:
        score = self.to_score(x, arguments)
        outer = special.log_ndtr(-np.abs(score))
        return _by_side(score < 0, outer, np.log1p(-np.exp(outer)))

    def fisher_steps(self, arguments: Arguments, steps: Arguments) -> list[Array]:
        sd = arguments[1]
        return [steps[0] / sd, _ROOT_TWO * steps[1] / sd]


class LogNormal(Normal):
    """The distribution of x when ln x is normal, with mean `mu` and sd `sigma`."""

    name = "lognormal"
    arguments = ("mu", "sigma")
    log_density = "-0.5 * ((log(x) - mu) / sigma)**2 - log(sigma) - log(x) - 0.5 * log(2 * pi)"
    requires = "sigma > 0"
    centre = "exp(mu)"
    wider = ("mu", "sigma * x")
    is_log_concave = False
    concave_links = (("mu", ""),)
    domain = "x > 0"

    def support(self, arguments: Arguments) -> tuple[Any, Any]:
        return 0.0, np.inf

    def from_score(self, score: Array, arguments: Arguments) -> Array:
        return np.exp(super().from_score(score, arguments))

    @np.errstate(divide="ignore")
    def to_score(self, x: Array, arguments: Arguments) -> Array:
        return super().to_score(np.log(np.maximum(x, 0)), arguments)


class StudentT(Family):
    """Student's t distribution with `df` degrees of freedom, shifted and scaled."""

    name = "student_t"
    arguments = ("df", "location", "scale")
    log_density = (
        "-(df + 1) / 2 * log1p(((x - location) / (scale * sqrt(df)))**2)"
        " - log(scale * sqrt(df)) - log_beta(df / 2, 0.5)"
    )
    requires = "df > 0 and scale > 0"
    centre = "location"
    wider = ("df", "location", "scale * x")
    quantile_cost = 600.0
    has_heavy_tails = True

    def from_score(self, score: Array, arguments: Arguments) -> Array:
        df, location, scale = arguments
        return location + scale * np.copysign(special.stdtrit(df, smaller_tail(score)), score)

    def tails(self, x: Array, arguments: Arguments) -> tuple[Array, Array]:
        df, location, scale = arguments
        outer = special.stdtr(df, -np.abs(x - location) / scale)
        return _by_side(x < location, outer, 1 - outer)

    def fisher_steps(self, arguments: Arguments, steps: Arguments) -> list[Array]:
        df, _, scale = arguments
        df_step, location_step, scale_step = steps
        # What is left of the information on df beside the scale: exact as df -> 0 and infinity.
        shape = np.sqrt((1.5 * df + 3) / ((df + 1) ** 2 * (df + 3))) / df
        return [
            np.sqrt((df + 1) / (df + 3)) / scale * location_step,
            np.sqrt(2 * df / (df + 3)) * (scale_step / scale - df_step / (df * (df + 1))),
            shape * df_step,
        ]


class Cauchy(Family):
    """The Cauchy or Lorentz distribution, whose `scale` is its half width at half maximum."""

    name = "cauchy"
    arguments = ("location", "scale")
    log_density = "log(scale / pi) - log((x - location)**2 + scale**2)"
    requires = "scale > 0"
    centre = "location"
    wider = ("location", "scale * x")
    has_heavy_tails = True

    def from_score(self, score: Array, arguments: Arguments) -> Array:
        location, scale = arguments
        sine = np.sin(np.pi / 2 * special.erf(score / _ROOT_TWO))
        return location + scale * sine / np.sin(np.pi * smaller_tail(score))

    def tails(self, x: Array, arguments: Arguments) -> tuple[Array, Array]:
        location, scale = arguments
        return np.arctan2(scale, location - x) / np.pi, np.arctan2(scale, x - location) / np.pi

    def fisher_steps(self, arguments: Arguments, steps: Arguments) -> list[Array]:
        return [step / (_ROOT_TWO * arguments[1]) for step in steps]


class Uniform(Family):
    name = "uniform"
    arguments = ("low", "high")
    log_density = f"{BETWEEN_LIMITS} - log(high - low)"
    requires = "low < high"
    centre = "(low + high) / 2"
    wider = ("low - (x - 1) / 2 * (high - low)", "high + (x - 1) / 2 * (high - low)")
    trespass = BEYOND_LIMITS
    has_chosen_edges = True
    is_flat_at_its_edge = True
    is_log_concave = True

    def support(self, arguments: Arguments) -> tuple[Any, Any]:
        return arguments[0], arguments[1]

    def from_score(self, score: Array, arguments: Arguments) -> Array:
        # Measured from the nearest of the ends and the middle, to keep digits in a wide range.
        low, high = arguments
        from_end = (high - low) * smaller_tail(score)
        from_middle = (high - low) / 2 * special.erf(score / _ROOT_TWO)
        near_end = np.where(score < 0, low + from_end, high - from_end)
        return np.where(np.abs(score) < 0.67, (low + high) / 2 + from_middle, near_end)

    def tails(self, x: Array, arguments: Arguments) -> tuple[Array, Array]:
        low, high = arguments
        return np.clip((x - low) / (high - low), 0, 1), np.clip((high - x) / (high - low), 0, 1)

    def fisher_steps(self, arguments: Arguments, steps: Arguments) -> list[Array]:
        # The information is infinite at the limits. The width at least gives a scale.
        return [step / (arguments[1] - arguments[0]) for step in steps]


class LogUniform(Uniform):
    """Uniform in ln x between two positive limits."""

    name = "loguniform"
    log_density = f"{BETWEEN_LIMITS} - log(x) - log(log(high) - log(low))"
    requires = "0 < low < high"
    centre = "sqrt(low * high)"
    wider = ("low / (high / low)**((x - 1) / 2)", "high * (high / low)**((x - 1) / 2)")
    is_log_concave = False
    domain = "x > 0"

    def from_score(self, score: Array, arguments: Arguments) -> Array:
        low, high = arguments
        x = np.exp(np.log(low) + (np.log(high) - np.log(low)) * special.ndtr(score))
        return np.minimum(np.maximum(x, low), high)

    def tails(self, x: Array, arguments: Arguments) -> tuple[Array, Array]:
        return super().tails(np.log(np.clip(x, *arguments)), [np.log(limit) for limit in arguments])


class _Positive(Family):
    domain = "x >= 0"

    def support(self, arguments: Arguments) -> tuple[Any, Any]:
        return 0.0, np.inf


class HalfNormal(_Positive):
    """The absolute value of a normal variable with mean 0 and this `sd`."""

    name = "halfnormal"
    arguments = ("sd",)
    log_density = "-0.5 * (x / sd)**2 - log(sd) + 0.5 * log(2 / pi)"
    requires = "sd > 0"
    centre = "sd * sqrt(2 / pi)"
    wider = ("sd * x",)
    is_flat_at_its_edge = True
    is_log_concave = True

    def from_score(self, score: Array, arguments: Arguments) -> Array:
        tail = smaller_tail(score)
        standard = np.where(score < 0, special.erfinv(tail), special.erfcinv(tail))
        return _ROOT_TWO * arguments[0] * standard

    def tails(self, x: Array, arguments: Arguments) -> tuple[Array, Array]:
        standard = np.maximum(x, 0) / (_ROOT_TWO * arguments[0])
        return special.erf(standard), special.erfc(standard)

    def log_tails(self, x: Array, arguments: Arguments) -> tuple[Array, Array]:
        above = np.log(2) + special.log_ndtr(-np.maximum(x, 0) / arguments[0])
        return super().log_tails(x, arguments)[0], above

    def fisher_steps(self, arguments: Arguments, steps: Arguments) -> list[Array]:
        return [_ROOT_TWO * steps[0] / arguments[0]]


class Exponential(_Positive):
    """The exponential distribution, whose mean is 1 / rate."""

    name = "exponential"
    arguments = ("rate",)
    log_density = "log(rate) - rate * x"
    requires = "rate > 0"
    centre = "1 / rate"
    wider = ("rate / x",)
    is_flat_at_its_edge = True
    is_log_concave = True
    concave_links = (("rate", ""), ("rate", "exp"))

    def from_score(self, score: Array, arguments: Arguments) -> Array:
        return -special.log_ndtr(-score) / arguments[0]

    def tails(self, x: Array, arguments: Arguments) -> tuple[Array, Array]:
        hazard = arguments[0] * np.maximum(x, 0)
        return -np.expm1(-hazard), np.exp(-hazard)

    def log_tails(self, x: Array, arguments: Arguments) -> tuple[Array, Array]:
        above = -arguments[0] * np.maximum(x, 0)
        return log_complement(above), above

    def fisher_steps(self, arguments: Arguments, steps: Arguments) -> list[Array]:
        return [steps[0] / arguments[0]]


class Gamma(_Positive):
    """The gamma distribution, whose mean is shape / rate."""

    name = "gamma"
    arguments = ("shape", "rate")
    log_density = "shape * log(rate) - log_gamma(shape) + (shape - 1) * log(x) - rate * x"
    requires = "shape > 0 and rate > 0"
    centre = "shape / rate"
    wider = (
        f"where({_IS_SPIKE_NARROWED}, shape / x**2, {_GAMMA_SHAPE})",
        f"where({_IS_SPIKE_NARROWED}, rate / x**2, {_GAMMA_RATE})",
    )
    concave_links = (("rate", ""), ("rate", "exp"))
    quantile_cost = 600.0
    domain = "x > 0"

    def from_score(self, score: Array, arguments: Arguments) -> Array:
        score, shape = np.broadcast_arrays(score, arguments[0])
        tail, upper = smaller_tail(score), score > 0
        standard = np.empty(score.shape)
        standard[upper] = special.gammainccinv(shape[upper], tail[upper])
        standard[~upper] = special.gammaincinv(shape[~upper], tail[~upper])
        # A small shape puts mass below the smallest float, where zero would be out of range.
        return np.maximum(standard / arguments[1], np.finfo(float).tiny)

    def tails(self, x: Array, arguments: Arguments) -> tuple[Array, Array]:
        shape, rate = arguments
        standard = rate * np.maximum(x, 0)
        return tail_and_complement(special.gammainc, special.gammaincc, shape, standard)

    def fisher_steps(self, arguments: Arguments, steps: Arguments) -> list[Array]:
        shape, rate = arguments
        return [
            np.sqrt(shape) * (steps[0] / shape - steps[1] / rate),
            np.sqrt(np.abs(trigamma(shape) - 1 / shape)) * steps[0],
        ]


class Beta(Family):
    """The beta distribution on (0, 1), whose mean is a / (a + b)."""

    name = "beta"
    arguments = ("a", "b")
    log_density = "(a - 1) * log(x) + (b - 1) * log1p(-x) - log_beta(a, b)"
    requires = "a > 0 and b > 0"
    centre = "a / (a + b)"
    wider = (WIDER_BETA.format("a"), WIDER_BETA.format("b"))
    quantile_cost = 1500.0
    domain = "0 < x < 1"

    def support(self, arguments: Arguments) -> tuple[Any, Any]:
        return 0.0, 1.0

    def from_score(self, score: Array, arguments: Arguments) -> Array:
        a, b = arguments
        upper = score > 0
        from_end = special.betaincinv(
            np.where(upper, b, a), np.where(upper, a, b), smaller_tail(score)
        )
        return np.where(upper, 1 - from_end, from_end)

    def tails(self, x: Array, arguments: Arguments) -> tuple[Array, Array]:
        x = np.clip(x, 0, 1)
        return tail_and_complement(special.betainc, special.betaincc, *arguments, x)

    def fisher_steps(self, arguments: Arguments, steps: Arguments) -> list[Array]:
        a, b = arguments
        both = trigamma(a + b)
        on_a, on_b = trigamma(a) - both, trigamma(b) - both
        return [
            np.sqrt(on_a) * (steps[0] - both / on_a * steps[1]),
            np.sqrt(np.abs(on_b - both**2 / on_a)) * steps[1],
        ]


def _by_side(is_below: Array, outer: Array, inner: Array) -> tuple[Array, Array]:
    """Return the tails below and above, given those that lead away from the middle and over it."""
    return np.where(is_below, outer, inner), np.where(is_below, inner, outer)
