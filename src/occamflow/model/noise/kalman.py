"""A Kalman filter that factorises a covariance in time and memory proportional to the rows.

A loop over the rows would be slow in Python. So neighbouring steps are joined in pairs, the
shorter series is solved in the same way, and the skipped steps are then filled in (a prefix scan,
as in Särkkä and García-Fernández 2021). Every operation acts on many rows and points at once.

Vectors have the shape (states, ..., points, steps), and matrices (states, states, points, steps).
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy  # which imports `linalg` only when that is used

from occamflow.arrays import Array
from occamflow.model.noise.factors import EPSILON, CovarianceRoot

# The short cut for one state is good to a share of the largest row's own variance.
_MOST_UNEQUAL = 1e6


class Filter(CovarianceRoot):
    """The root of a covariance in which each row is `loading` times a state, plus independent
    noise.

    The state is standard normal, `transition` carries it to the next row, and `variance` is that of
    the noise. All three follow `order`, which lists the rows in time. This is the Cholesky factor
    for the rows in that order. A row's surprise is its innovation: what the rows before it do not
    predict.
    """

    def __init__(self, order: Array, transition: Array, loading: Array, variance: Array) -> None:
        self._order, self._transition, self._loading = order, transition, loading
        self._is_in_order = bool((order[1:] > order[:-1]).all())
        variance = np.maximum(variance, np.where(variance >= 0, 0, np.nan))
        is_even = not (variance.max(1) > _MOST_UNEQUAL * variance.min(1)).any()
        is_plain = loading.shape[::2] == (1, 1) and len(order) > 2 and is_even
        surprise, self._gain = (_of_one_state if is_plain else _gains)(
            transition, loading, variance
        )
        self._scales = np.sqrt(surprise)
        self.scales = self._by_row(self._scales)

    def whiten(self, columns: Array) -> Array:
        ordered = self._in_time(columns)
        gain, loading = (_beside(vectors, ordered) for vectors in (self._gain, self._loading))
        expected = _dot(loading, _recurrence(self._feedback, gain, ordered))
        surprises = np.subtract(ordered, expected, out=expected)
        surprises *= 1 / self._scales
        return self._by_row(surprises)

    def colour(self, scores: Array) -> Array:
        surprises = self._in_time(scores) * self._scales
        gain, loading = (_beside(vectors, surprises) for vectors in (self._gain, self._loading))
        states = _recurrence(self._transition, gain, surprises)
        return self._by_row(surprises + _dot(loading, states))

    def solve(self, columns: Array) -> Array:
        weighted = self._in_time(self.whiten(columns)) / self._scales
        gain, loading = (_beside(vectors, weighted) for vectors in (self._gain, self._loading))
        # The transpose of `whiten` runs backwards in time.
        backwards = (part[..., ::-1] for part in (_transposed(self._feedback), loading, weighted))
        return self._by_row(weighted - _dot(gain, _recurrence(*backwards)[..., ::-1]))

    @cached_property
    def _feedback(self) -> Array:
        """The matrices that carry the state's estimate to the next row, before
        this row is added.
        """
        return self._transition - self._gain[:, None] * self._loading

    def _in_time(self, by_row: Array) -> Array:
        return by_row if self._is_in_order else by_row.take(self._order, -1)

    def _by_row(self, in_time: Array) -> Array:
        return in_time if self._is_in_order else in_time.take(self._places, -1)

    @cached_property
    def _places(self) -> Array:
        places = np.empty_like(self._order)
        places[self._order] = np.arange(len(places))
        return places


def _gains(transition: Array, loading: Array, variance: Array) -> tuple[Array, Array]:
    """Return each row's innovation variance, and its Kalman gain on the next state."""
    variance = np.maximum(variance, EPSILON * _dot(loading, loading) + 1e-300)
    identity = np.eye(len(loading))[..., None, None]
    renewal = identity - _product(transition, _transposed(transition))
    measured = np.broadcast_to(loading / np.sqrt(variance), transition.shape[1:])
    predicted = _predicted(_Stretch([measured], transition, renewal), identity)
    shared = _apply(predicted[..., :-1], loading)
    surprise = _dot(loading, shared) + variance
    return surprise, _apply(transition, shared) / surprise


def _of_one_state(transition: Array, loading: Array, variance: Array) -> tuple[Array, Array]:
    """Do the work of `_gains` for one state that all rows load alike, in a third of the time.

    Take from each row the share of the one before that the state retains. What is left is
    correlated only between neighbours, so its covariance is tridiagonal, and LAPACK can factorise
    it.
    """
    retained, amplitude = transition[0, 0], loading[0]
    beside = retained * variance
    surprise = np.empty(retained.shape)
    surprise[:] = amplitude**2 + variance
    surprise[:, 1:] += (retained * (beside - amplitude**2 * retained))[:, :-1]
    for diagonal, neighbours in zip(surprise, beside[:, :-1], strict=True):
        # These become the pivots, and the multipliers of the elimination.
        diagonal[:], neighbours[:], failure = scipy.linalg.lapack.dpttrf(diagonal, neighbours)
        if failure:
            diagonal[:] = np.nan
    return surprise, (retained - beside) * (loading / (loading**2 + 1e-300))


class _Stretch(NamedTuple):
    """What some consecutive steps do to the state's covariance.

    It is as if the state were measured with unit noise along each of `measured`, then carried
    by `transition`, and then given new noise of covariance `renewal`.
    """

    measured: list[Array]
    transition: Array
    renewal: Array

    def at(self, steps: slice) -> "_Stretch":
        """Return these of the stretches, as contiguous copies."""
        parts = [
            part[..., steps].copy() for part in (*self.measured, self.transition, self.renewal)
        ]
        return _Stretch(parts[:-2], *parts[-2:])

    def after(self, covariance: Array) -> Array:
        """Return the state's covariance after the stretch, given that before it."""
        for direction in self.measured:
            shared = _apply(covariance, direction)
            covariance = covariance - shared[:, None] * (shared / (1 + _dot(direction, shared)))
        return self._carried(covariance)

    def then(self, later: "_Stretch") -> "_Stretch":
        """Return the stretch that consists of this one followed by a later one."""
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
    """Return the state's covariance before each step and after the last, given the rows so far."""
    *shape, count = steps.transition.shape
    covariances = np.empty((*shape, count + 1))
    if not count:
        covariances[:] = first
        return covariances
    even = steps.at(slice(0, None, 2))
    paired = even.at(slice(-1)) if count % 2 else even
    covariances[..., ::2] = at_even = _predicted(paired.then(steps.at(slice(1, None, 2))), first)
    covariances[..., 1::2] = even.after(at_even[..., : (count + 1) // 2])
    return covariances


def _recurrence(matrices: Array, gains: Array, inputs: Array) -> Array:
    """Solve v[k + 1] = matrices[k] @ v[k] + gains[k] * inputs[k], from v[0] = 0."""
    shape = np.broadcast_shapes(gains.shape, inputs.shape, matrices.shape[2:])
    vectors = np.empty((*shape[:-1], shape[-1] + 1))
    vectors[..., 0] = 0
    np.multiply(gains, inputs, out=vectors[..., 1:])
    _accumulate(matrices, vectors[..., 1:])
    return vectors[..., :-1]


def _accumulate(matrices: Array, vectors: Array) -> None:
    """Add to each vector in turn its matrix times the vector before."""
    if vectors.shape[-1] > 1:
        odd = matrices[..., 1::2]
        joined = _apply(odd, vectors[..., :-1:2])
        joined += vectors[..., 1::2]
        _accumulate(_product(odd, matrices[..., :-1:2]), joined)
        vectors[..., 1::2] = joined
        vectors[..., 2::2] += _apply(
            matrices[..., 2::2], joined[..., : (vectors.shape[-1] - 1) // 2]
        )


def _fewest(measured: list[Array]) -> list[Array]:
    """Return equivalent measurements, at most one for each state, by Gram-Schmidt."""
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
    """Return the sum of products over the first axis."""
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
    """Give (states, points, steps) new axes, so that it broadcasts against a stack of columns."""
    return np.expand_dims(vectors, tuple(range(1, columns.ndim - 1)))
