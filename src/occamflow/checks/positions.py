"""Recognises parameters that are positions along a column, such as a peak's centre.

If such a prior is widened past the data, a spare term can hide there. The larger model then gains
by imitating the smaller, which is no reason to doubt a verdict.
"""

from collections.abc import Sequence

import numpy as np

from occamflow.checks.widths import AS_WRITTEN, WIDTHS
from occamflow.model.distribution import CompiledDistribution, Distribution
from occamflow.model.expression import COMPARISONS, Call, Column, Name, call, calls_in
from occamflow.model.families.base import Template
from occamflow.model.families.mixture import Mixture
from occamflow.model.model import Model
from occamflow.model.observation import Observation

_MARGIN = 0.05  # of the column's range, at each end
_OUTER_SCORES = np.array([-2.0, 2.0])


def covering_width(model: Model, name: str, priors: Sequence[Distribution | None]) -> float:
    """Return the least width, from 1 upwards, at which a position's prior spans the data.

    `priors` is the prior at each of WIDTHS. The result is infinite if the parameter is no position,
    or if its prior never spans the data.
    """
    columns = (
        observation.data.columns[column.name]
        for observation in model.observations
        for node in calls_in(
            observation.distribution.formula(
                _formula_with_positions(observation), observation.value
            ),
            *observation.formulas,
        )
        for column in _set_against(node, Name(name))
    )
    values = next(columns, np.empty(0))
    if not len(values) or model.prior.distributions[name].parameters:
        return np.inf
    margin = _MARGIN * np.ptp(values)
    for width, prior in zip(WIDTHS[AS_WRITTEN:].tolist(), priors[AS_WRITTEN:], strict=True):
        if prior:
            low, high = CompiledDistribution(prior, model.prior.data).from_score(_OUTER_SCORES, {})
            if low <= values.min() + margin and high >= values.max() - margin:
                return width
    return np.inf


def _formula_with_positions(observation: Observation) -> Template:
    """Return the formula in which to look for positions: usually that of the centre.

    In a mixture it is the density, since a component's centre is a position along the observed
    column itself.
    """
    family = observation.distribution.family
    return family.log_density if isinstance(family, Mixture) else family.centre


def _set_against(node: Call, parameter: Name) -> list[Column]:
    """Return the columns that a call compares with the parameter, or subtracts it from."""
    parts = node.arguments
    if node.function == "+" and parameter in parts:
        negated = (part for part in parts if isinstance(part, Call) and part.function == "negative")
        parts = tuple(part.arguments[0] for part in negated)
    elif not (
        (node.function == "+" and call("negative", parameter) in parts)
        or (node.function in COMPARISONS and parameter in parts)
    ):
        return []
    return [part for part in parts if isinstance(part, Column)]
