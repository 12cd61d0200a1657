"""Measure each phase from the middle of the data, so that the origin of time does not matter.

Far from that origin, the least change of a period turns the phase through many cycles, and the
posterior is a comb of thin strips. But a uniform prior over whole turns is the same after any
shift, even one that depends on other parameters, so a shift leaves the evidence as it is. The right
shift leaves a single mode, in which phase and period are nearly uncorrelated.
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

_TRIAL_TOLERANCE = 1e-3  # of a function's range, within which a shift has the effect of centring


@dataclass(frozen=True)
class CentredPhases:
    """A model with some of its angles shifted, which has the same evidence as the original."""

    model: Model
    shifts: tuple[tuple[str, Expression], ...]  # each to be subtracted from its angle, last first
    angles: Collection[str]  # all of them, shifted or not

    @classmethod
    def of(cls, model: Model) -> "CentredPhases":
        """Shift each angle whose prior covers whole turns, where a suitable shift can be found."""
        shifts, angles = [], model.angles
        for name in [name for name, angle in angles.items() if angle.is_exact]:
            first = next(
                observation for observation in model.observations if name in observation.parameters
            )
            shift = _from_the_formula(model, first, name) or _by_trial(model, first, name)
            if shift is not None:
                shifts.append((name, shift))
                model = _shifted(model, name, shift)
        return cls(model, tuple(shifts), angles)

    def restored(self, values: dict[str, Array]) -> dict[str, Array]:
        """Undo the shifts in these values, which may be those of only one part of the model."""
        values = dict(values)
        for name, shift in reversed(self.shifts):
            if name not in values:
                continue
            low, high = self.model.prior[name].support(values)
            turned = values[name] - Program([shift], self.model.prior.data)(values)[0]
            values[name] = low + np.mod(turned - low, high - low)
        return values


def _shifted(model: Model, name: str, shift: Expression) -> Model:
    """Return the model with `name - shift` in place of the angle `name`."""
    moved = add(Name(name), call("negative", shift))
    observations = (
        observation.rewritten(lambda node: moved if node == Name(name) else node)
        for observation in model.observations
    )
    return replace(model, observations=tuple(observations))


def _from_the_formula(model: Model, observation: Observation, name: str) -> Expression | None:
    """Read the shift from a periodic function: in sin(w * t + phase), w times the mean of t."""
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
    """Find the shift for a phase inside a user's function, whose formula cannot be read.

    Each of the usual shifts is tried, until one has the same effect as centring a column.
    """
    data = observation.data
    sample = model.prior.spread(4, random_stream(0))
    for node in calls_in(*observation.formulas):
        if node.function not in data.functions or name not in names_in(node):
            continue
        for column in columns_in(node):
            values = data.columns[column]
            if abs(values.mean()) < np.ptp(values):  # the origin is near enough already
                continue
            centred = replace(data, columns={**data.columns, column: values - values.mean()})
            try:
                program, wanted = Program([node], data), Program([node], centred)(sample)[0]
                for shift in _usual_shifts(model, node, name, float(values.mean())):
                    turned = sample[name] - Program([shift], data)(sample)[0]
                    shifted = program(sample | {name: turned})[0]
                    if np.abs(shifted - wanted).max() < _TRIAL_TOLERANCE * np.ptp(wanted):
                        return shift
            except StudyError:  # the function need not work on other times than the data's
                continue
    return None


def _usual_shifts(model: Model, node: Call, name: str, time: float) -> Iterator[Expression]:
    """Yield the phase gained by `time`, with each other parameter as a period or a frequency."""
    low, high = model.prior.distributions[name].arguments
    width = add(high, call("negative", low))
    for parameter, sign in product(names_in(node), (1, -1)):
        if parameter != name:
            turns = multiply(Number(sign * time), width)
            yield call("/", turns, Name(parameter))
            yield multiply(turns, Name(parameter))
            yield call("/", multiply(turns, Name(parameter)), Number(2 * np.pi))
