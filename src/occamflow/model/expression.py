"""Formulas as immutable trees, and the ways to walk and rewrite them."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self


@dataclass(frozen=True)
class Number:
    """A number, as written or as worked out from constants and summaries."""

    value: float


@dataclass(frozen=True)
class Name:
    """Any name as parsed. Once a formula is resolved, a parameter."""

    name: str


@dataclass(frozen=True)
class Column:
    """A column of the data, by its full name."""

    name: str


@dataclass(frozen=True)
class Matrix:
    """One of the matrices that the study names under `matrices`."""

    name: str


@dataclass(frozen=True)
class Label:
    """Text in quotes, to be compared with a column."""

    text: str


class Routine(str):
    """The name of a function that no study can call, with the code that computes it row by row."""

    compute: Callable[..., Any]
    label = ""  # if any, what the user wrote for the whole call
    operations: int | None = None  # for each row, where that is known
    has_costly_calls = False  # whatever their size, so that it is best given many points at once

    def __new__(cls, name: str, compute: Callable[..., Any]) -> Self:
        routine = super().__new__(cls, name)
        routine.compute = compute
        return routine


class NoiseTerm(str):
    """The name gp, diagonal or that of a kernel, marked as the language's and not a user's."""


@dataclass(frozen=True)
class Call:
    """A function or operator. Sums are flat, and `a - b` is `a + negative(b)`.

    A keyword argument `range=R` is the call `range=` on R, and `a[site]` is INDEX on a and site.
    """

    function: str
    arguments: tuple[Expression, ...]

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        return hash((self.function, self.arguments))

    @cached_property
    def named_leaves(self) -> dict[Name | Column, None]:
        """The parameters and columns inside it. Building a model asks for them at every step."""
        return _named_leaves(self.arguments)

    @property
    def positional(self) -> tuple[Expression, ...]:
        """The arguments that are not given by keyword."""
        return tuple(argument for argument in self.arguments if not is_keyword(argument))

    def keyword(self, name: str) -> tuple[Expression, ...]:
        """Return the items given as `name=...`, if any."""
        for argument in self.arguments:
            if isinstance(argument, Call) and argument.function == f"{name}=":
                return argument.arguments
        return ()


Expression = Number | Name | Column | Matrix | Label | Call
INDEX = "[]"
RUN = "columns"  # the call that stands for a run of columns
REGRESSIONS = ("basis", "subsets")  # whose arguments are terms, and may be columns of text
OPTIONAL = "optional term"  # a call on a switch and a function, among the arguments of basis()
BY = "by="  # the call that holds the columns whose groups each have their own solution or process

ZERO, ONE = Number(0.0), Number(1.0)
COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
_PRECEDENCE = (
    {"or": 1, "and": 2}
    | dict.fromkeys(COMPARISONS, 3)
    | {"+": 4, "*": 5, "/": 5, "//": 5, "%": 5, "negative": 6, "**": 7}
)


def is_keyword(node: Expression) -> bool:
    """Return whether the node is a keyword argument, such as range=R."""
    return isinstance(node, Call) and node.function[:-1].isidentifier() and node.function[-1] == "="


def stem(name: str) -> str:
    """Return a parameter's name as the study has it, without the mark of a copy, such as [2]."""
    return name.partition("[")[0]


def call(function: str, *arguments: Expression) -> Call:
    return Call(function, arguments)


def summands(node: Expression) -> tuple[Expression, ...]:
    """Return the terms of a sum, or the node alone if it is not one."""
    return node.arguments if isinstance(node, Call) and node.function == "+" else (node,)


def add(*terms: Expression) -> Expression:
    """Return the flat sum of the terms, without any zeros."""
    flat = tuple(part for term in terms for part in summands(term) if part != ZERO)
    return Call("+", flat) if len(flat) > 1 else flat[0] if flat else ZERO


def multiply(left: Expression, right: Expression) -> Expression:
    """Return the product, without a factor of one."""
    return right if left == ONE else left if right == ONE else call("*", left, right)


def walk(*roots: Expression) -> Iterator[Expression]:
    """Yield every node, parents first and in the order written."""
    pending = list(reversed(roots))
    while pending:
        node = pending.pop()
        yield node
        if isinstance(node, Call):
            pending.extend(reversed(node.arguments))


def names_in(*roots: Expression) -> tuple[str, ...]:
    """Return each name in the formulas once. After resolving, these are the parameters."""
    return tuple([leaf.name for leaf in _named_leaves(roots) if isinstance(leaf, Name)])


def columns_in(*roots: Expression) -> tuple[str, ...]:
    """Return the name of each column in the formulas once, in the order written."""
    return tuple([leaf.name for leaf in _named_leaves(roots) if isinstance(leaf, Column)])


def _named_leaves(roots: Sequence[Expression]) -> dict[Name | Column, None]:
    """Return each name and column once, in the order written, as the keys of a dict."""
    leaves: dict[Name | Column, None] = {}
    for root in roots:
        if isinstance(root, Call):
            leaves |= root.named_leaves
        elif isinstance(root, Name | Column):
            leaves[root] = None
    return leaves


def calls_in(*roots: Expression) -> Iterator[Call]:
    """Yield every call in the formulas, outermost first."""
    return (node for node in walk(*roots) if isinstance(node, Call))


def size_of(*roots: Expression) -> int:
    """Return the number of nodes in the formulas."""
    return sum(1 for _ in walk(*roots))


def without(formula: Expression, functions: Collection[str]) -> Expression:
    """Return the formula with all calls of these functions emptied, to see what is outside them."""

    def empty(node: Expression) -> Expression:
        is_listed = isinstance(node, Call) and node.function in functions
        return Call("", ()) if is_listed else node

    return rewrite(formula, empty)


def compares_with_text(node: Call) -> bool:
    """Return whether the call is a test such as state == "solid", the one use that text has."""
    return node.function in ("==", "!=") and any(isinstance(part, Label) for part in node.arguments)


def holds_noise_term(*roots: Expression) -> bool:
    """Return whether the formulas hold a gp(), a diagonal() or a kernel."""
    return any(isinstance(node.function, NoiseTerm) for node in calls_in(*roots))


def rewrite(node: Expression, change: Callable[[Expression], Expression]) -> Expression:
    """Return the tree that results from applying `change` to every node, children first."""
    if isinstance(node, Call):
        arguments = tuple(rewrite(argument, change) for argument in node.arguments)
        node = add(*arguments) if node.function == "+" else Call(node.function, arguments)
    return change(node)


def substitute(root: Expression, meanings: Mapping[str, Expression]) -> Expression:
    """Return the formula with these names replaced by their meanings."""
    return rewrite(
        root, lambda node: meanings.get(node.name, node) if isinstance(node, Name) else node
    )


def show(node: Expression, inside: float = 0) -> str:
    """Return the formula as a user would write it.

    `inside` is the precedence of the operator round it, which decides whether it needs brackets.
    """
    if isinstance(node, Number):
        # Whole if it could have been typed, and short if it was worked out.
        text = f"{node.value:.8g}"
        if float(text) != node.value and float(longer := f"{node.value:.14g}") == node.value:
            text = longer
        return f"({text})" if node.value < 0 and inside > _PRECEDENCE["negative"] else text
    if isinstance(node, Label):
        return f'"{node.text}"'
    if not isinstance(node, Call):
        return node.name
    if isinstance(node.function, Routine) and node.function.label:
        return node.function.label
    if node.function == INDEX:
        parameter, *index = map(show, node.arguments)
        return f"{parameter}[{', '.join(index).strip('[]')}]"
    level = _PRECEDENCE.get(node.function)
    if level is None:
        arguments = ", ".join(map(show, node.arguments))
        return node.function + (arguments if is_keyword(node) else f"({arguments})")
    first, *others = node.arguments
    if node.function == "negative":
        text = "-" + show(first, level)
    elif node.function == "**":
        text = f"{show(first, level + 0.5)}**{show(others[0], level)}"
    else:
        parts = [show(first, level), *(show(other, level + 0.5) for other in others)]
        text = f" {node.function} ".join(parts).replace("+ -", "- ")
    return f"({text})" if level < inside else text
