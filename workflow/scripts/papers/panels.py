"""What the papers' figures share: lettered panels, one legend, and densities from draws."""

from collections.abc import Iterable
from string import ascii_lowercase

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from occamflow.arrays import Array
from occamflow.report.style import COLOURS, INK


def lettered(panels: Iterable[Axes], titles: Iterable[str]) -> None:
    """Title the panels (a), (b) and so on."""
    for letter, axes, title in zip(ascii_lowercase, panels, titles, strict=False):
        axes.set_title(f"({letter}) {title}", loc="left")


def legend_below(figure: Figure, columns: int = 4) -> None:
    """Put one legend under the figure, with an entry for each label in any panel."""
    entries = {
        label: handle
        for axes in figure.axes
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    figure.legend(entries.values(), entries, loc="outside lower center", ncols=columns)


def density(draws: Array, edges: Array) -> Array:
    """Return the draws' density in each bin, from their interpolated CDF.

    Unlike a histogram, this is smooth where the draws are evenly spaced quantiles.
    """
    levels = (np.arange(len(draws)) + 0.5) / len(draws)
    return np.diff(np.interp(edges, np.sort(draws), levels)) / np.diff(edges)


def middles(edges: Array) -> Array:
    return (edges[1:] + edges[:-1]) / 2


def shade_posterior(axes: Axes, places: Array, heights: Array) -> None:
    axes.fill_between(places, heights, color=COLOURS[0], alpha=0.3, lw=0, label="posterior")
    axes.plot(places, heights, color=COLOURS[0], lw=1)
    axes.set_xlim(places[0], places[-1])


def mark_truth(axes: Axes, value: float) -> None:
    axes.axvline(value, color=INK, ls=":", lw=0.9, label="true value")
