"""How far a stored number may lie from its recomputation.

Rounding can send a sampler down another path, and another release may integrate otherwise. A
number is *confirmed* if the recomputation's own errors cover the difference. It is *plausible* if
only a wider bound does, and then the report names it. Nothing that an archive says confirms it.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import xarray as xr

from occamflow.arrays import Array
from occamflow.store.layout import draws_by_element

_ROUNDING = 1e-6
_DATA_ROUNDING = 1e-10
_SIGMAS = 5 * 2**0.5  # of one run, for the difference of two
_LOG_SLACK = 1e-4
_CLIMB, _ROUGH_CLIMB = 0.01, 0.5  # how near a search comes to the highest log likelihood
_IN_SDS = 0.5  # for a posterior's mean, standard deviation and quantiles
_HEAVY_FACTOR = 10  # on those, where the tails are so heavy that single draws decide them
_HEAVY_KURTOSIS, _HEAVY_SD = 6, 1.15  # the second is over half the width of the central 68%
_REFERENCE_ACCURACY = 0.05  # unless a study says otherwise
_CHECKS_ACCURACY = 0.3  # of ln Z under another prior
_RECENTRING = 1.0  # nats
_RARE = 0.01  # a sampled probability of inclusion, below which the chains may never see it
_SPIKE = -25.0  # a log Occam factor, below which the likelihood may have a spike
_KOLMOGOROV = 2.7  # the value that his statistic exceeds about once in a million times

_OF_THE_BEST_FIT = ("max_log_likelihood", "log_occam_factor", "bic")
# No sampling enters these.
_EXACT = {
    *("prior_probability", "prior_inclusion_probability", "parameter_count", "at", "error"),
    *("limit", "trials", "stratum", "row_number"),
    *("residual_sum_of_squares", "residual_sd", "least_squares", "least_squares_covariance"),
}
# The largest absolute difference that confirms each of these.
_ABSOLUTE = {
    "information": 0.5,
    "shrinkage": 0.05,
    **dict.fromkeys(("membership", "survival", "survival_quantiles"), 0.1),
    "size_probability": 0.05,
    "subset_probability": 0.05,
    "log_evidence_steepest_descents": 2 * _CLIMB,
    "log_evidence_closed_form": 2 * _CLIMB,
}
# These are only drawn, so a difference counts against the height of the figure.
_SHARES_OF_THE_LARGEST = {
    **dict.fromkeys(
        ("density", "component_density", "expected_rows", "nearest_curve", "grid"), 0.1
    ),
    "density_quantiles": 0.3,
}
# These tell of the sampler's path or are read off a noisy curve, so any value is plausible.
_FACTORS = {
    "evaluations": 10,
    "effective_sample_size": 10,
    "flip_width": 1.5,
    "covering_width": 1.5,
}
_SHARES = ("recognised", "confusion", "mean_probability")

Agreement = xr.DataArray | bool


def is_rounding(old: xr.DataArray, new: xr.DataArray, is_data: bool) -> xr.DataArray:
    """Return, for each element, whether the two arrays differ by no more than rounding."""
    if new.dtype.kind != "f" or old.dtype.kind != "f":
        return new.copy(data=old.values.astype(str) == new.values.astype(str))
    share = _DATA_ROUNDING if is_data else _ROUNDING
    scale = np.abs(new.values[np.isfinite(new.values)]).max(initial=0)
    # Logarithms are wrong by differences, and all else by a share of the variable's size.
    floor = share * (1 if str(new.name).startswith("log_") else 1e-4 * scale)
    return new.copy(data=np.isclose(old.values, new.values, share, floor, equal_nan=True))


@dataclass(frozen=True)
class Tolerances:
    """The tolerances for one group of a result.

    `old` is the group from the archive, and `new` is the same group of `recomputed`.
    """

    old: xr.Dataset
    new: xr.Dataset
    recomputed: xr.DataTree
    path: str = "fitted/"  # of the group

    def judge(self, name: str) -> tuple[Agreement, Agreement]:
        """Return where the variable is confirmed, and where it is plausible."""
        old, new = self.old[name], self.new[name]
        if new.dtype.kind not in "fi" or old.dtype.kind not in "fi":
            return False, new.dtype.kind not in "fi"  # such as warnings, whose wording changes
        if "draw" in new.dims:
            return _along("draw", _are_alike, old, new), False
        if name in _EXACT:
            return False, False
        if name in _ABSOLUTE:
            return abs(old - new) <= _ABSOLUTE[name], False
        if name in _SHARES_OF_THE_LARGEST:
            return abs(old - new) <= _SHARES_OF_THE_LARGEST[name] * abs(new).max(), True
        if name in _FACTORS:
            return _within_factor(old, new, _FACTORS[name]), True
        if name in ("mean", "sd", "covariance", "quantiles", "fitted"):
            return self._summary(name)
        if name in ("inclusion_probability", "log_inclusion_bayes_factor"):
            return self._inclusion(name)
        if (allowance := _allowance(name, self.new, _CLIMB)) is not None:
            return abs(old - new) <= allowance, self._is_plausible_evidence(name)
        return self._check(name)

    def _inclusion(self, name: str) -> tuple[Agreement, Agreement]:
        """Judge a term's inclusion probability, or its Bayes factor.

        The factor is rough where the probability is sampled and near 0 or 1.
        """
        old, new = self.old[name], self.new[name]
        error, probability = (self.new[f"inclusion_probability{end}"] for end in ("_error", ""))
        allowance = _SIGMAS * error + _LOG_SLACK
        if name == "inclusion_probability":
            gap: xr.DataArray = abs(old - new)
            is_plausible = gap <= allowance + _RARE * (error.max() > 0)
            return gap <= allowance, is_plausible | gap.isnull()
        rarer = np.fmin(probability, 1 - probability)
        is_rough = (abs(probability - 0.5) > 0.5 - _RARE) & (error.max() > 0)
        return abs(old - new) <= _SIGMAS * 2 * error / (rarer + 1e-300) + _LOG_SLACK, is_rough

    def _is_plausible_evidence(self, name: str) -> Agreement:
        """Return where an evidence, or a number that follows from it, is plausible.

        The archive's own errors count too, as far as the study's `accuracy` could have allowed
        them.
        """
        old, new = self.old[name], self.new[name]
        if name.endswith("_error"):
            return ~(old < 0)
        errors = {
            key: np.fmax(self.new[key], np.fmin(self.old[key], self._accuracy(str(key))))
            for key in self.new.data_vars
            if str(key).endswith("_error") and key in self.old
        }
        allowance = _allowance(name, self.new.assign(errors), _ROUGH_CLIMB)
        assert allowance is not None
        agrees = abs(old - new) <= allowance
        if "is_confirmed" in self.new and "is_confirmed" in self.old:
            # Under other priors, some values are only bounds, and some are left out to save time.
            is_firm = self.old["is_confirmed"] & self.new["is_confirmed"] & np.isfinite(old + new)
            # A prior is narrowed about the posterior's centre, so other draws give another prior.
            moved = abs(new - new.sel(width=1.0, drop=True))
            is_near = abs(old - new) <= allowance + _RECENTRING * (1 + 0.1 * moved)
            is_other_prior = self.old["changed_prior"] != self.new["changed_prior"]
            return (
                agrees | (is_other_prior & is_near) | ~(is_firm & is_firm.isel(model=0, drop=True))
            )
        if name in _OF_THE_BEST_FIT:
            # A likelihood can have a spike with no top, which each search climbs to its own height.
            may_be_spike = (self.new["log_occam_factor"] < _SPIKE) & (self.new["method"] != "exact")
            return agrees | (may_be_spike & np.isfinite(old))
        if self.recomputed.attrs.get("simulated_from") == "posterior":
            # Other posterior draws give other data sets, which agree only as a whole.
            return agrees | _along("replicate", _could_be_one_sample, old, new)
        return agrees

    def _accuracy(self, error: str) -> float:
        """Return the largest value that the study allows the variable `error` to have."""
        study = json.loads(self.recomputed.attrs.get("study", "{}"))
        if "is_confirmed" in self.new:
            return _CHECKS_ACCURACY
        if error != "log_evidence_error":
            return study.get("reference", {}).get("accuracy", _REFERENCE_ACCURACY)
        parts = (study, *study.get("models", {}).values())
        return max(part.get("accuracy", 0) for part in parts)

    def _summary(self, name: str) -> tuple[Agreement, Agreement]:
        """Judge the moments or quantiles of a posterior or of a predicted curve."""
        old, new = self.old[name], self.new[name]
        if name == "fitted":
            # Where there are trials, the curve is predicted for one.
            scale = self._largest_sd * self.new.get("trials", 1)
        elif name == "covariance":
            scale = new.copy(data=2.5 * np.outer(self.new["sd"], self.new["sd"]))
        else:
            scale = self.new["sd"]
        is_near = abs(old - new) <= _IN_SDS * scale
        if name == "quantiles":
            return is_near | self._is_bracketed(old, new), self._meets_cantelli(old)
        factor = _HEAVY_FACTOR ** (2 if name == "covariance" else 1)
        return is_near, self._has_heavy_tails & (abs(old - new) <= factor * scale)

    @property
    def _largest_sd(self) -> float:
        """The largest standard deviation of the curve that goes with these fitted values."""
        column = self.path.removeprefix("fitted/")
        return self.recomputed[f"prediction/{column}"]["sd"].max().item()

    def _is_bracketed(self, old: xr.DataArray, new: xr.DataArray) -> xr.DataArray:
        """Return where a quantile lies between the recomputed ones at nearby levels.

        In a posterior with several modes, a quantile can jump from one to another.
        """
        levels = new["level"].values
        known, values = levels, new.transpose("level", ...).values
        if "parameter" in new.dims:
            draws = draws_by_element(self.recomputed["posterior"].dataset)
            values = np.sort([draws[parameter] for parameter in new["parameter"].values]).T
            known = (0.5 + np.arange(len(values))) / len(values)
        middle = values[len(values) // 2]
        padded = np.concatenate([2 * values[:1] - middle, values, 2 * values[-1:] - middle])
        low = padded[np.searchsorted(known, levels - _largest_gap(levels), side="right")]
        high = padded[np.searchsorted(known, levels + _largest_gap(levels)) + 1]
        archived = old.transpose("level", ...)
        return (low <= archived) & (archived <= high)

    def _meets_cantelli(self, quantiles: xr.DataArray) -> xr.DataArray:
        """Return where an extreme quantile obeys Cantelli's inequality.

        That bounds the quantiles of any distribution with this mean and standard deviation.
        """
        odds = np.sqrt(self.new["level"] / (1 - self.new["level"]))
        shift, sd = quantiles - self.new["mean"], self.new["sd"]
        is_outer = abs(self.new["level"] - 0.5) > 0.49  # which few draws decide
        return is_outer & (-sd / odds <= shift) & (shift <= sd * odds)

    @cached_property
    def _has_heavy_tails(self) -> Agreement:
        """Whether the tails are so heavy that single draws can decide the moments."""
        posterior = self.recomputed.children.get("posterior")
        draws = posterior.data_vars.values() if posterior is not None else ()
        if any(
            (_kurtosis(variable.values, variable.get_axis_num("draw")) > _HEAVY_KURTOSIS).any()
            for variable in draws
        ):
            return True
        if "quantiles" not in self.new:
            return False
        low, high = (self.new["quantiles"].sel(level=level, drop=True) for level in (0.16, 0.84))
        return self.new["sd"] > _HEAVY_SD * (high - low) / 2

    def _check(self, name: str) -> tuple[Agreement, Agreement]:
        """Judge the predictive check, a recovery's shares, and any variable not known here."""
        old, new = self.old[name], self.new[name]
        if name.endswith("p_value"):
            was, now = (
                np.sqrt(-2 * np.log(p_value.clip(1e-300))) for p_value in (old, new)
            )  # in sigmas
            return abs(was - now) <= 1 + 0.2 * now, ~((old < 0) | (old > 1))
        if name == "scatter":
            return _within_factor(old, new, 1.25), _within_factor(old, new, 3)
        if name == "pareto_k":
            return abs(old - new) <= 1, True
        if name in _SHARES:
            share, count = (old + new) / 2, self.recomputed.sizes["replicate"]
            return False, abs(old - new) <= _SIGMAS * np.sqrt(share * (1 - share) / count)
        if name in ("stated", "observed"):
            return False, ~(abs(old - new) > _SIGMAS * self.new["observed_error"] + 0.05)
        return False, True


def _allowance(name: str, new: xr.Dataset, climb: float) -> xr.DataArray | None:
    """Return the allowed difference in a log evidence or weight, or in what follows from it.

    Return None for any other variable. `climb` is how far a search may fall short of the highest
    log likelihood.
    """

    def of(logarithm: str) -> xr.DataArray:
        return _SIGMAS * new[f"{logarithm}_error"].fillna(0) + _LOG_SLACK

    logarithm = name.removesuffix("_error")
    if logarithm.startswith("log_") and f"{logarithm}_error" in new:
        return of(logarithm)
    errors = [
        evidence_name
        for evidence_name in ("log_tilted_evidence", "log_evidence")
        if f"{evidence_name}_error" in new
    ]
    if name == "entropic_probability":
        # entropy.nc lacks the evidences' errors, which are well within the weights' accuracy.
        evidence = of(errors[0]) if errors else _SIGMAS * _REFERENCE_ACCURACY / 5
        evidence = evidence + of("log_entropic_weight")
    elif "log_evidence" in errors:
        evidence = of("log_evidence")
    else:
        return None
    if name in _OF_THE_BEST_FIT:
        return 2 * (evidence + climb)
    if name == "log_bayes_factor":
        return evidence + evidence.max("model")
    if name in ("log_vary_bayes_factor", "vary_probability"):
        # Each side of the factor is a sum of evidences. A probability moves a quarter as much.
        return 2 * evidence.max("model") / (4 if name == "vary_probability" else 1)
    if name in ("probability", "entropic_probability"):
        return new[name] * np.expm1(evidence + (evidence * new[name]).sum("model"))
    return None


def _within_factor(old: xr.DataArray, new: xr.DataArray, factor: float) -> xr.DataArray:
    return (new <= factor * old) & (old <= factor * new)


def _along(
    dimension: str, test: Callable[[Array, Array], bool], old: xr.DataArray, new: xr.DataArray
) -> xr.DataArray:
    """Apply a test of two samples along this dimension, for each place on the others."""
    return xr.apply_ufunc(test, old, new, input_core_dims=[[dimension]] * 2, vectorize=True)


def _are_alike(old: Array, new: Array) -> bool:
    """Return whether two sets of draws could come from one posterior."""
    gaps, levels = _gaps(old, new)
    if (gaps > _largest_gap(levels)).any():
        return False
    # A few wild draws leave the distribution nearly as it is, but not the moments.
    shifts = abs(old.mean() - new.mean()), abs(old.std() - new.std())
    return not _kurtosis(new, 0) <= _HEAVY_KURTOSIS or max(shifts) <= _IN_SDS * new.std()


def _could_be_one_sample(old: Array, new: Array) -> bool:
    """Apply the two-sample Kolmogorov-Smirnov test, with false alarms once in a million."""
    return _gaps(old, new)[0].max() <= _KOLMOGOROV * np.sqrt(2 / len(new))


def _gaps(old: Array, new: Array) -> tuple[Array, Array]:
    """Return the gaps between two samples' empirical CDFs, and the level of each gap."""
    old, new = np.sort(old), np.sort(new)
    # The margin is for parameters that take only a few values.
    both = np.concatenate([old, new]) + _ROUNDING * np.nan_to_num(new.std(), posinf=0)
    was, now = (np.searchsorted(sample, both, side="right") / len(sample) for sample in (old, new))
    return abs(was - now), (was + now) / 2


def _largest_gap(levels: Array) -> Array:
    """Return the allowed gap between CDFs: 0.1 at the median, and less in the tails."""
    return 0.002 + 0.196 * np.sqrt(levels * (1 - levels))


def _kurtosis(draws: Array, axis: int) -> Array:
    deviations = draws - draws.mean(axis, keepdims=True)
    return np.mean((deviations / draws.std(axis, keepdims=True)) ** 4, axis)
