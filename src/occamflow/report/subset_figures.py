"""Draws each term's inclusion probability and averaged coefficient, and the best subsets."""

import re

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from occamflow.arrays import Array
from occamflow.datasets.subsets import GROUP
from occamflow.report.style import BAND, COLOURS, INK, WIDTH, PanelStack, StyledFigure, literal
from occamflow.report.subsets import by_probability, under_other_priors
from occamflow.store.checks import checks_in
from occamflow.store.layout import Results

_MOST_TERMS, _MOST_SUBSETS, _MOST_CONTRASTS = 25, 20, 8
_ROW = 0.19  # inches
_NOTHING = "The data rule out every model with subsets."


def inclusion_figure(results: Results) -> Figure:
    """Draw each term's inclusion probability beside its effect, averaged over all subsets."""
    if (model := checks_in(results).model_with_subsets) is None:
        return PanelStack.of_text(_NOTHING)
    subsets = results.fit(model, GROUP)
    shown = by_probability(subsets, _MOST_TERMS)
    terms, probability = shown["term"].values.tolist(), shown["inclusion_probability"].values
    draws = results.fit(model, "posterior")["coefficient"]
    lines = [_lines_of(term, draws["term"].values, results) for term in terms]
    *starts, count = np.cumsum([0, *map(len, lines)])
    rows = np.array(starts)
    # Long labels come out a little wider in the file than the layout measures them.
    layout = ConstrainedLayoutEngine(w_pad=0.12)
    figure = StyledFigure((WIDTH, _ROW * max(count, 3) + 1.5), layout=layout)
    left, right = figure.subplots(1, 2, sharey=True)

    left.barh(rows, probability, 0.7, color=COLOURS[0], label="as written")
    others = under_other_priors(results, shown["term"]).values.reshape(-1, len(rows))
    ends = (extreme.reduce([probability, *others]) for extreme in (np.fmin, np.fmax))
    left.hlines(rows, *ends, color=INK, lw=1, label="priors ×0.1 to ×10")
    prior = subsets["prior_inclusion_probability"].item()
    left.axvline(prior, color=COLOURS[1], lw=0.8, ls="--", label="before the data")
    left.set(xlim=(0, 1), xlabel=f"inclusion probability\nin model {literal(model, 20)}")
    _label_terms(left, shown, subsets)
    left.set_yticks(range(count), [label for term_lines in lines for label, _ in term_lines])
    left.set_ylim(count - 0.4, -0.6)
    for place in np.setdiff1d(range(count), rows):
        left.get_yticklabels()[place].set(size=7.5, style="italic")
    logs = shown["log_inclusion_bayes_factor"].values
    factors = [f"{log:.1f}" if abs(log) < 100 else f"{log:.0f}" for log in logs]
    beside = left.secondary_yaxis("right")
    beside.set_yticks(rows, [factor.replace("-", "\N{MINUS SIGN}") for factor in factors])
    beside.tick_params(length=0)
    beside.spines["right"].set_visible(False)
    left.annotate("ln B", (1, 1), (4, 2), "axes fraction", "offset points")

    for start, term_lines, sd in zip(rows, lines, shown["term_sd"].values, strict=True):
        for row, (_, functions) in enumerate(term_lines, start):
            if functions:
                _coefficients(right, row, sd * draws.values[0][:, functions])
    right.axvline(0, color=BAND, lw=0.7, zorder=0)
    right.set_xlabel("effect of one sd, or of a label,\nwith 95% interval")
    right.tick_params(axis="y", length=0)
    right.spines["left"].set_visible(False)
    figure.legend(*left.get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return figure


def subsets_figure(results: Results) -> Figure:
    """Draw the most probable subsets as columns of a grid, under their probabilities."""
    if (model := checks_in(results).model_with_subsets) is None:
        return PanelStack.of_text(_NOTHING)
    subsets = results.fit(model, GROUP)
    shown = by_probability(subsets, _MOST_TERMS).isel(subset=slice(_MOST_SUBSETS))
    ranks, height = shown["subset"].values, _ROW * max(shown.sizes["term"], 3)
    figure = StyledFigure((WIDTH, height + 2), layout="constrained")
    top, grid = figure.subplots(2, sharex=True, height_ratios=(1, height))
    top.bar(ranks, shown["subset_probability"].values, 0.7, color=COLOURS[0])
    top.set_ylabel("probability")
    columns, rows = np.indices(shown["includes"].shape)
    is_in = shown["includes"].values
    grid.plot(ranks[columns[~is_in]], rows[~is_in], ".", color=BAND, ms=2)
    grid.plot(ranks[columns[is_in]], rows[is_in], "s", color=COLOURS[0], ms=7)
    _label_terms(grid, shown, subsets)
    share = shown["subset_probability"].sum().item()
    grid.set_xticks(ranks)
    grid.set_xlabel(
        f"the {len(ranks)} most probable subsets of {literal(model, 24)}, which hold {share:.0%} "
        "of its probability"
    )
    return figure


def _label_terms(axes: Axes, shown: xr.Dataset, subsets: xr.Dataset) -> None:
    count, total = shown.sizes["term"], subsets.sizes["term"]
    axes.set_yticks(range(count), [literal(term, 20) for term in shown["term"].values.tolist()])
    axes.set_ylim(count - 0.4, -0.6)
    if count < total:
        axes.set_ylabel(f"the {count} most probable of {total} terms")


def _lines_of(term: str, labels: Array, results: Results) -> list[tuple[str, list[int]]]:
    """Return the lines that a term takes: the label of each, and the indices of its coefficients.

    A column of text has a further line for each contrast. `labels` are those of all the
    coefficients. Each may start with its statement's column, and end with a contrast or a
    component.
    """
    pattern = re.compile(rf"(?:[^\[]*: )?{re.escape(term)}(?:\[(.*)\])?")
    contrast_of = {
        place: match[1] for place, label in enumerate(labels) if (match := pattern.fullmatch(label))
    }
    columns = (data[term].values for data in map(results.data_of, results.observed) if term in data)
    texts = next((values for values in columns if values.dtype.kind in "UO"), None)
    if texts is None or len(contrast_of) > _MOST_CONTRASTS:
        return [(literal(term, 24), list(contrast_of))]
    base = literal(min({*texts.tolist()} - {*contrast_of.values()}, default=""), 14)
    contrasts = [(f"{literal(text, 14)} − {base}", [place]) for place, text in contrast_of.items()]
    return [(literal(term, 24), []), *contrasts]


def _coefficients(axes: Axes, row: int, draws: Array) -> None:
    """Draw the means and 95% intervals of a term's coefficients, one below another in its row."""
    places = row + 0.7 * ((np.arange(draws.shape[1]) + 0.5) / max(draws.shape[1], 1) - 0.5)
    axes.hlines(places, *np.quantile(draws, [0.025, 0.975], axis=0), color=COLOURS[0], lw=1)
    axes.plot(draws.mean(0), places, "o", color=COLOURS[0], ms=3)
