"""The posterior predictive check, in words."""

from typing import NamedTuple

import numpy as np
import xarray as xr

from occamflow.store.checks import FAILING, TOO_LITTLE_SCATTER

_MORE_NOISE = "Check the error bars, give the noise a parameter, or add what the model lacks"

# What each test finds, and what to do about it. A cause stands before its usual consequences.
_FINDINGS = {
    "trend": (
        "its residuals follow a trend along {along}",
        "Add a term or a model that follows it",
    ),
    "number of events": (
        "it expects far more events than were seen, or far fewer",
        "Widen the priors of the expected counts",
    ),
    "offset": ("its residuals lie to one side", "Add a constant, or widen the priors that hold it"),
    "changing spread": (
        "its residuals change in size along {along}",
        "Let the noise depend on that",
    ),
    "outlier": (
        "row {row:,} lies too far from it",
        "Check that row, or allow for outliers with a wider likelihood such as student_t",
    ),
    "too much scatter": ("the data scatter {scatter:.3g} times as much as it allows", _MORE_NOISE),
    TOO_LITTLE_SCATTER: (
        "the data scatter only {scatter:.2g} times as much as it expects",
        "Check the error bars, or give the noise a parameter",
    ),
    "shape": (
        "its residuals are skewed, or have other tails than it allows",
        "Try another distribution for the likelihood",
    ),
}
_GROSS_SCATTER = 1.5  # past which there are many outliers, and one is beside the point


class Adequacy(NamedTuple):
    fits: bool
    p_value: float  # NaN if it could not be checked
    finding: str  # empty if there is none
    advice: str


def adequacies(predictive: xr.Dataset) -> dict[str, Adequacy]:
    """Of the models that were checked, the most probable first."""
    tests = predictive["test"].values.tolist()
    names = ("model", "fits", "p_value", "scatter", "outlier_row", "test_p_value", "along")
    found = {}
    for model, fits, p_value, scatter, row, chances, along in zip(
        *(predictive[name].values.tolist() for name in names), strict=True
    ):
        failed = {test for test, chance in zip(tests, chances, strict=True) if chance < FAILING}
        if scatter > _GROSS_SCATTER and "too much scatter" in failed:
            failed.discard("outlier")
        finding, advice = "", ""
        if test := next((test for test in _FINDINGS if test in failed), None):
            finding, advice = _FINDINGS[test]
            finding = finding.format(along=along[tests.index(test)], row=row, scatter=scatter)
        elif np.isnan(p_value):
            finding = "it fits to rounding, which leaves nothing to check"
        found[model] = Adequacy(fits, p_value, finding, advice)
    return found
