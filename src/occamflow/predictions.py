"""Makes the predictions that a user asks for: at given values, and with or without the noise."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache, lru_cache
from typing import Any

import numpy as np
import xarray as xr

from occamflow import solve
from occamflow.arrays import Array, Random, Values, random_stream
from occamflow.datasets import correlated, measurements
from occamflow.datasets.bands import band, band_at, band_of, curves_at
from occamflow.datasets.points import PredictionPoints, spread_over, trials_column
from occamflow.errors import DataWarning, StudyError, listing, located
from occamflow.evidence.posterior import prediction
from occamflow.evidence.posterior.new_rows import NewRows, Reader, given_columns
from occamflow.model.expression import columns_in
from occamflow.model.model import Model
from occamflow.model.observation import Observation
from occamflow.model.parser import loose_name
from occamflow.model.program import Data
from occamflow.model.scope import Scope
from occamflow.store.variables import described
from occamflow.study.reading import attributes_of
from occamflow.study.split import Label
from occamflow.study.study import Study
from occamflow.study.tables.table import DataTable

# From a model's name and its posterior draws, its prediction.
BandMaker = Callable[[str, Values], xr.Dataset]

_MOST_GROUPS_KEPT = 1000  # of `by`, whose fits a study remembers


def table_at(study: Study, at: Any) -> DataTable | None:
    """Read the argument `at` as a table, if it is given, naming its columns as the study does."""
    if at is None:
        return None
    if isinstance(at, Mapping):  # a single value serves every row
        rows = max((len(column) for column in at.values() if np.ndim(column)), default=1)
        at = {name: column if np.ndim(column) else [column] * rows for name, column in at.items()}
    wanted = {loose_name(name.rpartition(".")[2]) for name in study.labels}
    with located("at"):
        table = DataTable.of(at)
        chosen = {
            name: header
            for source in study.question.settings.sources.values()
            for name, header in source.columns.items()
            if header in table.headers and name not in table.headers
        }
        return table.named(chosen, wanted)


def groups_asked(study: Study, at: DataTable | None) -> dict[Label, Array] | None:
    """Return the rows of `at` for each group of `by`, or None if it names no groups."""
    if at is None or not (study.sources and study.sources.split):
        return None
    with located("at"):
        return study.sources.split.groups_in(at)


def study_of_group(study: Study, label: Label) -> Study:
    """Return the study of one group of `by`, which is kept so that it is fitted only once."""
    return study.once(_group_studies)(label)


def _group_studies(study: Study) -> Callable[[Label], Study]:
    return lru_cache(_MOST_GROUPS_KEPT)(study.of_group)


def joined_groups(
    study: Study, rows: Mapping[Label, Array], bands: Sequence[xr.Dataset]
) -> xr.Dataset:
    """Join the groups' bands into one, with each point in the place of its row in `at`."""
    parts = [
        band.merge(described({"by_group": ("point", np.full(band.sizes["point"], label))}))
        for label, band in zip(rows, bands, strict=True)
    ]
    whole = xr.concat(parts, "point", data_vars="all", join="outer")
    of_one_group = attributes_of(study.readings)
    whole.attrs = {key: value for key, value in bands[0].attrs.items() if key not in of_one_group}
    return whole.isel(point=np.concatenate(list(rows.values())).argsort())


def column_asked(
    study: Study, names: Sequence[str], observed: str | None, at: DataTable | None, noise: bool
) -> str:
    """Return the observed column to predict.

    Unless `observed` names it, it is the one whose statements use the most columns, among those for
    which `at` gives all that they need.
    """
    column = study.observed_column(observed)
    if observed or at is None or len(study.datasets) == 1:
        return column
    used = {}
    for candidate in study.datasets:
        if describing := [name for name in names if candidate in study.model(name).described]:
            needed = _needed(study, describing, candidate, at, noise)
            if all(_header(at, name) for name in needed):
                used[candidate] = len(needed)
    return max(used, key=used.__getitem__, default=column)


def band_maker(
    study: Study, names: Sequence[str], column: str, at: DataTable | None, noise: bool
) -> BandMaker:
    """Check a request, and return the function that makes each named model's band for it.

    With `noise`, a band is that of a new measurement. Without `at`, it lies on the study's usual
    points, or at the rows of the data if the noise or a Gaussian process needs other columns.
    """
    observations = {name: study.model(name).observation(column) for name in names}
    for name, observation in observations.items():
        if noise and observation.has_random_rows:
            raise StudyError(
                f"noise: {name} predicts no single new row, since its rows are events."
            )
    if at is not None:
        return _bands_at(study, names, column, at, noise)
    if not noise:
        points = solve.places_of(study)[column]
        process_columns = set(columns_in(*correlated.process_formulas(*observations.values())))
        if process_columns <= points.columns.keys():
            return lambda name, draws: _band_at_points(
                observations[name], draws, points, random_stream(study.seed, name, "noise")
            )
    return _bands_at_rows(study, observations, study.datasets[column], noise)


def _band_at_points(
    observation: Observation, draws: Values, points: PredictionPoints, random: Random
) -> xr.Dataset:
    """Return the band of the curve, with any Gaussian processes, at a study's usual points."""
    if not observation.processes:
        return band(observation, draws, points)
    if points.rows is not None:
        return band_at(points, _draws_at_rows(observation, draws, points.rows, False, random))
    assert points.like is not None
    draws = correlated.affordable_draws(observation, draws, len(points.like))
    data = observation.data.at_rows(points.like).with_columns(points.columns)
    means = curves_at(replace(observation, transform=None), draws, points)
    evaluate = correlated.evaluator_on(data, draws)
    curves = correlated.with_correlated_noise(observation, draws, means, evaluate, 0, random)
    return band_at(points, observation.in_own_units(curves))


def _bands_at_rows(
    study: Study, observations: Mapping[str, Observation], data: Data, noise: bool
) -> BandMaker:
    """Return the maker of bands at the rows of the data, or at some of a long table's."""
    rows = spread_over(data.rows)
    statements = (observation.uncensored for observation in observations.values())
    used = columns_in(*(formula for statement in statements for formula in statement.formulas))
    numeric = data.columns.keys() - data.levels.keys()
    columns = {name: data.columns[name][rows] for name in used if name in numeric}

    def of_model(name: str, draws: Values) -> xr.Dataset:
        random = random_stream(study.seed, name, "noise")
        return band_of(_draws_at_rows(observations[name], draws, rows, noise, random), columns)

    return of_model


def _draws_at_rows(
    observation: Observation, draws: Values, rows: Array, noise: bool, random: Random
) -> Array:
    """Draw the curve or a new measurement at rows of the data, in the column's own units."""
    covariance = observation.covariance
    if covariance and (noise or observation.processes):
        draws = correlated.affordable_draws(observation, draws, len(rows))
        evaluate = correlated.evaluator_on(observation.data, draws, rows)
        variances: Array | float = 0
        if noise:
            scale = evaluate(observation.distribution.arguments[1])
            variances = scale**2 * covariance.without_processes.variances(draws)[:, rows]
        means = prediction.curves_at_rows(observation, draws, rows)
        values = correlated.with_correlated_noise(
            observation, draws, means, evaluate, variances, random
        )
    elif noise:
        values = measurements.measurements_at_rows(observation, draws, rows, random)
    else:
        values = prediction.curves_at_rows(observation, draws, rows)
    return observation.in_own_units(values)


def _header(at: DataTable, name: str) -> str | None:
    """Return the header in `at` of a column, given with or without its table's name."""
    scope = Scope(at.names.keys())
    return scope.column(name.replace(".", "_")) or scope.column(name.rpartition(".")[2])


def _lacking_trials(
    study: Study, names: Sequence[str], column: str, at: DataTable, noise: bool
) -> str | None:
    """Return the column of a binomial's trials if `at` lacks it, so the curve is for one trial."""
    trials = trials_column([study.model(name).observation(column) for name in names])
    return trials if trials and not (noise or _header(at, trials)) else None


def _needed(
    study: Study, names: Sequence[str], column: str, at: DataTable, noise: bool
) -> list[str]:
    """Return the columns for which `at` must give values."""
    needed = []
    for model in map(study.model, names):
        observation = model.observation(column)
        needed += given_columns(model, observation, noise)
        for formula in correlated.process_formulas(observation):
            needed += given_columns(model, correlated.with_curve(formula, observation))
    trials = _lacking_trials(study, names, column, at, noise)
    return [name for name in dict.fromkeys(needed) if name != trials]


def _bands_at(
    study: Study, names: Sequence[str], column: str, table: DataTable, noise: bool
) -> BandMaker:
    """Return the maker of bands at the rows of `at`, which is checked before any fit."""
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
            name: _new_rows(model, column, read, count, noise) for name, model in models.items()
        }
        shown = needed or [name for name in table.names if table.labels(name).levels is None]
        shown = [*shown, trials] if trials else shown
        numbers = {name: read(name, False) for name in shown if name not in levels}
        texts = [read(name, True).tolist() for name in needed if name in levels]
    if new := dict.fromkeys(label for new_rows in rows.values() for label in new_rows.new_labels):
        message = f"The data have no {listing(new, 5)}, so the prediction is for a new group."
        warnings.warn(message, DataWarning, stacklevel=5)
    labels = {
        "group": np.array([", ".join(parts) for parts in zip(*texts, strict=True)], dtype=str)
    }
    has_groups = any(model.prior.groupings for model in models.values())

    def of_model(name: str, draws: Values) -> xr.Dataset:
        curves = rows[name].curves(draws, random_stream(study.seed, name, "new groups"))
        about = (labels if texts else {}) | (
            {"is_new_group": rows[name].is_new} if has_groups else {}
        )
        return band_of(curves, numbers, **about)

    return of_model


def _new_rows(
    model: Model, column: str, read: Reader, count: int, noise: bool
) -> NewRows | correlated.CorrelatedRows:
    observation = model.observation(column)
    is_correlated = observation.processes or (noise and observation.covariance)
    return (correlated.CorrelatedRows if is_correlated else NewRows)(
        model, observation, read, count, noise
    )


def _texts(table: DataTable, header: str) -> Array:
    """Return a column of `at` as labels."""
    values, levels = table.labels(header)
    if np.isnan(values).any():
        raise StudyError(f"give {header} a value in every row.")
    if levels is None:
        return np.array([f"{value:.15g}" for value in values], dtype=str)
    return levels[values.astype(int)]
