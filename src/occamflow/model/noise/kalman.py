"""A Kalman filter that factorises a covariance in time and memory proportional to the rows.

A loop over the rows would be slow in Python. So neighbouring steps are joined in pairs, the
shorter series is solved in the same way, and the skipped steps are then filled in (a prefix scan,
as in Särkkä and García-Fernández 2021). Every operation acts on many rows and points at once.

Vectors have the shape (states, ..., points, steps), and matrices (states, states, points, steps).
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from occamflow.arrays import Array
from occamflow.model.noise.factors import Factor

_LONGEST_LOOP = 7  # steps. Halving further would need more padding
_ROUNDING = 1e-16  # of the process's variance. No row's own noise is taken to be less


class Layout:
    """An order of the steps, in which those of even number fill the first half at every halving.

    The steps are padded, after the last row, to a number that halves often enough.
    """

    def __init__(self, rows_in_time: Array) -> None:
        count = len(rows_in_time)
        halvings = max(int(np.ceil(np.log2(max(count, 1) / _LONGEST_LOOP))), 0)
        self.steps = np.arange(-(-count // 2**halvings))
        for _ in range(halvings):
            self.steps = np.concatenate([2 * self.steps, 2 * self.steps + 1])
        self.rows = rows_in_time[np.minimum(self.steps, count - 1)]
        self.places = np.argsort(self.steps)[np.argsort(rows_in_time)]  # of each row

    def arranged(self, by_row: Array) -> Array:
        """From the order of the rows to this one. What all rows share stays as it is."""
        return by_row if by_row.shape[-1:] in ((), (1,)) else by_row.take(self.rows, -1, mode="clip")

    def by_row(self, arranged: Array) -> Array:
        return arranged.take(self.places, -1, mode="clip")


class Filter(Factor):
    """Each row is `loading` times a state, plus noise of its own with this variance.

    The state is standard normal, and `transition` carries it to the next row. All three are in
    the order of the layout. This is Cholesky's root for the rows in order of time.
    """

    def __init__(self, layout: Layout, transition: Array, loading: Array, variance: Array) -> None:
        self._layout, self._transition, self._loading = layout, transition, loading
        least = _ROUNDING * _dot(loading, loading)
        variance = np.where(variance >= 0, np.maximum(variance, least), np.nan)
        identity = np.eye(len(loading))[..., None, None]
        renewal = identity - _product(transition, _transposed(transition))
        measured = np.broadcast_to(loading / np.sqrt(variance), transition.shape[1:])
        predicted = _predicted(_Stretch([measured], transition, renewal), identity)
        shared = _apply(predicted, loading)
        surprise = _dot(loading, shared) + variance
        self._scales = np.sqrt(surprise)
        self._gain = _apply(transition, shared) / surprise

    @cached_property
    def scales(self) -> Array:  # type: ignore[override]
        return self._layout.by_row(self._scales)

    def whiten(self, columns: Array) -> Array:
        arranged = self._layout.arranged(columns)
        gain, loading = (_beside(own, arranged) for own in (self._gain, self._loading))
        states = _recurrence(self._feedback, gain * arranged)
        return self._layout.by_row((arranged - _dot(loading, states)) * (1 / self._scales))

    def colour(self, scores: Array) -> Array:
        surprises = self._layout.arranged(scores) * self._scales
        gain, loading = (_beside(own, surprises) for own in (self._gain, self._loading))
        states = _recurrence(self._transition, gain * surprises)
        return self._layout.by_row(surprises + _dot(loading, states))

    def solve(self, columns: Array) -> Array:
        # The transpose of `whiten` runs backwards in time, which is this layout reversed.
        is_row = self._layout.steps < len(self._layout.places)
        weighted = self._layout.arranged(self.whiten(columns)) * (is_row / self._scales)
        gain, loading = (_beside(own, weighted) for own in (self._gain, self._loading))
        backwards = _transposed(self._feedback)[..., ::-1], (loading * weighted)[..., ::-1]
        return self._layout.by_row(weighted - _dot(gain, _recurrence(*backwards)[..., ::-1]))

    @cached_property
    def _feedback(self) -> Array:
        """Carries the state's estimate to the next row, apart from what this row adds."""
        return self._transition - self._gain[:, None] * self._loading


class _Stretch(NamedTuple):
    """What some consecutive steps do to the state's covariance.

    It is as if the state were measured with unit noise along each of `measured`, then carried
    by `transition`, and then given new noise of covariance `renewal`.
    """

    measured: list[Array]
    transition: Array
    renewal: Array

    def at(self, steps: slice) -> "_Stretch":
        measured = [own[..., steps] for own in self.measured]
        return _Stretch(measured, self.transition[..., steps], self.renewal[..., steps])

    def after(self, covariance: Array) -> Array:
        for direction in self.measured:
            shared = _apply(covariance, direction)
            covariance = covariance - shared[:, None] * (shared / (1 + _dot(direction, shared)))
        return self._carried(covariance)

    def then(self, later: "_Stretch") -> "_Stretch":
        measured, transition, renewal = list(self.measured), self.transition, self.renewal
        for direction in later.measured:
            shared = _apply(renewal, direction)
            weight = 1 / np.sqrt(1 + _dot(direction, shared))
            shared *= weight
            measured.append(_apply(_transposed(transition), direction) * weight)
            transition = transition - shared[:, None] * measured[-1]
            renewal = renewal - shared[:, None] * shared
        transition = _product(later.transition, transition)
        return _Stretch(_fewest(measured), transition, later._carried(renewal))

    def _carried(self, covariance: Array) -> Array:
        carried = _product(_product(self.transition, covariance), _transposed(self.transition))
        carried += self.renewal
        return carried


def _predicted(steps: _Stretch, first: Array) -> Array:
    """The state's covariance at each step, given all the rows before it."""
    count = steps.transition.shape[-1]
    if count <= _LONGEST_LOOP:
        found = [np.broadcast_to(first, (*steps.transition.shape[:-1], 1))]
        for step in range(count - 1):
            found.append(steps.at(slice(step, step + 1)).after(found[-1]))
        return np.concatenate(found, axis=-1)
    even, odd = steps.at(slice(count // 2)), steps.at(slice(count // 2, count))
    at_even = _predicted(even.then(odd), first)
    return np.concatenate([at_even, even.after(at_even)], axis=-1)


def _recurrence(matrices: Array, inputs: Array) -> Array:
    """Vectors that start at zero, each the one before times its matrix plus its input."""
    count, half = inputs.shape[-1], inputs.shape[-1] // 2
    if count <= _LONGEST_LOOP:
        found = np.zeros(inputs.shape)
        for step in range(count - 1):
            here = slice(step, step + 1)
            found[..., step + 1, None] = _apply(matrices[..., here], found[..., here])
            found[..., step + 1] += inputs[..., step]
        return found
    even, odd = matrices[..., :half], matrices[..., half:]
    joined = _apply(odd, inputs[..., :half])
    joined += inputs[..., half:]
    at_even = _recurrence(_product(odd, even), joined)
    at_odd = _apply(even, at_even)
    at_odd += inputs[..., :half]
    return np.concatenate([at_even, at_odd], axis=-1)


def _fewest(measured: list[Array]) -> list[Array]:
    """Measurements that tell the same, at most one for each state, by Gram and Schmidt's method."""
    states = len(measured[0])
    if len(measured) <= states:
        return measured
    if states == 1:
        return [np.sqrt(measured[0] ** 2 + measured[1] ** 2)]
    columns, fewest = np.array(measured), np.zeros((states, *measured[0].shape))
    for state in range(states):
        products = _dot(columns[:, state, None], columns[:, state:])
        inverse = 1 / (products[0] + 1e-300)
        fewest[state, state:] = products * np.sqrt(inverse)
        columns[:, state + 1 :] -= columns[:, state, None] * (products[1:] * inverse)
    return list(fewest)


def _dot(left: Array, right: Array) -> Array:
    """The sum of products over the first axis."""
    return left[0] * right[0] if len(left) == 1 else np.einsum("i...,i...->...", left, right)


def _apply(matrices: Array, vectors: Array) -> Array:
    if len(vectors) == 1:
        return matrices[0, 0] * vectors
    return np.einsum("ij...,j...->i...", matrices, vectors)


def _product(left: Array, right: Array) -> Array:
    return left * right if len(left) == 1 else np.einsum("ij...,jk...->ik...", left, right)


def _transposed(matrices: Array) -> Array:
    return matrices.swapaxes(0, 1)


def _beside(vectors: Array, columns: Array) -> Array:
    """(states, points, steps), with new axes so that it broadcasts against a stack of columns."""
    return np.expand_dims(vectors, tuple(range(1, columns.ndim - 1)))
