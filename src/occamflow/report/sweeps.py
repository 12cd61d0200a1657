"""Lists the figures and words the sections of a sweep or a recovery.

Matplotlib is imported only to draw.
"""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import xarray as xr

from occamflow.errors import StudyError, listing, suggestion
from occamflow.report.section import Section, Table
from occamflow.report.sweep_views import finds_truth, keys_of, study_of, thinned
from occamflow.report.winners import by_group, group_section, tally
from occamflow.store.files import open_grid
from occamflow.store.layout import Results, file_stems
from occamflow.store.overview import failures

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class SweepFigure(NamedTuple):
    """A figure of a sweep or a recovery. `kind` chooses its drawer, and `key` its x axis."""

    kind: str
    caption: str
    key: str = ""


_MOST_LEADERS, _MOST_ROWS = 3, 50
_LEADERS = {
    "probability": "The most probable model is",
    "entropic_probability": "With the entropic prior it is",
}

RECOVERY_FIGURES = {
    "recovery": SweepFigure(
        "recovery", "How often each model is recognised in its own simulated data."
    )
}


def sweep_figures(
    keys: Sequence[str], true_model: str | None, by: str | None
) -> dict[str, SweepFigure]:
    """Return the figures of a sweep by name. `by` is the key that runs over groups, if any."""
    of_groups = (
        f"The probability of each model for each {by}; and the winner's parameters, as medians "
        "with 95% intervals."
    )
    figures = {
        f"sweep_{stem}": SweepFigure("groups", of_groups, key)
        if key == by
        else SweepFigure("key", f"The probability of the leading models against {key}.", key)
        for key, stem in file_stems(keys).items()
    }
    if true_model is not None:
        caption = f"How often the evidence, BIC and AIC put the true model, {true_model}, first."
        figures["true_model"] = SweepFigure("truth", caption)
    return figures


def figure(drawing: SweepFigure, grid: xr.Dataset) -> "Figure":
    """Draw one figure of a grid, with its title."""
    from occamflow.report import group_figure, recovery_figures, style, sweep_figures

    drawers: dict[str, Callable[[], Figure]] = {
        "key": lambda: sweep_figures.key_figure(grid, drawing.key),
        "groups": lambda: group_figure.group_figure(grid),
        "truth": lambda: recovery_figures.truth_figure(grid),
        "recovery": lambda: recovery_figures.recovery_figure(grid),
    }
    drawer, study = drawers[drawing.kind], study_of(grid)
    is_simulated = drawing.kind == "recovery" or "simulate" in study.get("data", {})
    return style.drawn(
        lambda: style.titled(drawer(), grid.attrs["title"], is_simulated), study.get("labels", {})
    )


def draw(drawing: SweepFigure, source: Path, paths: Sequence[Path]) -> None:
    """Draw one figure of the grid in the file `source`, and save it to each of the paths."""
    from occamflow.report import style

    with open_grid(source) as grid:
        style.save(figure(drawing, grid), paths)


def named_figure(results: Results, name: str, others: Sequence[str]) -> "Figure":
    """Draw a figure of the sweep or the recovery by its name, or raise StudyError.

    `others` are the names of the study's other figures, which the error also lists.
    """
    names = list(others)
    is_recovery = name in RECOVERY_FIGURES
    if is_recovery or name.startswith(("sweep_", "true_model")):
        with results.grid(results.layout.recovery if is_recovery else results.layout.sweep) as grid:
            if grid is not None:
                about = keys_of(grid), grid.attrs.get("true_model"), grid.attrs.get("by")
                drawings = RECOVERY_FIGURES if is_recovery else sweep_figures(*about)
                if name in drawings:
                    return figure(drawings[name], grid)
                names = [*drawings, *names]
    raise StudyError(
        f"the study has no figure '{name}'.{suggestion(name, names)} "
        f"The kinds are {listing(names, 20)}."
    )


def sections(results: Results) -> list[Section]:
    """Return a section for the study's sweep and one for its recovery, where it has them."""
    described = []
    for path, describe in (
        (results.layout.sweep, _sweep_section),
        (results.layout.recovery, _recovery_section),
    ):
        with results.grid(path) as grid:
            if grid is not None and grid.attrs.get("study") == results.table.attrs["study"]:
                is_by_alone = (
                    keys_of(grid) == [grid.attrs.get("by")] and "true_model" not in grid.attrs
                )
                described += [] if is_by_alone else [describe(grid)]
    return described


def of_groups(results: Results) -> tuple[list[str], list[Section]]:
    """Return the tally that precedes the verdict and the section on groups, if there is `by`."""
    if results.shown_group is None:
        return [], []
    with results.grid(results.layout.sweep) as grid:
        if grid is None:
            return [], []
        figures = sweep_figures(keys_of(grid), None, grid.attrs["by"])
        by_name = {name: drawing for name, drawing in figures.items() if drawing.kind == "groups"}
        view = by_group(grid)
        return [tally(view)], [
            group_section(view, failures(grid, "winners.csv"), _captions(by_name))
        ]


def _sweep_section(grid: xr.Dataset) -> Section:
    """Return the section that says what a sweep covers, and which models lead in it."""
    keys, total = keys_of(grid), grid["failure"].size
    extent = " by ".join(f"{key} ({grid.sizes[key]:,})" for key in keys)
    sentences = [f"The sweep covers {extent}: {_points(total)}."]
    view = thinned(grid, keys)
    looked_at = view["failure"].size
    if looked_at < total:
        sentences.append(f"Models are ranked here on a sample of {_points(looked_at)}.")
    for variable, opening in _LEADERS.items():
        if variable in view and (leaders := _leaders(view[variable])):
            sentences.append(f"{opening} {leaders}.")
    if warned := grid.attrs["warned_points"]:
        sentences.append(
            f"At {_points(warned)} in all, a model has a warning: see 'warnings' in sweep.nc."
        )
    truth, table = grid.attrs.get("true_model"), []
    if truth is not None:
        table = [("criterion", f"puts {truth} first")]
        for name, is_found in finds_truth(view).items():
            table += [(name, f"{is_found.mean().item():.1%}")] if is_found.count() else []
    figures = sweep_figures(keys, truth, grid.attrs.get("by"))
    figures = {name: drawing for name, drawing in figures.items() if drawing.kind != "groups"}
    return Section(
        "Sweep", sentences + failures(grid, "sweep.nc"), _tables(table), _captions(figures)
    )


def _leaders(probability: xr.DataArray) -> str:
    """Say at how many points each of the commonest winners leads."""
    values = probability.values.reshape(-1, probability.sizes["model"])
    counts = np.bincount(values[np.isfinite(values[:, 0])].argmax(1))
    names = probability["model"].values
    order = np.argsort(-counts, kind="stable")
    parts = [
        f"{names[place]} at {_points(counts[place])}"
        for place in order[:_MOST_LEADERS]
        if counts[place]
    ]
    others = counts[order[_MOST_LEADERS:]].sum()
    return ", ".join(parts) + (f", and another at {_points(others)}" if others else "")


def _points(count: int) -> str:
    return f"{count:,} point{'s' * int(count > 1)}"


def _recovery_section(grid: xr.Dataset) -> Section:
    """Return the section on how often each model is recognised, and on calibration."""
    count, source = grid.sizes["replicate"], grid.attrs["simulated_from"]
    sentences = [f"Data sets simulated from each model's {source}: {count:,}."]
    if source == "posterior":
        sentences.append(
            "Some priors here are defaults or are set from the data, so they cannot be simulated "
            "from. This shows whether models like the fitted ones can be told apart; it says "
            "nothing of whether the probabilities are calibrated."
        )
    elif grid.attrs.get("calibrated") == 1:
        sentences.append(
            "The probabilities pass the test of calibration: models are true as often as stated, "
            f"within errors of up to {np.nanmax(grid['observed_error'].values):.2g}."
        )
    elif "calibrated" in grid.attrs:
        sentences.append("The probabilities fail the test of calibration: do not rely on them.")
    table = [("true model", "recognised", "most often taken for")]
    names = grid["model"].values.tolist()
    for index, shares in enumerate(grid["confusion"].values):
        others = np.where(np.arange(len(names)) == index, 0, shares)
        rival = f"{names[others.argmax()]} ({others.max():.0%})" if others.max() > 0 else ""
        share = "not simulated" if np.isnan(shares[index]) else f"{shares[index]:.0%}"
        table.append((names[index], share, rival))
    return Section(
        "Recovery",
        sentences + failures(grid, "recovery.nc"),
        _tables(table),
        _captions(RECOVERY_FIGURES),
    )


def _tables(table: Sequence[tuple[str, ...]]) -> list[Table]:
    """Make a table from rows, of which the first is the header."""
    header, *rows = table or [()]
    return [Table(header, rows[:_MOST_ROWS], (0, 2), unlisted=max(len(rows) - _MOST_ROWS, 0))]


def _captions(figures: dict[str, SweepFigure]) -> dict[str, str]:
    return {name: drawing.caption for name, drawing in figures.items()}
