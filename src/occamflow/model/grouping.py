"""Indexed parameters such as `a[subject]`: their groups, and each row's place among them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from occamflow.arrays import Array
from occamflow.errors import StudyError
from occamflow.model.expression import (
    INDEX,
    Call,
    Column,
    Expression,
    Name,
    calls_in,
    columns_in,
    names_in,
    rewrite,
    show,
    stem,
    without,
)
from occamflow.model.program import Data, evaluate

Index = tuple[Expression, ...]  # what stands between the brackets
_RESERVED_DIMENSIONS = ("chain", "draw", "term", "power")


@dataclass(frozen=True, eq=False)
class Grouping:
    """The groups for which a parameter has one element each."""

    dimension: str  # its name in the results
    labels: Array  # numbers or text, in order
    # For each of the index's columns, the number or text that each group has in it.
    keys: tuple[Array, ...]
    # Each index that picks from these groups, by the name of the column that holds its places.
    indices: Mapping[str, Index]
    data: Data  # one row for each group, with the columns that its parameters' priors use


class Indexed(NamedTuple):
    """Statements and priors in which each index is a column of places among the groups."""

    formulas: list[Expression]
    datasets: list[Data]
    priors: dict[str, Expression]
    groupings: dict[str, Grouping]  # by parameter


def uses_of_indices(*formulas: Expression) -> list[tuple[str, Index]]:
    """Each indexed parameter, with its index."""
    nodes = (node.arguments for node in calls_in(*formulas) if node.function == INDEX)
    return list(dict.fromkeys((own[0].name, own[1:]) for own in nodes if isinstance(own[0], Name)))


def with_places(formula: Expression) -> Expression:
    """The formula with each index replaced by its column of places."""

    def change(node: Expression) -> Expression:
        if isinstance(node, Call) and node.function == INDEX:
            return Call(INDEX, (node.arguments[0], Column(_places_name(node.arguments[1:]))))
        return node

    return rewrite(formula, change)


def bind_indices(
    formulas: Sequence[Expression], datasets: Sequence[Data], priors: Mapping[str, Expression]
) -> Indexed:
    """`formulas` and `datasets` are those of the statements. `priors` holds all that are in use."""
    uses = [_with_those_of_priors(formula, priors) for formula in formulas]
    if not any(uses):
        return Indexed(list(formulas), list(datasets), dict(priors), {})
    every = list(dict.fromkeys(use for own in uses for use in own))
    _refuse_bare_uses(dict(reversed(every)), [*formulas, *priors.values()])
    datasets, specifications = list(datasets), []
    for names, indices in _linked(every):
        users = [
            (place, index)
            for place, own in enumerate(uses)
            for index in dict.fromkeys(index for name, index in own if name in names)
            if set(columns_in(*index)) <= datasets[place].columns.keys()
        ]
        keys, places = _groups([_keys(index, datasets[place]) for place, index in users], names[0])
        for (place, index), own in zip(users, places, strict=True):
            datasets[place] = datasets[place].with_columns({_places_name(index): own})
        specifications.append((names, {_places_name(index): index for index in indices}, keys))
    bound = {name: with_places(prior) for name, prior in priors.items()}
    groupings: dict[str, Grouping] = {}
    for names, named, keys in specifications:
        taken = {own.dimension for own in groupings.values()}
        dimension = _dimension(next(iter(named.values())), taken)
        grouping = Grouping(dimension, _labels(keys), keys, named, Data(len(keys[0])))
        data = _by_group(grouping, {name: bound[name] for name in names}, datasets)
        groupings |= dict.fromkeys(names, replace(grouping, data=data))
    return Indexed(list(map(with_places, formulas)), datasets, bound, groupings)


def _places_name(index: Index) -> str:
    return f"[{', '.join(map(show, index))}]"


def _with_those_of_priors(
    formula: Expression, priors: Mapping[str, Expression]
) -> list[tuple[str, Index]]:
    uses = uses_of_indices(formula)
    for name, _ in uses:  # grows with the levels of the hierarchy
        uses += [use for use in uses_of_indices(priors[name]) if use not in uses]
    return uses


def _refuse_bare_uses(indexed: Mapping[str, Index], formulas: Iterable[Expression]) -> None:
    for name in names_in(*(without(formula, [INDEX]) for formula in formulas)):
        if name in indexed:
            raise StudyError(
                f"'{stem(name)}' has one value for each group, yet also stands without an index. "
                f"Write {stem(name)}{_places_name(indexed[name])} everywhere, or use two names."
            )


def _linked(uses: Iterable[tuple[str, Index]]) -> list[tuple[list[str], list[Index]]]:
    """Parameters and indices that share one set of groups, as in skill[home] - skill[away]."""
    sets: list[tuple[list[str], list[Index]]] = []
    for name, index in uses:
        joined = [own for own in sets if name in own[0] or index in own[1]]
        names = [*(item for own in joined for item in own[0]), name]
        indices = [*(item for own in joined for item in own[1]), index]
        sets = [own for own in sets if own not in joined]
        sets.append((list(dict.fromkeys(names)), list(dict.fromkeys(indices))))
    return sets


def _keys(index: Index, data: Data) -> list[Array]:
    return [
        data.as_written(part.name)
        if isinstance(part, Column)
        else np.broadcast_to(evaluate(part, data), data.rows)
        for part in index
    ]


def _groups(keys: Sequence[list[Array]], name: str) -> tuple[tuple[Array, ...], list[Array]]:
    """From the keys of the rows of several tables, those of the groups and each row's place."""
    if len({tuple(part.dtype.kind == "U" for part in own) for own in keys}) > 1:
        raise StudyError(
            f"the indices of '{stem(name)}' do not match. Give each as many columns, and numbers "
            "or text alike."
        )
    columns = [np.concatenate(parts) for parts in zip(*keys, strict=True)]
    first, places = np.zeros(0, int), np.zeros(len(columns[0]), int)
    for column in columns:
        combined = places * len(column) + np.unique(column, return_inverse=True)[1]
        _, first, places = np.unique(combined, return_index=True, return_inverse=True)
    ends = np.cumsum([len(own[0]) for own in keys])
    return tuple(column[first] for column in columns), np.split(places, ends[:-1])


def _labels(keys: Sequence[Array]) -> Array:
    def tidy(key: Array) -> Array:
        is_whole = key.dtype.kind != "U" and ((key % 1 == 0) & (np.abs(key) < 2**53)).all()
        return key.astype(int) if is_whole else key

    if len(keys) == 1:
        return tidy(keys[0])
    texts = zip(*(tidy(key).astype(str).tolist() for key in keys), strict=True)
    return np.array([", ".join(own) for own in texts], dtype=str)


def _dimension(index: Index, taken: set[str]) -> str:
    columns = columns_in(*index)
    name = "_".join(column.rpartition(".")[2] for column in columns)
    if name in taken:
        name = "_".join(columns).replace(".", "_")
    while name in (*taken, *_RESERVED_DIMENSIONS):
        name += "_group"
    return name


def _by_group(
    grouping: Grouping, priors: Mapping[str, Expression], datasets: Sequence[Data]
) -> Data:
    """One row for each group, with the columns that these priors use."""
    count = grouping.data.rows
    columns = dict.fromkeys(grouping.indices, np.arange(count))
    for parameter, prior in priors.items():
        for name in (name for name in columns_in(prior) if name not in columns):
            data, places = next(
                (data, data.columns[own])
                for data in datasets
                for own in grouping.indices
                if name in data.columns and own in data.columns
            )
            values = columns[name] = np.zeros(count, data.columns[name].dtype)
            values[places] = data.columns[name]
            is_known = np.bincount(places, minlength=count) > 0
            is_known[places[values[places] != data.columns[name]]] = False
            if not is_known.all():
                raise StudyError(
                    f"the prior of '{stem(parameter)}' uses '{name.strip('[]')}', which must have "
                    f"one value for each {grouping.dimension}, and has not for "
                    f"'{grouping.labels[is_known.argmin()]}'."
                )
    return Data(count, columns, functions=datasets[0].functions)
