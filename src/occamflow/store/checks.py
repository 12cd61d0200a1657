"""Defines what checks.nc holds, and reads it back."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from occamflow.arrays import Array
from occamflow.store.layout import Results
from occamflow.store.variables import described

FAILING = 0.005  # the p-value below which a predictive check fails
TOO_LITTLE_SCATTER = "too little scatter"
CONFIRMED, UNCONFIRMED, EXTRAPOLATED = "confirmed", "unconfirmed", "extrapolated"
# The priors whose width is that of the logarithm.
SPREAD_IN_LOGARITHM = ("loguniform", "lognormal", "powerlaw", "inverse_gamma")

_LONG_NAMES = {
    "evaluations": "calls that the checks made of the user's own log likelihoods",
    "parameter": "what the prior is on",
    "prior": "the prior as it was used",
    "written": "the prior as the study has it; empty for a default",
    "origin": "whether the prior is given, a default, or set from the data",
    "models": "the models or whole families that use the prior, one to a line",
    "likelihood": "the family's likelihood as the study has it",
    "log_evidence": "natural logarithm of the evidence, with one prior's width multiplied",
    "log_evidence_error": "numerical standard error of log_evidence",
    "is_confirmed": "false where log_evidence is only a lower bound",
    "log_bayes_factor": "log_evidence of the first model minus that of this one",
    "changed_prior": "the prior at this width, in the most probable model that has it",
    "is_default": "whether the study left this prior to a default",
    "plausible_factor": "a flip within this factor of the written width qualifies the verdict",
    "covering_width": "for a position along a column, the width from which it spans the data",
    "flip_width": "the nearest width at which another model takes the lead",
    "flip_model": "the model that takes the lead there",
    "flip_prior": "the prior at that width",
    "flip_status": "confirmed, unconfirmed or extrapolated; empty if there is no flip",
    "inclusion_probability": "probability that the term is included, with one prior changed",
    "inclusion_probability_error": "numerical standard error of inclusion_probability",
    "fits": "whether the model passes the posterior predictive check",
    "p_value": "that of the worst test that counts",
    "test_p_value": "median over draws of the chance of a worse replicate, times the tests made",
    "along": "the column along which the test did worst",
    "scatter": "root mean square of the residuals, over what the model expects",
    "worst_observed": "the observed column that the model fits worst, to which the tests belong",
    "observed_p_value": "p_value of each observed column",
    "outlier_row": "the row that lies furthest from the model",
}


def described_check(variables: Mapping[str, tuple[Any, Any]], **coordinates: Any) -> xr.Dataset:
    """Return a dataset of (dimensions, values) pairs, with the long names that checks use."""
    named = {name: (*parts, _LONG_NAMES[name]) for name, parts in variables.items()}
    return described(named, **coordinates)


def texts(values: Iterable[Any]) -> Array:
    """Return an array of strings, which keeps that type even if it is empty."""
    return np.array(list(values), dtype=str)


class Checks:
    """The groups of a finished study's checks.nc, each read when first needed."""

    def __init__(self, results: Results) -> None:
        self._read = partial(results.read, results.layout.checks)

    @property
    def priors(self) -> xr.Dataset:
        return self._read("priors")

    @property
    def sensitivity(self) -> xr.Dataset:
        return self._read("sensitivity")

    @property
    def calls(self) -> int | None:
        """How often the checks called the user's log likelihoods, if the study has any."""
        root = self._read()
        return int(root["evaluations"]) if "evaluations" in root else None

    @property
    def model_with_subsets(self) -> str | None:
        """The most probable model with `subsets`, if any. `inclusion` is about this model."""
        return self._read().attrs.get("model_with_subsets")

    @property
    def inclusion(self) -> xr.Dataset:
        return self._read("inclusion")

    @property
    def predictive(self) -> xr.Dataset:
        return self._read("predictive")


def checks_in(results: Results) -> Checks:
    return Checks(results)
