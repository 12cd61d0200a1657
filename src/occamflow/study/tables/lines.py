"""The rules that account for every line below the header: it is data, left out, or in doubt."""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice, takewhile

import numpy as np
import pandas as pd

from occamflow.arrays import Array
from occamflow.errors import StudyError
from occamflow.model.scope import loose_name
from occamflow.study.reading import Cause, spans
from occamflow.study.schema import DataSettings
from occamflow.study.tables import cells
from occamflow.study.tables.grid import SAMPLE_ROWS, Grid, Row, cells_at, filled_length
from occamflow.study.tables.header import PROSE, Header, numeric_places

_TOTALS = r"(grand |sub-?)?totals?|sum|mean|average|avg\.?|median"
_OTHERS = (
    r"n|count|m(in|ax)(imum)?\.?|range|iqr|mode|variance|s\.?d\.?|s\.?e\.?m?|st\.? ?(andar)?d.*"
    r"|%? ?(rsd|cv) ?%?"
)
_TOTAL = re.compile(rf"({_TOTALS})( ?\(.*\))? ?:?")
_STATISTIC = re.compile(rf"({_TOTALS}|{_OTHERS})( ?\(.*\))? ?:?")
_LONGEST_BLOCK = 30  # of statistics


class Rules:
    def __init__(self, grid: Grid, header: Header, used: Sequence[int]) -> None:
        self.grid, self.header, self.used = grid, header, used
        self.width = len(header.cells)
        fitting = [row for row in header.body if filled_length(row) <= self.width]
        self.numeric = numeric_places(fitting or header.body)
        self.judged = self.numeric.intersection(used)  # a column of text shows nothing
        self.labels = {cells.form(row[0]) for row in header.body if self.is_data(row)} - {""}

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

    def leave_out_all_but_data(self, settings: DataSettings) -> None:
        self._title()
        marked_rows = self._comments()
        if self.judged:
            self._units()
            self._notes()
            if settings.skip_footer != 0:
                self._statistics()
                self._notes()  # which may stand above the statistics too
        self._marked_rows([n for n in marked_rows if self.grid.is_in[n]], settings.comments)

    def _title(self) -> None:
        grid, line = self.grid, self.header.line
        above = [grid.row(n) for n in (line - 2, line - 1) if n > 0 and grid.is_in[n]]
        if [self.is_data(row) and cells.form(row[0]) in self.labels for row in above] == [True] * 2:
            raise StudyError(
                f"rows of numbers stand straight above the header in row {line}. Move the header "
                f"up if they are data, or add skip_rows: {line - 1} if they are not."
            )
        grid.is_in[line] = False
        grid.leave_out(range(self.header.start), Cause.TITLE)

    def _comments(self) -> list[int]:
        """Leave out the lines that start with # or %, but return those whose label might."""
        marked_rows = []
        for line in (line for line in sorted(self.grid.marked) if self.grid.is_in[line]):
            row, bare = self.grid.row(line), self.grid.headings(line)[0]
            if self.grid.delimiter == " " and row[0] == "%" and 0 not in self.numeric:
                row = bare  # as a label, '% yield' would be two cells
            is_whole = self.width * (self.grid.delimiter == " ") <= filled_length(row) <= self.width
            is_limit = any(map(cells.is_spoilt_number, cells_at(row, self.judged)))
            if is_whole and (self.is_data(row) or is_limit) and 0 not in self.judged:
                marked_rows.append(line)
            else:
                is_row = self.is_data(bare)
                self.grid.leave_out([line], Cause.COMMENTED if is_row else Cause.COMMENT)
        return marked_rows

    def _marked_rows(self, lines: Sequence[int], are_comments: bool | None) -> None:
        """A row is plainly commented out if, without its mark, its label is like the others."""
        grid, doubts = self.grid, []
        others = (grid.sample() if lines else {}).items()
        forms = {
            cells.form(row[0]) for n, row in others if n not in grid.marked and self.is_data(row)
        }
        for line in lines if are_comments is None and forms else ():
            label = grid.row(line)[0].strip()
            bare = cells.form(label.strip('#% "'))
            is_plain = bare in forms - {""} and (bare != "0" or forms <= {"0", ""})
            is_plain &= label[0] == "#" or "0" in bare  # '% yield' may stand beside 'yield'
            if grid.sheet is None and is_plain:
                grid.leave_out([line], Cause.COMMENTED)
            elif (grid.sheet is None or is_plain) and not grid.is_kept[line]:
                doubts.append(line)  # few comment a workbook's rows out, so it needs more reason
        if doubts:
            raise StudyError(
                f"row {doubts[0]} starts with '{grid.row(doubts[0])[0][:60]}', which could be a "
                f"label or a comment (all such rows: {spans(doubts)}). Add comments: false beside "
                "'file' if they are data, or comments: true if they are commented out."
            )
        grid.leave_out(lines if are_comments else (), Cause.COMMENTED)

    def _units(self) -> None:
        for line in self.grid.filled():
            if self.is_like_data(self.grid.row(line)):
                return
            self.grid.leave_out([line], Cause.UNITS)

    def _statistics(self) -> None:
        """A last block of rows that are labelled as statistics, and unlike the rows above."""
        grid = self.grid
        tail = {
            line: label
            for line, row in grid.sample(-1, 4 * _LONGEST_BLOCK).items()
            if _STATISTIC.fullmatch(label := next(filter(None, map(cells.tidy, row)), ""))
            or any(map(cells.is_value, row))
        }
        lines, forms = list(tail), [*map(cells.form, tail.values())]
        for start in range(max(len(lines) - _LONGEST_BLOCK, 1), len(lines)):
            block, above, line = forms[start:], {*forms[:start], "0"}, lines[start]
            known = [bool(_STATISTIC.fullmatch(label)) for label in block]
            is_known = all(known[:2]) and 2 * sum(known) > len(block)
            is_total = [bool(_TOTAL.fullmatch(label)) for label in block[:2]]
            if (
                is_known
                and is_total != [False]
                and above.isdisjoint(block)
                and not grid.is_kept[line]
            ):
                # Among names, a lone 'SD' or 'Max' before a total could be a sample's.
                if is_total == [False, True] and len(above) > start and not grid.is_blank(line - 1):
                    raise StudyError(
                        f"row {line} could be a sample or a statistic. Add keep_lines: [{line}] "
                        f"beside 'file' if it is data, or skip_lines: [{line}] if it is not."
                    )
                grid.leave_out(lines[start:], Cause.STATISTICS)
                return

    def _notes(self) -> None:
        """Text below the last row of data. Prose that is set apart may hold numbers."""
        grid = self.grid
        below = takewhile(lambda line: not self.is_data(grid.row(line)), grid.filled(-1))
        for line in sorted(islice(below, 10 * SAMPLE_ROWS)):
            row = grid.row(line)
            is_apart = grid.is_blank(line - 1) or not grid.is_in[line - 1]
            fits = len(row) == self.width
            if self.is_like_data(row):
                # The fewer its words, the more it must stand apart from the data.
                is_in_notes = 0 in self.numeric and line - 1 in grid.left_out.get(Cause.NOTE, ())
                words = re.findall(
                    r"[^\W\d]{2,}", " ".join(row[: 1 if fits and not is_in_notes else None])
                )
                is_prose = len(words) + is_apart + is_in_notes > 2 + (fits and not is_apart)
                is_note = is_prose and not any(map(cells.is_spoilt_number, row))
            else:
                is_padded = self.width > 1 and 0 in self.numeric and not any(row[1:])
                is_note = is_apart or is_padded or not fits or not re.search(r"\w", "".join(row))
            grid.leave_out([line] if is_note else (), Cause.NOTE)

    def refuse_faulty_lines(self, columns: Mapping[int, Array], settings: DataSettings) -> None:
        """Refuse a second table, and rows whose cells cannot be told apart."""
        grid, lines = self.grid, np.flatnonzero(self.grid.is_in)
        is_ragged = np.zeros(len(lines), bool)
        if self.width in columns:
            is_ragged |= ~pd.isna(columns[self.width])
        if grid.delimiter == " ":
            is_ragged |= pd.isna(columns[self.width - 1])
        suspects = lines[is_ragged][:SAMPLE_ROWS].tolist()
        for place in self.judged:
            is_suspect = np.r_[False, pd.isna(columns[place][:-1])]
            if columns[place].dtype == object:
                is_suspect |= columns[place] == self.header.cells[place]
            suspects += lines[is_suspect][:SAMPLE_ROWS].tolist()
        if settings.comments is None:
            suspects += grid.left_out.get(Cause.COMMENT, [])[:SAMPLE_ROWS]
        self._second_table(n for n in sorted(suspects) if lines[0] < n < lines[-1])
        for line in lines[is_ragged]:
            self._length(line, grid.row(line))

    def _second_table(self, lines: Iterable[int]) -> None:
        names = {loose_name(self.header.cells[place]) for place in self.used}
        for line in lines:
            row = self.grid.headings(line)[0]
            is_header = names <= {*map(loose_name, row)} - {""} and PROSE.isdisjoint(row)
            has_words = not all(map(cells.is_gap, cells_at(row, self.judged)))
            is_new = (has_words and not self.is_like_data(row)) or self._changes_width(line)
            if is_header or (is_new and self.grid.is_in[line]):
                raise StudyError(
                    f"row {line} seems to start a second table. Beside 'file', add skip_lines: "
                    f"[{line}..{self.grid.last}] to read only the first, or skip_lines: [{line}] "
                    "if the same table goes on."
                )

    def _changes_width(self, line: int) -> bool:
        """Whether, after a blank line, the rows have another number of cells than all before."""
        if not self.grid.is_blank(line - 1) or line + 2 > self.grid.last:
            return False
        after = {len(self.grid.row(own)) for own in range(line, line + 3)}
        before = {len(row) for row in self.header.body[:3]}
        return len(after) == len(before) == 1 and after != before and after != {0}

    def _length(self, line: int, row: Row) -> None:
        """Only text at the end of a row may be absent or hold the delimiter: it moves no number."""
        has_numbers = len(row) > max(self.used) and all(
            map(cells.is_value, cells_at(row, self.numeric))
        )
        if 0 < filled_length(row) < self.width and self.grid.delimiter == " " and not has_numbers:
            raise StudyError(
                f"row {line} has too few cells, and spaces do not show which is missing. Write NaN "
                f"in the gap, or add skip_lines: [{line}] if the line is not data."
            )
        after = row[max(self.used) + 1 : self.width]
        if filled_length(row) > self.width and (not after or any(map(cells.is_value, after))):
            raise StudyError(
                f"row {line} has more cells than the table has columns. Put quotes round text that "
                "holds the delimiter, or set 'delimiter'. If commas also mark decimals or "
                "thousands, save the table with semicolons."
            )
