"""Maximum relative entropy under expectation constraints, by Newton's method on the convex dual."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from occamflow.arrays import Array, log_sum_exp, normalised
from occamflow.errors import StudyError

_ROUNDS = 500
_TOLERANCE = 1e-13  # on each constraint, relative to the mean size of its function
_ROUNDING = 1e-13
_UNMET = (
    "no distribution on this measure has all these means at once. Check them against each other, "
    "or extend the grid."
)


class MaximumEntropy(NamedTuple):
    """The distribution that `maximum_entropy` finds, with its Lagrange multipliers and entropy."""

    probability: Array  # of each cell, in the measure's shape; proportional to m exp(-Σ λ f)
    multipliers: Array  # λ for each constraint; infinite where a mean is its function's extreme
    entropy: float  # -Σ p ln(p / m), with the measure as it was given


@np.errstate(all="ignore")
def maximum_entropy(
    measure: Any, constraints: Iterable[tuple[Any, float]] = (), *, log: bool = False
) -> MaximumEntropy:
    """Find the distribution nearest to `measure` in which each function has its given mean.

    `measure` holds a weight for each cell, or with `log` its logarithm. Each constraint is a pair:
    a function's values, which broadcast to the measure's shape, and their mean. Raises StudyError
    if no distribution has those means.

    For example, `maximum_entropy(np.ones(6), [(np.arange(1, 7), 4.5)]).probability` is Jaynes' die,
    whose mean throw is 4.5.
    """
    measure = np.asarray(measure, dtype=float)
    log_measure = (measure if log else np.log(measure)).reshape(-1)
    if not (np.all(log_measure < np.inf) and np.any(log_measure > -np.inf)):
        raise StudyError("a measure must be finite and not negative, and somewhere above zero.")
    is_open = log_measure > -np.inf
    offsets = _offsets(constraints, measure.shape, is_open)
    multipliers = _close_extremes(offsets, is_open)

    is_free = multipliers == 0
    multipliers[is_free], logs = _solve(log_measure[is_open], offsets[is_free][:, is_open])
    probability = np.zeros(measure.size)
    probability[is_open] = shares = np.exp(logs)
    entropy = float(shares @ (log_measure[is_open] - logs))
    return MaximumEntropy(probability.reshape(measure.shape), multipliers, entropy)


def _offsets(
    constraints: Iterable[tuple[Any, float]], shape: tuple[int, ...], is_open: Array
) -> Array:
    """Check the constraints, and return each function less its mean, as (constraints, cells)."""
    rows = []
    for number, constraint in enumerate(constraints, start=1):
        try:
            values, mean = constraint
            offset = np.broadcast_to(np.asarray(values, dtype=float), shape).reshape(-1) - float(
                mean
            )
        except (TypeError, ValueError):
            raise StudyError(
                f"constraint {number}: give (values, mean), with values that fit the shape {shape}."
            ) from None
        if not np.isfinite(offset[is_open]).all():
            raise StudyError(f"constraint {number}: its values and its mean must be finite.")
        offset[np.abs(offset) <= _ROUNDING * abs(mean)] = 0
        low, high = offset[is_open].min(), offset[is_open].max()
        if not low <= 0 <= high:
            raise StudyError(
                f"constraint {number} cannot be met: its mean, {mean:g}, lies outside its values, "
                f"which run from {mean + low:g} to {mean + high:g} where the measure is not zero."
            )
        rows.append(offset)
    return np.array(rows).reshape(len(rows), len(is_open))


def _close_extremes(offsets: Array, is_open: Array) -> Array:
    """Rule out cells where a mean is its function's extreme, which acts as an observation does.

    This updates `is_open` in place. Returns multipliers: infinite for those constraints, and else
    0.
    """
    multipliers = np.zeros(len(offsets))
    while True:
        low, high = offsets[:, is_open].min(1), offsets[:, is_open].max(1)
        if np.any((low > 0) | (high < 0)):
            raise StudyError(_UNMET)
        extreme = np.flatnonzero((low == 0) != (high == 0))
        if not len(extreme):
            return multipliers
        multipliers[extreme] = np.where(low[extreme] == 0, np.inf, -np.inf)
        is_open &= (offsets[extreme] == 0).all(0)
        if not is_open.any():
            raise StudyError(_UNMET)


def _solve(log_measure: Array, offsets: Array) -> tuple[Array, Array]:
    """Minimise the dual by Newton's method, and return the multipliers and log probabilities."""
    # On orthonormal functions, so that repeated or nearly parallel constraints do no harm.
    sizes = np.abs(offsets).max(1, keepdims=True) + 1e-300
    left, singular, axes = np.linalg.svd(offsets / sizes, full_matrices=False)
    is_kept = singular > 1e-12 * singular.max(initial=0)
    axes = axes[is_kept]

    slopes, logs = np.zeros(len(axes)), log_measure - log_sum_exp(log_measure)
    for _ in range(_ROUNDS):
        shares = normalised(logs)
        misses = axes @ shares
        if np.all(np.abs(misses) <= _TOLERANCE * (np.abs(axes) @ shares) + 1e-17):
            break
        if np.min(slopes @ axes) > 1e-9 * np.linalg.norm(slopes):
            break  # a combination whose mean must be zero is positive everywhere
        spread = (axes - misses[:, None]) * np.sqrt(shares)
        curvatures, directions = np.linalg.eigh(spread @ spread.T)
        floor = 1e-15 * max(curvatures.max(), np.linalg.norm(misses) / np.sqrt(len(logs)))
        step = directions @ (directions.T @ misses / np.maximum(curvatures, floor))
        step *= _length(logs, step @ axes)
        slopes += step
        logs = logs - step @ axes
        logs -= log_sum_exp(logs)
    if not np.all(np.abs(offsets / sizes @ normalised(logs)) < 1e-9):
        raise StudyError(_UNMET)
    return left[:, is_kept] @ (slopes / singular[is_kept]) / sizes[:, 0], logs


def _length(logs: Array, change: Array) -> float:
    """Return the share of Newton's step to take, halved until the dual does not rise.

    The dual's slope is tested first, because it keeps more digits than its value does.
    """
    length = 1.0
    while length > 1e-30:
        moved = logs - length * change
        if normalised(moved) @ change >= 0 or log_sum_exp(moved) < -1e-3 * length * (
            np.exp(logs) @ change
        ):
            break
        length /= 2
    return length
