"""Computes what ArviZ needs to cross-validate: each row's log likelihood, and the data."""

import numpy as np
import xarray as xr

from occamflow.arrays import Values
from occamflow.evidence.likelihood.base import count_points
from occamflow.evidence.posterior.row_likelihoods import row_logs
from occamflow.model.model import Model


def pointwise_groups(model: Model, draws: Values) -> dict[str, xr.Dataset]:
    """Return the groups `log_likelihood` and `observed_data`, with a variable for each column."""
    logs, observed = {}, {}
    for observation in model.observations:
        # Not `row`, which parameters such as x_true[row] may have with other labels.
        dimension = f"{observation.column}_row"
        rows = {dimension: observation.data.number_of(np.arange(observation.data.rows))}
        samples = {"chain": [0], "draw": np.arange(count_points(draws))}
        about = {"long_name": f"log likelihood of each row of {observation.column}"}
        logs[observation.column] = xr.DataArray(
            row_logs(observation, draws)[None],
            samples | rows,
            ("chain", "draw", dimension),
            attrs=about,
        )
        observed[observation.column] = xr.DataArray(
            observation.raw, rows, dimension, attrs={"long_name": observation.column}
        )
    return {"log_likelihood": xr.Dataset(logs), "observed_data": xr.Dataset(observed)}
