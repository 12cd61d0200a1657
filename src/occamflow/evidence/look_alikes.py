"""Points that may fit as well as a mode does, though no slope leads there."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from occamflow.arrays import Array, Random, Values, take
from occamflow.inference.problem import Problem
from occamflow.model.expression import ZERO
from occamflow.model.linearity import linear_form, linear_parameters
from occamflow.model.model import Model
from occamflow.model.program import Program

_INSIDE = 6.0  # scores beyond this count as outside a prior
_MOST_TRADES = 24
_MOST_GUESSES = 4
_SUBSETS = 128


def look_alikes(
    problem: Problem,
    model: Model,
    names: Sequence[str],
    moving: Sequence[Sequence[str]],
    points: Array,
    random: Random,
) -> Array:
    """`names` are those of the axes, and `moving` lists those that move each feature."""
    medians = dict.fromkeys(model.prior.names, np.zeros((len(points), 1)))
    values = model.prior.values(medians | dict(zip(names, points.T[..., None], strict=True)))

    def likeliest(candidates: Array, count: int) -> Array:
        if len(candidates) <= count:
            return candidates
        return candidates[np.argsort(-problem.log_posterior(candidates))[:count]]

    terms, parameters = _trades(model, names, moving)
    guesses = _traded(model, names, points, values, parameters)
    found = [
        likeliest(_traded(model, names, points, values, terms), _MOST_TRADES),
        likeliest(guesses[np.abs(guesses).max(1, initial=0) < _INSIDE], _MOST_GUESSES),
    ]
    if model.law.distribution.has_heavy_tails:
        fits = _through_other_rows(model, names, points[0], take(values, slice(1)), random)
        found.append(likeliest(fits, _MOST_GUESSES))
    return np.concatenate(found)


_Trade = list[tuple[str, str]]  # pairs of parameters that swap their values


def _trades(
    model: Model, names: Sequence[str], moving: Sequence[Sequence[str]]
) -> tuple[list[_Trade], list[_Trade]]:
    """Of whole terms that only their priors tell apart, and of single parameters.

    Terms of different form may still take each other's part, as two kinds of peak can.
    """
    if len(moving) < 2 and model.is_gaussian:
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
        for pair in filter(set(names).issuperset, trade):
            for name, other in (pair, pair[::-1]):
                scores = model.prior[name].to_score(values[other], values)
                moved[:, names.index(name)] = scores[:, 0]
    return _inside(traded).reshape(-1, len(names))


def _through_other_rows(
    model: Model, names: Sequence[str], point: Array, values: Values, random: Random
) -> Array:
    """The point with its linear parameters set so that the curve passes through a few rows.

    Under heavy tails any rows can be the outliers. These fits take their rows from the half that
    the mode explains worst.
    """
    centre = model.law.formula(model.law.distribution.centre)
    linear = linear_parameters(centre, [name for name in names if name not in model.prior.parents])
    form, rows = linear_form(centre, linear), model.data.rows
    if not form or not 0 < len(linear) <= rows // 2:
        return point[None][:0]
    formulas = [centre, form.get(None, ZERO), *(form[name] for name in linear)]
    fitted, offset, *factors = (
        np.broadcast_to(part, (1, rows))[0] for part in Program(formulas, model.data)(values)
    )
    worst = np.argsort(-np.abs(model.y - fitted))[: rows // 2]
    chosen = worst[random.integers(len(worst), size=(_SUBSETS, len(linear)))]
    designs = np.nan_to_num(np.transpose(factors))[chosen]
    solutions = np.matvec(np.linalg.pinv(designs), np.nan_to_num(model.y - offset)[chosen])
    fits = np.tile(point, (_SUBSETS, 1))
    for name, column in zip(linear, solutions.T, strict=True):
        fits[:, names.index(name)] = model.prior[name].to_score(column[:, None], values)[:, 0]
    return _inside(fits)


def _inside(points: Array) -> Array:
    """A value outside its prior starts from that prior's edge."""
    return np.clip(np.nan_to_num(points, nan=-_INSIDE), -_INSIDE, _INSIDE)
