"""Dormand and Prince's explicit method of order 8, for systems that are not stiff.

NumPy's cost lies in the number of calls, and at tight tolerances a high order makes the fewest.
"""

import numpy as np
from numpy.polynomial import polynomial
from scipy.integrate import DOP853

from occamflow.arrays import Array
from occamflow.model.ode.method import DEGREE, Attempt, Rates, Step

# The stages are the states at the start, and then the step's length times the rates at: 12 places
# that make the step, its end, and 3 more places that only the polynomial needs.
_END, _ALL = 13, 17
_PLACES = np.concatenate([[np.nan], DOP853.C, [1.0], DOP853.C_EXTRA])


def _weights() -> list[Array]:
    """Return, for each stage, the combination of earlier ones at which the rates are evaluated."""
    rows = [(), *DOP853.A, DOP853.B, *DOP853.A_EXTRA]
    return [np.array([1.0, *row])[:stage] for stage, row in enumerate(rows)]


def _interpolation() -> Array:
    """Return the matrix from the stages to the polynomial's coefficients.

    Hairer gives it on the basis x, x(1-x), x²(1-x), ..., which is here turned into powers.
    """
    first, last = np.eye(_ALL)[[1, _END]]
    change = np.pad(DOP853.B, (1, _ALL - _END))
    terms = [change, first - change, 2 * change - first - last, *np.pad(DOP853.D, ((0, 0), (1, 0)))]
    powers = np.zeros((DEGREE + 1, DEGREE))
    for term in range(DEGREE):
        roots = np.arange(term + 1) % 2
        powers[: term + 2, term] = (-1) ** roots.sum() * polynomial.polyfromroots(roots)
    return powers[1:] @ np.array(terms)


_WEIGHTS, _INTERPOLATION = _weights(), _interpolation()
_ERRORS = np.array([DOP853.E5, 0.1 * DOP853.E3])


class DormandPrince:
    """The explicit `Method`. Its memory is the rates at the end of the last step."""

    is_explicit = True

    def first_memory(self, rates: Rates, step: Step) -> Array:
        return rates(step.time, step.states, step.coefficients)

    def attempt(self, rates: Rates, step: Step, memory: Array, tolerance: Array) -> Attempt:
        stages = np.empty((_END + 1, *step.states.shape))
        stages[0] = step.states
        np.multiply(memory, step.length, out=stages[1])
        states = _fill(stages, range(2, _END + 1), rates, step)
        errors = (_ERRORS @ stages[1:].reshape(_END, -1)).reshape(2, *states.shape)
        errors /= np.maximum(np.maximum(np.abs(step.states), np.abs(states)), step.floor)
        # Estimates of orders 5 and 3 combine into one that shrinks as fast as the true error.
        fifth, third = np.square(errors, out=errors).sum(1)
        return Attempt(states, fifth / (tolerance * np.sqrt(fifth + third + 1e-300)), stages)

    def memory(self, step: Step, attempt: Attempt) -> Array:
        return attempt.stages[_END] / step.length

    def polynomials(self, rates: Rates, step: Step, stages: Array) -> Array:
        stages = np.concatenate([stages, np.empty((_ALL - len(stages), *stages.shape[1:]))])
        _fill(stages, range(_END + 1, _ALL), rates, step)
        return np.tensordot(_INTERPOLATION, stages, 1)

    def is_outmatched(self, step: Step, attempt: Attempt, tolerance: float) -> Array:
        # The last two stages are both at the step's end, so they show how fast the rates change
        # with the states.
        states, _, stages = attempt
        moved = (states - np.tensordot(_WEIGHTS[_END - 1], stages[: _END - 1], 1)) / step.floor
        response = (stages[_END] - stages[_END - 1]) / step.floor
        # A step that followed a mode would span half this many of its time scales.
        resolved = 8 * tolerance ** (1 / (DEGREE + 1))
        return np.abs(response).max(0) > resolved * np.abs(moved).max(0)


def _fill(stages: Array, wanted: range, rates: Rates, step: Step) -> Array:
    """Work out these stages, and return the states at which the last was evaluated."""
    flat, shape = stages.reshape(len(stages), -1), step.states.shape
    length, coefficients = step.length, step.coefficients
    times = step.time + _PLACES[wanted.start : wanted.stop, None] * length
    for stage, time in zip(wanted, times, strict=True):
        states = _WEIGHTS[stage].dot(flat[:stage]).reshape(shape)
        np.multiply(rates(time, states, coefficients), length, stages[stage])
    return states
