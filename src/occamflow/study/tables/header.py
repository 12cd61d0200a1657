"""Which line names the columns, and where the table starts."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from statistics import mode
from typing import NamedTuple

from occamflow.errors import StudyError
from occamflow.model.parser import loose_name
from occamflow.study.tables import cells
from occamflow.study.tables.grid import SAMPLE_ROWS, Grid, Row, cells_at, filled_length
from occamflow.study.tables.table import name_for

NO_ROWS = "it holds no rows of numbers. Check the file, 'sheet' and the keys that skip lines."

_LONGEST_HEADER = 500
PROSE = {"against", "and", "as", "by", "for", "of", "on", "over", "versus", "vs", "vs.", "with"}
_LETTER = re.compile(r"[^\W\d](?<!\d[eE])")  # other than an exponent's
_UNIT = re.compile(
    r"[(\[].*|.*[/^°%²³].*|-?|[GMkcmuµμnp]?(?:[msgVAWJKNLl]|Hz|Pa|eV|mol|[oO]hm|Ω|bar|rad|Jy)"
    r"|sec|min|h|d|yr|days|years|deg|dB|mag|ppm|a\.?u\.?"
)


class Header(NamedTuple):
    line: int  # 0 if no line names the columns
    cells: Row
    start: int  # the first line that may be data
    body: Sequence[Row]  # the first rows from there that hold values


class _Merit(NamedTuple):
    """What makes a line the header, the weightiest first."""

    names: int
    is_over_numbers: bool = False
    is_not_prose: bool = False
    fits: bool = False
    is_not_comment: bool = False


def find_header(grid: Grid, sought: Collection[str]) -> Header:
    """`sought` holds the loose names of the headers that the study uses."""
    line, heading, start = _by_names(grid, sought) or _by_shape(grid)
    body = [*map(grid.row, _body(grid, start, 100))]
    width = max(map(filled_length, [heading, *body]))
    return Header(line, [cell.strip()[:_LONGEST_HEADER] for cell in heading[:width]], start, body)


def places_named(row: Row, sought: Collection[str]) -> dict[str, int]:
    names = (loose_name(name_for(cell[:_LONGEST_HEADER], sought)) for cell in row)
    return {name: place for place, name in enumerate(names) if name in sought}


def numeric_places(rows: Iterable[Row]) -> set[int]:
    """The columns that mostly hold numbers or dates."""
    counts = Counter(place for row in rows for place, c in enumerate(row) if cells.is_value(c))
    most = max(counts.values(), default=0)
    return {place for place, count in counts.items() if 2 * count >= most}


def _body(grid: Grid, start: int, most: int = SAMPLE_ROWS + 1) -> list[int]:
    """The lines that hold a value, less those that start like comments, unless nearly all do."""
    lines, plain = [], []
    for line in grid.sample(start):
        if any(map(cells.is_value, grid.row(line))):
            lines.append(line)
            plain += [] if line in grid.marked else [line]
            if len(plain) == most:
                break
    return plain if 3 * len(plain) >= min(len(lines), 9) or len(lines) < 2 else lines[:most]


def _by_names(grid: Grid, sought: Collection[str]) -> tuple[int, Row, int] | None:
    """The line with most of the study's names, even in a comment. Of equals, the last."""
    best = _Merit(0)
    found: list[tuple[int, Row]] = []
    are_words = all(name[:1].isalpha() for name in sought)
    start = grid.last  # of the data below the best so far
    for line in grid.sample() if sought else ():
        if best >= _Merit(len(sought), True, True, True) and line > start:
            break  # the data have begun
        if are_words and not _LETTER.search(" ".join(grid.row(line))):
            continue
        for heading in grid.headings(line):
            named = places_named(heading, sought)
            if len(named) < max(best.names, 1):
                continue
            below = [*map(grid.row, _body(grid, line + 1, 10))]
            is_numeric = not numeric_places(below).isdisjoint(named.values())
            fits, is_plain = _fits(grid, heading, below), line not in grid.marked
            merit = _Merit(len(named), is_numeric, PROSE.isdisjoint(heading), fits, is_plain)
            if merit > best and (fits or not grid.is_aligned):
                best, found = merit, [(line, heading)]
                start = _first_row(grid, line, len(heading), named.values())
            elif merit == best and found[-1][0] < line < start:
                found.append((line, heading))
    if not found:
        return None
    (other, rival), (line, heading) = found[0], found[-1]
    if line in grid.marked and places_named(rival, sought) != places_named(heading, sought):
        raise StudyError(
            f"rows {other} and {line} could each be the header. Add the other under 'skip_lines'."
        )
    return line, heading, line + 1


def _first_row(grid: Grid, header: int, width: int, named: Collection[int]) -> int:
    """Where the data begin: at a row as long as the header, or with values under its names."""
    for most in (3, SAMPLE_ROWS):  # seldom is it not among the first
        for line in _body(grid, header + 1, most):
            row = grid.row(line)
            if len(row) >= width or all(map(cells.is_value, cells_at(row, named))):
                return line
    return grid.last


def _by_shape(grid: Grid) -> tuple[int, Row, int]:
    """With no names to go by: the fullest line of text above the first row of numbers."""
    if not (valued := _body(grid, 0)):
        raise StudyError(NO_ROWS)
    rows = {line: grid.row(line) for line in grid.sample()}
    rows |= {line: grid.headings(line)[0] for line in grid.marked & {*rows} - {*valued}}
    body = [rows[line] for line in valued[len(valued) // 2 :][-50:]]
    width, numeric = mode(map(filled_length, body)), numeric_places(body)
    longest = max(map(len, body))
    whole = {line for line, row in rows.items() if width <= len(row) and not any(row[longest:])}

    def values(line: int) -> list[bool]:
        own = (cell for cell in cells_at(rows[line], numeric) if not cells.is_gap(cell))
        return [cells.is_value(cell) or cells.is_spoilt_number(cell) for cell in own]

    words = [line for line in rows if not any(own := values(line)) and 2 * len(own) > len(numeric)]
    clean = (line for line in valued if line in whole and {*values(line)} == {True})
    start, second = next(clean, valued[0]), next(clean, 0)
    # A lone number above the heading, such as a count or a year, is part of the title.
    is_lone = len(values(start)) < (len(numeric) if words and words[0] < start else width)
    if is_lone and any(start < line < second and line in whole for line in words):
        start = second
    # Rows with faults or gaps are data too, if they stand under a heading or start with a number.
    for line in [line for line in reversed(rows) if line < start]:
        if line not in whole or line in words:
            start = line + 1 if line in whole else start
            break
        start = line if cells.is_value(rows[line][0]) and filled_length(rows[line]) > 1 else start

    def merit(candidate: tuple[int, Row]) -> tuple[int, bool, int]:
        line, row = candidate
        names = {loose_name(cell) for cell in row if not cells.is_value(cell)} - {""}
        return len(names), not all(map(_UNIT.fullmatch, row)), line

    headings = ((line, row) for line in rows if line < start for row in grid.headings(line))
    fitting = [(line, row) for line, row in headings if _fits(grid, row, body, is_exact=True)]
    line, heading = max(fitting, key=merit, default=(0, [""] * max(map(filled_length, body))))
    between = (rows[own] for own in valued if 0 < line < own < start)
    has_rows = any(sum(map(cells.is_number, row)) >= len(numeric) for row in between)
    return line, heading, line + 1 if has_rows else start


def _fits(grid: Grid, heading: Row, body: Sequence[Row], is_exact: bool = False) -> bool:
    """Whether the heading has a cell for each column. With spaces, a last one of text may vary."""
    width = mode([*map(filled_length, body)] or [0])
    if not grid.is_aligned:
        return len(heading) >= width and not (is_exact and any(heading[max(map(len, body)) :]))
    least = width if is_exact else min(max(numeric_places(body), default=width) + 2, width)
    return least <= len(heading) <= (width if is_exact else max(map(len, body), default=0))
