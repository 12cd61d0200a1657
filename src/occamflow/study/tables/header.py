"""Finding the line that names the columns, and the line at which the data start."""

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
    """A table's header, and a sample of the rows below it."""

    line: int  # 0 if no line names the columns
    cells: Row
    start: int  # the first line that may be data
    body: Sequence[Row]  # the first rows from there that hold values


class _Merit(NamedTuple):
    """What makes a line the header. Candidates compare as tuples, so earlier fields weigh most."""

    names: int
    is_over_numbers: bool = False
    is_not_prose: bool = False
    fits: bool = False
    is_not_comment: bool = False


def find_header(grid: Grid, sought: Collection[str]) -> Header:
    """Find the header by the loose names in `sought`, or failing that by the table's shape."""
    line, heading, start = _by_names(grid, sought) or _by_shape(grid)
    body = [*map(grid.row, _body(grid, start, 100))]
    width = max(map(filled_length, [heading, *body]))
    return Header(line, [cell.strip()[:_LONGEST_HEADER] for cell in heading[:width]], start, body)


def places_named(row: Row, sought: Collection[str]) -> dict[str, int]:
    """Return the place of each sought name that the row holds."""
    names = (loose_name(name_for(cell[:_LONGEST_HEADER], sought)) for cell in row)
    return {name: place for place, name in enumerate(names) if name in sought}


def numeric_places(rows: Iterable[Row]) -> set[int]:
    """Return the columns that mostly hold numbers or dates."""
    counts = Counter(
        place for row in rows for place, cell in enumerate(row) if cells.is_value(cell)
    )
    most = max(counts.values(), default=0)
    return {place for place, count in counts.items() if 2 * count >= most}


def _body(grid: Grid, start: int, most: int = SAMPLE_ROWS + 1) -> list[int]:
    """Return the first lines from `start` that hold a value.

    Those that start like comments are left out, unless nearly all do.
    """
    lines, plain = [], []
    for line in grid.sample(start):
        if any(map(cells.is_value, grid.row(line))):
            lines.append(line)
            plain += [] if line in grid.marked else [line]
            if len(plain) == most:
                break
    return plain if 3 * len(plain) >= min(len(lines), 9) or len(lines) < 2 else lines[:most]


def _by_names(grid: Grid, sought: Collection[str]) -> tuple[int, Row, int] | None:
    """Return the header's line, its cells and the next line, or None if no name is found.

    The header is the line with most of the study's names, even in a comment. Of equals, it is the
    last above the data.
    """
    best = _Merit(0)
    candidates: list[tuple[int, Row]] = []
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
                best, candidates = merit, [(line, heading)]
                start = _first_row(grid, line, len(heading), named.values())
            elif merit == best and candidates[-1][0] < line < start:
                candidates.append((line, heading))
    if not candidates:
        return None
    (rival_line, rival), (line, heading) = candidates[0], candidates[-1]
    if line in grid.marked and places_named(rival, sought) != places_named(heading, sought):
        raise StudyError(
            f"rows {rival_line} and {line} could each be the header. Add the other under "
            "'skip_lines'."
        )
    return line, heading, line + 1


def _first_row(grid: Grid, header: int, width: int, named: Collection[int]) -> int:
    """Return the first row that is as long as the header, or has values under its names."""
    for most in (3, SAMPLE_ROWS):  # seldom is it not among the first
        for line in _body(grid, header + 1, most):
            row = grid.row(line)
            if len(row) >= width or all(map(cells.is_value, cells_at(row, named))):
                return line
    return grid.last


def _by_shape(grid: Grid) -> tuple[int, Row, int]:
    """Return the header's line, its cells and the start of the data, with no names to go by.

    The header is the fullest line of text above the first row of numbers. If there is none, its
    line is 0.
    """
    if not (valued := _body(grid, 0)):
        raise StudyError(NO_ROWS)
    rows = {line: grid.row(line) for line in grid.sample()}
    rows |= {line: grid.headings(line)[0] for line in grid.marked & {*rows} - {*valued}}
    body = [rows[line] for line in valued[len(valued) // 2 :][-50:]]  # surely past any title
    numeric = numeric_places(body)
    start = _start_of_data(rows, valued, body, numeric)

    def merit(candidate: tuple[int, Row]) -> tuple[int, bool, int]:
        line, row = candidate
        names = {loose_name(cell) for cell in row if not cells.is_value(cell)} - {""}
        return len(names), not all(map(_UNIT.fullmatch, row)), line

    headings = ((line, row) for line in rows if line < start for row in grid.headings(line))
    fitting = [(line, row) for line, row in headings if _fits(grid, row, body, is_exact=True)]
    line, heading = max(fitting, key=merit, default=(0, [""] * max(map(filled_length, body))))
    between = (rows[number] for number in valued if 0 < line < number < start)
    has_rows = any(sum(map(cells.is_number, row)) >= len(numeric) for row in between)
    return line, heading, line + 1 if has_rows else start


def _start_of_data(
    rows: dict[int, Row], valued: Sequence[int], body: Sequence[Row], numeric: Collection[int]
) -> int:
    """Return the first line that is shaped like the rows of `body`, which are surely data.

    `rows` are the first rows by line, `valued` the lines that hold a value, and `numeric` the
    columns of numbers.
    """
    width, longest = mode(map(filled_length, body)), max(map(len, body))
    whole = {line for line, row in rows.items() if width <= len(row) and not any(row[longest:])}

    def are_data(line: int) -> list[bool]:
        """Return, for each filled cell in the numeric columns, whether it is a datum."""
        filled = (cell for cell in cells_at(rows[line], numeric) if not cells.is_gap(cell))
        return [cells.is_value(cell) or cells.is_spoilt_number(cell) for cell in filled]

    def is_words(line: int) -> bool:
        flags = are_data(line)
        return not any(flags) and 2 * len(flags) > len(numeric)

    words = list(filter(is_words, rows))
    clean = (line for line in valued if line in whole and {*are_data(line)} == {True})
    start, second = next(clean, valued[0]), next(clean, 0)
    # A lone number above the heading, such as a count or a year, is part of the title.
    is_lone = len(are_data(start)) < (len(numeric) if words and words[0] < start else width)
    if is_lone and any(start < line < second and line in whole for line in words):
        start = second
    # Rows with faults or gaps are data too, if they stand under a heading or start with a number.
    for line in [line for line in reversed(rows) if line < start]:
        if line not in whole:
            break
        if line in words:
            return line + 1
        if cells.is_value(rows[line][0]) and filled_length(rows[line]) > 1:
            start = line
    return start


def _fits(grid: Grid, heading: Row, body: Sequence[Row], is_exact: bool = False) -> bool:
    """Return whether the heading has a cell for each column of the body.

    Where spaces part the cells, a last column of text may have any number of words.
    """
    width = mode([*map(filled_length, body)] or [0])
    if not grid.is_aligned:
        return len(heading) >= width and not (is_exact and any(heading[max(map(len, body)) :]))
    least = width if is_exact else min(max(numeric_places(body), default=width) + 2, width)
    return least <= len(heading) <= (width if is_exact else max(map(len, body), default=0))
