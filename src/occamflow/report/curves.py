"""The data with fitted curves and residuals, and the best model's parameters."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from occamflow.arrays import Array
from occamflow.report.style import BAND, COLOURS, INK, LINES, WIDTH, literal
from occamflow.store.bands import is_logarithmic
from occamflow.store.layout import Results

_SHOWN_MODELS = 3
_SHOWN_PARAMETERS = 12
_MOST_ERROR_BARS = 300


def fit_figure(
    results: Results, curves: Sequence[str] = (), residuals: Sequence[str] = ()
) -> Figure:
    """By default both are those of the most probable models."""
    possible = results.possible()
    leading = [name for name in results.ranked() if name in possible][:_SHOWN_MODELS]
    curves, residuals = curves or leading, residuals or leading
    heights = [2.8] + [0.9] * len(residuals)
    figure = Figure(figsize=(WIDTH, 0.9 + sum(heights)), layout="constrained")
    top, *lower = figure.subplots(len(heights), sharex=True, height_ratios=heights)
    colours = dict(zip(dict.fromkeys([*curves, *residuals]), COLOURS, strict=False))

    data, band = results.data, results.prediction
    observed = data[data.attrs["observed"]]
    fitted = results.fit(leading[0], "fitted")
    rows = fitted["row"].values
    y = observed.values[rows]
    x = places = rows + 1.0
    label = "row"
    if band.sizes["column"] == 1:
        column = data[band["column"].item()]
        x, places, label = column.values[rows], band["at"].values[0], column.attrs["long_name"]
        top.set_xscale("log" if is_logarithmic(column.values) else "linear")
    order = np.argsort(places)

    _points(top, x, y, fitted["error"].values if "error" in fitted else None, INK, "data")
    for name, line in zip(curves, LINES, strict=False):
        mean = results.fit(name, "prediction")["mean"].values
        style = line if len(places) > 1 else "x"
        top.plot(places[order], mean[order], style, color=colours[name], label=literal(name, 24))
    low, high = band["quantiles"].sel(level=[0.025, 0.975]).values[:, order]
    average = "95% band" + ", all models" * (len(possible) > 1)
    top.fill_between(places[order], low, high, color=BAND, alpha=0.45, lw=0, label=average)
    top.set_ylabel(literal(observed.attrs["long_name"]))
    top.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3)

    for axes, name in zip(lower, residuals, strict=True):
        axes.axhline(0, color=BAND, lw=0.7)
        _points(axes, x, y - results.fit(name, "fitted")["fitted"].values, None, colours[name])
        axes.set_title(literal(name), loc="right", pad=2)
        axes.set_ylabel("residual")
    thinned = f" ({len(rows):,} of {observed.size:,} rows shown)" * (len(rows) < observed.size)
    lower[-1].set_xlabel(literal(label) + thinned)
    figure.align_ylabels()
    return figure


def _points(
    axes: Axes, x: Array, y: Array, errors: Array | None, colour: str, label: str | None = None
) -> None:
    size = 3.5 if len(x) < 60 else 2.5 if len(x) < 500 else 1.2
    if errors is not None and len(x) <= _MOST_ERROR_BARS:
        axes.vlines(x, y - errors, y + errors, color=colour, lw=0.5)
    axes.plot(x, y, "o", color=colour, markersize=size, markeredgewidth=0, label=label)


def posterior_figure(results: Results) -> Figure:
    """The marginal posteriors of the most probable model's parameters, such as its noise."""
    best = results.ranked()[0]
    posterior = results.fit(best, "posterior")
    draws = {str(name): part.values[0] for name, part in posterior.items() if part.ndim == 2}
    if not draws and "coefficient" in posterior:
        labels = (f"coefficient of {term}" for term in posterior["term"].values)
        draws = dict(zip(labels, posterior["coefficient"].values[0].T, strict=True))
    shown = list(draws)[:_SHOWN_PARAMETERS]
    columns = min(max(len(shown), 1), 3)
    rows = max(math.ceil(len(shown) / columns), 1)
    figure = Figure(figsize=(WIDTH, 1.2 + 1.5 * rows), layout="constrained")
    if not shown:
        figure.text(0.5, 0.5, f"{literal(best)} has no parameters", ha="center")
        return figure
    for place, name in enumerate(shown, start=1):
        axes = figure.add_subplot(rows, columns, place)
        _histogram(axes, draws[name])
        axes.set_xlabel(literal(name, 30))
    more = f", first {len(shown)} of {len(draws)}" * (len(shown) < len(draws))
    figure.supylabel(f"posterior, {literal(best, 16 + 10 * rows)}{more}", size="medium")
    return figure


def _histogram(axes: Axes, draws: Array) -> None:
    low, high = np.quantile(draws, [0.001, 0.999])
    if np.all(draws == np.round(draws)) and high - low <= 60:
        edges = np.arange(np.floor(low), np.ceil(high) + 2) - 0.5
    elif low > 0 and high > 100 * low:
        edges = np.geomspace(low, high, 41)
        axes.set_xscale("log")
    else:
        edges = np.unique(np.linspace(low, high + 1e-14 * abs(high), 41))
    axes.stairs(np.histogram(draws, edges)[0], edges, fill=True, color=COLOURS[0])
    if axes.get_xscale() == "linear":
        axes.locator_params(axis="x", nbins=4)
    axes.set_yticks([])
    axes.spines["left"].set_visible(False)
