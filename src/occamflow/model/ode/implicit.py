"""The Radau IIA method with seven stages, for stiff systems.

Each step finds the polynomial that obeys the equations at seven places, by Newton's method with a
fixed Jacobian. In the eigenvectors of the method's matrix, that takes one small inverse for each
pair of eigenvalues (Hairer and Wanner, Solving Ordinary Differential Equations II, IV.8).
"""

from contextlib import suppress

import numpy as np
from numpy.polynomial import legendre

from occamflow.arrays import Array
from occamflow.model.ode.method import DEGREE, Attempt, Rates, Step

_POWERS = np.arange(1, DEGREE + 1)
_NODES = (1 + legendre.legroots([0] * (DEGREE - 1) + [-1, 1])) / 2
# From the changes of the states at the nodes, to the polynomial and to its slopes at the nodes.
_POLYNOMIAL = np.linalg.inv(_NODES[:, None] ** _POWERS)
_SLOPES = (_POWERS * _NODES[:, None] ** (_POWERS - 1)) @ _POLYNOMIAL
# The same to its value and slope midway between the middle nodes, where it errs most.
_MIDDLE = _NODES[DEGREE // 2 - 1 : DEGREE // 2 + 1].mean()
_AT_MIDDLE = np.array([_MIDDLE**_POWERS, _POWERS * _MIDDLE ** (_POWERS - 1)]) @ _POLYNOMIAL

_MOST_ITERATIONS = 10
_CONVERGED = 0.1  # of the tolerance
_UNCONVERGED_ERROR = 100.0  # which halves the step
_NUDGE = 1e-7  # of a state's size, for the Jacobian
_STATES_FOR_LAPACK = 8  # from which it inverts a matrix quicker than elimination in NumPy does


def _modes() -> tuple[Array, Array, Array]:
    """Return the real eigenvalue and one of each complex pair, with maps to
    their modes and back.
    """
    values, vectors = np.linalg.eig(_SLOPES)
    kept = np.argsort(values.imag)[DEGREE // 2 :]
    copies = np.where(values[kept].imag == 0, 1, 2)
    return values[kept], np.linalg.inv(vectors)[kept], vectors[:, kept] * copies


_EIGENVALUES, _TO_MODES, _FROM_MODES = _modes()


class Radau:
    """The implicit `Method`. Its memory is the last step's polynomial, where Newton's method
    starts.
    """

    is_explicit = False

    def first_memory(self, rates: Rates, step: Step) -> Array:
        return _with_length(step, np.zeros((DEGREE, *step.states.shape)))

    def attempt(self, rates: Rates, step: Step, memory: Array, tolerance: Array) -> Attempt:
        """Solve for the stages by simplified Newton iterations, and estimate the error."""
        changes = _continued(memory, step)
        sizes = np.maximum(np.abs(step.states), step.floor)
        matrices = _EIGENVALUES[:, None, None, None] * np.eye(len(sizes))[..., None]
        inverses = _inverted(matrices - step.length * _jacobian(rates, step, sizes))

        is_open = np.ones(len(step.time), dtype=bool)
        is_converged, last = ~is_open, np.full(len(is_open), np.inf)
        for iteration in range(_MOST_ITERATIONS):
            slopes = step.length * _rates_at(rates, step, _NODES, step.states + changes)
            defects = _combined(_TO_MODES, slopes - _combined(_SLOPES, changes))
            update = _combined(_FROM_MODES, (inverses * defects[:, None]).sum(2)).real
            changes += np.where(is_open, update, 0)
            allowed = tolerance * np.maximum(sizes, np.abs(step.states + changes[-1]))
            size = (np.abs(update).max(0) / allowed).max(0)
            # The updates still to come shrink as the last did, which bounds their sum.
            left = size * np.fmin(size / np.maximum(last - size, 0), 1) if iteration else size
            is_converged |= is_open & (left < _CONVERGED)
            # A state that leaves zero only starts to move once those that feed it have.
            is_open &= ~is_converged & ((size < last) | (iteration < 3))
            last = size
            if not is_open.any():
                break

        # The rows lie between the nodes, where the usual estimate misses the error of stiff states.
        # So the error is taken from how far the polynomial disobeys the equations there.
        change, slope = _combined(_AT_MIDDLE, changes)
        wanted = _rates_at(rates, step, np.array([_MIDDLE]), (step.states + change)[None])[0]
        errors = (inverses[0].real * (step.length * wanted - slope)).sum(1)
        error = (np.abs(errors) / allowed).max(0)
        error = np.where(is_converged | np.isnan(error), error, _UNCONVERGED_ERROR)
        return Attempt(step.states + changes[-1], error, _combined(_POLYNOMIAL, changes))

    def memory(self, step: Step, attempt: Attempt) -> Array:
        return _with_length(step, attempt.stages)

    def polynomials(self, rates: Rates, step: Step, stages: Array) -> Array:
        return stages

    def is_outmatched(self, step: Step, attempt: Attempt, tolerance: float) -> Array:
        return np.zeros(len(step.time), dtype=bool)


def _combined(weights: Array, parts: Array) -> Array:
    """Multiply the first axis of `parts` by a matrix of weights."""
    return (weights @ parts.reshape(len(parts), -1)).reshape(-1, *parts.shape[1:])


def _with_length(step: Step, polynomials: Array) -> Array:
    """Return a memory: the step's length, stacked on its polynomials."""
    return np.concatenate([np.broadcast_to(step.length, (1, *step.states.shape)), polynomials])


def _continued(memory: Array, step: Step) -> Array:
    """Extrapolate the last polynomial to this step's nodes, unless its step was far shorter."""
    ratio = step.length / memory[0, 0]
    shares = 1 + _NODES[:, None, None] * np.where(ratio < 4, ratio, 0)
    total = np.zeros(())
    for term in memory[:0:-1]:
        total = (total + term) * shares
    return total - memory[1:].sum(0)


def _rates_at(rates: Rates, step: Step, shares: Array, states: Array) -> Array:
    """Return the rates at several places within the step, in one call: (places,
    states, systems).
    """
    places, size, _ = states.shape
    times = (step.time + shares[:, None] * step.length).ravel()
    flat = states.swapaxes(0, 1).reshape(size, -1)
    result = rates(times, flat, np.tile(step.coefficients, places))
    return result.reshape(size, places, -1).swapaxes(0, 1)


def _jacobian(rates: Rates, step: Step, sizes: Array) -> Array:
    """Return the Jacobian by finite differences, with shape (rates, states, systems).

    Its error slows Newton's method, and does no other harm.
    """
    count = len(sizes)
    nudges = _NUDGE * sizes
    moved = step.states + np.eye(count + 1, count)[..., None] * nudges
    moved_rates = _rates_at(rates, step, np.zeros(count + 1), moved)
    return (moved_rates[:-1] - moved_rates[-1]).swapaxes(0, 1) / nudges


def _inverted(matrices: Array) -> Array:
    """Return the inverses of matrices of shape (modes, rows, columns, systems), which it may edit.

    LAPACK is slower on tiny matrices, and one that is singular stops it for all. Gauss-Jordan
    elimination serves in both cases. There is no need to pivot: a poor inverse fails the step, and
    a shorter step has a dominant diagonal.
    """
    if matrices.shape[1] >= _STATES_FOR_LAPACK:
        with suppress(np.linalg.LinAlgError):
            return np.moveaxis(np.linalg.inv(np.moveaxis(matrices, -1, 0)), 0, -1)
    for place in range(matrices.shape[1]):
        column = matrices[:, :, place].copy()
        matrices[:, :, place] = 0
        matrices[:, place, place] = 1
        row = matrices[:, place] / column[:, place, None]
        matrices -= column[:, :, None] * row[:, None]
        matrices[:, place] = row
    return matrices
