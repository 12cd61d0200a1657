"""Ways in which scores can fail to be independent and standard normal.

Each test gives, for each posterior draw, the chance that data replicated from it do worse.
Scores are (draws, rows).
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
    return special.chdtrc(scores.shape[1], _squares(scores))


def too_little_scatter(scores: Array) -> Array:
    if scores.shape[1] < _FEWEST_ROWS:
        return np.ones(len(scores))
    return special.chdtr(scores.shape[1], _squares(scores))


def outlier(scores: Array) -> Array:
    return np.minimum(2 * scores.shape[1] * special.ndtr(-np.abs(scores).max(1)), 1)


def shape(scores: Array) -> Array:
    """Neyman's smooth test, for tails and skewness. Rounded data do not upset it."""
    if scores.shape[1] < _FEWEST_ROWS:
        return np.ones(len(scores))
    u = _uniform(_standard(scores - scores.mean(1, keepdims=True)))
    terms = np.column_stack([_size(u).mean(1), (np.sqrt(7) / 2 * u * (5 * u * u - 3)).mean(1)])
    return special.chdtrc(2, scores.shape[1] * (terms**2 / _SHAPE_VARIANCES).sum(1))


def offset(scores: Array) -> Array:
    return _explained_by_bins(scores, [1])


def trend(ordered: Array) -> Array:
    """Whether runs of neighbours lie to one side, on any scale from half the rows to pairs."""
    return _explained_by_bins(ordered, _doublings(ordered.shape[1] // 2))


def changing_spread(ordered: Array) -> Array:
    sizes = _size(_uniform(_standard(ordered)))
    sizes -= sizes.mean(1, keepdims=True)
    counts = _doublings(min(ordered.shape[1] // _FEWEST_ROWS, _MOST_SPREADS))
    return _worst([special.chdtrc(bins, _binned(sizes, bins)) for bins in counts], len(ordered))


def _explained_by_bins(ordered: Array, counts: list[int]) -> Array:
    """Fisher's test, which leaves the size of the scatter to others."""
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
    return [2**power for power in range(1, most.bit_length())]


def _worst(chances: list[Array], draws: int) -> Array:
    return np.minimum(len(chances) * np.min(chances, axis=0), 1) if chances else np.ones(draws)


def _binned(ordered: Array, bins: int) -> Array:
    """The part of the sum of squares that the bins' means hold."""
    edges = np.arange(bins + 1) * ordered.shape[1] // bins
    return _squares(np.add.reduceat(ordered, edges[:-1], axis=1) / np.sqrt(np.diff(edges)))


def _squares(scores: Array) -> Array:
    return np.einsum("dr,dr->d", scores, scores)


def _standard(scores: Array) -> Array:
    return scores / (np.sqrt(_squares(scores) / scores.shape[1])[:, None] + 1e-300)


def _size(uniform: Array) -> Array:
    """The second Legendre polynomial, with mean 0 and variance 1."""
    return np.sqrt(5) / 2 * (3 * uniform * uniform - 1)


def _uniform(scores: Array) -> Array:
    """From -1 to 1."""
    return special.erf(scores / np.sqrt(2))
