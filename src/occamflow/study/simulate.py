"""Simulated data: columns in order, each a formula or a distribution over the earlier ones."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from occamflow import limits
from occamflow.arrays import Array, Random, random_stream
from occamflow.errors import StudyError, located, suggestion
from occamflow.model import checks
from occamflow.model.distributions import DISTRIBUTIONS
from occamflow.model.expression import Call, names_in
from occamflow.model.law import Law, as_normal
from occamflow.model.parser import parse
from occamflow.model.program import Data, Program, evaluate
from occamflow.model.scope import Scope, require_plain, settle
from occamflow.study.numbers import count


@np.errstate(all="ignore")
def simulate(
    recipe: Mapping[str, str], constants: Mapping[str, float], context: Data, seed: int
) -> dict[str, Array]:
    """`context` supplies the study's matrices and functions."""
    formulas = dict(recipe)
    with located("data.simulate.rows"):
        if "rows" not in formulas:
            raise StudyError("this key is missing. Add it, as in rows: 100.")
        rows = count(formulas.pop("rows"), constants, limits.ROWS)
    grids = {grid.__name__: partial(grid, num=rows) for grid in (np.linspace, np.geomspace)}
    columns: dict[str, Array] = {}
    data = replace(context, rows=rows, columns=columns, functions={**grids, **context.functions})
    scope = Scope(columns.keys(), constants, (), data.matrices.keys(), data.functions.keys())
    for name, text in formulas.items():
        with located(f"data.simulate.{name}"):
            column = _column(text, scope, data, random_stream(seed, "simulate", name))
            if column.size not in (1, rows) or not np.isfinite(column).all():
                raise StudyError(f"'{text}' does not give one finite number for each row.")
            columns[name] = np.broadcast_to(column.reshape(-1), rows).astype(float)
            scope.check_clashes()
    return columns


def _column(text: str, scope: Scope, data: Data, random: Random) -> Array:
    formula = parse(text)
    known = [*scope.columns, *scope.constants, *scope.matrices, "pi"]
    for name in names_in(formula):
        if name not in known and not scope.column(name):
            raise StudyError(
                f"'{name}' is not a constant or an earlier column.{suggestion(name, known)}"
            )
    if not (isinstance(formula, Call) and formula.function in (*DISTRIBUTIONS, "multinormal")):
        formula = settle(scope.resolve(formula), data)
        require_plain(formula)
        return evaluate(formula, data)

    settled = settle(scope.resolve_law(formula), data)
    assert isinstance(settled, Call)
    settled, matrix = as_normal(settled, data)
    require_plain(settled)
    law = Law.from_call(settled)
    checks.check_likelihood(law, None, data, {})
    scores = random.standard_normal(data.rows)
    if matrix:
        root = data.matrices[matrix].root
        if len(root) != data.rows:
            raise StudyError(f"the matrix '{matrix}' has {len(root)} rows, not {data.rows}.")
        scores = root @ scores
    return law.distribution.from_score(scores, Program(law.arguments, data)({}))
