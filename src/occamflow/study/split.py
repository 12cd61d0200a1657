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
from occamflow.study.data import Context, Source, chosen_rows, finished_table, where_data
from occamflow.study.reading import Cause
from occamflow.study.schema import BySettings
from occamflow.study.tables.stack import FILE
from occamflow.study.tables.table import Table, name_for

Label = str | int | float

_FIRST_TRIED, _OTHERS_TRIED = 20, 80  # of the groups, to find one that can be shown


@dataclass(frozen=True, eq=False)
class Split:
    """A table that lacks the columns goes whole with every group, as a calibration would."""

    dimension: str
    columns: Sequence[str]
    sources: Mapping[str, Source]  # by table
    tables: Mapping[str, Table]
    rows: Mapping[str, Mapping[Label, Array]]  # of each group, in the tables that are split
    faults: Mapping[Label, str]  # of the groups whose rows could not be told
    context: Context

    @cached_property
    def labels(self) -> Array:
        """Numbers in order, or else texts in the order in which they come."""
        found = dict.fromkeys(label for own in (*self.rows.values(), self.faults) for label in own)
        labels = np.array(list(found))
        return labels if labels.dtype.kind == "U" else np.sort(labels)

    @cached_property
    def sizes(self) -> Array:
        """The rows of each group."""
        each = self.rows.values()
        return np.array([sum(len(own.get(at, ())) for own in each) for at in self.labels.tolist()])

    def tables_of(self, label: Label) -> dict[str, Table]:
        """As a study of these rows alone would have them."""
        if label in self.faults:
            raise StudyError(self.faults[label])
        tables = dict(self.tables)
        for name, rows in self.rows.items():
            source = self.sources[name]
            if label not in rows:
                raise StudyError(f"{source.key}: it has no rows for this {self.dimension}.")
            own = tables[name].at_rows(rows[label])
            tables[name] = finished_table(own, source, self.context, self._codes[name])
        return tables

    def candidates(self, wanted: str | None) -> Iterator[Label]:
        """The groups to try as the one that is shown in full: that wanted, or else a spread."""
        labels = self.labels.tolist()
        if wanted is None:
            spread = np.linspace(0, len(labels) - 1, _OTHERS_TRIED).astype(int)
            yield from dict.fromkeys([*labels[:_FIRST_TRIED], *(labels[at] for at in spread)])
        elif found := [own for own in labels if wanted in (str(own), f"{own}.0")]:
            yield found[0]
        else:
            raise StudyError(f"by.show: {self._lacking(wanted)}")

    def groups_in(self, other: Table) -> dict[Label, Array] | None:
        """The rows of another table that name each group. None if it has no column that does."""
        found = [_column_among(other, self._spellings(own)) for own in self.columns]
        if joined := not all(found) and _column_among(other, [self.dimension]):
            found = [joined]
        if not any(found):
            return None
        if not all(found):
            raise StudyError(f"to name a group, give values for all of {listing(self.columns)}.")
        other = replace(other, names={own: [other.find(own)] for own in filter(None, found)})
        known = {own: label for label in self.labels.tolist() for own in (label, str(label))}
        cells = (other.columns[place].tolist() for (place,) in other.names.values())
        labels = []
        for key, *typed in zip(_keys(other, list(other.names)), *cells, strict=True):
            if key is None:
                raise StudyError(f"give {listing(self.columns)} a value in every row.")
            # As typed comes first: among labels of text, '01' is not '1'.
            text = ", ".join(str(cell).strip() for cell in typed)
            if not (matches := [known[own] for own in (text, key, str(key)) if own in known]):
                raise StudyError(self._lacking(text))
            labels.append(matches[0])
        return _rows_of(np.array(labels, dtype=object))

    def _spellings(self, column: str) -> list[str]:
        """Its name, and for each table that is split, its full name and its header."""
        found = [column]
        for name in self.rows:
            table = self.tables[name]
            if own := Scope(table.names.keys()).column(column):
                found += [f"{name}.{own}", table.label(own)]
        return found

    def _lacking(self, wanted: str) -> str:
        texts = list(map(str, self.labels.tolist()))
        return (
            f"no {self.dimension} is '{wanted}'.{suggestion(wanted, texts)} They are "
            f"{listing(texts)}."
        )

    @cached_property
    def _codes(self) -> dict[str, dict[int, list[float]]]:
        """A code for a gap stands out among all the rows, even if it fills those of one group."""
        return {name: codes_in(self.tables[name]) for name in self.rows}


def split_tables(
    by: BySettings,
    tables: Mapping[str, Table],
    sources: Mapping[str, Source],
    context: Context,
) -> Split:
    """`tables` are as they were read, before `where` and `bin`."""
    columns = by.column
    kept: dict[str, Table] = {}
    rows: dict[str, dict[Label, Array]] = {}
    faults: dict[Label, str] = {}
    for name, table in tables.items():
        scope, source = Scope(table.names.keys()), sources[name]
        with located("by"):
            names = [found for own in columns if (found := scope.column(own))]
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
        lacking = next((own for own in columns if not Scope(known).column(own)), columns[0])
        cure = "Stack files to get it, as in data: plate/*.csv. " * (lacking == FILE)
        raise StudyError(
            f"by: '{lacking}' is not a column of the data.{suggestion(lacking, known)} {cure}"
            f"The columns are {listing(known)}."
        )
    if len({isinstance(label, str) for own in rows.values() for label in own}) != 1:
        raise StudyError(
            f"by: {listing(columns)} must have values, and be numbers or text in all tables alike."
        )
    return Split(by.dimension, columns, sources, kept, rows, faults, context)


def _column_among(table: Table, spellings: Sequence[str]) -> str | None:
    """The header that is one of these, with or without a unit."""
    wanted = set(map(loose_name, spellings))
    return next((own for own in table.headers if loose_name(name_for(own, wanted)) in wanted), None)


def _keys(table: Table, names: Sequence[str]) -> Array:
    """Each row's label, or None where it has a gap. Those of several columns are joined."""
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
    joined = (None if None in own else ", ".join(map(str, own)) for own in zip(*parts, strict=True))
    return np.array(list(joined), dtype=object)


def _rows_of(keys: Array) -> dict[Label, Array]:
    codes, labels = pd.factorize(keys)
    rows = np.split(codes.argsort(kind="stable"), np.bincount(codes).cumsum())
    return dict(zip(labels.tolist(), rows, strict=False))


def _unreadable(table: Table, keys: Array, source: Source, context: Context) -> dict[Label, str]:
    """The groups with a cell that `where` needs and cannot read, which must not stop the others."""

    def fault(own: Table) -> str | None:
        try:
            where_data(own, source, context)
        except StudyError as error:
            return str(error)
        return None

    if not source.settings.where or not fault(table):
        return {}
    found = {label: fault(table.at_rows(rows)) for label, rows in _rows_of(keys).items()}
    # If all are at fault, so is the formula.
    return {} if all(found.values()) else {label: own for label, own in found.items() if own}
