"""Draws how well each model fits, and how probable it is."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullLocator

from occamflow.arrays import Array
from occamflow.report.style import (
    COLOURS,
    PanelStack,
    literal,
    logarithmic,
    printed_length,
    tick_text,
)
from occamflow.store.layout import Results

_MOST_NAMED = 24
_MOST_MARKED = 100
_DEEP = 50  # nats below the best model
_APPROXIMATIONS = {
    "log_evidence_steepest_descents": ("steepest descents", "+", COLOURS[1]),
    "log_evidence_closed_form": ("closed form", "x", COLOURS[2]),
}


class _ModelAxis(NamedTuple):
    """An empty figure with models along its x axis."""

    figure: PanelStack
    names: list[str]
    places: Array  # of the models along x
    style: str  # Matplotlib's format, which joins the models by a line if they form a sequence


def misfit_figure(results: Results) -> Figure:
    """Draw each model's best fit: Gull's V(M) if all have one, or else the log likelihood."""
    figure, names, places, style = _along_models(results, [2.7], above=0.2)
    (axes,) = figure.panels
    (values,) = results.fit_scalars(names, ["residual_sum_of_squares"]).T
    is_sum = not np.isnan(values).any()
    values = values if is_sum else results.table["max_log_likelihood"].sel(model=names).values
    label = "least sum of squared residuals, V" if is_sum else "best-fit log likelihood"
    is_deep = not is_sum and np.ptp(values) > _DEEP
    axes.plot(places, values - values.max() if is_deep else values, style, color=COLOURS[0])
    axes.set_ylabel(label + " − the highest" * bool(is_deep))
    if is_deep:
        _compress_depths(axes, np.ptp(values))
    if is_sum and 0 < 30 * values.min() < values.max():
        axes.set_yscale("log")
        logarithmic(axes.yaxis)
    elif is_sum:
        axes.yaxis.set_major_formatter(lambda value, _: tick_text(value))
    return figure


def probability_figure(results: Results) -> Figure:
    """Draw each model's log evidence, with any approximations to it, above its probability."""
    figure, names, places, style = _along_models(results, [2.1, 1.4], above=0.35)
    upper, lower = figure.panels
    table = results.table.sel(model=names)
    logs = table["log_evidence"].values
    label = " or ".join(dict.fromkeys(table["method"].values))
    upper.plot(places, logs - logs.max(), style, color=COLOURS[0], label=label)
    if len(names) <= _MOST_MARKED:
        stored = results.fit_scalars(names, list(_APPROXIMATIONS)).T - logs.max()
        for values, (label, marker, colour) in zip(stored, _APPROXIMATIONS.values(), strict=True):
            # One model's marks would have nothing to be compared with.
            if np.isfinite(values).sum() >= min(2, len(names)):
                upper.plot(places, values, marker, color=colour, ms=8, mew=0.9, label=label)
    if (is_doubtful := ~table["is_reliable"].values).any():
        doubtful = places[is_doubtful], (logs - logs.max())[is_doubtful]
        upper.plot(*doubtful, "o", color=COLOURS[1], ms=12, mfc="none", label="unreliable")
    if len(upper.lines) > 1:
        figure.key(3)
    upper.set_ylabel("ln Z − best ln Z")
    if np.ptp(logs) > _DEEP:
        _compress_depths(upper, np.ptp(logs))

    # As thick lines, which are one artist however many there are.
    step = np.diff(places).min() if len(places) > 1 else 1.0
    margin = max(0.6 * step, 0.01 * np.ptp(places))
    lower.set_xlim(places[0] - margin, places[-1] + margin)
    points = 0.7 * 72 * lower.get_position().width * figure.get_figwidth()
    thickness = np.clip(points * step / (np.ptp(places) + 2 * margin), 1, 60)
    lower.vlines(places, 0, table["probability"].values, COLOURS[0], lw=thickness)
    highest = table["probability"].values.max()
    lower.set(ylabel="posterior probability", ylim=(0, 1.04 * (1 if highest > 0.2 else highest)))
    return figure


def _compress_depths(axes: Axes, depth: float) -> None:
    """Make the y axis linear near the top and logarithmic below.

    The verdict is decided near the top, where a hopeless model would otherwise leave no room.
    """
    axes.set_yscale("symlog", linthresh=10, linscale=1.2)
    powers = np.arange(1, np.log10(1.4 * depth), np.ceil(np.log10(depth) / 6))
    axes.set_yticks(ticks := [0, *[-5] * int(depth < 1e4), *-(10**powers)], map(tick_text, ticks))
    axes.set_ylim(-1.4 * depth, 2.5)
    axes.yaxis.set_minor_locator(NullLocator())


def _along_models(results: Results, heights: Sequence[float], above: float) -> _ModelAxis:
    """Make panels of these heights, with the possible models along x.

    A single family with one key under `each` lies along that key. Other models are named.
    """
    names = results.possible()
    first, last = (results.fit(name).attrs for name in (names[0], names[-1]))
    each = results.study["models"][first["family"]].get("each", {})
    if len(each) == 1 and first["family"] == last["family"]:
        ((key, values),) = each.items()
        start = results.models.index(names[0]) - list(values).index(first[f"each_{key}"])
        place_of = dict(zip(results.models[start:], values, strict=False))
        names.sort(key=place_of.__getitem__)
        places = np.array([place_of[name] for name in names], dtype=float)
        figure = PanelStack(heights, above)
        figure.panels[-1].set_xlabel(literal(key))
        locator = MaxNLocator(16, integer=bool(np.all(places % 1 == 0)), min_n_ticks=1)
        figure.panels[-1].xaxis.set_major_locator(locator)
        return _ModelAxis(figure, names, places, "o-" if len(names) <= _MOST_MARKED else "-")

    leading = set(results.ranked()[:_MOST_NAMED])
    shown = [name for name in names if name in leading]
    labels = [literal(name, 28) for name in shown]
    longest = max(map(printed_length, labels))
    is_crowded = len(labels) * longest > 60
    slant: dict[str, Any] = (
        {"rotation": 60, "ha": "right", "rotation_mode": "anchor"} if is_crowded else {}
    )
    figure = PanelStack(heights, above, below=0.5 + 0.06 * longest * is_crowded)
    axes = figure.panels[-1]
    axes.set_xticks(range(len(shown)), labels, **slant)
    axes.set_xlim(-0.6, len(shown) - 0.4)
    axes.set_xlabel("model" + f" (the {len(shown)} most probable)" * (len(shown) < len(names)))
    return _ModelAxis(figure, shown, np.arange(len(shown), dtype=float), "o")
