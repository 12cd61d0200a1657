"""Text tables: commas, semicolons, tabs or aligned spaces, with either decimal mark."""

import csv
import io
import re
from collections.abc import Collection, Sequence
from itertools import islice

import numpy as np
import pandas as pd

from occamflow import limits
from occamflow.errors import StudyError
from occamflow.study.schema import DataSettings
from occamflow.study.tables import cells
from occamflow.study.tables.layout import SAMPLE_ROWS, Row, choose_header, first_data_row
from occamflow.study.tables.table import Table

_SPACES = " "
# A whole line after # or %, or the end of one after ' # '. #N/A is a value.
_COMMENT = re.compile(r"^[ \t]*(?:#(?!N/A|[A-Z/0]+[!?])|%).*|[ \t]+#[ \t].*", re.MULTILINE)


def read_text_table(text: str, settings: DataSettings, wanted: Collection[str]) -> Table:
    if text.count("\n") > limits.ROWS + settings.skip_rows + SAMPLE_ROWS:
        raise StudyError(f"a table may have at most {limits.ROWS:,} rows.")
    stream = io.StringIO(text)
    skipped = min(settings.skip_rows, len(text))
    top = [line.rstrip("\n") for line in islice(stream, skipped + SAMPLE_ROWS)]
    lines = [_COMMENT.sub("", line) for line in top[skipped:]]
    delimiter = settings.delimiter or _delimiter(lines, settings.decimal)
    rows = _split(lines, delimiter)
    start = first_data_row(rows)
    width = max(len(row) - _trailing_blanks(row) for row in rows[start:])

    above = [line.lstrip("#% ") for line in top[skipped : skipped + start]]
    candidates = _split(above, delimiter)
    if delimiter == _SPACES:  # aligned headers may hold single spaces
        candidates += [re.split(r"\s{2,}|\t", line.strip()) for line in above]
    # A last column may be named and yet be empty in all the rows seen.
    padded = max(map(len, rows[start:]))
    named = [len(row) - _trailing_blanks(row) for row in candidates[-3:] if delimiter != _SPACES]
    headers = choose_header(candidates, max([width, *(n for n in named if n <= padded)]), wanted)
    if not any(headers) and delimiter != _SPACES:
        headers = _short_or_long_header(rows, start, width, skipped) or headers

    decimal = settings.decimal or cells.decimal_mark(cell for row in rows[start:] for cell in row)
    if decimal is None and delimiter == ";" and any("," in line for line in lines[start:]):
        decimal = ","  # the reason why spreadsheets write semicolons
    offset = sum(len(line) + 1 for line in top[: skipped + start])
    frame = _read_body(
        text[offset:], delimiter, decimal, max(padded, len(headers)), skipped + start
    )
    _refuse_ragged_rows(frame, len(headers), delimiter)
    columns = [frame[place].to_numpy() for place in range(len(headers))]
    return Table(headers, columns, frame.index.to_numpy(), decimal)


def _split(lines: Sequence[str], delimiter: str) -> list[Row]:
    if delimiter == _SPACES:
        lines = [line.replace("\t", " ").strip() for line in lines]
    try:
        # Line by line, so that a stray quote in a title cannot swallow the table.
        return [
            next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)) for line in lines
        ]
    except csv.Error as error:
        raise StudyError(f"it is not a table ({error}).") from None


def _trailing_blanks(row: Row) -> int:
    return next((count for count, cell in enumerate(reversed(row)) if cell.strip()), len(row))


def _delimiter(lines: Sequence[str], decimal: str | None) -> str:
    """The one that turns most of the digits into numbers; of equals, the less common in prose."""
    filled = [line for line in lines if line.strip()]
    with_digits = [line for line in filled if any(map(str.isdigit, line))]
    body = with_digits[-int(np.clip(len(with_digits) // 2, 8, 30)) :]

    def merit(mark: str) -> tuple[int, bool]:
        rows = [row for row in _split(body, mark) if len(row) > 1]
        digits = sum(
            sum(map(str.isdigit, cell)) for row in rows for cell in row if cells.is_number(cell)
        )
        # Tabs that only align give rows of different lengths.
        return digits, len(set(map(len, rows))) == 1

    best = max("\t;| ,", key=merit)
    if best == _SPACES and merit("\t")[1]:
        # Between regular tabs, spaces belong to text such as 'run 3', unless they part numbers.
        words = (cell.split() for row in _split(body, "\t") for cell in row)
        if not any(len(some) > 1 and all(map(cells.is_number, some)) for some in words):
            return "\t"
    # One column with decimal commas shows by a first line without a comma.
    is_one_column = all(cells.is_number(line) for line in filled if "," in line)
    is_one_column &= decimal == "," or "," not in "".join(filled[:1])
    if best == "," and is_one_column:
        return ";"
    return best if merit(best)[0] else ";" if is_one_column else ","


def _short_or_long_header(rows: Sequence[Row], start: int, width: int, skipped: int) -> list[str]:
    """The heading straight above the data, where it has another number of cells."""
    heading = next((row for row in reversed(rows[:start]) if any(row)), [])
    if len(heading) < 2:
        return []
    if len(heading) < width:
        row = next(i for i in range(start, len(rows)) if any(rows[i][len(heading) :]))
        raise _too_many_cells(skipped + row + 1)
    return [cell.strip() for cell in heading]


def _read_body(
    text: str, delimiter: str, decimal: str | None, width: int, above: int
) -> pd.DataFrame:
    """The rows that are not blank, indexed by their lines in the file."""
    if "#" in text or "%" in text:
        text = _COMMENT.sub("", text)
    try:
        frame = pd.read_csv(
            io.BytesIO(text.encode()),
            sep=r"\s+" if delimiter == _SPACES else delimiter,
            decimal="," if decimal == "," != delimiter else ".",
            dtype=str if decimal == "," == delimiter else None,
            header=None,
            names=range(width),
            skipinitialspace=True,
            skip_blank_lines=False,
            keep_default_na=False,
            na_values=[""],
            low_memory=False,
        )
    except pd.errors.ParserError as error:
        if line := re.search(r"fields in line (\d+)", str(error)):
            raise _too_many_cells(above + int(line[1])) from None
        raise StudyError("a quotation mark is opened and never closed.") from None
    frame.index += above + 1
    return frame.dropna(how="all")


def _refuse_ragged_rows(frame: pd.DataFrame, width: int, delimiter: str) -> None:
    is_long = frame.iloc[:, width:].notna().any(axis=1)
    if is_long.any():
        raise _too_many_cells(is_long.idxmax())
    is_short = frame[width - 1].isna()
    if delimiter == _SPACES and is_short.any():
        raise StudyError(
            f"row {is_short.idxmax()} has too few cells, and spaces do not show which is missing. "
            "Write NaN in the gap, or start a line that is not data with #."
        )


def _too_many_cells(row: object) -> StudyError:
    return StudyError(
        f"row {row} has more cells than the table has columns. If commas mark both columns and "
        "decimals or thousands, save the table with semicolons; else set 'delimiter'."
    )
