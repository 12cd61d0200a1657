"""Matched filters: how well the shapes of some terms match what the rest leaves unexplained.

A feature, such as a peak or a wave, is a term whose shape along the rows depends on some axes. With
its amplitudes free, the gain in ln L from putting it at any place is half the squared length of the
whitened residuals' projection on its shapes there. That is cheap, so the search can try a great
many places before it climbs from the best.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np

from occamflow.arrays import Array, Values
from occamflow.evidence.likelihood.base import at_every_point, count_points
from occamflow.inference.problem import Feature
from occamflow.model.basis import BasisTerm, Block
from occamflow.model.expression import names_in
from occamflow.model.noise.covariance import Covariance
from occamflow.model.prior import Prior
from occamflow.model.program import Data, Program

_NEW_SHARE = 1e-18  # of a function's square that must be its own, or it is only rounding
_RANK_TOLERANCE = 1e-9  # among functions of unit length, a smaller direction is only rounding
_FEW_FUNCTIONS = 4  # are made orthogonal by Gram-Schmidt, and more by an eigendecomposition

# From the scores of a feature's axes to all the parameters.
ValuesAt = Callable[[Array], Values]


class Axes(Protocol):
    """What features need of the `ModelProblem` that they belong to."""

    def values(self, points: Array, given: Values | None = None) -> Values: ...
    def points_of(self, values: Values) -> Array: ...
    def starts_at(self, values: Values) -> Array: ...
    def spend(self, points: int, work: float) -> None: ...


class FeatureSource(ABC):
    """The part of a statement that may hold features for the search."""

    @property
    @abstractmethod
    def moving_names(self) -> list[tuple[str, ...]]:
        """For each feature, the parameters that change its shape."""

    @abstractmethod
    def columns_beside(self, name: str) -> list[Array]:
        """Return the columns along which this parameter may be a position."""

    @abstractmethod
    def features(self, anchor: Values, axes: Axes) -> list[Feature]:
        """Return the features, each with the other parameters as in the one draw `anchor`."""


def moved_from(anchor: Values, prior: Prior, names: Sequence[str], scores: Array) -> Values:
    """Return the anchor's values, with these parameters at the `scores` (points, names).

    Their priors keep the anchor's parents, so that each score moves one parameter and no other.
    """
    columns = zip(names, scores.T[..., None], strict=True)
    return {**anchor, **{name: prior[name].from_score(score, anchor) for name, score in columns}}


class Shapes:
    """The functions of the rows that some terms contribute, without their amplitudes."""

    def __init__(self, terms: Sequence[BasisTerm], data: Data) -> None:
        self._block, self._rows = Block(tuple(terms), has_constant=False), data.rows
        self.formulas, self.size = self._block.formulas, self._block.size
        self.operations = data.operations(*self.formulas)
        self._program, self._names = Program(self.formulas, data), names_in(*self.formulas)

    def __call__(self, values: Values) -> Array:
        """Evaluate the functions at these parameters, as (functions, points, rows)."""
        needed = at_every_point({name: values[name] for name in self._names})
        arguments = self._program(needed)
        functions = np.empty((self.size, count_points(needed), self._rows))
        self._block.fill(functions, arguments, self._block.anchors(arguments))
        return functions


class MatchedFilter:
    """A feature's shapes and the signal to match them with, both whitened.

    `signal` is in units of each row's noise, and `weights` bring a shape to the same units.
    `nuisance` (functions, rows) holds the shapes of other terms, which are projected out of both.
    Any `covariance` is taken at the parameters `anchor`.
    """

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
        self._nuisance = directions[sizes > _RANK_TOLERANCE]
        signal = self._whiten(signal[None])[0]
        self.signal = signal - self._nuisance @ signal @ self._nuisance
        rows, size = len(signal), shapes.size
        per_row = 0.25 * shapes.operations + size * (1 + 0.1 * (size + len(self._nuisance)))
        whitening = size * covariance.solver.column_cost if covariance else 0
        self.cost = 300 + rows * per_row + whitening

    def templates(self, values: Values) -> Array:
        """Return an orthonormal basis of the shapes at each point, as (points, functions, rows)."""
        functions = self._shapes(values)
        functions *= self._weights
        return _orthonormal(self._whiten(functions), self._nuisance)


def feature_of(
    matched: MatchedFilter,
    places: Array,
    anchor_scores: Array | None,
    values_at: ValuesAt,
    anchor: Values,
    axes: Axes,
) -> Feature:
    """Wrap a matched filter as the `Feature` that the search takes.

    `places` are the feature's axes among the problem's, and `values_at` turns scores on those into
    parameters. `anchor_scores` are the scores that give the anchor, if any do.
    """

    def templates(scores: Array) -> Array:
        axes.spend(len(scores), len(scores) * matched.cost)
        return matched.templates(values_at(scores))

    return Feature(
        places,
        templates,
        lambda scores: axes.starts_at(values_at(scores)),
        anchor_scores,
        lambda points: matched.templates(axes.values(points, anchor)),
        matched.signal,
        matched.cost,
    )


def _unit_length(functions: Array) -> Array:
    return np.nan_to_num(
        functions / np.linalg.norm(functions, axis=-1, keepdims=True), posinf=0, neginf=0
    )


def _orthonormal(functions: Array, nuisance: Array) -> Array:
    """Orthonormalise (functions, points, rows) against each other and the `nuisance` directions.

    The result is (points, functions, rows). A function that adds nothing, or has no value, becomes
    zero. The argument is overwritten.
    """
    squares = np.vecdot(functions, functions)
    functions[~np.isfinite(squares)] = 0
    functions -= functions @ nuisance.T @ nuisance
    by_point = functions.transpose(1, 0, 2)
    if len(functions) > _FEW_FUNCTIONS:
        scales = np.where(np.isfinite(squares) & (squares > 1e-280), squares**-0.5, 0).T[..., None]
        values, vectors = np.linalg.eigh(by_point @ by_point.mT * scales * scales.mT)
        inverse_roots = np.where(values > _RANK_TOLERANCE, values**-0.5, 0)[..., None]
        return inverse_roots * (scales * vectors).mT @ by_point
    for index, (function, square) in enumerate(zip(functions, squares, strict=True)):
        if index:
            function -= np.vecmat(np.matvec(by_point[:, :index], function), by_point[:, :index])
        new = np.vecdot(function, function)
        function *= np.where(new > _NEW_SHARE * square + 1e-280, new**-0.5, 0)[:, None]
    return by_point
