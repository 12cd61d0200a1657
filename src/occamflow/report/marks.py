"""Draws rows of the data on a panel: as points, error bars, limits or binned averages."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.path import Path

from occamflow.arrays import Array
from occamflow.report.observed import ObservedColumn
from occamflow.report.style import BAND, COLOURS

_MOST_ERROR_BARS, _MOST_DARK_BARS, _MOST_COUNTED = 300, 60, 30
_ROWS_IN_A_BIN, _MOST_BINS = 15, 12

# A bar at the limit, with an arrow that points to where the truth lies. This one points up.
_ARROW = np.array([(-0.3, 0), (0.3, 0), (0, 0), (0, 1), (-0.25, 0.6), (0, 1), (0.25, 0.6)])
_STROKES = [Path.MOVETO, Path.LINETO] * 2 + [Path.MOVETO, Path.LINETO, Path.LINETO]
_LIMITS = {-1: "upper limit", 1: "lower limit"}


def draw_rows(
    axes: Axes,
    observed: ObservedColumn,
    x: Array,
    y: Array,
    colour: str,
    label: str | None = None,
    chosen: Array | None = None,
    is_residual: bool = False,
    has_errors: bool = True,
) -> None:
    """Draw the rows that the mask `chosen` marks, by default all.

    `x` and `y` have a value for each of the column's drawn rows.
    """
    chosen = np.ones(len(x), bool) if chosen is None else chosen
    crowd = min(len(x), len(COLOURS) * chosen.sum())  # no panel holds more groups than colours
    size = 3.5 if crowd < 60 else 2.5 if crowd < 500 else 1.2
    if observed.is_binary and chosen.sum() >= 3 * _ROWS_IN_A_BIN:
        if not is_residual:
            axes.plot(x[chosen], y[chosen], "|", color=BAND, ms=4, mew=0.4)
        _draw_averages(axes, x[chosen], y[chosen], colour, label and f"{label}, in bins")
        return
    is_exact = chosen & (observed.limits == 0)
    if has_errors and observed.error_bars is not None and len(x) <= _MOST_ERROR_BARS:
        middles, (below, above) = y[is_exact], observed.error_bars[:, is_exact]
        # Long bars that stand close together would hide the curves.
        opacity = 1 if crowd < _MOST_DARK_BARS or observed.errors is not None else 0.25
        axes.vlines(
            x[is_exact], middles - below, middles + above, color=colour, lw=0.5, alpha=opacity
        )
    plain, stray = is_exact & ~observed.is_stray, is_exact & observed.is_stray
    axes.plot(x[plain], y[plain], "o", color=colour, ms=size, mew=0, label=label)
    # Among several groups, these entries of the legend would come once for each.
    has_legend_entries = label == "data"
    if stray.any():
        entry = "probably background" if has_legend_entries else None
        axes.plot(
            x[stray], y[stray], "o", color=colour, mfc="white", ms=size + 0.5, mew=0.7, label=entry
        )
    for side, name in _LIMITS.items():
        if (is_limit := chosen & (observed.limits == side)).any():
            arrow = Path(_ARROW * [1, side], _STROKES)
            style: dict[str, Any] = {
                "marker": arrow,
                "ms": 6 + 3 * size,
                "mew": 0.6,
                "fillstyle": "none",
            }
            axes.plot(
                x[is_limit],
                y[is_limit],
                ls="",
                color=colour,
                label=name if has_legend_entries else None,
                **style,
            )
            axes.set_ymargin(0.12)
            _count_overlaps(axes, x[is_limit], y[is_limit], colour, side)


def _count_overlaps(axes: Axes, x: Array, y: Array, colour: str, side: int) -> None:
    """Write a count beside each arrow that stands for several limits, as at the end of a test."""
    places, counts = np.unique(np.column_stack([x, y]), axis=0, return_counts=True)
    if (counts > 1).sum() <= _MOST_COUNTED:
        style: dict[str, Any] = {"textcoords": "offset points", "size": 7, "va": "center"}
        for place, count in zip(places[counts > 1], counts[counts > 1], strict=True):
            axes.annotate(f"×{count}", place, (4, 5 * side), color=colour, **style)


def _draw_averages(axes: Axes, x: Array, y: Array, colour: str, label: str | None) -> None:
    """Draw the means of 0-or-1 outcomes in bins of x, with their standard errors.

    Such outcomes show nothing singly. Rows of equal x stay in one bin.
    """
    count = min(len(x) // _ROWS_IN_A_BIN, _MOST_BINS)
    edges = np.quantile(x, np.linspace(0, 1, count + 1)[1:-1])
    bins = np.unique(np.searchsorted(edges, x), return_inverse=True)[1]
    sizes = np.bincount(bins)
    middles, means, squares = (np.bincount(bins, values) / sizes for values in (x, y, y**2))
    errors = np.sqrt(np.maximum(squares - means**2, 0) / sizes)
    axes.vlines(middles, means - errors, means + errors, color=colour, lw=0.6)
    axes.plot(middles, means, "o", color=colour, ms=3.5, mew=0, label=label)
