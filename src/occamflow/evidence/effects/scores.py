"""Statements rewritten in the scores of their effects, whichever way the study wrote them.

A centred effect `u ~ normal(mu, tau)` becomes `mu + tau * score`, and so on up the hierarchy. This
is the non-centred form: the scores are independent standard normals, and each row holds few.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from occamflow.arrays import Array
from occamflow.evidence.effects.layout import ABSENT, Membership, Slot
from occamflow.model.expression import (
    INDEX,
    Call,
    Column,
    Expression,
    Name,
    Routine,
    add,
    call,
    multiply,
    rewrite,
)
from occamflow.model.families import NORMAL, Family
from occamflow.model.observation import Observation
from occamflow.model.prior import Prior

_MARK = " score "  # no parameter or column can have this in its name


class NonCentred(NamedTuple):
    """Statements that hold the key of a slot wherever they held a parameter's value."""

    observations: list[Observation]
    slots: dict[str, Slot]  # over the rows of all the statements, one after another

    def slots_of(self, place: int) -> dict[str, Slot]:
        """Return the slots that one statement holds, over its own rows."""
        start = sum(earlier.data.rows for earlier in self.observations[:place])
        statement = self.observations[place]
        rows = slice(start, start + statement.data.rows)
        return {
            key: Slot(name, Membership(members.codes[rows], members.size))
            for key, (name, members) in self.slots.items()
            if key in statement.parameters
        }


def in_scores(
    observations: Sequence[Observation], prior: Prior, names: Collection[str], is_indexed: bool
) -> NonCentred:
    """Rewrite these statements in the scores of the parameters `names`.

    With `is_indexed`, a slot's key stands for all its elements and is indexed by a column.
    Otherwise it stands for the element that each row holds.
    """
    rewriters = [_Rewriter(statement, prior, names, is_indexed) for statement in observations]
    rewritten = [rewriter.observation() for rewriter in rewriters]
    slots = {}
    for key in dict.fromkeys(key for rewriter in rewriters for key in rewriter.codes):
        name = key.partition(_MARK)[0]
        codes = [rewriter.codes.get(key, np.full(rewriter.rows, ABSENT)) for rewriter in rewriters]
        slots[key] = Slot(name, Membership(np.concatenate(codes), prior.size(name)))
    return NonCentred(rewritten, slots)


class _Rewriter:
    """Rewrites one statement, and notes the slots and the new columns that it then needs."""

    def __init__(
        self, observation: Observation, prior: Prior, names: Collection[str], is_indexed: bool
    ) -> None:
        self._observation, self._prior, self._names = observation, prior, names
        self._is_indexed = is_indexed
        self._columns = dict(observation.data.columns)
        self.rows = observation.data.rows
        self.codes: dict[str, Array] = {}  # for each slot, the element that each row holds

    def observation(self) -> Observation:
        rewritten = self._observation.rewritten(self._change)
        return replace(rewritten, data=rewritten.data.with_columns(self._columns))

    def _change(self, node: Expression) -> Expression:
        match node:
            case Call(function, (Name(name), Column(index))) if function == INDEX:
                return self._value(name, index) if name in self._names else node
            case Name(name) if name in self._names and name not in self._prior.groupings:
                return self._value(name, None)
        return node

    def _value(self, name: str, index: str | None) -> Expression:
        """Return the parameter at each row, as a formula of its score and its prior's arguments."""
        codes = self._columns[index] if index else np.zeros(self.rows, dtype=int)
        prior, groups = self._prior.distributions[name], self._prior.data_of(name)

        def at_rows(node: Expression) -> Expression:
            if isinstance(node, Column):
                node, by_group = Column(f"{index}{_MARK}{node.name}"), groups.columns[node.name]
                self._columns[node.name] = by_group[codes]
            return self._change(node)

        arguments = [rewrite(argument, at_rows) for argument in prior.arguments]
        score: Expression = Name(self._slot(name, codes))
        if self._is_indexed and index:
            score = call(INDEX, score, Column(index))
        if prior.family is NORMAL:
            return add(arguments[0], multiply(arguments[1], score))
        quantile: Callable[..., Array] = partial(_quantile, prior.family)
        return call(Routine(f"quantile of {name}", quantile), score, *arguments)

    def _slot(self, name: str, codes: Array) -> str:
        """Return the key of the slot in which rows hold these elements, making it if it is new."""
        number = 0
        while not np.array_equal(self.codes.setdefault(f"{name}{_MARK}{number}", codes), codes):
            number += 1
        return f"{name}{_MARK}{number}"


def _quantile(family: Family, score: Array, *arguments: Array) -> Array:
    return family.from_score(score, arguments)
