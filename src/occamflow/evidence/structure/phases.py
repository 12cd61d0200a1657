"""Measuring each phase from the middle of the data, so that the origin of time does not matter.

Far from that origin, the least change of a period turns the phase through many cycles, and the
posterior is a comb of thin strips. But an angle's uniform prior is the same after any shift, even
one that depends on other parameters. The right shift leaves a single, upright mode.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from occamflow.arrays import Array, random_stream
from occamflow.errors import StudyError
from occamflow.model.angles import PERIODIC_FUNCTIONS
from occamflow.model.expression import (
    ZERO,
    Call,
    Column,
    Expression,
    Name,
    Number,
    add,
    call,
    calls_in,
    columns_in,
    multiply,
    names_in,
    rewrite,
)
from occamflow.model.linearity import linear_form
from occamflow.model.model import Model
from occamflow.model.observation import Observation
from occamflow.model.program import Program


@dataclass(frozen=True)
class CentredPhases:
    """A model with the same evidence as another, some of whose angles are shifted."""

    model: Model
    shifts: tuple[tuple[str, Expression], ...]  # each to be subtracted from its angle, last first
    angles: Collection[str]  # all of them, shifted or not

    @classmethod
    def of(cls, model: Model) -> "CentredPhases":
        shifts, angles = [], model.angles
        for name in [name for name, angle in angles.items() if angle.is_exact]:
            first = next(own for own in model.observations if name in own.parameters)
            shift = _from_the_formula(model, first, name) or _by_trial(model, first, name)
            if shift is not None:
                shifts.append((name, shift))
                model = _shifted(model, name, shift)
        return cls(model, tuple(shifts), angles)

    def restored(self, values: dict[str, Array]) -> dict[str, Array]:
        """The parameters as the study means them. They may be those of one part of the model."""
        values = dict(values)
        for name, shift in reversed(self.shifts):
            if name not in values:
                continue
            low, high = self.model.prior[name].support(values)
            turned = values[name] - Program([shift], self.model.prior.data)(values)[0]
            values[name] = low + np.mod(turned - low, high - low)
        return values


def _shifted(model: Model, name: str, shift: Expression) -> Model:
    moved = add(Name(name), call("negative", shift))
    observations = (
        own.rewritten(lambda node: moved if node == Name(name) else node)
        for own in model.observations
    )
    return replace(model, observations=tuple(observations))


def _from_the_formula(model: Model, observation: Observation, name: str) -> Expression | None:
    """In sin(w * t + phase), that is w times the mean of t."""
    data = observation.data

    def at_the_middle(node: Expression) -> Expression:
        return Number(float(data.columns[node.name].mean())) if isinstance(node, Column) else node

    for node in calls_in(*observation.formulas):
        if node.function in PERIODIC_FUNCTIONS and data.is_differentiable(node):
            form = linear_form(node.arguments[0], [name]) or {}
            slope, rest = form.get(name), form.get(None, ZERO)
            if slope and not columns_in(slope) and columns_in(rest) and names_in(rest):
                # The angle counts from its lower limit, which for an epoch is itself a date.
                low = model.prior.distributions[name].arguments[0]
                shift = add(call("/", rewrite(rest, at_the_middle), slope), low)
                sample = model.prior.spread(16, random_stream(0))
                return shift if np.isfinite(Program([shift], data)(sample)[0]).all() else None
    return None


def _by_trial(model: Model, observation: Observation, name: str) -> Expression | None:
    """For a phase inside a user's function: a shift that has the effect of centring a column."""
    data = observation.data
    sample = model.prior.spread(4, random_stream(0))
    for node in calls_in(*observation.formulas):
        if node.function not in data.functions or name not in names_in(node):
            continue
        for column in columns_in(node):
            values = data.columns[column]
            if abs(values.mean()) < np.ptp(values):
                continue
            centred = replace(data, columns={**data.columns, column: values - values.mean()})
            try:
                program, wanted = Program([node], data), Program([node], centred)(sample)[0]
                for shift in _usual_shifts(model, node, name, float(values.mean())):
                    turned = sample[name] - Program([shift], data)(sample)[0]
                    found = program(sample | {name: turned})[0]
                    if np.abs(found - wanted).max() < 1e-3 * np.ptp(wanted):
                        return shift
            except StudyError:  # the function need not work on other times than the data's
                continue
    return None


def _usual_shifts(model: Model, node: Call, name: str, time: float) -> Iterator[Expression]:
    """The turns made by that time, if another parameter is a period or a frequency."""
    low, high = model.prior.distributions[name].arguments
    width = add(high, call("negative", low))
    for other, sign in product(names_in(node), (1, -1)):
        if other != name:
            turns = multiply(Number(sign * time), width)
            yield call("/", turns, Name(other))
            yield multiply(turns, Name(other))
            yield call("/", multiply(turns, Name(other)), Number(2 * np.pi))
