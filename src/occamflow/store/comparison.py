"""The table of evidences."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from scipy import special

from occamflow.arrays import log_sum_exp, normalised
from occamflow.errors import StudyError, listing
from occamflow.evidence.result import Evidence
from occamflow.inference.integral import Diagnostics
from occamflow.store.variables import described

# Rows that were read back from fits hold plain numbers.
_DIAGNOSTIC_TYPES = {
    "is_reliable": bool,
    "effective_sample_size": np.float32,
    "pareto_k": np.float32,
}
_TEXT = ("method", "warnings")


@lru_cache(maxsize=1)  # all exact evidences have the same
def diagnostic_row(diagnostics: Diagnostics) -> Mapping[str, Any]:
    """Return the table's entries for these, in single precision since a sweep holds millions."""
    return {
        "is_reliable": diagnostics.is_reliable,
        "effective_sample_size": np.float32(diagnostics.effective_sample_size),
        "pareto_k": np.float32(diagnostics.pareto_k),
    }


def evidence_row(evidence: Evidence) -> dict[str, Any]:
    """Return one model's entries in the table, as far as they do not depend on the other models."""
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


class ModelFacts(NamedTuple):
    """What the table needs of a model, besides its evidence."""

    prior_probability: float
    parameter_count: int
    data_count: int | None  # None where it is not known, which leaves the BIC undefined


def comparison(rows: Mapping[str, Mapping[str, Any]], facts: Sequence[ModelFacts]) -> xr.Dataset:
    """Return the table along `model`, given the `evidence_row` and the facts of each model.

    Raises StudyError if the data are impossible under every model, or if an evidence overflows.
    """
    prior, parameter_counts, data_counts = zip(*facts, strict=True)
    entries = zip(*map(itemgetter(*ROW_VARIABLES), rows.values()), strict=True)
    columns = {
        name: np.array(values, _DIAGNOSTIC_TYPES.get(name))
        for name, values in zip(ROW_VARIABLES, entries, strict=True)
    }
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
    counts = np.array(parameter_counts)
    rows_seen = np.maximum(np.array(data_counts, dtype=float), 1)
    bic = counts * np.log(rows_seen) - 2 * columns["max_log_likelihood"]
    columns |= {"parameter_count": counts, "bic": bic, **texts}
    return _blank_table(tuple(rows), tuple(columns)).copy(data=columns)


@lru_cache(maxsize=16)
def _blank_table(models: tuple[str, ...], variables: tuple[str, ...]) -> xr.Dataset:
    """Return a table to copy with other values, which is several times quicker than making one."""
    blank = np.zeros(len(models))
    return described(dict.fromkeys(variables, ("model", blank)), model=list(models))


class Varying(NamedTuple):
    """The members of a family in which a parameter differs between groups, and the others."""

    differing: list[str]
    shared: list[str]


@np.errstate(all="ignore")
def with_varying(table: xr.Dataset, varying: Mapping[str, Varying]) -> xr.Dataset:
    """Add the probability that each parameter differs between groups, given the model's family.

    The members of a family have equal prior weights, and a parameter differs in half of them. So
    the Bayes factor is the ratio of the two sums of evidences.
    """
    if not varying:
        return table
    logs = dict(zip(table["model"].values.tolist(), table["log_evidence"].values, strict=True))
    totals = [
        [log_sum_exp(np.array([*map(logs.get, names)])) for names in sides]
        for sides in varying.values()
    ]
    factors = np.subtract(*np.transpose(totals))
    variables = {
        "vary_probability": ("varying", special.expit(factors)),
        "log_vary_bayes_factor": ("varying", factors),
    }
    return table.assign(described(variables, varying=list(varying)))
