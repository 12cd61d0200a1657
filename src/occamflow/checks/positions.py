"""Parameters that are places along a column, such as a peak's centre or the date of a change.

Widened past the data, their prior lets a spare term hide there. The larger model then gains by
imitating the smaller, which is no reason to doubt a verdict.
"""

from collections.abc import Sequence

import numpy as np

from occamflow.checks.widths import AS_WRITTEN, WIDTHS
from occamflow.model.expression import COMPARISONS, Call, Column, Name, call, calls_in
from occamflow.model.law import CompiledLaw, Law
from occamflow.model.model import Model

_MARGIN = 0.05  # of the column's range, at each end
_OUTER_SCORES = np.array([-2.0, 2.0])


def covering_width(model: Model, name: str, laws: Sequence[Law | None]) -> float:
    """The least width, from 1, at which a position's prior spans the data. Infinite if none."""
    formulas = (*model.law.arguments, *(model.block.formulas if model.block else ()))
    columns = (own for node in calls_in(*formulas) for own in _set_against(node, Name(name)))
    column = next(columns, None)
    if column is None or not model.data.rows or model.prior.laws[name].parameters:
        return np.inf
    values = model.data.columns[column.name]
    margin = _MARGIN * np.ptp(values)
    for width, law in zip(WIDTHS[AS_WRITTEN:].tolist(), laws[AS_WRITTEN:], strict=True):
        if law:
            low, high = CompiledLaw(law, model.data).from_score(_OUTER_SCORES, {})
            if low <= values.min() + margin and high >= values.max() - margin:
                return width
    return np.inf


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
