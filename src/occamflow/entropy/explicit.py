"""The *explicit* form of a model, in which basis coefficients are ordinary parameters."""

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
    """Return the model with each basis term written out, as entropies need it.

    Gull's prior on a basis gives each of some orthonormal curves an independent normal weight.
    Those weights become the new parameters.
    """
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
        terms = (
            call("*", Name(name), factor) for name, factor in zip(weights, factors, strict=True)
        )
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
    """Return the coefficients of a statement's basis functions, from draws of the explicit form."""
    weights = np.hstack([values[name] for name in _weights(observation)])
    at_once = len(weights)
    if observation.basis_parameters:
        at_once = 2**18 // (observation.data.rows * weights.shape[1])
    parts = []
    for block_of_draws in slices(len(weights), at_once):
        triangles = basis_directions(observation, take(values, block_of_draws))[1]
        parts.append(np.linalg.solve(triangles, weights[block_of_draws, :, None])[..., 0])
    return np.concatenate(parts)


def _weights(observation: Observation) -> list[str]:
    """Return the names of the parameters that stand for a statement's basis."""
    assert observation.block is not None
    # No formula can spell these.
    return [f"basis weight {index}{observation.tag}" for index in range(observation.block.size)]


class _MovingDirections:
    """The orthonormal curves of a basis that depends on parameters.

    A formula asks for one curve at a time, so the last factorisation is kept to serve them all.
    """

    def __init__(self, observation: Observation) -> None:
        self._observation = observation
        self._points = self._directions = np.empty(0)

    def at(self, index: int, *parameters: Array) -> Array:
        points = np.array(np.broadcast_arrays(*parameters))
        if not np.array_equal(points, self._points, equal_nan=True):
            values = dict(zip(self._observation.basis_parameters, points, strict=True))
            self._points, self._directions = points, basis_directions(self._observation, values)[0]
        return self._directions[:, index]
