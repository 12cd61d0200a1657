"""What parts a table's cells. Sniffers judge by punctuation, which decimal commas mislead."""

import csv
import re
from collections.abc import Sequence

from occamflow.errors import StudyError
from occamflow.study.tables import cells
from occamflow.study.tables.grid import Row

SPACES = " "
WIDE = re.compile(r"\s{2,}|\t")


def split(line: str, delimiter: str) -> Row:
    line = line.replace("\t", " ").strip() if delimiter == SPACES else line
    try:
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    except csv.Error as error:
        raise StudyError(f"it is not a table ({error}).") from None


def delimiter_of(lines: Sequence[str], decimal: str | None) -> str:
    """The one that turns most of the digits into values; of equals, the less common in prose."""
    with_digits = [line for line in lines if re.search(r"\d", line)]
    body = with_digits[-min(max(len(with_digits) // 2, 8), 30) :]
    body = [re.sub(r"(?<! ) *([,;|]) *", r"\1", line) for line in body]
    is_lone = [cells.is_date(line) or _is_bare_number(line) for line in body]
    if 2 * sum(is_lone) > len(body) and is_lone[-1]:
        return ";"  # one column, in which spaces part nothing

    def merit(mark: str) -> tuple[int, bool]:
        rows = [row for line in body if len(row := split(line, mark)) > 1]
        if mark == SPACES and all(len(set(re.findall("[;|]", line))) == 1 for line in body[-2:]):
            return 0, False  # these stand in every row only as delimiters
        values = "".join(cell for row in rows for cell in row if cells.is_value(cell))
        # Tabs that only align give rows of different lengths.
        return sum(map(str.isdigit, values)), len(set(map(len, rows))) == 1

    # Spaces would split a date such as '31 Jan 2024,1' into numbers too.
    has_dates = any(cells.is_date(cell) for line in body[-1:] for cell in split(line, ","))
    best = max("\t;|, " if has_dates else "\t;| ,", key=merit)
    # Between regular tabs, spaces belong to text such as 'run 3', unless they part numbers.
    if best == SPACES and merit("\t")[1]:
        return SPACES if any(_is_several(c) for line in body for c in line.split("\t")) else "\t"
    # One column with decimal commas shows by a heading without a comma.
    start = next((place for place, line in enumerate(lines) if cells.is_number(line)), 0)
    is_one_column = all(cells.is_number(line) for line in lines[start:] if "," in line)
    is_one_column &= decimal == "," or "," not in "".join(lines[max(start - 1, 0) :][:1])
    if best == "," or not merit(best)[0]:
        return ";" if is_one_column else ","
    return best


def has_wide_gaps(lines: Sequence[str], comments: Sequence[str]) -> bool:
    """Whether only wider gaps part the cells, because labels such as 'HD 1001' hold a space."""
    rows = [WIDE.split(line.strip()) for line in lines]
    body = [row for row in rows if len(row) > 1 and any(map(cells.is_value, row))]
    spaced = [cell for row in body for cell in row if " " in cell and '"' not in cell]
    if not spaced or len({*map(len, body)}) > 1 or any(map(_is_several, spaced)):
        return False
    above = rows[: rows.index(body[0])] + [WIDE.split(line.strip()) for line in comments]
    return len(body[0]) in map(len, above)


def _is_bare_number(line: str) -> bool:
    return not re.search(r"[\s,]", line.strip(" ")) and cells.is_number(line)


def _is_several(cell: str) -> bool:
    words = cell.split()
    return len(words) > 1 and all(map(cells.is_number, words))
