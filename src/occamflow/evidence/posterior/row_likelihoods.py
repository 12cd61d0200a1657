"""The log likelihood of each row, for cross-validation."""

import numpy as np

from occamflow import limits
from occamflow.arrays import Array, Values, slices, take
from occamflow.errors import StudyError
from occamflow.evidence.likelihood.base import count_points
from occamflow.model.distribution import VALUE
from occamflow.model.model import Model
from occamflow.model.observation import Observation
from occamflow.model.program import Program
from occamflow.model.simulation import basis_functions

_CELLS = 2**18  # (draw, row, function) at a time


def check_pointwise(model: Model) -> None:
    """Refuse a model whose likelihood is not a product over its rows, or that has too many."""
    reason = None
    if model.user_likelihood:
        reason = "its log_likelihood is one number for all the data"
    elif any(observation.covariance for observation in model.observations):
        reason = "its noise is correlated, so the likelihood is no product over the rows"
    elif any(observation.has_random_rows for observation in model.observations):
        reason = "the number of its events is itself observed. Bin them, and model the counts"
    elif model.rows > limits.POINTWISE_ROWS:
        reason = f"it has {model.rows:,} rows, and the limit is {limits.POINTWISE_ROWS:,}"
    if reason:
        raise StudyError(
            f"pointwise: {model.name} can have no log likelihood for each row: {reason}."
        )


def row_logs(observation: Observation, draws: Values) -> Array:
    """Return ln L of each row, as (draws, rows), for the column in its own units."""
    distribution, data, block = observation.distribution, observation.data, observation.block
    count = count_points(draws)
    density = Program([distribution.formula(distribution.family.log_density)], data)
    logs = np.empty((count, data.rows))
    for batch in slices(count, _CELLS // max(data.rows * (block.size if block else 1), 1)):
        values, y = take(draws, batch), observation.y
        if block:
            functions = basis_functions(observation, values)
            y = y - np.vecmat(values[observation.coefficients], functions)
        logs[batch] = density({**values, VALUE: y})[0]
    if observation.transform:
        slopes = observation.transform.log_slope(observation.raw)
        logs += np.where(observation.has_density(observation.y), slopes, 0)
    return logs
