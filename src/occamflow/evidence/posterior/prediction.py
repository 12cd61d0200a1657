"""The fitted curve and its uncertainty, for one model and averaged over models."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import special

from occamflow.arrays import Array, Random, Values, slices, take
from occamflow.evidence.likelihood.base import count_points
from occamflow.model.basis import Polynomial
from occamflow.model.expression import Expression, columns_in, names_in
from occamflow.model.observation import Observation
from occamflow.model.program import Data, Program

# Enough quantiles to average bands over models. They include the usual 68% and 95%.
LEVELS = np.union1d(special.ndtr(np.linspace(-3, 3, 25)).round(4), [0.025, 0.16, 0.84, 0.975])

_MOST_DRAWS_FOR_USER_CODE = 1000


class View(NamedTuple):
    """How a study asks to see the curve of one observed column."""

    axis: str | None = None
    groups: Mapping[str, Array] = {}  # a column, with each row's label
    is_logarithmic: bool | None = None  # of the axis. None leaves that to its values
    period: str | float | None = None  # a parameter or a number, at which to fold the axis
    other_columns: Mapping[str, Array] = {}  # those of the above that no model uses
    headers: Mapping[str, str] = {}  # of those


def curve_columns(observation: Observation) -> tuple[str, ...]:
    """The columns on which the curve depends."""
    return columns_in(*curve_formulas(observation))


def can_extend(observation: Observation) -> bool:
    """Whether the curve is defined away from the data. A user's function may need all rows."""
    return not observation.data.couples_rows(*curve_formulas(observation))


def curves_at(
    observation: Observation, draws: Values, columns: Mapping[str, Array], rows: int
) -> Array:
    """The law's centre for each draw, at other values of the columns, on the modelled scale."""
    program = Program(
        curve_formulas(observation), replace(observation.data, rows=rows, columns=columns)
    )
    return _curves(observation, draws, program, rows, slice(None))


def curves_at_rows(observation: Observation, draws: Values, index: Array) -> Array:
    if can_extend(observation):
        return curves_at(observation, draws, observation.data.at_rows(index).columns, len(index))
    fewer = take(draws, slice(_MOST_DRAWS_FOR_USER_CODE))
    return _curves(
        observation,
        fewer,
        Program(curve_formulas(observation), observation.data),
        observation.data.rows,
        index,
    )


def with_noise(
    observation: Observation, draws: Values, curves: Array, data: Data, random: Random
) -> Array:
    """For each draw of the curve on these rows, a new measurement, on the modelled scale."""
    distribution = observation.uncensored.distribution
    program, values = Program(distribution.arguments, data), np.empty_like(curves)
    for some in slices(len(curves), 2**17 // max(data.rows, 1)):
        arguments = program(take(draws, some))
        if observation.block:
            arguments = [curves[some], *arguments[1:]]
        scores = random.standard_normal(curves[some].shape)
        values[some] = distribution.family.from_score(scores, arguments)
    return values


def quantiles(curves: Array) -> Array:
    """(levels, places)"""
    return np.sort(curves, axis=0)[(LEVELS * len(curves)).astype(int)]


def averaged_quantiles(bands: Sequence[Array], probabilities: Array) -> Array:
    """The quantiles of the mixture of models, from the quantiles of each."""
    averaged = np.empty_like(bands[0])
    for place in range(averaged.shape[1]):
        own = [band[:, place] for band in bands]
        # A model without spread is a step, which needs a knot just below it too.
        knots = np.concatenate(own)
        knots = np.unique([knots, np.nextafter(knots, -np.inf)])
        below = probabilities @ [np.interp(knots, values, LEVELS, 0, 1) for values in own]
        averaged[:, place] = knots[-1] if len(knots) == 2 else np.interp(LEVELS, below, knots)
    return averaged


def curve_formulas(observation: Observation) -> list[Expression]:
    centre = observation.distribution.formula(observation.distribution.family.centre)
    return [*(observation.block.formulas if observation.block else ()), centre]


def _curves(
    observation: Observation, draws: Values, program: Program, rows: int, kept: slice | Array
) -> Array:
    block, count = observation.block, count_points(draws)
    moving = [
        term
        for term in (block.terms if block else ())
        if isinstance(term, Polynomial) and names_in(*term.formulas)
    ]
    size = rows * (block.size if block and observation.basis_parameters else 1)
    size += observation.data.rows if moving else 0
    on_data = Program(block.formulas if block else (), observation.data)
    anchors = functions = None
    parts = []
    for some in slices(count, 2**17 // max(size, 1)):
        values = take(draws, some)
        *arguments, centre = program(values)
        curves = np.broadcast_to(centre, (some.stop - some.start, rows))
        if block:
            if anchors is None or moving:
                anchors = block.anchors(on_data(values if moving else take(values, slice(1))))
            if functions is None or observation.basis_parameters:
                functions = np.empty(
                    (block.size, len(curves) if observation.basis_parameters else 1, rows)
                )
                block.fill(functions, arguments, anchors)
            curves = (
                curves
                + (values[observation.coefficients][:, None] @ functions.transpose(1, 0, 2))[:, 0]
            )
        parts.append(curves[:, kept])
    return np.concatenate(parts)
