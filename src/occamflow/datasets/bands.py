"""Summarises draws of the fitted curve as prediction bands, and averages bands over models."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from occamflow.arrays import Array, Values, normalised
from occamflow.datasets.points import CURVE, TRIALS, PredictionPoints
from occamflow.evidence.mixtures.membership import components_of
from occamflow.evidence.posterior import prediction
from occamflow.model.expression import columns_in, names_in
from occamflow.model.model import Model
from occamflow.model.observation import Observation
from occamflow.store.variables import described

NEGLIGIBLE = 1e-6  # a model less probable than this is left out of an average


def band(observation: Observation, draws: Values, points: PredictionPoints) -> xr.Dataset:
    """Return the posterior mean, sd and quantiles of a statement's curve at the given points."""
    return band_at(points, curves_at(observation, draws, points))


def band_at(points: PredictionPoints, curves: Array) -> xr.Dataset:
    """Return a band from draws of a curve at the given points, with their roles and groups."""
    variables = _locations(points.columns, curves.shape[1]) | summary(curves)
    if points.roles:
        variables["role"] = ("column", np.array(list(points.roles.values()), dtype=str))
    if groups := points.groups:
        rows = points.like if points.rows is None else points.rows
        variables["group"] = ("point", groups.names[groups.of_rows[rows]], groups.title)
    dataset = _dataset(variables, points.columns)
    if groups:
        dataset["group"].attrs["groups"] = len(groups.names)
    return dataset


def band_of(curves: Array, columns: Mapping[str, Array], **others: Any) -> xr.Dataset:
    """Return a band from draws of a curve, of shape (draws, points).

    `columns` holds the values at which it was drawn, and `others` any further variables along
    `point`.
    """
    variables = _locations(columns, curves.shape[1]) | summary(curves)
    return _dataset(
        variables | {name: ("point", values) for name, values in others.items()}, columns
    )


def curves_at(observation: Observation, draws: Values, points: PredictionPoints) -> Array:
    """Return draws of the curve, of shape (draws, points), in the observed column's own units."""
    if points.rows is not None:
        curves = prediction.curves_at_rows(observation, draws, points.rows)
    else:
        assert points.like is not None
        columns = {**observation.data.at_rows(points.like).columns, **points.columns}
        curves = prediction.curves_at(observation, draws, columns, len(points.like))
    return observation.in_own_units(curves)


def _locations(columns: Mapping[str, Array], count: int) -> dict[str, Any]:
    """Return the variable `at`, which holds the value of each column at each point."""
    # The columns share one variable, so that their names cannot clash with the others.
    at = np.array(list(columns.values()), dtype=float).reshape(len(columns), count)
    return {"at": (("column", "point"), at)}


def summary(curves: Array) -> dict[str, Any]:
    """Return the variables that summarise draws of a curve, of shape (draws, points)."""
    return {
        "mean": ("point", curves.mean(0)),
        "sd": ("point", curves.std(0)),
        "quantiles": (("level", "point"), prediction.quantiles(curves)),
    }


def fitted_values(observation: Observation, draws: Values, points: PredictionPoints) -> xr.Dataset:
    """Return the posterior mean of the curve at rows of the data.

    The dataset also has what a figure needs to draw those rows: their error bars, limits, groups
    and numbers of trials.
    """
    data, name = observation.data, observation.coefficients
    rows = points.fitted_rows(data.rows)
    is_linear = not (
        observation.basis_parameters or names_in(observation.distribution.arguments[0])
    )
    if observation.block and is_linear and not observation.transform:
        # The curve is linear in what varies, so its mean needs only theirs.
        draws = {name: draws[name].mean(0, keepdims=True)}
    curves = curves_at(observation, draws, PredictionPoints({}, rows))
    variables: dict[str, Any] = {"fitted": ("row", curves.mean(0))}
    # The error bars of a mixture are those of its first component that has any.
    parts = [component.observation for component in components_of(observation)]
    with_bars = [part for part in parts if columns_in(part.distribution.arguments[-1])]
    if (errors := (with_bars or [observation.uncensored])[0].known_errors) is not None:
        variables["error"] = ("row", errors[rows])
    if (sides := observation.limit_sides).any():
        variables["limit"] = ("row", sides[rows].astype(np.int8))
    if groups := points.groups:
        variables["group"] = ("row", groups.names[groups.of_rows[rows]], groups.title)
    for column in (column for column, role in points.roles.items() if role == TRIALS):
        variables["trials"] = ("row", data.columns[column][rows])
    about = {"family": observation.uncensored.distribution.family.name}
    about |= {"views": " ".join(points.views)} if points.views != (CURVE,) else {}
    about |= {"transform": observation.transform.name} if observation.transform else {}
    return described(variables, row=rows).assign_attrs(about)


def predicting_shares(table: xr.Dataset, models: Mapping[str, Model], column: str) -> xr.DataArray:
    """Return the probabilities among the models that describe a column, less negligible ones."""
    describing = table.sel(
        model=[name for name, model in models.items() if column in model.described]
    )
    with np.errstate(all="ignore"):
        log_odds = describing["log_evidence"].values + np.log(
            describing["prior_probability"].values
        )
        shares = describing["probability"].copy(data=normalised(log_odds))
    return shares[shares >= NEGLIGIBLE]


def averaged_band(bands: Sequence[xr.Dataset], probabilities: Array) -> xr.Dataset:
    """Return the band of the mixture of several models, from the band and probability of each."""
    weights = probabilities / probabilities.sum()
    means, sds = (np.array([band[name].values for band in bands]) for name in ("mean", "sd"))
    mean = weights @ means
    averages = {
        "mean": mean,
        "sd": np.sqrt(weights @ (sds**2 + (means - mean) ** 2)),
        "quantiles": prediction.averaged_quantiles([b["quantiles"].values for b in bands], weights),
    }
    if "is_new_group" in bands[0]:
        averages["is_new_group"] = np.any([band["is_new_group"].values for band in bands], axis=0)
    first = bands[0].drop_encoding()
    return first.assign({name: first[name].copy(data=values) for name, values in averages.items()})


def _dataset(variables: Mapping[str, Any], columns: Mapping[str, Array]) -> xr.Dataset:
    return described(variables, column=np.array(list(columns), dtype=str), level=prediction.LEVELS)
