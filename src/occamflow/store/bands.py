"""Predictions as datasets: where they are made, and their average over models."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import xarray as xr

from occamflow.arrays import Array, Values
from occamflow.evidence import prediction
from occamflow.model.expression import names_in
from occamflow.model.model import Model
from occamflow.model.observation import Observation
from occamflow.store.variables import described

_GRID_POINTS = 400
_MOST_ROWS = 2000  # stored and drawn; evidences always use every row
NEGLIGIBLE = 1e-6  # a model less probable than this is left out of an average


class Places(NamedTuple):
    """Values of the columns at which to predict; or, if `rows` is given, rows of the data."""

    columns: Mapping[str, Array]
    rows: Array | None = None


def shown_rows(rows: int) -> Array:
    if rows <= _MOST_ROWS:
        return np.arange(rows)
    # Steps of the golden ratio cover the table evenly, and beat against no period in it.
    return np.unique((np.arange(_MOST_ROWS) * 0.6180339887498949 % 1 * rows).astype(int))


def default_places(models: Collection[Model]) -> dict[str, Places]:
    """Where to predict each observed column."""
    columns = (own.column for own in next(iter(models)).observations)
    return {column: _places([model.observation(column) for model in models]) for column in columns}


def _places(observations: Sequence[Observation]) -> Places:
    """A fine grid if the curves depend on just one column of numbers, else the rows themselves."""
    data = observations[0].data
    used = {
        name: own.data.columns[name]
        for own in observations
        for name in prediction.curve_columns(own)
    }
    if len(used) == 1 and data.rows and all(map(prediction.can_extend, observations)):
        ((name, column),) = used.items()
        if column.dtype.kind == "f" and name not in data.levels:
            spacing = np.geomspace if is_logarithmic(column) else np.linspace
            return Places({name: spacing(column.min(), column.max(), _GRID_POINTS)})
    rows = shown_rows(data.rows)
    return Places({name: column[rows] for name, column in used.items()}, rows)


def is_logarithmic(column: Array) -> bool:
    """Whether most values crowd into a sliver of the range, as when they span decades."""
    return bool(len(column) and column.min() > 0 and np.median(column) < 0.1 * column.max())


def band(observation: Observation, draws: Values, places: Places) -> xr.Dataset:
    if places.rows is None:
        count = len(next(iter(places.columns.values())))
        curves = prediction.curves_at(observation, draws, places.columns, count)
    else:
        curves = prediction.curves_at_rows(observation, draws, places.rows)
    curves = observation.in_own_units(curves)
    return _band(curves.mean(0), curves.std(0), prediction.quantiles(curves), places.columns)


def fitted_values(observation: Observation, draws: Values) -> xr.Dataset:
    rows, name = shown_rows(observation.data.rows), observation.coefficients
    is_linear = not (observation.basis_parameters or names_in(observation.law.arguments[0]))
    if observation.block and is_linear and not observation.transform:
        # The curve is linear in what varies, so its mean needs only theirs.
        draws = {name: draws[name].mean(0, keepdims=True)}
    curves = observation.in_own_units(prediction.curves_at_rows(observation, draws, rows))
    variables = {"fitted": ("row", curves.mean(0))}
    if (errors := observation.known_errors) is not None:
        variables["error"] = ("row", errors[rows])
    return described(variables, row=rows)


def averaged_band(bands: Sequence[xr.Dataset], probabilities: Array) -> xr.Dataset:
    weights = probabilities / probabilities.sum()
    means, sds = (np.array([own[name].values for own in bands]) for name in ("mean", "sd"))
    mean = weights @ means
    quantiles = prediction.averaged_quantiles([own["quantiles"].values for own in bands], weights)
    at = bands[0]["at"]
    columns = dict(zip(at["column"].values.tolist(), at.values, strict=True))
    return _band(mean, np.sqrt(weights @ (sds**2 + (means - mean) ** 2)), quantiles, columns)


def _band(mean: Array, sd: Array, quantiles: Array, columns: Mapping[str, Array]) -> xr.Dataset:
    # The columns share one variable, so that their names cannot clash with the others.
    at = np.array(list(columns.values())).reshape(len(columns), len(mean))
    return described(
        {
            "at": (("column", "point"), at),
            "mean": ("point", mean),
            "sd": ("point", sd),
            "quantiles": (("level", "point"), quantiles),
        },
        column=np.array(list(columns), dtype=str),
        level=prediction.LEVELS,
    )
