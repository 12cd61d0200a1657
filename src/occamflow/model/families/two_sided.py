"""Distributions that are made of two halves, which meet at the mode."""

import numpy as np
from scipy import special

from occamflow.arrays import Array
from occamflow.model.families.base import Arguments, Family
from occamflow.model.special import log_complement

_LOG_TWO = np.log(2)
_HALF_NORMAL_MEAN = np.sqrt(2 / np.pi)


class _TwoSided(Family):
    is_log_concave = True

    def tails(self, x: Array, arguments: Arguments) -> tuple[Array, Array]:
        below, above = self.log_tails(x, arguments)
        return np.exp(below), np.exp(above)


def both_log_tails(outer: Array, is_below: Array) -> tuple[Array, Array]:
    """Return the log tails below and above, given the one that leads away from the middle."""
    inner = log_complement(outer)
    return np.where(is_below, outer, inner), np.where(is_below, inner, outer)


class Laplace(_TwoSided):
    """The double exponential distribution."""

    name = "laplace"
    arguments = ("location", "scale")
    log_density = "-abs(x - location) / scale - log(2 * scale)"
    requires = "scale > 0"
    centre = "location"
    wider = ("location", "scale * x")
    concave_links = (("location", ""),)

    def from_score(self, score: Array, arguments: Arguments) -> Array:
        location, scale = arguments
        return location + scale * np.copysign(special.log_ndtr(-np.abs(score)) + _LOG_TWO, score)

    def log_tails(self, x: Array, arguments: Arguments) -> tuple[Array, Array]:
        location, scale = arguments
        return both_log_tails(-np.abs(x - location) / scale - _LOG_TWO, x < location)

    def fisher_steps(self, arguments: Arguments, steps: Arguments) -> list[Array]:
        return [step / arguments[1] for step in steps]


class SplitNormal(_TwoSided):
    """Two half normals of equal height, with the widths `below` and `above`."""

    name = "split_normal"
    arguments = ("mode", "below", "above")
    log_density = (
        "-0.5 * ((x - mode) / where(x < mode, below, above))**2"
        " - log(below + above) + 0.5 * log(2 / pi)"
    )
    requires = "below > 0 and above > 0"
    centre = "mode"
    wider = ("mode", "below * x", "above * x")
    concave_links = (("mode", ""),)
    quantile_cost = 80.0

    def from_score(self, score: Array, arguments: Arguments) -> Array:
        mode, below, above = arguments
        is_below = special.ndtr(score) < below / (below + above)
        sd, outward = np.where(is_below, below, above), np.where(is_below, -1.0, 1.0)
        log_tail = special.log_ndtr(-outward * score) - np.log(2 * sd / (below + above))
        return mode - outward * sd * special.ndtri_exp(log_tail)

    def log_tails(self, x: Array, arguments: Arguments) -> tuple[Array, Array]:
        mode, below, above = arguments
        sd = np.where(x < mode, below, above)
        outer = np.log(2 * sd / (below + above)) + special.log_ndtr(-np.abs(x - mode) / sd)
        return both_log_tails(np.minimum(outer, 0), x < mode)

    def fisher_steps(self, arguments: Arguments, steps: Arguments) -> list[Array]:
        _, below, above = arguments
        total, shift = below + above, _HALF_NORMAL_MEAN * steps[0]
        # What the spread within each half tells, then the choice of half, then the rest.
        return [
            np.sqrt(2 / (below * total)) * (steps[1] - shift / 2),
            np.sqrt(2 / (above * total)) * (steps[2] + shift / 2),
            np.sqrt(below * above)
            / total
            * ((steps[2] + shift) / above - (steps[1] - shift) / below),
            np.sqrt((1 - 3 / np.pi) / (below * above)) * steps[0],
        ]
