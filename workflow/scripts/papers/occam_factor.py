"""Mr A against Mr B, as the range of Mr B's parameter grows."""

import numpy as np
from matplotlib.figure import Figure

from occamflow.report.style import BAND, COLOURS, INK, WIDTH, titled
from occamflow.store.layout import Results
from papers import formulas
from papers.panels import legend_below, lettered
from papers.quantities import best_fit, log_odds

_BIT = np.log(2)


def draw(prior_range: Results) -> Figure:
    sweep = prior_range.sweep
    log_ratio, peak_width = best_fit(prior_range)
    widths = sweep["width"].values
    ranges = widths / peak_width
    approximate = formulas.log_occam_factor(widths, peak_width)
    exact = {"color": COLOURS[0], "marker": "o", "ms": 3, "label": "exact"}
    paper = {"color": COLOURS[1], "ls": "--", "label": "Gull's approximation"}

    figure = Figure(figsize=(WIDTH, 3.6), layout="constrained")
    odds, bits = panels = figure.subplots(1, 2, sharex=True)
    lettered(panels, ["the verdict", "what Mr B's parameter costs"])
    odds.axhline(1, color=BAND, lw=0.7)
    odds.plot(ranges, np.exp(log_odds(sweep, "Mr A", "Mr B")), **exact)
    odds.plot(ranges, np.exp(log_ratio + approximate), **paper)
    odds.set(yscale="log", ylabel="odds, Mr A to Mr B")
    odds.text(0.04, 0.95, "Mr A wins", transform=odds.transAxes, va="top")
    odds.text(0.96, 0.05, "Mr B wins", transform=odds.transAxes, ha="right")

    cost = -sweep["log_occam_factor"].sel(model="Mr B").values
    best = sweep["max_log_likelihood"]
    saving = (best.sel(model="Mr B") - best.sel(model="Mr A")).values
    bits.plot(ranges, cost / _BIT, **exact)
    bits.plot(ranges, approximate / _BIT, **paper)
    bits.plot(ranges, saving / _BIT, ":", color=INK, label="saved by Mr B's better fit")
    bits.set_ylabel("message length (bits)")
    for axes in panels:
        axes.set_xscale("log")
        axes.set_xlabel(
            r"prior range, $(\lambda_\mathrm{max} - \lambda_\mathrm{min})/\Delta\lambda$"
        )
    legend_below(figure)
    return titled(figure, "The Occam factor: Mr A against Mr B", is_simulated=True)
