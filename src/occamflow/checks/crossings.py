"""Finds the width of a prior at which another model takes the lead."""

from typing import NamedTuple

import numpy as np

from occamflow.arrays import Array
from occamflow.checks.widths import AS_WRITTEN, WIDTHS
from occamflow.store.checks import CONFIRMED, EXTRAPOLATED, UNCONFIRMED

DIRECTIONS = ("narrower", "wider")

_FARTHEST = 1e6  # the greatest width to which a crossing is extrapolated
_LEAST_SLOPE = 0.5  # of ln odds against ln width; each parameter's Occam factor brings 1
_TIE = 1e-6


class Crossing(NamedTuple):
    """The width at which the odds against a rival cross 1. An empty status means they never do."""

    width: float = np.nan
    rival: int = 0
    status: str = ""


def nearest_crossing(log_odds: Array, errors: Array, is_sound: Array, direction: str) -> Crossing:
    """Return the first crossing on the way from the written width, "narrower" or "wider".

    The arrays have the shape (rivals, widths), and the odds are those of the leader against each
    rival.
    """
    outwards = slice(AS_WRITTEN, None, 1 if direction == "wider" else -1)
    crossings = [
        crossing._replace(rival=rival)
        for rival, parts in enumerate(zip(log_odds, errors, is_sound, strict=True))
        if (crossing := _crossing_of(np.log(WIDTHS[outwards]), *(part[outwards] for part in parts)))
    ]
    # What is certain comes before what is nearer.
    return min(
        crossings,
        key=lambda candidate: (candidate.status != CONFIRMED, abs(np.log(candidate.width))),
        default=Crossing(),
    )


def _crossing_of(log_widths: Array, odds: Array, errors: Array, is_sound: Array) -> Crossing | None:
    """Return where one rival's odds cross 1, by interpolating through the nearest widths."""
    log_widths, odds, errors, is_sound = (
        part[np.isfinite(odds)] for part in (log_widths, odds, errors, is_sound)
    )
    # Odds that only approach 1, as where a narrow prior makes two models the same, do not cross.
    is_lost = odds < -2 * errors - _TIE
    if not is_lost.any():
        return _extrapolated(log_widths, odds, is_sound)
    lost = int(is_lost.argmax())
    before = int(np.flatnonzero(odds[:lost] >= 0).max(initial=0))
    near = slice(max(before - 1, 0), before + 3)
    curve = np.polynomial.Polynomial.fit(log_widths[near], odds[near], len(log_widths[near]) - 1)
    fine = np.linspace(log_widths[before], log_widths[before + 1], 201)
    log_width = fine[int(np.argmax(np.append(curve(fine[:-1]) < 0, True)))]
    status = CONFIRMED if is_sound[[before, before + 1, lost]].all() else UNCONFIRMED
    return Crossing(float(np.exp(log_width)), status=status)


def _extrapolated(log_widths: Array, odds: Array, is_sound: Array) -> Crossing | None:
    """Return a crossing beyond the widest prior, if the odds follow the Occam factor's line.

    The slope of the log odds must be the same over each of the last two decades of width.
    """
    if len(log_widths) < 7 or log_widths[-1] < np.log(WIDTHS[-1]) or not is_sound[-7:].all():
        return None
    earlier, last = np.diff(odds[-7::3]) / np.diff(log_widths[-7::3])
    if last > -_LEAST_SLOPE or abs(last - earlier) > 0.1 * abs(last):
        return None
    log_width = log_widths[-1] - odds[-1] / last
    return (
        Crossing(np.exp(log_width), status=EXTRAPOLATED) if log_width < np.log(_FARTHEST) else None
    )
