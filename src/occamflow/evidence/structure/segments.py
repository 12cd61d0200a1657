"""Recognise change points that cut the rows into segments, each with a formula of its own."""

from collections.abc import Collection, Mapping, Sequence
from itertools import product
from typing import NamedTuple

from occamflow.model.expression import (
    ONE,
    ZERO,
    Call,
    Column,
    Expression,
    Name,
    Number,
    calls_in,
    multiply,
    names_in,
    rewrite,
)
from occamflow.model.program import Data, evaluate

_MOST_UNORDERED = 8  # change points, for which every combination of being passed is checked


class Threshold(NamedTuple):
    """A comparison of a column with a parameter, such as `t < c`."""

    name: str
    column: str
    is_true_after: bool  # whether it holds where the column is the greater
    at_a_tie: float  # its value where the two are equal

    @property
    def passes_at_a_tie(self) -> float:
        """1 if a row that equals the parameter counts as lying above it, and 0 if below."""
        return self.at_a_tie if self.is_true_after else 1 - self.at_a_tie


def thresholds_in(formula: Expression) -> dict[Expression, Threshold]:
    """Return each comparison of a column with a parameter, keyed by its node in the formula.

    The result is empty unless they all use one column, and their parameters occur nowhere else.
    """
    steps: dict[Expression, Threshold] = {
        node: step for node in calls_in(formula) if (step := _as_threshold(node))
    }
    elsewhere = names_in(rewrite(formula, lambda node: ZERO if node in steps else node))
    is_plain = len({step.column for step in steps.values()}) == 1
    return steps if is_plain and not any(step.name in elsewhere for step in steps.values()) else {}


def segment_formulas(
    formula: Expression, order: Sequence[str], is_forwards: bool, is_ordered: bool
) -> list[Expression] | None:
    """Return the formula before the first change point, and then after each one in `order`.

    `is_forwards` says whether the column is run through upwards, and `is_ordered` whether the prior
    keeps the change points in that order. If it does not, a change point must have no effect until
    those before it have been passed, as in where(t < c1, a, where(t < c2, b, c)). Otherwise there
    is no such list, and the result is None.
    """
    steps = thresholds_in(formula)

    def after(passed: Collection[str]) -> Expression:
        values = {
            node: (step.name in passed) == (step.is_true_after == is_forwards)
            for node, step in steps.items()
        }
        return rewrite(formula, lambda node: _simplified(node, values))

    formulas = [after(order[:count]) for count in range(len(order) + 1)]
    if is_ordered:
        return formulas
    if len(order) > _MOST_UNORDERED:
        return None
    for flags in product((False, True), repeat=len(order)):
        passed = [name for name, flag in zip(order, flags, strict=True) if flag]
        if after(passed) != formulas[(*flags, False).index(False)]:
            return None
    return formulas


def _as_threshold(node: Call) -> Threshold | None:
    """Read a comparison, or heaviside(a - b, tie), of a column and a parameter in either order."""
    is_greater, at_a_tie = node.function in (">", ">="), float(node.function in ("<=", ">="))
    match node:
        case Call("<" | "<=" | ">" | ">=", (first, second)):
            pass
        case Call("heaviside", (Call("+", (first, Call("negative", (second,)))), Number(at_a_tie))):
            is_greater = True
        case _:
            return None
    match first, second:
        case Column(column), Name(name):
            return Threshold(name, column, is_greater, at_a_tie)
        case Name(name), Column(column):
            return Threshold(name, column, not is_greater, at_a_tie)
    return None


def _simplified(node: Expression, known: Mapping[Expression, bool]) -> Expression:
    """Fold the `known` comparisons and constants into a node whose operands are already folded."""
    if node in known:
        return ONE if known[node] else ZERO
    match node:
        case Call("where", (Number(condition), first, second)):
            return first if condition else second
        case Call("*", (first, second)):
            return ZERO if ZERO in (first, second) else multiply(first, second)
        case Call("+" | "negative" | "not" | "and" | "or", parts) if all(
            isinstance(part, Number) for part in parts
        ):
            return Number(float(evaluate(node, Data())) + 0.0)
    return node
