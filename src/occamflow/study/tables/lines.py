"""What a row of data looks like, and the rules for the lines above the data and for comments."""

from collections.abc import Collection, Sequence
from functools import cached_property

from occamflow.errors import StudyError
from occamflow.model.parser import loose_name
from occamflow.study.reading import Cause, spans
from occamflow.study.tables import cells
from occamflow.study.tables.grid import Grid, Row, cells_at, filled_length
from occamflow.study.tables.header import Header, numeric_places


class ColumnLayout:
    """The table's columns, by place from 0, as its header and first rows show them."""

    def __init__(self, header: Header, used: Sequence[int], labels: Collection[int]) -> None:
        self.header, self.used, self.width = header, used, len(header.cells)
        self.names = {loose_name(header.cells[place]) for place in used}
        fitting = [row for row in header.body if filled_length(row) <= self.width]
        self.numeric = numeric_places(fitting or header.body)
        # A used column of text shows nothing, nor one of labels, of which some may be numbers.
        self.judged = self.numeric.intersection(used).difference(labels)

    @cached_property
    def labels(self) -> set[str]:
        return {cells.form(row[0]) for row in self.header.body if self.is_data(row)} - {""}

    def is_data(self, row: Row) -> bool:
        """Whether it has numbers, and no text, in the used columns."""
        own = [cell for cell in cells_at(row, self.judged) if not cells.is_gap(cell)]
        return bool(own) and all(map(cells.is_value, own))

    def is_like_data(self, row: Row) -> bool:
        """Whether it may be a row with a fault or a gap, which must not pass for text."""
        own = cells_at(row, {*self.numeric, *self.used})
        return (
            any(cells.is_value(cell) or cells.is_spoilt_number(cell) for cell in own)
            or (len(row) == self.width and cells.form(row[0]) in self.labels)
            or (all(map(cells.is_gap, row)) and any(cell.strip(" -*") for cell in row))
        )


def leave_out_title(grid: Grid, layout: ColumnLayout) -> None:
    line = layout.header.line
    above = [grid.row(own) for own in (line - 2, line - 1) if own > 0 and grid.is_in[own]]
    if sum(layout.is_data(row) and cells.form(row[0]) in layout.labels for row in above) == 2:
        raise StudyError(
            f"rows of numbers stand straight above the header in row {line}. Move the header up "
            f"if they are data, or add skip_rows: {line - 1} if they are not."
        )
    grid.is_in[line] = False
    grid.leave_out(range(layout.header.start), Cause.TITLE)


def leave_out_units(grid: Grid, layout: ColumnLayout) -> None:
    for line in grid.filled():
        if layout.is_like_data(grid.row(line)):
            return
        grid.leave_out([line], Cause.UNITS)


def leave_out_comments(grid: Grid, layout: ColumnLayout) -> None:
    """Of the lines that start with # or %, keep those in which the mark may belong to a label."""
    for line in grid.marked_in():
        row, bare = grid.row(line), grid.headings(line)[0]
        if grid.is_aligned and row[0] == "%" and 0 not in layout.numeric:
            row = bare  # as a label, '% yield' would be two cells
        length = filled_length(row)
        fits = length == layout.width if grid.is_aligned else length <= layout.width
        is_limit = any(map(cells.is_spoilt_number, cells_at(row, layout.judged)))
        if not (fits and (layout.is_data(row) or is_limit)) or 0 in layout.judged:
            grid.leave_out([line], Cause.COMMENTED if layout.is_data(bare) else Cause.COMMENT)


def settle_marked_rows(grid: Grid, layout: ColumnLayout, are_comments: bool | None) -> None:
    """Such a row is plainly commented out if, without its mark, its label is like the others."""
    if are_comments is not None or not (lines := grid.marked_in()):
        grid.leave_out(grid.marked_in() if are_comments else (), Cause.COMMENTED)
        return
    others = (grid.row(line) for line in grid.sample() if line not in grid.marked)
    forms, doubts = {cells.form(row[0]) for row in others if layout.is_data(row)}, []
    for line in lines if forms else ():  # if every label has the mark, all are data
        label = grid.row(line)[0].strip()
        bare = cells.form(label.strip('#% "'))
        is_plain = bare in forms - {""} and (bare != "0" or forms <= {"0", ""})
        is_plain &= label[0] == "#" or "0" in bare  # '% yield' may stand beside 'yield'
        if is_plain and grid.sheet is None:
            grid.leave_out([line], Cause.COMMENTED)
        elif is_plain or grid.sheet is None:  # in a workbook, a mark is seldom a comment's
            doubts.append(line)
    if doubts:
        raise StudyError(
            f"row {doubts[0]} starts with '{grid.row(doubts[0])[0][:60]}', which could be a label "
            f"or a comment (all such rows: {spans(doubts)}). Add comments: false beside 'file' if "
            "they are data, or comments: true if they are commented out."
        )
