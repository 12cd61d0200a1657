"""The data with fitted curves and residuals."""

from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from occamflow.arrays import Array
from occamflow.datasets.points import CURVE, HISTOGRAM, SURVIVAL, linear_reach
from occamflow.report import samples
from occamflow.report.estimates import leading_models
from occamflow.report.marks import draw_rows
from occamflow.report.observed import BAND_LEVELS, ObservedColumn
from occamflow.report.style import (
    BAND,
    COLOURS,
    INK,
    LINES,
    PanelStack,
    has_label,
    literal,
    printed_length,
    use_log_scale,
)
from occamflow.store.layout import Results

_SHOWN_MODELS, _MOST_STATEMENTS = 3, 6
_MOST_SMALL_PANELS, _MOST_NAMED_GROUPS = 24, 40
_MARKERS = "DsX"


class _Shown(NamedTuple):
    """The models to draw."""

    curves: Sequence[str]
    residuals: Sequence[str]
    colours: Mapping[str, str]
    height: float  # of the main panel, in inches


def fit_figure(
    results: Results, curves: Sequence[str] = (), residuals: Sequence[str] = ()
) -> Figure:
    """Panels for each statement. By default both are those of the most probable models."""
    columns = [column for column in results.observed if results.data_of(column).sizes.get("row")]
    if not columns:
        return PanelStack.of_text("There are no data.")
    possible = set(results.possible())
    drawable = (name for name in results.ranked() if name in possible and results.has_curves(name))
    if not (leading := list(islice(drawable, _SHOWN_MODELS))):
        return PanelStack.of_text(
            "Only models with a log_likelihood are possible. They have no curve."
        )
    is_alone = len(columns) == 1
    curves, residuals = curves or leading, residuals or leading[: None if is_alone else 1]
    colours = dict(zip(dict.fromkeys([*curves, *residuals]), COLOURS * 2, strict=False))
    shown = _Shown(curves, residuals, colours, 2.5 if is_alone else 1.8)
    figure = PanelStack()
    for column in columns[:_MOST_STATEMENTS]:
        statement = ObservedColumn(results, column, leading[0])
        if CURVE in statement.views:
            _add_curves(figure, statement, shown)
            _add_folded(figure, statement, shown)
        if HISTOGRAM in statement.views:
            samples.add_histogram(figure, statement, curves, residuals, colours, shown.height)
        if SURVIVAL in statement.views:
            samples.add_survival(figure, statement, curves, colours, shown.height)
    if columns[_MOST_STATEMENTS:]:
        figure.add_note(f"The first {_MOST_STATEMENTS} of {len(columns)} observed columns.")
    return figure


def _add_curves(figure: PanelStack, statement: ObservedColumn, shown: _Shown) -> None:
    groups, columns = len(statement.group_names), statement.average.sizes["column"]
    has_only_groups = 1 < groups == statement.average.sizes["point"]
    if statement.axis and groups > len(COLOURS):
        _add_small_panels(figure, statement, shown)
    elif statement.axis or (groups == 1 and not columns):
        _add_one_panel(figure, statement, shown)
    elif has_only_groups and groups <= _MOST_NAMED_GROUPS:
        _add_groups(figure, statement, shown)
    elif has_only_groups and not statement.latent_axis:
        _add_ranked_groups(figure, statement, shown)
    else:
        _add_against_fitted(figure, statement, shown)


def _add_one_panel(figure: PanelStack, statement: ObservedColumn, shown: _Shown) -> None:
    """Lines tell the models apart. Colours do too, unless they are needed for groups."""
    groups = statement.group_names
    has_groups = len(groups) > 1
    top, *lower = figure.add_panels([shown.height] + [0.7] * len(shown.residuals))
    x, places, label = _along(statement)
    tones = dict(zip(groups, COLOURS if has_groups else [INK], strict=False))
    for group, tone in tones.items():
        key = _group_key(statement, group) if has_groups else "data"
        draw_rows(top, statement, x, statement.y, tone, key, statement.groups == group)
        _draw_models(top, statement, shown, places, group, tone if has_groups else None)
    _add_keys(top, statement, shown, INK if has_groups else None)
    _draw_with_process(top, statement, shown, x, places)
    _label_y(top, statement)
    figure.add_key(top)
    _draw_residuals(lower, statement, shown, x, tones if has_groups else None)
    _label_x(lower[-1], statement, label)


def _add_small_panels(figure: PanelStack, statement: ObservedColumn, shown: _Shown) -> None:
    groups = statement.group_names[:_MOST_SMALL_PANELS]
    x, places, label = _along(statement)
    whole = int(statement.average["group"].attrs["groups"])
    label += f", by {statement.group_title}"
    label += f" ({len(groups)} of {whole:,} shown)" * (len(groups) < whole)
    panels = figure.add_grid(len(groups), 0.35, label, statement.y_label)
    for axes, group in zip(panels, groups, strict=True):
        key = "data" if axes is panels[0] else None
        draw_rows(axes, statement, x, statement.y, INK, key, statement.groups == group)
        _draw_models(axes, statement, shown, places, group, None)
        axes.set_title(literal(group, 14), y=1, pad=2, size=8)
    _add_keys(panels[0], statement, shown, None)
    figure.add_key(panels[0], lift=0.2)
    if statement.has_logarithmic_axis:
        use_log_scale(panels[0], "x", x, 3)
    if statement.has_logarithmic_y:
        use_log_scale(panels[0], "y", statement.y, 3)
    lower = figure.add_panels([0.7] * len(shown.residuals))
    _draw_residuals(lower, statement, shown, x, None)
    _label_x(lower[-1], statement, _along(statement)[2])


def _add_groups(figure: PanelStack, statement: ObservedColumn, shown: _Shown) -> None:
    """Each group's rows beside each model's estimate, with nothing drawn between groups."""
    groups = statement.group_names
    labels = [literal(group, 18) for group in groups]
    longest = max(map(printed_length, labels))
    is_crowded = len(labels) * (longest + 1) > 70
    (axes,) = figure.add_panels([shown.height], below=0.5 + 0.06 * longest * is_crowded)
    place_of = {group: place for place, group in enumerate(groups)}
    places = np.array([place_of[group] for group in statement.groups.tolist()])
    points = np.array([place_of[group] for group in statement.point_groups.tolist()])
    step = 0.6 / (len(shown.curves) + 1) if len(groups) > 6 else 0.12
    start = -step * len(shown.curves) / 2
    # Rows of one group stand side by side, in the same way each time.
    spread = (np.arange(len(places)) * 0.618 % 1 - 0.5) * (np.bincount(places)[places] > 1)
    x = places + start + (0 if statement.is_binary else step * spread)
    draw_rows(axes, statement, x, statement.y, INK, "data")
    for rank, (name, marker) in enumerate(zip(shown.curves, _MARKERS, strict=False), 1):
        at, colour = points + start + rank * step, shown.colours[name]
        for own in statement.curves(name):
            axes.vlines(at, *own["quantiles"].sel(level=BAND_LEVELS).values, color=colour)
            (line,) = axes.plot(at, own["mean"].values, marker, color=colour, ms=3.5)
        line.set_label(f"{literal(name, 20)}, 95%")
    axes.set_xticks(range(len(groups)), labels, rotation=90 * is_crowded)
    axes.set_xlim(-0.6, len(groups) - 0.4)
    axes.set_xlabel(statement.group_title + statement.thinning)
    _label_y(axes, statement)
    figure.add_key(axes)


def _add_ranked_groups(figure: PanelStack, statement: ObservedColumn, shown: _Shown) -> None:
    """Too many groups to name. Against fitted values, their shrinkage would look like a misfit."""
    (axes,) = figure.add_panels([shown.height])
    leader, colour = statement.curves(statement.leader)[0], COLOURS[0]
    order = np.argsort(leader["mean"].values, kind="stable")
    ranks = 1 + np.arange(len(order))
    rank_of = dict(zip(statement.point_groups[order].tolist(), ranks, strict=True))
    x = np.array([rank_of[group] for group in statement.groups.tolist()])
    low, high = leader["quantiles"].sel(level=BAND_LEVELS).values[:, order]
    axes.fill_between(ranks, low, high, step="mid", color=colour, alpha=0.2, lw=0, label="95%")
    name = literal(statement.leader, 24)
    axes.step(ranks, leader["mean"].values[order], where="mid", color=colour, label=name)
    draw_rows(axes, statement, x, statement.y, INK, "data")
    label = f"{statement.group_title}, ranked by the fit{statement.thinning}"
    axes.set(xlabel=label, xmargin=0.015)
    _label_y(axes, statement)
    figure.add_key(axes)


def _add_against_fitted(figure: PanelStack, statement: ObservedColumn, shown: _Shown) -> None:
    """Where no one column can be the axis, the leader's own curve is.

    If that follows one parameter of each row alone, as with errors in x, its estimate is the axis.
    """
    top, *lower = figure.add_panels([shown.height] + [0.7] * len(shown.residuals))
    fitted, leader = statement.expected(statement.leader), literal(statement.leader, 24)
    name, x = statement.latent_axis or (statement.y_label, fitted)
    draw_rows(top, statement, x, statement.y, INK, "data")
    order, colour = np.argsort(x), shown.colours.get(statement.leader, BAND)
    top.plot(x[order], fitted[order], color=colour, label=leader)
    _label_y(top, statement)
    figure.add_key(top)
    _draw_residuals(lower, statement, shown, x, None)
    if statement.is_binary and not statement.latent_axis:
        top.set_ylabel(f"observed share of {name}")
        name = f"probability of {name}"
    lower[-1].set_xlabel(f"{name} as fitted by {leader}{statement.thinning}")
    lower[-1].locator_params(axis="x", nbins=7)
    if statement.has_logarithmic_y and not statement.latent_axis:
        use_log_scale(lower[-1], "x", x)


def _add_folded(figure: PanelStack, statement: ObservedColumn, shown: _Shown) -> None:
    """A panel for each period of the first model that has any."""
    models = filter(
        statement.results.has_curves, [*shown.curves, *leading_models(statement.results)]
    )
    for name in models:
        if (folded := statement.folded(name)) is not None:
            count = folded.sizes["fold"]
            for place in range(count):
                (axes,) = figure.add_panels([shown.height if count == 1 else 1.7])
                colour = shown.colours.get(name, COLOURS[0])
                _draw_cycle(axes, statement, name, folded.isel(fold=place), colour)
                if place == 0:
                    figure.add_key(axes)
            return


def _draw_cycle(
    axes: Axes, statement: ObservedColumn, name: str, cycle: xr.Dataset, colour: str
) -> None:
    """The model's residuals, added to its curve over one period."""
    period = cycle["folding_period"].item()
    phases = _along(statement)[0] / period % 1
    residuals = statement.y - statement.expected(name)
    groups = statement.group_names[: len(COLOURS)]
    for group, tone in zip(groups, COLOURS if groups[1:] else [colour], strict=False):
        own = cycle.isel(point=cycle["group"] == group) if "group" in cycle else cycle
        phase, mean = own["phase"].values, own["mean"].values
        y, chosen = residuals + np.interp(phases, phase, mean), statement.groups == group
        key = _group_key(statement, group) if groups[1:] else "data, less any other terms"
        draw_rows(axes, statement, phases, y, tone if groups[1:] else INK, key, chosen)
        axes.plot(phase, mean, color=tone, label=None if groups[1:] else literal(name, 24))
        band = own["quantiles"].sel(level=BAND_LEVELS).values
        axes.fill_between(phase, *band, color=tone, alpha=0.2, lw=0)
    which = literal(cycle["fold"].item() or "period")
    axes.set(xlim=(0, 1), xlabel=f"phase, at {which} = {period:.6g}")
    _label_y(axes, statement)


def _along(statement: ObservedColumn) -> tuple[Array, Array, str]:
    """Where the rows and the points of the prediction lie, and what that axis is."""
    if statement.axis is None:
        return statement.rows + 1.0, statement.rows + 1.0, "row"
    x = statement.data[statement.axis].values[statement.rows]
    at = statement.average["at"].sel(column=statement.axis).values
    return x, at, statement.label(statement.axis)


def _draw_models(
    axes: Axes,
    statement: ObservedColumn,
    shown: _Shown,
    places: Array,
    group: str,
    colour: str | None,
) -> None:
    own = np.flatnonzero(statement.point_groups == group)
    own = own[np.argsort(places[own])]
    has_length = np.ptp(places[own]) > 0 and not statement.is_only_at_rows
    for name, line in zip(shown.curves, LINES, strict=False):
        if statement.outruns_grid(name):
            rows = statement.groups == group
            at = _along(statement)[0][rows], statement.expected(name)[rows]
            axes.plot(*at, "x", color=colour or shown.colours[name], ms=3, mew=0.6)
            continue
        for curve in statement.curves(name):
            style, tone = line if has_length else "x", colour or shown.colours[name]
            if colour and _is_one_curve(places, curve["mean"].values, own):
                tone = INK
            axes.plot(places[own], curve["mean"].values[own], style, color=tone)
    for low, high in statement.bands()[0]:
        tone, alpha = (colour, 0.2) if colour else (BAND, 0.45)
        if has_length:
            axes.fill_between(places[own], low[own], high[own], color=tone, alpha=alpha, lw=0)
        else:
            axes.vlines(places[own], low[own], high[own], color=tone, alpha=alpha, lw=3)


def _draw_with_process(
    axes: Axes, statement: ObservedColumn, shown: _Shown, x: Array, places: Array
) -> None:
    """The first model's mean plus its processes: a line if all follow the axis alone."""
    name = next((own for own in shown.curves if statement.processes(own) is not None), None)
    if name is None or (processes := statement.processes(name)) is None:
        return
    style: dict[str, Any] = {"color": shown.colours[name], "lw": 0.7, "mew": 0.6}
    style["label"] = f"{literal(name, 20)} + process"
    has_groups = statement.group_names[1:] or any(processes["point_group"].values.flat)
    if has_groups or statement.is_only_at_rows or {*processes["along"].values} != {statement.axis}:
        axes.plot(x, statement.expected(name), "+", **style)
        return
    times, order = processes["point_time"].values[0], np.argsort(places)
    mean = np.interp(times, places[order], statement.of(name, "prediction")["mean"].values[order])
    axes.plot(times, statement.with_processes(name, mean), **style)


def _is_one_curve(places: Array, means: Array, own: Array) -> bool:
    """Whether the other groups' points lie on the curve of this one's, where they overlap."""
    is_other = (places >= places[own].min()) & (places <= places[own].max())
    is_other[own] = False
    gaps = np.interp(places[is_other], places[own], means[own]) - means[is_other]
    return bool(gaps.size and np.abs(gaps).max() <= 1e-3 * np.ptp(means))


def _add_keys(axes: Axes, statement: ObservedColumn, shown: _Shown, colour: str | None) -> None:
    """One for each model and one for the band, however many curves they have."""
    drawn = [
        line for line in axes.lines if line.get_linestyle() != "None" or line.get_marker() == "x"
    ]
    for name, line in zip(shown.curves, LINES, strict=False):
        if colour:
            is_marked = statement.is_only_at_rows or statement.outruns_grid(name)
            axes.plot([], [], "x" if is_marked else line, color=colour, label=literal(name, 24))
        else:
            drawn[0].set_label(literal(name, 24))
            drawn = drawn[len(statement.curves(name)) :]
    bands, label = statement.bands()
    if bands:
        axes.fill_between([], [], color=BAND, alpha=0.45, lw=0, label=label)


def _draw_residuals(
    panels: Sequence[Axes],
    statement: ObservedColumn,
    shown: _Shown,
    x: Array,
    tones: Mapping[str, str] | None,
) -> None:
    for axes, name in zip(panels, shown.residuals, strict=True):
        axes.axhline(0, color=BAND, lw=0.7)
        residuals, scale = statement.residuals(name)
        for group, tone in (tones or {"": shown.colours[name]}).items():
            chosen = statement.groups == group if tones else None
            options = {"is_residual": True, "has_errors": not scale}
            draw_rows(axes, statement, x, residuals, tone, None, chosen, **options)
        process = " + process" * (statement.processes(name) is not None)
        axes.set_title(literal(name) + process, loc="right", y=1, pad=2)
        axes.set_ylabel(
            "residual" + f"\nin {scale}" * bool(scale), va="center" if scale else "bottom"
        )
        axes.set_ymargin(0.3 if statement.limits.any() else 0.12)


def _group_key(statement: ObservedColumn, group: str) -> str:
    return f"{statement.group_title} = " * (not has_label(group)) + literal(group, 18)


def _label_x(axes: Axes, statement: ObservedColumn, label: str) -> None:
    axes.set_xlabel(label + statement.thinning)
    if statement.has_logarithmic_axis:
        use_log_scale(axes, "x", _along(statement)[0])
    else:
        axes.locator_params(axis="x", nbins=7, integer=statement.axis is None, min_n_ticks=1)


def _label_y(axes: Axes, statement: ObservedColumn) -> None:
    axes.set_ylabel(statement.y_label)
    if statement.has_logarithmic_y:
        # A curve that dives far below the data would leave them no room.
        lowest = np.nanmin(statement.y)
        use_log_scale(axes, "y", statement.y)
        if lowest >= 0:
            reach = linear_reach(statement.y)
            axes.set_ylim(bottom=-0.2 * reach if reach else max(axes.get_ylim()[0], lowest / 3))
