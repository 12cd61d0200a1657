"""How well each model fits, and how probable it is."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullLocator

from occamflow.arrays import Array
from occamflow.report.style import COLOURS, WIDTH, literal
from occamflow.store.layout import Results

_MOST_NAMED = 24
_APPROXIMATIONS = {
    "log_evidence_steepest_descents": ("steepest descents", "+", COLOURS[1]),
    "log_evidence_closed_form": ("closed form", "x", COLOURS[2]),
}


def misfit_figure(results: Results) -> Figure:
    """Gull's V(M) where every model has one; else the best log likelihood."""
    figure = Figure(figsize=(WIDTH, 3.6), layout="constrained")
    axes = figure.subplots()
    names, places, line = _model_axis(axes, results)
    values = _stored(results, names, "residual_sum_of_squares")
    if np.isnan(values).any():
        values = results.table["max_log_likelihood"].sel(model=names).values
        axes.set_ylabel("best-fit log likelihood")
    else:
        axes.set_yscale("log" if 0 < 30 * values.min() < values.max() else "linear")
        axes.set_ylabel("least sum of squared residuals, $V$")
    axes.plot(places, values, "o" + line, color=COLOURS[0])
    return figure


def probability_figure(results: Results) -> Figure:
    figure = Figure(figsize=(WIDTH, 4.8), layout="constrained")
    upper, lower = figure.subplots(2, sharex=True, height_ratios=[3, 2])
    names, places, line = _model_axis(lower, results)
    table = results.table.sel(model=names)
    logs = table["log_evidence"].values
    label = " or ".join(dict.fromkeys(table["method"].values))
    upper.plot(places, logs - logs.max(), "o" + line, color=COLOURS[0], label=label)
    for variable, (label, marker, colour) in _APPROXIMATIONS.items():
        values = _stored(results, names, variable)
        if not np.isnan(values).all():
            upper.plot(
                places, values - logs.max(), marker, color=colour, ms=8, mew=0.9, label=label
            )
    if len(upper.lines) > 1:
        upper.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3)
    upper.set_ylabel(r"$\ln Z - \ln Z_\mathrm{best}$")
    if np.ptp(logs) > 100:
        # Linear near the top, where the verdict is decided.
        upper.set_yscale("symlog", linthresh=10, linscale=0.7)
        upper.set_ylim(1.4 * -np.ptp(logs), 2.5)
        upper.yaxis.set_minor_locator(NullLocator())

    width = 0.7 * np.diff(np.sort(places)).min() if len(places) > 1 else 0.4
    lower.bar(places, table["probability"].values, width, color=COLOURS[0])
    lower.set(ylabel="posterior probability", ylim=(0, 1.04))
    figure.align_ylabels()
    return figure


def _stored(results: Results, names: Sequence[str], variable: str) -> Array:
    fits = (results.fit(name) for name in names)
    return np.array([fit[variable].item() if variable in fit else np.nan for fit in fits])


def _model_axis(axes: Axes, results: Results) -> tuple[list[str], Array, str]:
    """The models to show, where they go, and the line to join them, if they form a sequence."""
    names = results.possible()
    attributes = [results.fit(name).attrs for name in names]
    keys = [key for key in attributes[0] if key.startswith("each_")]
    if len(keys) == 1 and len({own["family"] for own in attributes}) == 1:
        places = np.array([own[keys[0]] for own in attributes])
        axes.set_xlabel(literal(keys[0].removeprefix("each_")))
        axes.xaxis.set_major_locator(
            MaxNLocator(16, integer=bool(np.all(places % 1 == 0)), min_n_ticks=1)
        )
        return [names[index] for index in places.argsort()], np.sort(places), "-"

    leading = set(results.ranked()[:_MOST_NAMED])
    shown = [name for name in names if name in leading]
    labels = [literal(name, 22) for name in shown]
    is_crowded = len(labels) * max(map(len, labels)) > 60
    slant: dict[str, Any] = (
        {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if is_crowded else {}
    )
    axes.set_xticks(range(len(shown)), labels, **slant)
    axes.set_xlim(-0.6, len(shown) - 0.4)
    axes.set_xlabel("model" + f" (the {len(shown)} most probable)" * (len(shown) < len(names)))
    return shown, np.arange(len(shown), dtype=float), ""
