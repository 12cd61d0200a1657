"""The groups of a fit from which ArviZ cross-validates: each row's log likelihood, and the data."""

import numpy as np
import xarray as xr

from occamflow.arrays import Values
from occamflow.evidence.likelihood.base import count_points
from occamflow.evidence.posterior.row_likelihoods import row_logs
from occamflow.model.model import Model


def pointwise_groups(model: Model, draws: Values) -> dict[str, xr.Dataset]:
    logs, observed = {}, {}
    for own in model.observations:
        # Not `row`, which parameters such as x_true[row] may have with other labels.
        dimension = f"{own.column}_row"
        rows = {dimension: own.data.number_of(np.arange(own.data.rows))}
        samples = {"chain": [0], "draw": np.arange(count_points(draws))}
        about = {"long_name": f"log likelihood of each row of {own.column}"}
        logs[own.column] = xr.DataArray(
            row_logs(own, draws)[None], samples | rows, ("chain", "draw", dimension), attrs=about
        )
        observed[own.column] = xr.DataArray(
            own.raw, rows, dimension, attrs={"long_name": own.column}
        )
    return {"log_likelihood": xr.Dataset(logs), "observed_data": xr.Dataset(observed)}
