"""Rates that are written as formulas, in the form that the solver takes."""

from collections.abc import Mapping, Sequence
from functools import cached_property, partial

import numpy as np

from occamflow import limits
from occamflow.arrays import Array
from occamflow.model.expression import (
    ONE,
    Call,
    Expression,
    Name,
    Number,
    add,
    call,
    calls_in,
    multiply,
    names_in,
    substitute,
    summands,
)
from occamflow.model.linearity import factorise
from occamflow.model.ode.growth import relative_rate
from occamflow.model.ode.solver import Solution, Systems, solve
from occamflow.model.ode.stacking import ELAPSED, StackedRates
from occamflow.model.ode.switches import stops_of, switches_in
from occamflow.model.program import Data, Program
from occamflow.model.vocabulary import Function

_LOG_OF_ZERO = -1e9  # from which no growth brings a state back
_ROOTS = ("sqrt", "**", "power")
# The work of one step: for each form of rate, for each further state in a stack, and for each pair
# of states if the step is implicit. It is that in a batch of the usual hundred points, where
# NumPy's overhead is most of it.
_FORM_OPERATIONS, _STACKED_OPERATIONS, _INVERSE_OPERATIONS = 5000, 200, 150


def with_coefficients(
    rates: Mapping[str, Expression],
) -> tuple[dict[str, Expression], dict[str, Expression]]:
    """Return the rates with a name in place of each constant part, and those parts by name.

    Such a part is worked out once, not at every stage of every step.
    """
    names: dict[Expression, str] = {}

    def moves(node: Expression) -> bool:
        return any(name == ELAPSED or name in rates for name in names_in(node))

    def hoisted(node: Expression) -> Expression:
        """Return the node with a coefficient's name in place of each constant part or factor."""
        if not moves(node):
            is_plain = isinstance(node, Number)
            return node if is_plain else Name(names.setdefault(node, f"coefficient {len(names)}"))
        if not isinstance(node, Call):
            return node
        is_negative = node.function == "negative"
        constant, moving = factorise(node.arguments[0] if is_negative else node, moves)
        if constant == ONE:
            return Call(node.function, tuple(map(hoisted, node.arguments)))
        constant = call("negative", constant) if is_negative else constant
        return multiply(hoisted(constant), hoisted(moving))

    formulas = {state: add(*map(hoisted, summands(rate))) for state, rate in rates.items()}
    return formulas, {name: part for part, name in names.items()}


class Equations:
    """The rate of each state, as a formula of the states, the coefficients and ELAPSED."""

    def __init__(
        self,
        rates: Mapping[str, Expression],
        coefficients: Sequence[str],
        functions: Mapping[str, Function],
    ) -> None:
        self.rates, self.coefficients = rates, coefficients
        self._data = Data(1, functions=functions)
        # Where it can, the solver follows u in state = unit * exp(u). Each unit is a coefficient.
        relative = {state: relative_rate(rate, Name(state)) for state, rate in rates.items()}
        units = {state: f"unit of {state}" for state in rates if relative[state]}
        meanings = {
            state: multiply(Name(unit), call("exp", Name(state))) for state, unit in units.items()
        }
        formulas = {state: substitute(relative[state] or rates[state], meanings) for state in rates}
        self._rates = StackedRates(formulas, (*coefficients, *units.values()), self._data)
        self._is_logarithm = np.array([state in units for state in rates])
        has_user_code = self._data.couples_rows(*rates.values())
        self._has_roots = has_user_code or any(map(_is_root, calls_in(*rates.values())))
        self._has_time = ELAPSED in names_in(*rates.values())
        self._switches = [
            partial(self._switch, Program([switch], self._data))
            for switch in switches_in(rates.values(), ELAPSED, rates.keys())
            if not self._data.couples_rows(switch)
        ]

    def operations(self, solution: Solution) -> int:
        """Estimate the work of a solution's steps, as `Data.operations` counts it."""
        forms, stacked = self._rates.forms, len(self.rates) - self._rates.forms
        per_step = _FORM_OPERATIONS * forms + _STACKED_OPERATIONS * stacked
        per_inverse = _INVERSE_OPERATIONS * len(self.rates) ** 2
        return per_step * solution.steps + per_inverse * solution.implicit_steps

    @cached_property
    def backwards(self) -> "Equations":
        """The equations of the same solution, against the time before the start."""
        reversal = {ELAPSED: call("negative", Name(ELAPSED))}
        rates = {
            state: call("negative", substitute(rate, reversal))
            for state, rate in self.rates.items()
        }
        return Equations(rates, self.coefficients, self._data.functions)

    @np.errstate(all="ignore")
    def solve(
        self,
        initial: Array,
        coefficients: Array,
        system: Array,
        times: Array,
        tolerance: float,
        most_steps: int = limits.SOLVER_STEPS,
    ) -> Solution:
        """Return the states at some readings, as `solver.solve` does, stopping at every switch."""
        stops = None
        if self._has_time:
            ends = times[np.bincount(system).cumsum() - 1]
            stops = stops_of(self._switches, coefficients, ends)
        rates = self._rates_above_zero if self._has_roots else self._rates
        logged, initial = self._is_logarithm, initial.copy()
        units = initial[logged]
        initial[logged] = np.where(units == 0, _LOG_OF_ZERO, 0)
        constants = np.concatenate([coefficients, units])
        systems = Systems(rates, initial, constants, stops, logged, most_steps)
        solution = solve(systems, system, times, tolerance)
        states = units[:, system] * np.exp(solution.states[logged])
        solution.states[logged] = np.where(np.abs(states) < limits.MAGNITUDE, states, np.nan)
        return solution

    def _rates_above_zero(self, time: Array, states: Array, coefficients: Array) -> Array:
        """Return the rates, taking a state as zero where it overshoots and a root has no value."""
        rates = self._rates(time, states, coefficients)
        if not states.min() < 0 or not (is_undefined := np.isnan(rates)).any():
            return rates
        lowest = np.where(self._is_logarithm, -np.inf, 0)[:, None]
        at_zero = self._rates(time, np.maximum(states, lowest), coefficients)
        return np.where(is_undefined, at_zero, rates)

    def _switch(self, program: Program, time: Array, coefficients: Array) -> Array:
        return program(dict(zip(self.coefficients, coefficients, strict=True)) | {ELAPSED: time})[0]


def _is_root(node: Call) -> bool:
    """Return whether the call is a fractional power, which has no value below zero."""
    exponent = node.arguments[-1]
    is_whole = isinstance(exponent, Number) and exponent.value % 1 == 0
    return node.function in _ROOTS and not is_whole
