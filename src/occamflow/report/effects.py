"""Draws the parameters that have one value for each group, with their intervals."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from occamflow.report.estimates import grouped_parameters, model_with_groups
from occamflow.report.style import BAND, COLOURS, PanelStack, literal, printed_length
from occamflow.store.layout import Results

_MOST_PARAMETERS = 6
_MOST_IN_OWN_ORDER, _MOST_NAMED, _MOST_DRAWN = 8, 30, 300
_LINE = 0.16  # inches for each named group


def effects_figure(results: Results) -> Figure:
    """Draw a panel for each grouped parameter of the most probable model that has any."""
    model = model_with_groups(results)
    if model is None:
        return PanelStack.of_text("The leading models have no parameter with groups.")
    figure, grouped = PanelStack(), grouped_parameters(results, model)
    for name, estimates in list(grouped.items())[:_MOST_PARAMETERS]:
        add = _add_named if estimates.sizes["parameter"] <= _MOST_NAMED else _add_ranked
        axes = add(figure, name, estimates)
        if axes is figure.panels[0]:
            axes.set_title(f"model {literal(model, 30)}", loc="right", y=1, pad=4)
    if len(grouped) > _MOST_PARAMETERS:
        figure.add_note(f"The first {_MOST_PARAMETERS} of {len(grouped)} parameters with groups.")
    return figure


def _add_named(figure: PanelStack, name: str, estimates: xr.Dataset) -> Axes:
    """Add a forest plot, with a labelled line for each group."""
    count = estimates.sizes["parameter"]
    if count > _MOST_IN_OWN_ORDER:
        estimates = _ranked(estimates)
    labels = [literal(label, 20) for label in estimates["label"].values.tolist()]
    left = max(0.85, 0.5 + 0.075 * max(map(printed_length, labels)))
    (axes,) = figure.add_panels([max(_LINE * count, 0.6)], above=0.25, left=left)
    places, (lowest, low, median, high, highest) = np.arange(count), estimates["quantiles"].values
    if lowest.min() < 0 < highest.max():
        axes.axvline(0, color=BAND, lw=0.7, zorder=0)
    axes.hlines(places, lowest, highest, color=COLOURS[0], lw=0.9)
    axes.hlines(places, low, high, color=COLOURS[0], lw=2.6)
    axes.plot(median, places, "o", color=COLOURS[0], mfc="white", ms=4.5)
    axes.set_yticks(places, labels, size=8)
    axes.set(
        ylim=(count - 0.4, -0.6), xlabel=literal(name), ylabel=literal(estimates.dimension, 20)
    )
    return axes


def _add_ranked(figure: PanelStack, name: str, estimates: xr.Dataset) -> Axes:
    """Add a caterpillar plot, for groups that are too many to name."""
    count = estimates.sizes["parameter"]
    ranks = np.unique(np.linspace(0, count - 1, _MOST_DRAWN).round().astype(int))
    lowest, low, median, high, highest = _ranked(estimates)["quantiles"].values[:, ranks]
    (axes,) = figure.add_panels([1.9], above=0.25)
    if lowest.min() < 0 < highest.max():
        axes.axhline(0, color=BAND, lw=0.7, zorder=0)
    width = min(220 / len(ranks), 2.6)
    axes.vlines(ranks + 1, lowest, highest, color=COLOURS[0], lw=width / 3, alpha=0.7)
    axes.vlines(ranks + 1, low, high, color=COLOURS[0], lw=width)
    axes.plot(ranks + 1, median, "o", color="black", ms=width, mew=0)
    note = f" ({len(ranks)} of {count:,} shown)" if len(ranks) < count else ""
    axes.set(xlabel=f"{literal(estimates.dimension)}, by rank{note}", ylabel=literal(name))
    axes.set_xmargin(0.015)
    return axes


def _ranked(estimates: xr.Dataset) -> xr.Dataset:
    """Return the groups' estimates in the order of their medians."""
    medians = estimates["quantiles"].sel(level=0.5).values
    return estimates.isel(parameter=np.argsort(medians, kind="stable"))
