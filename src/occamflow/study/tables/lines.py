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
    """The table's columns, by place from 0, as its header and first rows show them.

    `used` are those that the study uses, and `numeric` those that mostly hold values. `judged` are
    those that are both, whose cells tell data from other lines.
    """

    def __init__(self, header: Header, used: Sequence[int], labels: Collection[int]) -> None:
        self.header, self.used, self.width = header, used, len(header.cells)
        self.names = {loose_name(header.cells[place]) for place in used}
        fitting = [row for row in header.body if filled_length(row) <= self.width]
        self.numeric = numeric_places(fitting or header.body)
        # A used column of text shows nothing, nor one of labels, of which some may be numbers.
        self.judged = self.numeric.intersection(used).difference(labels)

    @cached_property
    def labels(self) -> set[str]:
        """The forms of the first cells of the rows of data."""
        return {cells.form(row[0]) for row in self.header.body if self.is_data(row)} - {""}

    def is_data(self, row: Row) -> bool:
        """Return whether the row has values, and no text, in the judged columns."""
        filled = [cell for cell in cells_at(row, self.judged) if not cells.is_gap(cell)]
        return bool(filled) and all(map(cells.is_value, filled))

    def is_like_data(self, row: Row) -> bool:
        """Return whether this may be a row with a fault or a gap, which must not pass for text."""
        telling = cells_at(row, {*self.numeric, *self.used})
        return (
            any(cells.is_value(cell) or cells.is_spoilt_number(cell) for cell in telling)
            or (len(row) == self.width and cells.form(row[0]) in self.labels)
            or (all(map(cells.is_gap, row)) and any(cell.strip(" -*") for cell in row))
        )


def leave_out_title(grid: Grid, layout: ColumnLayout) -> None:
    """Leave out the header and all above it, unless rows of data stand straight above it."""
    line = layout.header.line
    above = [
        grid.row(number) for number in (line - 2, line - 1) if number > 0 and grid.is_in[number]
    ]
    if sum(layout.is_data(row) and cells.form(row[0]) in layout.labels for row in above) == 2:
        raise StudyError(
            f"rows of numbers stand straight above the header in row {line}. Move the header up "
            f"if they are data, or add skip_rows: {line - 1} if they are not."
        )
    grid.is_in[line] = False
    grid.leave_out(range(layout.header.start), Cause.TITLE)


def leave_out_units(grid: Grid, layout: ColumnLayout) -> None:
    """Leave out the lines of text between the header and the first row that is like data."""
    for line in grid.filled():
        if layout.is_like_data(grid.row(line)):
            return
        grid.leave_out([line], Cause.UNITS)


def leave_out_comments(grid: Grid, layout: ColumnLayout) -> None:
    """Leave out lines that start with # or %, unless the mark may belong to a label."""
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
    """Decide whether the remaining rows that start with # or % are commented out.

    `are_comments` is the study's own answer. Without one, a row is commented out if its label, less
    the mark, is like the others. Any other such row in a text file raises StudyError.
    """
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
