"""Numbers that both a figure and a claim read from stored results."""

import numpy as np
import xarray as xr

from occamflow.arrays import Array
from occamflow.store.layout import Results


def kept_draws(results: Results, model: str, parameter: str | list[str], **point: float) -> Array:
    """Return posterior draws at one point of a sweep. A list of parameters gives a row each."""
    return results.sweep["posterior"].sel(point).sel(model=model, parameter=parameter).values


def elapsed(decay_watch: Results) -> tuple[Array, Array]:
    """Return the time and the count so far, at the start and after each interval."""
    times, counts = (
        np.cumsum([0, *decay_watch.data[name].values]) for name in ("seconds", "decays")
    )
    return times, counts


def log_odds(table: xr.Dataset, model: str, against: str) -> xr.DataArray:
    """Return the log Bayes factor of one model against another, along any swept keys."""
    logs = table["log_evidence"]
    return logs.sel(model=model, drop=True) - logs.sel(model=against, drop=True)


def log_spike_share(spike_share: Results, noise: str) -> xr.DataArray:
    """Return the log of the spike over the main part of the integral, along `signal`.

    It is for each unit of ln(beta_max).
    """
    constants = spike_share.constants
    span = 2 * np.log(constants["greatest_R"] / constants["least_R"])  # of ln(beta)
    models = f"no curve with {noise}", f"curve with {noise}"
    return log_odds(spike_share.sweep, *models) - np.log(span)


def best_fit(prior_range: Results) -> tuple[float, float]:
    """Return Mr A's log likelihood less Mr B's best, and the width of Mr B's peak."""
    widest = prior_range.sweep["max_log_likelihood"].sel(width=prior_range.sweep["width"].max())
    peak_width = prior_range.constants["error"] / np.sqrt(prior_range.data.sizes["row"])
    return float(widest.sel(model="Mr A") - widest.sel(model="Mr B")), peak_width
