"""Starts for the search that may fit as well as a known mode, though no slope leads there.

Two terms can often take each other's part, and under heavy tails other rows can be the outliers.
"""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from occamflow.arrays import Array, Random, Values, take
from occamflow.evidence.search.least_squares import LeastSquares
from occamflow.inference.problem import Problem
from occamflow.model.model import Model

_INSIDE = 6.0  # scores beyond this count as outside a prior
_MOST_SWAPS = 24  # starts with whole terms swapped
_MOST_GUESSES = 4  # starts of each other kind
_ROW_SUBSETS = 64  # of the rows, through which a curve is passed


def traded_starts(
    problem: Problem,
    model: Model,
    names: Sequence[str],
    moving: Sequence[Sequence[str]],
    points: Array,
) -> Array:
    """Return the best of the points with two terms, or two of their parameters, swapped.

    `names` gives the parameter of each axis, and `moving` the parameters that move each feature.
    """
    terms, parameters = _swaps(model, names, moving)
    if not (terms or parameters):
        return points[:0]
    medians = dict.fromkeys(model.prior.names, np.zeros((len(points), 1)))
    values = model.prior.values(medians | model.prior.split(dict.fromkeys(names), points))
    guesses = _swapped(model, names, points, values, parameters)
    guesses = guesses[np.abs(guesses).max(1, initial=0) < _INSIDE]
    swapped_terms = _swapped(model, names, points, values, terms)
    return np.concatenate(
        [likeliest(problem, swapped_terms, _MOST_SWAPS), likeliest(problem, guesses)]
    )


def through_other_rows(squares: LeastSquares, values: Values, random: Random) -> Values:
    """Return many copies of one point's values, each with the curve through a few random rows.

    Under heavy tails any rows can be the outliers. So, much as in RANSAC, the linear parameters are
    fitted to minimal sets of rows, here from the half that the point explains worst.
    """
    misses = np.abs(squares.residuals(values))
    worst = np.argsort(-misses)[: len(misses) // 2 + 1]
    rows = worst[random.integers(len(worst), size=(_ROW_SUBSETS, len(squares.names)))]
    return squares.fitted(take(values, np.zeros(_ROW_SUBSETS, dtype=int)), rows)


def likeliest(problem: Problem, points: Array, count: int = _MOST_GUESSES) -> Array:
    """Return the `count` points of highest posterior density."""
    if len(points) <= count:
        return points
    return points[np.argsort(-problem.log_posterior(points))[:count]]


_Swap = list[tuple[str, str]]  # pairs of parameters that swap their values


def _swaps(
    model: Model, names: Sequence[str], moving: Sequence[Sequence[str]]
) -> tuple[list[_Swap], list[_Swap]]:
    """List the swaps of whole terms that only their priors tell apart, and of single parameters.

    The second kind lets terms of different form take each other's part, as two kinds of peak can.
    Swaps of exchangeable terms are left out, since they lead to the same mode.
    """
    if len(moving) < 2 and all(observation.is_gaussian for observation in model.observations):
        return [], []
    # Two parameters have the same role if they stand at one place in exchangeable terms.
    role = {
        name: (group, place)
        for group, copies in enumerate(model.exchangeable)
        for copy in copies
        for place, name in enumerate(copy)
    }

    def is_new(first: str, second: str) -> bool:
        return first in names and second in names and role.get(first, 0) != role.get(second, 1)

    terms = [
        list(zip(first, second, strict=True))
        for copies in model.alike
        for first, second in combinations(copies, 2)
        if any(map(is_new, first, second))
    ]
    pairs = {
        (first, second): None
        for of_one, of_another in combinations(moving, 2)
        for first in of_one
        for second in of_another
        if first != second and not role.keys() >= {first, second}
    }
    return terms, [[pair] for pair in pairs]


def _swapped(
    model: Model, names: Sequence[str], points: Array, values: Values, swaps: list[_Swap]
) -> Array:
    """Apply each swap to each point, and return the results as (swaps * points, dimensions)."""
    swapped = np.tile(points, (len(swaps), 1, 1))
    for moved, swap in zip(swapped, swaps, strict=True):
        for pair in filter((set(names) - model.prior.groupings.keys()).issuperset, swap):
            for name, partner in (pair, pair[::-1]):
                scores = model.prior[name].to_score(values[partner], values)
                moved[:, names.index(name)] = scores[:, 0]
    # A value outside its new prior starts from that prior's edge.
    return np.clip(np.nan_to_num(swapped, nan=-_INSIDE), -_INSIDE, _INSIDE).reshape(-1, len(names))
