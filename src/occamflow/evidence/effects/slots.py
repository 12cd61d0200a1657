"""Statements rewritten in the scores of their effects, whichever way the study wrote them.

A centred effect `u ~ normal(mu, tau)` becomes `mu + tau * score`, and so on up the hierarchy. The
scores are independent standard normals, and each row holds few of them.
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


class Scored(NamedTuple):
    """Statements that hold the name of a slot wherever they held a parameter's value."""

    observations: list[Observation]
    slots: dict[str, Slot]  # over the rows of all the statements, one after another

    def of_statement(self, place: int) -> dict[str, Slot]:
        """The slots that one statement holds, over its own rows."""
        start = sum(own.data.rows for own in self.observations[:place])
        own = self.observations[place]
        rows = slice(start, start + own.data.rows)
        return {
            key: Slot(name, Membership(members.codes[rows], members.size))
            for key, (name, members) in self.slots.items()
            if key in own.parameters
        }


def in_scores(
    observations: Sequence[Observation], prior: Prior, names: Collection[str], is_indexed: bool
) -> Scored:
    """With `is_indexed`, a slot's name stands for all its elements, and else for a row's own."""
    rewriters = [_Rewriter(own, prior, names, is_indexed) for own in observations]
    rewritten = [own.observation() for own in rewriters]
    slots = {}
    for key in dict.fromkeys(key for own in rewriters for key in own.codes):
        name = key.partition(_MARK)[0]
        codes = [own.codes.get(key, np.full(own.rows, ABSENT)) for own in rewriters]
        slots[key] = Slot(name, Membership(np.concatenate(codes), prior.size(name)))
    return Scored(rewritten, slots)


class _Rewriter:
    def __init__(
        self, observation: Observation, prior: Prior, names: Collection[str], is_indexed: bool
    ) -> None:
        self._observation, self._prior, self._names = observation, prior, names
        self._is_indexed = is_indexed
        self._columns = dict(observation.data.columns)
        self.rows = observation.data.rows
        self.codes: dict[str, Array] = {}  # by slot

    def observation(self) -> Observation:
        rewritten = self._observation.rewritten(self._change)
        return replace(rewritten, data=rewritten.data.with_columns(self._columns))

    def _change(self, node: Expression) -> Expression:
        match node:
            case Call(function, (Name(name), Column(places))) if function == INDEX:
                return self._value(name, places) if name in self._names else node
            case Name(name) if name in self._names and name not in self._prior.groupings:
                return self._value(name, None)
        return node

    def _value(self, name: str, places: str | None) -> Expression:
        """The parameter at each row, from its score and its prior's arguments."""
        codes = self._columns[places] if places else np.zeros(self.rows, dtype=int)
        distribution, table = self._prior.distributions[name], self._prior.data_of(name)

        def at_rows(node: Expression) -> Expression:
            if isinstance(node, Column):
                node, by_group = Column(f"{places}{_MARK}{node.name}"), table.columns[node.name]
                self._columns[node.name] = by_group[codes]
            return self._change(node)

        arguments = [rewrite(argument, at_rows) for argument in distribution.arguments]
        score: Expression = Name(self._slot(name, codes))
        if self._is_indexed and places:
            score = call(INDEX, score, Column(places))
        if distribution.family is NORMAL:
            return add(arguments[0], multiply(arguments[1], score))
        quantile: Callable[..., Array] = partial(_quantile, distribution.family)
        return call(Routine(f"quantile of {name}", quantile), score, *arguments)

    def _slot(self, name: str, codes: Array) -> str:
        number = 0
        while not np.array_equal(self.codes.setdefault(f"{name}{_MARK}{number}", codes), codes):
            number += 1
        return f"{name}{_MARK}{number}"


def _quantile(family: Family, score: Array, *arguments: Array) -> Array:
    return family.from_score(score, arguments)
