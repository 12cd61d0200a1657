"""The priors that are set from the data where a study gives none.

`y` and its errors may be stacks of data sets, with the rows along the last axis.
"""

from typing import Any, NamedTuple

import numpy as np

from occamflow.arrays import Array
from occamflow.model.distribution import Distribution
from occamflow.model.expression import Number
from occamflow.model.families import LOGUNIFORM
from occamflow.model.noise.factors import CovarianceRoot

_ROUNDING = 1e-15  # of the largest value. No noise can be told from zero below this
# In standard deviations of the data: the largest noise, and the sd of the mean level.
_NOISE_SPREADS, _LEVEL_SPREADS = 100, 10


class Level(NamedTuple):
    """The normal prior on the mean level of a prediction: numbers, or one for each data set."""

    mean: Any
    sd: Any


def noise_prior(y: Array) -> Distribution:
    """Return the default prior on an unknown noise: log-uniform between the `noise_limits`."""
    return Distribution(LOGUNIFORM, tuple(Number(float(limit)) for limit in noise_limits(y)))


def noise_limits(y: Array) -> tuple[Array, Array]:
    """Return the least and the greatest noise that the default prior allows, for each data set."""
    _, spread = _centre_and_spread(y)
    return _ROUNDING * np.maximum(np.abs(y).max(-1, initial=0), spread), _NOISE_SPREADS * spread


def level_prior(y: Array, errors: Array | None, covariance: CovarianceRoot | None) -> Level:
    """Return the default prior on the mean level: centred on the data, and far wider than they are.

    `errors` is the sd if it holds no parameters, and multiplies any covariance. The centre is then
    the generalised least-squares mean, and the width is at least that of the noise.
    """
    rows = y.shape[-1]
    if errors is None or rows == 0:
        centre, spread = _centre_and_spread(y)
        return Level(centre, _LEVEL_SPREADS * spread)
    errors = errors.reshape(-1) if y.ndim == 1 else errors
    ones, offsets = np.ones(rows) / errors, (y - y[..., :1]) / errors
    if covariance:
        ones, offsets = covariance.whiten(np.array([[ones], [offsets]]))[:, 0]
    weight = np.vecdot(ones, ones)
    shift = np.vecdot(ones, offsets) / weight
    scatter = np.sum((offsets - shift[..., None] * ones) ** 2, axis=-1)
    return Level(y[..., 0] + shift, _LEVEL_SPREADS * np.sqrt(np.maximum(scatter, rows) / weight))


def _centre_and_spread(y: Array) -> tuple[Any, Any]:
    """Return the mean and the sd. Constant data get their own size as their spread, or else 1."""
    if y.shape[-1] == 0:
        return 0.0, 1.0
    first = y[..., 0]
    offsets = np.subtract(y, first[..., None], dtype=float)  # exactly zero for constant data
    mean = offsets.sum(-1, keepdims=True) / y.shape[-1]
    offsets -= mean
    spread = np.sqrt(np.square(offsets, out=offsets).sum(-1) / y.shape[-1])
    return first + mean[..., 0], np.where(spread > 0, spread, np.abs(first) + (first == 0))[()]
