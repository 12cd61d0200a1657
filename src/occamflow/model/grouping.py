"""Indexed parameters such as `a[subject]`: their groups, and each row's place among them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from occamflow.arrays import Array
from occamflow.errors import StudyError, with_numbers_in_order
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
    """Return each distinct pair of an indexed parameter and its index."""
    uses = [
        (parameter.name, node.arguments[1:])
        for node in calls_in(*formulas)
        if node.function == INDEX and isinstance(parameter := node.arguments[0], Name)
    ]
    return list(dict.fromkeys(uses))


def with_places(formula: Expression) -> Expression:
    """Return the formula with each index replaced by its column of places among the groups."""

    def change(node: Expression) -> Expression:
        if isinstance(node, Call) and node.function == INDEX:
            return Call(INDEX, (node.arguments[0], Column(_places_name(node.arguments[1:]))))
        return node

    return rewrite(formula, change)


def bind_indices(
    formulas: Sequence[Expression], datasets: Sequence[Data], priors: Mapping[str, Expression]
) -> Indexed:
    """Find the groups of every indexed parameter, and give each row its place among them.

    `formulas` and `datasets` are those of the statements. `priors` holds all that are in use.
    """
    uses = [_with_those_of_priors(formula, priors) for formula in formulas]
    if not any(uses):
        return Indexed(list(formulas), list(datasets), dict(priors), {})
    every = list(dict.fromkeys(use for of_statement in uses for use in of_statement))
    _refuse_bare_uses(dict(reversed(every)), [*formulas, *priors.values()])
    datasets, linked_sets = list(datasets), []
    for names, indices in _linked(every):
        users = [
            (place, index)
            for place, of_statement in enumerate(uses)
            for index in dict.fromkeys(index for name, index in of_statement if name in names)
            if set(columns_in(*index)) <= datasets[place].columns.keys()
        ]
        keys, places = _groups([_keys(index, datasets[place]) for place, index in users], names[0])
        for (place, index), row_places in zip(users, places, strict=True):
            datasets[place] = datasets[place].with_columns({_places_name(index): row_places})
        linked_sets.append((names, {_places_name(index): index for index in indices}, keys))
    bound = {name: with_places(prior) for name, prior in priors.items()}
    groupings: dict[str, Grouping] = {}
    for names, named, keys in linked_sets:
        taken = {earlier.dimension for earlier in groupings.values()}
        dimension = _dimension(next(iter(named.values())), taken)
        grouping = Grouping(dimension, _labels(keys), keys, named, Data(len(keys[0])))
        data = _by_group(grouping, {name: bound[name] for name in names}, datasets)
        groupings |= dict.fromkeys(names, replace(grouping, data=data))
    return Indexed(list(map(with_places, formulas)), datasets, bound, groupings)


def _places_name(index: Index) -> str:
    """Return the name, such as [site, year], of the column that holds an index's places."""
    return f"[{', '.join(map(show, index))}]"


def _with_those_of_priors(
    formula: Expression, priors: Mapping[str, Expression]
) -> list[tuple[str, Index]]:
    """Return the uses of indices in a formula, and in the priors of its indexed parameters."""
    uses = uses_of_indices(formula)
    for name, _ in uses:  # grows with the levels of the hierarchy
        uses += [use for use in uses_of_indices(priors[name]) if use not in uses]
    return uses


def _refuse_bare_uses(indexed: Mapping[str, Index], formulas: Iterable[Expression]) -> None:
    """Refuse a parameter that has an index in one place and none in another."""
    for name in names_in(*(without(formula, [INDEX]) for formula in formulas)):
        if name in indexed:
            raise StudyError(
                f"'{stem(name)}' has one value for each group, yet also stands without an index. "
                f"Write {stem(name)}{_places_name(indexed[name])} everywhere, or use two names."
            )


def _linked(uses: Iterable[tuple[str, Index]]) -> list[tuple[list[str], list[Index]]]:
    """Return the parameters and indices that share groups, as in skill[home] - skill[away]."""
    sets: list[tuple[list[str], list[Index]]] = []
    for name, index in uses:
        joined = [(names, indices) for names, indices in sets if name in names or index in indices]
        names = [*(item for linked, _ in joined for item in linked), name]
        indices = [*(item for _, linked in joined for item in linked), index]
        sets = [pair for pair in sets if pair not in joined]
        sets.append((list(dict.fromkeys(names)), list(dict.fromkeys(indices))))
    return sets


def _keys(index: Index, data: Data) -> list[Array]:
    """Return the number or text that each row has, for each part of an index."""
    return [
        data.as_written(part.name)
        if isinstance(part, Column)
        else np.broadcast_to(evaluate(part, data), data.rows)
        for part in index
    ]


def _groups(keys: Sequence[list[Array]], name: str) -> tuple[tuple[Array, ...], list[Array]]:
    """From the keys of several tables' rows, return those of the groups and each row's place."""
    if len({tuple(part.dtype.kind == "U" for part in table) for table in keys}) > 1:
        raise StudyError(
            f"the indices of '{stem(name)}' do not match. Give each as many columns, and numbers "
            "or text alike."
        )
    columns = [np.concatenate(parts) for parts in zip(*keys, strict=True)]
    first, places = np.zeros(0, int), np.zeros(len(columns[0]), int)
    for column in columns:
        combined = places * len(column) + _ranks(column)
        _, first, places = np.unique(combined, return_index=True, return_inverse=True)
    ends = np.cumsum([len(table[0]) for table in keys])
    return tuple(column[first] for column in columns), np.split(places, ends[:-1])


def _ranks(column: Array) -> Array:
    """Return each key's place among the distinct ones, where the label S2 comes before S10."""
    distinct, places = np.unique(column, return_inverse=True)
    if column.dtype.kind != "U":
        return places
    keys = list(map(with_numbers_in_order, distinct.tolist()))
    return np.argsort(sorted(range(len(keys)), key=keys.__getitem__))[places]


def _labels(keys: Sequence[Array]) -> Array:
    """Return a label for each group: its key, or its keys joined by commas."""

    def tidy(key: Array) -> Array:
        is_whole = key.dtype.kind != "U" and ((key % 1 == 0) & (np.abs(key) < 2**53)).all()
        return key.astype(int) if is_whole else key

    if len(keys) == 1:
        return tidy(keys[0])
    texts = zip(*(tidy(key).astype(str).tolist() for key in keys), strict=True)
    return np.array([", ".join(parts) for parts in texts], dtype=str)


def _dimension(index: Index, taken: set[str]) -> str:
    """Return a name for the dimension of an index's groups, which no other dimension has."""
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
    """Return data with one row for each group, and the columns that these priors use."""
    count = grouping.data.rows
    columns = dict.fromkeys(grouping.indices, np.arange(count))
    for parameter, prior in priors.items():
        for name in (name for name in columns_in(prior) if name not in columns):
            data, places = next(
                (data, data.columns[index])
                for data in datasets
                for index in grouping.indices
                if name in data.columns and index in data.columns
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
