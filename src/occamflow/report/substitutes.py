"""Terms that stand in for each other: each is in doubt, but one of them is needed."""

from collections.abc import Iterator

import numpy as np

from occamflow.arrays import Array

_SURE = 0.95
_SIGMAS = 4  # by which a term must be commoner in the draws that lack the others
_MOST_OF_INDEPENDENT = 0.25  # of the probability that unrelated terms would all be out


def substitutes(included: Array) -> Iterator[tuple[list[int], float]]:
    """From draws of which terms are in, the places of each such set and P(at least one is in)."""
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
    """Add, in turn, the term that gains most from the absence of those so far."""
    places, lacking = [first], included[~included[:, first]]
    while len(lacking) > 0.01 * len(included):
        gains = lacking.mean(0) - shares
        is_clear = gains > _SIGMAS * np.sqrt(shares * (1 - shares) / len(lacking))
        if not (is_clear & is_free).any():
            break
        places.append(int(np.where(is_clear & is_free, gains, 0).argmax()))
        lacking = lacking[~lacking[:, places[-1]]]
    return places
