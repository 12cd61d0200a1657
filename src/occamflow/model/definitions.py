"""The named formulas under `define`, written out in full."""

from collections.abc import Mapping
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from itertools import count

from occamflow import limits
from occamflow.errors import StudyError, located
from occamflow.model.expression import (
    Call,
    Expression,
    Label,
    Name,
    call,
    names_in,
    rewrite,
    substitute,
)
from occamflow.model.parser import parse

PRIOR = "prior="


@dataclass(frozen=True)
class Text:
    """A formula as written, and the key of the study under which it stands."""

    formula: str
    key: str


class Definitions:
    """A model's or a study's definitions. They may use each other, but not in a circle."""

    def __init__(self, texts: Mapping[str, Text]) -> None:
        self.texts = texts
        self._parsed: dict[str, Expression] = {}
        for name, text in texts.items():
            with located(text.key):
                self._parsed[name] = with_marked_priors(parse(text.formula), name)
        graph = {name: self._named_in(formula) for name, formula in self._parsed.items()}
        try:
            order = list(TopologicalSorter(graph).static_order())
        except CycleError as error:
            circle = error.args[1]
            raise StudyError(
                f"{texts[circle[0]].key}: it is defined in a circle: {' -> '.join(circle)}."
            ) from None
        self._extents: dict[str, tuple[int, int]] = {}
        for name in order:
            with located(texts[name].key):
                self._extents[name] = self._checked_extent(self._parsed[name])
        self._order = order

    def used_by(self, *formulas: Expression) -> list[str]:
        """Return the definitions that these formulas use, directly or through others."""
        used = self._named_in(*formulas)
        for name in used:  # grows
            used += [inner for inner in self._named_in(self._parsed[name]) if inner not in used]
        return used

    def expanded(self, formula: Expression, kept: tuple[str, ...] = ()) -> Expression:
        """Return the formula with each definition put in, but for those `kept`."""
        if not (used := set(self.used_by(formula)) - set(kept)):
            return formula
        self._checked_extent(formula)
        meanings: dict[str, Expression] = {}
        for name in filter(used.__contains__, self._order):
            meanings[name] = substitute(self._parsed[name], meanings)
        return substitute(formula, meanings)

    def _named_in(self, *formulas: Expression) -> list[str]:
        return [name for name in names_in(*formulas) if name in self.texts]

    def _checked_extent(self, formula: Expression) -> tuple[int, int]:
        """Return its size and depth once written out, and refuse it if either is too great.

        A few short definitions that use each other can make a vast formula.
        """
        if isinstance(formula, Name):
            return self._extents.get(formula.name, (1, 0))
        inner = formula.arguments if isinstance(formula, Call) else ()
        extents = [self._checked_extent(part) for part in inner]
        size = 1 + sum(nodes for nodes, _ in extents)
        depth = 1 + max((levels for _, levels in extents), default=-1)
        if size > limits.FORMULA_NODES or depth > limits.FORMULA_DEPTH:
            raise StudyError(
                f"with its definitions put in, a formula may have at most {limits.FORMULA_NODES:,} "
                f"parts, and nest {limits.FORMULA_DEPTH} deep."
            )
        return size, depth


def with_marked_priors(formula: Expression, place: str) -> Expression:
    """Return the formula with each `prior=` marked by the place where it is written.

    Calls that read alike then have separate coefficients, while a definition that is used twice has
    the same ones both times.
    """
    numbers = count()

    def mark(node: Expression) -> Expression:
        if isinstance(node, Call) and node.function == PRIOR:
            return call(PRIOR, *node.arguments, Label(f"{place} {next(numbers)}"))
        return node

    return rewrite(formula, mark)
