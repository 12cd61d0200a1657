"""A sheet of an .xlsx workbook as a grid."""

import datetime
import re
import warnings
import zipfile
from collections.abc import Collection, Iterator, Sequence
from itertools import compress, islice
from pathlib import Path
from typing import Any

import pandas as pd

from occamflow import limits
from occamflow.arrays import Array
from occamflow.errors import StudyError, listing
from occamflow.study.schema import DataSettings
from occamflow.study.tables import cells
from occamflow.study.tables.grid import SAMPLE_ROWS, Grid, Row, cells_at
from occamflow.study.tables.header import places_named

_TIMES = (datetime.time, datetime.timedelta, datetime.datetime)
_TOO_LARGE = "the workbook is too large. Save the table alone, as text."


class Sheet(Grid):
    def __init__(self, path: Path, settings: DataSettings, sought: Collection[str]) -> None:
        self.sheet, rows = _read(path, settings.sheet, sought)
        self._values, self._width = [[], *rows], max(map(len, rows), default=0)
        if self._width * sum(map(bool, rows)) > limits.SHEET_CELLS:
            raise StudyError(_TOO_LARGE)
        firsts = ((line, str(row[0])) for line, row in enumerate(self._values) if row)
        marked = {line for line, first in firsts if cells.COMMENT_MARK.match(first)}
        super().__init__(len(rows), marked, settings)

    def is_blank(self, line: int) -> bool:
        return not self._values[line]

    def _cells(self, line: int) -> Row:
        row = ["" if cell is None else str(cell) for cell in self._values[line]]
        return cells_at(row, range(self._width))

    def headings(self, line: int) -> list[Row]:
        return [[cell.lstrip("# ") for cell in self.row(line)]]

    def columns(self, as_text: dict[int, bool], width: int, decimal: str) -> dict[int, Array]:
        rows = [row + [None] * (width - len(row)) for row in compress(self._values, self.is_in)]
        return {place: pd.Series([row[place] for row in rows]).to_numpy() for place in as_text}


def _read(path: Path, choice: object, sought: Collection[str]) -> tuple[str, list[list[Any]]]:
    """The sheet's name and values. pandas would turn an error such as #DIV/0! into a gap."""
    import openpyxl  # slow to import, and most tables are text

    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        try:
            if sum(part.file_size for part in zipfile.ZipFile(file).infolist()) > limits.FILE_BYTES:
                raise StudyError(_TOO_LARGE)
            sheet = _chosen(openpyxl.load_workbook(file, read_only=True).worksheets, choice, sought)
            rows = list(_rows(sheet))
            if any(cell.data_type == "f" for row in rows for cell in row):
                book = openpyxl.load_workbook(file, read_only=True, data_only=True)
                rows = _computed(rows, list(_rows(book[sheet.title])))
            values = [list(map(_value, row)) for row in rows]
        except StudyError:
            raise
        except Exception:  # openpyxl passes on whatever its zip and XML parsers raise
            raise StudyError("it is not an .xlsx workbook. Save it again as one.") from None
    return sheet.title, [row if any(c is not None for c in row) else [] for row in values]


def _chosen(sheets: Sequence[Any], choice: object, sought: Collection[str]) -> Any:
    def merit(sheet: Any) -> tuple[bool, int, int]:
        top = [[str(cell.value) for cell in row] for row in islice(_rows(sheet), SAMPLE_ROWS)]
        rows = sum(any(cells.is_value(cell) or cell[:1] == "=" for cell in row) for row in top)
        names = max((len(places_named(row, sought)) for row in top), default=0)
        return rows > 0, names, min(rows, 3)

    names = [sheet.title for sheet in sheets]
    visible = [sheet for sheet in sheets if sheet.sheet_state == "visible"]
    if choice is None:
        return visible[0] if len(visible) == 1 else max(visible, key=merit)
    if str(choice) in names:
        return sheets[names.index(str(choice))]
    if isinstance(choice, int) and 1 <= choice <= len(names) and sheets[choice - 1] in visible:
        return sheets[choice - 1]
    raise StudyError(f"no visible sheet is '{choice}'. The sheets are {listing(names)}. Name one.")


def _rows(sheet: Any) -> Iterator[Sequence[Any]]:
    sheet.reset_dimensions()  # some programs record them wrongly
    size = 0
    for row in sheet.iter_rows():
        if (size := size + (len(row) or 1)) > limits.SHEET_CELLS:
            raise StudyError(_TOO_LARGE)
        yield row


def _computed(written: Sequence[Any], stored: Sequence[Any]) -> list[Sequence[Any]]:
    """Results in place of formulas. Programs that compute none store nothing, or 0 for all."""
    rows = [list(zip(*pair, strict=True)) for pair in zip(written, stored, strict=True)]
    results = {new.value for row in rows for old, new in row if old.data_type == "f"}
    absent = (None, 0) if results == {0} else (None,)
    return [
        [old if new.data_type == "n" and new.value in absent else new for old, new in row]
        for row in rows
    ]


def _value(cell: Any) -> Any:
    """A time that is shown without a date has elapsed, and openpyxl would wrap it at 24 hours."""
    value = cell.value
    if isinstance(value, _TIMES):
        from openpyxl.utils.datetime import to_excel

        days = to_excel(value, cell.parent.parent.epoch)
        if days < 1000 and not re.search("[dy]", cell.number_format.lower().partition(";")[0]):
            hours, seconds = divmod(round(days * 86400, 3), 3600)
            return f"{hours:.0f}:{seconds // 60:02.0f}:{seconds % 60:06.3f}"
    return None if isinstance(value, str) and not value.strip() else value
