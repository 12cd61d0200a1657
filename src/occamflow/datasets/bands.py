"""Predictions as datasets, and their average over models."""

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


def band(observation: Observation, draws: Values, places: PredictionPoints) -> xr.Dataset:
    curves = curves_at(observation, draws, places)
    variables = where(places.columns, curves.shape[1]) | summary(curves)
    if places.roles:
        variables["role"] = ("column", np.array(list(places.roles.values()), dtype=str))
    if groups := places.groups:
        rows = places.like if places.rows is None else places.rows
        variables["group"] = ("point", groups.names[groups.of_rows[rows]], groups.title)
    found = _dataset(variables, places.columns)
    if groups:
        found["group"].attrs["groups"] = len(groups.names)
    return found


def band_of(curves: Array, columns: Mapping[str, Array], **others: Any) -> xr.Dataset:
    """From draws of the curve at these values of the columns, and other variables of the points."""
    variables = where(columns, curves.shape[1]) | summary(curves)
    return _dataset(variables | {name: ("point", own) for name, own in others.items()}, columns)


def curves_at(observation: Observation, draws: Values, places: PredictionPoints) -> Array:
    """(draws, points), in the column's own units."""
    if places.rows is not None:
        curves = prediction.curves_at_rows(observation, draws, places.rows)
    else:
        assert places.like is not None
        columns = {**observation.data.at_rows(places.like).columns, **places.columns}
        curves = prediction.curves_at(observation, draws, columns, len(places.like))
    return observation.in_own_units(curves)


def where(columns: Mapping[str, Array], points: int) -> dict[str, Any]:
    # The columns share one variable, so that their names cannot clash with the others.
    at = np.array(list(columns.values()), dtype=float).reshape(len(columns), points)
    return {"at": (("column", "point"), at)}


def summary(curves: Array) -> dict[str, Any]:
    return {
        "mean": ("point", curves.mean(0)),
        "sd": ("point", curves.std(0)),
        "quantiles": (("level", "point"), prediction.quantiles(curves)),
    }


def fitted_values(observation: Observation, draws: Values, places: PredictionPoints) -> xr.Dataset:
    """The curve at rows of the data, with all else that a figure needs to know of them."""
    data, name = observation.data, observation.coefficients
    rows = places.fitted_rows(data.rows)
    is_linear = not (
        observation.basis_parameters or names_in(observation.distribution.arguments[0])
    )
    if observation.block and is_linear and not observation.transform:
        # The curve is linear in what varies, so its mean needs only theirs.
        draws = {name: draws[name].mean(0, keepdims=True)}
    curves = curves_at(observation, draws, PredictionPoints({}, rows))
    variables: dict[str, Any] = {"fitted": ("row", curves.mean(0))}
    # The error bars of a mixture are those of its first component that has any.
    parts = [own.observation for own in components_of(observation)]
    with_bars = [own for own in parts if columns_in(own.distribution.arguments[-1])]
    if (errors := (with_bars or [observation.uncensored])[0].known_errors) is not None:
        variables["error"] = ("row", errors[rows])
    if (sides := observation.limit_sides).any():
        variables["limit"] = ("row", sides[rows].astype(np.int8))
    if groups := places.groups:
        variables["group"] = ("row", groups.names[groups.of_rows[rows]], groups.title)
    for column in (column for column, role in places.roles.items() if role == TRIALS):
        variables["trials"] = ("row", data.columns[column][rows])
    about = {"family": observation.uncensored.distribution.family.name}
    about |= {"views": " ".join(places.views)} if places.views != (CURVE,) else {}
    about |= {"transform": observation.transform.name} if observation.transform else {}
    return described(variables, row=rows).assign_attrs(about)


def predicting_shares(table: xr.Dataset, models: Mapping[str, Model], column: str) -> xr.DataArray:
    """The probabilities among the models that describe a column, without the negligible ones."""
    own = table.sel(model=[name for name, model in models.items() if column in model.described])
    with np.errstate(all="ignore"):
        log_odds = own["log_evidence"].values + np.log(own["prior_probability"].values)
        shares = own["probability"].copy(data=normalised(log_odds))
    return shares[shares >= NEGLIGIBLE]


def averaged_band(bands: Sequence[xr.Dataset], probabilities: Array) -> xr.Dataset:
    weights = probabilities / probabilities.sum()
    means, sds = (np.array([own[name].values for own in bands]) for name in ("mean", "sd"))
    mean = weights @ means
    averages = {
        "mean": mean,
        "sd": np.sqrt(weights @ (sds**2 + (means - mean) ** 2)),
        "quantiles": prediction.averaged_quantiles([b["quantiles"].values for b in bands], weights),
    }
    if "is_new_group" in bands[0]:
        averages["is_new_group"] = np.any([own["is_new_group"].values for own in bands], axis=0)
    first = bands[0].drop_encoding()
    return first.assign({name: first[name].copy(data=own) for name, own in averages.items()})


def _dataset(variables: Mapping[str, Any], columns: Mapping[str, Array]) -> xr.Dataset:
    return described(variables, column=np.array(list(columns), dtype=str), level=prediction.LEVELS)
