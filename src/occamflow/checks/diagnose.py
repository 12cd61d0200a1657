"""All the checks of a comparison, as one tree."""

from collections.abc import Callable
from functools import cache

import numpy as np
import xarray as xr

from occamflow.checks.posterior import Posterior
from occamflow.checks.predictive import predictive_check
from occamflow.checks.priors import priors_used
from occamflow.checks.sensitivity import sensitivity
from occamflow.evidence.engine import numerics
from occamflow.study.study import Study

# Gives the root and the group `posterior` of the named model's fit.
FitReader = Callable[[str], tuple[xr.Dataset, xr.Dataset]]


def diagnose(study: Study, table: xr.Dataset, read_fit: FitReader) -> xr.DataTree:
    """`table` is the study's table of evidences. Only the leading models' fits are read."""

    @cache
    def posterior_of(name: str) -> Posterior:
        return Posterior.stored(study.models[name], *read_fit(name))

    with numerics():
        odds = table["log_evidence"].values + np.log(table["prior_probability"].values)
        order = np.argsort(-odds, kind="stable")[: np.isfinite(odds).sum()]
        log_odds = dict(zip(table["model"].values[order].tolist(), odds[order], strict=True))
        groups = {
            "priors": priors_used(study),
            "sensitivity": sensitivity(study, log_odds, posterior_of),
            "predictive": predictive_check(study, list(log_odds), posterior_of),
        }
    return xr.DataTree.from_dict({"/": xr.Dataset(attrs=table.attrs), **groups})
