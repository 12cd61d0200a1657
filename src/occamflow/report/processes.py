"""Draws the Gaussian processes of the most probable model that has any, apart from its mean."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from occamflow.arrays import Array
from occamflow.report.models import leader_with_processes
from occamflow.report.observed import column_label
from occamflow.report.style import BAND, COLOURS, INK, WIDTH, PanelStack, StyledFigure, literal
from occamflow.store.layout import Results

_SDS_IN_THE_BAND = 1.96


def process_figure(results: Results) -> Figure:
    """Draw a panel for each process, and under each statement's one for what they leave."""
    if (model := leader_with_processes(results)) is None:
        return PanelStack.of_text("No leading model has a gp term.")
    columns = results.fit(model).attrs["with_processes"].splitlines()
    statements = [results.fit_of(model, "processes", column) for column in columns]
    heights = [
        height for statement in statements for height in (*[1.5] * statement.sizes["process"], 0.7)
    ]
    figure = StyledFigure((WIDTH, 0.9 + sum(heights) + 0.5 * len(heights)), layout="constrained")
    panels = iter(figure.subplots(len(heights), height_ratios=heights))
    for column, statement in zip(columns, statements, strict=True):
        data = results.data_of(column)
        remainder = statement["residual"].values - statement["row_mean"].sum("process").values
        for place in range(statement.sizes["process"]):
            _draw_process(axes := next(panels), process := statement.isel(process=place), remainder)
            axes.set_xlabel(along := column_label(data, process["along"].item()))
            axes.set_ylabel(column_label(data, statement.attrs["of"]) + "\nless the mean")
        axes = next(panels)
        axes.axhline(0, color=BAND, lw=0.7)
        _dots(axes, process["row_time"].values, remainder, INK)
        axes.set_title(f"what is left by {literal(model)}", loc="right", pad=2)
        axes.set(ylabel="residual", xlabel=along)
    figure.align_ylabels()
    return figure


def _draw_process(axes: Axes, process: xr.Dataset, remainder: Array) -> None:
    """Draw a process with its band, over the data less the mean and any other process."""
    groups = dict.fromkeys(process["point_group"].values.tolist())
    for group, colour in zip(groups, COLOURS, strict=False):
        of_group = process.isel(point=process["point_group"] == group)
        time, mean, sd = (of_group[f"point_{name}"].values for name in ("time", "mean", "sd"))
        band = mean + _SDS_IN_THE_BAND * np.array([-sd, sd])
        axes.fill_between(time, *band, color=colour, alpha=0.25, lw=0)
        axes.plot(time, mean, color=colour, lw=1, label=literal(group, 14))
        rows = process["row_group"].values == group
        values = (remainder + process["row_mean"].values)[rows]
        _dots(axes, process["row_time"].values[rows], values, colour if group else INK)
    count = len(set(process["row_group"].values))
    shown = f", {len(groups)} of {count} groups" if len(groups) < count else ""
    axes.set_title(literal(process["formula"].item(), 70) + shown, loc="right", pad=2)
    if any(groups):
        axes.legend(loc="center left", bbox_to_anchor=(1, 0.5))


def _dots(axes: Axes, x: Array, y: Array, colour: str) -> None:
    axes.plot(x, y, "o", color=colour, markersize=2.5 if len(x) < 500 else 1.2, markeredgewidth=0)
