"""Draws how often the model that made the data is recognised."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from occamflow.report.style import BAND, COLOURS, INK, LINES, WIDTH, StyledFigure, literal
from occamflow.report.sweep_figures import MARKERS, number_axis
from occamflow.report.sweep_views import along, finds_truth, keys_of, shown_value
from occamflow.study.sweep import REFERENCE, SEED

_MOST_PANELS = 4
_MOST_NAMED = 20
_MOST_NUMBERED = 8


def truth_figure(grid: xr.Dataset) -> Figure:
    """Draw how often the evidence, BIC and AIC put the true model first.

    The x axis is the swept constant with the most values. Some values of the next get a panel each.
    """
    constants = [key for key in keys_of(grid) if key not in (SEED, REFERENCE)]
    shown = sorted(constants, key=lambda key: -grid.sizes[key])[:2]
    view, notes = along(grid, shown)
    successes = (
        xr.Dataset(finds_truth(view)).sortby(shown) if shown else xr.Dataset(finds_truth(view))
    )
    successes = successes if SEED in successes.dims else successes.expand_dims(SEED)
    panels = [("", successes)]
    if len(shown) == 2:
        key, size = shown[1], successes.sizes[shown[1]]
        places = np.linspace(0, size - 1, min(size, _MOST_PANELS)).round().astype(int)
        panels = [
            (f"{key} = {shown_value(successes[key].values[place])}", successes.isel({key: place}))
            for place in places
        ]

    figure = StyledFigure(figsize=(WIDTH, 3.4), layout="constrained")
    row = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
    for axes, (title, panel) in zip(row, panels, strict=True):
        for index, (name, is_found) in enumerate(panel.items()):
            share = is_found.mean(SEED)
            error = np.sqrt(share * (1 - share) / is_found.count(SEED))
            x = panel[shown[0]].values if shown else index
            look: dict[str, Any] = {"ls": LINES[index], "marker": MARKERS[index], "ms": 3}
            axes.errorbar(x, share, error, color=COLOURS[index], label=name, elinewidth=0.7, **look)
        if shown:
            number_axis(axes, shown[0], panel[shown[0]].values)
        else:
            axes.set(xticks=[], xlim=(-1, 3))
        axes.set_title(literal(title, 24))
    row[0].set(
        ylabel=f"share in which {literal(grid.attrs['true_model'], 24)} is first", ylim=(0, 1.03)
    )
    notes.append(f"{successes.sizes[SEED]:,} seed{'s' * (successes.sizes[SEED] > 1)} at each point")
    handles = row[0].get_legend_handles_labels()
    figure.legend(
        *handles, loc="outside lower center", ncols=3, title=literal("; ".join(notes), 100)
    )
    return figure


def recovery_figure(grid: xr.Dataset) -> Figure:
    """Draw the confusion matrix, and beside it the calibration of the probabilities if known."""
    has_calibration = "stated" in grid
    figure = StyledFigure(figsize=(WIDTH, 3.6 if has_calibration else 4.6), layout="constrained")
    panels = figure.subplots(1, 1 + has_calibration, squeeze=False)[0]
    _confusion(figure, panels[0], grid)
    if has_calibration:
        axes = panels[1]
        axes.plot([0, 1], [0, 1], color=BAND, lw=0.8)
        parts = (grid[name].values for name in ("stated", "observed", "observed_error"))
        axes.errorbar(*parts, fmt="o", color=COLOURS[0], elinewidth=0.8)
        axes.set(xlabel="stated probability", ylabel="share that were true", aspect="equal")
        axes.set(xlim=(-0.04, 1.04), ylim=(-0.04, 1.04), title="calibration")
    return figure


def _confusion(figure: Figure, axes: Axes, grid: xr.Dataset) -> None:
    """Draw how often each model wins on the data simulated from each."""
    shares, names = grid["confusion"].values, grid["model"].values
    image = axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, interpolation="nearest")
    ticks = range(0, len(names), -(-len(names) // _MOST_NAMED))
    labels = [literal(names[tick], 16) for tick in ticks]
    axes.set_xticks(ticks, labels, rotation=50, ha="right", rotation_mode="anchor")
    axes.set_yticks(ticks, labels)
    axes.set(xlabel="most probable model", ylabel="true model")
    axes.set_title(
        f"{grid.sizes['replicate']:,} simulated from each {grid.attrs['simulated_from']}"
    )
    if len(names) > _MOST_NUMBERED:
        figure.colorbar(image, shrink=0.6, label="share of data sets")
        return
    for (row, column), share in np.ndenumerate(shares):
        if share > 0:
            colour = "white" if share > 0.6 else INK
            axes.text(column, row, f"{share:.0%}", ha="center", va="center", size=7, color=colour)
