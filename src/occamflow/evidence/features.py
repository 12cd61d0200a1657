"""The features of a model: those of its terms whose shape along the rows some axes change."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from occamflow.arrays import Array, Values
from occamflow.evidence.likelihood.base import Draws
from occamflow.evidence.prediction import curves_at_rows
from occamflow.evidence.reach import Reach, linked_groups
from occamflow.evidence.terms import Linked, terms_of
from occamflow.inference.problem import Feature
from occamflow.model.basis import Block, Custom, Term
from occamflow.model.expression import ONE, Expression, Name, add, columns_in, names_in
from occamflow.model.law import log_density
from occamflow.model.linearity import factorise
from occamflow.model.model import Model
from occamflow.model.program import Data, Program

_PREDICTOR = " predictor"  # no parameter can have this name
_NEW_SHARE = 1e-18  # of a function's square that must be its own, or it is only rounding
_LARGEST_SCORE = 7.0  # past which a tail probability has lost its digits

# Told of so many evaluations, and of the work that they took.
Spend = Callable[[int, float], None]


@dataclass(frozen=True, eq=False)
class _Group:
    """The terms of one argument whose shapes the same axes change. It may be that none do."""

    argument: int
    names: tuple[str, ...]
    shapes: tuple[Term, ...]
    total: Expression  # the terms with their amplitudes
    rows: Array  # a mask of those that the axes reach


class Terms:
    """A model's terms, grouped by the axes that change their shapes."""

    def __init__(self, model: Model, arguments: Sequence[Expression], names: Sequence[str]) -> None:
        """`arguments` are the likelihood's, in the form that shows their amplitudes best."""
        self._model, self._names = model, names
        self._arguments = [
            Linked(None, own) if self._is_normal_mean(place) else Linked.of(own)
            for place, own in enumerate(arguments)
        ]
        self._groups = [
            group for place in range(len(arguments) * bool(names)) for group in self._grouped(place)
        ]
        self._moving = [group for group in self._groups if group.names and model.data.rows > 1]

    @property
    def have_features(self) -> bool:
        return bool(self._moving)

    @property
    def moving_names(self) -> list[tuple[str, ...]]:
        return [group.names for group in self._moving]

    def columns_beside(self, name: str) -> list[Array]:
        """The columns of the shapes that this parameter changes."""
        shapes = [shape for group in self._moving if name in group.names for shape in group.shapes]
        found = columns_in(*(formula for shape in shapes for formula in shape.formulas))
        return [self._model.data.columns[column] for column in found]

    def features(self, anchor: Draws, spend: Spend) -> list[Feature]:
        """Each with all else as it is in the one draw `anchor`, apart from free amplitudes."""
        functions = {
            group: self._shapes[group](anchor.values)[:, 0] * group.rows
            for group in (self._groups if len(self._groups) > 1 else ())
        }
        features = []
        for group in self._moving:
            signal, weights = self._signal(group, anchor)
            others = [
                functions[other]
                for other in self._groups
                if other is not group and other.argument == group.argument
            ]
            # A constant is never a feature, whether or not the model has one.
            nuisance = np.concatenate([np.ones((1, len(signal))), *others])
            features.append(self._feature(group, anchor.values, signal, weights, nuisance, spend))
        return features

    def _is_normal_mean(self, argument: int) -> bool:
        return self._model.is_gaussian and argument == 0

    def _grouped(self, argument: int) -> list[_Group]:
        model, data = self._model, self._model.data
        terms = terms_of(self._arguments[argument].predictor, data)
        pairs: list[tuple[Term, Expression | None]] = [
            (Custom((shape,), 1), term)
            for term in terms
            if (shape := factorise(term, data.varies_by_row)[1]) != ONE
        ]
        if model.block and argument == 0:
            pairs += [(term, None) for term in model.block.terms if term.size]
        found: dict[tuple[str, ...], list[tuple[Term, Expression | None]]] = {}
        for pair in pairs:
            present = names_in(*pair[0].formulas)
            found.setdefault(tuple(own for own in self._names if own in present), []).append(pair)

        groups = []
        for names, members in found.items():
            shapes = tuple(dict.fromkeys(shape for shape, _ in members))
            total = add(*filter(None, (term for _, term in members)))
            everywhere = [(names, np.ones((), dtype=bool))]
            for own, rows in self._on_separate_rows(names, shapes) if len(names) > 1 else everywhere:
                groups.append(_Group(argument, own, shapes, total, rows))
        return groups

    def _on_separate_rows(
        self, names: tuple[str, ...], shapes: Sequence[Term]
    ) -> list[tuple[tuple[str, ...], Array]]:
        """Axes that change different rows of a shape can be surveyed apart."""
        rows = Reach(self._model.data).rows_of(*(own for shape in shapes for own in shape.formulas))
        groups = linked_groups({name: rows[name] for name in names})
        if len(groups) == 1:
            return [(names, np.ones((), dtype=bool))]
        masks = (np.any(np.broadcast_arrays(*(rows[name] for name in own)), 0) for own in groups)
        return list(zip(map(tuple, groups), masks, strict=True))

    @cached_property
    def _shapes(self) -> dict[_Group, "_Shapes"]:
        return {group: _Shapes(group.shapes, self._model.data) for group in self._groups}

    def _feature(
        self,
        group: _Group,
        anchor: Values,
        signal: Array,
        weights: Array,
        nuisance: Array,
        spend: Spend,
    ) -> Feature:
        model, shapes = self._model, self._shapes[group]
        covariance = model.covariance if self._is_normal_mean(group.argument) else None
        whiten = covariance.whiten if covariance else lambda functions: functions
        weights = np.nan_to_num(weights * group.rows, posinf=0)
        weights = weights if weights.any() else group.rows + 0.0 * weights
        _, sizes, directions = np.linalg.svd(
            _unit_length(whiten(nuisance * weights)), full_matrices=False
        )
        directions = directions[sizes > 1e-9]
        signal = whiten(np.nan_to_num(signal * group.rows, posinf=0, neginf=0))
        signal = signal - directions @ signal @ directions
        per_row = 0.3 * model.data.operations(*shapes.formulas)
        per_row += shapes.size * (1 + 0.1 * (shapes.size + len(directions)))
        per_row += 0.05 * shapes.size * model.data.rows * bool(covariance)
        cost = 150 * len(group.names) + model.data.rows * per_row

        def templates(points: Array) -> Array:
            spend(len(points), len(points) * cost)
            scores = dict(zip(group.names, points.T[..., None], strict=True))
            functions = shapes(model.prior.values(scores, anchor))
            functions *= weights
            return _orthonormal(whiten(functions), directions)

        axes = np.array([self._names.index(name) for name in group.names])
        return Feature(axes, templates, signal, cost)

    def _signal(self, group: _Group, anchor: Draws) -> tuple[Array, Array]:
        """What the rows show without this feature, in sds; and each row's weight on a template."""
        model, family = self._model, self._model.law.distribution
        rows, place = model.data.rows, group.argument
        if self._is_normal_mean(place):
            weights = np.ones(rows) / np.ravel(Program(model.law.arguments[1:], model.data)(anchor.values))
            return model.y * weights, weights

        linked = self._arguments[place]
        formulas = [linked.predictor, group.total, *model.law.arguments]
        predictor, own, *arguments = (
            np.broadcast_to(part, (1, rows)) for part in Program(formulas, model.data)(anchor.values)
        )
        if model.block:
            arguments[0] = curves_at_rows(model, anchor, np.arange(rows))
        link = Program([linked.around(Name(_PREDICTOR))], Data())
        # The feature is levelled and not removed, which keeps a rate or a scale positive.
        level = predictor + (own[0, group.rows].mean() - own) * group.rows
        step = 1e-6 * np.abs(level).mean() + 1e-300
        here, beside = (
            [*arguments[:place], *link({_PREDICTOR: at}), *arguments[place + 1 :]]
            for at in (level, level + step)
        )
        changes = [(after - before) / step for before, after in zip(here, beside, strict=True)]
        weights = np.sqrt(sum(part**2 for part in family.fisher_steps(here, changes)))[0]
        logs = log_density(family, model.y, here)[0]
        sizes = np.abs(family.to_score(model.y, here))[0]
        from_density = np.sqrt(np.clip(2 * (logs.max() - logs), _LARGEST_SCORE**2, 1e12))
        sizes = np.where(sizes < _LARGEST_SCORE, sizes, from_density)
        # A row with almost no noise, such as an expected count near zero, would outweigh the rest.
        weights = np.minimum(weights, 10 * np.median(weights))
        return np.sign(log_density(family, model.y, beside)[0] - logs) * sizes, weights


class _Shapes:
    """Some terms' functions of the rows, at any parameters."""

    def __init__(self, terms: Sequence[Term], data: Data) -> None:
        self._block, self._rows = Block(tuple(terms), has_constant=False), data.rows
        self.formulas, self.size = self._block.formulas, self._block.size
        self._program, self._names = Program(self.formulas, data), names_in(*self.formulas)

    def __call__(self, values: Values) -> Array:
        """(functions, points, rows)"""
        own = np.broadcast_arrays(*(values[name] for name in self._names))
        arguments = self._program(dict(zip(self._names, own, strict=True)))
        functions = np.empty((self.size, len(own[0]) if own else 1, self._rows))
        self._block.fill(functions, arguments, self._block.anchors(arguments))
        return functions


def _unit_length(functions: Array) -> Array:
    return np.nan_to_num(functions / np.linalg.norm(functions, axis=-1, keepdims=True), posinf=0, neginf=0)


def _orthonormal(functions: Array, nuisance: Array) -> Array:
    """(functions, points, rows) to (points, functions, rows), orthogonal to the nuisance too.

    A function that adds nothing, or has no value, becomes zero. It overwrites its argument.
    """
    by_point = functions.transpose(1, 0, 2)
    for index, function in enumerate(functions):
        whole = np.vecdot(function, function)
        function[~np.isfinite(whole)] = 0
        function -= function @ nuisance.T @ nuisance
        if index:
            function -= np.vecmat(np.matvec(by_point[:, :index], function), by_point[:, :index])
        new = np.vecdot(function, function)
        function *= np.where(new > _NEW_SHARE * whole + 1e-280, new**-0.5, 0)[:, None]
    return by_point
