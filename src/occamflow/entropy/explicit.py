"""A model whose basis coefficients are ordinary parameters, as entropies need them."""

from dataclasses import replace
from functools import partial

import numpy as np

from occamflow.arrays import Array, Values, slices, take
from occamflow.model.distributions import NORMAL
from occamflow.model.expression import ZERO, Call, Column, Expression, Name, Number, add, call
from occamflow.model.law import Law
from occamflow.model.model import Model
from occamflow.model.prior import Prior
from occamflow.model.simulation import basis_directions


def explicit(model: Model) -> Model:
    """The paper's prior gives each of some orthonormal curves an independent normal weight."""
    block, data = model.block, model.data
    if block is None:
        return model
    assert block.range is not None
    curves = [f"basis direction {index}" for index in range(block.size)]
    factors: list[Expression]
    if model.basis_parameters:
        moving = _MovingDirections(model)
        functions = {name: partial(moving.at, index) for index, name in enumerate(curves)}
        data = replace(data, functions={**data.functions, **functions})
        factors = [Call(name, tuple(map(Name, model.basis_parameters))) for name in curves]
    else:
        columns = dict(zip(curves, basis_directions(model, {})[0][0], strict=True))
        data = replace(data, columns={**data.columns, **columns})
        factors = [Column(name) for name in curves]

    weights = _weights(block.size)
    terms = (call("*", Name(name), factor) for name, factor in zip(weights, factors, strict=True))
    mean, sd = model.law.arguments
    law = Law(NORMAL, (ZERO, call("*", block.range, Number(np.sqrt(data.rows / block.size)))))
    prior = Prior(model.prior.laws | dict.fromkeys(weights, law), data)
    return replace(
        model, data=data, law=Law(NORMAL, (add(mean, *terms), sd)), prior=prior, block=None
    )


def basis_coefficients(model: Model, values: Values) -> Array | None:
    """The model's own coefficients, from draws of its explicit form."""
    if model.block is None:
        return None
    weights = np.hstack([values[name] for name in _weights(model.block.size)])
    at_once = (
        2**18 // (model.data.rows * model.block.size) if model.basis_parameters else len(weights)
    )
    parts = []
    for some in slices(len(weights), at_once):
        triangles = basis_directions(model, take(values, some))[1]
        parts.append(np.linalg.solve(triangles, weights[some, :, None])[..., 0])
    return np.concatenate(parts)


def _weights(count: int) -> list[str]:
    return [f"basis weight {index}" for index in range(count)]  # no formula can spell these


class _MovingDirections:
    """A formula asks for one direction at a time, and one factorisation serves them all."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._points = self._directions = np.empty(0)

    def at(self, index: int, *parameters: Array) -> Array:
        points = np.array(np.broadcast_arrays(*parameters))
        if not np.array_equal(points, self._points, equal_nan=True):
            values = dict(zip(self._model.basis_parameters, points, strict=True))
            self._points, self._directions = points, basis_directions(self._model, values)[0]
        return self._directions[:, index]
