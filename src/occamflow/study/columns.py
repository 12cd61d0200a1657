"""A table's cells as the formulas need them: numbers, labels, or values that may be limits."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from occamflow.arrays import Array
from occamflow.model.expression import (
    BY,
    INDEX,
    REGRESSIONS,
    Column,
    Expression,
    calls_in,
    compares_with_text,
    walk,
)
from occamflow.model.program import Data
from occamflow.model.scope import ROW
from occamflow.model.specification import MARKS
from occamflow.study.tables.table import DataTable


def text_columns(
    formulas: Sequence[Expression], holds_text: Callable[[str], bool] = lambda _: False
) -> set[str]:
    """Return the columns that are only compared with text or name groups, so need not be numbers.

    A term of a regression may be either, so `holds_text` is asked.
    """
    uses = [node.name for node in walk(*formulas) if isinstance(node, Column)]
    as_labels = [
        part.name
        for node in calls_in(*formulas)
        if node.function in (INDEX, BY) or compares_with_text(node)
        for part in node.arguments
        if isinstance(part, Column)
    ]
    terms = [
        part.name
        for node in calls_in(*formulas)
        if node.function in REGRESSIONS
        for part in node.arguments
        if isinstance(part, Column)
    ]
    text_terms = set(filter(holds_text, dict.fromkeys(terms)))
    as_labels += [name for name in terms if name in text_terms]
    return {name for name in set(as_labels) if as_labels.count(name) == uses.count(name)}


def read_columns(table: DataTable, names: Iterable[str], as_text: set[str]) -> Data:
    """Return all the table's rows of these columns, by their full names, with NaN at each gap."""
    columns: dict[str, Array] = {}
    levels: dict[str, Array] = {}
    names = list(names)
    for name in names:
        bare = name.rpartition(".")[2]
        if name + MARKS["left"] in names:
            columns[name], sides = table.limits(bare)
            columns |= {name + mark: 1.0 * (sides == side) for side, mark in MARKS.items()}
        elif bare == ROW and ROW not in table.names:
            columns[name] = table.row_numbers.astype(float)
        elif name in as_text:
            columns[name], texts = table.labels(bare)
            levels |= {} if texts is None else {name: texts}
        elif not name.endswith(tuple(MARKS.values())):
            columns[name] = table.numbers(bare)
    # A defined column has no cells of its own to be marked.
    blank = np.zeros(len(table.row_numbers))
    columns = {name: columns.get(name, blank) for name in names}
    return Data(len(blank), columns, row_numbers=table.row_numbers, levels=levels)


def has_gap(data: Data) -> Array:
    """Return, for each row, whether any column lacks a value."""
    return np.logical_or.reduce([np.zeros(data.rows, bool), *map(np.isnan, data.columns.values())])
