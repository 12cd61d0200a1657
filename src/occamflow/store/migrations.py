"""Brings results that an earlier release stored up to date as they are read."""

import xarray as xr

from occamflow.store.variables import LONG_NAMES

_DOUBT = "The evidence may be too low"


def with_additions(result: xr.Dataset) -> xr.Dataset:
    """Return the result with any variables that readers need and that its release did not store."""
    added = {}
    if {"log_evidence", "warnings"} <= {*result} and "is_reliable" not in result:
        added["is_reliable"] = ~result["warnings"].str.contains(_DOUBT, regex=False)
    is_table = {"log_evidence", "probability"} <= {*result} and result["log_evidence"].ndim == 1
    if is_table and "log_bayes_factor" not in result:
        added["log_bayes_factor"] = result["log_evidence"] - result["log_evidence"].max()
    if "parameter" in result.dims and "mean" in result and "period" not in result:
        added["period"] = xr.zeros_like(result["mean"])
    if not added:
        return result
    return result.assign(
        {
            name: variable.assign_attrs(long_name=LONG_NAMES[name])
            for name, variable in added.items()
        }
    )
