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
    """Text below the last whole row. Prose that is set apart may hold numbers."""

    def lacks_a_number(line: int) -> bool:
        return not all(map(cells.is_value, cells_at(grid.row(line), layout.judged)))

    below = takewhile(lacks_a_number, grid.filled(step=-1))
    for line in sorted(islice(below, 10 * SAMPLE_ROWS)):
        row = grid.row(line)
        fits = filled_length(row) <= layout.width <= len(row)
        is_apart = grid.is_blank(line - 1) or not grid.is_in[line - 1]
        if layout.is_like_data(row):
            # The fewer its words, the more it must stand apart from the data.
            follows_note = 0 in layout.numeric and line - 1 in grid.left_out.get(Cause.NOTE, ())
            text = row[0] if fits and not follows_note else " ".join(row)
            fewest = 1 if follows_note else (1 if is_apart else 3) + fits
            is_note = len(re.findall(r"[^\W\d]{2,}", text)) >= fewest
            is_note |= is_apart and grid.is_aligned and any(cell.endswith(",") for cell in row)
            is_note &= not any(map(cells.is_spoilt_number, row))
        else:
            is_padded = layout.width > 1 and 0 in layout.numeric and not any(row[1:])
            is_ruler = not re.search(r"\w", "".join(row))
            is_note = is_apart or is_padded or is_ruler or not fits
        grid.leave_out([line] if is_note else (), Cause.NOTE)


def leave_out_statistics(grid: Grid) -> None:
    """A last block of rows with labels such as Total, Mean and SD, which no row above has."""
    found: dict[int, str] = {}
    for line in grid.sample(step=-1, size=4 * _LONGEST_BLOCK):
        label = _label(grid, line)
        if not found and cells.is_value(label):
            return  # the last row has no label
        if _STATISTIC.fullmatch(label) or any(map(cells.is_value, grid.row(line))):
            found[line] = label
    lines, labels = [*reversed(found)], [*reversed(found.values())]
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
    """A few last rows, set apart by the only blank line, whose labels leave the series above."""
    lines = [*grid.sample(step=-1, size=4 * _LONGEST_BLOCK)][::-1]
    starts = [place for place, line in enumerate(lines) if place and grid.is_blank(line - 1)]
    if len(starts) != 1 or len(lines) - starts[0] > min(_LONGEST_BLOCK, starts[0] / 2):
        return
    labels = [cells.form(_label(grid, own)) for own in lines]
    above, block, line = {*labels[: starts[0]]}, labels[starts[0] :], lines[starts[0]]
    is_new = len({*block}) == len(block) and {*above, "0"}.isdisjoint(block)
    if len(above) == 1 and is_new and not grid.is_kept[line]:
        raise StudyError(
            f"row {line} follows a blank line, and its label is unlike those above. Add "
            f"skip_lines: [{line}..{lines[-1]}] beside 'file' if the data end before it, or "
            f"keep_lines: [{line}] if they go on."
        )


def _label(grid: Grid, line: int) -> str:
    """The line's first cell that is not empty."""
    return next(filter(None, map(cells.tidy, grid.row(line))), "")
