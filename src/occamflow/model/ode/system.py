"""The solution of a model's equations, as a function that formulas can call.

A state is a call on the time since the start, then the initial values, then the coefficients of
the rates. Like any function it works element by element, so it holds on any rows and at any times.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache, partial
from typing import Any, NamedTuple, Self

import numpy as np

from occamflow import limits
from occamflow.arrays import Array, slices
from occamflow.model.expression import Call, Expression, Routine, calls_in
from occamflow.model.ode.equations import Equations
from occamflow.model.ode.method import DEGREE
from occamflow.model.program import Data
from occamflow.model.vocabulary import USUAL_OPERATIONS, Function

_STATES_AT_ONCE = 2**13  # in all the systems that are solved together, which then stay in cache


class Outcome(NamedTuple):
    """The solutions of a system at some points of the parameters, and the steps that they took."""

    states: Array  # (states, points, rows), and NaN where there is no solution
    is_abandoned: Array  # by point
    work: int  # of all the steps, as `Data.operations` counts it
    longest: int  # as in a `Solution`

    @property
    def is_lost(self) -> Array:
        """By point, whether a row has no solution, for want of steps or for any other reason."""
        return np.asarray(np.isnan(self.states).any((0, 2)))


@dataclass(frozen=True, eq=False)
class System:
    """A model's differential equations, with the tolerance to which they are solved."""

    rates: Mapping[str, Expression]  # as `Equations` takes them
    coefficients: tuple[str, ...]
    functions: Mapping[str, Function] = field(default_factory=dict)
    tolerance: float = 1e-5  # enough to check a model; `solved_to` gives it another
    operations: int = USUAL_OPERATIONS  # for each row, as `Data.operations` counts them
    lost_share: float = 0.0  # of the prior, in which the solution ends before the last row
    longest: int = 0  # the steps of the slowest solution that was drawn from the prior
    most_steps: int = limits.SOLVER_STEPS  # at the first tolerance. A tighter one is allowed more

    def solve(self, elapsed: Array, *constants: Array) -> Outcome:
        """Return the states at these times since the start, which may be negative.

        `constants` are the initial values and then the coefficients. All arguments broadcast to
        (points, rows), and rows with equal constants share one solution.
        """
        elapsed, *given = (np.atleast_2d(part) for part in (elapsed, *constants))
        points, rows = np.broadcast_shapes(*(part.shape for part in (elapsed, *given)))
        states = np.empty((len(self.rates), points, rows))
        is_abandoned, work, longest = np.zeros(points, dtype=bool), 0, 0
        if not states.size:
            return Outcome(states, is_abandoned, work, longest)
        first, group = _equal_rows(given, rows)
        by_group = np.array([np.broadcast_to(part, (points, rows))[:, first] for part in given])
        for batch in slices(points, _STATES_AT_ONCE // (len(first) * len(self.rates))):
            times = elapsed[batch] if len(elapsed) > 1 else elapsed
            times = np.broadcast_to(times, (len(times), rows))
            outcome = self._onwards(self._equations, times, group, by_group[:, batch])
            if (times < 0).any():
                before = self._onwards(self._equations.backwards, -times, group, by_group[:, batch])
                outcome = Outcome(
                    np.where(times < 0, before.states, outcome.states),
                    before.is_abandoned | outcome.is_abandoned,
                    before.work + outcome.work,
                    max(before.longest, outcome.longest),
                )
            states[:, batch] = np.where(np.isfinite(times), outcome.states, np.nan)
            is_abandoned[batch], work = outcome.is_abandoned, work + outcome.work
            longest = max(longest, outcome.longest)
        return Outcome(states, is_abandoned, work, longest)

    @cached_property
    def _equations(self) -> Equations:
        return Equations(self.rates, self.coefficients, self.functions)

    def _onwards(
        self, equations: Equations, elapsed: Array, group: Array, constants: Array
    ) -> Outcome:
        """Solve for the positive times. `constants` has shape (constants, points, groups)."""
        count, (_, points, groups) = len(self.rates), constants.shape
        times = np.where((elapsed > 0) & (elapsed < np.inf), elapsed, 0.0)
        order = np.lexsort((times, np.broadcast_to(group, times.shape)))
        times = np.broadcast_to(np.take_along_axis(times, order, 1), (points, len(group)))
        each = np.arange(points)[:, None]
        flat = constants.reshape(len(constants), -1)
        system = groups * each + group[order]
        growth = max(System.tolerance / self.tolerance, 1) ** (1 / (DEGREE + 1))
        most_steps = min(round(growth * self.most_steps), limits.SOLVER_STEPS)
        solution = equations.solve(
            flat[:count], flat[count:], system.ravel(), times.ravel(), self.tolerance, most_steps
        )
        places = len(group) * each + order.argsort()
        is_abandoned = np.asarray(solution.is_abandoned.reshape(points, groups).any(1))
        states = solution.states.take(places, axis=1)
        return Outcome(states, is_abandoned, equations.operations(solution), solution.longest)


class State(Routine):
    """The function that gives one state of a system.

    Its text holds the whole system, so that equal calls mean equal values.
    """

    system: System
    has_costly_calls = True

    def __new__(cls, name: str, system: System) -> Self:
        text = f"{name} of {dict(system.rates)!r} to {system.tolerance} in {system.most_steps}"
        place = list(system.rates).index(name)
        state = super().__new__(cls, text, partial(_state, system, place))
        state.label, state.system, state.operations = name, system, system.operations
        return state


def states_in(*formulas: Expression) -> list[Call]:
    """Return the distinct calls of states in the formulas."""
    return [node for node in dict.fromkeys(calls_in(*formulas)) if isinstance(node.function, State)]


def system_in(*formulas: Expression) -> System | None:
    """Return the system whose states these formulas use, if they use any."""
    functions = (node.function for node in calls_in(*formulas))
    return next((function.system for function in functions if isinstance(function, State)), None)


def in_system(system: System, node: Expression) -> Expression:
    """Return a state as the same state of this system, and any other node as it is."""
    if isinstance(node, Call) and isinstance(node.function, State):
        return Call(State(node.function.label, system), node.arguments)
    return node


def calls_user_code(data: Data, *formulas: Expression) -> bool:
    """Return whether the formulas call a user's function, or the rates behind their states do."""
    system = system_in(*formulas)
    return data.couples_rows(*formulas, *(system.rates.values() if system else ()))


def _equal_rows(constants: list[Array], rows: int) -> tuple[Array, Array]:
    """Group the rows whose constants agree at all points: return one of each,
    and each row's group.
    """
    varying = [part for part in constants if part.shape[1] > 1]
    if not varying:
        return np.zeros(1, int), np.zeros(rows, int)
    table = np.ascontiguousarray(np.concatenate(varying).T)
    as_bytes = table.view(f"V{table[0].nbytes}").ravel()
    _, first, group = np.unique(as_bytes, return_index=True, return_inverse=True)
    return first, group


def _state(system: System, place: int, *arguments: Any) -> Array:
    arrays = [np.asarray(part, dtype=float) for part in arguments]
    states = _remembered(system, tuple((part.shape, part.tobytes()) for part in arrays))
    return states[place].reshape(np.broadcast_shapes(*(part.shape for part in arrays))).copy()


@lru_cache(maxsize=8)
def _remembered(system: System, arguments: tuple[tuple[tuple[int, ...], bytes], ...]) -> Array:
    """Solve and keep the solution, since each state and each statement asks for it in turn."""
    return system.solve(*(np.frombuffer(raw).reshape(shape) for shape, raw in arguments)).states
