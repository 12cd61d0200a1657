"""Gull's Figure 5: the marginal posteriors of a Gaussian's mean and standard deviation."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from scipy import stats

from occamflow.arrays import Array
from occamflow.report.style import COLOURS, LINES, WIDTH, titled
from occamflow.store.layout import Results
from papers.panels import density, legend_below, lettered, mark_truth, middles
from papers.quantities import kept_draws

# Each model's label, and the degrees of freedom that it loses.
_PRIORS = {"usual": ("usual prior", 1), "Tikochinsky": ("Tikochinsky's prior", 0)}


def draw(gaussian: Results) -> Figure:
    sizes = sorted(gaussian.sweep["samples"].values.astype(int), reverse=True)
    figure = Figure(figsize=(WIDTH, 1.1 + 2.1 * len(sizes)), layout="constrained")
    panels = figure.subplots(len(sizes), 2, squeeze=False)
    kinds = ("mean", "standard deviation")
    lettered(panels.flat, (f"{kind}, $N = {size}$" for size in sizes for kind in kinds))
    for row, size in zip(panels, sizes, strict=True):
        samples = gaussian.data["x"].values[:size]
        for axes, name in zip(row, ("mu", "sigma"), strict=True):
            low, high = _marginal(name, samples, size - 1).ppf([0.002, 0.998])
            if name == "sigma":
                low, high = 0.9 * low, min(high, 5 * samples.std())  # its tail is long
            edges, fine = np.linspace(low, high, 26), np.linspace(low, high, 300)
            for index, (model, (label, lost)) in enumerate(_PRIORS.items()):
                colour = COLOURS[index]
                draws = kept_draws(gaussian, model, name, samples=size)
                heights = density(draws, edges)
                axes.plot(middles(edges), heights, "os"[index], color=colour, ms=3, label=label)
                freedom = "$N - 1$" if lost else "$N$"
                axes.plot(
                    fine,
                    _marginal(name, samples, size - lost).pdf(fine),
                    LINES[index],
                    color=colour,
                    lw=1,
                    label=rf"$t$ and $\chi^2$ with {freedom} d.o.f.",
                )
            mark_truth(axes, gaussian.constants[f"true_{name}"])
            axes.set(xlabel=rf"$\{name}$", ylabel=rf"pr$(\{name} \mid x)$", ylim=(0, None))
    figure.align_ylabels()
    legend_below(figure, columns=3)
    return titled(figure, "The mean and standard deviation of a Gaussian", is_simulated=True)


def _marginal(name: str, samples: Array, freedom: int) -> Any:
    """Return the marginal posterior of mu or sigma that the paper derives."""
    if name == "mu":
        return stats.t(freedom, samples.mean(), samples.std() / np.sqrt(freedom))
    # That of sigma, if V / sigma**2 is chi-squared.
    return stats.gengamma(freedom / 2, -2, scale=np.sqrt(len(samples) * samples.var() / 2))
