"""From a study's tables to the rows of each observed column, which all its models share."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from occamflow import limits
from occamflow.arrays import Array
from occamflow.errors import StudyError, listing, located
from occamflow.model.expression import Column, Expression, columns_in, show
from occamflow.model.noise.matrix import KnownMatrix
from occamflow.model.program import Data, evaluate
from occamflow.model.scope import table_of
from occamflow.model.settling import require_plain, settle
from occamflow.model.specification import Specification
from occamflow.study.binning import COUNT
from occamflow.study.columns import has_gap, read_columns, text_columns
from occamflow.study.data import place_of
from occamflow.study.numbers import count
from occamflow.study.reading import Cause, Reading
from occamflow.study.schema import DataSettings, table_key
from occamflow.study.tables.table import DataTable

_MOST_LABELS = 20  # that the account lists


class ChosenRows(NamedTuple):
    """The rows in use for one observed column, and the account of those that were left out."""

    data: Data
    reading: Reading
    labels: dict[str, str]  # each column's header


class ColumnsInUse(NamedTuple):
    """What a study's models need of its tables."""

    needed: Mapping[str, Collection[str]]  # for each observed column, those that go with it
    defined: Mapping[str, Expression]  # the observed columns that a formula gives
    formulas: Sequence[Expression]  # all that use a column


def columns_in_use(
    specifications: Sequence[Specification], sources: Mapping[str, DataSettings]
) -> ColumnsInUse:
    """Collect the columns that these models use, and refuse a table that none describes."""
    needed = _columns_needed(specifications, sources)
    formulas: list[Expression] = [*map(Column, needed)]
    defined: dict[str, Expression] = {}
    for specification in specifications:
        formulas += filter(columns_in, specification.formulas)
        defined |= specification.new_columns
    return ColumnsInUse(needed, defined, formulas)


def rows_in_use(
    columns: ColumnsInUse,
    tables: Mapping[str, DataTable],
    sources: Mapping[str, DataSettings],
    context: Data,
    constants: Mapping[str, float],
) -> dict[str, ChosenRows]:
    """Return the rows of each observed column, with all the columns that go with it.

    A row is left out if it has a gap in a column that any model uses in that statement, so that all
    models are compared on the same data.
    """
    needed, defined, formulas = columns

    def holds_text(column: str) -> bool:
        name, bare = table_of(column), column.rpartition(".")[2]
        with located(place_of(name, sources[name])):
            if not (is_text := tables[name].holds_text(bare)):
                tables[name].refuse_row_names(bare)
        return is_text

    as_text = text_columns(formulas, holds_text)
    _check_matrices(context, tables)
    chosen = {}
    for column, names in needed.items():
        name = table_of(column)
        table = _first_rows(tables[name], sources[name], constants, name)
        with located(place_of(name, sources[name])):
            whole = read_columns(
                table, (wanted for wanted in names if wanted not in defined), as_text
            )
            data, reading = _without_gaps(whole, table, context)
            for new in (new for new in defined if new in names):
                data = data.with_columns({new: _new_column(new, defined[new], data)})
        bare = {full_name: full_name.rpartition(".")[2] for full_name in data.columns}
        labels = {
            full_name: table.axis_label(cell) if cell in table.names else cell
            for full_name, cell in bare.items()
        }
        headers = [
            table.label(bare[full_name])
            for full_name in whole.columns
            if bare[full_name] in table.names
        ]
        notes = _outcomes(column, defined[column], data, labels) if column in defined else []
        reading = replace(reading, rows=data.rows, headers=headers, notes=notes)
        chosen[column] = ChosenRows(data, reading, labels)
    return chosen


def _outcomes(
    column: str, formula: Expression, data: Data, headers: Mapping[str, str]
) -> list[str]:
    """Say which labels an observed comparison counts as 0 and as 1, where there are more than two.

    A misspelt label, or one such as 'not tested', would otherwise pass unseen as an outcome.
    """
    values = data.columns[column]

    def counted(name: str, is_counted: Array) -> str:
        codes, counts = np.unique(data.columns[name][is_counted].astype(int), return_counts=True)
        texts = data.levels[name][codes]
        order = np.argsort(-counts, kind="stable")
        return (
            listing((f'"{texts[at]}" ({counts[at]:,})' for at in order), _MOST_LABELS) or "no row"
        )

    return [
        f"Of the labels in {headers[name]}, {column} is 0 for {counted(name, values == 0)}, and 1 "
        f"for {counted(name, values == 1)}."
        for name in columns_in(formula)
        if name in data.levels
        and len(np.unique(data.columns[name])) > 2
        and np.isin(values, (0, 1)).all()
    ]


def _columns_needed(
    specifications: Sequence[Specification], sources: Mapping[str, DataSettings]
) -> dict[str, dict[str, None]]:
    """Return, for each observed column, the columns that go with it, in order of first use."""
    needed: dict[str, dict[str, None]] = {}
    for specification in specifications:
        for statement in specification.described:
            needed.setdefault(statement.column, {}).update(
                dict.fromkeys(specification.columns_of(statement))
            )
    first = {table_of(column): names for column, names in reversed(needed.items())}
    for table in sources.keys() - first.keys():
        raise StudyError(
            f"{table_key(table)}: no statement describes this table. Use it or remove it."
        )
    # What is left stands only in summaries, as in a prior.
    for name in (name for specification in specifications for name in specification.columns):
        if not any(name in names for names in needed.values()):
            first[table_of(name)][name] = None
    return needed


def _check_matrices(context: Data, tables: Mapping[str, DataTable]) -> None:
    """Refuse a matrix whose size is that of no table."""
    sizes = [len(table.all_row_numbers) for table in tables.values()]
    for name, covariance in context.matrices.items():
        if len(covariance.matrix) not in sizes:
            raise StudyError(
                f"matrices.{name}: it has {len(covariance.matrix)} rows, but the data have "
                f"{' and '.join(map(str, sizes))}."
            )


def _first_rows(
    table: DataTable, settings: DataSettings, constants: Mapping[str, float], name: str
) -> DataTable:
    """Return the table cut to its `first` rows, if the study gives that key."""
    if settings.first is None:
        return table
    with located(f"{table_key(name)}.first"):
        first = count(settings.first, constants, limits.ROWS)
    reading = table.reading
    if reading.events is None:
        reading = reading.without(Cause.AFTER_FIRST, table.row_numbers[first:])
    return replace(table.at_rows(slice(first)), reading=reading)


def _without_gaps(whole: Data, table: DataTable, context: Data) -> tuple[Data, Reading]:
    """Drop the rows with gaps, and add the study's functions and the matrices
    that fit the table.
    """
    is_gap, size = has_gap(whole), len(table.all_row_numbers)
    if is_gap.all() and whole.rows:
        emptiest = max(whole.columns, key=lambda name: np.isnan(whole.columns[name]).sum())
        raise StudyError(f"every row lacks a value that a model uses, as in '{emptiest}'.")
    data = whole.at_rows(np.flatnonzero(~is_gap)) if is_gap.any() else whole
    matrices = {
        name: known for name, known in context.matrices.items() if len(known.matrix) == size
    }
    if matrices and data.rows < size:
        kept = np.searchsorted(table.all_row_numbers, table.row_numbers[~is_gap])
        matrices = {
            name: KnownMatrix(known.matrix[kept][:, kept]) for name, known in matrices.items()
        }
    reading = table.reading.without(Cause.GAP, table.row_numbers[is_gap])
    if reading.events is not None:
        reading = replace(reading, events=int(table.numbers(COUNT).sum()))
    return replace(data, matrices=matrices, functions=context.functions), reading


def _new_column(name: str, formula: Expression, data: Data) -> np.ndarray:
    """Return the values of a definition that is observed, and refuse any that is not finite."""
    settled = settle(formula, data)
    require_plain(settled)
    values = np.broadcast_to(np.ravel(evaluate(settled, data)), data.rows).astype(float)
    if not (is_finite := np.isfinite(values)).all():
        row = data.number_of(is_finite.argmin())
        raise StudyError(f"'{name}', which is {show(formula)}, has no finite value in row {row}.")
    return values
