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
from occamflow.study.codes import codes_in, written
from occamflow.study.schema import DataSettings
from occamflow.study.tables import cells
from occamflow.study.tables.dates import Dates
from occamflow.study.tables.read import read_table
from occamflow.study.tables.table import Table, name_for

_DAYS_FOR_YEARS = 1000  # a longer span of dates is given in years
_SHORT_ORDERS = (("%d", "%m", "%y"), ("%m", "%d", "%y"))  # pandas guesses no two-digit year


@dataclass(frozen=True, eq=False)
class Column:
    position: int  # from 1
    name: str  # empty if it has no header
    values: Array
    is_date: bool
    keys: dict[str, Any]  # what `data` needs in order to read it
    doubt: str = ""  # why those keys are a guess


@dataclass
class Survey:
    names: list[str]  # of all columns, usable or not
    keys: dict[str, Any]
    doubts: list[str]
    columns: list[Column] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)  # of columns that hold numbers and text


def survey(path: Path) -> Survey:
    keys: dict[str, Any] = {}
    doubts = []
    try:
        table = read_table(path, DataSettings(file=str(path)), ())
    except StudyError as doubt:
        keys, doubts = {"skip_footer": 1}, [str(doubt)]
        try:
            table = read_table(path, DataSettings(file=str(path), skip_footer=1), ())
        except StudyError:
            raise doubt from None
    if codes := sorted({written(code) for own in codes_in(table).values() for code in own}):
        keys["missing"], table = codes, replace(table, missing=codes)
        doubts.append(f"{listing(codes)} seems to be a code for gaps.")
    found = Survey([name_for(header, ()) for header in table.headers], keys, doubts)
    for index, name in enumerate(found.names):
        try:
            with located(f"{path.name}: column '{name or index + 1}'"):
                column = _column(table, index, name)
        except StudyError as fault:
            top = [str(cell) for cell in table.columns[index][:100]]
            if 2 * sum(map(cells.is_value, top)) > len(top):
                found.faults.append(str(fault))
        else:
            found.columns += [column] if np.isfinite(column.values).any() else []
    return found


def _column(table: Table, index: int, name: str) -> Column:
    if index in table.date_places:
        readings = list(_date_readings(table, index, name))
        if not readings:
            raise StudyError("its dates are in no form that can be told. Give 'date_format'.")
        is_clear = all(np.array_equal(one.values, readings[0].values, True) for one in readings)
        doubt = "" if is_clear else f"the dates of '{name}' could also have the month first."
        return replace(readings[0], doubt=doubt)
    try:
        return Column(index + 1, name, table.numbers_at(index), False, {})
    except StudyError as doubt:
        for mark in ",." if table.decimal is None else ():
            with suppress(StudyError):
                values = replace(table, decimal=mark).numbers_at(index)
                return Column(index + 1, name, values, False, {"decimal": mark}, str(doubt))
        raise


def _date_readings(table: Table, index: int, name: str) -> Iterator[Column]:
    column = table.columns[index]
    first = next(str(cell).strip() for cell in column if not cells.is_gap(cell))
    for form in _date_forms(first):
        with suppress(StudyError):
            moments = Dates(form=form).moments(column, table.row_numbers)
            start = np.nanmin(moments).astype("datetime64[D]")
            days = (np.nanmax(moments) - start) / np.timedelta64(1, "D")
            unit = "days" if days > 2 else "hours"
            scale = "years" if days > _DAYS_FOR_YEARS else f"{unit} since {start}"
            values = Dates(scale, form).numbers(column, table.row_numbers)
            keys = {"dates": scale} | ({"date_format": form} if form else {})
            yield Column(index + 1, name, values, True, keys)


def _date_forms(example: str) -> list[str | None]:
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
