"""The fitted curve and its uncertainty, for one model and averaged over models."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy import special

from occamflow.arrays import Array, slices, take
from occamflow.evidence.likelihood.base import Draws
from occamflow.model.basis import Polynomial
from occamflow.model.expression import Expression, columns_in, names_in
from occamflow.model.model import Model
from occamflow.model.program import Program

# Enough quantiles to average bands over models. They include the usual 68% and 95%.
LEVELS = np.union1d(special.ndtr(np.linspace(-3, 3, 25)).round(4), [0.025, 0.16, 0.84, 0.975])

_MOST_DRAWS_FOR_USER_CODE = 1000


def curve_columns(model: Model) -> tuple[str, ...]:
    """The columns on which the curve depends."""
    return columns_in(*_formulas(model))


def can_extend(model: Model) -> bool:
    """Whether the curve is defined away from the data. A user's function may need all rows."""
    return not model.data.couples_rows(*_formulas(model))


def curves_at(model: Model, draws: Draws, columns: Mapping[str, Array], rows: int) -> Array:
    """The centre of the likelihood for each draw, at other values of the columns."""
    program = Program(_formulas(model), replace(model.data, rows=rows, columns=columns))
    return _curves(model, draws, program, rows, slice(None))


def curves_at_rows(model: Model, draws: Draws, index: Array) -> Array:
    if can_extend(model):
        return curves_at(model, draws, model.data.at_rows(index).columns, len(index))
    some = slice(_MOST_DRAWS_FOR_USER_CODE)
    coefficients = None if draws.coefficients is None else draws.coefficients[some]
    fewer = Draws(take(draws.values, some), coefficients, draws.log_likelihood[some])
    return _curves(model, fewer, Program(_formulas(model), model.data), model.data.rows, index)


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


def _formulas(model: Model) -> list[Expression]:
    centre = model.law.formula(model.law.distribution.centre)
    return [*(model.block.formulas if model.block else ()), centre]


def _curves(model: Model, draws: Draws, program: Program, rows: int, kept: slice | Array) -> Array:
    block, count = model.block, len(draws.log_likelihood)
    moving = [
        term
        for term in (block.terms if block else ())
        if isinstance(term, Polynomial) and names_in(*term.formulas)
    ]
    size = rows * (block.size if block and model.basis_parameters else 1)
    size += model.data.rows if moving else 0
    on_data = Program(block.formulas if block else (), model.data)
    anchors = functions = None
    parts = []
    for some in slices(count, 2**17 // max(size, 1)):
        values = take(draws.values, some)
        *arguments, centre = program(values)
        curves = np.broadcast_to(centre, (some.stop - some.start, rows))
        if block and draws.coefficients is not None:
            if anchors is None or moving:
                anchors = block.anchors(on_data(values if moving else take(values, slice(1))))
            if functions is None or model.basis_parameters:
                functions = np.empty(
                    (block.size, len(curves) if model.basis_parameters else 1, rows)
                )
                block.fill(functions, arguments, anchors)
            curves = curves + (draws.coefficients[some, None] @ functions.transpose(1, 0, 2))[:, 0]
        parts.append(curves[:, kept])
    return np.concatenate(parts)
