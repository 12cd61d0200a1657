"""Gull's Figure 2: the posterior of a decay rate as time passes."""

import numpy as np
from matplotlib.figure import Figure
from scipy import stats

from occamflow.report.style import COLOURS, WIDTH, titled
from occamflow.store.layout import Results
from papers.panels import (
    density,
    legend_below,
    lettered,
    mark_truth,
    middles,
    shade_posterior,
)
from papers.quantities import elapsed, kept_draws

_LATER_COUNTS = (3, 25, 200)


def draw(decay_watch: Results) -> Figure:
    constants = decay_watch.constants
    times, counts = elapsed(decay_watch)
    # Chosen by the count, so that every seed shows the start, the wait and the first decay.
    first, *later = np.minimum(np.searchsorted(counts, [1, *_LATER_COUNTS]), len(counts) - 1)
    stages = [0, first - 1, first, *np.maximum(later, first + np.arange(1, 4))]
    whole = np.log([constants["slowest"], constants["fastest"]])
    near = np.log(constants["true_rate"] * np.array([0.05, 20]))

    figure = Figure(figsize=(WIDTH, 4.8), layout="constrained")
    panels = figure.subplots(2, 3)
    lettered(panels.flat, (f"$T = {times[at]:.3g}$ s, $N = {counts[at]:g}$" for at in stages))
    for axes, stage, limits in zip(panels.flat, stages, [whole] * 3 + [near] * 3, strict=True):
        draws = np.log(kept_draws(decay_watch, "unknown rate", "alpha", intervals=stage))
        edges = np.linspace(limits[0], limits[1], 101 if limits is whole else 241)
        logs = middles(edges)
        shade_posterior(axes, np.exp(logs), density(draws, edges))
        if count := counts[stage]:
            gaussian = stats.norm.pdf(logs, np.log(count / times[stage]), count**-0.5)
            axes.plot(
                np.exp(logs), gaussian, "--", color=COLOURS[1], label="Gaussian approximation"
            )
        mark_truth(axes, constants["true_rate"])
        axes.set(xscale="log", xlim=np.exp(limits), xlabel=r"rate $\alpha$ (s$^{-1}$)")
        axes.set_ylim(0, 1.08 * axes.dataLim.y1)
    for axes in panels[0]:
        axes.set_ylim(0, max(other.get_ylim()[1] for other in panels[0]))
        axes.set_xticks(np.exp([whole[0], whole.mean(), whole[1]]))
    for axes in panels[:, 0]:
        axes.set_ylabel(r"pr$(\ln\alpha \mid N)$")
    figure.align_ylabels()
    legend_below(figure)
    return titled(figure, "The posterior of a decay rate as time passes", is_simulated=True)
