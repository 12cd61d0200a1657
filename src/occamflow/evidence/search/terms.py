"""Write a distribution's argument as a sum of terms, each an amplitude times a shape."""

from collections.abc import Collection
from typing import NamedTuple

from occamflow.model.expression import (
    COMPARISONS,
    ONE,
    ZERO,
    Call,
    Column,
    Expression,
    Name,
    call,
    calls_in,
    multiply,
    names_in,
    summands,
)
from occamflow.model.linearity import factorise
from occamflow.model.program import Data

_MOST_TERMS = 32  # from multiplying out one product
_LINKS = ("exp", "log", "logistic", "sqrt")


class Linked(NamedTuple):
    """An argument as a monotonic function of a predictor, as in a generalised linear model."""

    link: str | None
    predictor: Expression

    @classmethod
    def of(cls, argument: Expression) -> "Linked":
        """Split off a link function that is applied to a sum. Any other argument has no link."""
        if isinstance(argument, Call) and argument.function in _LINKS:
            (inside,) = argument.arguments
            if len(summands(inside)) > 1:
                return cls(argument.function, inside)
        return cls(None, argument)

    def around(self, predictor: Expression) -> Expression:
        """Return the argument that another predictor would give."""
        return call(self.link, predictor) if self.link else predictor


def within_links(node: Expression, data: Data, functions: Collection[str]) -> Expression:
    """Return the innermost part from which these functions make the formula, alike in all rows.

    For `1 - exp(-exp(a + b * x))`, that may be `a + b * x`.
    """
    if isinstance(node, Call) and node.function in functions:
        varying = [argument for argument in node.arguments if data.varies_by_row(argument)]
        if len(varying) == 1:
            return within_links(varying[0], data, functions)
    return node


def terms_of(node: Expression, data: Data) -> list[Expression]:
    """Return formulas whose sum is this one, with products of sums and `where` multiplied out."""
    if not isinstance(node, Call) or not names_in(node) or not data.varies_by_row(node):
        return [node]
    first, last = node.arguments[0], node.arguments[-1]
    match node.function:
        case "+":
            return [term for part in node.arguments for term in terms_of(part, data)]
        case "negative":
            return [multiply(call("negative", ONE), term) for term in terms_of(first, data)]
        case "/":
            return [call("/", term, last) for term in terms_of(first, data)]
        case "*":
            left, right = terms_of(first, data), terms_of(last, data)
            if len(left) * len(right) <= _MOST_TERMS:
                return [multiply(one, another) for one in left for another in right]
        case "where":
            fails = call("not", first)
            return [
                _where(condition, term, data)
                for condition, branch in ((first, node.arguments[1]), (fails, last))
                for term in terms_of(branch, data)
            ]
    return [node]


def positions_in(*formulas: Expression) -> dict[str, list[str]]:
    """Return, for each column, the parameters that are compared with it or added to it.

    These are likely to be positions along that column. They come in the order of the formulas.
    """
    positions: dict[str, list[str]] = {}
    for node in calls_in(*formulas):
        if node.function in (*COMPARISONS, "+") and len(node.arguments) == 2:
            parts = [
                operand.arguments[0]
                if isinstance(operand, Call) and operand.function == "negative"
                else operand
                for operand in node.arguments
            ]
            match sorted(parts, key=lambda operand: isinstance(operand, Name)):
                case [Column(column), Name(name)] if name not in positions.setdefault(column, []):
                    positions[column].append(name)
    return positions


def _where(condition: Expression, term: Expression, data: Data) -> Expression:
    """Return the term where the condition holds and zero elsewhere, with its amplitude in front."""
    amplitude, shape = factorise(term, data.varies_by_row)
    return multiply(amplitude, call("where", condition, shape, ZERO))
