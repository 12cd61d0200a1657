"""What a table holds, and which keys it needs, found with no study to go by."""

import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from occamflow.arrays import Array
from occamflow.errors import StudyError, listing, located
from occamflow.model.parser import loose_name
from occamflow.study.codes import codes_in, written
from occamflow.study.schema import DataSettings
from occamflow.study.tables import cells
from occamflow.study.tables.dates import Dates
from occamflow.study.tables.labels import Labels, labels_of
from occamflow.study.tables.read import read_table
from occamflow.study.tables.table import DataTable, name_for

_DAYS_FOR_YEARS = 1000  # a longer span of dates is given in years
_SHORT_ORDERS = (("%d", "%m", "%y"), ("%m", "%d", "%y"))  # pandas guesses no two-digit year


@dataclass(frozen=True, eq=False)
class ColumnProfile:
    """One column's values, what kind they are, and what is in doubt about them."""

    position: int  # from 1
    name: str  # empty if it has no header
    header: str
    values: Array  # NaN at a gap. For text, each cell's place among `levels`
    is_date: bool = False
    keys: dict[str, Any] = field(default_factory=dict)  # what `data` needs in order to read it
    doubt: str = ""  # why those keys are a guess
    levels: Array | None = None
    has_limits: bool = False  # cells such as >100
    fault: str = ""  # why cells that are mostly numbers cannot be read as plain ones

    @property
    def title(self) -> str:
        """What messages and titles call the column."""
        return self.header or self.name or f"column {self.position}"

    @property
    def is_text(self) -> bool:
        return self.levels is not None

    @property
    def is_numeric(self) -> bool:
        return not (self.is_text or self.has_limits)

    @property
    def known(self) -> Array:
        """The values that are not gaps."""
        return self.values[np.isfinite(self.values)]

    @property
    def distinct(self) -> Array:
        return np.unique(self.known)

    def label(self, value: float) -> str | float:
        """Return one of the values as the table writes it."""
        return float(value) if self.levels is None else str(self.levels[int(value)])


@dataclass
class TableProfile:
    """A table's columns, the keys that `data` needs to read it, and doubts about those keys."""

    table: DataTable
    keys: dict[str, Any]
    doubts: list[str]
    columns: list[ColumnProfile] = field(default_factory=list)  # all that are not empty

    @property
    def names(self) -> list[str]:
        """The names of all the columns, usable or not."""
        return [name_for(header, ()) for header in self.table.headers]

    @property
    def numeric(self) -> list[ColumnProfile]:
        return [column for column in self.columns if column.is_numeric]

    @property
    def faults(self) -> list[str]:
        return [column.fault for column in self.columns if column.fault]

    def find(self, choice: str) -> ColumnProfile:
        """Return the column with this header, with or without its unit, or at this position."""
        wanted = {loose_name(choice)} - {""}
        headers = [header.strip() for header in self.table.headers]
        bare = [header for header in headers if loose_name(name_for(header, wanted)) in wanted]
        if choice.isdecimal() and choice not in headers:
            place = self.table.find(int(choice))
        else:
            place = self.table.find(bare[0] if len(bare) == 1 and choice not in headers else choice)
        for column in self.columns:
            if column.position == place + 1:
                return column
        raise StudyError(f"the column '{choice}' is empty.")


def profile_table(path: Path) -> TableProfile:
    """Read a table and work out what each column holds.

    A last row that may be a total, and numbers that look like codes for gaps, are settled by a
    guess, which is noted as a doubt.
    """
    keys: dict[str, Any] = {}
    doubts = []
    try:
        table = _read(path, keys)
    except StudyError as doubt:
        keys, doubts = {"skip_footer": 1}, [str(doubt)]
        try:
            table = _read(path, keys)
        except StudyError:
            raise doubt from None
    if codes := sorted(
        {written(code) for column_codes in codes_in(table).values() for code in column_codes}
    ):
        keys["missing"], table = codes, replace(table, missing=codes)
        doubts.append(f"{listing(codes)} seems to be a code for gaps.")
    profile = TableProfile(table, keys, doubts)
    for index, name in enumerate(profile.names):
        column = ColumnProfile(index + 1, name, table.headers[index].strip(), np.empty(0))
        try:
            with located(f"{path.name}: column '{name or index + 1}'"):
                column = _as_numbers(table, column)
        except StudyError as fault:
            column = replace(column, fault="" if _is_words(table, index) else str(fault))
            column = _as_limits(table, column) or _as_text(table, column)
        profile.columns += [column] if len(column.known) or column.fault else []
    return profile


def _read(path: Path, keys: dict[str, Any]) -> DataTable:
    """Read the table, and then again with its columns of words as labels.

    Among labels, 'none' is no gap.
    """
    table = read_table(path, DataSettings(file=str(path), **keys), ())
    words = {f"_{place}": place + 1 for place in table.columns if _is_words(table, place)}
    if not words:
        return table
    settings = DataSettings(file=str(path), columns=words, **keys)
    return read_table(path, settings, (), {*map(loose_name, words)})


def _is_words(table: DataTable, index: int) -> bool:
    """Return whether at most half of the column's first cells are numbers."""
    top = [str(cell) for cell in table.columns[index][:100] if not cells.is_gap(str(cell))]
    numbers = sum(cells.is_value(cell) or cells.is_spoilt_number(cell) for cell in top)
    return table.columns[index].dtype.kind in "OUS" and 2 * numbers <= len(top)


def _as_limits(table: DataTable, column: ColumnProfile) -> ColumnProfile | None:
    """Return the column read as numbers with limits such as >100, or None if it is not."""
    with suppress(StudyError):
        values, _ = table.named({"column": column.position}, ()).limits("column")
        return replace(column, values=values, has_limits=True)
    return None


def _as_text(table: DataTable, column: ColumnProfile) -> ColumnProfile:
    """Return the column read as labels. If that fails too, all its values are gaps."""
    raw, fault = table.columns[column.position - 1], column.fault
    try:
        labels = labels_of(raw, {*table.missing}, table.decimal or ".") if raw.ndim == 1 else None
    except StudyError as twins:
        labels, fault = None, fault or f"column '{column.title}': {twins}"
    if labels is None or labels.levels is None:
        labels = Labels(np.full(len(raw), np.nan), np.empty(0, str))
    return replace(column, values=labels.values, levels=labels.levels, fault=fault)


def _as_numbers(table: DataTable, column: ColumnProfile) -> ColumnProfile:
    """Return the column read as numbers or dates, with any keys that this needs."""
    index = column.position - 1
    if index in table.date_places:
        readings = list(_date_readings(table, column))
        if not readings:
            raise StudyError("its dates are in no form that can be told. Give 'date_format'.")
        is_clear = all(np.array_equal(one.values, readings[0].values, True) for one in readings)
        doubt = "" if is_clear else f"the dates of '{column.name}' could also have the month first."
        return replace(readings[0], doubt=doubt)
    try:
        return replace(column, values=table.numbers_at(index))
    except StudyError as doubt:
        for mark in ",." if table.decimal is None else ():
            with suppress(StudyError):
                values = replace(table, decimal=mark).numbers_at(index)
                return replace(column, values=values, keys={"decimal": mark}, doubt=str(doubt))
        raise


def _date_readings(table: DataTable, column: ColumnProfile) -> Iterator[ColumnProfile]:
    """Yield the column as each plausible date format reads it, with the day first leading."""
    raw = table.columns[column.position - 1]
    first = next(str(cell).strip() for cell in raw if not cells.is_gap(cell))
    for form in _date_forms(first):
        with suppress(StudyError):
            moments = Dates(form=form).moments(raw, table.row_numbers)
            start = np.nanmin(moments).astype("datetime64[D]")
            days = (np.nanmax(moments) - start) / np.timedelta64(1, "D")
            unit = "days" if days > 2 else "hours"
            scale = "years" if days > _DAYS_FOR_YEARS else f"{unit} since {start}"
            values = Dates(scale, form).numbers(raw, table.row_numbers)
            keys = {"dates": scale} | ({"date_format": form} if form else {})
            yield replace(column, values=values, is_date=True, keys=keys)


def _date_forms(example: str) -> list[str | None]:
    """Return the strptime formats that could fit this date. None stands for ISO 8601."""
    if re.match(r"\d{4}", example):
        return [None]
    if re.fullmatch(r"\d+:\d+(:\d+(\.\d+)?)?", example):
        return ["%H:%M" + ":%S" * (example.count(":") - 1) + ".%f" * ("." in example)]
    with warnings.catch_warnings(action="ignore"):
        guess = pd.tseries.api.guess_datetime_format
        forms = [guess(example, dayfirst=order) for order in (True, False)]
    short = re.fullmatch(r"\d\d?([-/.])\d\d?\1\d\d", example)
    forms += [short[1].join(order) for order in _SHORT_ORDERS] if short else []
    return list(filter(None, forms))
