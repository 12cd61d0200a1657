"""The priors that are set from the data where a study gives none."""

from typing import NamedTuple

import numpy as np

from occamflow.arrays import Array
from occamflow.model.covariance import Covariance
from occamflow.model.distributions import LOGUNIFORM
from occamflow.model.expression import Number
from occamflow.model.law import Law


class Level(NamedTuple):
    """The normal prior on the mean level of a prediction."""

    mean: float
    sd: float


def noise_prior(y: Array) -> Law:
    _, spread = _centre_and_spread(y)
    low = 1e-15 * max(float(np.abs(y).max(initial=0)), spread)
    return Law(LOGUNIFORM, (Number(low), Number(100 * spread)))


def level_prior(y: Array, errors: Array | None, covariance: Covariance | None) -> Level:
    """`errors` is the sd where it holds no parameters. It multiplies any covariance."""
    if errors is None or len(y) == 0:
        centre, spread = _centre_and_spread(y)
        return Level(centre, 10 * spread)
    ones, offsets = np.stack([np.ones_like(y), y - y[0]]) / errors
    if covariance:
        ones, offsets = covariance.whiten(np.stack([ones, offsets]))
    weight = ones @ ones
    shift = ones @ offsets / weight
    scatter = np.sum((offsets - shift * ones) ** 2)
    return Level(float(y[0] + shift), 10 * float(np.sqrt(max(scatter, len(y)) / weight)))


def _centre_and_spread(y: Array) -> tuple[float, float]:
    if len(y) == 0:
        return 0.0, 1.0
    offsets = y - y[0]  # exactly zero for constant data, whose mean may round
    return float(y[0] + offsets.mean()), float(offsets.std() or abs(y[0]) or 1.0)
