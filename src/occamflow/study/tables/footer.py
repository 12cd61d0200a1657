"""Notes and totals under a table, which are not data."""

import re
from collections.abc import Sequence

import numpy as np

from occamflow.errors import StudyError
from occamflow.study.tables import cells
from occamflow.study.tables.layout import Row
from occamflow.study.tables.table import Table

# The footer is judged from this many rows at the bottom.
TAIL_ROWS = 60

_TOTAL = re.compile(r"((grand |sub)?totals?|sum|mean|average|avg\.?|median) ?:?")
# These could name a sample, so they count only in a footer that also has a total.
_OTHER_SUMMARY = re.compile(r"(n|count|m(in|ax)(imum)?|s\.?d\.?|sem?|st(andar)?d.*|variance) ?:?")


def footer_size(tail: Sequence[Row], width: int) -> int:
    """How many of these last rows are notes, or are labelled as totals and the like."""
    starts_with_number = any(cells.is_number(row[0]) for row in tail if row)
    labels = [next(filter(None, map(cells.tidy, row)), "") for row in tail]
    kept, has_total = len(tail), False
    for index in reversed(range(1, len(tail))):
        label = labels[index]
        if _is_note(tail[index], width, starts_with_number):
            kept = index if kept == index + 1 else kept
        elif label in labels[:index]:
            break  # a category of the data
        elif _TOTAL.fullmatch(label) or (has_total and _OTHER_SUMMARY.fullmatch(label)):
            kept, has_total = index, True
        elif not _OTHER_SUMMARY.fullmatch(label):
            break
    return len(tail) - kept


def _is_note(row: Row, width: int, starts_with_number: bool) -> bool:
    filled = [cell for cell in row if cell.strip()]
    if any(map(cells.is_value, filled)) or any(map(cells.is_spoilt_number, filled)):
        return False
    if filled and all(cells.tidy(cell) in cells.MISSING for cell in filled):
        return False  # a gap, which is counted
    is_ruler = not any(map(str.isalnum, "".join(filled)))
    is_padded = width > 1 and starts_with_number and filled == list(row[:1])
    return is_ruler or is_padded or len(row) < width or len(filled) > width


def refuse_bare_totals(table: Table) -> None:
    """A last row that has no label which we know, and yet adds up each column that it fills."""
    if len(table.row_numbers) < 4:
        return
    columns = [column for column in table.columns if column.dtype.kind in "fi"]
    columns = [column.astype(float) for column in columns if np.isfinite(column[-1])]
    with np.errstate(all="ignore"):
        is_sum = all(np.isclose(np.nansum(c[:-1]), c[-1], rtol=1e-4, atol=0) for c in columns)
        stands_out = any(abs(c[-1]) > 2 * np.fmax.reduce(np.abs(c[:-1])) > 0 for c in columns)
    # A few small numbers can add up by chance, though hardly in two columns at once.
    is_repeated = len(table.row_numbers) > 4 and sum(c[-1] != 0 for c in columns) > 1
    if is_sum and (stands_out or is_repeated):
        raise StudyError(
            f"row {table.row_numbers[-1]} is the sum of the rows above it. Add skip_footer: 1 "
            "beside 'file' if it is a total, or skip_footer: 0 if it is data."
        )
