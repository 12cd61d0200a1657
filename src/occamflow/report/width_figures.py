"""Draws how the verdict moves with the width of a prior, or of the reference."""

import math

import numpy as np
from matplotlib.figure import Figure

from occamflow.report.sensitivity import sensitivity_curves
from occamflow.report.style import (
    BAND,
    COLOURS,
    INK,
    LINES,
    MORE_COLOURS,
    PanelStack,
    literal,
    logarithmic,
)
from occamflow.store.checks import checks_in
from occamflow.store.layout import Results

_MOST_LINES = len(MORE_COLOURS)
_MARKERS = "os^vD<>p"
_DEPTH = 25  # how far past the flip and the written value the axis follows a line


def sensitivity_figure(results: Results) -> Figure:
    """Draw the leader's log Bayes factor against each prior's width, dotted where unconfirmed."""
    sensitivity = checks_in(results).sensitivity
    curves = sensitivity_curves(results, sensitivity)
    shown = curves[:_MOST_LINES]
    if not shown:
        return PanelStack.of_text(
            "The leading models have no prior that can be narrowed or widened."
        )
    widths, best = sensitivity["width"].values, sensitivity["model"].values[0]
    has_rivals = len({curve.rival for curve in shown}) > 1
    figure = PanelStack([2.7], above=0.2)
    (axes,) = figure.panels
    axes.set_xscale("log")
    axes.axvline(1, color=BAND, lw=0.7)
    for curve, colour, marker in zip(shown, MORE_COLOURS, _MARKERS, strict=False):
        label = literal(curve.prior, 36)
        if has_rivals:
            label += f", against {literal(curve.rival, 28)}"
        is_confirmed = curve.is_leader_confirmed & curve.is_rival_confirmed
        axes.plot(widths, curve.values, ":", color=colour, lw=1)
        certain = np.where(is_confirmed, curve.values, np.nan)
        axes.plot(widths, certain, color=colour, marker=marker, ms=3, label=label)
    figure.add_legend(axes)

    if rival := shown[0].rival:
        written = [curve.values[widths == 1].item() for curve in shown]
        lowest, highest = axes.get_ylim()
        for threshold in {curve.threshold for curve in shown if curve.margin < _DEPTH}:
            axes.axhline(threshold, color=INK, lw=0.8, ls="--")
            lowest = np.clip(lowest, threshold - _DEPTH, threshold - 0.5)
        axes.set_ylim(lowest, min(highest, max(written) + _DEPTH) + 0.2)
        against = f"\nagainst {literal(rival, 28)}" if not has_rivals else ""
        axes.set_ylabel(f"ln B, {literal(best, 28)}{against}", va="center")
    else:
        axes.set_ylabel(f"ln Z of {literal(best, 30)}")
    more = f" ({len(shown)} of {len(curves)} lines)" if len(shown) < len(curves) else ""
    axes.set(xlim=(0.8 * widths[0], 1.25 * widths[-1]))
    axes.set_xlabel(f"width of the prior, as a multiple of that used{more}")
    logarithmic(axes.xaxis)
    return figure


def reference_figure(results: Results) -> Figure:
    """Draw the leading models' entropic probabilities against the width of the reference."""
    if "entropic_probability" not in results.table:
        return PanelStack.of_text("The study has no reference.")
    probability = results.read(results.layout.entropy)["entropic_probability"]
    if probability.sizes["width"] < 2:
        return PanelStack.of_text("This reference has no width to change.")
    peaks = probability.max("width") + results.table["probability"]
    models = probability["model"].values[np.argsort(-peaks.values, kind="stable")[: len(COLOURS)]]
    figure = PanelStack([2.5], above=0.2 + 0.2 * math.ceil((len(models) + 1) / 3))
    (axes,) = figure.panels
    axes.set_xscale("log")
    axes.axvline(1, color=BAND, lw=0.7)
    for name, colour, line in zip(models, COLOURS, LINES, strict=False):
        by_width = probability.sel(model=name)
        axes.plot(
            by_width["width"], by_width, "o" + line, color=colour, ms=3, label=literal(name, 24)
        )
        plain = results.table["probability"].sel(model=name).item()
        axes.plot(1, plain, "<", color=colour, transform=axes.get_yaxis_transform(), clip_on=False)
    axes.plot([], "<", color=INK, label="without it")
    figure.place_legend(3)
    axes.set(ylim=(-0.04, 1.04), ylabel="probability with the entropic prior")
    axes.set_xlabel("width of the reference, as a multiple of that used")
    logarithmic(axes.xaxis)
    return figure
