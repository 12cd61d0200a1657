"""Where the data start among titles, headers and units, and which row names the columns."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import islice

from occamflow.errors import StudyError
from occamflow.model.scope import loose_name
from occamflow.study.tables import cells
from occamflow.study.tables.table import name_for

Row = Sequence[str]

# The layout is judged from this many rows at the top.
SAMPLE_ROWS = 500
_LONGEST_HEADER = 500

_UNIT = re.compile(
    r"[(\[].*|.*[/^°%²³].*|-?|[GMkcmuµμnp]?(?:[msgVAWJKNLl]|Hz|Pa|eV|mol|[oO]hm|Ω|bar|rad|Jy)"
    r"|sec|min|h|d|yr|days|years|deg|dB|mag|ppm|a\.?u\.?"
)


def _body_of(rows: Sequence[Row]) -> list[Row]:
    """Rows that are surely data: the later half of those that hold a number or a date."""
    filled = [row for row in rows if any(map(cells.is_value, row))]
    return filled[len(filled) // 2 :][-50:]


def first_data_row(rows: Sequence[Row]) -> int:
    body = _body_of(rows)
    if not body:
        raise StudyError("it holds no rows of numbers. Check the file, 'skip_rows' and 'sheet'.")
    width = Counter(map(len, body)).most_common(1)[0][0]
    counts = Counter(
        place for row in body for place, cell in enumerate(row) if cells.is_value(cell)
    )
    numeric = [place for place, count in counts.items() if 2 * count >= max(counts.values())]

    def numbers(row: Row) -> int:
        return sum(cells.is_value(row[place]) for place in numeric if place < len(row))

    def texts(row: Row) -> int:
        filled = (
            cells.tidy(row[place]) not in cells.MISSING for place in numeric if place < len(row)
        )
        return sum(filled) - numbers(row)

    def is_clean(row: Row) -> bool:
        return len(row) == width and numbers(row) > 0 and texts(row) == 0

    def is_faulty(row: Row) -> bool:
        tidy = [text for text in map(cells.tidy, row) if text.strip("-")]
        is_like_data = all(text in cells.MISSING or re.search(r"\d[.,]\d", text) for text in tidy)
        return numbers(row) > 0 or is_spoilt(row) or (bool(tidy) and is_like_data)

    def is_spoilt(row: Row) -> bool:
        return len(row) == width and any(map(cells.is_spoilt_number, row))

    def is_heading(row: Row) -> bool:
        return not is_faulty(row) and 2 * texts(row) > len(numeric)

    filled = [index for index, row in enumerate(rows) if any(cell.strip() for cell in row)]
    clean = list(islice((index for index in filled if is_clean(rows[index])), 2))
    # A lone number above the heading, such as a count or a year, is part of the title.
    if len(clean) > 1 and any(map(is_heading, rows[clean[0] + 1 : clean[1]])):
        first = rows[clean[0]]
        is_prose = numbers(first) < len(first) and not any(map(is_heading, rows[: clean[0]]))
        clean = clean[1:] if is_prose or numbers(first) < len(numeric) else clean
    start = clean[0] if clean else rows.index(body[0])

    # Faulty rows straight under a heading are data, to be reported rather than skipped.
    above = [index for index in filled if index < start]
    while above and is_faulty(rows[above[-1]]):
        faulty = above.pop()
        start = faulty if is_spoilt(rows[faulty]) and numbers(rows[faulty]) else start
    if above and is_heading(rows[above[-1]]) and len(rows[above[-1]]) == width:
        return min(index for index in filled if index > above[-1])
    return start


def choose_header(candidates: Sequence[Row], width: int, wanted: Collection[str]) -> list[str]:
    """Of the rows above the data, the one with most of the names that the study uses."""

    def merit(row: Row) -> tuple[int, int, bool]:
        names = {loose_name(name_for(cell, wanted)) for cell in row}
        is_units = all(_UNIT.fullmatch(cell) for cell in row)
        return len(names & set(wanted)), len(names - {""}), not is_units

    fitting = [
        [cell.strip()[:_LONGEST_HEADER] for cell in row]
        for row in candidates
        if len(row) >= width and not any(row[width:])
    ]
    return max(reversed(fitting), key=merit, default=[""] * width)[:width]
