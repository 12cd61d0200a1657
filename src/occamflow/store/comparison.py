"""The table of evidences."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from scipy import special

from occamflow.arrays import log_sum_exp, normalised
from occamflow.errors import StudyError, listing
from occamflow.evidence.result import Evidence
from occamflow.inference.integral import Diagnostics
from occamflow.model.model import Model
from occamflow.store.variables import described

# Rows that were read back from fits hold plain numbers.
_DIAGNOSTIC_TYPES = {
    "is_reliable": bool,
    "effective_sample_size": np.float32,
    "pareto_k": np.float32,
}
_TEXT = ("method", "warnings")


def diagnostic_row(diagnostics: Diagnostics) -> dict[str, Any]:
    """Single precision is plenty for these, and a sweep holds millions."""
    return {
        "is_reliable": diagnostics.is_reliable,
        "effective_sample_size": np.float32(diagnostics.effective_sample_size),
        "pareto_k": np.float32(diagnostics.pareto_k),
    }


def evidence_row(evidence: Evidence) -> dict[str, Any]:
    is_possible = evidence.log_evidence > -np.inf
    return {
        "log_evidence": evidence.log_evidence,
        "log_evidence_error": evidence.error,
        "max_log_likelihood": evidence.max_log_likelihood,
        "log_occam_factor": evidence.log_evidence - evidence.max_log_likelihood
        if is_possible
        else 0.0,
        **diagnostic_row(evidence.diagnostics),
        "method": evidence.method,
        "warnings": "\n".join(evidence.warnings),
    }


ROW_VARIABLES = tuple(evidence_row(Evidence.ruled_out("")))


def comparison(
    rows: Mapping[str, Mapping[str, Any]], models: Sequence[Model], prior: Sequence[float]
) -> xr.Dataset:
    """`rows` holds the evidence_row of each model."""
    columns = {name: np.array([row[name] for row in rows.values()]) for name in ROW_VARIABLES}
    columns |= {name: columns[name].astype(kind) for name, kind in _DIAGNOSTIC_TYPES.items()}
    with np.errstate(divide="ignore"):
        log_odds = columns["log_evidence"] + np.log(prior)
    if not log_odds.max() < np.inf:
        name = list(rows)[int(np.argmin(log_odds < np.inf))]
        raise StudyError(f"models: the numbers of {name} overflow. Use units nearer 1.")
    if log_odds.max() == -np.inf:
        reasons = dict.fromkeys(filter(None, columns["warnings"].tolist()))
        raise StudyError(
            f"models: the data are impossible under every model ({listing(rows)}). "
            + (next(iter(reasons), None) or "Check the data, and the ranges that the models allow.")
        )
    texts = {name: columns.pop(name) for name in _TEXT}
    columns["log_bayes_factor"] = columns["log_evidence"] - columns["log_evidence"].max()
    columns |= {"prior_probability": np.array(prior), "probability": normalised(log_odds)}
    counts = np.array([model.parameter_count for model in models])
    # A log likelihood of the model's own does not say how many data it has.
    rows_seen = np.array(
        [np.nan if model.user_likelihood else max(model.rows, 1) for model in models]
    )
    bic = counts * np.log(rows_seen) - 2 * columns["max_log_likelihood"]
    columns |= {"parameter_count": counts, "bic": bic, **texts}
    return described(
        {name: ("model", values) for name, values in columns.items()}, model=list(rows)
    )


class Varying(NamedTuple):
    """The members of a family in which a parameter differs between groups, and the others."""

    differing: list[str]
    shared: list[str]


@np.errstate(all="ignore")
def with_varying(table: xr.Dataset, varying: Mapping[str, Varying]) -> xr.Dataset:
    """With the probability of each, given its family. The members all have one prior weight."""
    if not varying:
        return table
    logs = dict(zip(table["model"].values.tolist(), table["log_evidence"].values, strict=True))
    totals = [
        [log_sum_exp(np.array([*map(logs.get, names)])) for names in own]
        for own in varying.values()
    ]
    factors = np.subtract(*np.transpose(totals))
    variables = {
        "vary_probability": ("varying", special.expit(factors)),
        "log_vary_bayes_factor": ("varying", factors),
    }
    return table.assign(described(variables, varying=list(varying)))
