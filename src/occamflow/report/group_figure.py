"""Draws the probability of each model, and the winner's parameters, for each group of `by`."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from occamflow.arrays import Array
from occamflow.report.style import (
    BAND,
    COLOURS,
    WIDTH,
    StyledFigure,
    literal,
    logarithmic,
    printed_length,
    wrapped,
)
from occamflow.report.sweep_figures import MARKERS
from occamflow.report.winners import by_group, leading_parameters, of_winner, winners_of

_MOST_NAMED, _MOST_TICKS = 120, 48  # more groups than the first are sorted by their verdict
_MOST_DRAWN = 1000
_MOST_PARAMETERS = 3


def group_figure(grid: xr.Dataset) -> Figure:
    """Draw the groups along x: in their own order, or sorted by verdict if there are many."""
    view, key = by_group(grid), grid.attrs["by"]
    total, is_named = view.sizes[key], view.sizes[key] <= _MOST_NAMED
    shares = np.nan_to_num(view["probability"].values).sum(0)
    models = np.sort(np.argsort(-shares, kind="stable")[: len(COLOURS)])
    x = np.arange(1, total + 1)
    if not is_named:
        winners = winners_of(view)
        order = np.lexsort((-of_winner(view, "probability"), winners, winners < 0))
        kept = np.linspace(0, total - 1, min(total, _MOST_DRAWN)).round().astype(int)
        view, x = view.isel({key: order[kept]}), x[kept]
    parameters = leading_parameters(view, _MOST_PARAMETERS)

    figure = StyledFigure(figsize=(WIDTH, 2.8 + 1.3 * len(parameters)), layout="constrained")
    panels = figure.subplots(1 + len(parameters), sharex=True, squeeze=False)[:, 0]
    _probabilities(panels[0], view, x, models)
    for axes, parameter in zip(panels[1:], parameters, strict=True):
        _estimates(axes, view, x, models, parameter)
    if is_named:
        step = -(-total // _MOST_TICKS)
        labels = [literal(str(label), 16) for label in view[key].values[::step].tolist()]
        is_crowded = len(labels) * (max(map(printed_length, labels)) + 1) > 70
        panels[-1].set_xticks(x[::step], labels, rotation=90 * is_crowded, fontsize=7)
    note = ", in order of verdict" + (f" ({len(x):,} of {total:,} drawn)" if len(x) < total else "")
    panels[-1].set_xlabel(literal(key) + note * (not is_named))
    panels[-1].set_xlim(0.5, total + 0.5)
    figure.align_ylabels()
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    return figure


def _probabilities(axes: Axes, view: xr.Dataset, x: Array, models: Array) -> None:
    """Draw a stacked bar for each group. `models` indexes those that get a colour."""
    probability = view["probability"].values
    is_failed = np.isnan(probability[:, 0])
    layers = [
        (probability[:, model], literal(view["model"].values[model], 24), colour)
        for model, colour in zip(models, COLOURS, strict=False)
    ]
    if len(models) < probability.shape[1]:
        layers.append((1 - probability[:, models].sum(1), "other models", BAND))
    if is_failed.any():
        layers.append((1.0 * is_failed, "no result", "#e6e6e6"))
    edges = np.concatenate([[0.5], (x[1:] + x[:-1]) / 2, [x[-1] + 0.5]])
    below = np.zeros(len(x))
    for shares, label, colour in layers:
        above = below + np.nan_to_num(shares)
        axes.stairs(above, edges, baseline=below, fill=True, label=label, lw=0, color=colour)
        below = above
    if len(x) <= _MOST_NAMED:
        axes.vlines(edges, 0, 1, color="white", lw=min(24 / len(x), 2))
    axes.set(ylim=(0, 1), ylabel="probability")


def _estimates(axes: Axes, view: xr.Dataset, x: Array, models: Array, parameter: int) -> None:
    """Draw the winner's median and 95% interval of one parameter, in the winner's colour."""
    names = ("lower_95", "median", "upper_95")
    low, middle, high = (of_winner(view, name)[:, parameter] for name in names)
    winners, is_few = winners_of(view), len(x) <= _MOST_NAMED
    won_by = [*(winners == model for model in models), ~np.isin(winners, [*models, -1])]
    colours, markers = [*COLOURS[: len(models)], BAND], [*MARKERS[: len(models)], "o"]
    for is_won, colour, marker in zip(won_by, colours, markers, strict=True):
        axes.vlines(
            x[is_won], low[is_won], high[is_won], color=colour, lw=1 if is_few else 0.3, alpha=0.5
        )
        axes.plot(x[is_won], middle[is_won], marker, color=colour, ms=3 if is_few else 1)
    if np.nanmin(low) > 0 and np.nanmax(high) > 30 * np.nanmin(low):
        axes.set_yscale("log")
        logarithmic(axes.yaxis)
    axes.set_ylabel(wrapped(view["parameter"].values[parameter], 14))
