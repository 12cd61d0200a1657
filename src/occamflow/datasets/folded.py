"""Folds a curve over one period, leaving out the terms that do not have that period."""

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

_PHASE_COUNT, _DRAWS, _MOST_PERIODS = 200, 1000, 3


def folded_curves(
    model: Model, observation: Observation, draws: Values, points: PredictionPoints
) -> xr.Dataset | None:
    """Return the band over one cycle, along `fold`, or None if there is nothing to fold.

    The study asks for a number or for a parameter. A parameter of a repeated term gives one fold
    for each copy, at its posterior median.
    """
    axis, asked = points.axis, points.period
    if asked is None or axis is None or points.like is None:
        return None
    draws, cycles = take(draws, slice(_DRAWS)), {}
    if isinstance(asked, str):
        copies = [name for name in model.reported if is_copy(name, asked)]
        for name in copies[:_MOST_PERIODS]:
            names = names_in(model.derived[name].formula) if name in model.derived else (name,)
            period = float(np.median(model.with_derived(draws)[name]))
            cycles[name] = _cycle(
                *_terms_with(set(names), axis, observation, draws), points, period
            )
    else:
        cycles[""] = _cycle(observation, draws, points, asked)
    if not cycles:
        return None
    whole = xr.concat(list(cycles.values()), "fold", ["mean", "sd", "quantiles", "folding_period"])
    return whole.assign_coords(fold=np.array(list(cycles), dtype=str))


def _cycle(
    observation: Observation, draws: Values, points: PredictionPoints, period: float
) -> xr.Dataset:
    """Return the band of the curve at even phases through one period, for each group."""
    assert points.axis is not None
    assert points.like is not None
    # In the middle of the data, an error in the period shifts the curve least.
    start = period * np.floor(observation.data.columns[points.axis].mean() / period)
    firsts = np.sort(np.unique(points.like, return_index=True)[1])
    sources = firsts.repeat(_PHASE_COUNT)
    phases, like = np.tile(np.linspace(0, 1, _PHASE_COUNT), len(firsts)), points.like[sources]
    columns = {name: values[sources] for name, values in points.columns.items()}
    cycle = points._replace(columns=columns | {points.axis: start + period * phases}, like=like)
    variables = summary(curves_at(observation, draws, cycle))
    variables |= {"phase": ("point", phases), "folding_period": ((), period)}
    if groups := points.groups:
        variables["group"] = ("point", groups.names[groups.of_rows[like]])
    return described(variables, level=LEVELS)


def _terms_with(
    names: set[str], axis: str, observation: Observation, draws: Values
) -> tuple[Observation, Values]:
    """Return the statement and the draws without the terms that belong to other periods.

    Those are the terms of a normal mean that vary along the axis but hold none of the parameters in
    `names`. Any other likelihood is returned as it is.
    """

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
