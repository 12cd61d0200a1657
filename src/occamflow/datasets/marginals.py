"""Computes an observed column's fitted distribution, to draw over its histogram or survival."""

from typing import Any

import numpy as np
import xarray as xr

from occamflow.arrays import Array, Values, take
from occamflow.datasets.points import SURVIVAL, PredictionPoints, is_logarithmic, spread_over
from occamflow.evidence.mixtures.membership import components_of, shares
from occamflow.evidence.posterior import prediction
from occamflow.model.distribution import expected_rows, log_density
from occamflow.model.observation import Observation
from occamflow.model.program import Program
from occamflow.store.variables import described

_POINTS = 301
_DRAWS, _FEWEST_DRAWS = 1000, 100
_DRAWS_OF_TAILS = 250  # which can cost a hundred times as much as a density
_MOST_ROWS = 32  # over which a distribution that differs between rows is averaged
_FENCE = 10  # interquartile ranges, past which stray values would leave the rest no room
_MARGIN = 0.08
_FEWEST_FOR_A_RANGE = 10  # rows
_LEVELS = [0.025, 0.975]


def marginal_table(observation: Observation, draws: Values, points: PredictionPoints) -> xr.Dataset:
    """Return the group `distribution` of a fit: the density and the survival on a grid of values.

    They are those of the true values before any censoring, in the column's own units, and are
    averaged over the rows of each stratum.
    """
    whole, strata = observation.uncensored.on_its_turn, points.strata
    of_rows = strata.of_rows if strata else np.zeros(observation.data.rows, int)
    values, is_log = _grid(whole, draws, is_survival=bool((observation.limit_sides > 0).any()))
    marginals = [
        _marginal(whole, draws, np.flatnonzero(of_rows == place), values)
        for place in range(len(strata.names) if strata else 1)
    ]
    variables: dict[str, Any] = {}
    for name in ("density", "survival"):
        drawn = np.array([marginal[name] for marginal in marginals])
        variables[name] = (("group", "value"), drawn.mean(1))
        ends = np.quantile(drawn, _LEVELS, axis=1)
        variables[f"{name}_quantiles"] = (("level", "group", "value"), ends)
    if "components" in marginals[0]:
        drawn = np.array([marginal["components"] for marginal in marginals])
        variables["component_density"] = (("group", "component", "value"), drawn)
    variables["expected_rows"] = ("group", [marginal["rows"] for marginal in marginals])
    variables["grid"] = ("value", values)
    if SURVIVAL in points.views:
        variables["limit"] = ("row", observation.limit_sides.astype(np.int8))
        variables["stratum"] = ("row", of_rows.astype(np.int8))
    names = strata.names if strata else np.array([""])
    return described(variables, level=_LEVELS, group=names).assign_attrs(
        is_discrete=int(whole.distribution.family.is_discrete),
        is_logarithmic=int(is_log),
        is_rate=int(whole.has_random_rows),
        groups=strata.title if strata else "",
    )


def _marginal(
    observation: Observation, draws: Values, rows: Array, values: Array
) -> dict[str, Any]:
    """Return the density and the survival, each of shape (draws, values), averaged over some rows.

    The result also has the expected number of rows, and each component's part of the density.
    """
    family, count = observation.distribution.family, len(rows)
    rows = _representative_rows(observation, rows)
    draws = take(draws, slice(max(_DRAWS // max(len(rows), 1), _FEWEST_DRAWS)))
    arguments = _arguments(observation, draws, rows)
    y = observation.modelled(values)[:, None, None]
    slope = observation.transform.log_slope(values)[:, None, None] if observation.transform else 0
    density = np.nan_to_num(np.exp(log_density(family, y, arguments) + slope), posinf=0)
    fewer = _arguments(observation, take(draws, slice(_DRAWS_OF_TAILS)), rows)
    marginal = {
        "density": density.mean(2).T,
        "survival": np.nan_to_num(family.tails(y, fewer)[1], nan=1).mean(2).T,
        "rows": expected_rows(family, arguments).mean() if observation.has_random_rows else count,
    }
    if components := components_of(observation):
        parts = shares(components, observation.data.at_rows(rows), draws, y) * density
        marginal["components"] = parts.mean((2, 3))
    return marginal


def _representative_rows(observation: Observation, rows: Array) -> Array:
    """Return one of these rows if they are all alike, and else some across their range."""
    columns = [observation.data.columns[name][rows] for name in observation.columns]
    if not any(np.ptp(column) for column in columns if len(column)):
        return rows[:1]
    if len(rows) <= _MOST_ROWS:
        return rows
    if columns[1:]:
        return rows[spread_over(len(rows), 4 * _MOST_ROWS)]
    middles = (np.arange(_MOST_ROWS) + 0.5) * len(rows) / _MOST_ROWS
    return rows[np.argsort(columns[0])[middles.astype(int)]]


def _arguments(observation: Observation, draws: Values, rows: Array) -> list[Array]:
    """Return the distribution's arguments at some rows, with any basis terms added to the mean."""
    arguments = Program(observation.distribution.arguments, observation.data.at_rows(rows))(draws)
    if observation.block:
        arguments[0] = prediction.curves_at_rows(observation, draws, rows)
    return arguments


def _grid(observation: Observation, draws: Values, is_survival: bool) -> tuple[Array, bool]:
    """Return a grid of values across the data, and whether it is even in the logarithm."""
    if observation.has_random_rows:
        low, high = observation.window
        is_log = low > 0 and is_logarithmic(observation.raw)
        return (np.geomspace if is_log else np.linspace)(low, high, _POINTS), is_log
    family, y = observation.distribution.family, observation.raw
    rows = _representative_rows(observation, np.arange(len(y)))
    arguments = _arguments(observation, take(draws, slice(_FEWEST_DRAWS)), rows)
    is_sparse = len(y) < _FEWEST_FOR_A_RANGE or not np.ptp(y)

    def tails() -> Array:
        drawn = (family.from_score(np.full((1, 1), score), arguments) for score in (-2.5, 2.5))
        return observation.in_own_units(np.array([np.median(quantiles) for quantiles in drawn]))

    y = np.append(y, tails()) if is_sparse else y
    is_log = is_logarithmic(y) and not (family.is_discrete or is_survival)
    scaled = np.log(y) if is_log else y
    first, third = np.quantile(scaled, [0.25, 0.75])
    reach = np.inf if is_sparse or first == third else _FENCE * (third - first)
    kept = scaled[(scaled >= first - reach) & (scaled <= third + reach)]
    if not (is_sparse or is_log or is_survival or family.is_discrete):
        # A model that misses the data shows its own bulk too, as far as they keep some room.
        kept = np.append(kept, tails().clip(kept.min() - np.ptp(kept), kept.max() + np.ptp(kept)))
    margin = _MARGIN * (np.ptp(kept) or 1)
    low, high = float(kept.min() - margin), float(kept.max() + margin)
    if is_log:
        return np.exp(np.linspace(low, high, _POINTS)), True
    low = 0.0 if kept.min() >= 0 and (low < 0 or is_survival) else low
    most = float(observation.in_own_units(np.max(family.support(arguments)[1])))
    high = min(high, max(most, y.max()))
    if family.is_discrete:
        return np.unique(np.linspace(np.floor(low), np.ceil(high), _POINTS).round()), False
    return np.linspace(low, high, _POINTS), False
