"""Reports what a study with `by` found in each group: as tables, as CSV and in words."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import xarray as xr

from occamflow.arrays import Array, slices
from occamflow.errors import listing
from occamflow.report.formats import estimate
from occamflow.report.section import Section, Table
from occamflow.report.sweep_views import keys_of, nearest_to_study
from occamflow.store.tables import csv_text
from occamflow.study.sweep import ESTIMATES

DECISIVE = 0.95

_MOST_ROWS, _MOST_LEADERS, _MOST_PARAMETERS = 24, 3, 4
_NUMBERS_AT_ONCE = 2**20


def by_group(grid: xr.Dataset) -> xr.Dataset:
    """Return the grid along its groups alone, with any swept keys near the study's own values."""
    others = [key for key in keys_of(grid) if key != grid.attrs["by"]]
    return grid.drop_dims("draw", errors="ignore").isel(nearest_to_study(grid, others)).load()


def winners_of(view: xr.Dataset) -> Array:
    """Return the index of each point's most probable model, or -1 where the point failed."""
    probability = view["probability"].values
    return np.where(np.isnan(probability[..., 0]), -1, probability.argmax(-1))


def of_winner(view: xr.Dataset, name: str) -> Array:
    """Return a variable of shape (points, models, ...) at each point's most probable model."""
    winners = winners_of(view)
    return view[name].values[np.arange(len(winners)), winners]


def leading_parameters(view: xr.Dataset, most: int) -> list[int]:
    """Return the indices of the parameters that the winners have most often.

    The commonest of those that tell the models apart is always among them.
    """
    counts = np.isfinite(of_winner(view, "median")).sum(0)
    order = [int(place) for place in np.argsort(-counts, kind="stable") if counts[place]]
    is_in_every_model = np.isfinite(view["median"].values).any(0).all(0)
    telling = [place for place in order if not is_in_every_model[place]][:1]
    return list(dict.fromkeys([*order[: most - 1], *telling, *order]))[:most]


def winners_csv(grid: xr.Dataset) -> str:
    """Return winners.csv: a line for each point, with its winner and that model's estimates."""
    grid = grid.drop_dims("draw", errors="ignore")
    keys, models = keys_of(grid), grid["model"].values.tolist()
    header = [*keys, "winner", "probability", "runner_up", "log_bayes_factor"]
    header += ["entropic_winner"] if "entropic_probability" in grid else []
    header += ["fits", "p_value", "is_reliable", "rows_used", *(f"P({model})" for model in models)]
    header += [f"{name} {summary}" for name in grid["parameter"].values for summary in ESTIMATES]
    return csv_text([*header, "warnings", "failure"], _lines(grid, keys))


def _lines(grid: xr.Dataset, keys: list[str]) -> Iterator[list[Any]]:
    """Yield the cells of each line of winners.csv, reading the grid a slab at a time."""
    models, length = grid["model"].values.tolist(), grid.sizes[keys[0]]
    for rows in slices(length, _NUMBERS_AT_ONCE * length // max(grid["mean"].size, 1)):
        slab = grid.isel({keys[0]: rows}).load()
        count = slab["failure"].size
        flat = {
            name: variable.values.reshape(count, *variable.shape[len(keys) :])
            for name, variable in slab.items()
        }
        labels = np.meshgrid(*(slab[key].values.astype(object) for key in keys), indexing="ij")
        for point in range(count):
            at_point = {name: values[point] for name, values in flat.items()}
            cells = _cells(at_point, models)
            if at_point["failure"]:
                cells = [""] * len(cells)
            yield [*(label.flat[point] for label in labels), *cells, at_point["failure"]]


@np.errstate(all="ignore")
def _cells(point: dict[Any, Array], models: list[str]) -> list[Any]:
    """Return one point's cells, from the winner to the warnings."""
    logs = point["log_evidence"]
    first, *others = np.argsort(-logs - np.log(point["prior_probability"]), kind="stable")
    cells: list[Any] = [models[first], point["probability"][first]]
    cells += [models[others[0]], logs[first] - logs[others[0]]] if others else ["", ""]
    if (entropic := point.get("entropic_probability")) is not None:
        cells.append("" if np.isnan(entropic).any() else models[entropic.argmax()])
    fits = point["fits"][first]
    cells += ["" if np.isnan(fits) else bool(fits), point["p_value"][first]]
    cells += [bool(point["is_reliable"].all()), f"{point['rows_used'][0]:.0f}"]
    cells += [*point["probability"], *np.ravel([point[name][first] for name in ESTIMATES], "F")]
    warnings = zip(models, point["warnings"], strict=True)
    cells.append(" ".join(f"{model}: {warning}" for model, warning in warnings if warning))
    return ["" if isinstance(cell, float) and np.isnan(cell) else cell for cell in cells]


def tally(view: xr.Dataset) -> str:
    """Say how often each model wins, and in how many groups the winner does not fit."""
    winners, key = winners_of(view), view.attrs["by"]
    counts = np.bincount(winners[winners >= 0], minlength=view.sizes["model"])
    order = [place for place in np.argsort(-counts, kind="stable") if counts[place]]
    parts = [f"{view['model'].values[place]} wins in {_groups(counts[place])}" for place in order]
    if others := counts[order[_MOST_LEADERS:]].sum():
        parts[_MOST_LEADERS:] = [f"other models win in {_groups(others)}"]
    text = f"The models were compared for each {key} apart, in {_groups(len(winners))}"
    text += f": {', '.join(parts)}." if parts else "."
    if parts and view.sizes["model"] > 1:
        decided = np.count_nonzero(of_winner(view, "probability") >= DECISIVE)
        text += f" The winner's probability is at least {DECISIVE} in {_groups(decided)}."
    if len(unfit := view[key].values[_is_unfit(view)]):
        text += (
            f" In {_groups(len(unfit))}, the winner does not fit the data ({key} "
            f"{listing(unfit.tolist(), most=5)})."
        )
    failed = np.count_nonzero(winners < 0)
    return text + (f" There is no result for {_groups(failed)}." if failed else "")


def _groups(count: int | np.integer) -> str:
    return f"{count:,} group{'s' * int(count != 1)}"


def _is_unfit(view: xr.Dataset) -> Array:
    """Return a mask of the points whose most probable model fails the predictive check."""
    return of_winner(view, "fits") == 0


def group_section(view: xr.Dataset, failures: list[str], figures: dict[str, str]) -> Section:
    """Return the section on all the groups. `figures` holds the captions of its figures by name."""
    key = view.attrs["by"]
    sentences = [f"winners.csv has the most probable model of each {key}, with its parameters."]
    if _is_unfit(view).any():
        sentences.append(
            "A winner that does not fit has 'fits' false there. It fails the predictive check, as "
            "a true model does in under 1% of groups. To see why, name its group under by.show."
        )
    if unreliable := np.sum((view["is_reliable"] == 0).any("model").values):
        sentences.append(
            f"In {_groups(unreliable)}, an evidence is unreliable: see 'is_reliable' in "
            "winners.csv."
        )
    if warned := np.sum((view["warnings"] != "").any("model").values):
        sentences.append(
            f"In {_groups(warned)}, a model has a warning: see 'warnings' in winners.csv."
        )
    tables = [_models_table(view), _groups_table(view)]
    return Section(f"By {key}", sentences + failures, tables, figures)


def _models_table(view: xr.Dataset) -> Table:
    """Tabulate how often each model wins."""
    winners, probability = winners_of(view), view["probability"].values
    solved = probability[winners >= 0]
    rows = [
        (
            str(view["model"].values[place]),
            f"{np.sum(winners == place):,}",
            f"{np.sum(solved[:, place] >= DECISIVE):,}",
            f"{solved[:, place].mean():.3f}",
        )
        for place in (np.argsort(-solved.sum(0), kind="stable") if len(solved) else ())
    ]
    header = ("model", "wins", f"with probability ≥ {DECISIVE}", "mean probability")
    return Table(header, rows[:_MOST_ROWS], unlisted=max(len(rows) - _MOST_ROWS, 0))


def _groups_table(view: xr.Dataset) -> Table:
    """Tabulate the winner of each group, with its leading parameters."""
    key, shown = view.attrs["by"], leading_parameters(view, _MOST_PARAMETERS)
    winners, probability = winners_of(view), of_winner(view, "probability")
    means, sds = (of_winner(view, name)[:, shown] for name in ("mean", "sd"))
    is_reliable = view["is_reliable"].all("model").values
    is_unfit = _is_unfit(view)
    # If not all can be listed, those that do not fit have the first claim.
    listed = np.sort(np.argsort(~is_unfit, kind="stable")[:_MOST_ROWS])
    rows = []
    for place, label in zip(listed, view[key].values[listed].tolist(), strict=True):
        if winners[place] < 0:
            rows.append([str(label), "no result", *[""] * (1 + len(shown))])
            continue
        doubts = ["does not fit"] if is_unfit[place] else []
        doubts += [] if is_reliable[place] else ["unreliable"]
        winner = view["model"].values[winners[place]]
        if doubts:
            winner += f" ({', '.join(doubts)})"
        estimates = map(_estimate, means[place], sds[place])
        rows.append([str(label), winner, f"{probability[place]:.3f}", *estimates])
    header = [key, "winner", "probability", *view["parameter"].values[shown].tolist()]
    marked = np.flatnonzero(is_unfit[listed]).tolist()
    note = "Each parameter is the winner's posterior mean ± standard deviation."
    return Table(header, rows, (0, 1), note * bool(shown), marked, len(winners) - len(rows))


def _estimate(mean: float, sd: float) -> str:
    return "" if np.isnan(mean) else " ± ".join(estimate(mean, sd))
