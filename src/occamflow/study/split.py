"""The `by` key: a study's tables, split into the rows of each value of some columns."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from occamflow.arrays import Array
from occamflow.errors import StudyError, listing, located, suggestion
from occamflow.model.parser import loose_name
from occamflow.model.scope import Scope
from occamflow.study.codes import codes_in
from occamflow.study.data import Context, TableRecipe, chosen_rows, finished_table, where_data
from occamflow.study.reading import Cause
from occamflow.study.schema import BySettings
from occamflow.study.tables.stack import FILE
from occamflow.study.tables.table import DataTable, name_for

Label = str | int | float

_FIRST_TRIED, _OTHERS_TRIED = 20, 80  # of the groups, to find one that can be shown


@dataclass(frozen=True, eq=False)
class Split:
    """A study's tables, with the rows that belong to each group.

    A table that lacks the columns of `by` goes whole with every group, as a calibration would.
    """

    dimension: str
    columns: Sequence[str]
    sources: Mapping[str, TableRecipe]  # by table
    tables: Mapping[str, DataTable]
    rows: Mapping[str, Mapping[Label, Array]]  # of each group, in the tables that are split
    faults: Mapping[Label, str]  # of the groups whose rows could not be told
    context: Context

    @cached_property
    def labels(self) -> Array:
        """The groups' labels: numbers in order, or else texts in the order of appearance."""
        distinct = dict.fromkeys(
            label for groups in (*self.rows.values(), self.faults) for label in groups
        )
        labels = np.array(list(distinct))
        return labels if labels.dtype.kind == "U" else np.sort(labels)

    @cached_property
    def sizes(self) -> Array:
        """The number of rows in each group, over all the tables that are split."""
        tables = self.rows.values()
        labels = self.labels.tolist()
        return np.array([sum(len(rows.get(label, ())) for rows in tables) for label in labels])

    def tables_of(self, label: Label) -> dict[str, DataTable]:
        """Return the tables that a study of this group's rows alone would have."""
        if label in self.faults:
            raise StudyError(self.faults[label])
        tables = dict(self.tables)
        for name, rows in self.rows.items():
            source = self.sources[name]
            if label not in rows:
                raise StudyError(f"{source.key}: it has no rows for this {self.dimension}.")
            part = tables[name].at_rows(rows[label])
            tables[name] = finished_table(part, source, self.context, self._codes[name])
        return tables

    def candidates(self, wanted: str | None) -> Iterator[Label]:
        """Yield the groups to try as the one shown in full: that wanted, or else a spread."""
        labels = self.labels.tolist()
        if wanted is None:
            spread = np.linspace(0, len(labels) - 1, _OTHERS_TRIED).astype(int)
            yield from dict.fromkeys([*labels[:_FIRST_TRIED], *(labels[at] for at in spread)])
        elif matches := [label for label in labels if wanted in (str(label), f"{label}.0")]:
            yield matches[0]
        else:
            raise StudyError(f"by.show: {self._lacking(wanted)}")

    def groups_in(self, other: DataTable) -> dict[Label, Array] | None:
        """Return the rows of another table that name each group, or None if no column does."""
        headers = [_column_among(other, self._spellings(column)) for column in self.columns]
        if joined := not all(headers) and _column_among(other, [self.dimension]):
            headers = [joined]
        if not any(headers):
            return None
        if not all(headers):
            raise StudyError(f"to name a group, give values for all of {listing(self.columns)}.")
        other = replace(
            other, names={header: [other.find(header)] for header in filter(None, headers)}
        )
        known = {
            spelling: label for label in self.labels.tolist() for spelling in (label, str(label))
        }
        cells = (other.columns[place].tolist() for (place,) in other.names.values())
        labels = []
        for key, *typed in zip(_keys(other, list(other.names)), *cells, strict=True):
            if key is None:
                raise StudyError(f"give {listing(self.columns)} a value in every row.")
            # As typed comes first: among labels of text, '01' is not '1'.
            text = ", ".join(str(cell).strip() for cell in typed)
            if not (
                matches := [
                    known[spelling] for spelling in (text, key, str(key)) if spelling in known
                ]
            ):
                raise StudyError(self._lacking(text))
            labels.append(matches[0])
        return _rows_of(np.array(labels, dtype=object))

    def _spellings(self, column: str) -> list[str]:
        """Return a column's name, and its full name and header in each table that is split."""
        spellings = [column]
        for name in self.rows:
            table = self.tables[name]
            if known := Scope(table.names.keys()).column(column):
                spellings += [f"{name}.{known}", table.label(known)]
        return spellings

    def _lacking(self, wanted: str) -> str:
        """Return the message for a group that does not exist."""
        texts = list(map(str, self.labels.tolist()))
        return (
            f"no {self.dimension} is '{wanted}'.{suggestion(wanted, texts)} They are "
            f"{listing(texts)}."
        )

    @cached_property
    def _codes(self) -> dict[str, dict[int, list[float]]]:
        """The codes for gaps in each split table.

        They are sought among all the rows, since a code may fill the rows of one group.
        """
        return {name: codes_in(self.tables[name]) for name in self.rows}


def split_tables(
    by: BySettings,
    tables: Mapping[str, DataTable],
    sources: Mapping[str, TableRecipe],
    context: Context,
) -> Split:
    """Divide the tables among the groups. Give them as read, before `where` and `bin`."""
    columns = by.column
    kept: dict[str, DataTable] = {}
    rows: dict[str, dict[Label, Array]] = {}
    faults: dict[Label, str] = {}
    for name, table in tables.items():
        scope, source = Scope(table.names.keys()), sources[name]
        with located("by"):
            names = [match for column in columns if (match := scope.column(column))]
        if len(names) < len(columns):
            kept[name] = finished_table(chosen_rows(table, source, context), source, context)
            continue
        with located(source.place):
            keys = _keys(table, names)
        is_lost = pd.isna(keys)
        reading = table.reading.without(Cause.GAP, table.row_numbers[is_lost])
        table, keys = replace(table, reading=reading).at_rows(~is_lost), keys[~is_lost]
        unread = _unreadable(table, keys, source, context)
        faults |= unread
        faults |= {file: f"{source.key}: {fault}" for file, fault in table.faults.items()}
        kept[name] = chosen_rows(table.at_rows(~pd.Index(keys).isin(unread)), source, context)
        rows[name] = _rows_of(keys[table.row_numbers.searchsorted(kept[name].row_numbers)])

    if not rows:
        known = [name for table in tables.values() for name in table.names]
        lacking = next(
            (column for column in columns if not Scope(known).column(column)), columns[0]
        )
        cure = "Stack files to get it, as in data: plate/*.csv. " if lacking == FILE else ""
        raise StudyError(
            f"by: '{lacking}' is not a column of the data.{suggestion(lacking, known)} {cure}"
            f"The columns are {listing(known)}."
        )
    if len({isinstance(label, str) for groups in rows.values() for label in groups}) != 1:
        raise StudyError(
            f"by: {listing(columns)} must have values, and be numbers or text in all tables alike."
        )
    return Split(by.dimension, columns, sources, kept, rows, faults, context)


def _column_among(table: DataTable, spellings: Sequence[str]) -> str | None:
    """Return the header that has one of these spellings, with or without a unit."""
    wanted = set(map(loose_name, spellings))
    return next(
        (header for header in table.headers if loose_name(name_for(header, wanted)) in wanted), None
    )


def _keys(table: DataTable, names: Sequence[str]) -> Array:
    """Return each row's label, or None at a gap. The labels of several columns are joined."""
    parts = []
    for name in names:
        values, levels = table.labels(name)
        is_known = ~np.isnan(values)
        known = values[is_known]
        if levels is not None:
            known = levels[known.astype(int)]
        elif (known % 1 == 0).all():
            known = known.astype(int)
        parts.append(np.full(len(values), None))
        parts[-1][is_known] = known.tolist()
    if not parts[1:]:
        return parts[0]
    joined = (None if None in row else ", ".join(map(str, row)) for row in zip(*parts, strict=True))
    return np.array(list(joined), dtype=object)


def _rows_of(keys: Array) -> dict[Label, Array]:
    """Return the indices of the rows that have each label."""
    codes, labels = pd.factorize(keys)
    rows = np.split(codes.argsort(kind="stable"), np.bincount(codes).cumsum())
    return dict(zip(labels.tolist(), rows, strict=False))


def _unreadable(
    table: DataTable, keys: Array, source: TableRecipe, context: Context
) -> dict[Label, str]:
    """Return the fault of each group with a cell that `where` needs and cannot read.

    Such a group fails by itself, and must not stop the others.
    """

    def fault(rows_table: DataTable) -> str | None:
        try:
            where_data(rows_table, source, context)
        except StudyError as error:
            return str(error)
        return None

    if not source.settings.where or not fault(table):
        return {}
    messages = {label: fault(table.at_rows(rows)) for label, rows in _rows_of(keys).items()}
    # If all are at fault, so is the formula.
    return (
        {}
        if all(messages.values())
        else {label: message for label, message in messages.items() if message}
    )
