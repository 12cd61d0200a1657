"""Ways in which scores can fail to be independent and standard normal.

Each test gives, for each posterior draw, the chance that data replicated from it do worse.
Scores are (draws, rows).
"""

import numpy as np
from scipy import special

from occamflow.arrays import Array

GROSSLY_SMALL = 0.5  # scatter over the model's; error bars that are merely cautious still fit
_FEWEST_FOR_SHAPE = 10
_FEWEST_IN_A_SPREAD = 10
# Of the second and third Legendre terms, once the scores' own mean and sd are taken out.
_SHAPE_VARIANCES = (0.240, 0.967)


def too_much_scatter(scores: Array) -> Array:
    return special.chdtrc(scores.shape[1], _squares(scores))


def too_little_scatter(scores: Array) -> Array:
    if scores.shape[1] < _FEWEST_FOR_SHAPE:  # so few are often typed in, exactly on the curve
        return np.ones(len(scores))
    return special.chdtr(scores.shape[1], _squares(scores))


def outlier(scores: Array) -> Array:
    return np.minimum(2 * scores.shape[1] * special.ndtr(-np.abs(scores).max(1)), 1)


def shape(scores: Array) -> Array:
    """Neyman's smooth test, for tails and skewness. Rounded data do not upset it."""
    if scores.shape[1] < _FEWEST_FOR_SHAPE:
        return np.ones(len(scores))
    u = _uniform(_standard(scores - scores.mean(1, keepdims=True)))
    terms = np.column_stack([_size(u).mean(1), (np.sqrt(7) / 2 * u * (5 * u * u - 3)).mean(1)])
    return special.chdtrc(2, scores.shape[1] * (terms**2 / _SHAPE_VARIANCES).sum(1))


def offset(scores: Array) -> Array:
    return _in_bins(_tamed(scores), 1)


def trend(ordered: Array) -> Array:
    """Whether runs of neighbours lie to one side, on any scale from half the rows to pairs."""
    return _on_every_scale(_tamed(ordered), 2)


def changing_spread(ordered: Array) -> Array:
    sizes = _size(_uniform(_standard(ordered)))
    return _on_every_scale(sizes - sizes.mean(1, keepdims=True), _FEWEST_IN_A_SPREAD, 16)


def _on_every_scale(ordered: Array, fewest_rows: int, most_bins: float = np.inf) -> Array:
    count = int(np.log2(max(min(ordered.shape[1] // fewest_rows, most_bins), 1)))
    chances = [_in_bins(ordered, 2 << level) for level in range(count)]
    return np.minimum(count * np.min(chances, axis=0), 1) if count else np.ones(len(ordered))


def _in_bins(ordered: Array, bins: int) -> Array:
    edges = np.arange(bins + 1) * ordered.shape[1] // bins
    sums = np.add.reduceat(ordered, edges[:-1], axis=1)
    return special.chdtrc(bins, _squares(sums / np.sqrt(np.diff(edges))))


def _squares(scores: Array) -> Array:
    return np.einsum("dr,dr->d", scores, scores)


def _standard(scores: Array) -> Array:
    return scores / (np.sqrt(_squares(scores) / scores.shape[1])[:, None] + 1e-300)


def _tamed(scores: Array) -> Array:
    """In units of their own scatter, whose size is another test's finding."""
    variance = _squares(scores) / scores.shape[1]
    return scores / np.sqrt(np.maximum(variance, GROSSLY_SMALL**2))[:, None]


def _size(uniform: Array) -> Array:
    """The second Legendre polynomial, with mean 0 and variance 1."""
    return np.sqrt(5) / 2 * (3 * uniform * uniform - 1)


def _uniform(scores: Array) -> Array:
    """From -1 to 1."""
    return special.erf(scores / np.sqrt(2))
