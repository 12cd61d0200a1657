"""The width of a prior at which another model takes the lead."""

from typing import NamedTuple

import numpy as np

from occamflow.arrays import Array
from occamflow.checks.widths import AS_WRITTEN, WIDTHS
from occamflow.store.checks import CONFIRMED, EXTRAPOLATED, UNCONFIRMED

DIRECTIONS = ("narrower", "wider")

_FARTHEST = 1e6
_LEAST_SLOPE = 0.5  # of ln odds against ln width; each parameter's Occam factor brings 1
_TIE = 1e-6


class Crossing(NamedTuple):
    width: float = np.nan
    rival: int = 0
    status: str = ""


def nearest_crossing(log_odds: Array, errors: Array, is_sound: Array, direction: str) -> Crossing:
    """The arguments are by rival and width. The odds are those of the leader against the rival."""
    outwards = slice(AS_WRITTEN, None, 1 if direction == "wider" else -1)
    flips = [
        flip._replace(rival=rival)
        for rival, parts in enumerate(zip(log_odds, errors, is_sound, strict=True))
        if (flip := _flip(np.log(WIDTHS[outwards]), *(part[outwards] for part in parts)))
    ]
    # What is certain comes before what is nearer.
    return min(
        flips, key=lambda f: (f.status != CONFIRMED, abs(np.log(f.width))), default=Crossing()
    )


def _flip(x: Array, odds: Array, errors: Array, is_sound: Array) -> Crossing | None:
    x, odds, errors, is_sound = (part[np.isfinite(odds)] for part in (x, odds, errors, is_sound))
    # Odds that only approach 1, as where a narrow prior makes two models the same, are no flip.
    is_lost = odds < -2 * errors - _TIE
    if not is_lost.any():
        return _extrapolated(x, odds, is_sound)
    lost = int(is_lost.argmax())
    before = int(np.flatnonzero(odds[:lost] >= 0).max(initial=0))
    near = slice(max(before - 1, 0), before + 3)
    curve = np.polynomial.Polynomial.fit(x[near], odds[near], len(x[near]) - 1)
    fine = np.linspace(x[before], x[before + 1], 201)
    crossing = fine[int(np.argmax(np.append(curve(fine[:-1]) < 0, True)))]
    status = CONFIRMED if is_sound[[before, before + 1, lost]].all() else UNCONFIRMED
    return Crossing(float(np.exp(crossing)), status=status)


def _extrapolated(x: Array, odds: Array, is_sound: Array) -> Crossing | None:
    """Past the widest prior, if the odds have settled into the Occam factor's straight line."""
    if len(x) < 7 or x[-1] < np.log(WIDTHS[-1]) or not is_sound[-7:].all():
        return None
    earlier, last = np.diff(odds[-7::3]) / np.diff(x[-7::3])
    if last > -_LEAST_SLOPE or abs(last - earlier) > 0.1 * abs(last):
        return None
    crossing = x[-1] - odds[-1] / last
    return Crossing(np.exp(crossing), status=EXTRAPOLATED) if crossing < np.log(_FARTHEST) else None
