"""The data with fitted curves and residuals."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from occamflow.arrays import Array
from occamflow.report.style import BAND, COLOURS, INK, LINES, Stack, literal, logarithmic
from occamflow.store.bands import is_logarithmic
from occamflow.store.layout import Results

_SHOWN_MODELS = 3
_MOST_ERROR_BARS = 300


def fit_figure(
    results: Results, curves: Sequence[str] = (), residuals: Sequence[str] = ()
) -> Figure:
    """By default both are those of the most probable models."""
    name = results.observed[0]
    data, band = results.data_of(name), results.prediction_of(name)
    if not data.sizes["row"]:
        return Stack.of_text("There are no data.")
    possible = set(results.possible())
    leading = [name for name in results.ranked() if name in possible][:_SHOWN_MODELS]
    curves, residuals = curves or leading, residuals or leading
    figure = Stack([2.5] + [0.7] * len(residuals), above=0.55)
    top, *lower = figure.panels
    colours = dict(zip(dict.fromkeys([*curves, *residuals]), COLOURS * 2, strict=False))

    observed = data[name]
    fitted = results.fit_of(leading[0], "fitted", name)
    rows = fitted["row"].values
    y = observed.values[rows]
    x = places = rows + 1.0
    label = "row"
    if (
        band.sizes["column"] == 1
        and band["column"].item() in data
        and data[band["column"].item()].dtype.kind == "f"
    ):
        column = data[band["column"].item()]
        x, places, label = column.values[rows], band["at"].values[0], column.attrs["long_name"]
        if is_logarithmic(column.values):
            top.set_xscale("log")
    order = np.argsort(places)

    _points(top, x, y, fitted["error"].values if "error" in fitted else None, INK, "data")
    for name, line in zip(curves, LINES, strict=False):
        mean = results.fit_of(name, "prediction", str(observed.name))["mean"].values
        style = line if len(places) > 1 else "x"
        top.plot(places[order], mean[order], style, color=colours[name], label=literal(name, 24))
    low, high = band["quantiles"].sel(level=[0.025, 0.975]).values[:, order]
    average = "95% band" + ", all models" * (len(possible) > 1)
    top.fill_between(places[order], low, high, color=BAND, alpha=0.45, lw=0, label=average)
    top.set_ylabel(literal(observed.attrs["long_name"]))
    figure.key(3)

    for axes, name in zip(lower, residuals, strict=True):
        axes.axhline(0, color=BAND, lw=0.7)
        _points(
            axes,
            x,
            y - results.fit_of(name, "fitted", str(observed.name))["fitted"].values,
            None,
            colours[name],
        )
        axes.set_title(literal(name), loc="right", y=1, pad=2)
        axes.set_ylabel("residual")
        axes.set_ymargin(0.12)
    thinned = f" ({len(rows):,} of {observed.size:,} rows shown)" * (len(rows) < observed.size)
    lower[-1].set_xlabel(literal(label) + thinned)
    if top.get_xscale() == "log":
        logarithmic(lower[-1].xaxis)
    else:
        lower[-1].locator_params(axis="x", nbins=7, integer=label == "row", min_n_ticks=1)
    return figure


def _points(
    axes: Axes, x: Array, y: Array, errors: Array | None, colour: str, label: str | None = None
) -> None:
    size = 3.5 if len(x) < 60 else 2.5 if len(x) < 500 else 1.2
    if errors is not None and len(x) <= _MOST_ERROR_BARS:
        axes.vlines(x, y - errors, y + errors, color=colour, lw=0.5)
    axes.plot(x, y, "o", color=colour, markersize=size, markeredgewidth=0, label=label)
