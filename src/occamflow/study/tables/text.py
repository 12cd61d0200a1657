"""Text as a grid: commas, semicolons, tabs, bars or aligned spaces, with either decimal mark."""

import io
import re
from collections.abc import Collection, Iterator
from itertools import repeat
from statistics import mode

import numpy as np
import pandas as pd

from occamflow import limits
from occamflow.arrays import Array
from occamflow.errors import StudyError
from occamflow.study.schema import DataSettings
from occamflow.study.tables import cells
from occamflow.study.tables.delimiter import SPACES, WIDE, delimiter_of, has_wide_gaps, split
from occamflow.study.tables.grid import SAMPLE_ROWS, Row, filled_length

_COMMON_GAPS = ["", "NA", "NaN", "nan"]  # which pandas reads faster than we would
_MOST_WRAPPED_LINES = 50


class Text:
    def __init__(self, text: str, settings: DataSettings) -> None:
        if text.count("\n", limits.ROWS) > limits.ROWS + settings.skip_rows + SAMPLE_ROWS:
            raise StudyError(f"a table may have at most {limits.ROWS:,} rows.")
        self._lines = lines = text.split("\n")
        lines.insert(0, "")
        self.size = len(lines) - 1
        signed = [n for mark in "#%" if mark in text for n, own in enumerate(lines) if mark in own]
        self.marked = sorted({n for n in signed if cells.COMMENT_MARK.match(lines[n])})

        top = lines[settings.skip_rows + 1 :][: 2 * SAMPLE_ROWS]
        top = [re.sub(r"(?<=\d)[ \t]+#[ \t].*", "", line[:5000]) for line in top if line.strip()]
        plain = [line for line in top if not cells.COMMENT_MARK.match(line)]
        plain = plain if any(re.search(r"\d", line) for line in plain[-3:]) else top
        self.delimiter = settings.delimiter or delimiter_of(plain, settings.decimal)
        self._width = mode([len(split(line, self.delimiter)) for line in plain[-50:]] or [0])
        for line in signed:
            lines[line] = self._without_remark(lines[line])
        by_name = not any(isinstance(choice, int) for choice in settings.columns.values())
        if self.delimiter == SPACES and by_name and has_wide_gaps(top):
            self._lines = [WIDE.sub("\t", line.strip()) for line in lines]
            self.delimiter = "\t"
        if '"' in text:
            self._close_quotes()

    def is_blank(self, line: int) -> bool:
        return not self._lines[line].strip(f' \t"{self.delimiter}')

    def row(self, line: int) -> Row:
        return split(self._lines[line], self.delimiter)

    def headings(self, line: int) -> Iterator[Row]:
        bare = self._lines[line].lstrip("#% ")
        for text in (bare, re.sub(r"^\w+:\s+", "", bare), self._lines[line]):  # as after 'Data:'
            yield split(text, self.delimiter)
            if self.delimiter == SPACES:
                yield WIDE.split(text.strip())
                yield re.findall(r"\S+(?:\s+[(\[][^)\]]{0,40}[)\]])?", text)  # with units
        if bare.startswith('"') and line < self.size and self._lines[line + 1].startswith('"'):
            yield ["", *self.row(line)]  # R gives its row names no header

    def columns(
        self, lines: Array, places: Collection[int], as_text: Collection[int], width: int, mark: str
    ) -> dict[int, Array]:
        is_aligned = self.delimiter == SPACES
        names = range(max(width, *(len(self.row(line)) for line in lines[:20])) + 2)
        runs = np.split(lines, np.flatnonzero(np.diff(lines) > 1) + 1)
        body = ("\n".join(self._lines[run[0] : run[-1] + 1]) for run in runs)
        frame = pd.read_csv(
            io.BytesIO("\n".join([self.delimiter.join(map(str, names)), *body, ""]).encode()),
            sep=r"\s+" if is_aligned else self.delimiter,
            decimal="." if mark == self.delimiter else mark,
            dtype=object if mark == self.delimiter else dict.fromkeys(map(str, as_text), object),
            usecols={*places, *names[width - is_aligned :]},
            index_col=False,
            skipinitialspace=True,
            skip_blank_lines=False,
            keep_default_na=False,
            na_values=_COMMON_GAPS,
            low_memory=False,
        ).rename(columns=int)
        if len(frame) != len(lines):
            raise pd.errors.ParserError
        is_ragged = frame.loc[:, width:].notna().to_numpy().any(axis=1)
        if is_aligned:
            is_ragged |= frame[width - 1].isna().to_numpy()
        for line in lines[is_ragged]:
            self._check_length(line, width, max(places))
        return {place: frame[place].to_numpy() for place in places}

    def _check_length(self, line: int, width: int, last_used: int) -> None:
        """Only free text at the end of a row may hold the delimiter, as it moves no number."""
        row = self.row(line)
        if 0 < filled_length(row) < width and self.delimiter == SPACES:
            raise StudyError(
                f"row {line} has too few cells, and spaces do not show which is missing. Write NaN "
                f"in the gap, or add skip_lines: [{line}] if the line is not data."
            )
        after = row[last_used + 1 : width]
        if filled_length(row) > width and (not after or any(map(cells.is_value, after))):
            raise StudyError(
                f"row {line} has more cells than the table has columns. Put quotes round text that "
                "holds the delimiter, or set 'delimiter'. If commas also mark decimals or "
                "thousands, save the table with semicolons."
            )

    def _without_remark(self, line: str) -> str:
        """A comment may end a row once its last cell has begun. Before, 'well # 3' is text."""
        for mark in re.finditer(r"(?<=\S)[ \t]+#[ \t]", line):
            row = line[: mark.start()]
            is_whole = self.delimiter == SPACES or row.count(self.delimiter) + 1 >= self._width
            if is_whole and row.count('"') % 2 == 0:
                return row
        return line

    def _close_quotes(self) -> None:
        """Put each wrapped cell on one line. A stray quote or a ditto mark swallows no row."""
        lines, mark = self._lines, self.delimiter
        quotes = np.fromiter(map(str.count, lines, repeat('"')), int)
        odd = np.flatnonzero(quotes % 2).tolist()
        for first, last in zip(odd, [*odd[1:], 0], strict=False):
            span = lines[first : min(last + 1, first + _MOST_WRAPPED_LINES)]
            rows = (split(line.replace('"', ""), mark) for line in span)
            whole = sum(len(row) >= self._width and any(map(cells.is_value, row)) for row in rows)
            if lines[first].count('"') % 2 == 0:
                continue  # it closed the cell before
            if len(span) == last + 1 - first and whole < 2 and self._is_open(lines[first]):
                lines[first : last + 1] = [" ".join(span)] + [""] * (last - first)
            elif self._is_open(lines[first]):
                lines[first] = "”".join(lines[first].rsplit('"', 1))

    def _is_open(self, line: str) -> bool:
        return split(f"{line}{self.delimiter}.", self.delimiter)[-1] != "."
