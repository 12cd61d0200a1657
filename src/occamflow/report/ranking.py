"""Draws how well each model fits, and how probable it is."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullLocator

from occamflow.arrays import Array
from occamflow.report import formats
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
_FEWEST_IN_A_CURVE = 4
_BAR = 0.26  # inches for each model
_SQUARES, _LIKELIHOOD = "least sum of squared residuals, V", "best-fit log likelihood"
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
    """Draw each model's best fit: Gull's V(M) if all have one, or else the log likelihood.

    A family with enough members to form a curve lies along its key. Other models are bars.
    """
    family = _family_axis(results)
    if family is None or len(family[1]) < _FEWEST_IN_A_CURVE:
        return _misfit_bars(results)
    figure, names, places, style = _along_models(results, [2.7], above=0.2)
    (axes,) = figure.panels
    values, is_sum = _best_fits(results, names)
    is_deep = not is_sum and np.ptp(values) > _DEEP
    axes.plot(places, values - values.max() if is_deep else values, style, color=COLOURS[0])
    axes.set_ylabel((_SQUARES if is_sum else _LIKELIHOOD) + (" − the highest" if is_deep else ""))
    if is_deep:
        _compress_depths(axes, np.ptp(values))
    elif not is_sum:
        _show_at_least_a_nat(axes, values)
    elif 0 < 30 * values.min() < values.max():
        axes.set_yscale("log")
        logarithmic(axes.yaxis)
    else:
        axes.yaxis.set_major_formatter(lambda value, _: tick_text(value))
    return figure


def _misfit_bars(results: Results) -> Figure:
    """Draw a bar for each model, which is shorter for a better fit, with its number beside it."""
    names = _leading_in_order(results)
    values, is_sum = _best_fits(results, names)
    lengths = values if is_sum else values.max() - values
    labels = [literal(name, 28) for name in names]
    left = max(0.85, 0.3 + 0.075 * max(map(printed_length, labels)))
    figure = PanelStack()
    (axes,) = figure.add_panels([_BAR * (len(names) + 0.5)], left=left)
    bars = axes.barh(range(len(names)), lengths, 0.6, color=COLOURS[0])
    texts = (
        f"V = {tick_text(value)}" if is_sum else f"ln L = {formats.logarithm(value, 2)}"
        for value in values
    )
    axes.bar_label(bars, [text.replace("-", "\N{MINUS SIGN}") for text in texts], padding=4)
    axes.set_yticks(range(len(names)), labels)
    # Less than a nat is no difference to speak of, and must not fill the axis.
    longest = (lengths.max() or 1) if is_sum else max(lengths.max(), 1)
    axes.set(xlim=(0, 1.45 * longest), ylim=(len(names) - 0.25, -0.75))
    axes.locator_params(axis="x", nbins=5)
    axes.xaxis.set_major_formatter(lambda value, _: tick_text(value))
    note = f" (the {len(names)} most probable)" if len(names) < len(results.possible()) else ""
    axes.set_xlabel((_SQUARES if is_sum else f"{_LIKELIHOOD}, below the highest") + note)
    return figure


def _best_fits(results: Results, names: Sequence[str]) -> tuple[Array, bool]:
    """Return each model's best fit, and whether that is a sum of squares or a log likelihood."""
    (squares,) = results.fit_scalars(names, ["residual_sum_of_squares"]).T
    if np.isnan(squares).any():
        return results.table["max_log_likelihood"].sel(model=names).values, False
    return squares, True


def _show_at_least_a_nat(axes: Axes, logs: Array) -> None:
    """Keep the y axis from magnifying differences that are only numerical error."""
    axes.ticklabel_format(axis="y", useOffset=False)
    if np.ptp(logs) < 1:
        axes.set_ylim(logs.max() - 1.05, logs.max() + 0.1)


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
        figure.place_legend(3)
    upper.set_ylabel("ln Z − best ln Z")
    if np.ptp(logs) > _DEEP:
        _compress_depths(upper, np.ptp(logs))
    elif np.ptp(upper.get_ylim()) < 1 and len(names) > 1:
        upper.set_ylim(bottom=upper.get_ylim()[1] - 1, top=upper.get_ylim()[1] + 0.1)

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


def _family_axis(results: Results) -> tuple[str, dict[str, float]] | None:
    """If the possible models are one family with one key, return it and each member's value."""
    names = results.possible()
    first, last = (results.fit(name).attrs for name in (names[0], names[-1]))
    each = results.study["models"][first["family"]].get("each", {})
    if len(each) != 1 or first["family"] != last["family"]:
        return None
    ((key, values),) = each.items()
    start = results.models.index(names[0]) - list(values).index(first[f"each_{key}"])
    return key, dict(zip(results.models[start:], values, strict=False))


def _leading_in_order(results: Results) -> list[str]:
    """Return as many of the most probable models as can be named, in the study's order."""
    leading = set(results.ranked()[:_MOST_NAMED])
    return [name for name in results.possible() if name in leading]


def _along_models(results: Results, heights: Sequence[float], above: float) -> _ModelAxis:
    """Make panels of these heights, with the possible models along x.

    A single family with one key under `each` lies along that key. Other models are named.
    """
    names = results.possible()
    if family := _family_axis(results):
        key, place_of = family
        names.sort(key=place_of.__getitem__)
        places = np.array([place_of[name] for name in names], dtype=float)
        figure = PanelStack(heights, above)
        figure.panels[-1].set_xlabel(literal(key))
        locator = MaxNLocator(16, integer=bool(np.all(places % 1 == 0)), min_n_ticks=1)
        figure.panels[-1].xaxis.set_major_locator(locator)
        return _ModelAxis(figure, names, places, "o-" if len(names) <= _MOST_MARKED else "-")

    shown = _leading_in_order(results)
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
    axes.set_xlabel(
        "model" + (f" (the {len(shown)} most probable)" if len(shown) < len(names) else "")
    )
    return _ModelAxis(figure, shown, np.arange(len(shown), dtype=float), "o")
