"""The fitted curve and its uncertainty, for one model and averaged over models."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import special

from occamflow.arrays import Array, Random, Values, slices, take
from occamflow.evidence.likelihood.base import count_points
from occamflow.model.basis import Polynomial
from occamflow.model.expression import Expression, columns_in, names_in
from occamflow.model.families import Family
from occamflow.model.families.mixture import Mixture
from occamflow.model.observation import Observation
from occamflow.model.program import Data, Program

# Enough quantiles to average bands over models. They include the usual 68% and 95%.
LEVELS = np.union1d(special.ndtr(np.linspace(-3, 3, 25)).round(4), [0.025, 0.16, 0.84, 0.975])

_MOST_DRAWS_FOR_USER_CODE = 1000
_NUMBERS_AT_ONCE = 2**17

# Each takes a generator, and then the family's arguments.
_COUNT_SAMPLERS: dict[str, Callable[..., Array]] = {
    "poisson": lambda random, mean: random.poisson(mean),
    "binomial": lambda random, n, p: random.binomial(n.astype(int), p),
    "negative_binomial": lambda random, mean, k: random.poisson(random.gamma(k, mean / k)),
    "beta_binomial": lambda random, n, a, b: random.binomial(n.astype(int), random.beta(a, b)),
}


class View(NamedTuple):
    """How a study asks to see the curve of one observed column."""

    axis: str | None = None
    groups: Mapping[str, Array] = {}  # a column, with each row's label
    is_logarithmic: bool | None = None  # of the axis. None leaves that to its values
    period: str | float | None = None  # a parameter or a number, at which to fold the axis
    other_columns: Mapping[str, Array] = {}  # those of the above that no model uses
    headers: Mapping[str, str] = {}  # of those


def curve_columns(observation: Observation) -> tuple[str, ...]:
    """Return the columns on which the curve depends."""
    return columns_in(*curve_formulas(observation))


def can_extend(observation: Observation) -> bool:
    """Return whether the curve is defined away from the data. User's code may need all rows."""
    return not observation.data.couples_rows(*curve_formulas(observation))


def curves_at(
    observation: Observation, draws: Values, columns: Mapping[str, Array], rows: int
) -> Array:
    """Return the curve at other values of the columns, as (draws, rows), on the modelled scale.

    The curve is the centre of the statement's distribution, with any basis terms.
    """
    program = Program(
        curve_formulas(observation), replace(observation.data, rows=rows, columns=columns)
    )
    return _curves(observation, draws, program, rows, slice(None))


def curves_at_rows(observation: Observation, draws: Values, index: Array) -> Array:
    """Return the curve at the rows `index` of the data, as (draws, rows).

    If a user's function needs all the rows, only the first draws are used.
    """
    if can_extend(observation):
        return curves_at(observation, draws, observation.data.at_rows(index).columns, len(index))
    fewer = take(draws, slice(_MOST_DRAWS_FOR_USER_CODE))
    program = Program(curve_formulas(observation), observation.data)
    return _curves(observation, fewer, program, observation.data.rows, index)


def with_noise(
    observation: Observation, draws: Values, curves: Array, data: Data, random: Random
) -> Array:
    """Draw a new measurement about each of the `curves` on these rows, on the modelled scale.

    Counts and mixtures are drawn directly, since inverting their distribution takes a search.
    """
    distribution = observation.uncensored.distribution
    family = distribution.family
    program, values = Program(distribution.arguments, data), np.empty_like(curves)
    for block in slices(len(curves), _NUMBERS_AT_ONCE // max(data.rows, 1)):
        arguments = program(take(draws, block))
        if observation.block:
            arguments = [curves[block], *arguments[1:]]
        shape = curves[block].shape
        if isinstance(family, Mixture) or family.name in _COUNT_SAMPLERS:
            flat = [np.broadcast_to(argument, shape).ravel() for argument in arguments]
            values[block] = _sample(family, flat, random).reshape(shape)
        else:
            values[block] = family.from_score(random.standard_normal(shape), arguments)
    return values


def _sample(family: Family, arguments: Sequence[Array], random: Random) -> Array:
    """Draw one value for each element of the arguments, which are flat and equally long."""
    count = len(arguments[0])
    if isinstance(family, Mixture):
        components = list(family.split(arguments))
        bounds = np.cumsum([weight for weight, _, _ in components], axis=0)
        chosen = (random.random(count) * bounds[-1] >= bounds[:-1]).sum(0)
        values = np.empty(count)
        for place, (_, component, its_arguments) in enumerate(components):
            if (is_chosen := chosen == place).any():
                kept = [argument[is_chosen] for argument in its_arguments]
                values[is_chosen] = _sample(component, kept, random)
        return values
    if sampler := _COUNT_SAMPLERS.get(family.name):
        with suppress(ValueError):  # NumPy refuses means too large for its integers
            return sampler(random, *arguments)
    return family.from_score(random.standard_normal(count), arguments)


def quantiles(curves: Array) -> Array:
    """Return the quantiles of curves (draws, places) at `LEVELS`, as (levels, places)."""
    return np.sort(curves, axis=0)[(LEVELS * len(curves)).astype(int)]


def averaged_quantiles(bands: Sequence[Array], probabilities: Array) -> Array:
    """Return the quantiles of a mixture of models, from the `quantiles` of each."""
    averaged = np.empty_like(bands[0])
    for place in range(averaged.shape[1]):
        by_model = [band[:, place] for band in bands]
        # A model without spread is a step, which needs a knot just below it too.
        knots = np.concatenate(by_model)
        knots = np.unique([knots, np.nextafter(knots, -np.inf)])
        below = probabilities @ [np.interp(knots, values, LEVELS, 0, 1) for values in by_model]
        averaged[:, place] = knots[-1] if len(knots) == 2 else np.interp(LEVELS, below, knots)
    return averaged


def curve_formulas(observation: Observation) -> list[Expression]:
    """Return the formulas that the curve needs: those of any basis terms, and last the centre."""
    centre = observation.distribution.formula(observation.distribution.family.centre)
    return [*(observation.block.formulas if observation.block else ()), centre]


def _curves(
    observation: Observation, draws: Values, program: Program, rows: int, kept: slice | Array
) -> Array:
    """Evaluate the curve from a program of its `curve_formulas`, and return the `kept` rows.

    The nodes of a polynomial (its anchors) always come from the data's own rows, because the
    coefficients were fitted with those.
    """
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
    for batch in slices(count, _NUMBERS_AT_ONCE // max(size, 1)):
        values = take(draws, batch)
        *arguments, centre = program(values)
        curves = np.broadcast_to(centre, (batch.stop - batch.start, rows))
        if block:
            if anchors is None or moving:
                anchors = block.anchors(on_data(values if moving else take(values, slice(1))))
            if functions is None or observation.basis_parameters:
                functions = np.empty(
                    (block.size, len(curves) if observation.basis_parameters else 1, rows)
                )
                block.fill(functions, arguments, anchors)
            coefficients = values[observation.coefficients][:, None]
            curves = curves + (coefficients @ functions.transpose(1, 0, 2))[:, 0]
        parts.append(curves[:, kept])
    return np.concatenate(parts)
