"""Gull's spike: the tail of the evidence as the curve's range shrinks to nothing."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from occamflow.arrays import Array
from occamflow.report.style import BAND, COLOURS, INK, WIDTH, titled
from occamflow.store.layout import Results
from papers import formulas
from papers.panels import legend_below, lettered
from papers.quantities import log_spike_share

_NOISES: dict[str, dict[str, Any]] = {
    "known noise": {"color": COLOURS[0], "ls": "-", "label": r"$\sigma$ fixed"},
    "unknown noise": {"color": COLOURS[1], "ls": "--", "label": r"$\sigma$ integrated out"},
}
_WEAK = 100  # the greatest signal in the panel of weak signals


def draw(spike: Results, spike_share: Results) -> Figure:
    weak, strong = np.sort(spike.sweep["signal"].values)
    figure = Figure(figsize=(WIDTH, 5.8), layout="constrained")
    (first, second), (third, fourth) = panels = figure.subplots(2, 2)
    titles = [
        "the paper's numbers",
        f"a weak signal of {weak:g}",
        "strong signals",
        "weak signals",
    ]
    lettered(panels.flat, titles)
    _integrand(first, spike, strong)
    first.set_yscale("symlog", linthresh=10, linscale=2)
    first.set(yticks=[0, -10, *-np.logspace(3, 12, 4)], ylim=(-5 * strong, 3))
    first.minorticks_off()
    _integrand(second, spike, weak)
    second.set_xlim(right=8)

    signals = spike_share.sweep["signal"].values
    _threshold(third, spike_share, signals[signals >= _WEAK])
    third.set(xscale="log", yscale="log")
    third.axvline(strong, color=BAND, lw=0.7, zorder=0)
    third.annotate(
        "the paper's\nnumbers",
        (strong, 0.3),
        (-3, 0),
        ("data", "axes fraction"),
        "offset points",
        ha="right",
    )
    _threshold(fourth, spike_share, signals[signals <= _WEAK])
    figure.align_ylabels()
    legend_below(figure)
    return titled(figure, "The spike, and the cut-off at which it matters", is_simulated=True)


def _integrand(axes: Axes, spike: Results, signal: float) -> None:
    """Draw the log evidence against ln(beta), with the noise fixed and integrated out."""
    logs = spike.sweep["log_evidence"].sel(signal=signal)
    log_beta = logs["excess"].values + np.log(spike.constants["M"] / signal)
    for noise, look in _NOISES.items():
        heights = logs.sel(model=noise).values
        axes.plot(log_beta, heights - heights.max(), **look)
    axes.set(xlabel=r"$\ln(\sigma^2\beta)$", ylabel="ln(integrand / its peak)")
    axes.set_xlim(log_beta[[0, -1]])


def _threshold(axes: Axes, spike_share: Results, signals: Array) -> None:
    """Draw the cut-off at which the spike equals the main part of the integral.

    That is where ln(beta_max) is the reciprocal of the spike's share.
    """
    for noise, look in _NOISES.items():
        axes.plot(signals, -log_spike_share(spike_share, noise).sel(signal=signals), **look)
    terms = spike_share.constants["M"]
    for power, marker, label in ((terms / 2 - 1, "x", "as printed"), (terms / 2, "o", "corrected")):
        estimate = -formulas.log_spike_share(signals, terms, power)
        label = f"estimate, {label}"
        axes.plot(signals, estimate, marker, color=INK, mfc="none", mew=0.7, label=label)
    axes.set_xlabel(r"signal, $(V_0 - V(M))/\sigma^2$")
    axes.set_ylabel(r"cut-off, $\ln\,\ln(\sigma^2\beta_\mathrm{max})$")
