"""Runs all the checks of a comparison."""

from collections.abc import Callable
from functools import cache

import numpy as np
import xarray as xr

from occamflow import solve
from occamflow.checks.inclusion import inclusion_sensitivity
from occamflow.checks.posterior import Posterior
from occamflow.checks.predictive import predictive_check
from occamflow.checks.priors import priors_used
from occamflow.checks.sensitivity import sensitivity
from occamflow.evidence.engine import numerics
from occamflow.evidence.user_likelihood import counted_calls
from occamflow.store.checks import described_check
from occamflow.study.study import Study


def diagnose(
    study: Study, table: xr.Dataset, posterior_of: Callable[[str], Posterior]
) -> xr.DataTree:
    """Return what checks.nc holds: the priors, the sensitivity to them, and the predictive check.

    `table` is the study's table of evidences. `posterior_of` is called only for the leading models.
    """
    posterior_of = cache(posterior_of)
    with numerics(), counted_calls() as calls:
        odds = table["log_evidence"].values + np.log(table["prior_probability"].values)
        order = np.argsort(-odds, kind="stable")[: np.isfinite(odds).sum()]
        log_odds = dict(zip(table["model"].values[order].tolist(), odds[order], strict=True))
        groups = {
            "priors": priors_used(study),
            "sensitivity": sensitivity(study, log_odds, posterior_of),
            "predictive": predictive_check(study, list(log_odds), posterior_of),
        }
        about = solve.attributes(study)
        if model := next((name for name in log_odds if study.models[name].selection), None):
            groups["inclusion"] = inclusion_sensitivity(posterior_of(model), study.seed)
            about["model_with_subsets"] = model
    has_calls = any(model.calls_user_likelihood for model in study.models.values())
    root = described_check({"evaluations": ((), sum(calls))} if has_calls else {})
    return xr.DataTree.from_dict({"/": root.assign_attrs(about), **groups})
