"""The rules that account for every line below the header: it is data, left out, or in doubt."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice, pairwise

import numpy as np
import pandas as pd

from occamflow.arrays import Array
from occamflow.errors import StudyError, listing
from occamflow.model.scope import loose_name
from occamflow.study.fields import line_range
from occamflow.study.reading import Cause, Reading, spans
from occamflow.study.schema import DataSettings
from occamflow.study.tables import cells
from occamflow.study.tables.dates import Dates
from occamflow.study.tables.grid import SAMPLE_ROWS, Grid, Row, cells_at
from occamflow.study.tables.header import Header, body_of, find_header, numeric_places
from occamflow.study.tables.table import Table
from occamflow.study.tables.totals import STATISTIC, TOTAL, refuse_totals

_SAMPLE_CELLS = 20_000
_LONGEST_BLOCK = 30  # of statistics


def tabulate(grid: Grid, settings: DataSettings, wanted: Collection[str]) -> Table:
    """The table's used columns, which are those with the loose names in `wanted`, or else all."""
    lines = _Lines(grid, settings)
    sample = lines.sample(range(1, grid.size + 1))
    sought = {*wanted} - {*map(loose_name, settings.columns)}
    sought |= {loose_name(own) for own in settings.columns.values() if isinstance(own, str)}
    header = find_header(grid, sample, sought)
    table = Table(header.cells, {}, np.empty(0)).named(settings.columns, wanted)
    used = table.places(wanted) or range(len(header.cells))
    body = body_of(grid, sample, header.start - 1)[:100]
    rules = _Rules(lines, header, body, used)
    rules.apply(sample)

    kept = np.flatnonzero(lines.is_in)
    if all(map(grid.is_blank, kept)):
        raise StudyError("it holds no rows of numbers. Check the file, 'skip_rows' and 'sheet'.")
    decimal = settings.decimal or _decimal_mark(grid, header, body, used)
    texts = {place: [cells_at(row, [place])[0] for row in body] for place in range(rules.width)}
    dates = Dates(settings.dates, settings.date_format)
    as_text = dates.columns_among({place: np.array(texts[place], object) for place in used})
    if dates.form and not dates.columns_among(
        {p: np.array(own, object) for p, own in texts.items()}
    ):
        raise StudyError(f"no column holds dates like {dates.form}. Correct 'date_format'.")
    as_text |= {p for p in used if decimal is None and cells.may_group_thousands(texts[p])}
    columns = grid.columns(kept, used, as_text, rules.width, decimal or ".")
    is_filled = ~pd.isna(columns[used[0]])
    is_filled[~is_filled] = [not grid.is_blank(line) for line in kept[~is_filled]]
    if not is_filled.all():
        columns, kept = {place: own[is_filled] for place, own in columns.items()}, kept[is_filled]

    reading = Reading(header_line=header.line, left_out=lines.left_out)
    table = replace(table, columns=columns, row_numbers=kept, decimal=decimal, reading=reading)
    rules.refuse_second_table(table)
    if settings.skip_footer != 0:
        refuse_totals(table.described(settings), grid, lines.is_vouched)
    return table


class _Lines:
    """Which lines may still be data, and why the others are not."""

    def __init__(self, grid: Grid, settings: DataSettings) -> None:
        self.grid, self.settings = grid, settings
        self.left_out: dict[Cause, list[int]] = {}
        self.is_vouched = self._listed(settings.keep_lines)
        is_skipped = self._listed(settings.skip_lines)
        is_skipped[: settings.skip_rows + 1] = True
        last = next((line for line in range(grid.size, 0, -1) if not grid.is_blank(line)), 0)
        is_skipped[max(last + 1 - (settings.skip_footer or 0), 0) :] = True
        self.is_in = np.ones(grid.size + 1, bool)
        self.leave_out(np.flatnonzero(is_skipped).tolist(), Cause.SKIPPED)

    def _listed(self, ranges: Iterable[str]) -> Array:
        is_listed = np.zeros(self.grid.size + 1, bool)
        for first, last in map(line_range, ranges):
            if first > self.grid.size:
                raise StudyError(f"it has no line {first}. Check 'skip_lines' and 'keep_lines'.")
            is_listed[first : last + 1] = True
        return is_listed

    def leave_out(self, lines: Iterable[int], cause: Cause) -> None:
        for line in lines:
            if self.is_in[line] and not self.is_vouched[line]:
                self.is_in[line] = False
                if not self.grid.is_blank(line):
                    self.left_out.setdefault(cause, []).append(line)

    def sample(self, lines: Iterable[int]) -> dict[int, Row]:
        """The first of these lines that are still in and not blank; fewer if they are long."""
        rows, size = {}, 0
        filled = (line for line in lines if self.is_in[line] and not self.grid.is_blank(line))
        for line in filled:
            rows[line] = self.grid.row(line)
            size += len(rows[line]) * (line not in self.grid.marked[:1])
            if len(rows) >= SAMPLE_ROWS or (size > _SAMPLE_CELLS and len(rows) > 8):
                break
        return rows


@dataclass
class _Rules:
    lines: _Lines
    header: Header
    body: Sequence[Row]  # the first rows of data
    used: Sequence[int]
    labels: list[str] = field(init=False)  # the forms of the first cells of the data

    def __post_init__(self) -> None:
        self.grid, self.width = self.lines.grid, len(self.header.cells)
        self.numeric = numeric_places(self.body)
        self.judged = [place for place in self.used if place in self.numeric]
        rows = (row for row in self.body if self.is_data(row) and not STATISTIC.match(_label(row)))
        self.labels = [cells.form(row[0]) for row in rows]

    def apply(self, sample: Mapping[int, Row]) -> None:
        self.leave_out_title(sample)
        marked_rows = self.leave_out_comments()
        if self.judged:
            self.leave_out_units()
            self.leave_out_statistics()
            self.leave_out_notes()
        self.settle_marked_rows([line for line in marked_rows if self.lines.is_in[line]])

    def is_data(self, row: Row) -> bool:
        own = [cell for cell in cells_at(row, self.judged) if not cells.is_gap(cell)]
        return bool(own) and all(map(cells.is_value, own))

    def is_like_data(self, row: Row) -> bool:
        """Whether it is a row with a fault or a gap, which must not pass for a line of text."""
        own = cells_at(row, {*self.numeric, *self.used})
        is_gap = all(map(cells.is_gap, row)) and any(cell.strip(" -") for cell in row)
        has_label = len(row) == self.width and cells.form(row[0]) in {*self.labels} - {""}
        return (
            is_gap or has_label or any(cells.is_value(c) or cells.is_spoilt_number(c) for c in own)
        )

    def leave_out_title(self, sample: Mapping[int, Row]) -> None:
        line = self.header.line or 0
        above = [sample.get(n, []) for n in (line - 2, line - 1)]
        if all(
            len(row) == self.width and self.is_data(row) and cells.form(row[0]) in self.labels
            for row in above
        ):
            raise StudyError(
                f"rows of numbers stand straight above the header in row {line}. Move the header "
                f"up if they are data, or add skip_rows: {line - 1} if they are not."
            )
        self.lines.is_in[line] = False
        self.lines.leave_out(range(self.header.start), Cause.TITLE)

    def leave_out_comments(self) -> list[int]:
        """Return the marked lines that are whole rows even with their mark."""
        marked_rows = []
        for line in (line for line in self.grid.marked if self.lines.is_in[line]):
            row, bare = self.grid.row(line), next(iter(self.grid.headings(line)))
            has_numbers = any(map(cells.is_value, cells_at(row, self.judged)))
            if has_numbers and len(row) <= self.width + (row[-1] == "") and 0 not in self.judged:
                marked_rows.append(line)
            else:
                is_row = len(bare) >= self.width and self.is_data(bare)
                self.lines.leave_out([line], Cause.COMMENTED if is_row else Cause.COMMENT)
        return marked_rows

    def settle_marked_rows(self, marked: Sequence[int]) -> None:
        """A mark is a comment's if, without it, the row's label is like the others."""
        said = self.lines.settings.comments
        others = (
            self.lines.sample(sorted({*range(min(self.grid.size + 1, 5000))} - {*marked}))
            if marked
            else {}
        )
        forms = {cells.form(row[0]) for row in others.values() if self.is_data(row)}
        doubts = []
        for line in marked if said is None and forms else ():
            label = self.grid.row(line)[0].strip()
            form = cells.form(label.lstrip("#% "))
            is_like_others = form in forms and (label[0] == "#" or "0" in form) and form != ""
            if self.grid.delimiter and is_like_others:
                self.lines.leave_out([line], Cause.COMMENTED)
            elif (self.grid.delimiter or is_like_others) and not self.lines.is_vouched[line]:
                doubts.append(line)
        if doubts:
            raise StudyError(
                f"row {doubts[0]} starts with '{self.grid.row(doubts[0])[0][:60]}', which could be "
                f"a label or a row that is commented out (line {spans(doubts)}). Add comments: "
                "false beside 'file' if such rows are data, or comments: true if they are not."
            )
        self.lines.leave_out(marked if said else (), Cause.COMMENTED)

    def leave_out_units(self) -> None:
        for line, row in self.lines.sample(range(self.header.start, self.grid.size + 1)).items():
            if self.is_like_data(row):
                return
            self.lines.leave_out([line], Cause.UNITS)

    def tail(self) -> dict[int, Row]:
        return dict(reversed(self.lines.sample(range(self.grid.size, 0, -1)).items()))

    def leave_out_statistics(self) -> None:
        """A last block of rows that are mostly labelled as statistics, and unlike the data."""
        rows = {
            line: row
            for line, row in self.tail().items()
            if any(map(cells.is_value, row)) or STATISTIC.fullmatch(_label(row))
        }
        lines, labels = list(rows), [_label(row) for row in rows.values()]
        for start in range(max(len(lines) - _LONGEST_BLOCK, 1), len(lines)):
            block = labels[start:]
            if self.lines.settings.skip_footer == 0 or not STATISTIC.fullmatch(block[0]):
                continue
            earlier = [*map(cells.form, labels[:start])]
            known = sum(bool(STATISTIC.fullmatch(label)) for label in block)
            is_new = {*earlier, "0"}.isdisjoint(map(cells.form, block))
            if is_new and 2 * known > len(block) and (known > 1 or TOTAL.fullmatch(block[0])):
                # Among names, one such as 'SD' or 'Max' before a total could be a sample's.
                is_apart = self.grid.is_blank(lines[start] - 1) or 2 * len({*earlier}) <= len(
                    earlier
                )
                is_lone = not TOTAL.fullmatch(block[0]) and TOTAL.fullmatch(block[1])
                if self.lines.is_vouched[lines[start]]:
                    continue
                if is_lone and not is_apart:
                    raise StudyError(
                        f"row {lines[start]} could be a sample or a statistic. Add keep_lines: "
                        f"[{lines[start]}] if it is data, or skip_lines: [{lines[start]}] if not."
                    )
                return self.lines.leave_out(lines[start:], Cause.STATISTICS)

    def leave_out_notes(self) -> None:
        """Text below the last row of data. Prose that is set apart may hold numbers."""
        rows = self.tail()
        last = max(
            (line for line, row in rows.items() if self.is_data(row)), default=self.grid.size
        )
        for line, row in ((line, row) for line, row in rows.items() if line > last):
            is_apart = self.grid.is_blank(line - 1) or not self.lines.is_in[line - 1]
            fits = len(row) == self.width
            if self.is_like_data(row):
                words = re.findall(r"[^\W\d]{2,}", row[0] if fits else " ".join(row))
                is_note = is_apart and len(words) > 1 and not any(map(cells.is_spoilt_number, row))
            else:
                is_padded = self.width > 1 and 0 in self.numeric and not any(row[1:])
                is_note = is_apart or is_padded or not fits or not re.search(r"\w", "".join(row))
            self.lines.leave_out([line] if is_note else (), Cause.NOTE)

    def refuse_second_table(self, table: Table) -> None:
        """Headings between rows of data: the header again, or any after a break."""
        lines, place = table.row_numbers, self.used[0]
        suspects = [
            n for n in self.lines.left_out.get(Cause.COMMENT, ()) if lines[0] < n < lines[-1]
        ]
        suspects = suspects if self.lines.settings.comments is None else []
        if self.judged and all(table.columns[place].dtype == object for place in self.judged):
            is_suspect = table.columns[place] == self.header.cells[place]
            is_suspect[1:] |= np.diff(lines) > 1
            suspects += lines[is_suspect & ~self.lines.is_vouched[lines]].tolist()
        names = {loose_name(self.header.cells[place]) for place in self.used}
        for line in islice(sorted(suspects), SAMPLE_ROWS):
            row = next(iter(self.grid.headings(line)))
            is_header = names <= {*map(loose_name, row)} - {""} and len(row) == self.width
            is_text = not self.is_like_data(row) and not all(
                map(cells.is_gap, cells_at(row, self.used))
            )
            if is_header or (is_text and self.lines.is_in[line]):
                raise StudyError(
                    f"row {line} seems to start a second table. Beside 'file', add skip_lines: "
                    f"[{line}..{lines[-1]}] to read only the first, or skip_lines: [{line}] if "
                    "the same table goes on."
                )


def _label(row: Row) -> str:
    return next(filter(None, map(cells.tidy, row)), "")


def _decimal_mark(
    grid: Grid, header: Header, body: Sequence[Row], used: Collection[int]
) -> str | None:
    """None if nothing in the table tells."""
    texts = [cell for row in body for cell in row]
    if told := cells.decimal_mark([cell for row in body for cell in cells_at(row, used)] + texts):
        return told
    last = len(header.cells) - 1
    ends = [cell for row in body for cell in row[last:] if cell]
    if grid.delimiter == "," and last not in used and ends and all(map(str.isdigit, ends)):
        # Unquoted decimal commas push digits into a last column that is meant for words.
        is_padded = len({*map(len, ends)}) > 1 and any(re.match(r"0\d", end) for end in ends)
        if is_padded or re.match("note|comment|remark|bemerk|komment", header.cells[last].lower()):
            raise StudyError(
                f"from row {header.start}, the digits under '{header.cells[last]}' could be "
                "decimals after a comma. Save the table with semicolons if they are, or add "
                "decimal: '.' beside 'file' if they are not."
            )
    # Spreadsheets write semicolons because the comma is taken, and commas because it is not.
    usual = {";": ",", ",": "."}.get(grid.delimiter or "")
    return (
        usual if any(cells.is_number(cell) for cell in texts if usual and usual in cell) else None
    )
