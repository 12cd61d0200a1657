"""Text as a grid: commas, semicolons, tabs, bars or aligned spaces, with either decimal mark."""

import io
import re
import warnings
from collections.abc import Collection, Iterable
from contextlib import suppress
from itertools import chain, islice, zip_longest
from statistics import mode

import numpy as np
import pandas as pd

from occamflow import limits
from occamflow.arrays import Array
from occamflow.errors import StudyError
from occamflow.study.schema import DataSettings
from occamflow.study.tables import cells
from occamflow.study.tables.delimiter import WIDE, delimiter_of, has_wide_gaps, likely_rows, split
from occamflow.study.tables.grid import SAMPLE_ROWS, Grid, Row
from occamflow.study.tables.header import places_named

_GAPS = {*cells.GAPS, *map(str.upper, cells.GAPS), "NaN", "None"}
_REMARK = re.compile(r"(?<=\d)[ \t]+#[ \t].*")
_DITTO = re.compile(r'(?<![^,;|\t])"(?![^,;|\t])')
_LONE_SPACE = re.compile(r"(?<=[^\s#%]) (?=\S)")
_MOST_WRAPPED_LINES = 50


class TextGrid(Grid):
    """The lines of a text file, with the delimiter between their cells.

    The text is kept as bytes for pandas to parse. The few lines that need mending, for a remark or
    a stray quote, are held apart as edits.
    """

    delimiter: str

    def __init__(self, text: str, settings: DataSettings, sought: Collection[str]) -> None:
        self._bytes = f"\n{text}\n".encode()  # which pandas parses; few lines are ever decoded
        self._ends = np.flatnonzero(np.frombuffer(self._bytes, np.uint8) == ord("\n")).data
        self._edits: dict[int, str] = {}
        size = len(self._ends) - 1
        if size > limits.ROWS + settings.skip_rows + SAMPLE_ROWS:
            raise StudyError(f"a table may have at most {limits.ROWS:,} rows.")
        lines = range(settings.skip_rows + 1, size + 1)
        with_mark = {*self._lines_with(b"#").tolist(), *self._lines_with(b"%").tolist()}
        marked = {line for line in with_mark if cells.COMMENT_MARK.match(self._text(line))}

        top = self._top(line for line in lines if line not in marked)
        if len(marked) > 1 and not re.search(r"\d", "".join(top[1:] or top)):
            top = self._top(lines)  # every row starts with a mark
        likely = likely_rows(top)
        self.delimiter = settings.delimiter or delimiter_of(top, likely, settings.decimal)
        self._width = mode([len(split(line, self.delimiter)) for line in likely] or [0])

        for line in with_mark:
            self._remove_remark(line)
        is_by_name = not any(isinstance(choice, int) for choice in settings.columns.values())
        if self.is_aligned and is_by_name:
            self._join_spaced_labels(lines, likely, sought)
        if '"' in text:
            if any(map(_DITTO.search, map(self._text, lines[:SAMPLE_ROWS]))):
                self._replace_ditto_marks()
            self._close_quotes()
        super().__init__(size, marked, settings)

    def is_blank(self, line: int) -> bool:
        return not self._text(line).strip().strip(f' \t"{self.delimiter}')

    def _cells(self, line: int) -> Row:
        return split(self._text(line), self.delimiter)

    def headings(self, line: int) -> list[Row]:
        """Return the line split with and without a mark or prefix, and with units joined on."""
        bare = self._text(line).lstrip("#% ")
        texts = dict.fromkeys([bare, re.sub(r"^\w+:\s+", "", bare), self._text(line)])  # 'Data:'
        readings = [split(text, self.delimiter) for text in texts]
        for text in texts if self.is_aligned else ():
            with_units = re.findall(r"\S+(?:\s+[(\[][^)\]]{0,40}[)\]])?", text)
            readings += [WIDE.split(text.strip()), with_units]
        is_from_r = bare.startswith('"') and self._text(line + 1).startswith('"')
        if is_from_r:  # R gives its row names no header
            readings.append(["", *readings[0]])
        return readings

    def columns(
        self, as_text: dict[int, bool], width: int, decimal: str, labels: Collection[int]
    ) -> dict[int, Array]:
        as_text = as_text | dict.fromkeys(labels, True)
        types = {place: "O" for place in as_text if as_text[place]} | {width: "S1"}
        last = {width - self.is_aligned: {""}, width: {""}}  # which show ragged rows
        # pandas is slow with a long list of gaps, so first try those that have been seen.
        for gaps in (_GAPS.intersection(chain([""], *self._rows.values())), _GAPS):
            missing = last | {place: _GAPS if as_text[place] else gaps for place in as_text}
            parsed = self._parse(missing | {place: {""} for place in labels}, types, decimal)
            if all(as_text[place] or parsed[place].dtype != object for place in as_text):
                break
        return parsed

    def _parse(
        self, gaps: dict[int, set[str]], types: dict[int, str], decimal: str
    ) -> dict[int, Array]:
        """Parse with pandas the columns at the keys of `gaps`, which gives their codes for gaps."""
        mixed_types = warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning)
        with mixed_types, suppress(pd.errors.ParserError):
            frame = pd.read_csv(
                io.BytesIO(self._body(self.delimiter.join(map(str, range(max(gaps) + 1))))),
                sep=r"\s+" if self.is_aligned else self.delimiter,
                decimal=decimal,
                dtype={str(place): dtype for place, dtype in types.items()},
                usecols=[*gaps],
                index_col=False,
                skipinitialspace=True,
                skip_blank_lines=False,
                keep_default_na=False,
                na_values={str(place): codes for place, codes in gaps.items()},
            )
            if len(frame) == np.count_nonzero(self.is_in):
                return {int(place): column.to_numpy() for place, column in frame.items()}
        raise StudyError("a quotation mark is opened and never closed.")

    def _body(self, heading: str) -> bytes:
        """Return the lines that are in, as edited, under this heading."""
        whole, parts, done = memoryview(self._bytes), [memoryview(heading.encode())], 0
        edited = (line for line in self._edits if line <= self.last)
        for line in sorted({*np.flatnonzero(~self.is_in)[1:].tolist(), *edited}):
            parts.append(whole[self._ends[done] : self._ends[line - 1]])
            parts += [memoryview(f"\n{self._edits[line]}".encode())] if self.is_in[line] else []
            done = line
        return b"".join([*parts, whole[self._ends[done] : self._ends[self.last] + 1]])

    def _text(self, line: int) -> str:
        """Return the text of a line, as edited."""
        if line in self._edits or line >= len(self._ends):
            return self._edits.get(line, "")
        return self._bytes[self._ends[line - 1] + 1 : self._ends[line]].decode()

    def _lines_with(self, mark: bytes) -> Array:
        """Return the line of each occurrence of this byte."""
        where = np.frombuffer(self._bytes if mark in self._bytes else b"", np.uint8) == ord(mark)
        return np.searchsorted(self._ends, np.flatnonzero(where))

    def _top(self, lines: Iterable[int]) -> list[str]:
        """Return the first of these lines that are not blank, without remarks and ditto marks."""
        texts = (text[:2000] for text in filter(str.strip, map(self._text, lines)))
        return [
            _DITTO.sub("", _REMARK.sub("", text)) if "#" in text or '"' in text else text
            for text in islice(texts, SAMPLE_ROWS)
        ]

    def _remove_remark(self, line: int) -> None:
        """Remove a comment at the end of a row. Before the last cell, 'well # 3' is text."""
        for mark in re.finditer(r"(?<=\S)[ \t]+#[ \t]", text := self._text(line)):
            row = text[: mark.start()]
            is_whole = self.is_aligned or row.count(self.delimiter) + 1 >= self._width
            if is_whole and row.count('"') % 2 == 0:
                self._edits[line] = row
                return

    def _join_spaced_labels(self, lines: range, likely: list[str], sought: Collection[str]) -> None:
        """Make every single space a no-break one, if only wider gaps part the cells."""
        rows = (WIDE.split(line.strip("#% ")) for line in self._top(lines))
        words = (row for row in rows if not any(map(cells.is_value, row)))
        headings = (row for row in words if len(places_named(row, sought)) == len(sought))
        if has_wide_gaps(likely, headings):
            for line in lines:
                self._edits[line] = _LONE_SPACE.sub("\N{NO-BREAK SPACE}", self._text(line))

    def _replace_ditto_marks(self) -> None:
        """Replace each cell that is a lone quote, which would otherwise open a quoted cell."""
        for line in {*self._lines_with(b'"').tolist()}:
            if self._text(line).count(self.delimiter) + 1 == self._width:
                self._edits[line] = _DITTO.sub("”", self._text(line))

    def _close_quotes(self) -> None:
        """Put each cell that wraps over lines on one line, and let no stray quote swallow a row."""
        mark, odd = self.delimiter, np.flatnonzero(np.bincount(self._lines_with(b'"')) % 2).tolist()
        for first, last in zip_longest(odd, odd[1:], fillvalue=0):
            if split(f"{self._text(first)}{mark}.", mark)[-1] == ".":
                continue  # no cell is left open
            span = range(first, last + 1 if last < first + _MOST_WRAPPED_LINES else 0)
            rows = (split(self._text(line).replace('"', "”"), mark) for line in span)
            whole = sum(len(row) >= self._width and any(map(cells.is_value, row)) for row in rows)
            if span and whole < 2:
                self._edits |= dict.fromkeys(span, "") | {first: " ".join(map(self._text, span))}
            else:
                self._edits[first] = "”".join(self._text(first).rsplit('"', 1))
