"""Estimates without a model the share of a censored sample that exceeds each value."""

import numpy as np

from occamflow.arrays import Array

_MOST_ROUNDS, _SETTLED = 2000, 1e-7


def survival_steps(values: Array, limits: Array) -> tuple[Array, Array]:
    """Return the distinct values, and the estimated share above each.

    `limits` is 1 where the truth is at least the value, and -1 where it is at most that. This is
    Kaplan and Meier's estimate. Upper limits are shared out over the values below them in
    proportion to the estimate, until it settles (Turnbull 1974).
    """
    distinct, places = np.unique(values, return_inverse=True)
    # The first place is for whatever lies below all the values.
    places = places + (limits >= 0)
    at_most, exact, at_least = (
        np.bincount(places[limits == side], minlength=len(distinct) + 1) for side in (-1, 0, 1)
    )
    ended, surviving = (exact + at_most).astype(float), np.zeros(len(exact))
    for _ in range(_MOST_ROUNDS):
        at_risk = np.cumsum((ended + at_least)[::-1])[::-1]
        before, surviving = surviving, np.cumprod(1 - ended / np.maximum(at_risk, 1e-300))
        if np.abs(surviving - before).max() < _SETTLED:
            break
        claims = at_most / np.maximum(1 - surviving, 1e-300)
        ended = exact - np.diff(surviving, prepend=1) * np.cumsum(claims[::-1])[::-1]
    return distinct, surviving[1:]
