"""Draws from a conditional distribution that changes smoothly with what it is conditioned on.

Each draw needs a quantile of its own conditional, which costs one quadrature. But the draws are so
many that neighbours have nearly the same one. So it is integrated at a few knots, and the quantile
is interpolated between them. Every draw is checked at its own level. One whose quantile bends or
jumps between the knots, as it does from one mode to another, gets its own quadrature after all.
"""

from collections.abc import Callable

import numpy as np
from scipy import special

from occamflow.arrays import Array

_RUN = 51  # neighbouring draws that share three knots: their first, middle and last
_TOLERANCE = 0.02  # the error allowed in a draw, as a change in the normal score of its level
_MOST_UNEVEN = 3.0  # if one half of a run is so much longer than the other, it may span a valley

# From the indices of some draws, and levels of shape (draws, any), to their conditional quantiles.
Quantiles = Callable[[Array, Array], Array]


def conditional_draws(quantiles: Quantiles, given: Array, levels: Array) -> Array:
    """Return each draw's quantile at its level. `given` is the number that it is conditioned on."""
    draws = np.full(len(given), np.nan)
    left_over = len(given) % _RUN
    # Those that fill no run are taken from both tails, where interpolation is poorest anyway.
    runs = np.argsort(given)[left_over // 2 :][: len(given) - left_over].reshape(-1, _RUN)
    if len(runs):
        draws[runs] = _interpolated(quantiles, runs, given, levels)
    if len(rest := np.flatnonzero(np.isnan(draws))):
        draws[rest] = quantiles(rest, levels[rest, None])[:, 0]
    return draws


def _interpolated(quantiles: Quantiles, runs: Array, given: Array, levels: Array) -> Array:
    """Return the quantiles of the draws in `runs`, with NaN where interpolation is unsafe.

    They are linear between the knots. The parabola through all three gives the error.
    """
    knots = runs[:, [0, _RUN // 2, -1]]
    nudges = _TOLERANCE * np.array([-1, 0, 1])
    nudged = special.ndtr(special.ndtri(levels[runs])[..., None] + nudges)
    at_knots = quantiles(knots.ravel(), nudged.reshape(len(runs), -1).repeat(3, axis=0))
    at_knots = at_knots.reshape(len(runs), 3, _RUN, len(nudges))
    allowed = np.diff(at_knots).min((1, 3))

    x, (first, middle, last) = given[runs], given[knots].T[..., None]
    at_first, at_middle, at_last = at_knots[..., 1].swapaxes(0, 1)
    before, after = middle - first, last - middle
    with np.errstate(divide="ignore", invalid="ignore"):  # where knots coincide
        slope_before, slope_after = (at_middle - at_first) / before, (at_last - at_middle) / after
        draws = at_middle + (x - middle) * np.where(x < middle, slope_before, slope_after)
        # The largest error in the longer half, which is halfway along it.
        longer = np.maximum(before, after)
        error = np.abs(slope_after - slope_before) / (before + after) * longer**2 / 4
    is_even = longer < _MOST_UNEVEN * np.minimum(before, after)
    return np.where(is_even & (error < allowed), draws, np.nan)
