"""Finding the delimiter between a table's cells.

Sniffers such as `csv.Sniffer` judge by punctuation, which decimal commas mislead. Here the
delimiter is the mark that yields the most numbers.
"""

import csv
import re
from collections.abc import Iterable, Sequence
from statistics import mode

from occamflow.errors import StudyError
from occamflow.study.tables import cells
from occamflow.study.tables.grid import Row

SPACES = " "
WIDE = re.compile(r"\s{2,}|\t")
_NO_DIGITS = str.maketrans("", "", "0123456789０１２３４５６７８９")


def split(line: str, delimiter: str) -> Row:
    """Split a line into cells, honouring quotes."""
    line = line.replace("\t", " ").strip() if delimiter == SPACES else line
    if '"' not in line and " " not in line and 0 < len(line) < csv.field_size_limit():
        return line.split(delimiter)  # the same, and much quicker
    try:
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    except csv.Error as error:
        raise StudyError(f"it is not a table ({error}).") from None


def likely_rows(lines: Sequence[str]) -> list[str]:
    """Return up to 30 lines that are probably data: late ones, which are rich in digits."""
    bare = "\n".join(lines).translate(_NO_DIGITS).split("\n")
    digits = [(line, len(line) - len(rest)) for line, rest in zip(lines, bare, strict=False)]
    rows = [line for line, count in digits if count]
    dense = [line for line, count in digits if 5 * count > len(line.strip())]
    rows = dense if len(dense) >= max(len(rows) / 4, 4) else rows
    return rows[-min(max(len(rows) // 2, 8), 30) :]


def delimiter_of(lines: Sequence[str], likely: Sequence[str], decimal: str | None) -> str:
    """Return the delimiter that turns most digits into values.

    Of equals, the one that is rarer in prose wins. `lines` are the top of the file, and `likely`
    are those among them that are probably data.
    """
    text = re.sub(r"(?<! ) +([,;|]) *|([,;|]) +", r"\1\2", "\n".join(likely))
    body = text.split("\n")
    if any(map(_is_lone_value, body[-1:])) and 2 * sum(map(_is_lone_value, body)) > len(body):
        return ";"  # one column, in which spaces part nothing

    def merit(mark: str) -> tuple[int, bool]:
        """Return the digits that end up in values, and whether all rows have one length."""
        if mark not in text and not (mark == SPACES and "\t" in text):
            return 0, False
        rows = [row for line in body if len(row := split(line, mark)) > 1]
        if mark == SPACES and all(len(set(re.findall("[;|]", line))) == 1 for line in body[-2:]):
            return 0, False  # these stand in every row only as delimiters
        values = "".join(cell for row in rows for cell in row if cells.is_value(cell))
        # Tabs that only align give rows of different lengths.
        return len(values) - len(values.translate(_NO_DIGITS)), len(set(map(len, rows))) == 1

    # Spaces would split a date such as '31 Jan 2024,1' into numbers too.
    has_dates = any(cells.is_date(cell) for line in body[-1:] for cell in split(line, ","))
    best = max("\t;|, " if has_dates else "\t;| ,", key=merit)
    # Between regular tabs, spaces belong to text such as 'run 3', unless they part numbers.
    if best == SPACES and merit("\t")[1]:
        return (
            SPACES if any(_is_several(cell) for line in body for cell in line.split("\t")) else "\t"
        )
    if best != "," and merit(best)[0]:
        return best
    if any("," in line and not cells.is_number(line) for line in lines[-1:]):
        return ","
    # One column with decimal commas shows by a heading without a comma.
    start = next((place for place, line in enumerate(lines) if cells.is_number(line)), 0)
    is_one_column = all(cells.is_number(line) for line in lines[start:] if "," in line)
    is_one_column &= decimal == "," or "," not in "".join(lines[max(start - 1, 0) :][:1])
    return ";" if is_one_column else ","


def has_wide_gaps(lines: Sequence[str], headings: Iterable[Row]) -> bool:
    """Return whether only wider gaps part the cells, as when a label is 'HD 1001'."""
    rows = [row for line in lines if any(map(cells.is_value, row := WIDE.split(line.strip())))]
    width = mode([*map(len, rows)] or [0])
    spaced = [cell for row in rows if len(row) == width for cell in row if " " in cell]
    is_text = bool(spaced) and not any('"' in cell or _is_several(cell) for cell in spaced)
    return is_text and width > 1 and width in map(len, headings)


def _is_lone_value(line: str) -> bool:
    """Return whether the whole line is one number or date."""
    is_bare = not re.search(r"[\s,]", line.strip(" "))
    return cells.is_value(line) if is_bare else cells.is_date(line)


def _is_several(cell: str) -> bool:
    """Return whether the cell is really several numbers, with spaces between them."""
    words = cell.split()
    return len(words) > 1 and all(map(cells.is_number, words))
