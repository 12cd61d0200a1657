"""Draws the data with the fitted curves and their residuals."""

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


class _ShownModels(NamedTuple):
    """The models whose curves and whose residuals are drawn, and how."""

    curves: Sequence[str]
    residuals: Sequence[str]
    colours: Mapping[str, str]
    height: float  # of the main panel, in inches


def fit_figure(
    results: Results, curves: Sequence[str] = (), residuals: Sequence[str] = ()
) -> Figure:
    """Draw panels for each observed column, in the views that suit it.

    `curves` and `residuals` name the models to show. Both default to the most probable.
    """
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
    are_chosen = bool(curves)
    curves, residuals = curves or leading, residuals or leading[: None if is_alone else 1]
    colours = dict(zip(dict.fromkeys([*curves, *residuals]), COLOURS * 2, strict=False))
    shown = _ShownModels(curves, residuals, colours, 2.5 if is_alone else 1.8)
    figure = PanelStack()
    for column in columns[:_MOST_STATEMENTS]:
        observed = ObservedColumn(results, column, leading[0])
        if CURVE in observed.views:
            # The crosses of several models at the same rows would hide each other and the data.
            has_crosses = observed.is_only_at_rows and observed.partial(curves[0]) is None
            fewer = shown._replace(curves=curves[:1])
            _add_curves(figure, observed, fewer if has_crosses and not are_chosen else shown)
            _add_folded(figure, observed, shown)
        if HISTOGRAM in observed.views:
            samples.add_histogram(figure, observed, curves, residuals, colours, shown.height)
        if SURVIVAL in observed.views:
            samples.add_survival(figure, observed, curves, colours, shown.height)
    if columns[_MOST_STATEMENTS:]:
        figure.add_note(f"The first {_MOST_STATEMENTS} of {len(columns)} observed columns.")
    return figure


def _add_curves(figure: PanelStack, observed: ObservedColumn, shown: _ShownModels) -> None:
    """Add the panels that suit the number of columns and groups that the curve depends on."""
    groups, columns = len(observed.group_names), observed.average.sizes["column"]
    has_only_groups = 1 < groups == observed.average.sizes["point"]
    if (partial := observed.partial(shown.curves[0])) is not None:
        _add_partial(figure, observed, shown, partial)
    elif observed.axis and groups > len(COLOURS):
        _add_small_panels(figure, observed, shown)
    elif observed.axis or (groups == 1 and not columns):
        _add_one_panel(figure, observed, shown)
    elif has_only_groups and groups <= _MOST_NAMED_GROUPS:
        _add_groups(figure, observed, shown)
    elif has_only_groups and not observed.latent_axis:
        _add_ranked_groups(figure, observed, shown)
    else:
        _add_against_fitted(figure, observed, shown)


def _add_one_panel(figure: PanelStack, observed: ObservedColumn, shown: _ShownModels) -> None:
    """Add one panel with all the curves, and one below it for each model's residuals.

    Line styles tell the models apart. Colours do too, unless they are needed for groups.
    """
    groups = observed.group_names
    has_groups = len(groups) > 1
    top, *lower = figure.add_panels([shown.height] + [0.7] * len(shown.residuals))
    x, places, label = _x_axis(observed)
    tones = dict(zip(groups, COLOURS if has_groups else [INK], strict=False))
    for group, tone in tones.items():
        key = _group_legend_entry(observed, group) if has_groups else "data"
        draw_rows(top, observed, x, observed.y, tone, key, observed.groups == group)
        _draw_models(top, observed, shown, places, group, tone if has_groups else None)
    _add_legend_entries(top, observed, shown, INK if has_groups else None)
    _draw_with_process(top, observed, shown, x, places)
    _label_y(top, observed)
    figure.add_legend(top)
    _draw_residuals(lower, observed, shown, x, tones if has_groups else None)
    _label_x(lower[-1], observed, label)


def _add_partial(
    figure: PanelStack, observed: ObservedColumn, shown: _ShownModels, first: xr.Dataset
) -> None:
    """Add a partial residual plot: the curves along the axis, with the other columns held.

    The data are moved to where the first model, whose band is `first`, would put them at those
    values of the other columns.
    """
    top, *lower = figure.add_panels([shown.height] + [0.7] * len(shown.residuals))
    x, _, label = _x_axis(observed)
    groups = observed.group_names
    has_groups = len(groups) > 1
    tones = dict(zip(groups, COLOURS if has_groups else [INK], strict=False))
    bands = {name: band for name in shown.curves if (band := observed.partial(name)) is not None}
    for group, tone in tones.items():
        points = first["group"].values == group if "group" in first else slice(None)
        grid = first["at"].sel(column=observed.axis).values[points]
        curve = np.interp(x, grid, first["mean"].values[points])
        adjusted = observed.moved_onto(curve, shown.curves[0])
        entry = _group_legend_entry(observed, group) if has_groups else "data, adjusted"
        draw_rows(top, observed, x, adjusted, tone, entry, observed.groups == group)
        for (name, band), line in zip(bands.items(), LINES, strict=False):
            colour = tone if has_groups else shown.colours[name]
            top.plot(grid, band["mean"].values[points], line, color=colour)
        ends = first["quantiles"].sel(level=BAND_LEVELS).values[:, points]
        top.fill_between(grid, *ends, color=tone if has_groups else BAND, alpha=0.3, lw=0)
    for name, line in zip(bands, LINES, strict=False):
        colour = INK if has_groups else shown.colours[name]
        top.plot([], [], line, color=colour, label=literal(name, 24))
    entry = f"95%, {literal(shown.curves[0], 24)}"
    top.fill_between([], [], color=BAND, alpha=0.3, lw=0, label=entry)
    _label_y(top, observed)
    top.set_ylabel(f"{observed.y_label}\nat the other columns' medians", va="center")
    figure.add_legend(top)
    _draw_residuals(lower, observed, shown, x, tones if has_groups else None)
    _label_x(lower[-1], observed, label)


def _add_small_panels(figure: PanelStack, observed: ObservedColumn, shown: _ShownModels) -> None:
    """Add a small panel for each group, for groups that are too many to tell apart by colour."""
    groups = observed.group_names[:_MOST_SMALL_PANELS]
    x, places, label = _x_axis(observed)
    total = int(observed.average["group"].attrs["groups"])
    label += f", by {observed.group_title}"
    label += f" ({len(groups)} of {total:,} shown)" if len(groups) < total else ""
    panels = figure.add_grid(len(groups), 0.35, label, observed.y_label)
    for axes, group in zip(panels, groups, strict=True):
        key = "data" if axes is panels[0] else None
        draw_rows(axes, observed, x, observed.y, INK, key, observed.groups == group)
        _draw_models(axes, observed, shown, places, group, None)
        axes.set_title(literal(group, 14), y=1, pad=2, size=8)
    _add_legend_entries(panels[0], observed, shown, None)
    figure.add_legend(panels[0], lift=0.2)
    if observed.has_logarithmic_axis:
        use_log_scale(panels[0], "x", x, 3)
    if observed.has_logarithmic_y:
        use_log_scale(panels[0], "y", observed.y, 3)
    lower = figure.add_panels([0.7] * len(shown.residuals))
    _draw_residuals(lower, observed, shown, x, None)
    _label_x(lower[-1], observed, _x_axis(observed)[2])


def _add_groups(figure: PanelStack, observed: ObservedColumn, shown: _ShownModels) -> None:
    """Add each group's rows beside each model's estimate, with no line between groups."""
    groups = observed.group_names
    labels = [literal(group, 18) for group in groups]
    longest = max(map(printed_length, labels))
    is_crowded = len(labels) * (longest + 1) > 70
    (axes,) = figure.add_panels([shown.height], below=0.5 + 0.06 * longest * is_crowded)
    place_of = {group: place for place, group in enumerate(groups)}
    places = np.array([place_of[group] for group in observed.groups.tolist()])
    points = np.array([place_of[group] for group in observed.point_groups.tolist()])
    step = 0.6 / (len(shown.curves) + 1) if len(groups) > 6 else 0.12
    start = -step * len(shown.curves) / 2
    # Rows of one group stand side by side, in the same way each time.
    spread = (np.arange(len(places)) * 0.618 % 1 - 0.5) * (np.bincount(places)[places] > 1)
    x = places + start + (0 if observed.is_binary else step * spread)
    draw_rows(axes, observed, x, observed.y, INK, "data")
    for rank, (name, marker) in enumerate(zip(shown.curves, _MARKERS, strict=False), 1):
        at, colour = points + start + rank * step, shown.colours[name]
        for curve in observed.curves(name):
            axes.vlines(at, *curve["quantiles"].sel(level=BAND_LEVELS).values, color=colour)
            (line,) = axes.plot(at, curve["mean"].values, marker, color=colour, ms=3.5)
        line.set_label(f"{literal(name, 20)}, 95%")
    axes.set_xticks(range(len(groups)), labels, rotation=90 * is_crowded)
    axes.set_xlim(-0.6, len(groups) - 0.4)
    axes.set_xlabel(observed.group_title + observed.thinning)
    _label_y(axes, observed)
    figure.add_legend(axes)


def _add_ranked_groups(figure: PanelStack, observed: ObservedColumn, shown: _ShownModels) -> None:
    """Add groups that are too many to name, in the order of the leader's estimates.

    Drawn against fitted values instead, their shrinkage would look like a misfit.
    """
    (axes,) = figure.add_panels([shown.height])
    leader, colour = observed.curves(observed.leader)[0], COLOURS[0]
    order = np.argsort(leader["mean"].values, kind="stable")
    ranks = 1 + np.arange(len(order))
    rank_of = dict(zip(observed.point_groups[order].tolist(), ranks, strict=True))
    x = np.array([rank_of[group] for group in observed.groups.tolist()])
    low, high = leader["quantiles"].sel(level=BAND_LEVELS).values[:, order]
    axes.fill_between(ranks, low, high, step="mid", color=colour, alpha=0.2, lw=0, label="95%")
    name = literal(observed.leader, 24)
    axes.step(ranks, leader["mean"].values[order], where="mid", color=colour, label=name)
    draw_rows(axes, observed, x, observed.y, INK, "data")
    label = f"{observed.group_title}, ranked by the fit{observed.thinning}"
    axes.set(xlabel=label, xmargin=0.015)
    _label_y(axes, observed)
    figure.add_legend(axes)


def _add_against_fitted(figure: PanelStack, observed: ObservedColumn, shown: _ShownModels) -> None:
    """Add the data against the leader's fitted values, where no one column can be the axis.

    If the curve follows just one parameter of each row, as with errors in x, the estimate of that
    parameter is the axis.
    """
    top, *lower = figure.add_panels([shown.height] + [0.7] * len(shown.residuals))
    fitted, leader = observed.expected(observed.leader), literal(observed.leader, 24)
    name, x = observed.latent_axis or (observed.y_label, fitted)
    draw_rows(top, observed, x, observed.y, INK, "data")
    order, colour = np.argsort(x), shown.colours.get(observed.leader, BAND)
    top.plot(x[order], fitted[order], color=colour, label=leader)
    _label_y(top, observed)
    figure.add_legend(top)
    _draw_residuals(lower, observed, shown, x, None)
    if observed.is_binary and not observed.latent_axis:
        top.set_ylabel(f"observed share of {name}")
        name = f"probability of {name}"
    lower[-1].set_xlabel(f"{name} as fitted by {leader}{observed.thinning}")
    lower[-1].locator_params(axis="x", nbins=7)
    if observed.has_logarithmic_y and not observed.latent_axis:
        use_log_scale(lower[-1], "x", x)


def _add_folded(figure: PanelStack, observed: ObservedColumn, shown: _ShownModels) -> None:
    """Add a panel for each period of the first model that has a folded curve."""
    models = filter(observed.results.has_curves, [*shown.curves, *leading_models(observed.results)])
    for name in models:
        if (folded := observed.folded(name)) is not None:
            count = folded.sizes["fold"]
            for place in range(count):
                (axes,) = figure.add_panels([shown.height if count == 1 else 1.7])
                colour = shown.colours.get(name, COLOURS[0])
                _draw_cycle(axes, observed, name, folded.isel(fold=place), colour)
                if place == 0:
                    figure.add_legend(axes)
            return


def _draw_cycle(
    axes: Axes, observed: ObservedColumn, name: str, cycle: xr.Dataset, colour: str
) -> None:
    """Draw a model's curve over one period, with its residuals added to it as the data."""
    period = cycle["folding_period"].item()
    phases = _x_axis(observed)[0] / period % 1
    residuals = observed.y - observed.expected(name)
    groups = observed.group_names[: len(COLOURS)]
    for group, tone in zip(groups, COLOURS if groups[1:] else [colour], strict=False):
        of_group = cycle.isel(point=cycle["group"] == group) if "group" in cycle else cycle
        phase, mean = of_group["phase"].values, of_group["mean"].values
        y, chosen = residuals + np.interp(phases, phase, mean), observed.groups == group
        key = _group_legend_entry(observed, group) if groups[1:] else "data, less any other terms"
        draw_rows(axes, observed, phases, y, tone if groups[1:] else INK, key, chosen)
        axes.plot(phase, mean, color=tone, label=None if groups[1:] else literal(name, 24))
        band = of_group["quantiles"].sel(level=BAND_LEVELS).values
        axes.fill_between(phase, *band, color=tone, alpha=0.2, lw=0)
    which = literal(cycle["fold"].item() or "period")
    axes.set(xlim=(0, 1), xlabel=f"phase, at {which} = {period:.6g}")
    _label_y(axes, observed)


def _x_axis(observed: ObservedColumn) -> tuple[Array, Array, str]:
    """Return the x of the rows, the x of the prediction's points, and the label of that axis."""
    if observed.axis is None:
        return observed.rows + 1.0, observed.rows + 1.0, "row"
    x = observed.data[observed.axis].values[observed.rows]
    at = observed.average["at"].sel(column=observed.axis).values
    return x, at, observed.label(observed.axis)


def _draw_models(
    axes: Axes,
    observed: ObservedColumn,
    shown: _ShownModels,
    places: Array,
    group: str,
    colour: str | None,
) -> None:
    """Draw the models' curves and the band for one group, in `colour` or else in their own."""
    in_group = np.flatnonzero(observed.point_groups == group)
    in_group = in_group[np.argsort(places[in_group])]
    has_length = np.ptp(places[in_group]) > 0 and not observed.is_only_at_rows
    for name, line in zip(shown.curves, LINES, strict=False):
        if observed.outruns_grid(name):
            rows = observed.groups == group
            at = _x_axis(observed)[0][rows], observed.expected(name)[rows]
            axes.plot(*at, "x", color=colour or shown.colours[name], ms=3, mew=0.6)
            continue
        for curve in observed.curves(name):
            means, points, tone = curve["mean"].values, in_group, colour or shown.colours[name]
            if colour and _is_one_curve(places, means, in_group):
                points, tone = _shared_stretch(places, means, observed.point_groups, in_group), INK
                # Drawn again for each group, the dashes would fill each other's gaps.
                if points[0] not in in_group:
                    continue
            is_line = np.ptp(places[points]) > 0 and not observed.is_only_at_rows
            axes.plot(places[points], means[points], line if is_line else "x", color=tone)
    for low, high in observed.bands()[0]:
        tone, alpha = (colour, 0.2) if colour else (BAND, 0.45)
        if has_length:
            axes.fill_between(
                places[in_group], low[in_group], high[in_group], color=tone, alpha=alpha, lw=0
            )
        else:
            axes.vlines(
                places[in_group], low[in_group], high[in_group], color=tone, alpha=alpha, lw=3
            )


def _draw_with_process(
    axes: Axes, observed: ObservedColumn, shown: _ShownModels, x: Array, places: Array
) -> None:
    """Draw the mean plus the Gaussian processes of the first model that has any.

    That is a line if all the processes follow the axis alone, and otherwise a mark at each row.
    """
    name = next((model for model in shown.curves if observed.processes(model) is not None), None)
    if name is None or (processes := observed.processes(name)) is None:
        return
    style: dict[str, Any] = {"color": shown.colours[name], "lw": 0.7, "mew": 0.6}
    style["label"] = f"{literal(name, 20)} + process"
    has_groups = observed.group_names[1:] or any(processes["point_group"].values.flat)
    if has_groups or observed.is_only_at_rows or {*processes["along"].values} != {observed.axis}:
        axes.plot(x, observed.expected(name), "+", **style)
        return
    times, order = processes["point_time"].values[0], np.argsort(places)
    mean = np.interp(times, places[order], observed.of(name, "prediction")["mean"].values[order])
    axes.plot(times, observed.with_processes(name, mean), **style)


def _is_one_curve(places: Array, means: Array, in_group: Array) -> bool:
    """Return whether other groups' points lie on this group's curve, wherever they overlap."""
    is_other = (places >= places[in_group].min()) & (places <= places[in_group].max())
    is_other[in_group] = False
    gaps = np.interp(places[is_other], places[in_group], means[in_group]) - means[is_other]
    return bool(gaps.size and np.abs(gaps).max() <= 1e-3 * np.ptp(means))


def _shared_stretch(places: Array, means: Array, point_groups: Array, in_group: Array) -> Array:
    """Return the points, from left to right, of a curve that this group shares with others.

    The stretch runs on through every group that shares it, and ends where none overlaps the next.
    """
    groups = [np.flatnonzero(point_groups == group) for group in np.unique(point_groups)]
    groups = [points[np.argsort(places[points])] for points in groups]
    sharing = [points for points in groups if _is_one_curve(places, means, points)]
    stretches: list[Array] = []
    for points in sorted(sharing, key=lambda points: places[points[0]]):
        if stretches and places[points[0]] <= places[stretches[-1]].max():
            stretches[-1] = np.r_[stretches[-1], points]
        else:
            stretches.append(points)
    stretch = next(points for points in stretches if in_group[0] in points)
    return stretch[np.argsort(places[stretch], kind="stable")]


def _add_legend_entries(
    axes: Axes, observed: ObservedColumn, shown: _ShownModels, colour: str | None
) -> None:
    """Give each model and the band one entry in the legend, however many curves they have."""
    drawn = [
        line for line in axes.lines if line.get_linestyle() != "None" or line.get_marker() == "x"
    ]
    for name, line in zip(shown.curves, LINES, strict=False):
        if colour:
            is_marked = observed.is_only_at_rows or observed.outruns_grid(name)
            axes.plot([], [], "x" if is_marked else line, color=colour, label=literal(name, 24))
        else:
            drawn[0].set_label(literal(name, 24))
            drawn = drawn[len(observed.curves(name)) :]
    bands, label = observed.bands()
    if bands:
        axes.fill_between([], [], color=BAND, alpha=0.45, lw=0, label=label)


def _draw_residuals(
    panels: Sequence[Axes],
    observed: ObservedColumn,
    shown: _ShownModels,
    x: Array,
    tones: Mapping[str, str] | None,
) -> None:
    """Draw a model's residuals in each panel, in the groups' colours if `tones` gives them."""
    for axes, name in zip(panels, shown.residuals, strict=True):
        axes.axhline(0, color=BAND, lw=0.7)
        residuals, scale = observed.residuals(name)
        for group, tone in (tones or {"": shown.colours[name]}).items():
            chosen = observed.groups == group if tones else None
            options = {"is_residual": True, "has_errors": not scale}
            draw_rows(axes, observed, x, residuals, tone, None, chosen, **options)
        process = " + process" if observed.processes(name) is not None else ""
        axes.set_title(literal(name) + process, loc="right", y=1, pad=2)
        axes.set_ylabel(
            "residual" + (f"\nin {scale}" if scale else ""), va="center" if scale else "bottom"
        )
        axes.set_ymargin(0.3 if observed.limits.any() else 0.12)


def _group_legend_entry(observed: ObservedColumn, group: str) -> str:
    return (f"{observed.group_title} = " if not has_label(group) else "") + literal(group, 18)


def _label_x(axes: Axes, observed: ObservedColumn, label: str) -> None:
    """Label the x axis, and make it logarithmic if that suits."""
    axes.set_xlabel(label + observed.thinning)
    if observed.has_logarithmic_axis:
        use_log_scale(axes, "x", _x_axis(observed)[0])
    else:
        axes.locator_params(axis="x", nbins=7, integer=observed.axis is None, min_n_ticks=1)


def _label_y(axes: Axes, observed: ObservedColumn) -> None:
    """Label the y axis, and make it logarithmic if that suits."""
    axes.set_ylabel(observed.y_label)
    if observed.has_logarithmic_y:
        # A curve that dives far below the data would leave them no room.
        lowest = np.nanmin(observed.y)
        use_log_scale(axes, "y", observed.y)
        if lowest >= 0:
            reach = linear_reach(observed.y)
            axes.set_ylim(bottom=-0.2 * reach if reach else max(axes.get_ylim()[0], lowest / 3))
