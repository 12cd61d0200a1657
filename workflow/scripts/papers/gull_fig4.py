"""Gull's Figure 4: the lighthouse's place along the coast and out to sea."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from occamflow.arrays import Array
from occamflow.report.style import COLOURS, INK, WIDTH, titled
from occamflow.store.layout import Results
from papers.formulas import log_lighthouse_posterior
from papers.lighthouse import FLASHES_SHOWN, REACHES, mark_flashes
from papers.panels import legend_below, lettered
from papers.quantities import kept_draws

_LINES = {0.9: "--", 0.5: "-"}  # for the share of the draws that a contour holds
_DOTS = 1500  # for one flash; fewer as the posterior shrinks


def draw(lighthouse: Results) -> Figure:
    truth = [lighthouse.constants[name] for name in ("true_x0", "true_y")]
    figure = Figure(figsize=(WIDTH, 4.9), layout="constrained")
    panels = figure.subplots(2, 3, sharex="row", sharey="row")
    lettered(panels.flat, (f"$N = {count}$" for count in FLASHES_SHOWN))
    for axes, count, reach in zip(panels.flat, FLASHES_SHOWN, REACHES, strict=True):
        draws = kept_draws(lighthouse, "unknown distance", ["x0", "y"], flashes=count)
        flashes = lighthouse.data["x"].values[:count]
        axes.set(xlim=(truth[0] - reach, truth[0] + reach), ylim=(0, 1.6 * reach))
        dots = draws[:, : int(_DOTS / np.sqrt(count))]
        axes.plot(*dots, "o", color=COLOURS[0], ms=1.5, mew=0, alpha=0.6)
        _contours(axes, flashes, draws)
        axes.plot(*truth, "*", color=COLOURS[1], ms=8, mec="white", mew=0.4, label="lighthouse")
        mark_flashes(axes, flashes)
        axes.set_xlabel("$x_0$ (miles)")
    for axes in panels[:, 0]:
        axes.set_ylabel("$y$ (miles)")
    axes.plot([], [], "o", color=COLOURS[0], ms=2, label="posterior draws")
    for share, line in _LINES.items():
        axes.plot([], [], line, color=INK, lw=0.8, label=f"{share:.0%}")
    figure.align_ylabels()
    legend_below(figure, columns=5)
    return titled(figure, "The lighthouse, at an unknown distance", is_simulated=True)


def _contours(axes: Axes, flashes: Array, draws: Array) -> None:
    """Draw contours of the paper's formula, at heights that enclose each share of the draws."""
    levels = np.quantile(log_lighthouse_posterior(flashes, *draws), 1 - np.array(list(_LINES)))
    x0, y = np.linspace(*axes.get_xlim(), 201), np.linspace(*axes.get_ylim(), 201)[1:]
    logs = log_lighthouse_posterior(flashes, x0, y[:, None])
    axes.contour(x0, y, logs, levels, colors=INK, linewidths=0.8, linestyles=list(_LINES.values()))
