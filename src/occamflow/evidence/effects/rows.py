"""A statement's ln L to second order in the scores that each of its rows holds."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from occamflow.arrays import Array, Values
from occamflow.evidence.effects.canonical import Canonical
from occamflow.evidence.effects.layout import Slot
from occamflow.evidence.effects.sums import GroupSums
from occamflow.evidence.likelihood.base import count_points
from occamflow.model.expression import INDEX, ZERO, Call, Expression, Name, rewrite
from occamflow.model.linearity import LinearForm, linear_form
from occamflow.model.model import Model
from occamflow.model.observation import Observation
from occamflow.model.program import Program

_ROW = " row"  # no column can have this name
_SPACING = 1e-5  # in scores, for differences


class Rows(NamedTuple):
    """By slot, the derivatives of each row: arrays of (points, rows)."""

    log_likelihood: Array
    gradients: dict[str, Array]
    slopes: dict[str, list[Array]]  # whose products add up to the Fisher information


def expander(
    model: Model, observation: Observation, slots: Mapping[str, Slot]
) -> "ByPredictor | ByDifferences":
    """For a statement that is written in the scores of these slots."""

    def at_row(node: Expression) -> Expression:
        match node:
            case Call(function, (Name(key), _)) if function == INDEX and key in slots:
                return Name(key)
        return node

    statement = Canonical.of(observation)
    if statement and (form := linear_form(rewrite(statement.predictor, at_row), slots)):
        return ByPredictor(statement, form, slots)
    return ByDifferences(model, observation, slots)


class ByPredictor:
    """For counts whose predictor is linear in the scores."""

    def __init__(self, statement: Canonical, form: LinearForm, slots: Mapping[str, Slot]) -> None:
        self._statement, self.slots = statement, slots
        self._form = Program([form.get(key, ZERO) for key in (None, *slots)], statement.data)
        self.cost = (5.0 + 5 * len(slots)) * statement.data.rows

    def __call__(self, values: Values, with_slopes: bool, near: Values | None = None) -> Rows:
        """With the one point `near`, each row's ln L is taken for its parabola in η there."""
        predictor, factors = self._predictor(values)
        if near is None:
            logs, pulls, information = self._statement.expanded(predictor)
        else:
            known = self._predictor(near)[0]
            logs, pulls, information = self._statement.expanded(known)
            pulls = pulls - information * (predictor - known)
        root = np.sqrt(information) if with_slopes else None
        return Rows(
            logs,
            {key: pulls * own for key, own in factors.items()},
            {} if root is None else {key: [root * own] for key, own in factors.items()},
        )

    def _predictor(self, values: Values) -> tuple[Array, dict[str, Array]]:
        offset, *factors = self._form(values)
        predictor = np.full((count_points(values), self._statement.data.rows), offset)
        for (key, slot), factor in zip(self.slots.items(), factors, strict=True):
            predictor += factor * slot.rows.spread(values[key])
        return predictor, dict(zip(self.slots, factors, strict=True))


class ByDifferences:
    """A row holds one element in each slot, so moving them all gives every row's derivative."""

    def __init__(self, model: Model, observation: Observation, slots: Mapping[str, Slot]) -> None:
        data, self.slots, self._family = observation.data, slots, observation.distribution.family
        numbered = replace(observation, data=data.with_columns({_ROW: np.arange(data.rows)}))
        self._logs = GroupSums(model, numbered, _ROW, data.rows, slots)
        self._arguments = Program(observation.distribution.arguments, data)
        self.cost = (2 + 4 * len(slots)) * self._logs.cost

    def __call__(self, values: Values, with_slopes: bool, near: Values | None = None) -> Rows:
        arguments = self._arguments(values) if with_slopes else []
        found = Rows(self._logs.by_group(values).sum(1), {}, {})
        for key in self.slots:
            ahead, behind = ({**values, key: values[key] + own} for own in (_SPACING, -_SPACING))
            change = self._logs.with_effects(ahead) - self._logs.with_effects(behind)
            found.gradients[key] = change / (2 * _SPACING)
            if with_slopes:
                pairs = zip(self._arguments(ahead), arguments, strict=True)
                steps = self._family.fisher_steps(arguments, [new - old for new, old in pairs])
                found.slopes[key] = [own / _SPACING for own in steps]
        return found
