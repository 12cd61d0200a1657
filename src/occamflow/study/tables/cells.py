"""Cells as people write them, into numbers."""

import re
from collections.abc import Iterable

import numpy as np

from occamflow.errors import StudyError

MISSING = {"", "na", "n/a", "n.a.", "#n/a", "nan", "null", "none", "-", "--", "?", "."}
MISSING |= {"\N{EN DASH}", "\N{EM DASH}", "<na>"}
_TRUTH = {"true": 1.0, "false": 0.0}
_TIDY = str.maketrans(
    "\N{MINUS SIGN}\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}’", "-   '"
)


def _pattern(decimal: str, groups: str) -> re.Pattern[str]:
    fraction = r"\.\d*" if decimal == "." else r",\d+"  # '1.' is a number, but '1,' is in a list
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{groups}]\d{{3}})+)"
    return re.compile(rf"[-+]?(?:{whole}(?:{fraction})?|[{decimal}]\d+)(?:[ed][-+]?\d+)?", re.ASCII)


_GROUP_MARKS = {".": ", '", ",": ". '"}
_NUMBER = {decimal: _pattern(decimal, groups) for decimal, groups in _GROUP_MARKS.items()}
_TO_PYTHON = {
    decimal: str.maketrans(f"{decimal}d", ".e", groups) for decimal, groups in _GROUP_MARKS.items()
}
_DATE = re.compile(r"\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}|\d{4}-\d{2}$|\d{1,2}:\d{2}")


def tidy(cell: object) -> str:
    return str(cell).translate(_TIDY).strip().lower()


def to_number(text: str, decimal: str) -> float | None:
    """Of a tidy cell. NaN if it is missing, and None if it is text."""
    if _NUMBER[decimal].fullmatch(text):
        return float(text.translate(_TO_PYTHON[decimal]))
    if text.lstrip("+-") in ("inf", "infinity"):
        return float(text)
    return np.nan if text in MISSING else _TRUTH.get(text)


def is_number(cell: str) -> bool:
    text = tidy(cell)
    return text not in MISSING and any(to_number(text, mark) is not None for mark in ".,")


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark that the first telling cell uses. `1,234` and `1.234` tell nothing."""
    for text in map(tidy, cells):
        fits = [mark for mark, pattern in _NUMBER.items() if pattern.fullmatch(text)]
        if len(fits) == 1:
            return fits[0]
    return None


def not_a_number(cell: object, row: int) -> StudyError:
    text = tidy(cell)
    cure = "Correct it, or leave the cell empty to drop the row."
    if is_number(text):
        cure = "The table mixes decimal points and decimal commas: make them agree."
    elif _DATE.match(text):
        cure = "Dates and times are not read: give them as numbers, such as years or seconds."
    return StudyError(f"row {row} holds '{str(cell)[:60]}', which is not a number. {cure}")
