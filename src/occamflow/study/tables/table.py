"""Columns of cells under their headers, read as numbers only when they are used."""

import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from occamflow import limits
from occamflow.arrays import Array
from occamflow.errors import StudyError, listing, located, suggestion
from occamflow.model.parser import canonical_name, loose_name
from occamflow.study.reading import Reading
from occamflow.study.schema import DataSettings
from occamflow.study.tables import cells
from occamflow.study.tables.dates import Dates
from occamflow.study.tables.frames import columns_of
from occamflow.study.tables.labels import Labels, labels_of
from occamflow.study.tables.runs import places_of, single_names

_LIMIT = re.compile(r"\s*(?:([<≤])|[>≥])=?(.*)")
_FIRST_CELLS = 1000  # that show what a column holds
_MOST_DISTINCT = 0.75  # of the cells, in a column of labels
_UNIT = re.compile(r"\s*(\(.*\)|\[.*\]|/.*)$")


def name_for(header: str, wanted: Collection[str]) -> str:
    """Return what formulas call a column: `Time (s)` is `Time` if wanted so, else `Time_s`."""
    bare = _UNIT.sub("", header)
    text = bare if loose_name(header) not in wanted and loose_name(bare) in wanted else header
    name = canonical_name(text.strip())
    return name if name.isidentifier() else re.sub(r"\W+", "_", name).strip("_")


@dataclass(frozen=True)
class DataTable:
    """A table of data, whose cells stay as they were read until a column is asked for.

    A fault in a column that no formula uses therefore does no harm.
    """

    headers: Sequence[str]
    columns: Mapping[int, Array]  # by place from 0. Those that the study cannot use may be absent
    row_numbers: Array  # as the user counts them
    decimal: str | None = "."  # None if nothing in the table tells
    names: Mapping[str, Sequence[int]] = field(default_factory=dict)  # the columns that each fits
    dates: Dates = field(default_factory=Dates)
    missing: Sequence[str] = ()  # the study's own codes for gaps
    reading: Reading = field(default_factory=Reading)
    label_places: Collection[int] = ()  # of the columns that may hold text
    earlier_rows: Array | None = None  # the row numbers before the study chose among them
    faults: Mapping[str, str] = field(default_factory=dict)  # of the files that a stack lacks
    _numbers: dict[int, Array] = field(default_factory=dict, init=False)  # each converted once

    def __post_init__(self) -> None:
        if len(self.row_numbers) > limits.ROWS:
            raise StudyError(f"a table may have at most {limits.ROWS:,} rows.")

    @classmethod
    def of(cls, data: Any, wanted: Collection[str] = ()) -> "DataTable":
        """Make a table from a dict of lists or arrays, a DataFrame, a Dataset or astropy Table."""
        has_runs = len(single_names(wanted)) < len(wanted)  # which may take any column
        headers, arrays = columns_of(
            data, lambda header: has_runs or loose_name(name_for(header, wanted)) in wanted
        )
        return cls(headers, dict(enumerate(arrays)), np.arange(1, len(arrays[0]) + 1))

    def described(self, settings: DataSettings, wanted: Collection[str]) -> "DataTable":
        """Return the table with the study's names, dates and codes for gaps.

        Only the wanted columns are kept, if it has any of them.
        """
        table = self.named(settings.columns, wanted)
        used = sorted(places_of(wanted, table.names)) or self.columns
        return replace(
            table,
            columns={place: self.columns[place] for place in used},
            dates=Dates(settings.dates, settings.date_format),
            missing=settings.missing or (),
        )

    def with_labels(self, wanted: Collection[str], terms: Collection[str] = ()) -> "DataTable":
        """Return the table with the `wanted` columns noted as ones that may hold text.

        Those among `terms` are noted only if they look like it, so that numbers keep their checks.
        """
        either = places_of(terms, self.names) & self.columns.keys()
        as_text = {place for place in either if self._is_mostly_text(place)}
        return replace(self, label_places=places_of(wanted, self.names) | as_text)

    def named(self, chosen: Mapping[str, Any], wanted: Collection[str]) -> "DataTable":
        """Return the table with the names that `columns` chooses, and others from the headers."""
        given: dict[str, Sequence[int]] = {}
        for name, choice in chosen.items():
            with located(f"columns.{name}"):
                given[name] = [self.find(choice)]
        names: dict[str, list[int]] = {}
        for index, header in enumerate(self.headers):
            if [index] not in given.values() and (name := name_for(header, wanted)):
                names.setdefault(name, []).append(index)
        return replace(
            self, names=dict(sorted((names | given).items(), key=lambda item: item[1][0]))
        )

    @cached_property
    def date_places(self) -> set[int]:
        """The columns that hold dates or times."""
        plain = (place for place, column in self.columns.items() if column.ndim == 1)
        return self.dates.columns_among({place: self._cells(place) for place in plain})

    @property
    def numeric_columns(self) -> dict[int, Array]:
        """The columns of plain numbers. The others' faults are reported when they are used."""
        by_place = {}
        for place in sorted({*self.columns} - self.date_places - {*self.label_places}):
            with suppress(StudyError):
                by_place[place] = self.numbers_at(place)
        return by_place

    @property
    def all_row_numbers(self) -> Array:
        """The numbers of the rows as read, before the study chose among them."""
        return self.row_numbers if self.earlier_rows is None else self.earlier_rows

    def at_rows(self, index: Array | slice) -> "DataTable":
        """Return the table with only these rows."""
        columns = {place: column[index] for place, column in self.columns.items()}
        rows = self.row_numbers[index]
        return replace(self, columns=columns, row_numbers=rows, earlier_rows=self.all_row_numbers)

    def label(self, name: str) -> str:
        """Return the column's header, or its name if it has none."""
        return self.headers[self.names[name][0]].strip() or name

    def axis_label(self, name: str) -> str:
        """Return the column's header, with what its numbers stand for if they are dates."""
        is_dated = self.dates.scale and self.names[name][0] in self.date_places
        return self.label(name) + (f" ({self.dates.scale})" if is_dated else "")

    def numbers(self, name: str) -> Array:
        """Return the column as finite floats, with NaN where a value is missing."""
        with located(f"column '{name}'"):
            return self.numbers_at(self._place(name))

    def labels(self, name: str) -> Labels:
        """Return the column as labels, which may be numbers or text."""
        with located(f"column '{name}'"):
            column = self._cells(self._place(name))
            return labels_of(column, {*map(cells.tidy, self.missing)}, self.decimal or ".")

    def holds_text(self, name: str) -> bool:
        """Return whether the column is plainly one of labels: they recur, and none is a number.

        A slip in a column of numbers, or a unit after each, must not make every value a label.
        """
        if self.names.get(name, [None])[0] not in self.label_places:
            return False
        values, levels = self.labels(name)
        if levels is None or any(map(cells.is_number, levels.tolist())):
            return False
        return len(levels) <= _MOST_DISTINCT * np.isfinite(values).sum()

    def refuse_row_names(self, name: str) -> None:
        """Refuse a term of a regression that only names the rows, as an ID does.

        Call this only if `holds_text` is false.
        """
        if self.names.get(name, [None])[0] not in self.label_places:
            return
        values, levels = self.labels(name)
        texts = [] if levels is None else levels.tolist()
        if any(cells.is_value(text) or cells.is_spoilt_number(text) for text in texts):
            return
        if any(text[0].isalpha() for text in texts):
            rows = np.isfinite(values).sum()
            raise StudyError(
                f"column '{name}': its labels {'never' if len(texts) == rows else 'seldom'} recur "
                f"({len(texts):,} in {rows:,} rows), so it names the rows and can predict nothing. "
                "Leave it out of the terms."
            )

    def limits(self, name: str) -> tuple[Array, Array]:
        """Return the column's numbers, and 'left' or 'right' for each cell like <0.05 or >100."""
        with located(f"column '{name}'"):
            place = self._place(name)
            column = self._cells(place)
            sides = np.full(len(column), "", "U5")
            if column.dtype.kind not in "OU":
                return self.numbers_at(place), sides
            column = column.astype(object)
            for row, cell in enumerate(column):
                if isinstance(cell, str) and (limit := _LIMIT.fullmatch(cell)):
                    column[row], sides[row] = limit[2], "left" if limit[1] else "right"
            return replace(self, columns={place: column}).numbers_at(place), sides

    def numbers_at(self, index: int) -> Array:
        """Return what `numbers` does, for the column at this place."""
        if index in self._numbers:
            return self._numbers[index]
        column = self._cells(index)
        if index in self.date_places:
            return self._numbers.setdefault(index, self.dates.numbers(column, self.row_numbers))
        values = column.astype(float) if column.dtype.kind in "fiub" else self._convert(column)
        for code in (code for code in map(cells.as_number, self.missing) if code is not None):
            values[np.isclose(values, code, rtol=1e-7, atol=0)] = np.nan  # as in single precision
        if np.isinf(values).any():
            row = self.row_numbers[np.isinf(values).argmax()]
            raise StudyError(f"row {row} is infinite. Write a finite number in its place.")
        return self._numbers.setdefault(index, values)

    def _is_mostly_text(self, index: int) -> bool:
        column = self.columns[index]
        if column.dtype.kind not in "OUS" or column.ndim != 1 or index in self.date_places:
            return False
        first = {cells.tidy(str(cell)) for cell in self._cells(index)[:_FIRST_CELLS]} - cells.GAPS
        return sum(map(cells.is_number, first)) < len(first) / 2

    def _place(self, name: str) -> int:
        """Return the place of the named column, which must be the only one with its header."""
        index, *twins = self.names[name]
        if twins:
            raise StudyError(
                f"columns {index + 1} and {twins[0] + 1} have the same header. Choose one, "
                f"as in columns: {{{name}: {index + 1}}}."
            )
        return index

    def _cells(self, index: int) -> Array:
        """Return a column's cells, with any text that is a code for a gap made empty."""
        column = self.columns[index]
        if column.ndim != 1:
            raise StudyError(f"'{self.headers[index]}' must be a plain list of numbers.")
        if not self.missing or column.dtype.kind not in "OU":
            return column
        codes = {*map(cells.tidy, self.missing)}
        return np.where([cells.tidy(cell) in codes for cell in column], "", column)

    def _convert(self, column: Array) -> Array:
        """Convert cells of text to floats, or raise StudyError at the first that is no number."""
        typed = [cell for cell in column if isinstance(cell, str)]
        decimal = self.decimal or cells.decimal_mark(typed)
        if decimal is None:
            self._refuse_doubtful_marks(column, ",." if cells.may_group_thousands(typed) else ",")
        decimal = decimal or "."
        # Cells that are numbers already take the table's own mark.
        texts = (
            cell if isinstance(cell, str) else str(cell).replace(".", decimal) for cell in column
        )
        numbers = [cells.to_number(cells.tidy(text), decimal) for text in texts]
        if None in numbers:
            index = numbers.index(None)
            is_mostly_numbers = np.isfinite(np.array(numbers, float)).sum() >= numbers.count(None)
            raise StudyError(
                f"row {self.row_numbers[index]} holds '{str(column[index])[:60]}', which is not a "
                f"number. {cells.cure(column[index], bool(is_mostly_numbers))}"
            )
        return np.array(numbers, dtype=float)

    def _refuse_doubtful_marks(self, column: Array, marks: str) -> None:
        """Refuse a number such as 1,234 when nothing tells what its mark means."""
        for cell, row in zip(column, self.row_numbers, strict=True):
            if isinstance(cell, str) and set(cell) & set(marks) and cells.is_number(cell):
                raise StudyError(
                    f"the mark in '{cell.strip()}' in row {row} could part decimals or thousands. "
                    "Add decimal: ',' or decimal: '.' beside 'file'."
                )

    def find(self, choice: Any) -> int:
        """Return the place of the column with this header, or with this position from 1."""
        if isinstance(choice, int) and not isinstance(choice, bool):
            if not 1 <= choice <= len(self.headers):
                raise StudyError(
                    f"there is no column {choice}: positions run from 1 to {len(self.headers)}. "
                    'Put quotes round a header that is a number, as in "2020".'
                )
            return choice - 1
        text = canonical_name(str(choice)).strip()
        headers = [canonical_name(header) for header in self.headers]
        for spelling in (str.strip, str.casefold, loose_name):
            matches = [
                place for place, header in enumerate(headers) if spelling(header) == spelling(text)
            ]
            if len(matches) > 1:
                raise StudyError(f"several columns are headed '{text}'. Give a position instead.")
            if matches:
                return matches[0]
        raise StudyError(
            f"no column is headed '{text}'.{suggestion(text, self.headers)} The headers are "
            f"{listing(filter(None, self.headers)) or 'missing: give a position instead'}."
        )
