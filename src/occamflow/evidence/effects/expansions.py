"""A statement's log likelihood to second order in the scores of its effects, row by row.

Effects reach a row through linear predictors, such as `a + u[person] - v[item]`. The derivatives
are taken by each predictor, of which there is usually one, and the chain rule does the rest.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

import numpy as np

from occamflow.arrays import Array, Values
from occamflow.evidence.effects.canonical import CanonicalCounts, Shape
from occamflow.evidence.effects.group_sums import GroupSums
from occamflow.evidence.effects.layout import Slot
from occamflow.evidence.likelihood.base import at_every_point, count_points
from occamflow.model.expression import (
    INDEX,
    ZERO,
    Call,
    Column,
    Expression,
    Name,
    call,
    names_in,
)
from occamflow.model.linearity import linear_form
from occamflow.model.model import Model
from occamflow.model.observation import Observation
from occamflow.model.program import Program

_ROW, _PREDICTOR = " row", " predictor "  # no column or parameter can have these names
_SPACING = 1e-6  # of finite differences, in the predictor's sds under the effects' priors


class RowExpansion(NamedTuple):
    """The log likelihood at each point, and each row's derivatives as arrays of (points, rows)."""

    log_likelihood: Array
    gradients: dict[str, Array]  # by slot
    # By slot, the Fisher steps, whose products add up to the Fisher information.
    slopes: dict[str, list[Array]]


class _Predictor(NamedTuple):
    """A linear predictor at some points."""

    value: Array  # (points, rows)
    factors: dict[str, Array]  # its derivative by the score in each slot


class RowAnchor(NamedTuple):
    """The one predictor of a statement at one point, round which its rows are linearised."""

    predictor: _Predictor
    skew: Array | int  # how far each row's mean gradient lies from that at the predictor itself


class _Derivatives(NamedTuple):
    """The log likelihood, and for each predictor the rows' gradients and Fisher steps by it."""

    log_likelihood: Array
    gradients: list[Array]
    slopes: list[list[Array]]


class RowExpander:
    """Expands one statement, which is written in the scores of these slots."""

    def __init__(self, model: Model, observation: Observation, slots: Mapping[str, Slot]) -> None:
        self.slots, self._rows = slots, observation.data.rows
        by_row = observation.rewritten(lambda node: _without_index(node, slots))
        counts = CanonicalCounts.of(by_row)
        self.is_canonical = counts is not None and _is_canonical_in(counts, slots)
        self._differentiate: _CanonicalDerivatives | _FiniteDifferences
        if counts and self.is_canonical:
            predictors = [counts.predictor]
            self._differentiate = _CanonicalDerivatives(counts)
        else:
            predictors = list(dict.fromkeys(_linear_parts(by_row.formulas, slots)))
            self._differentiate = _FiniteDifferences(model, by_row, predictors)
        self.cost = (5.0 + 5 * len(slots)) * self._rows + self._differentiate.cost
        self.has_one_predictor = len(predictors) == 1
        self._forms = []
        for predictor in predictors:
            form = linear_form(predictor, slots) or {}
            keys = [key for key in slots if key in form]
            formulas = [form.get(key, ZERO) for key in (None, *keys)]
            self._forms.append((keys, Program(formulas, observation.data)))

    def __call__(self, values: Values, with_slopes: bool) -> RowExpansion:
        """Expand at these values, which include the scores in each slot."""
        predictors = self._predictors(values)
        return self._by_slot(predictors, self._differentiate(values, predictors, with_slopes))

    def anchor(self, values: Values, either_side: Sequence[Values]) -> RowAnchor:
        """Anchor the rows at one point, with their gradients averaged over pairs of points by it.

        That needs `has_one_predictor`.
        """

        def gradient(point: Values) -> Array:
            return self._differentiate(point, self._predictors(point), False).gradients[0]

        at_centre = gradient(values) if either_side else 0
        skew = sum((gradient(side) - at_centre) / 2 for side in either_side)
        return RowAnchor(self._predictors(values)[0], skew)

    def linearised(self, values: Values, anchor: RowAnchor) -> tuple[RowExpansion, Array]:
        """Expand at scores of zero, with each row's ln L replaced by its parabola at the anchor.

        Also returns each row's information by the predictor.
        """
        keys, program = self._forms[0]
        offset, *factors = program(values)
        logs, (gradient,), slopes = self._differentiate(values, [anchor.predictor], True)
        information = reduce(np.add, (step**2 for step in slopes[0]))
        gradient = gradient + anchor.skew + information * (anchor.predictor.value - offset)
        gradient = np.broadcast_to(gradient, (count_points(values), self._rows))
        at_zero = _Predictor(offset, dict(zip(keys, factors, strict=True)))
        return self._by_slot([at_zero], _Derivatives(logs, [gradient], slopes)), information

    def moves(self, values: Values, anchor: RowAnchor) -> Array:
        """Return how far each row's predictor lies from the anchor's, (points, rows)."""
        return self._predictors(values)[0].value - anchor.predictor.value

    def _by_slot(self, predictors: Sequence[_Predictor], derivatives: _Derivatives) -> RowExpansion:
        """Turn derivatives by the predictors into those by the scores."""
        logs, gradients, slopes = derivatives
        expansion = RowExpansion(logs, {}, {})
        for key in self.slots:
            factors = {
                place: predictor.factors[key]
                for place, predictor in enumerate(predictors)
                if key in predictor.factors
            }
            expansion.gradients[key] = _chain_rule(gradients, factors)
            if slopes:
                steps = zip(*slopes, strict=True)
                expansion.slopes[key] = [_chain_rule(step, factors) for step in steps]
        return expansion

    def _predictors(self, values: Values) -> list[_Predictor]:
        predictors = []
        for keys, program in self._forms:
            offset, *factors = program(values)
            value = np.full((count_points(values), self._rows), offset)
            for key, factor in zip(keys, factors, strict=True):
                value += factor * self.slots[key].rows.spread(values[key])
            predictors.append(_Predictor(value, dict(zip(keys, factors, strict=True))))
        return predictors


class _CanonicalDerivatives:
    """Differentiates a statement in canonical form, by its one predictor."""

    cost = 0.0  # beside that of the chain rule

    def __init__(self, statement: CanonicalCounts) -> None:
        self._statement, self._shape = statement, Program(statement.shape, statement.data)

    def __call__(
        self, values: Values, predictors: Sequence[_Predictor], with_slopes: bool
    ) -> _Derivatives:
        statement = self._statement
        logs, gradient, information = statement.expanded(predictors[0].value)
        if statement.shape != Shape():
            weight, per_count = self._shape(values)
            logs = np.ravel(weight * logs[:, None] + per_count * statement.counts.sum())
            gradient, information = weight * gradient, weight * information
        slopes = [[np.sqrt(information)]] if with_slopes else []
        return _Derivatives(logs + statement.constants.sum(), [gradient], slopes)


class _FiniteDifferences:
    """Differentiates any statement. Rows are independent, so one step serves them all."""

    def __init__(
        self, model: Model, observation: Observation, predictors: Sequence[Expression]
    ) -> None:
        self._names = [f"{_PREDICTOR}{place}" for place in range(len(predictors))]
        stand_ins: dict[Expression, Expression] = {
            predictor: call(INDEX, Name(name), Column(_ROW))
            for predictor, name in zip(predictors, self._names, strict=True)
        }
        data = observation.data.with_columns({_ROW: np.arange(observation.data.rows)})
        arguments = [_replaced(part, stand_ins) for part in observation.distribution.arguments]
        distribution = replace(observation.distribution, arguments=tuple(arguments))
        statement = replace(observation, data=data, distribution=distribution)
        self._row_logs = GroupSums(model, statement, _ROW, data.rows, self._names)
        self._family, self._parameters = distribution.family, statement.parameters
        self._arguments = Program(statement.distribution.arguments, data)
        self.cost = 2 * (1 + len(predictors)) * self._row_logs.cost

    def __call__(
        self, values: Values, predictors: Sequence[_Predictor], with_slopes: bool
    ) -> _Derivatives:
        named = dict(zip(self._names, predictors, strict=True))
        values = {name: values[name] for name in self._parameters if name not in named}
        values = at_every_point(values | {name: part.value for name, part in named.items()})
        logs = self._row_logs.with_effects(values)
        arguments = self._arguments(values) if with_slopes else []
        derivatives = _Derivatives((logs + self._row_logs.without_effects(values)).sum(1), [], [])
        for name, (value, factors) in named.items():
            step = _SPACING * np.sqrt(sum(factor**2 for factor in factors.values())) + 1e-300
            ahead = {**values, name: value + step}
            derivatives.gradients.append((self._row_logs.with_effects(ahead) - logs) / step)
            if with_slopes:
                pairs = zip(self._arguments(ahead), arguments, strict=True)
                changes = self._family.fisher_steps(arguments, [new - old for new, old in pairs])
                derivatives.slopes.append([change / step for change in changes])
        return derivatives


def _is_canonical_in(statement: CanonicalCounts, slots: Collection[str]) -> bool:
    """Whether the slots enter the statement only through its predictor, and that linearly."""
    is_in_shape = not set(slots).isdisjoint(names_in(*statement.shape))
    return linear_form(statement.predictor, slots) is not None and not is_in_shape


def _without_index(node: Expression, slots: Collection[str]) -> Expression:
    """Let a slot's name stand for the element that each row holds."""
    match node:
        case Call(function, (Name(key), _)) if function == INDEX and key in slots:
            return Name(key)
    return node


def _linear_parts(formulas: Sequence[Expression], slots: Collection[str]) -> Iterator[Expression]:
    """Yield the largest parts of these formulas that hold slots and are linear in them."""
    for formula in formulas:
        if set(slots).isdisjoint(names_in(formula)):
            continue
        if linear_form(formula, slots) is not None:
            yield formula
        elif isinstance(formula, Call):
            yield from _linear_parts(formula.arguments, slots)


def _replaced(formula: Expression, stand_ins: Mapping[Expression, Expression]) -> Expression:
    """Replace parts from the top down, since one predictor may also occur within another."""
    if formula in stand_ins or not isinstance(formula, Call):
        return stand_ins.get(formula, formula)
    return Call(formula.function, tuple(_replaced(part, stand_ins) for part in formula.arguments))


def _chain_rule(by_predictor: Sequence[Array], factors: Mapping[int, Array]) -> Array:
    first, *others = (by_predictor[place] * factor for place, factor in factors.items())
    return sum(others, first)
