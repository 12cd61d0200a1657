"""Lines that break a table's pattern: a second table, and rows with too many or too few cells."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from occamflow.arrays import Array
from occamflow.errors import StudyError
from occamflow.model.parser import loose_name
from occamflow.study.reading import Cause
from occamflow.study.tables import cells
from occamflow.study.tables.grid import SAMPLE_ROWS, Grid, Row, cells_at, filled_length
from occamflow.study.tables.header import PROSE
from occamflow.study.tables.lines import ColumnLayout


def refuse_breaks(
    grid: Grid,
    layout: ColumnLayout,
    lines: Array,
    columns: Mapping[int, Array],
    comments: bool | None,
) -> None:
    """Refuse a second table, or a row of the wrong length, among the lines of data.

    `columns` were parsed from `lines`. Their gaps and surplus cells show which few lines need a
    closer look.
    """
    is_ragged = columns.get(layout.width, np.zeros(len(lines), "S1")) != b""
    if grid.is_aligned:
        is_ragged |= pd.isna(columns[layout.width - 1])
    suspects = lines[is_ragged][:SAMPLE_ROWS].tolist()
    suspects += [] if comments else grid.left_out.get(Cause.COMMENT, [])[:SAMPLE_ROWS]
    for place in layout.judged:
        is_suspect = np.append(False, pd.isna(columns[place][:-1]))  # after a gap or a blank line
        if columns[place].dtype == object:
            is_suspect |= columns[place] == layout.header.cells[place]
        suspects += lines[is_suspect][:SAMPLE_ROWS].tolist()
    for line in sorted({line for line in suspects if lines[0] < line < lines[-1]}):
        if not grid.is_kept[line] and _starts_table(grid, layout, line):
            raise StudyError(
                f"row {line} seems to start a second table. Beside 'file', add skip_lines: "
                f"[{line}..{grid.last}] to read only the first, or skip_lines: [{line}] if the "
                "same table goes on."
            )
    for line in lines[is_ragged]:
        _check_length(grid.row(line), line, layout, grid.is_aligned)


def _starts_table(grid: Grid, layout: ColumnLayout, line: int) -> bool:
    """Return whether the line is the header again, a new heading, or a row of a new width."""
    row = grid.headings(line)[0]
    if layout.names <= {*map(loose_name, row)} - {""} and PROSE.isdisjoint(row):
        return True
    if not grid.is_in[line]:
        return False
    if not layout.is_like_data(row):
        return not all(map(cells.is_gap, cells_at(row, layout.judged)))
    before = {len(body_row) for body_row in layout.header.body[:3]}
    after = {len(grid.row(below)) for below in range(line, min(line + 2, grid.last) + 1)}
    return grid.is_blank(line - 1) and len(before) == len(after) == 1 and before != after


def _check_length(row: Row, line: int, layout: ColumnLayout, is_aligned: bool) -> None:
    """Refuse a row with too many or too few cells, if that could move a number.

    Text at the end of a row may be absent or hold the delimiter, since it moves none.
    """
    length, last = filled_length(row), max(layout.used)
    has_numbers = all(map(cells.is_value, cells_at(row, layout.numeric)))
    if is_aligned and 0 < length < layout.width and not (has_numbers and length > last):
        raise StudyError(
            f"row {line} has too few cells, and spaces do not show which is missing. Write NaN in "
            f"the gap, or add skip_lines: [{line}] if the line is not data."
        )
    after = row[last + 1 : layout.width]
    if length > layout.width and (not after or any(map(cells.is_value, after))):
        raise StudyError(
            f"row {line} has more cells than the table has columns. Put quotes round text that "
            "holds the delimiter, or set 'delimiter'. If commas also mark decimals or thousands, "
            "save the table with semicolons."
        )
