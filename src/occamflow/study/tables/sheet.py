"""Tables in .xlsx workbooks."""

import warnings
import zipfile
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from occamflow import limits
from occamflow.errors import StudyError, listing
from occamflow.study.schema import DataSettings
from occamflow.study.tables import cells
from occamflow.study.tables.footer import TAIL_ROWS, footer_size
from occamflow.study.tables.layout import SAMPLE_ROWS, Row, choose_header, first_data_row
from occamflow.study.tables.table import Table

Values = Sequence[Any]

_TOO_LARGE = "the workbook is too large. Save the table alone, as text."


def read_sheet(path: Path, settings: DataSettings, wanted: Collection[str]) -> Table:
    with _workbook(path) as sheets:
        numbered = dict(_filled_rows(_chosen(sheets, settings.sheet), settings.skip_rows))
    row_numbers, rows = list(numbered), list(numbered.values())
    width = max(map(len, rows), default=0)
    if width * len(rows) > limits.SHEET_CELLS:
        raise StudyError(_TOO_LARGE)

    top = _as_text(rows[:SAMPLE_ROWS], width)
    start = first_data_row(top)
    kept = [index for index in range(start, len(rows)) if not _is_comment(rows[index])]
    footer = settings.skip_footer
    if footer is None:
        footer = footer_size(_as_text([rows[index] for index in kept[-TAIL_ROWS:]], width), width)
    kept = kept[: max(len(kept) - footer, 0)]
    body = [rows[index] for index in kept]
    columns = list(zip_longest(*body, [None] * width))
    texts = (cell for row in body[:SAMPLE_ROWS] for cell in row if isinstance(cell, str))
    return Table(
        choose_header([[cell.lstrip("# ") for cell in row] for row in top[:start]], width, wanted),
        [pd.Series(column[:-1]).to_numpy() for column in columns],
        np.array([row_numbers[index] for index in kept]),
        settings.decimal or cells.decimal_mark(texts),
    )


@contextmanager
def _workbook(path: Path) -> Iterator[list[Any]]:
    """Its sheets. pandas would turn a cell that shows an error, such as #DIV/0!, into a gap."""
    import openpyxl  # slow to import, and most tables are text

    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        try:
            if sum(part.file_size for part in zipfile.ZipFile(file).infolist()) > limits.FILE_BYTES:
                raise StudyError(_TOO_LARGE)
            yield openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets
        except StudyError:
            raise
        except Exception:  # openpyxl passes on whatever its zip and XML parsers raise
            raise StudyError("it is not an .xlsx workbook. Save it again as one.") from None


def _chosen(sheets: Sequence[Any], choice: object) -> Any:
    names = [sheet.title for sheet in sheets]
    if choice is None:
        return next(filter(_holds_a_table, sheets), sheets[0])
    if str(choice) in names:
        return sheets[names.index(str(choice))]
    if isinstance(choice, int) and 1 <= choice <= len(names):
        return sheets[choice - 1]
    raise StudyError(f"there is no sheet '{choice}'. The sheets are {listing(names)}.")


def _holds_a_table(sheet: Any) -> bool:
    top = (row for _, row in islice(_filled_rows(sheet, 0), SAMPLE_ROWS))
    return any(cells.is_value(str(cell)) for row in top for cell in row)


def _filled_rows(sheet: Any, skipped: int) -> Iterator[tuple[int, Values]]:
    sheet.reset_dimensions()  # some programs record them wrongly
    size = 0
    for number, row in enumerate(sheet.iter_rows(values_only=True), start=1):
        size += len(row) or 1
        if size > limits.SHEET_CELLS:
            raise StudyError(_TOO_LARGE)
        if number > skipped and any(cell is not None and str(cell).strip() for cell in row):
            yield number, row


def _as_text(rows: Sequence[Values], width: int) -> list[Row]:
    texts = (["" if cell is None else str(cell) for cell in row] for row in rows)
    return [row + [""] * (width - len(row)) for row in texts]


def _is_comment(row: Values) -> bool:
    return isinstance(row[0], str) and cells.COMMENT_LINE.match(row[0]) is not None
