"""The rules for the lines below the data: notes, and a labelled block of statistics."""

import re
from itertools import islice, takewhile

from occamflow.errors import StudyError
from occamflow.study.reading import Cause
from occamflow.study.tables import cells
from occamflow.study.tables.grid import SAMPLE_ROWS, Grid, cells_at, filled_length
from occamflow.study.tables.lines import ColumnLayout

_TOTALS = r"(grand |sub-?)?totals?|sum|mean|average|avg\.?|median"
_OTHERS = (  # which could also name a sample
    r"n|count|m(in|ax)(imum)?\.?|range|iqr|mode|variance|s\.?d\.?|s\.?e\.?m?|%? ?(rsd|cv) ?%?"
    r"|st\.? ?(andar)?d(ev.*|\.?([ _]?(dev|err).*)?)|\d+ ?%( ci)?"
)
_TOTAL = re.compile(rf"({_TOTALS})( ?\(.*\))? ?:?")
_STATISTIC = re.compile(rf"({_TOTALS}|{_OTHERS})( ?\(.*\))? ?:?")
_LONGEST_BLOCK = 30


def leave_out_notes(grid: Grid, layout: ColumnLayout) -> None:
    """Leave out text below the last whole row. Prose that is set apart may hold numbers."""

    def lacks_a_number(line: int) -> bool:
        return not all(map(cells.is_value, cells_at(grid.row(line), layout.judged)))

    below = takewhile(lacks_a_number, grid.filled(step=-1))
    for line in sorted(islice(below, 10 * SAMPLE_ROWS)):
        if _is_note(grid, layout, line):
            grid.leave_out([line], Cause.NOTE)


def _is_note(grid: Grid, layout: ColumnLayout, line: int) -> bool:
    """Return whether a line at the table's foot is a note, and not a row with a fault."""
    row = grid.row(line)
    fits = filled_length(row) <= layout.width <= len(row)
    is_apart = grid.is_blank(line - 1) or not grid.is_in[line - 1]
    if not layout.is_like_data(row):
        is_padded = layout.width > 1 and 0 in layout.numeric and not any(row[1:])
        is_ruler = not re.search(r"\w", "".join(row))
        return is_apart or is_padded or is_ruler or not fits
    if any(map(cells.is_spoilt_number, row)):
        return False
    if is_apart and grid.is_aligned and any(cell.endswith(",") for cell in row):
        return True
    # The fewer its words, the more it must stand apart from the data.
    follows_note = 0 in layout.numeric and line - 1 in grid.left_out.get(Cause.NOTE, ())
    text = row[0] if fits and not follows_note else " ".join(row)
    fewest_words = 1 if follows_note else (1 if is_apart else 3) + fits
    return len(re.findall(r"[^\W\d]{2,}", text)) >= fewest_words


def leave_out_statistics(grid: Grid) -> None:
    """Leave out a last block of rows with labels such as Total and SD, unlike those above.

    A row that could equally be a sample raises StudyError.
    """
    labelled: dict[int, str] = {}
    for line in grid.sample(step=-1, size=4 * _LONGEST_BLOCK):
        label = _label(grid, line)
        if not labelled and cells.is_value(label):
            return  # the last row has no label
        if _STATISTIC.fullmatch(label) or any(map(cells.is_value, grid.row(line))):
            labelled[line] = label
    lines, labels = [*reversed(labelled)], [*reversed(labelled.values())]
    if not any(map(_STATISTIC.fullmatch, labels)):
        return
    for start in range(max(len(lines) - _LONGEST_BLOCK, 1), len(lines)):
        line, block, above = lines[start], labels[start:], {*map(cells.form, labels[:start])}
        has_names = len(above) == start  # and no series, so that any word could be a sample's
        known = [bool(_STATISTIC.fullmatch(label)) for label in block]
        is_known = all(known) or (not has_names and all(known[:2]) and 2 * sum(known) > len(block))
        is_new = len({*block}) == len(block) and {*above, "0"}.isdisjoint(map(cells.form, block))
        totals = [bool(_TOTAL.fullmatch(label)) for label in block]
        if not (is_known and is_new) or totals == [False] or grid.is_kept[line]:
            continue
        is_lone = totals[:2] == [False, True] and has_names  # South Dakota, and then the total
        if (is_lone or not any(totals)) and not grid.is_blank(line - 1):
            raise StudyError(
                f"row {line} could be a sample or a statistic. Add keep_lines: [{line}] beside "
                f"'file' if it is data, or skip_lines: [{line}] if it is not."
            )
        grid.leave_out(lines[start:], Cause.STATISTICS)
        return


def refuse_strange_block(grid: Grid) -> None:
    """Refuse a few last rows after the only blank line, if their labels break the series."""
    lines = [*grid.sample(step=-1, size=4 * _LONGEST_BLOCK)][::-1]
    starts = [place for place, line in enumerate(lines) if place and grid.is_blank(line - 1)]
    if len(starts) != 1 or len(lines) - starts[0] > min(_LONGEST_BLOCK, starts[0] / 2):
        return
    labels = [cells.form(_label(grid, number)) for number in lines]
    above, block, line = {*labels[: starts[0]]}, labels[starts[0] :], lines[starts[0]]
    is_new = len({*block}) == len(block) and {*above, "0"}.isdisjoint(block)
    if len(above) == 1 and is_new and not grid.is_kept[line]:
        raise StudyError(
            f"row {line} follows a blank line, and its label is unlike those above. Add "
            f"skip_lines: [{line}..{lines[-1]}] beside 'file' if the data end before it, or "
            f"keep_lines: [{line}] if they go on."
        )


def _label(grid: Grid, line: int) -> str:
    """Return the line's first cell that is not empty."""
    return next(filter(None, map(cells.tidy, grid.row(line))), "")
