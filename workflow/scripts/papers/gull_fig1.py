"""Gull's Figure 1: one function of count and rate, read as likelihood and as posterior."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from scipy import stats

from occamflow.report.style import BAND, COLOURS, INK, WIDTH, titled
from occamflow.store.layout import Results
from papers.panels import density, legend_below, lettered, middles, shade_posterior


def draw(decay_rate: Results) -> Figure:
    count, time, rate = (decay_rate.constants[name] for name in ("N", "T", "true_rate"))
    figure = Figure(figsize=(WIDTH, 3.2), layout="constrained")
    left, right = panels = figure.subplots(1, 2)
    lettered(panels, [rf"likelihood, for $\alpha = {rate:g}$", f"posterior, for $N = {count:g}$"])

    logs = decay_rate.sweep["log_evidence"].sel(model="known rate")
    counts = logs["N"].values
    left.bar(counts, np.exp(logs.values), 0.7, color=BAND)
    left.bar(count, np.exp(logs.sel(N=count).item()), 0.7, color=COLOURS[1], label="observed count")
    left.set(xlabel=f"decays $N$ in $T = {time:g}$ s", ylabel=r"pr$(N \mid \alpha)$")
    left.xaxis.set_major_locator(MaxNLocator(6, integer=True))

    # On the same scale as the counts, so that the two shapes can be compared.
    edges = np.linspace(0, counts.max() / time, 101)
    rates = middles(edges)
    draws = decay_rate.fit("unknown rate", "posterior")["alpha"].values[0]
    shade_posterior(right, rates, density(draws, edges))
    formula = stats.gamma.pdf(rates, count, scale=1 / time)
    right.plot(rates, formula, "--", color=INK, lw=1, label="Gull's formula")
    right.set(xlabel=r"rate $\alpha$ (s$^{-1}$)", ylabel=r"pr$(\alpha \mid N)$ (s)")
    right.set(xlim=edges[[0, -1]], ylim=(0, None))
    legend_below(figure)
    return titled(figure, "The same function as likelihood and as posterior", is_simulated=False)
