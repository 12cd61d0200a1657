"""Computes what a fit holds of a model with `subsets`."""

from typing import Any

import numpy as np
import xarray as xr
from scipy import special

from occamflow.arrays import Array, Values, take
from occamflow.evidence.subsets.average import Inclusion
from occamflow.model.blocks import contrasts_of
from occamflow.model.expression import Expression
from occamflow.model.model import Model
from occamflow.model.program import Data, Program
from occamflow.model.selection import INCLUSION_RATE, Selection
from occamflow.store.variables import described

GROUP = "subsets"
_DRAWS = 20  # of any parameters inside a term


def subsets_group(model: Model, inclusion: Inclusion, draws: Values) -> xr.Dataset:
    """Return the probability of each term, of each size of subset, and of the best subsets."""
    selection = model.selection
    assert selection is not None
    data = next(
        observation.data
        for observation in model.observations
        if selection.switches[0] in observation.parameters
    )
    terms = len(selection.labels)
    variables = {
        "inclusion_probability": ("term", special.expit(inclusion.log_odds)),
        "inclusion_probability_error": ("term", inclusion.error),
        "log_inclusion_bayes_factor": ("term", inclusion.log_odds - np.log(selection.odds)),
        "prior_inclusion_probability": ((), selection.odds / (1 + selection.odds)),
        "term_sd": ("term", [_term_sd(formula, data, draws) for formula in selection.formulas]),
        "includes": (("subset", "term"), inclusion.best),
        "subset_probability": ("subset", inclusion.best_probability),
        "size_probability": ("size", inclusion.size_probability),
    }
    return described(
        variables,
        term=np.array(selection.labels, dtype=str),
        subset=1 + np.arange(len(inclusion.best)),
        size=np.arange(terms + 1),
    )


def _term_sd(term: Expression, data: Data, draws: Values) -> float:
    """Return the standard deviation of a term over the rows, or 1 for a column of text."""
    if contrasts_of(term, data):
        return 1.0
    (values,) = Program([term], data)(take(draws, slice(_DRAWS)))
    return float(np.atleast_1d(values).std(-1).mean())


def hidden_draws(selection: Selection, values: Values) -> dict[str, tuple[Any, ...]]:
    """Return the variables that keep the draws of the switches, for the root of a fit."""
    variables: dict[str, tuple[Any, ...]] = {
        "included": (("draw", "optional_term"), selection.subsets_in(values))
    }
    if INCLUSION_RATE in values:
        variables["inclusion_rate"] = ("draw", values[INCLUSION_RATE][:, 0])
    return variables


def stored_switches(selection: Selection, root: xr.Dataset) -> dict[str, Array]:
    """Recover the draws of the switches from the root of a fit. It undoes `hidden_draws`."""
    values = selection.switched(root["included"].values)
    if "inclusion_rate" in root:
        values[INCLUSION_RATE] = root["inclusion_rate"].values[:, None]
    return values
