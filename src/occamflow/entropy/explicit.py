"""A model whose basis coefficients are ordinary parameters, as entropies need them."""

from dataclasses import replace
from functools import partial

import numpy as np

from occamflow.arrays import Array, Values, slices, take
from occamflow.model.distribution import Distribution
from occamflow.model.expression import ZERO, Call, Column, Expression, Name, Number, add, call
from occamflow.model.families import NORMAL
from occamflow.model.model import Model
from occamflow.model.observation import Observation
from occamflow.model.simulation import basis_directions


def explicit(model: Model) -> Model:
    """The paper's prior gives each of some orthonormal curves an independent normal weight."""
    for observation in model.with_blocks:
        block, data = observation.block, observation.data
        assert block is not None and block.range is not None
        curves = [f"basis direction {index}" for index in range(block.size)]
        factors: list[Expression]
        if observation.basis_parameters:
            moving = _MovingDirections(observation)
            functions = {name: partial(moving.at, index) for index, name in enumerate(curves)}
            data = replace(data, functions={**data.functions, **functions})
            factors = [
                Call(name, tuple(map(Name, observation.basis_parameters))) for name in curves
            ]
        else:
            directions = basis_directions(observation, {})[0][0]
            data = data.with_columns(dict(zip(curves, directions, strict=True)))
            factors = [Column(name) for name in curves]
        weights = _weights(observation)
        terms = (call("*", Name(name), own) for name, own in zip(weights, factors, strict=True))
        mean, sd = observation.distribution.arguments
        distribution = Distribution(
            NORMAL, (ZERO, call("*", block.range, Number(np.sqrt(data.rows / block.size))))
        )
        plain = replace(
            observation,
            data=data,
            distribution=Distribution(NORMAL, (add(mean, *terms), sd)),
            block=None,
        )
        prior = model.prior.with_distributions(
            model.prior.distributions | dict.fromkeys(weights, distribution)
        )
        model = replace(model.replacing(plain), prior=prior)
    return model


def basis_coefficients(observation: Observation, values: Values) -> Array:
    """A statement's own coefficients, from draws of the model's explicit form."""
    weights = np.hstack([values[name] for name in _weights(observation)])
    at_once = len(weights)
    if observation.basis_parameters:
        at_once = 2**18 // (observation.data.rows * weights.shape[1])
    parts = []
    for some in slices(len(weights), at_once):
        triangles = basis_directions(observation, take(values, some))[1]
        parts.append(np.linalg.solve(triangles, weights[some, :, None])[..., 0])
    return np.concatenate(parts)


def _weights(observation: Observation) -> list[str]:
    assert observation.block is not None
    # No formula can spell these.
    return [f"basis weight {index}{observation.tag}" for index in range(observation.block.size)]


class _MovingDirections:
    """A formula asks for one direction at a time, and one factorisation serves them all."""

    def __init__(self, observation: Observation) -> None:
        self._observation = observation
        self._points = self._directions = np.empty(0)

    def at(self, index: int, *parameters: Array) -> Array:
        points = np.array(np.broadcast_arrays(*parameters))
        if not np.array_equal(points, self._points, equal_nan=True):
            values = dict(zip(self._observation.basis_parameters, points, strict=True))
            self._points, self._directions = points, basis_directions(self._observation, values)[0]
        return self._directions[:, index]
