"""Columns of cells under their headers, read as numbers only when they are used."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from occamflow import limits
from occamflow.arrays import Array
from occamflow.errors import StudyError, listing, located, suggestion
from occamflow.model.parser import canonical_name
from occamflow.model.scope import loose_name
from occamflow.study.tables import cells
from occamflow.study.tables.dates import Dates, holds_dates

_UNIT = re.compile(r"\s*(\(.*\)|\[.*\]|/.*)$")


def name_for(header: str, wanted: Collection[str]) -> str:
    """What formulas call a column: `Time (s)` is `Time` if they ask for that, else `Time_s`."""
    bare = _UNIT.sub("", header)
    text = bare if loose_name(header) not in wanted and loose_name(bare) in wanted else header
    name = canonical_name(text.strip())
    return name if name.isidentifier() else re.sub(r"\W+", "_", name).strip("_")


@dataclass(frozen=True)
class Table:
    headers: Sequence[str]
    columns: Sequence[Array]
    row_numbers: Array  # as the user counts them
    decimal: str | None = "."  # None if nothing in the table tells
    names: Mapping[str, Sequence[int]] = field(default_factory=dict)  # the columns that each fits
    dates: Dates = field(default_factory=Dates)
    earlier_gaps: int = 0  # events that had no value, and so are in no bin

    def __post_init__(self) -> None:
        if len(self.row_numbers) > limits.ROWS:
            raise StudyError(f"a table may have at most {limits.ROWS:,} rows.")

    @classmethod
    def of(cls, columns: Any) -> "Table":
        """From a dict of lists or arrays, a DataFrame or a Dataset."""
        if hasattr(columns, "data_vars"):
            columns = {name: part for name, part in columns.variables.items() if part.ndim}
        elif hasattr(columns, "reset_index") and hasattr(columns, "columns"):
            is_named = columns.index.name is not None and columns.index.name not in columns
            columns = columns.reset_index() if is_named else columns
        if not hasattr(columns, "items"):
            raise StudyError("give a DataFrame, a Dataset or a dict of arrays.")
        headers, arrays = [], []
        for header, column in columns.items():
            headers.append(str(header))
            arrays.append(_as_array(str(header), column))
        if len({len(array) for array in arrays}) != 1:
            lengths = (
                f"{name} has {len(array)}" for name, array in zip(headers, arrays, strict=True)
            )
            raise StudyError(f"give columns of one length; {listing(lengths) or 'there are none'}.")
        return cls(headers, arrays, np.arange(1, len(arrays[0]) + 1))

    def named(self, chosen: Mapping[str, Any], wanted: Collection[str]) -> "Table":
        """With the names that `columns` chooses, and the others' taken from their headers."""
        own: dict[str, Sequence[int]] = {}
        for name, choice in chosen.items():
            with located(f"columns.{name}"):
                own[name] = [self._find(choice)]
        names: dict[str, list[int]] = {}
        for index, header in enumerate(self.headers):
            if [index] not in own.values() and (name := name_for(header, wanted)):
                names.setdefault(name, []).append(index)
        return replace(self, names=names | own)

    def first(self, count: int) -> "Table":
        columns = [column[:count] for column in self.columns]
        return replace(self, columns=columns, row_numbers=self.row_numbers[:count])

    def label(self, name: str) -> str:
        return self.headers[self.names[name][0]].strip() or name

    def numbers(self, name: str) -> Array:
        """The column as finite floats, with NaN where a value is missing."""
        index, *twins = self.names[name]
        with located(f"column '{name}'"):
            if twins:
                raise StudyError(
                    f"columns {index + 1} and {twins[0] + 1} have the same header. Choose one, "
                    f"as in columns: {{{name}: {index + 1}}}."
                )
            return self.numbers_at(index)

    def numbers_at(self, index: int) -> Array:
        column = self.columns[index]
        if holds_dates(column):
            return self.dates.numbers(column, self.row_numbers)
        values = column.astype(float) if column.dtype.kind in "fiub" else self._convert(column)
        if np.isinf(values).any():
            row = self.row_numbers[np.isinf(values).argmax()]
            raise StudyError(f"row {row} is infinite. Correct it, or leave the cell empty.")
        return values

    def _convert(self, column: Array) -> Array:
        if column.dtype.kind in "mM":
            raise StudyError("it holds spans of time. Give them as numbers, such as seconds.")
        typed = [cell for cell in column if isinstance(cell, str)]
        decimal = self.decimal or cells.decimal_mark(typed)
        if decimal is None:
            self._refuse_doubtful_marks(column, ",." if cells.may_group_thousands(typed) else ",")
        decimal = decimal or "."
        # Cells that are numbers already take the table's own mark.
        texts = [c if isinstance(c, str) else str(c).replace(".", decimal) for c in column]
        if (values := cells.plain_numbers(texts, decimal)) is not None:
            return values
        numbers = [cells.to_number(cells.tidy(text), decimal) for text in texts]
        if None in numbers:
            index = numbers.index(None)
            raise cells.not_a_number(column[index], self.row_numbers[index])
        return np.array(numbers, dtype=float)

    def _refuse_doubtful_marks(self, column: Array, marks: str) -> None:
        for cell, row in zip(column, self.row_numbers, strict=True):
            if isinstance(cell, str) and set(cell) & set(marks) and cells.is_number(cell):
                raise StudyError(
                    f"the mark in '{cell.strip()}' in row {row} could part decimals or thousands. "
                    "Add decimal: ',' or decimal: '.' beside 'file'."
                )

    def _find(self, choice: Any) -> int:
        if isinstance(choice, int) and not isinstance(choice, bool):
            if not 1 <= choice <= len(self.columns):
                raise StudyError(
                    f"there is no column {choice}: positions run from 1 to {len(self.columns)}. "
                    'Put quotes round a header that is a number, as in "2020".'
                )
            return choice - 1
        text = canonical_name(str(choice)).strip()
        headers = [canonical_name(header) for header in self.headers]
        for spelling in (str.strip, str.casefold, loose_name):
            found = [i for i, header in enumerate(headers) if spelling(header) == spelling(text)]
            if len(found) > 1:
                raise StudyError(f"several columns are headed '{text}'. Give a position instead.")
            if found:
                return found[0]
        raise StudyError(
            f"no column is headed '{text}'.{suggestion(text, self.headers)} The headers are "
            f"{listing(filter(None, self.headers)) or 'missing: give a position instead'}."
        )


def _as_array(header: str, column: Any) -> Array:
    if isinstance(column, np.ma.MaskedArray):
        column = np.ma.filled(column.astype(float), np.nan)
    try:
        array = np.atleast_1d(column)
    except ValueError:
        array = np.empty((0, 0))
    if array.ndim != 1:
        raise StudyError(f"'{header}' must be a plain list of numbers.")
    return array
