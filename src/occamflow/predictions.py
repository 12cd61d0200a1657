"""Predictions that a user asks for: at given values and labels, and with or without the noise."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
import xarray as xr

from occamflow import solve
from occamflow.arrays import Array, Values, random_stream
from occamflow.datasets.bands import band, band_of
from occamflow.datasets.points import spread_over, trials_column
from occamflow.errors import DataWarning, StudyError, listing, located
from occamflow.evidence.posterior import prediction
from occamflow.evidence.posterior.new_rows import NewRows, given_columns
from occamflow.model.expression import columns_in
from occamflow.model.observation import Observation
from occamflow.model.program import Data
from occamflow.model.scope import Scope
from occamflow.store.variables import described
from occamflow.study.reading import attributes_of
from occamflow.study.split import Label
from occamflow.study.study import Study
from occamflow.study.tables.table import Table

# From a model's name and its draws, its prediction.
BandMaker = Callable[[str, Values], xr.Dataset]


def table_at(at: Any) -> Table | None:
    with located("at"):
        return None if at is None else Table.of(at).named({}, ())


def groups_asked(study: Study, at: Table | None) -> dict[Label, Array] | None:
    """The rows of `at` for each group of `by`, if it names any."""
    if at is None or not (study.sources and study.sources.split):
        return None
    with located("at"):
        return study.sources.split.groups_in(at)


def joined_groups(
    study: Study, rows: Mapping[Label, Array], bands: Sequence[xr.Dataset]
) -> xr.Dataset:
    """The groups' bands as one, with each point in the place of its row."""
    parts = [
        band.merge(described({"by_group": ("point", np.full(band.sizes["point"], label))}))
        for label, band in zip(rows, bands, strict=True)
    ]
    whole = xr.concat(parts, "point", data_vars="all", join="outer")
    of_one_group = attributes_of(study.readings)
    whole.attrs = {key: own for key, own in bands[0].attrs.items() if key not in of_one_group}
    return whole.isel(point=np.concatenate(list(rows.values())).argsort())


def column_asked(
    study: Study, names: Sequence[str], observed: str | None, at: Table | None, noise: bool
) -> str:
    """Unless `observed` says, the first statement that `at` suffices for and that uses most."""
    column = study.observed_column(observed)
    if observed or at is None or len(study.datasets) == 1:
        return column
    used = {}
    for own in study.datasets:
        if describing := [name for name in names if own in study.model(name).described]:
            needed = _needed(study, describing, own, at, noise)
            if all(_header(at, name) for name in needed):
                used[own] = len(needed)
    return max(used, key=used.__getitem__, default=column)


def band_maker(
    study: Study, names: Sequence[str], column: str, at: Table | None, noise: bool
) -> BandMaker:
    """With `noise`, a band is that of a new measurement, and without `at` it is at the rows."""
    observations = {name: study.model(name).observation(column) for name in names}
    for name, own in observations.items() if noise else ():
        if own.covariance or own.has_random_rows:
            cause = "its noise is correlated" if own.covariance else "its rows are events"
            raise StudyError(f"noise: {name} predicts no single new row, since {cause}.")
    if at is not None:
        return _bands_at(study, names, column, at, noise)
    if not noise:
        places = solve.places_of(study)[column]
        return lambda name, draws: band(observations[name], draws, places)
    return _noisy_bands_at_rows(study, observations, study.datasets[column])


def _noisy_bands_at_rows(
    study: Study, observations: Mapping[str, Observation], data: Data
) -> BandMaker:
    rows = spread_over(data.rows)
    used = columns_in(*(part for own in observations.values() for part in own.uncensored.formulas))
    columns = {
        own: data.columns[own][rows]
        for own in used
        if own in data.columns.keys() - data.levels.keys()
    }

    def at_rows(name: str, draws: Values) -> xr.Dataset:
        own, random = observations[name], random_stream(study.seed, name, "noise")
        # A user's function may need all the rows.
        given = np.arange(data.rows) if own.data.couples_rows(*own.formulas) else rows
        curves = prediction.curves_at_rows(own, draws, given)
        values = prediction.with_noise(own, draws, curves, own.data.at_rows(given), random)
        return band_of(own.in_own_units(values[:, np.searchsorted(given, rows)]), columns)

    return at_rows


def _header(at: Table, name: str) -> str | None:
    """A column of a named table may be given with or without that name."""
    scope = Scope(at.names.keys())
    return scope.column(name.replace(".", "_")) or scope.column(name.rpartition(".")[2])


def _lacking_trials(
    study: Study, names: Sequence[str], column: str, at: Table, noise: bool
) -> str | None:
    """The column of a binomial's trials, if the curve is to be for one trial."""
    trials = trials_column([study.model(name).observation(column) for name in names])
    return trials if trials and not (noise or _header(at, trials)) else None


def _needed(study: Study, names: Sequence[str], column: str, at: Table, noise: bool) -> list[str]:
    """The columns for which `at` must give values."""
    each = (given_columns(own, own.observation(column), noise) for own in map(study.model, names))
    trials = _lacking_trials(study, names, column, at, noise)
    return list(dict.fromkeys(name for own in each for name in own if name != trials))


def _bands_at(
    study: Study, names: Sequence[str], column: str, table: Table, noise: bool
) -> BandMaker:
    """The table is read and checked at once, before any model is fitted."""
    models = {name: study.model(name) for name in names}
    levels = study.datasets[column].levels
    needed = _needed(study, names, column, table, noise)
    trials, count = _lacking_trials(study, names, column, table, noise), len(table.row_numbers)
    with located("at"):

        def headers(wanted: Sequence[str]) -> list[str]:
            found = {name: _header(table, name) for name in wanted}
            if missing := [name for name, header in found.items() if not header]:
                raise StudyError(f"give values for {listing(missing)} too.")
            return [str(found[name]) for name in wanted]

        @cache
        def read(name: str, is_text: bool) -> Array:
            if name == trials:
                return np.ones(count)
            (header,) = headers([name])
            return _texts(table, header) if is_text else table.numbers(header)

        headers(needed)
        rows = {
            name: NewRows(own, own.observation(column), read, count, noise)
            for name, own in models.items()
        }
        shown = needed or [name for name in table.names if table.labels(name).levels is None]
        shown = [*shown, trials] if trials else shown
        numbers = {name: read(name, False) for name in shown if name not in levels}
        texts = [read(name, True).tolist() for name in needed if name in levels]
    if new := dict.fromkeys(label for own in rows.values() for label in own.new_labels):
        message = f"The data have no {listing(new, 5)}, so the prediction is for a new group."
        warnings.warn(message, DataWarning, stacklevel=5)
    labels = {"group": np.array([", ".join(own) for own in zip(*texts, strict=True)], dtype=str)}
    has_groups = any(own.prior.groupings for own in models.values())

    def of_model(name: str, draws: Values) -> xr.Dataset:
        curves = rows[name].curves(draws, random_stream(study.seed, name, "new groups"))
        about = (labels if texts else {}) | (
            {"is_new_group": rows[name].is_new} if has_groups else {}
        )
        return band_of(curves, numbers, **about)

    return of_model


def _texts(table: Table, header: str) -> Array:
    values, levels = table.labels(header)
    if np.isnan(values).any():
        raise StudyError(f"give {header} a value in every row.")
    if levels is None:
        return np.array([f"{value:.15g}" for value in values], dtype=str)
    return levels[values.astype(int)]
