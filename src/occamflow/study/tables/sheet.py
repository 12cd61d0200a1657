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


class WorksheetGrid(Grid):
    """The cells of one worksheet, which is chosen by `sheet` or by the sought names."""

    def __init__(self, path: Path, settings: DataSettings, sought: Collection[str]) -> None:
        self.sheet, rows = _read(path, settings.sheet, sought)
        self._values, self._width = [[], *rows], max(map(len, rows), default=0)
        if self._width * sum(map(bool, rows)) > limits.SHEET_CELLS:
            raise StudyError(_TOO_LARGE)
        firsts = ((line, row[0]) for line, row in enumerate(rows, 1) if row)
        marked = {
            line
            for line, first in firsts
            if isinstance(first, str) and cells.COMMENT_MARK.match(first)
        }
        super().__init__(len(rows), marked, settings)

    def is_blank(self, line: int) -> bool:
        return not self._values[line]

    def _cells(self, line: int) -> Row:
        row = ["" if cell is None else str(cell) for cell in self._values[line]]
        return cells_at(row, range(self._width))

    def headings(self, line: int) -> list[Row]:
        return [[cell.lstrip("# ") for cell in self.row(line)]]

    def columns(
        self, as_text: dict[int, bool], width: int, decimal: str, labels: Collection[int]
    ) -> dict[int, Array]:
        rows = [*compress(self._values, self.is_in.tolist())]
        by_place = {
            place: [row[place] if place < len(row) else None for row in rows] for place in as_text
        }
        return {place: pd.Series(column).to_numpy() for place, column in by_place.items()}


def _read(path: Path, choice: object, sought: Collection[str]) -> tuple[str, list[list[Any]]]:
    """Return the chosen sheet's name, and its values row by row.

    A formula gives its stored result, or its own text if it has none. pandas is not used, since it
    would turn an error such as #DIV/0! into a gap.
    """
    import openpyxl  # slow to import, and most tables are text

    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        try:
            if sum(part.file_size for part in zipfile.ZipFile(file).infolist()) > limits.FILE_BYTES:
                raise StudyError(_TOO_LARGE)
            sheet = _chosen(openpyxl.load_workbook(file, read_only=True).worksheets, choice, sought)
            values, formulas = [], set()
            for row in _rows(sheet):
                values.append(
                    [cell.value if cell.data_type == "n" else _value(cell) for cell in row]
                )
                formulas |= {(cell.row, cell.column) for cell in row if cell.data_type == "f"}
            if formulas:
                book = openpyxl.load_workbook(file, read_only=True, data_only=True)
                for cell in _results(book[sheet.title], formulas):
                    values[cell.row - 1][cell.column - 1] = _value(cell)
        except StudyError:
            raise
        except Exception:  # openpyxl passes on whatever its zip and XML parsers raise
            raise StudyError("it is not an .xlsx workbook. Save it again as one.") from None
    return sheet.title, [row if row.count(None) < len(row) else [] for row in values]


def _chosen(sheets: Sequence[Any], choice: object, sought: Collection[str]) -> Any:
    """Return the sheet that `choice` names, or else the visible one that best fits the study."""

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
    """Yield the sheet's rows of cells, up to the limit on their number."""
    sheet.reset_dimensions()  # some programs record them wrongly
    size = 0
    for row in sheet.iter_rows():
        if (size := size + (len(row) or 1)) > limits.SHEET_CELLS:
            raise StudyError(_TOO_LARGE)
        yield row


def _results(sheet: Any, formulas: Collection[tuple[int, int]]) -> list[Any]:
    """Return the cells that hold stored results of the formulas at these places.

    Programs that do not compute formulas store nothing for them, or 0 for all.
    """
    rows = enumerate(_rows(sheet), 1)
    computed = [
        cell for line, row in rows for place, cell in enumerate(row, 1) if (line, place) in formulas
    ]
    absent = (None, 0) if {cell.value for cell in computed} == {0} else (None,)
    return [cell for cell in computed if cell.data_type != "n" or cell.value not in absent]


def _value(cell: Any) -> Any:
    """Return a cell's value, with a time that is shown without a date as elapsed time.

    openpyxl would wrap such a time at 24 hours.
    """
    value = cell.value
    if isinstance(value, _TIMES):
        from openpyxl.utils.datetime import to_excel

        days = to_excel(value, cell.parent.parent.epoch)
        if days < 1000 and not re.search("[dy]", cell.number_format.lower().partition(";")[0]):
            hours, seconds = divmod(round(days * 86400, 3), 3600)
            return f"{hours:.0f}:{seconds // 60:02.0f}:{seconds % 60:06.3f}"
    return None if isinstance(value, str) and not value.strip() else value
