"""Predictions that a user asks for: at given values and labels, and with or without the noise."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
import xarray as xr

from occamflow import solve
from occamflow.arrays import Array, Values, random_stream
from occamflow.errors import DataWarning, StudyError, listing, located
from occamflow.evidence import prediction
from occamflow.evidence.new_rows import NewRows, given_columns
from occamflow.model.expression import columns_in
from occamflow.model.observation import Observation
from occamflow.model.program import Data
from occamflow.model.scope import Scope
from occamflow.store.bands import band, band_of
from occamflow.store.places import spread_over
from occamflow.study.study import Study
from occamflow.study.tables.table import Table

# From a model's name and its draws, its prediction.
BandMaker = Callable[[str, Values], xr.Dataset]


def band_maker(study: Study, names: Sequence[str], column: str, at: Any, noise: bool) -> BandMaker:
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


def _bands_at(study: Study, names: Sequence[str], column: str, at: Any, noise: bool) -> BandMaker:
    """`at` is read and checked at once, before any model is fitted."""
    models = {name: study.model(name) for name in names}
    levels = study.datasets[column].levels
    with located("at"):
        table = Table.of(at).named({}, ())
        scope = Scope(table.names.keys())

        def headers(wanted: Sequence[str]) -> list[str]:
            # A column of a named table may be given with or without that name.
            found = {
                name: scope.column(name.replace(".", "_")) or scope.column(name.rpartition(".")[2])
                for name in wanted
            }
            if missing := [name for name, header in found.items() if not header]:
                raise StudyError(f"give values for {listing(missing)} too.")
            return [str(found[name]) for name in wanted]

        @cache
        def read(name: str, is_text: bool) -> Array:
            (header,) = headers([name])
            return _texts(table, header) if is_text else table.numbers(header)

        each = (given_columns(own, own.observation(column), noise) for own in models.values())
        needed = list(dict.fromkeys(name for own in each for name in own))
        headers(needed)
        count = len(table.row_numbers)
        rows = {
            name: NewRows(own, own.observation(column), read, count, noise)
            for name, own in models.items()
        }
        numbers = {name: read(name, False) for name in needed or table.names if name not in levels}
        texts = [read(name, True).tolist() for name in needed if name in levels]
    if new := dict.fromkeys(label for own in rows.values() for label in own.new_labels):
        message = f"The data have no {listing(new, 5)}, so the prediction is for a new group."
        warnings.warn(message, DataWarning, stacklevel=4)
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
