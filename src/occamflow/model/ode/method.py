"""What the solver needs of a Runge-Kutta method.

Many systems of one form are solved side by side. Every array has the systems along its last axis,
and each system has its own time and its own step.
"""

from collections.abc import Callable
from typing import NamedTuple, Protocol

from occamflow.arrays import Array

# From the time (systems,), the states (states, systems) and the coefficients of the equations
# (coefficients, systems), to the rates of change (states, systems).
Rates = Callable[[Array, Array, Array], Array]

# Of the polynomial that stands for the solution within a step. Its error goes as the next power.
DEGREE = 7


class Step(NamedTuple):
    """A step to be tried."""

    time: Array
    length: Array
    states: Array
    coefficients: Array
    floor: Array  # for each state, the size below which its error is judged in absolute terms


class Attempt(NamedTuple):
    """The result of trying a step."""

    states: Array  # at the end of the step
    error: Array  # as a multiple of what the tolerance allows; NaN where a rate had no value
    stages: Array  # the method's own record, (any, states, systems)


class Method(Protocol):
    """A Runge-Kutta method with an error estimate and dense output."""

    is_explicit: bool  # and so stable only in short steps

    def first_memory(self, rates: Rates, step: Step) -> Array:
        """Return what stands for the `memory` of an earlier step, where there has been none."""

    def attempt(self, rates: Rates, step: Step, memory: Array, tolerance: Array) -> Attempt:
        """Take the step, given the `memory` of the last one that was accepted."""

    def memory(self, step: Step, attempt: Attempt) -> Array:
        """Return what the next step can use of this one."""

    def polynomials(self, rates: Rates, step: Step, stages: Array) -> Array:
        """Return the change of the states, in powers 1 to DEGREE of the share of the step taken."""

    def is_outmatched(self, step: Step, attempt: Attempt, tolerance: float) -> Array:
        """Return which systems are stiff: their step is held short by a mode that has died away."""
