"""S as an exact sum, for discrete data with so few possible values that all can be listed."""

import math

import numpy as np

from occamflow.arrays import Array, random_stream
from occamflow.entropy.nodes import window
from occamflow.evidence.batch import ManyEvidences
from occamflow.model.model import Model
from occamflow.model.program import Program
from occamflow.model.simulation import DataSets

_FAR_SCORE = 6.0
_BUDGET = 1e9  # in the nanoseconds of `Problem.cost`
_MOST_UNBATCHED = 64
_MOST_ROWS = 20
_UNLISTED_SHARE = 1e-5


def outcomes(model: Model, solvers: list[ManyEvidences]) -> DataSets | None:
    """List every data set that the model could well give, or return None if they are too many."""
    observations = model.observations
    is_listable = all(
        observation.distribution.family.is_discrete and not observation.has_random_rows
        for observation in observations
    )
    if not is_listable or model.rows > _MOST_ROWS:
        return None
    random = random_stream(0)
    corners = {
        name: random.choice([-_FAR_SCORE, 0, _FAR_SCORE], (256, 1)) for name in model.prior.names
    }
    values, lows, highs = model.prior.values(corners), [], []
    for observation in observations:
        ends = window(
            observation.distribution.family,
            Program(observation.distribution.arguments, observation.data)(values),
        )
        low, high = (end + np.zeros((1, observation.data.rows)) for end in ends)
        lows.append(np.fmin.reduce(low))
        highs.append(np.fmax.reduce(high))
    low, high = np.concatenate(lows), np.concatenate(highs)
    most = min(_BUDGET / solve.cost if solve.is_batched else _MOST_UNBATCHED for solve in solvers)
    if not math.prod(high - low + 1) <= most:
        return None
    sets = low + np.indices((high - low + 1).astype(int).tolist()).reshape(model.rows, -1).T
    parts = np.split(
        sets,
        np.cumsum([observation.data.rows for observation in observations[:-1]], dtype=int),
        axis=1,
    )
    return DataSets(
        {observation.column: part for observation, part in zip(observations, parts, strict=True)}
    )


def summed(logs: Array, errors: Array, log_references: Array) -> tuple[Array, Array] | None:
    """Return S and its error against each reference, from ln Z and its error for each listed set.

    `log_references` has shape (references, sets). Returns None if the sets' probabilities show that
    they are not nearly all.
    """
    shares = np.exp(logs)
    if abs(shares.sum() - 1) > _UNLISTED_SHARE + 4 * shares @ errors:
        return None
    shares /= shares.sum()
    terms = np.where(shares > 0, log_references - np.log(shares), 0)
    value = terms @ shares
    return value, np.nan_to_num(np.abs(terms - value[:, None]) @ (shares * errors), posinf=0)
