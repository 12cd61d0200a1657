"""Puts the posterior predictive check into words, with advice on what to change."""

from typing import NamedTuple

import numpy as np
import xarray as xr

from occamflow.store.checks import FAILING, TOO_LITTLE_SCATTER

_MORE_NOISE = "Check the error bars, give the noise a parameter, or add what the model lacks"
_FOLLOW = "Add a term or a model that follows it"

# What each test finds, and what to do about it. A cause stands before its usual consequences.
_FINDINGS = {
    "trend": ("its residuals follow a trend along {along}", _FOLLOW),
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
        "Check that row, or allow for outliers with student_t, or a mixture with a broad component",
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
# Advice that suits some likelihoods better: their families, the tests, and the advice.
_SPREAD = ("too much scatter", "outlier", "shape")
_SIDE_EFFECTS = ("offset", "changing spread")  # which a wrong spread of counts can also cause
_MORE_FREEDOM = "Add what the model lacks or widen its priors"
_ZEROS = "or for extra zeros a mixture with point(0)"
_ADVICE = [
    (["poisson"], _SPREAD, f"The counts are overdispersed: try negative_binomial, {_ZEROS}"),
    (["binomial"], _SPREAD, f"The counts are overdispersed: try beta_binomial, {_ZEROS}"),
    (["poisson"], _SIDE_EFFECTS, f"{_MORE_FREEDOM}, or try negative_binomial"),
    (["binomial"], _SIDE_EFFECTS, f"{_MORE_FREEDOM}, or try beta_binomial"),
    (["poisson"], [TOO_LITTLE_SCATTER], "Check that these are raw counts, not scaled or smoothed"),
    (["binomial"], [TOO_LITTLE_SCATTER], "Check the numbers of trials"),
    (["negative_binomial", "beta_binomial"], _SPREAD, f"Try wider priors on its spread, {_ZEROS}"),
    (["bernoulli"], (*_SPREAD, *_SIDE_EFFECTS), _MORE_FREEDOM),
    (
        ["mixture", "events"],
        (*_SPREAD, "offset", TOO_LITTLE_SCATTER),
        "Add a component, try other distributions for those that it has, or widen their priors",
    ),
    (
        ["exponential"],
        (*_SPREAD, "offset", TOO_LITTLE_SCATTER),
        "Its hazard is constant: try weibull, gamma or lognormal, or widen the prior of its rate",
    ),
    (
        ["normal", "lognormal", "multinormal"],
        ["trend"],
        f"{_FOLLOW}. If the noise itself is correlated, add gp(t, matern32(amplitude, length)) "
        "to the mean, with that column for t",
    ),
    (["normal"], ["too much scatter"], f"{_MORE_NOISE}. If only some rows stray, try a mixture"),
    (["normal"], ["shape"], "Try student_t, a mixture, or a transformed column such as log(y)"),
]
_GROSS_SCATTER = 1.5  # past which there are many outliers, and one is beside the point


class Adequacy(NamedTuple):
    """How one model fared in the predictive check."""

    fits: bool
    p_value: float  # NaN if it could not be checked
    finding: str  # what is wrong, in words; empty if nothing is
    test: str  # the test that made the finding, if any
    observed: str  # the column that the finding is about, if the study has several

    def advice(self, family: str) -> str:
        """Return what to do about the finding, for a likelihood of this family."""
        suited = (text for names, tests, text in _ADVICE if family in names and self.test in tests)
        return next(suited, _FINDINGS[self.test][1])


def adequacies(predictive: xr.Dataset) -> dict[str, Adequacy]:
    """Return the outcome for each model that was checked, the most probable first."""
    tests = predictive["test"].values.tolist()
    names = ("model", "fits", "p_value", "scatter", "outlier_row", "test_p_value", "along")
    columns = [""] * predictive.sizes["model"]
    if predictive.sizes.get("observed", 1) > 1:
        columns = predictive["worst_observed"].values.tolist()
    by_model = {}
    for model, fits, p_value, scatter, row, chances, along, column in zip(
        *(predictive[name].values.tolist() for name in names), columns, strict=True
    ):
        failed = {test for test, chance in zip(tests, chances, strict=True) if chance < FAILING}
        if scatter > _GROSS_SCATTER and "too much scatter" in failed:
            failed.discard("outlier")
        finding = ""
        if test := next((test for test in _FINDINGS if test in failed), ""):
            template, _ = _FINDINGS[test]
            finding = template.format(along=along[tests.index(test)], row=row, scatter=scatter)
            finding = f"for {column}, {finding}" if column else finding
        elif np.isnan(p_value):
            finding = "it fits to rounding, which leaves nothing to check"
        by_model[model] = Adequacy(fits, p_value, finding, test, column)
    return by_model
