"""Brewer's lottery: the odds that it was rigged, by three arguments and under three references."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from occamflow.report.style import BAND, COLOURS, INK, LINES, WIDTH, tick_text, titled
from occamflow.store.layout import Results
from papers.panels import legend_below, lettered

_FAVOURED = {"uniform": "no ticket", "exponential": "low numbers", "normal": "middle numbers"}


def draw(sure_thing: Results, jaynes: Results, references: Results) -> Figure:
    figure = Figure(figsize=(WIDTH, 5.2), layout="constrained")
    panels = figure.subplot_mosaic("aa;bc", height_ratios=[1, 1.7])
    _arguments(panels["a"], sure_thing.table, jaynes.table)
    _references(panels["b"], panels["c"], references.sweep, sure_thing.constants["winning"])
    titles = ("A million tickets, and even prior odds", "Other references", "The entropic answer")
    lettered(panels.values(), titles)
    legend_below(figure, columns=2)
    return titled(figure, sure_thing.table.attrs["title"], is_simulated=False)


def _odds(probability: xr.DataArray) -> xr.DataArray:
    """Return the odds that the lottery was rigged."""
    return probability.sel(model="rigged") / probability.sel(model="fair")


def _arguments(axes: Axes, sure_thing: xr.Dataset, jaynes: xr.Dataset) -> None:
    """Draw the odds that each of the three arguments gives."""
    answers = {
        "The evidence alone": _odds(sure_thing["probability"]).item(),
        "Jaynes, with every sure thing summed": _odds(jaynes["probability"]).item(),
        "Brewer, with the entropic prior": _odds(sure_thing["entropic_probability"]).item(),
    }
    places, odds = -np.arange(len(answers)), list(answers.values())
    axes.axvline(1, color=BAND, lw=0.7)
    axes.hlines(places, 1, odds, color=INK, lw=1)
    axes.plot(odds, places, "o", color=INK, ms=6)
    for place, (name, value) in zip(places, answers.items(), strict=True):
        label = f"{name}: odds of {value:,.0f}"
        axes.annotate(label, (1, place), (7, 3), textcoords="offset points", va="bottom")
    axes.set(xscale="log", xlim=(min(odds) / 2, 2 * max(odds)), ylim=(places[-1] - 0.4, 0.7))
    axes.set_yticks([])
    axes.spines["left"].set_visible(False)
    axes.set_xlabel("posterior odds, rigged to fair")


def _references(left: Axes, right: Axes, sweep: xr.Dataset, winner: float) -> None:
    """Draw each reference's chances of the tickets, and the odds that follow from them."""
    tickets = sweep["winning"].values
    for text, colour, line in zip(sweep["reference"].values, COLOURS, LINES, strict=False):
        results = sweep.sel(reference=text)
        family = text.partition("(")[0]
        label = f"reference favours {_FAVOURED[family]}" if family in _FAVOURED else text
        # A sure thing's weight is just what the reference gives its ticket.
        chances = np.exp(results["log_entropic_weight"].sel(model="rigged"))
        left.plot(tickets / 1e3, 1e6 * chances, line, color=colour, label=label)
        right.plot(tickets / 1e3, _odds(results["entropic_probability"]), line, color=colour)
    for axes in (left, right):
        axes.axvline(winner / 1e3, color=INK, ls=":", lw=0.9, label=f"ticket {winner:,.0f}")
    left.set(xlabel="ticket (thousands)", ylabel="$p_0$(ticket), per million", ylim=(0, None))
    right.set(
        xlabel="winning ticket (thousands)", ylabel="posterior odds, rigged to fair", yscale="log"
    )
    right.yaxis.set_major_formatter(lambda value, _: tick_text(value))
