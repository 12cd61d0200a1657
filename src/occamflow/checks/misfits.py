"""Tests of whether residual scores are independent and standard normal.

Scores have the shape (draws, rows). Each test returns a p-value for each posterior draw: the chance
that data replicated from that draw would do worse.
"""

import numpy as np
from scipy import special

from occamflow.arrays import Array

GROSSLY_SMALL = 0.5  # scatter over the model's; error bars that are merely cautious still fit
_FEWEST_ROWS = 10  # for a pattern. Fewer are often typed in, all alike or exactly on the curve
_MOST_SPREADS = 16
# Of the second and third Legendre terms, once the scores' own mean and sd are taken out.
_SHAPE_VARIANCES = (0.240, 0.967)


def too_much_scatter(scores: Array) -> Array:
    """Test whether the sum of squares is too large for a chi-square distribution."""
    return special.chdtrc(scores.shape[1], _squares(scores))


def too_little_scatter(scores: Array) -> Array:
    """Test whether the sum of squares is too small for a chi-square distribution."""
    if scores.shape[1] < _FEWEST_ROWS:
        return np.ones(len(scores))
    return special.chdtr(scores.shape[1], _squares(scores))


def outlier(scores: Array) -> Array:
    """Test the largest score, with Bonferroni's correction for the number of rows."""
    return np.minimum(2 * scores.shape[1] * special.ndtr(-np.abs(scores).max(1)), 1)


def shape(scores: Array) -> Array:
    """Test the tails and the skewness by Neyman's smooth test, which rounded data do not upset."""
    if scores.shape[1] < _FEWEST_ROWS:
        return np.ones(len(scores))
    u = _uniform(_with_unit_scatter(scores - scores.mean(1, keepdims=True)))
    terms = np.column_stack(
        [_second_legendre(u).mean(1), (np.sqrt(7) / 2 * u * (5 * u * u - 3)).mean(1)]
    )
    return special.chdtrc(2, scores.shape[1] * (terms**2 / _SHAPE_VARIANCES).sum(1))


def offset(scores: Array) -> Array:
    """Test whether the mean of the scores is zero."""
    return _explained_by_bins(scores, [1])


def trend(ordered: Array) -> Array:
    """Test whether runs of neighbours lie to one side, on any scale from half the rows to pairs."""
    return _explained_by_bins(ordered, _doublings(ordered.shape[1] // 2))


def changing_spread(ordered: Array) -> Array:
    """Test whether the size of the scores differs between runs of neighbours."""
    sizes = _second_legendre(_uniform(_with_unit_scatter(ordered)))
    sizes -= sizes.mean(1, keepdims=True)
    counts = _doublings(min(ordered.shape[1] // _FEWEST_ROWS, _MOST_SPREADS))
    return _worst([special.chdtrc(bins, _binned(sizes, bins)) for bins in counts], len(ordered))


def _explained_by_bins(ordered: Array, counts: list[int]) -> Array:
    """Apply the F test to the means of each number of bins, and return the corrected worst.

    Unlike a chi-square test, it does not respond to the overall size of the scatter.
    """
    draws, rows = ordered.shape
    total = np.maximum(_squares(ordered), GROSSLY_SMALL**2 * rows)
    chances = [
        special.betainc(
            (rows - bins) / 2, bins / 2, np.maximum(1 - _binned(ordered, bins) / total, 0)
        )
        for bins in (counts if rows >= _FEWEST_ROWS else ())
    ]
    return _worst(chances, draws)


def _doublings(most: int) -> list[int]:
    """Return 2, 4, 8 and so on, up to `most`."""
    return [2**power for power in range(1, most.bit_length())]


def _worst(chances: list[Array], draws: int) -> Array:
    """Return the least of several p-values, with Bonferroni's correction."""
    return np.minimum(len(chances) * np.min(chances, axis=0), 1) if chances else np.ones(draws)


def _binned(ordered: Array, bins: int) -> Array:
    """Return the part of the sum of squares that the means of equal bins explain."""
    edges = np.arange(bins + 1) * ordered.shape[1] // bins
    return _squares(np.add.reduceat(ordered, edges[:-1], axis=1) / np.sqrt(np.diff(edges)))


def _squares(scores: Array) -> Array:
    return np.einsum("dr,dr->d", scores, scores)


def _with_unit_scatter(scores: Array) -> Array:
    return scores / (np.sqrt(_squares(scores) / scores.shape[1])[:, None] + 1e-300)


def _second_legendre(uniform: Array) -> Array:
    """Return the second Legendre polynomial, scaled to mean 0 and variance 1."""
    return np.sqrt(5) / 2 * (3 * uniform * uniform - 1)


def _uniform(scores: Array) -> Array:
    """Map standard normal scores to uniform values between -1 and 1."""
    return special.erf(scores / np.sqrt(2))
