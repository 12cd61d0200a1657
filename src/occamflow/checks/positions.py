"""Parameters that are places along a column, such as a peak's centre or the date of a change.

Widened past the data, their prior lets a spare term hide there. The larger model then gains by
imitating the smaller, which is no reason to doubt a verdict.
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


def covering_width(model: Model, name: str, distributions: Sequence[Distribution | None]) -> float:
    """The least width, from 1, at which a position's prior spans the data. Infinite if none."""
    columns = (
        observation.data.columns[column.name]
        for observation in model.observations
        for node in calls_in(
            observation.distribution.formula(_of_positions(observation), observation.value),
            *observation.formulas,
        )
        for column in _set_against(node, Name(name))
    )
    values = next(columns, np.empty(0))
    if not len(values) or model.prior.distributions[name].parameters:
        return np.inf
    margin = _MARGIN * np.ptp(values)
    for width, distribution in zip(
        WIDTHS[AS_WRITTEN:].tolist(), distributions[AS_WRITTEN:], strict=True
    ):
        if distribution:
            low, high = CompiledDistribution(distribution, model.prior.data).from_score(
                _OUTER_SCORES, {}
            )
            if low <= values.min() + margin and high >= values.max() - margin:
                return width
    return np.inf


def _of_positions(observation: Observation) -> Template:
    """The centre of a mixture's component is a place along the observed column itself."""
    family = observation.distribution.family
    return family.log_density if isinstance(family, Mixture) else family.centre


def _set_against(node: Call, parameter: Name) -> list[Column]:
    """The columns that this call compares with the parameter, or takes it from."""
    parts = node.arguments
    if node.function == "+" and parameter in parts:
        negated = (p for p in parts if isinstance(p, Call) and p.function == "negative")
        parts = tuple(part.arguments[0] for part in negated)
    elif not (
        (node.function == "+" and call("negative", parameter) in parts)
        or (node.function in COMPARISONS and parameter in parts)
    ):
        return []
    return [part for part in parts if isinstance(part, Column)]
