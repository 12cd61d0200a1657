"""The `wide` key, which turns a row for each measurement into a row for each subject."""

from dataclasses import replace

import numpy as np
import pandas as pd

from occamflow.arrays import Array
from occamflow.errors import StudyError, listing, suggestion
from occamflow.model.expression import Column, Label, call
from occamflow.model.parser import plain_text
from occamflow.model.program import Data, evaluate
from occamflow.model.scope import Scope
from occamflow.model.settling import settle
from occamflow.study.columns import has_gap, read_columns
from occamflow.study.reading import Cause
from occamflow.study.schema import Widening
from occamflow.study.tables.table import DataTable


def widened(table: DataTable, settings: Widening) -> DataTable:
    """Return the table with a row for each subject, and a column for each label of `into`.

    A subject's row takes the number of its first row. Other columns are kept if their cells agree
    within every subject.
    """
    if table.names.keys() >= settings.into.keys() and settings.by not in table.names:
        return table  # data given in Python may be wide already
    for name in settings.into.keys() & table.names.keys():
        raise StudyError(f"'{name}' is already a column. Choose another name under 'into'.")
    subject, by, value = (_column(table, key) for key in (settings.id, settings.by, settings.value))
    data = read_columns(table, [subject, by], {subject, by})
    is_gap = has_gap(data)
    has_label = {name: _has(label, by, data) & ~is_gap for name, label in settings.into.items()}
    is_used = np.logical_or.reduce(list(has_label.values()))
    rows = np.flatnonzero(is_used)
    subjects = np.full(data.rows, -1)
    subjects[rows] = pd.factorize(data.columns[subject][rows])[0]
    first_rows = rows[np.unique(subjects[rows], return_index=True)[1]]

    columns = {
        place: cells[first_rows]
        for place, cells in table.columns.items()
        if cells.ndim == 1 and _agree(cells, rows, first_rows[subjects[rows]])
    }
    lost = table.columns.keys() - columns.keys()
    names = {name: places for name, places in table.names.items() if lost.isdisjoint(places)}
    headers = list(table.headers)
    for name, is_labelled in has_label.items():
        _refuse_repeats(data.at_rows(np.flatnonzero(is_labelled)), subject, by, settings.into[name])
        names[name] = [len(headers)]
        columns[len(headers)] = cells = np.full(len(first_rows), np.nan)
        cells[subjects[is_labelled]] = table.numbers(value)[is_labelled]
        headers.append(f"{table.label(value)} ({table.label(by)} = {settings.into[name]})")
    reading = table.reading.without(Cause.GAP, table.row_numbers[is_gap])
    return replace(
        table,
        headers=headers,
        columns=columns,
        names=names,
        row_numbers=table.row_numbers[first_rows],
        earlier_rows=None,
        reading=reading.without(Cause.UNLISTED, table.row_numbers[~is_used & ~is_gap]),
    )


def _column(table: DataTable, name: str) -> str:
    if column := Scope(table.names.keys()).column(name):
        return column
    raise StudyError(
        f"'{name}' is not a column.{suggestion(name, table.names)} "
        f"The columns are {listing(table.names)}."
    )


def _has(label: str, column: str, data: Data) -> Array:
    """Return which rows have this label, compared as a formula would compare it."""
    holds = evaluate(settle(call("==", Column(column), Label(plain_text(label))), data), data) != 0
    if not holds.any():
        raise StudyError(f"'{column}' is never {label}. Check the labels under 'into'.")
    return holds


def _agree(cells: Array, rows: Array, others: Array) -> bool:
    """Return whether the cells at `rows` equal those at `others`, counting gaps as equal."""
    codes = pd.factorize(cells)[0]
    return bool((codes[rows] == codes[others]).all())


def _refuse_repeats(data: Data, subject: str, by: str, label: str) -> None:
    """Refuse a subject that has two rows with this label."""
    subjects = data.columns[subject]
    if (is_repeat := pd.Index(subjects).duplicated()).any():
        first, second = data.number_of(np.flatnonzero(subjects == subjects[is_repeat][0])[:2])
        raise StudyError(
            f"rows {first} and {second} have the same {subject}, and both have {by} = {label}. "
            "Keep one with 'where', or give each its own id."
        )
