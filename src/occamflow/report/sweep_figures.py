"""Draws the probability of each model against one swept key."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from occamflow.arrays import Array
from occamflow.report.style import COLOURS, LINES, WIDTH, StyledFigure, literal
from occamflow.report.sweep_views import along
from occamflow.study.sweep import REFERENCE, SEED

MARKERS = ("o", "s", "^", "D", "v")
_MOST_MARKED = 40
_MOST_REFERENCES = 30
_LABELS = {
    "probability": "posterior probability",
    "entropic_probability": "with the entropic prior",
    "log_occam_factor": "ln Occam factor",
}


def key_figure(grid: xr.Dataset, key: str) -> Figure:
    """Draw the leading models along `key`, averaged over any seeds, with the other keys held."""
    view, notes = along(grid, [key])
    verdicts = [name for name in ("probability", "entropic_probability") if name in view]
    models = _leading(view, verdicts)
    is_averaged = key != SEED and view.sizes.get(SEED, 1) > 1
    if is_averaged:
        notes.append(
            f"mean of {view.sizes[SEED]:,} seeds"
            + (", with the middle 68%" if key != REFERENCE else "")
        )
    if len(models) < view.sizes["model"]:
        notes.append(f"the leading {len(models)} of {view.sizes['model']} models")
    view = view.sel(model=models)
    if "entropic_probability" in view:  # which `reference: none` leaves empty
        view["entropic_probability"] = view["entropic_probability"].fillna(view["probability"])
    if key == REFERENCE:
        figure = _by_reference(view.isel({key: slice(_MOST_REFERENCES)}))
    else:
        occam = ["log_occam_factor"] if key != SEED and len(verdicts) == 1 else []
        figure = _by_number(view, key, verdicts + occam)
    figure.axes[0].set_title(literal("; ".join(notes), 110))
    handles, labels = figure.axes[0].get_legend_handles_labels()
    if handles:
        figure.legend(
            handles,
            labels,
            loc="outside lower center",
            ncols=min(len(labels), 5 if max(map(len, labels)) < 14 else 3),
        )
    return figure


def number_axis(axes: Axes, key: str, values: Array) -> None:
    """Label the x axis, and make it logarithmic if that spreads the values more evenly."""
    axes.set_xlabel(literal(key))
    positive = values[values > 0]
    is_wide = len(positive) > 2 and positive.max() >= 10 * positive.min() and values.min() >= 0
    if key != SEED and is_wide and np.median(positive) < 0.35 * positive.max():
        if values.min() > 0:
            axes.set_xscale("log")
        else:
            axes.set_xscale("symlog", linthresh=positive.min(), linscale=0.4)
        axes.xaxis.set_major_formatter("{x:g}")
    elif values.dtype.kind == "i":
        axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))


def _leading(view: xr.Dataset, verdicts: list[str]) -> list[str]:
    """Return the models to draw: all in the study's order, or if too many, the most probable."""
    shares = [
        np.nan_to_num(view[name].values).reshape(-1, view.sizes["model"]) for name in verdicts
    ]
    order = np.argsort(-np.concatenate(shares).sum(0), kind="stable")
    return (
        view["model"]
        .values[order[: len(COLOURS)] if len(order) > len(COLOURS) else np.sort(order)]
        .tolist()
    )


def _by_number(view: xr.Dataset, key: str, variables: list[str]) -> Figure:
    """Draw a panel for each variable against a numeric key, with a band for the seeds' scatter."""
    figure = StyledFigure(figsize=(WIDTH, 1.6 + 1.8 * len(variables)), layout="constrained")
    panels = figure.subplots(len(variables), sharex=True, squeeze=False)[:, 0]
    order = view[key].values.argsort()
    x = view[key].values[order]
    is_possible = view["log_evidence"].load() > -np.inf
    for axes, variable in zip(panels, variables, strict=True):
        values = view[variable].load()
        values = values.where(is_possible) if variable == "log_occam_factor" else values
        for index, name in enumerate(view["model"].values):
            by_seed = values.sel(model=name).transpose(key, ...).values.reshape(len(x), -1)[order]
            mean, low, high = _spread(by_seed)
            look: dict[str, Any] = {"color": COLOURS[index], "label": literal(name, 30)}
            if key == SEED:
                axes.plot(x, mean, MARKERS[index], ms=4 if len(x) <= _MOST_MARKED else 1.5, **look)
                continue
            marker = MARKERS[index] if len(x) <= _MOST_MARKED else ""
            axes.plot(x, mean, ls=LINES[index], marker=marker, ms=3, **look)
            if by_seed.shape[1] > 1:
                axes.fill_between(x, low, high, color=COLOURS[index], alpha=0.15, lw=0)
        axes.set_ylabel(_LABELS[variable])
        if variable != "log_occam_factor":
            axes.set_ylim(-0.04, 1.04)
    number_axis(panels[-1], key, x)
    figure.align_ylabels()
    return figure


def _spread(values: Array) -> Array:
    """Return each row's mean and its 16% and 84% points, leaving out the points that failed."""
    spread = np.full((3, len(values)), np.nan)
    if (is_known := np.isfinite(values).any(1)).any():
        known = values[is_known]
        quantile = np.quantile if np.isfinite(known).all() else np.nanquantile
        spread[:, is_known] = [np.nanmean(known, 1), *quantile(known, [0.16, 0.84], axis=1)]
    return spread


def _by_reference(view: xr.Dataset) -> Figure:
    """Draw a bar for each reference, and one for none, each shared out among the models."""
    plain = view["probability"].load().mean([key for key in (SEED, REFERENCE) if key in view.dims])
    entropic = view["entropic_probability"].load()
    entropic = entropic.mean(SEED) if SEED in view.dims else entropic
    shares = np.vstack([plain.values, entropic.transpose(REFERENCE, "model").values])
    labels = ["no entropic prior", *(literal(text, 44) for text in view[REFERENCE].values)]
    figure = StyledFigure(figsize=(WIDTH, 1.7 + 0.27 * len(labels)), layout="constrained")
    axes = figure.subplots()
    places = np.arange(len(labels)) + 0.4 * (np.arange(len(labels)) > 0)
    for place in places[np.isnan(shares[:, 0])]:
        axes.text(0.01, place, "failed", va="center")
    shares = np.nan_to_num(shares)
    starts = shares.cumsum(1) - shares
    for index, name in enumerate(view["model"].values):
        look: dict[str, Any] = {"color": COLOURS[index], "label": literal(name, 30)}
        axes.barh(places, shares[:, index], 0.75, starts[:, index], **look)
    axes.set_yticks(places, labels)
    axes.set(xlabel="posterior probability", xlim=(0, 1), ylim=(places[-1] + 0.6, -0.6))
    return figure
