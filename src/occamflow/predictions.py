"""Predictions at values and labels that a user gives."""

import warnings
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
import xarray as xr

from occamflow.arrays import Array, Values, random_stream
from occamflow.errors import DataWarning, StudyError, listing, located
from occamflow.evidence.new_rows import NewRows, given_columns
from occamflow.model.scope import Scope
from occamflow.store.bands import band_of
from occamflow.study.study import Study
from occamflow.study.tables.table import Table

# From a model's name and its draws, its prediction.
BandMaker = Callable[[str, Values], xr.Dataset]


def bands_at(study: Study, names: Sequence[str], column: str, at: Any) -> BandMaker:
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

        each = (given_columns(own, own.observation(column)) for own in models.values())
        needed = list(dict.fromkeys(name for own in each for name in own))
        headers(needed)
        count = len(table.row_numbers)
        rows = {
            name: NewRows(own, own.observation(column), read, count) for name, own in models.items()
        }
        numbers = {name: read(name, False) for name in needed or table.names if name not in levels}
        texts = [read(name, True).tolist() for name in needed if name in levels]
    if new := dict.fromkeys(label for own in rows.values() for label in own.new_labels):
        message = f"The data have no {listing(new, 5)}, so the prediction is for a new group."
        warnings.warn(message, DataWarning, stacklevel=3)
    labels = {"group": np.array([", ".join(own) for own in zip(*texts, strict=True)], dtype=str)}
    has_groups = any(own.prior.groupings for own in models.values())

    def band(name: str, draws: Values) -> xr.Dataset:
        curves = rows[name].curves(draws, random_stream(study.seed, name, "new groups"))
        about = (labels if texts else {}) | (
            {"is_new_group": rows[name].is_new} if has_groups else {}
        )
        return band_of(curves, numbers, **about)

    return band


def _texts(table: Table, header: str) -> Array:
    values, levels = table.labels(header)
    if np.isnan(values).any():
        raise StudyError(f"give {header} a value in every row.")
    if levels is None:
        return np.array([f"{value:.15g}" for value in values], dtype=str)
    return levels[values.astype(int)]
