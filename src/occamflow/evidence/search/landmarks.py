"""Landmarks along a parameter's range, between each two of which a search looks equally hard."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy import special

from occamflow.arrays import Array
from occamflow.inference.problem import PRIOR_LANDMARKS
from occamflow.model.families import LOGUNIFORM
from occamflow.model.prior import Prior

_DECADES = 10.0 ** -np.arange(1, 9)
_FARTHEST = 7.0  # in scores
_SMALL_SHARE = 0.1  # of the prior. A column that spans less would easily be missed


def landmarks(prior: Prior, name: str, columns_beside: Callable[[str], Sequence[Array]]) -> Array:
    """Return sorted scores: quantiles of the prior, and the places that a vague prior would hide.

    A prior like uniform(0, 1e6) says that the scale is unknown, yet nearly all its draws are large.
    So each decade towards zero is a landmark. So are a few places along each column that stands
    beside the parameter, in case the parameter is a position along it.
    """
    marginal = prior[name]
    if name in prior.groupings:
        return PRIOR_LANDMARKS
    parents = prior.values(
        dict.fromkeys(prior.with_ancestors(marginal.distribution.parameters), np.zeros((1, 1)))
    )

    def scores(values: Array) -> Array:
        all_scores = np.ravel(marginal.to_score(values, parents))
        return all_scores[np.abs(all_scores) < _FARTHEST]

    marks = [PRIOR_LANDMARKS]
    if marginal.family is not LOGUNIFORM and not marginal.family.is_discrete:
        size = np.abs(marginal.from_score(np.array([-1.0, 1.0]), parents)).max()
        marks.append(scores(np.outer([-size, size], _DECADES).ravel()))
    for column in columns_beside(name):
        ends = scores(np.array([column.min(), column.max()]))
        if len(ends) == 2 and np.diff(special.ndtr(ends))[0] < _SMALL_SHARE:
            marks.append(scores(np.linspace(column.min(), column.max(), 5)))
    return np.unique(np.concatenate(marks))
