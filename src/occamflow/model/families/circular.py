"""The distribution of an angle."""

from functools import cache
from typing import Any

import numpy as np
from scipy import special

from occamflow.arrays import Array
from occamflow.model.families.base import Arguments, Family
from occamflow.model.families.two_sided import both_log_tails
from occamflow.model.special import bessel_ratio

_NODES = 24  # of the Gauss-Legendre rule for a tail
_DEPTH = 36.0  # a tail is followed until the log density has fallen this far
_MOST_STEPS = 60
_LAST_STEP = 1e-8  # of Newton's method, after which the error is about its square


class VonMises(Family):
    """The von Mises distribution of an angle in radians.

    The density repeats, so that data may be given on any turn of the circle. Draws and tails are
    those of the turn that has the centre in its middle.
    """

    name = "von_mises"
    arguments = ("centre", "concentration")
    log_density = (
        "-2 * concentration * sin((x - centre) / 2)**2 - log_i0e(concentration) - log(2 * pi)"
    )
    requires = "concentration >= 0"
    centre = "centre"
    wider = ("centre", "concentration / x**2")
    period = 2 * np.pi
    quantile_cost = 3000.0

    def support(self, arguments: Arguments) -> tuple[Any, Any]:
        return arguments[0] - np.pi, arguments[0] + np.pi

    def from_score(self, score: Array, arguments: Arguments) -> Array:
        centre, concentration = arguments
        log_tail = special.log_ndtr(-np.abs(score))
        # Were sin(angle / 2) a truncated normal, the angle would be a little too small. The tail
        # is convex, so from there Newton's method closes in from one side.
        reach = np.sqrt(2 * np.maximum(concentration, 1e-8))
        beyond = special.erfc(reach) + 2 * np.exp(log_tail) * special.erf(reach)
        sine = special.erfcinv(np.maximum(beyond, np.finfo(float).tiny)) / reach
        angle = 2 * np.arcsin(np.clip(sine, 0, 1))
        for _ in range(_MOST_STEPS):
            wanted = np.exp(log_tail - _log_density(angle, concentration))
            step = _tail_over_density(angle, concentration) - wanted
            angle = np.clip(angle + step, 0, np.pi)
            if not np.any(np.abs(step) * np.maximum(reach, 1) > _LAST_STEP):
                break
        return centre + np.copysign(angle, score)

    def tails(self, x: Array, arguments: Arguments) -> tuple[Array, Array]:
        below, above = self.log_tails(x, arguments)
        return np.exp(below), np.exp(above)

    @np.errstate(divide="ignore")
    def log_tails(self, x: Array, arguments: Arguments) -> tuple[Array, Array]:
        centre, concentration = arguments
        angle = np.minimum(np.abs(x - centre), np.pi)
        ratio = _tail_over_density(angle, concentration)
        return both_log_tails(_log_density(angle, concentration) + np.log(ratio), x < centre)

    def fisher_steps(self, arguments: Arguments, steps: Arguments) -> list[Array]:
        concentration = np.maximum(arguments[1], 1e-8)
        cosine = bessel_ratio(concentration)
        variance = np.where(
            concentration < 1e4, 1 - cosine / concentration - cosine**2, 0.5 / concentration**2
        )
        return [np.sqrt(concentration * cosine) * steps[0], np.sqrt(variance) * steps[1]]


def _log_density(angle: Array, concentration: Array) -> Array:
    normaliser = 2 * np.pi * special.i0e(concentration)
    return -2 * concentration * np.sin(angle / 2) ** 2 - np.log(normaliser)


def _tail_over_density(angle: Array, concentration: Array) -> Array:
    """Return the probability between this angle from the centre and π, over the density there."""
    start = np.sin(angle / 2) ** 2
    end = np.minimum(start + _DEPTH / 2 / np.maximum(concentration, 1), 1)
    length = np.maximum(2 * np.arcsin(np.sqrt(end)) - angle, 0)
    total = np.zeros(np.shape(length))
    for node, weight in zip(*_legendre_rule(), strict=True):
        rise = np.sin((angle + node * length) / 2) ** 2 - start
        total += weight * np.exp(-2 * concentration * rise)
    return length * total


@cache
def _legendre_rule() -> tuple[Array, Array]:
    """Return the nodes and weights on (0, 1). Finding them imports scipy.linalg, so it waits."""
    return special.roots_sh_legendre(_NODES)
