"""Array types and small numerical helpers that every layer uses."""

import hashlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Random = np.random.Generator

# Parameter values by name, each of shape (points, 1) so that it broadcasts against columns.
Values = Mapping[str, Array]

LOG_ROOT_TWO_PI = 0.5 * float(np.log(2 * np.pi))
_LOWEST_EXPONENT = -700.0

# Outside limits that the parameters set on the data, ln L is -WALL times the distance to them.
# That is as good as zero likelihood, yet shows a search which way to go.
WALL = 1e100
IMPOSSIBLE = -1e60


def random_stream(seed: int, *names: str) -> Random:
    """Return a generator that depends on the seed and the names, never on the order of work."""
    digest = hashlib.sha256(repr((int(seed), *names)).encode()).digest()
    return np.random.default_rng(int.from_bytes(digest[:16]))


def slices(length: int, size: int) -> Iterator[slice]:
    """Return consecutive slices of at most `size` items. A length of 0 gives one empty slice."""
    size = max(size, 1)
    return (slice(start, min(start + size, length)) for start in range(0, max(length, 1), size))


def take(values: Values, index: slice | Array) -> dict[str, Array]:
    """Return the same parameters at some of the points."""
    return {name: value[index] for name, value in values.items()}


def quick_exp(x: Array) -> Array:
    """Return exp(x), but 0 below exp(-700). Underflow, as far from a peak, is ten times slower."""
    if x.ndim < 2 or not x.min(initial=0) < _LOWEST_EXPONENT:
        return np.exp(x)
    result = np.maximum(x, _LOWEST_EXPONENT)
    np.exp(result, out=result)
    result -= np.exp(_LOWEST_EXPONENT)
    return result


def log_sum_exp(logs: Array, axis: int = -1) -> Array:
    """Return ln sum(exp(logs)) without SciPy's checks, which cost more than a small sum does."""
    top = np.maximum(logs.max(axis, keepdims=True), -1e300)
    return np.log(quick_exp(logs - top).sum(axis)) + top.squeeze(axis)


def normalised(log_weights: Array) -> Array:
    """Turn log weights into weights that add up to one along the last axis."""
    weights = quick_exp(log_weights - log_weights.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


def resample(weights: Array, count: int, random: Random) -> Array:
    """Draw indices in proportion to the weights by systematic resampling, in random order."""
    cumulative = np.cumsum(weights)
    levels = (np.arange(count) + random.random()) / count * cumulative[-1]
    return random.permutation(np.searchsorted(cumulative, levels))


def choose(log_weights: Array, random: Random) -> Array:
    """Draw one index from each row in proportion to its weights, by the Gumbel-max trick."""
    return (log_weights + random.gumbel(size=log_weights.shape)).argmax(-1)


def by_count(chosen: Array) -> Iterator[tuple[Array, Array]]:
    """Group the rows of a boolean matrix by how many columns they choose.

    Yields the indices of some such rows, and those of their chosen columns as (rows, count). The
    blocks are small enough to hold a square matrix for each row.
    """
    counts = np.count_nonzero(chosen, axis=1)
    for count in np.unique(counts).tolist():
        members = np.flatnonzero(counts == count)
        columns = (np.flatnonzero(chosen[members]) % chosen.shape[1]).reshape(len(members), count)
        for block in slices(len(members), 2**18 // (count + 1) ** 2):
            yield members[block], columns[block]
