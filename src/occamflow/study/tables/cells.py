"""Recognising numbers, dates and gaps in cells as people write them."""

import json
import re
from collections.abc import Iterable

import numpy as np

GAPS = {"", "na", "n/a", "n.a.", "#n/a", "nan", "null", "none", "<na>", "nat", "?", "."}
GAPS |= {mark * count for mark in "*-\N{EM DASH}" for count in range(1, 20)}
COMMENT_MARK = re.compile(r"[ \t]*(?:#(?!N/A|[A-Z/0]+[!?])|%)[#% ]*")  # #DIV/0! is a cell
_INFINITE = r"[-+]?inf(?:inity)?"
_TRUTH = {"true": 1.0, "false": 0.0}
_TIDY = str.maketrans(
    "\N{MINUS SIGN}\N{EN DASH}\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}’"
    "０１２３４５６７８９．－＋",
    "--   '0123456789.-+",
)


def _pattern(decimal: str, groups: str) -> re.Pattern[str]:
    """Return the pattern of a number with this decimal mark, and these between thousands."""
    fraction = r"\.\d*" if decimal == "." else r",\d+"  # '1.' is a number, but '1,' is in a list
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{groups}]\d{{3}})+)"
    return re.compile(rf"(?a:[-+]?(?:{whole}(?:{fraction})?|[{decimal}]\d+)(?:[ed][-+]?\d+)?)")


_GROUP_MARKS = {".": ", '", ",": ". '"}
_NUMBER = {decimal: _pattern(decimal, groups) for decimal, groups in _GROUP_MARKS.items()}
_TO_PYTHON = {
    decimal: str.maketrans(f"{decimal}d", ".e", groups) for decimal, groups in _GROUP_MARKS.items()
}
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = (
    r"\d{1,4}([-/.])\d{1,2}\1\d{1,4}|\d{4}-\d\d"
    rf"|(?:\d{{1,2}}[-. ]+)?{_MONTH}[-, ]+\d{{1,4}}(?:,? \d{{4}})?"
)
_TIME = r"\d+:\d\d(?::\d\d(?:\.\d+)?)? ?(?:[ap]m|z|utc|[-+]\d\d(?::?\d\d)?)?"
_DATE = re.compile(rf"(?:{_DAY})(?:[ t]{_TIME})?|{_TIME}")
_ANY_NUMBER = re.compile(f"{_NUMBER['.'].pattern}|{_NUMBER[','].pattern}|{_INFINITE}|true|false")
# A limit such as <0.05 is a value too, wherever the layout of a table is judged.
_VALUE = re.compile(f"(?:[<>≤≥]=? ?)?(?:{_ANY_NUMBER.pattern})|{_DATE.pattern}")
_SPOILT = re.compile(
    r"[<>~≈≤≥]=? ?[-+]?\.?\d.*|\(\d+\.\d+\)|[-+]?[\d.,]+(?:[-*?]|\s?±.*)"
    r"|#[a-z/0]+[!?]|=\w.*|[-+]?\d+[.,]\d+ ?[^\W\d]{1,4}"
)
_CURES = {
    r"[<>≤≥]|b?[dq]l$|lo[dq]$|n\.?d\.?$": "A limit says something about the value, so keep it: "
    "write it as <0.05 or >100 in the observed column, and put censored(...) round the likelihood.",
    r"=": "This formula was never computed: open the workbook in a spreadsheet and save it, or "
    "list the row under 'skip_lines' if it is not data.",
    r"\([\d.,]+\)$|[\d.,]+-$": "Write a negative number with a minus sign in front.",
    r"(?:about |ca?\.? ?|[-+~≈])?\.?\d": "Leave only the number in the cell, without units, "
    "marks or an error.",
    r"\W|miss|err|no data|[mx]$": "Correct it, or list it under 'missing' if nothing was measured.",
}
_AS_A_LABEL = (
    'Use a label as in state == "treated" or a[state]. To observe it, name that under define.'
)


def tidy(cell: object) -> str:
    """Return the cell stripped and in lower case, with ASCII digits, signs and spaces."""
    text = str(cell)
    return (text if text.isascii() else text.translate(_TIDY)).strip().lower()


def is_gap(cell: object) -> bool:
    return tidy(cell) in GAPS


def to_number(text: str, decimal: str) -> float | None:
    """Return a tidy cell's number, or NaN if it is a gap, or None if it is text."""
    if _NUMBER[decimal].fullmatch(text):
        return float(text.translate(_TO_PYTHON[decimal]))
    if re.fullmatch(_INFINITE, text):
        return float(text)
    return np.nan if text in GAPS else _TRUTH.get(text)


def as_number(cell: object) -> float | None:
    """Return what `to_number` gives for any cell, with a point as the decimal mark."""
    return to_number(tidy(cell), ".")


def is_number(cell: str) -> bool:
    """Return whether the cell is a number under either decimal mark, or true or false."""
    return _ANY_NUMBER.fullmatch(tidy(cell)) is not None


def is_date(cell: str) -> bool:
    return _DATE.fullmatch(tidy(cell)) is not None and not is_number(cell)


def is_value(cell: str) -> bool:
    """Return whether the cell is a number, a limit such as <0.05, a date or a time."""
    return _VALUE.fullmatch(tidy(cell)) is not None


def is_spoilt_number(cell: str) -> bool:
    """Return whether the cell is a faulty datum such as '2.5*' or '#DIV/0!', and no name."""
    return _SPOILT.fullmatch(tidy(cell)) is not None and not is_value(cell)


def form(label: str) -> str:
    """Return what the labels of a series share, so that 'S1' is like 'S12'.

    Every value has the form '0', and a gap has an empty one.
    """
    return "0" if is_value(label) else "" if is_gap(label) else re.sub(r"\d+", "0", tidy(label))


def may_group_thousands(column: Iterable[str]) -> bool:
    """Return whether points could mark thousands, as in a column of 987 and 1.234."""
    text = "\n".join(column)
    forms = (r"-?[1-9]\d{0,2}\.\d{3}", r"-?[1-9]\d{1,2}")
    return all(re.search(rf"(?m)^[^\S\n]*{form}[^\S\n]*$", text) for form in forms)


def decimal_mark(cells: Iterable[str]) -> str | None:
    """Return the decimal mark of the first cell that shows one. `1,234` shows nothing."""
    for text in map(tidy, cells):
        fits = [mark for mark, pattern in _NUMBER.items() if pattern.fullmatch(text)]
        if len(fits) == 1:
            return fits[0]
    return None


def cure(cell: object, is_among_numbers: bool) -> str:
    """Advise on text in a column of numbers. Limits and labels are data, so they must stay."""
    text = tidy(cell)
    if is_number(text):
        return "The table mixes decimal points and decimal commas: make them agree."
    if is_date(text):
        return "The column mixes numbers and dates: make them agree."
    for pattern, advice in _CURES.items():
        if re.match(pattern, text):
            return advice
    if not is_among_numbers:
        return _AS_A_LABEL
    quoted = json.dumps(str(cell).strip()[:60], ensure_ascii=False)
    return (
        f"If nothing was measured there, add missing: [{quoted}] beside 'file' or 'values'. "
        "If it means that the value lay beyond a limit, write that, as in >100, and put "
        "censored(...) round the likelihood."
    )
