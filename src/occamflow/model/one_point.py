"""Users' functions that were written for one point at a time.

Such a function may fail on many points at once. Worse, it may succeed and be wrong, as when
`p / p.max()` takes the maximum over all the points. So each is tried on a batch and on single
points, and if the results differ it is called point by point from then on.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from occamflow.arrays import Array, Values, take
from occamflow.model.counting import Counted, operations_in
from occamflow.model.expression import Call, Expression, calls_in, names_in
from occamflow.model.prior import Prior
from occamflow.model.program import Data, Program
from occamflow.model.settling import require_plain
from occamflow.model.vocabulary import USUAL_OPERATIONS, Function

_BATCH, _SINGLES = 31, 6  # points in the trial batch, and how many of them are also tried alone
_PYTHON_CALL = 60_000  # operations take as long as a short function does for one point
_AGREEMENT = 1e-7  # of the result's size; an iteration that stops for all points at once meets it


def with_batchable_functions(data: Data, likelihood: Expression, prior: Prior) -> Data:
    """Return the data with functions that are right for any batch of this model's points."""
    # An indexed parameter's prior is evaluated on its groups, and not on these rows.
    distributions = [
        distribution
        for name, distribution in prior.distributions.items()
        if name not in prior.groupings
    ]
    formulas = (
        likelihood,
        *(argument for distribution in distributions for argument in distribution.arguments),
    )
    calls = [node for node in calls_in(*formulas) if node.function in data.functions]
    if not (calls := [node for node in calls if names_in(node)]):
        return data
    for node in calls:
        require_plain(node)

    def draws(on_trial: Data) -> Values:
        return Prior(prior.distributions, on_trial, prior.groupings).fixed_spread(_BATCH)

    return replace(data, functions=_tried(data, calls, draws))


def batchable_at(data: Data, formulas: Sequence[Expression], values: Values) -> dict[str, Function]:
    """Return the functions in a form that is right for these formulas at points like these."""
    calls = [node for node in calls_in(*formulas) if node.function in data.functions]
    return _tried(data, calls, lambda _: take(values, slice(_BATCH)))


def _tried(
    data: Data, calls: Sequence[Call], draws: Callable[[Data], Values]
) -> dict[str, Function]:
    """Run the calls once on trial, and return each function in the form that proved right."""
    trials = {node.function: _Trial(data.functions[node.function], data.rows) for node in calls}
    on_trial = replace(data, functions={**data.functions, **trials})
    Program(calls, on_trial)(draws(on_trial))
    verdicts = {name: Counted(trial.function, trial.operations) for name, trial in trials.items()}
    return {**data.functions, **verdicts}


def one_at_a_time(data: Data, formula: Expression) -> Data:
    """Return the data with this formula's functions called point by point, without a trial.

    That suits functions which are too dear to try, and whose time a batch would hardly shorten.
    """
    names = {node.function for node in calls_in(formula)} & data.functions.keys()
    wrapped = {name: _EitherForm(data.functions[name]) for name in names}
    return replace(data, functions={**data.functions, **wrapped})


class _EitherForm:
    """Gives a function plain numbers, or a batch of one if its first call refuses those."""

    def __init__(self, function: Function) -> None:
        self._forms = [PointByPoint(function, keeps_axes) for keeps_axes in (False, True)]

    def __call__(self, *arguments: Array) -> Array:
        first, *others = self._forms
        if all(part.ndim < 2 for part in arguments):  # fixed numbers show nothing of its form
            return first(*arguments)
        try:
            result = first(*arguments)
        except Exception:
            for form in others:
                with suppress(Exception):  # the first error is the one to report
                    result, self._forms = form(*arguments), [form]
                    return result
            raise
        self._forms = [first]
        return result


@dataclass(frozen=True)
class PointByPoint:
    """A user's function that takes one point, made to take a batch."""

    function: Function
    keeps_axes: bool  # whether it wants a batch of one, and not plain numbers

    def __call__(self, *arguments: Array) -> Array:
        counts = [len(part) for part in arguments if part.ndim > 1]
        if not counts:
            return self.function(*arguments)
        results = [self._at(point, arguments) for point in range(max(counts))]
        return np.array(np.broadcast_arrays(*results))

    def _at(self, point: int, arguments: tuple[Array, ...]) -> Array:
        """Return the function's result at one point of the batch."""
        given = [self._part(part, point) for part in arguments]
        try:
            result = np.asarray(self.function(*given))
        except OverflowError:  # which `math` raises where NumPy would give infinity
            return np.full(1, np.inf)
        return np.atleast_1d(result[0] if self.keeps_axes and result.ndim > 1 else result)

    def _part(self, argument: Array, point: int) -> Any:
        """Return a copy of one point's part of an argument, which the function is free to edit."""
        if argument.ndim < 2:
            return argument.copy()
        row = argument[point % len(argument)]
        if self.keeps_axes:
            return row[None].copy()
        return row[0] if row.shape == (1,) else row.copy()


class _Trial:
    """Stands in for a function, and replaces it once a batch proves to confuse it."""

    def __init__(self, function: Function, rows: int) -> None:
        self.function = function.function if isinstance(function, Counted) else function
        self._rows, self._counted = max(rows, 1), 0

    @property
    def operations(self) -> int:
        """The work for each point and row, as `Data.operations` counts it."""
        is_slow = isinstance(self.function, PointByPoint)
        return max(self._counted, USUAL_OPERATIONS) + is_slow * _PYTHON_CALL // self._rows

    def __call__(self, *arguments: Array) -> Array:
        function = self.function
        if isinstance(function, PointByPoint) or all(part.ndim < 2 for part in arguments):
            return function(*arguments)
        singles = [part[:_SINGLES] if part.ndim > 1 else part for part in arguments]
        # Users' code can fail in any way. What fails in every form is reported by the last call.
        with suppress(Exception):
            together = np.asarray(function(*(part.copy() for part in arguments)), dtype=float)
            if _agree(together, PointByPoint(function, keeps_axes=True)(*singles)):
                self._counted = operations_in(function, singles) // (_SINGLES * self._rows)
                return together
        for keeps_axes in (False, True):
            with suppress(Exception):
                result = PointByPoint(function, keeps_axes)(*arguments)
                self.function = PointByPoint(function, keeps_axes)
                return result
        return PointByPoint(function, keeps_axes=False)(*arguments)


def _agree(together: Array, alone: Array) -> bool:
    """Return whether the first points of a batch have the results that they have alone."""
    together = np.broadcast_to(together, (_BATCH, *alone.shape[1:]))[: len(alone)]
    sizes = np.abs(np.nan_to_num(alone, posinf=0, neginf=0)).reshape(len(alone), -1).max(1)
    slack = _AGREEMENT * sizes.reshape(-1, *[1] * (alone.ndim - 1))
    return bool(np.isclose(together, alone, rtol=0, atol=slack, equal_nan=True).all())
