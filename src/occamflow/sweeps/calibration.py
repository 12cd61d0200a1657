"""How often each model is recognised, and whether the stated probabilities can be believed.

Throughout, `probability` has the shape (true models, replicates, models), and is NaN where a data
set failed.
"""

import numpy as np
import xarray as xr

from occamflow.arrays import Array
from occamflow.store.variables import described

_EDGES = np.array([0, 0.05, 0.2, 0.35, 0.5, 0.65, 0.8, 0.95, 1])
_FALSE_ALARMS = 0.01  # the most often that right probabilities are called miscalibrated


@np.errstate(invalid="ignore")
def recognition(probability: Array) -> xr.Dataset:
    """Return how often each model comes first on each model's data. Ties are shared."""
    counts = np.isfinite(probability[..., 0]).sum(1)
    is_first = probability == probability.max(-1, keepdims=True)
    confusion = np.nansum(is_first / is_first.sum(-1, keepdims=True), axis=1) / counts[:, None]
    share = np.diagonal(confusion)
    square = ("true_model", "model")
    return described(
        {
            "recognised": ("true_model", share, "share of data sets in which it comes first"),
            "recognised_error": (
                "true_model",
                np.sqrt(share * (1 - share) / counts),
                "binomial standard error of recognised",
            ),
            "confusion": (square, confusion, "share of data sets in which each model comes first"),
            "mean_probability": (
                square,
                np.nansum(probability, axis=1) / counts[:, None],
                "probability of each model, averaged over data sets",
            ),
        }
    )


@np.errstate(invalid="ignore", divide="ignore")
def calibration(probability: Array, priors: Array) -> xr.Dataset:
    """Return the reliability diagram of the posterior probabilities, and a test of it.

    The probabilities are binned. In each bin, their mean is set against the share of them that were
    given to the true model. Every model made as many data sets, so each data set counts in
    proportion to its model's prior probability.
    """
    truth, replicate = np.nonzero(np.isfinite(probability[..., 0]) & (priors > 0)[:, None])
    stated, weights = probability[truth, replicate], priors / priors.max()
    # The chance that each model made a data set, if the probabilities are right.
    origins = np.where(priors > 0, stated / priors, 0)
    origins /= origins.sum(1, keepdims=True)
    bins = np.digitize(stated, _EDGES[1:-1])
    sums = []
    for index in range(len(_EDGES) - 1):
        is_inside = bins == index
        mass = (stated * is_inside).sum(1)
        terms = [is_inside.sum(1), mass, is_inside[np.arange(len(truth)), truth]]
        variance = (origins * (weights * (is_inside - mass[:, None])) ** 2).sum()
        sums.append([*((term * weights[truth]).sum() for term in terms), variance])
    cases, expected, hits, variances = np.transpose(sums)
    # Bernstein's bound, which unlike a Gaussian's tail holds where hits are few.
    gaps = np.abs(hits - expected)
    exponents = np.nan_to_num(gaps**2 / (2 * variances + 2 * gaps / 3))
    is_calibrated = 2 * len(gaps) * np.exp(-exponents.max()) > _FALSE_ALARMS
    return described(
        {
            "stated": ("bin", expected / cases, "mean of the probabilities in this bin"),
            "observed": ("bin", hits / cases, "share of those that were given to the true model"),
            "observed_error": (
                "bin",
                np.sqrt(variances) / cases,
                "standard deviation of observed, if the probabilities are right",
            ),
        },
        bin=(_EDGES[:-1] + _EDGES[1:]) / 2,
    ).assign_attrs({"calibrated": int(is_calibrated)} if len(truth) else {})
