"""Simulated data: columns in order, each a formula or a distribution over the earlier ones."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from occamflow import limits
from occamflow.arrays import Array, random_stream
from occamflow.errors import StudyError, located, suggestion
from occamflow.model import checks
from occamflow.model.distribution import DISTRIBUTION_NAMES, Distribution
from occamflow.model.expression import Call, Expression, calls_in, columns_in, names_in
from occamflow.model.noise.checks import check_covariance
from occamflow.model.noise.statement import as_normal
from occamflow.model.parser import parse
from occamflow.model.program import Data, Program, evaluate
from occamflow.model.scope import Scope, qualified
from occamflow.model.settling import require_plain, settle
from occamflow.model.vocabulary import SUMMARIES
from occamflow.study.numbers import count
from occamflow.study.schema import table_key

_NOT_ONE_COLUMN = {
    "censored": "censored() cannot choose its own limits. Simulate the true values, and then such "
    "columns as 'time: minimum(truth, 10)' and 'is_alive: truth > 10'.",
    "events": "a simulated table has a fixed number of rows. Write mixture(...) with each "
    "component truncated to the window, or use 'recovery' to simulate from the models.",
}


def simulate(
    recipe: Mapping[str, str], constants: Mapping[str, float], context: Data, seed: int, table: str
) -> dict[str, Array]:
    """Return the columns of one simulated table. `context` has the study's
    matrices and functions.
    """
    return data_set(simulate_seeds(recipe, constants, context, [seed], table), 0)


def data_set(columns: Mapping[str, Array], index: int) -> dict[str, Array]:
    """Return one of a stack of data sets, in which a column that all share has a single axis."""
    return {name: part if part.ndim == 1 else part[index] for name, part in columns.items()}


@np.errstate(all="ignore")
def simulate_seeds(
    recipe: Mapping[str, str],
    constants: Mapping[str, float],
    context: Data,
    seeds: Sequence[int],
    table: str = "",
) -> dict[str, Array]:
    """Simulate a table for each seed. A column that depends on the seed has shape (seeds, rows)."""
    formulas = dict(recipe)
    with located(f"{table_key(table)}.simulate.rows"):
        if "rows" not in formulas:
            raise StudyError("this key is missing. Add it, as in rows: 100.")
        rows = count(formulas.pop("rows"), constants, limits.ROWS)
    grids = {grid.__name__: partial(grid, num=rows) for grid in (np.linspace, np.geomspace)}
    columns: dict[str, Array] = {}
    data = replace(context, rows=rows, columns=columns, functions={**grids, **context.functions})
    scope = Scope(columns.keys(), constants, (), data.matrices.keys(), data.functions.keys())
    for name, text in formulas.items():
        with located(f"{table_key(table)}.simulate.{name}"):
            scores = None
            if is_random(text, context.functions):
                scores = np.empty((len(seeds), rows))
                for seed, row in zip(seeds, scores, strict=True):
                    random_stream(seed, "simulate", qualified(table, name)).standard_normal(out=row)
            columns[name] = _stacked(text, scope, data, scores)
            scope.check_clashes()
    return columns


def is_random(text: str, functions: Collection[str] = ()) -> bool:
    """Return whether a formula names a distribution, and not one of the user's functions."""
    formula = parse(text)
    return isinstance(formula, Call) and formula.function in {*DISTRIBUTION_NAMES} - {*functions}


def _stacked(text: str, scope: Scope, data: Data, scores: Array | None) -> Array:
    """Return one column for all the data sets. `scores` are its random numbers, if it has any."""
    formula = parse(text)
    known = [*scope.columns, *scope.constants, *scope.matrices, "pi", "inf"]
    for name in names_in(formula):
        if name not in known and not scope.column(name):
            raise StudyError(
                f"'{name}' is not a constant or an earlier column.{suggestion(name, known)}"
            )
    formula = scope.resolve(formula) if scores is None else scope.resolve_distribution(formula)
    used = {name: data.columns[name] for name in columns_in(formula)}
    shape = np.broadcast_shapes(*(column.shape for column in used.values()))
    if len(shape) < 2:
        return _column(text, formula, data, scores)
    mixing = (*SUMMARIES, *data.functions, "multinormal", "gp")
    if shape[0] > 1 and not any(node.function in mixing for node in calls_in(formula)):
        # Where no row looks at another, the data sets can stand end to end as one table.
        joined = {name: np.broadcast_to(column, shape).ravel() for name, column in used.items()}
        scores = None if scores is None else scores.reshape(1, -1)
        return _column(text, formula, Data(math.prod(shape), joined), scores).reshape(shape)
    parts = []
    for index in range(shape[0]):
        one_set = replace(data, columns=data_set(used, index))
        parts.append(_column(text, formula, one_set, None if scores is None else scores[[index]]))
    return np.vstack(parts)


def _column(text: str, formula: Expression, data: Data, scores: Array | None) -> Array:
    """Evaluate a column's formula or draw from its distribution, and check the result."""
    formula = settle(formula, data)
    if scores is None:
        require_plain(formula)
        column = evaluate(formula, data).reshape(-1)
    else:
        column = _drawn(formula, data, scores)
    shape = (data.rows,) if scores is None else scores.shape
    if column.shape not in ((1,), shape) or not np.isfinite(column).all():
        raise StudyError(f"'{text}' does not give one finite number for each row.")
    return np.broadcast_to(column, shape).astype(float)


def _drawn(formula: Expression, data: Data, scores: Array) -> Array:
    """Turn standard normal scores, (data sets, rows), into draws from a column's distribution."""
    assert isinstance(formula, Call)
    if formula.function in _NOT_ONE_COLUMN:
        raise StudyError(_NOT_ONE_COLUMN[formula.function])
    formula, covariance = as_normal(formula, data)
    require_plain(formula)
    distribution = Distribution.from_call(formula)
    checks.check_likelihood(distribution, None, data, {})
    if covariance:
        check_covariance(covariance, {})
        scores = covariance.colour(scores[:, None], {})[:, 0]
    return distribution.family.from_score(scores, Program(distribution.arguments, data)({}))
