"""A curve over one period, without the terms that do not have that period."""

from dataclasses import replace

import numpy as np
import xarray as xr

from occamflow.arrays import Values, take
from occamflow.datasets.bands import curves_at, summary
from occamflow.datasets.points import PredictionPoints
from occamflow.evidence.posterior.prediction import LEVELS
from occamflow.model.distribution import Distribution
from occamflow.model.expression import ZERO, Expression, add, columns_in, names_in, summands
from occamflow.model.model import Model
from occamflow.model.observation import Observation
from occamflow.model.repeat import is_copy
from occamflow.store.variables import described

_PHASES, _DRAWS, _MOST_PERIODS = 200, 1000, 3


def folded_curves(
    model: Model, observation: Observation, draws: Values, places: PredictionPoints
) -> xr.Dataset | None:
    """One for each copy of the period. None if there is nothing to fold, as without a period."""
    axis, asked = places.axis, places.period
    if asked is None or axis is None or places.like is None:
        return None
    draws, found = take(draws, slice(_DRAWS)), {}
    if isinstance(asked, str):
        copies = [name for name in model.reported if is_copy(name, asked)]
        for name in copies[:_MOST_PERIODS]:
            names = names_in(model.derived[name].formula) if name in model.derived else (name,)
            period = float(np.median(model.with_derived(draws)[name]))
            found[name] = _cycle(*_terms_with(set(names), axis, observation, draws), places, period)
    else:
        found[""] = _cycle(observation, draws, places, asked)
    if not found:
        return None
    whole = xr.concat(list(found.values()), "fold", ["mean", "sd", "quantiles", "folding_period"])
    return whole.assign_coords(fold=np.array(list(found), dtype=str))


def _cycle(
    observation: Observation, draws: Values, places: PredictionPoints, period: float
) -> xr.Dataset:
    assert places.axis is not None
    assert places.like is not None
    # In the middle of the data, an error in the period shifts the curve least.
    start = period * np.floor(observation.data.columns[places.axis].mean() / period)
    firsts = np.sort(np.unique(places.like, return_index=True)[1])
    points = firsts.repeat(_PHASES)
    phases, like = np.tile(np.linspace(0, 1, _PHASES), len(firsts)), places.like[points]
    columns = {name: own[points] for name, own in places.columns.items()}
    cycle = places._replace(columns=columns | {places.axis: start + period * phases}, like=like)
    variables = summary(curves_at(observation, draws, cycle))
    variables |= {"phase": ("point", phases), "folding_period": ((), period)}
    if groups := places.groups:
        variables["group"] = ("point", groups.names[groups.of_rows[like]])
    return described(variables, level=LEVELS)


def _terms_with(
    names: set[str], axis: str, observation: Observation, draws: Values
) -> tuple[Observation, Values]:
    """Without those terms of a normal mean that vary along the axis but hold none of these."""

    def stays(*formulas: Expression) -> bool:
        return axis not in columns_in(*formulas) or not names.isdisjoint(names_in(*formulas))

    if not observation.is_gaussian:
        return observation, draws
    if block := observation.block:
        is_kept = np.ones(block.size)
        for term, place, _ in block.spans():
            is_kept[place] = stays(*term.formulas)
        draws = {**draws, observation.coefficients: draws[observation.coefficients] * is_kept}
    mean, *others = observation.distribution.arguments
    kept = add(ZERO, *filter(stays, summands(mean)))
    return replace(
        observation, distribution=Distribution(observation.distribution.family, (kept, *others))
    ), draws
