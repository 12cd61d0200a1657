"""What parts a table's cells. Sniffers judge by punctuation, which decimal commas mislead."""

import csv
import re
from collections.abc import Sequence

from occamflow.errors import StudyError
from occamflow.study.tables import cells
from occamflow.study.tables.layout import Row

SPACES = " "


def split(lines: Sequence[str], delimiter: str) -> list[Row]:
    if delimiter == SPACES:
        lines = [line.replace("\t", " ").strip() for line in lines]
    try:
        # Line by line, so that a stray quote in a title cannot swallow the table.
        return [
            next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)) for line in lines
        ]
    except csv.Error as error:
        raise StudyError(f"it is not a table ({error}).") from None


def delimiter_of(lines: Sequence[str], decimal: str | None) -> str:
    """The one that turns most of the digits into values; of equals, the less common in prose."""
    filled = [line for line in lines if line.strip()]
    with_digits = [line for line in filled if any(map(str.isdigit, line))]
    body = with_digits[-min(max(len(with_digits) // 2, 8), 30) :]
    body = [re.sub(r"(?<! ) *([,;|]) *", r"\1", line) for line in body]
    is_lone = [cells.is_date(line) or _is_bare_number(line) for line in body]
    if 2 * sum(is_lone) > len(body) and is_lone[-1]:
        return ";"  # one column, in which spaces part nothing

    def merit(mark: str) -> tuple[int, bool]:
        rows = [row for row in split(body, mark) if len(row) > 1]
        if mark == SPACES and all(len(set(re.findall("[;|]", line))) == 1 for line in body[-2:]):
            return 0, False  # these stand in every row only as delimiters
        digits = sum(
            sum(map(str.isdigit, cell)) for row in rows for cell in row if cells.is_value(cell)
        )
        # Tabs that only align give rows of different lengths.
        return digits, len(set(map(len, rows))) == 1

    # Spaces would split a date such as '31 Jan 2024,1' into numbers too.
    has_dates = any(cells.is_date(cell) for row in split(body[-1:], ",") for cell in row)
    best = max("\t;|, " if has_dates else "\t;| ,", key=merit)
    if best == SPACES and merit("\t")[1]:
        # Between regular tabs, spaces belong to text such as 'run 3', unless they part numbers.
        words = (cell.split() for row in split(body, "\t") for cell in row)
        if not any(len(some) > 1 and all(map(cells.is_number, some)) for some in words):
            return "\t"
    # One column with decimal commas shows by a heading without a comma.
    start = next((place for place, line in enumerate(filled) if cells.is_number(line)), 0)
    is_one_column = all(cells.is_number(line) for line in filled[start:] if "," in line)
    is_one_column &= decimal == "," or "," not in "".join(filled[max(start - 1, 0) :][:1])
    if best == "," and is_one_column:
        return ";"
    return best if merit(best)[0] else ";" if is_one_column else ","


def _is_bare_number(line: str) -> bool:
    return not re.search(r"[\s,]", line.strip(" ")) and cells.is_number(line)
