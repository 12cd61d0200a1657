"""A curve over one period, without the terms that do not have that period."""

from dataclasses import replace

import numpy as np
import xarray as xr

from occamflow.arrays import Values, take
from occamflow.model.expression import ZERO, Expression, add, columns_in, names_in, summands
from occamflow.model.law import Law
from occamflow.model.model import Model
from occamflow.model.observation import Observation
from occamflow.store.bands import band_of, curves_at
from occamflow.store.places import Places
from occamflow.store.variables import described

_PHASES, _DRAWS = 200, 1000


def folded_curve(
    model: Model, observation: Observation, draws: Values, places: Places
) -> xr.Dataset | None:
    """None if there is nothing to fold, as for a model that lacks the period."""
    axis, period = places.axis, places.period
    if period is None or axis is None or places.like is None:
        return None
    draws = take(draws, slice(_DRAWS))
    if isinstance(period, str):
        if period not in model.reported:
            return None
        names = names_in(model.derived[period].formula) if period in model.derived else (period,)
        observation, draws = _terms_with(set(names), axis, observation, draws)
        period = float(np.median(model.with_derived(draws)[period]))
    times = observation.data.columns[axis]
    # In the middle of the data, an error in the period shifts the curve least.
    start = period * np.floor(times.mean() / period)
    firsts = np.sort(np.unique(places.like, return_index=True)[1])
    points = firsts.repeat(_PHASES)
    phases = np.tile(np.linspace(0, 1, _PHASES), len(firsts))
    columns = {name: own[points] for name, own in places.columns.items()}
    cycle = places._replace(
        columns=columns | {axis: start + period * phases}, like=places.like[points]
    )
    found = band_of(curves_at(observation, draws, cycle), cycle.columns, phase=phases)
    if groups := places.groups:
        found = found.assign(
            described({"group": ("point", groups.names[groups.of_rows[cycle.like]])})
        )
    return found.assign_attrs(period=period)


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
    mean, *others = observation.law.arguments
    kept = add(ZERO, *filter(stays, summands(mean)))
    return replace(observation, law=Law(observation.law.distribution, (kept, *others))), draws
