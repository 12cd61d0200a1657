"""Gull's Figure 3: the lighthouse's place along the coast, beside the sample mean."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from occamflow.arrays import Array
from occamflow.report.style import COLOURS, INK, WIDTH, titled
from occamflow.store.layout import Results
from papers.lighthouse import FLASHES_SHOWN, REACHES, mark_flashes
from papers.panels import (
    density,
    legend_below,
    lettered,
    mark_truth,
    middles,
    shade_posterior,
)
from papers.quantities import kept_draws


def draw(lighthouse: Results) -> Figure:
    flashes, truth = lighthouse.data["x"].values, lighthouse.constants["true_x0"]
    means = np.cumsum(flashes) / np.arange(1, len(flashes) + 1)
    draws = {
        int(count): kept_draws(lighthouse, "known distance", "x0", flashes=count)
        for count in lighthouse.sweep["flashes"].values
    }
    figure = Figure(figsize=(WIDTH, 6.4), layout="constrained")
    grid = figure.add_gridspec(3, 3, height_ratios=[1, 1, 1.25])
    panels = [figure.add_subplot(grid[place]) for place in range(len(FLASHES_SHOWN))]
    for axes, count, reach in zip(panels, FLASHES_SHOWN, REACHES, strict=True):
        edges = truth + np.linspace(-reach, reach, 301)
        shade_posterior(axes, middles(edges), density(draws[count], edges))
        mark_truth(axes, truth)
        _mark_mean(axes, means[count - 1])
        mark_flashes(axes, flashes[:count])
        axes.set(xlabel="$x_0$ (miles)", ylim=(0, None))
    for axes in panels[::3]:
        axes.set_ylabel(r"pr$(x_0 \mid \mathrm{flashes})$")
    history = figure.add_subplot(grid[2, :])
    _history(history, draws, means, truth)
    titles = [f"$N = {count}$" for count in FLASHES_SHOWN]
    lettered([*panels, history], [*titles, "the posterior's central 95%, and the sample mean"])
    figure.align_ylabels()
    legend_below(figure)
    return titled(figure, "The lighthouse, at a known distance from the coast", is_simulated=True)


def _mark_mean(axes: Axes, mean: float) -> None:
    """Mark the sample mean with a line, or with an arrow if it lies outside the panel."""
    low, high = axes.get_xlim()
    if low < mean < high:
        axes.axvline(mean, color=COLOURS[1], lw=1)
    else:
        text, x, side = (
            (f"{mean:.1f} →", 1, "right") if mean > low else (f"← {mean:.1f}", 0.03, "left")
        )
        text = text.replace("-", "−")
        axes.text(x, 0.9, text, color=COLOURS[1], ha=side, transform=axes.transAxes)


def _history(axes: Axes, draws: dict[int, Array], means: Array, truth: float) -> None:
    """Draw the posterior's central 95% and the sample mean against the number of flashes."""
    if np.abs(means - truth).max() > 4 * max(REACHES):  # one wild flash must not flatten the rest
        axes.set_yscale("symlog", linthresh=10, linscale=2)
    low, high = np.quantile(list(draws.values()), [0.025, 0.975], axis=1)
    axes.fill_between(list(draws), low, high, color=COLOURS[0], alpha=0.3, lw=0)
    axes.plot(np.arange(1, len(means) + 1), means, color=COLOURS[1], lw=1, label="sample mean")
    axes.axhline(truth, color=INK, ls=":", lw=0.9)
    axes.set(xscale="log", xlim=(1, len(means)), xlabel="flashes $N$", ylabel="$x_0$ (miles)")
