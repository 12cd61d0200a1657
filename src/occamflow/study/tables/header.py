"""Which line names the columns, and where the table starts."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from statistics import mode
from typing import NamedTuple

from occamflow.errors import StudyError
from occamflow.model.scope import loose_name
from occamflow.study.tables import cells
from occamflow.study.tables.grid import Grid, Row, cells_at, filled_length
from occamflow.study.tables.table import name_for

_LONGEST_HEADER = 500
_PROSE = {"against", "and", "as", "by", "for", "in", "of", "on", "over", "versus", "vs", "with"}
_UNIT = re.compile(
    r"[(\[].*|.*[/^°%²³].*|-?|[GMkcmuµμnp]?(?:[msgVAWJKNLl]|Hz|Pa|eV|mol|[oO]hm|Ω|bar|rad|Jy)"
    r"|sec|min|h|d|yr|days|years|deg|dB|mag|ppm|a\.?u\.?"
)


class Header(NamedTuple):
    line: int | None  # None if no line names the columns
    cells: list[str]
    start: int  # the first line that may be data


def places_named(row: Row, wanted: Collection[str]) -> dict[str, int]:
    """Where the row has each of the loose names that the study uses."""
    names = (loose_name(name_for(cell[:_LONGEST_HEADER], wanted)) for cell in row)
    return {name: place for place, name in enumerate(names) if name in wanted}


def numeric_places(rows: Iterable[Row]) -> list[int]:
    """The columns that mostly hold numbers or dates."""
    counts = Counter(place for row in rows for place, c in enumerate(row) if cells.is_value(c))
    most = max(counts.values(), default=0)
    return sorted(place for place, count in counts.items() if 2 * count >= most)


def body_of(grid: Grid, rows: Mapping[int, Row], after: int = 0) -> list[Row]:
    """The rows that hold a value, less those that start like comments, unless nearly all do."""
    lines = [line for line, row in rows.items() if line > after and any(map(cells.is_value, row))]
    plain = sorted({*lines}.difference(grid.marked))
    return [
        rows[line]
        for line in (
            plain if len(plain) > 2 or plain[-1:] == lines[-1:] != [] and len(lines) < 4 else lines
        )
    ]


def find_header(grid: Grid, rows: Mapping[int, Row], wanted: Collection[str]) -> Header:
    """`rows` are the first that are not blank, by line."""
    return _by_names(grid, rows, wanted) or _by_shape(grid, rows)


def _by_names(grid: Grid, rows: Mapping[int, Row], wanted: Collection[str]) -> Header | None:
    """The line with most of the study's names, even in a comment."""
    merits: dict[tuple[int, tuple[str, ...]], tuple[int, ...]] = {}
    best: tuple[int, ...] = (0,)
    for line, row in rows.items():
        is_data = any(map(cells.is_value, row)) and line not in grid.marked[:1000]
        if is_data and best[:2] == (len(wanted), True):
            break
        for heading in grid.headings(line) if wanted else ():
            if not (named := places_named(heading, wanted)):
                continue
            below = body_of(grid, rows, line)[:30]
            fits = _fits(grid, heading, below)
            if fits or grid.delimiter != " ":
                is_numeric = not {*named.values()}.isdisjoint(numeric_places(below))
                is_prose = not _PROSE.isdisjoint(word.strip(".") for word in heading)
                merit = (len(named), is_numeric, fits, line not in grid.marked, not is_prose)
                merits.setdefault((line, tuple(heading)), merit)
                best = max(best, merit)
                if fits:
                    break
    if not (found := [candidate for candidate, merit in merits.items() if merit == best]):
        return None
    (other, rival), (line, heading) = found[0], found[-1]
    if line in grid.marked and places_named(rival, wanted) != places_named(heading, wanted):
        raise StudyError(
            f"rows {other} and {line} could each be the header. List the one that is not under "
            "'skip_lines'."
        )
    return Header(line, _trimmed(heading, body_of(grid, rows, line)), line + 1)


def _by_shape(grid: Grid, rows: Mapping[int, Row]) -> Header:
    """With no names to go by: the fullest line of text above the first row of numbers."""
    if not (body := body_of(grid, rows)):
        raise StudyError("it holds no rows of numbers. Check the file, 'skip_rows' and 'sheet'.")
    is_own = set(map(id, body))
    lines = [line for line, row in rows.items() if id(row) in is_own or line not in grid.marked]
    body = body[len(body) // 2 :][-50:]
    width, numeric = mode(map(len, body)), numeric_places(body)

    def counts(line: int) -> tuple[int, int]:
        """Of values and of words, in the numeric columns."""
        own = [cell for cell in cells_at(rows[line], numeric) if not cells.is_gap(cell)]
        values = sum(cells.is_value(cell) or cells.is_spoilt_number(cell) for cell in own)
        return values, len(own) - values

    def is_heading(line: int) -> bool:
        return counts(line)[0] == 0 and 2 * counts(line)[1] > len(numeric)

    clean = (n for n in lines if len(rows[n]) == width and counts(n)[0] and not counts(n)[1])
    start, second = next(clean, lines[-1]), next(clean, 0)
    # A lone number above the heading, such as a count or a year, is part of the title.
    is_lone = counts(start)[0] < width and not any(is_heading(n) for n in lines if n < start)
    if (is_lone or counts(start)[0] < len(numeric)) and any(
        is_heading(n) for n in lines if start < n < second
    ):
        start = second
    # Faulty rows are data too, if they stand under a heading or start with a number.
    above = [line for line in lines if line < start]
    while above and len(rows[above[-1]]) == width and not is_heading(above[-1]):
        line = above.pop()
        start = line if cells.is_value(rows[line][0]) and filled_length(rows[line]) > 1 else start
    if above and is_heading(above[-1]) and len(rows[above[-1]]) == width:
        start = above[-1] + 1

    def merit(candidate: tuple[int, Row]) -> tuple[int, bool, int]:
        line, row = candidate
        return len({*map(loose_name, row)} - {""}), not all(map(_UNIT.fullmatch, row)), line

    headings = ((line, row) for line in rows if line < start for row in grid.headings(line))
    fitting = [(line, row) for line, row in headings if _fits(grid, row, body)]
    line, heading = max(fitting, key=merit, default=(0, [""] * max(map(filled_length, body))))
    return Header(line or None, _trimmed(heading, body), start)


def _fits(grid: Grid, heading: Row, body: Sequence[Row]) -> bool:
    """Whether the heading has a cell for each column. Spaces may also part words in the last."""
    width = mode([*map(filled_length, body)] or [0])
    if grid.delimiter != " ":
        return len(heading) >= width
    return (
        len(heading) == width or max(numeric_places(body), default=width) + 1 < len(heading) < width
    )


def _trimmed(heading: Row, body: Sequence[Row]) -> list[str]:
    width = max(map(filled_length, [heading, *body]))
    return [cell.strip()[:_LONGEST_HEADER] for cell in heading[:width]]
