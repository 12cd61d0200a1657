"""Distributions of lifetimes and extremes, whose cumulative hazard has a closed form."""

from abc import abstractmethod
from typing import Any

import numpy as np
from scipy import special

from occamflow.arrays import Array
from occamflow.model.families.base import Arguments, Family
from occamflow.model.special import log_complement

_NEGLIGIBLE = -40.0  # the logarithm of a hazard H for which 1 - exp(-H) is H to rounding
_GUMBEL_SD = np.pi / np.sqrt(6)
_LOG_RATIO = "(log(x) - log(scale))"


class _ByHazard(Family):
    @abstractmethod
    def log_tails(self, x: Array, arguments: Arguments) -> tuple[Array, Array]: ...

    def tails(self, x: Array, arguments: Arguments) -> tuple[Array, Array]:
        below, above = self.log_tails(x, arguments)
        return np.exp(below), np.exp(above)


class Weibull(_ByHazard):
    """A lifetime whose cumulative hazard is (x / scale)**shape."""

    name = "weibull"
    arguments: tuple[str, ...] = ("shape", "scale")
    log_density = f"log(shape) - log(x) + shape * {_LOG_RATIO} - exp(shape * {_LOG_RATIO})"
    requires = "shape > 0 and scale > 0"
    centre = "scale * exp(log_gamma(1 + 1 / shape))"
    # A peak stays where it is and spreads, until it is an exponential. That stretches.
    wider: tuple[str, ...] = (
        "where(shape > 1, maximum(shape / x, 1), shape)",
        "scale * where(shape > 1, maximum(x / shape, 1), x)",
    )
    domain = "x > 0"
    concave_links = (("scale", "exp"),)

    def support(self, arguments: Arguments) -> tuple[Any, Any]:
        return 0.0, np.inf

    def from_score(self, score: Array, arguments: Arguments) -> Array:
        shape, scale = arguments
        # A small shape puts mass below the smallest float, where zero would be out of range.
        return np.maximum(scale * np.exp(_log_hazard_at(score) / shape), np.finfo(float).tiny)

    @np.errstate(divide="ignore")
    def log_tails(self, x: Array, arguments: Arguments) -> tuple[Array, Array]:
        shape, scale = arguments
        return _log_tails(shape * np.log(np.maximum(x, 0) / scale))

    def fisher_steps(self, arguments: Arguments, steps: Arguments) -> list[Array]:
        shape, scale = arguments
        relative = steps[0] / shape
        return [shape * steps[1] / scale - (1 - np.euler_gamma) * relative, _GUMBEL_SD * relative]


class Rayleigh(Weibull):
    """The length of a vector of two independent normal components, each of sd `scale`."""

    name = "rayleigh"
    arguments = ("scale",)
    log_density = "log(x) - 2 * log(scale) - 0.5 * (x / scale)**2"
    requires = "scale > 0"
    centre = "scale * sqrt(pi / 2)"
    wider = ("scale * x",)
    is_log_concave = True

    def from_score(self, score: Array, arguments: Arguments) -> Array:
        return super().from_score(score, [2.0, np.sqrt(2) * arguments[0]])

    def log_tails(self, x: Array, arguments: Arguments) -> tuple[Array, Array]:
        return super().log_tails(x, [2.0, np.sqrt(2) * arguments[0]])

    def fisher_steps(self, arguments: Arguments, steps: Arguments) -> list[Array]:
        return [2 * steps[0] / arguments[0]]


class Gumbel(_ByHazard):
    """The distribution of a largest value, with the long tail above."""

    name = "gumbel"
    arguments = ("location", "scale")
    log_density = "(location - x) / scale - exp((location - x) / scale) - log(scale)"
    requires = "scale > 0"
    centre = f"location + {np.euler_gamma} * scale"
    wider = ("location", "scale * x")
    is_log_concave = True
    concave_links = (("location", ""),)

    def from_score(self, score: Array, arguments: Arguments) -> Array:
        location, scale = arguments
        return location - scale * _log_hazard_at(-score)

    def log_tails(self, x: Array, arguments: Arguments) -> tuple[Array, Array]:
        location, scale = arguments
        above, below = _log_tails((location - x) / scale)
        return below, above

    def fisher_steps(self, arguments: Arguments, steps: Arguments) -> list[Array]:
        scale = arguments[1]
        return [(steps[0] - (1 - np.euler_gamma) * steps[1]) / scale, _GUMBEL_SD * steps[1] / scale]


@np.errstate(over="ignore")
def _log_tails(log_hazard: Array) -> tuple[Array, Array]:
    """Return the logarithms of 1 - exp(-H) and of exp(-H), given that of the
    cumulative hazard H.
    """
    above = -np.exp(log_hazard)
    return np.where(log_hazard < _NEGLIGIBLE, log_hazard, log_complement(above)), above


@np.errstate(divide="ignore")
def _log_hazard_at(score: Array) -> Array:
    """Return ln H at the quantile of a standard normal score."""
    below = special.log_ndtr(score)
    return np.where(below < _NEGLIGIBLE, below, np.log(-special.log_ndtr(-score)))
