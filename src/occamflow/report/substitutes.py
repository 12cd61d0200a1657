"""Finds terms that stand in for each other: each is in doubt, but one of them is needed."""

from collections.abc import Iterator

import numpy as np

from occamflow.arrays import Array

_SURE = 0.95
_SIGMAS = 4  # by which a term must be commoner in the draws that lack the others
_MOST_OF_INDEPENDENT = 0.25  # of the probability that unrelated terms would all be out


def substitutes(included: Array) -> Iterator[tuple[list[int], float]]:
    """Yield the indices of each such set of terms, and the probability that any of them is in.

    `included` has the shape (draws, terms), and says which terms each posterior draw has.
    """
    shares = included.mean(0)
    is_free = (shares > 1 - _SURE) & (shares < _SURE)
    for first in np.argsort(-shares, kind="stable").tolist():
        if is_free[first]:
            places = _grown(first, included, shares, is_free)
            none = 1 - included[:, places].any(1).mean()
            if none < min(1 - _SURE, _MOST_OF_INDEPENDENT * np.prod(1 - shares[places])):
                is_free[places] = False
                yield places, float(1 - none)


def _grown(first: int, included: Array, shares: Array, is_free: Array) -> list[int]:
    """Grow a set from one term, adding in turn the term that gains most where the set is out."""
    places, lacking = [first], included[~included[:, first]]
    while len(lacking) > 0.01 * len(included):
        gains = lacking.mean(0) - shares
        is_clear = gains > _SIGMAS * np.sqrt(shares * (1 - shares) / len(lacking))
        if not (is_clear & is_free).any():
            break
        places.append(int(np.where(is_clear & is_free, gains, 0).argmax()))
        lacking = lacking[~lacking[:, places[-1]]]
    return places
