"""How far a stored number may lie from its recomputation, on other libraries or processors.

Rounding can send a sampler down another path. Errors come from the recomputation, since an
archive could claim any.
"""

import numpy as np
import xarray as xr

_ROUNDING = 1e-6
_DATA_ROUNDING = 1e-10
_SIGMAS = 5 * 2**0.5  # of one run, for the difference of two
_LOG_SLACK = 1e-4
_CLIMB = 0.01  # how near the search comes to the highest log likelihood
_LARGEST_GAP = 0.1  # between the cumulative distributions of two sets of draws
_IN_SDS = {"mean": 0.5, "sd": 0.5}  # a quantile can jump any distance, from one mode to the next

# Measures of effort, not results. Rounding alone changes how many steps a search takes.
EFFORT = {"evaluations"}
# No sampling enters these.
EXACT = {
    *("prior_probability", "parameter_count", "prior", "at", "error", "failure"),
    *("residual_sd", "least_squares", "least_squares_covariance"),
}


def is_rounding(old: xr.DataArray, new: xr.DataArray, is_data: bool) -> xr.DataArray:
    if new.dtype.kind != "f" or old.dtype.kind != "f":
        return new.copy(data=old.values.astype(str) == new.values.astype(str))
    share = _DATA_ROUNDING if is_data else _ROUNDING
    scale = np.abs(new.values[np.isfinite(new.values)]).max(initial=0)
    # Logarithms are wrong by differences, and all else by a share of the variable's size.
    floor = share * (1 if str(new.name).startswith("log_") else 1e-4 * scale)
    return new.copy(data=np.isclose(old.values, new.values, share, floor, equal_nan=True))


def is_within_error(name: str, old: xr.Dataset, new: xr.Dataset) -> xr.DataArray | None:
    """None if the variable has no error to go by."""
    if new[name].dtype.kind != "f":
        return None
    if "draw" in new[name].dims:
        gaps = xr.apply_ufunc(
            _largest_gap, old[name], new[name], input_core_dims=[["draw"]] * 2, vectorize=True
        )
        return gaps <= _LARGEST_GAP
    allowance = _allowance(name, new)
    return None if allowance is None else abs(old[name] - new[name]) <= allowance


def _allowance(name: str, new: xr.Dataset) -> xr.DataArray | None:
    def of(logarithm: str) -> xr.DataArray:
        return _SIGMAS * new[f"{logarithm}_error"].fillna(0) + _LOG_SLACK

    if f"{name}_error" in new:
        return of(name)
    if name.endswith("_error") and name.removesuffix("_error") in new:
        return of(name.removesuffix("_error"))
    if name in _IN_SDS and "sd" in new:
        return _IN_SDS[name] * new["sd"]
    if "log_evidence_error" not in new:
        return None
    evidence = of("log_evidence")
    if name in ("max_log_likelihood", "log_occam_factor", "bic"):
        return 2 * (evidence + _CLIMB)
    if "entropic" in name or "tilted" in name:
        evidence = evidence + (of("log_entropic_weight") if "log_entropic_weight" in new else 0)
    if name == "log_tilted_evidence":
        return evidence
    if name == "log_bayes_factor":
        return evidence + evidence.max("model")
    if name in ("probability", "entropic_probability"):
        return new[name] * np.expm1(evidence + (evidence * new[name]).sum("model"))
    return None


def _largest_gap(old: np.ndarray, new: np.ndarray) -> float:
    """Kolmogorov's. The margin is for parameters that take only a few values."""
    old, new = np.sort(old), np.sort(new)
    both = np.concatenate([old, new])
    both = both + _ROUNDING * np.ptp(new)
    below = (np.searchsorted(own, both, side="right") for own in (old, new))
    return np.abs(np.subtract(*below)).max(initial=0) / max(len(new), 1)
