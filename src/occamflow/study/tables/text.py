"""Text tables: commas, semicolons, tabs or aligned spaces, with either decimal mark."""

import io
import re
from collections.abc import Collection, Iterator, Sequence

import numpy as np
import pandas as pd

from occamflow import limits
from occamflow.errors import StudyError
from occamflow.study.schema import DataSettings
from occamflow.study.tables import cells
from occamflow.study.tables.delimiter import SPACES, delimiter_of, split
from occamflow.study.tables.footer import TAIL_ROWS, footer_size
from occamflow.study.tables.layout import SAMPLE_ROWS, Row, choose_header, first_data_row
from occamflow.study.tables.table import Table

_QUOTED_CELL = re.compile(r'(?<![^,;\t\n])"(?:[^"\n]|"")*(?:\n(?:[^"\n]|"")*){0,5}"(?![^,;\t\n])')
_SAMPLE_CHARACTERS = 250_000


def read_text_table(text: str, settings: DataSettings, wanted: Collection[str]) -> Table:
    if text.count("\n") > limits.ROWS + settings.skip_rows + SAMPLE_ROWS:
        raise StudyError(f"a table may have at most {limits.ROWS:,} rows.")
    skipped = min(settings.skip_rows, len(text))
    all_lines = text.split("\n", skipped + SAMPLE_ROWS)[skipped:]
    top = _sample(all_lines)
    lines = [re.sub(r"(?<=\d)[ \t]+#[ \t].*", "", cells.COMMENT_LINE.sub("", line)) for line in top]
    delimiter = settings.delimiter or delimiter_of(lines, settings.decimal)
    rows = split(lines, delimiter)
    start = first_data_row(
        [row or _words(line, delimiter) for row, line in zip(rows, top, strict=True)]
    )

    body = "\n".join(all_lines[start:])
    width = len(next(filter(any, rows[start:])))
    body = _without_comments(body, delimiter, width)
    body = _without_footer(body, delimiter, width, settings.skip_footer)
    rows = rows[:start] + split(_sample(body.split("\n", SAMPLE_ROWS)), delimiter)
    headers = _headers(top[:start], rows, delimiter, wanted, skipped)

    sample = rows[start:]
    decimal = settings.decimal or _decimal_mark(sample, delimiter)
    frame = _read_body(body, sample, delimiter, decimal, len(headers), skipped + start)
    _refuse_ragged_rows(frame, len(headers), delimiter)
    columns = [frame[place].to_numpy() for place in range(len(headers))]
    return Table(headers, columns, frame.index.to_numpy(), decimal)


def _sample(lines: Sequence[str]) -> list[str]:
    """The first lines, but fewer of very long ones such as a large matrix's."""
    lengths = np.cumsum([len(line) for line in lines[:SAMPLE_ROWS]])
    count = int(np.searchsorted(lengths, _SAMPLE_CHARACTERS)) + 8
    return _unwrapped(lines[: min(count, SAMPLE_ROWS)])


def _unwrapped(lines: Sequence[str]) -> list[str]:
    """With each row on one line, though a quoted cell has several, and empty lines to make up."""
    joined = _QUOTED_CELL.sub(lambda cell: cell[0].replace("\n", "\0"), "\n".join(lines))
    return [
        part
        for line in joined.split("\n")
        for part in [line.replace("\0", " ")] + [""] * line.count("\0")
    ]


def _words(comment: str, delimiter: str) -> Row:
    """Its cells, if it could be the heading."""
    row = split([comment.lstrip("#% ")], delimiter)[0]
    return [] if len(row) < 2 or any(map(cells.is_value, row)) else row


def _without_comments(body: str, delimiter: str, width: int) -> str:
    if "#" not in body and "%" not in body:
        return body
    # A comment may end a row, but only after its last cell has begun: 'well # 3' is text.
    mark = re.escape(delimiter)
    full_row = "" if delimiter == SPACES else rf"(?:[^{mark}\n]*{mark}){{{width - 1}}}"
    ending = re.compile(rf'^({full_row}[^"\n]*?)[ \t]#[ \t].*', re.MULTILINE)
    return ending.sub(lambda row: row[1].rstrip(" "), cells.COMMENT_LINE.sub("", body))


def _without_footer(body: str, delimiter: str, width: int, size: int | None) -> str:
    blank = f" \t\n{delimiter}"
    end = body.find("\n", len(body.rstrip(blank)))
    lines = body[: end if end >= 0 else None].rsplit("\n", -1 if size else TAIL_ROWS)
    filled = [index for index, line in enumerate(lines) if line.strip(blank) and "\n" not in line]
    if size is None:
        size = footer_size(split([lines[index] for index in filled], delimiter), width)
    if size and size >= len(filled):
        raise StudyError("'skip_footer' leaves no rows.")
    return "\n".join(lines[: filled[-size]]) if size else body


def _headers(
    above: Sequence[str], rows: Sequence[Row], delimiter: str, wanted: Collection[str], skipped: int
) -> list[str]:
    start = len(above)
    width = max(map(_filled_length, rows[start:]))
    candidates = [row for line in above for row in _readings(line.lstrip("#% "), delimiter)]
    # A last column may be named and yet be empty in all the rows seen.
    padded = max(map(len, rows[start:]))
    named = [_filled_length(row) for row in candidates[-3:] if delimiter != SPACES]
    headers = choose_header(candidates, max([width, *(n for n in named if n <= padded)]), wanted)
    if any(headers):
        return headers

    heading = [cell.strip() for cell in next(filter(any, reversed(rows[:start])), [])]
    if 0 < len(heading) == width - 1 and above[-1].startswith('"') and rows[start][0] == "1":
        return ["", *heading]  # R gives its row names no header
    if len(heading) < 2 or delimiter == SPACES:
        return headers
    if len(heading) < width:
        row = next(i for i in range(start, len(rows)) if any(rows[i][len(heading) :]))
        raise _too_many_cells(skipped + row + 1)
    return heading


def _readings(line: str, delimiter: str) -> Iterator[Row]:
    """The ways in which a line might name the columns, the plainest last."""
    for text in dict.fromkeys([re.sub(r"^\w+:\s+", "", line), line]):  # as after 'Data:'
        if delimiter == SPACES:
            yield re.findall(r"\S+(?:\s+[(\[][^)\]]{0,40}[)\]])?", text)  # with units
            yield re.split(r"\s{2,}|\t", text.strip())  # with single spaces
        yield from split([text], delimiter)


def _filled_length(row: Row) -> int:
    return next((place + 1 for place in reversed(range(len(row))) if row[place].strip()), 0)


def _decimal_mark(sample: Sequence[Row], delimiter: str) -> str | None:
    if told := cells.decimal_mark(cell for row in sample for cell in row):
        return told
    # Spreadsheets write semicolons because the comma is taken, and commas because it is not.
    usual = {";": ",", ",": "."}.get(delimiter)
    marked = (cell for row in sample for cell in row if usual and usual in cell)
    return usual if any(map(cells.is_number, marked)) else None


def _read_body(
    body: str, sample: Sequence[Row], delimiter: str, decimal: str | None, width: int, above: int
) -> pd.DataFrame:
    """The rows that are not blank, indexed by their lines in the file."""
    places = range(max(width, *map(len, sample)))
    in_doubt = [
        place
        for place in (places if decimal is None else ())
        if cells.may_group_thousands([row[place] for row in sample if place < len(row)])
    ]
    try:
        frame = pd.read_csv(
            io.BytesIO(body.encode()),
            sep=r"\s+" if delimiter == SPACES else delimiter,
            decimal="," if decimal == "," != delimiter else ".",
            dtype=str if decimal == "," == delimiter else dict.fromkeys(in_doubt, str),
            header=None,
            names=places,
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
    if delimiter == SPACES and is_short.any():
        raise StudyError(
            f"row {is_short.idxmax()} has too few cells, and spaces do not show which is missing. "
            "Write NaN in the gap, or start a line that is not data with #."
        )


def _too_many_cells(row: object) -> StudyError:
    return StudyError(
        f"row {row} has more cells than the table has columns. If commas mark both columns and "
        "decimals or thousands, save the table with semicolons; else set 'delimiter'."
    )
