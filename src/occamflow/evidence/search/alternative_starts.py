"""Points that may fit as well as a mode does, though no slope leads there."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from occamflow.arrays import Array, Random, Values, take
from occamflow.evidence.search.least_squares import LeastSquares
from occamflow.inference.problem import Problem
from occamflow.model.model import Model

_INSIDE = 6.0  # scores beyond this count as outside a prior
_MOST_TRADES = 24
_MOST_GUESSES = 4
_SUBSETS = 64


def traded_starts(
    problem: Problem,
    model: Model,
    names: Sequence[str],
    moving: Sequence[Sequence[str]],
    points: Array,
) -> Array:
    """The points with two terms, or two of their parameters, in each other's place.

    `names` are those of the axes, and `moving` lists those that move each feature.
    """
    terms, parameters = _trades(model, names, moving)
    if not (terms or parameters):
        return points[:0]
    medians = dict.fromkeys(model.prior.names, np.zeros((len(points), 1)))
    values = model.prior.values(medians | model.prior.split(dict.fromkeys(names), points))
    guesses = _traded(model, names, points, values, parameters)
    found = [
        likeliest(problem, _traded(model, names, points, values, terms), _MOST_TRADES),
        likeliest(problem, guesses[np.abs(guesses).max(1, initial=0) < _INSIDE]),
    ]
    return np.concatenate(found)


def through_other_rows(squares: LeastSquares, values: Values, random: Random) -> Values:
    """One point's values, with the curve made to pass through a few rows in many ways.

    Under heavy tails any rows can be the outliers. These fits take their rows from the half that
    the point explains worst.
    """
    misses = np.abs(squares.residuals(values))
    worst = np.argsort(-misses)[: len(misses) // 2 + 1]
    rows = worst[random.integers(len(worst), size=(_SUBSETS, len(squares.names)))]
    return squares.fitted(take(values, np.zeros(_SUBSETS, dtype=int)), rows)


def likeliest(problem: Problem, points: Array, count: int = _MOST_GUESSES) -> Array:
    if len(points) <= count:
        return points
    return points[np.argsort(-problem.log_posterior(points))[:count]]


_Trade = list[tuple[str, str]]  # pairs of parameters that swap their values


def _trades(
    model: Model, names: Sequence[str], moving: Sequence[Sequence[str]]
) -> tuple[list[_Trade], list[_Trade]]:
    """Of whole terms that only their priors tell apart, and of single parameters.

    Terms of different form may still take each other's part, as two kinds of peak can.
    """
    if len(moving) < 2 and all(own.is_gaussian for own in model.observations):
        return [], []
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
        for some, others in combinations(moving, 2)
        for first in some
        for second in others
        if first != second and not role.keys() >= {first, second}
    }
    return terms, [[pair] for pair in pairs]


def _traded(
    model: Model, names: Sequence[str], points: Array, values: Values, trades: list[_Trade]
) -> Array:
    traded = np.tile(points, (len(trades), 1, 1))
    for moved, trade in zip(traded, trades, strict=True):
        for pair in filter((set(names) - model.prior.groupings.keys()).issuperset, trade):
            for name, other in (pair, pair[::-1]):
                scores = model.prior[name].to_score(values[other], values)
                moved[:, names.index(name)] = scores[:, 0]
    # A value outside its new prior starts from that prior's edge.
    return np.clip(np.nan_to_num(traded, nan=-_INSIDE), -_INSIDE, _INSIDE).reshape(-1, len(names))
