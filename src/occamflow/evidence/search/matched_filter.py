"""How well the shapes of some terms match what the rest of a model leaves unexplained."""

from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np

from occamflow.arrays import Array, Values
from occamflow.evidence.likelihood.base import at_every_point, count_points
from occamflow.inference.problem import Feature
from occamflow.model.basis import BasisTerm, Block
from occamflow.model.expression import names_in
from occamflow.model.noise.covariance import Covariance
from occamflow.model.program import Data, Program

_NEW_SHARE = 1e-18  # of a function's square that must be its own, or it is only rounding
_FEW_FUNCTIONS = 4  # are made orthogonal one by one, and more through their products

# From the scores of a feature's axes to all the parameters.
ValuesAt = Callable[[Array], Values]


class Axes(Protocol):
    """What features need of the problem that they belong to."""

    def values(self, points: Array, given: Values | None = None) -> Values: ...
    def points_of(self, values: Values) -> Array: ...
    def starts_at(self, values: Values) -> Array: ...
    def spend(self, points: int, work: float) -> None: ...


class Shapes:
    """Some terms' functions of the rows, at any parameters."""

    def __init__(self, terms: Sequence[BasisTerm], data: Data) -> None:
        self._block, self._rows = Block(tuple(terms), has_constant=False), data.rows
        self.formulas, self.size = self._block.formulas, self._block.size
        self.operations = data.operations(*self.formulas)
        self._program, self._names = Program(self.formulas, data), names_in(*self.formulas)

    def __call__(self, values: Values) -> Array:
        """(functions, points, rows)"""
        own = at_every_point({name: values[name] for name in self._names})
        arguments = self._program(own)
        functions = np.empty((self.size, count_points(own), self._rows))
        self._block.fill(functions, arguments, self._block.anchors(arguments))
        return functions


class MatchedFilter:
    """A feature's shapes and its signal, in units of the noise and without what others explain."""

    def __init__(
        self,
        shapes: Shapes,
        signal: Array,
        weights: Array,
        nuisance: Array,
        covariance: Covariance | None,
        anchor: Values | None = None,
    ) -> None:
        self._shapes, self._weights = shapes, weights
        self._whiten = (
            covariance.at(anchor or {}).whiten if covariance else lambda functions: functions
        )
        whitened = _unit_length(self._whiten(nuisance * weights))
        _, sizes, directions = np.linalg.svd(whitened, full_matrices=False)
        self._nuisance = directions[sizes > 1e-9]
        signal = self._whiten(signal[None])[0]
        self.signal = signal - self._nuisance @ signal @ self._nuisance
        rows, size = len(signal), shapes.size
        per_row = 0.25 * shapes.operations + size * (1 + 0.1 * (size + len(self._nuisance)))
        self.cost = (
            300 + rows * per_row + size * (covariance.solver.column_cost if covariance else 0)
        )

    def templates(self, values: Values) -> Array:
        functions = self._shapes(values)
        functions *= self._weights
        return _orthonormal(self._whiten(functions), self._nuisance)


def feature_of(
    matched: MatchedFilter,
    places: Array,
    own: Array | None,
    values_at: ValuesAt,
    anchor: Values,
    axes: Axes,
) -> Feature:
    def templates(scores: Array) -> Array:
        axes.spend(len(scores), len(scores) * matched.cost)
        return matched.templates(values_at(scores))

    return Feature(
        places,
        templates,
        lambda scores: axes.starts_at(values_at(scores)),
        own,
        lambda points: matched.templates(axes.values(points, anchor)),
        matched.signal,
        matched.cost,
    )


def _unit_length(functions: Array) -> Array:
    return np.nan_to_num(
        functions / np.linalg.norm(functions, axis=-1, keepdims=True), posinf=0, neginf=0
    )


def _orthonormal(functions: Array, nuisance: Array) -> Array:
    """(functions, points, rows) to (points, functions, rows), orthogonal to the nuisance too.

    A function that adds nothing, or has no value, becomes zero. It overwrites its argument.
    """
    wholes = np.vecdot(functions, functions)
    functions[~np.isfinite(wholes)] = 0
    functions -= functions @ nuisance.T @ nuisance
    by_point = functions.transpose(1, 0, 2)
    if len(functions) > _FEW_FUNCTIONS:
        scales = np.where(np.isfinite(wholes) & (wholes > 1e-280), wholes**-0.5, 0).T[..., None]
        values, vectors = np.linalg.eigh(by_point @ by_point.mT * scales * scales.mT)
        return (
            np.where(values > 1e-9, values**-0.5, 0)[..., None] * (scales * vectors).mT @ by_point
        )
    for index, (function, whole) in enumerate(zip(functions, wholes, strict=True)):
        if index:
            function -= np.vecmat(np.matvec(by_point[:, :index], function), by_point[:, :index])
        new = np.vecdot(function, function)
        function *= np.where(new > _NEW_SHARE * whole + 1e-280, new**-0.5, 0)[:, None]
    return by_point
