"""Draws a sample with its fitted distribution: as a histogram, or as survival if it is censored."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from occamflow.arrays import Array
from occamflow.report.kaplan_meier import survival_steps
from occamflow.report.observed import ObservedColumn
from occamflow.report.style import (
    BAND,
    COLOURS,
    INK,
    LINES,
    PanelStack,
    literal,
    logarithmic,
    tick_text,
)

_FEWEST_BINNED, _FEWEST_FOR_RESIDUALS, _MOST_TICKED = 10, 50, 500  # rows
_FEWEST_BINS, _MOST_BINS = 12, 60
_BARS = "#DDDDDD"


def add_histogram(
    figure: PanelStack,
    observed: ObservedColumn,
    curves: Sequence[str],
    residuals: Sequence[str],
    colours: Mapping[str, str],
    height: float,
) -> None:
    """Add a histogram under the models' densities, and a panel for each model's residuals.

    Densities are scaled to rows in a bin, so that the bars are plain counts.
    """
    y, leader = observed.data[observed.column].values, observed.of(curves[0], "distribution")
    edges, is_discrete = _edges(leader, y), bool(leader.attrs["is_discrete"])
    residuals = residuals if len(y) >= _FEWEST_FOR_RESIDUALS and edges[5:].size else ()
    top, *lower = figure.add_panels([height] + [0.7] * len(residuals))
    counts, middles = np.histogram(y, edges)[0], (edges[1:] + edges[:-1]) / 2
    is_binned = len(y) >= _FEWEST_BINNED
    if is_binned and _is_dotted(leader):
        top.bar(middles, counts, 0.85 * np.diff(edges), color=_BARS, label="data")
    elif is_binned:
        top.stairs(counts, edges, fill=True, color=_BARS, label="data")
    if len(y) <= _MOST_TICKED and not (is_discrete and is_binned):
        inside = y[(y >= edges[0]) & (y <= edges[-1])]
        size, width, label = (9, 0.5, None) if is_binned else (20, 1.3, "data")
        top.plot(inside, np.zeros(len(inside)), "|", color=INK, ms=size, mew=width, label=label)

    for name, line in zip(curves, LINES, strict=False):
        fitted = observed.of(name, "distribution").isel(group=0)
        grid, scale = fitted["grid"].values, _scale(fitted, edges if is_binned else None)
        marker = "o" if _is_dotted(fitted) else ""
        style: dict[str, Any] = {"ls": line, "marker": marker, "lw": 0.8 if marker else 1.3}
        top.plot(
            grid, scale * fitted["density"], color=colours[name], label=literal(name, 24), **style
        )
        if name == curves[0]:
            ceiling = _draw_leader(top, fitted, scale, colours[name])
    top.set_ylim(0, 1.08 * (max(ceiling, counts.max()) if is_binned else ceiling) or None)
    top.set_ylabel(_count_label(leader, edges) if is_binned else _density_label(leader))
    top.locator_params(axis="y", integer=is_binned)
    figure.add_legend(top)

    for axes, name in zip(lower, residuals, strict=True):
        axes.axhline(0, color=BAND, lw=0.7)
        excess = _excess(counts, observed.of(name, "distribution").isel(group=0), edges)
        axes.plot(middles, excess, "o", color=colours[name], ms=3, mew=0)
        axes.set_title(literal(name), loc="right", y=1, pad=2)
        axes.set(ylabel="excess, sd", ymargin=0.15)
    beyond = len(y) - counts.sum()
    note = f" ({beyond:,} of {len(y):,} rows beyond the axis)" if beyond else ""
    _label_values([top, *lower][-1], leader, observed.label(observed.column) + note)
    grids = (observed.of(name, "distribution") for name in curves)
    is_log = leader.attrs["is_logarithmic"]
    alike = [fitted["grid"].values for fitted in grids if fitted.attrs["is_logarithmic"] == is_log]
    ends = edges if is_discrete else np.concatenate(alike)
    top.set_xlim(ends.min(), ends.max())


def add_survival(
    figure: PanelStack,
    observed: ObservedColumn,
    curves: Sequence[str],
    colours: Mapping[str, str],
    height: float,
) -> None:
    """Add the Kaplan-Meier estimate with the models' survival curves, for each stratum.

    If the data have only upper limits, the share below each value is drawn instead.
    """
    y, leader = observed.data[observed.column].values, observed.of(curves[0], "distribution")
    limits, groups = leader["limit"].values, leader["group"].values.tolist()
    has_groups, is_rising = len(groups) > 1, limits.max() <= 0
    (axes,) = figure.add_panels([height])
    grid = leader["grid"].values
    has_group_bands = not np.allclose(leader["survival"], leader["survival"][0])

    def drawn(survival: Array) -> Array:
        return 1 - survival if is_rising else survival

    for place, group in enumerate(groups):
        tone, in_group = COLOURS[place] if has_groups else INK, leader["stratum"].values == place
        values, shares = survival_steps(y[in_group], limits[in_group])
        label = f"{leader.attrs['groups']} = {group}" if has_groups else "data (Kaplan–Meier)"
        # Below the lowest upper limit, the data do not tell where their share lies.
        start = values[0] if limits.min() < 0 else grid[0]
        steps = np.r_[start, values], drawn(np.r_[shares[0] if limits.min() < 0 else 1, shares])
        axes.step(*steps, where="post", color=tone, lw=0.9, label=literal(label, 24))
        censored = np.unique(y[in_group & (limits != 0)])
        if len(censored) <= _MOST_TICKED:
            heights = drawn(shares[np.searchsorted(values, censored)])
            axes.plot(censored, heights, "|", color=tone, ms=6, mew=0.7)
        for name, line in zip(curves, LINES, strict=False):
            fitted = observed.of(name, "distribution")
            survival = fitted["survival"].values
            is_shared = np.allclose(survival, survival[0])
            colour = colours[name] if not has_groups else INK if is_shared else tone
            axes.plot(fitted["grid"], drawn(survival[place]), line, color=colour)
        ends = drawn(leader["survival_quantiles"].values[:, place])
        if has_group_bands or place == 0:
            axes.fill_between(
                grid, *ends, color=tone if has_group_bands else BAND, alpha=0.25, lw=0
            )
    axes.plot([], [], "|", color=INK, ms=6, mew=0.7, label="censored")
    for name, line in zip(curves, LINES, strict=False):
        axes.plot([], [], line, color=INK if has_groups else colours[name], label=literal(name, 24))
    axes.fill_between([], [], color=BAND, alpha=0.25, lw=0, label=f"95%, {literal(curves[0], 24)}")
    axes.set(ylim=(-0.02, 1.02), ylabel="share at or below" if is_rising else "share surviving")
    _label_values(axes, leader, observed.label(observed.column))
    axes.set_xlim(grid[0], grid[-1])
    figure.add_legend(axes)


def _is_dotted(distribution: xr.Dataset) -> bool:
    """Return whether a distribution is discrete, with few enough values to mark each."""
    return bool(distribution.attrs["is_discrete"]) and distribution.sizes["value"] <= _MOST_BINS


def _edges(distribution: xr.Dataset, y: Array) -> Array:
    """Return the edges of the histogram's bins, which span the distribution's grid."""
    grid = distribution["grid"].values
    count = int(np.clip(3 * np.sqrt(len(y)), _FEWEST_BINS, _MOST_BINS))
    if distribution.attrs["is_logarithmic"]:
        return np.geomspace(grid[0], grid[-1], count + 1)
    # Values that were rounded need bins that hold equally many of their steps.
    distinct = np.unique(y)
    step = 1.0 if distribution.attrs["is_discrete"] else 0.0
    if not (step or distribution.attrs["is_rate"]) and 1 < len(distinct) < len(y) / 2:
        step = float(np.diff(distinct).min())
    if not step:
        edges = np.asarray(
            MaxNLocator(round(1.4 * count), steps=[1, 2, 2.5, 5]).tick_values(grid[0], grid[-1])
        )
        fills_window = np.allclose(edges[[0, -1]], grid[[0, -1]], 0, 1e-6 * np.ptp(grid))
        is_cut = distribution.attrs["is_rate"] and not fills_window
        return np.linspace(grid[0], grid[-1], count + 1) if is_cut else edges
    width = step * max(round(np.ptp(grid) / count / step), 1)
    start = distinct[0] - step * np.floor((distinct[0] - grid[0]) / step) - step / 2
    return start + width * np.arange((grid[-1] - start) // width + 2)


def _scale(distribution: xr.Dataset, edges: Array | None) -> Array:
    """Return the factor from a density to rows in a bin or, without bins, to the axis's density."""
    grid, is_log = distribution["grid"].values, distribution.attrs["is_logarithmic"]
    slope = grid if is_log else np.ones(len(grid))
    if edges is None:
        return slope
    rows = 1 if distribution.attrs["is_rate"] else distribution["expected_rows"].item()
    return rows * slope * (np.log(edges[1] / edges[0]) if is_log else edges[1] - edges[0])


def _draw_leader(axes: Axes, distribution: xr.Dataset, scale: Array, colour: str) -> float:
    """Draw the leader's band and components. Return a height that holds all but a sharp spike."""
    grid = distribution["grid"].values
    low, high = scale * distribution["density_quantiles"].values
    label = "" if np.array_equal(low, high) else "its 95% band"
    if _is_dotted(distribution):
        axes.vlines(grid, low, high, color=colour, alpha=0.35, lw=4, label=label)
        return float(high.max())
    axes.fill_between(grid, low, high, color=colour, alpha=0.2, lw=0, label=label)
    if distribution.sizes.get("component", 1) > 1:
        parts = scale * distribution["component_density"].values
        first, *_ = axes.plot(grid, parts.T, color=colour, lw=0.5)
        first.set_label("its components")
    return float(np.quantile(high, 0.99, method="higher"))


def _excess(counts: Array, distribution: xr.Dataset, edges: Array) -> Array:
    """Return each bin's Poisson deviance residual, which is near normal even for few rows."""
    ends = np.floor(edges) if distribution.attrs["is_discrete"] else edges
    grid, survival = distribution["grid"].values, distribution["survival"].values
    before = survival[0] + distribution["density"].values[0] * distribution.attrs["is_discrete"]
    above = np.interp(ends, grid, survival, left=before)
    expected = np.maximum(-np.diff(above) * distribution["expected_rows"].item(), 1e-9)
    deviance = 2 * (expected - counts + counts * np.log(np.maximum(counts, 1) / expected))
    return np.sign(counts - expected) * np.sqrt(np.abs(deviance))


def _count_label(distribution: xr.Dataset, edges: Array) -> str:
    things, width = "events" if distribution.attrs["is_rate"] else "rows", edges[1] - edges[0]
    if distribution.attrs["is_logarithmic"]:
        return f"{things} in a bin"
    is_single = distribution.attrs["is_discrete"] and width == 1
    return things if is_single else f"{things} in a bin of {tick_text(float(f'{width:.3g}'))}"


def _density_label(distribution: xr.Dataset) -> str:
    attributes = distribution.attrs
    name = (
        "rate"
        if attributes["is_rate"]
        else "probability"
        if attributes["is_discrete"]
        else "density"
    )
    return name + (" in the logarithm" if attributes["is_logarithmic"] else "")


def _label_values(axes: Axes, distribution: xr.Dataset, label: str) -> None:
    """Label the axis of the observed values, with a scale and ticks that suit them."""
    axes.set_xlabel(label)
    if distribution.attrs["is_logarithmic"]:
        axes.set_xscale("log")
        logarithmic(axes.xaxis)
    else:
        axes.locator_params(axis="x", nbins=7, integer=bool(distribution.attrs["is_discrete"]))
        if distribution.attrs["is_discrete"]:
            axes.xaxis.set_major_formatter("{x:,.0f}")
        elif distribution["grid"].max() > 1e5 and not distribution["grid"].min():
            axes.xaxis.set_major_formatter(lambda value, _: tick_text(value))
