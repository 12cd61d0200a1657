"""Lines of cells, from a text file or a sheet, and the record of those that are left out."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice

import numpy as np

from occamflow.arrays import Array
from occamflow.errors import StudyError
from occamflow.study.fields import line_range
from occamflow.study.reading import Cause
from occamflow.study.schema import DataSettings

Row = Sequence[str]

SAMPLE_ROWS = 500  # the layout is judged from this many rows at either end,
_SAMPLE_CELLS = 20_000  # or from fewer if they are long


class Grid(ABC):
    """The lines of a text file or a worksheet, numbered from 1 as an editor shows them.

    `is_in` says which lines still count as data, and `is_kept` which the study vouches for with
    `keep_lines`. `marked` holds the lines that start with # or %, and `last` is the last line that
    is not blank.
    """

    delimiter: str | None = None  # None in a sheet
    sheet: str | None = None

    def __init__(self, size: int, marked: Collection[int], settings: DataSettings) -> None:
        self.last = next((line for line in range(size, 0, -1) if not self.is_blank(line)), 0)
        self.marked = {line for line in marked if not self.is_blank(line)}  # by # or %
        self._rows: dict[int, Row] = {}  # those that have been looked at
        self.left_out: dict[Cause, list[int]] = {}
        self.is_in = np.arange(self.last + 1) > 0
        self.is_kept = self._listed(settings.keep_lines)
        is_skipped = self._listed(settings.skip_lines)
        is_skipped[: settings.skip_rows + 1] = True
        is_skipped[max(self.last + 1 - (settings.skip_footer or 0), 0) :] = True
        self.leave_out(np.flatnonzero(is_skipped).tolist(), Cause.SKIPPED)

    @abstractmethod
    def is_blank(self, line: int) -> bool:
        """Return whether the line has nothing in any cell."""

    @abstractmethod
    def _cells(self, line: int) -> Row:
        """Split the line into cells of text."""

    @abstractmethod
    def headings(self, line: int) -> Sequence[Row]:
        """Return the ways in which a line might name the columns, the plainest first."""

    @abstractmethod
    def columns(
        self, as_text: dict[int, bool], width: int, decimal: str, labels: Collection[int]
    ) -> dict[int, Array]:
        """Parse the columns at the keys of `as_text`, on the lines that are in.

        A column whose value in `as_text` is true need not be converted to numbers. Those in
        `labels` keep even text that would be a gap among numbers. The result may also hold, at
        `width`, the first byte of any cell beyond the last column.
        """

    def row(self, line: int) -> Row:
        """Return the line's cells as text."""
        if line not in self._rows:
            self._rows[line] = self._cells(line)
        return self._rows[line]

    def leave_out(self, lines: Iterable[int], cause: Cause) -> None:
        """Stop counting these lines as data, and record why, unless the study keeps them."""
        for line in lines:
            if self.is_in[line] and not self.is_kept[line]:
                self.is_in[line] = False
                if not self.is_blank(line):
                    self.left_out.setdefault(cause, []).append(line)

    @property
    def is_aligned(self) -> bool:
        """Whether spaces part the cells, so that an empty one cannot be seen."""
        return self.delimiter == " "

    def marked_in(self) -> list[int]:
        """Return the lines that start with # or %, and are neither left out nor vouched for."""
        return [line for line in sorted(self.marked) if self.is_in[line] and not self.is_kept[line]]

    def filled(self, start: int = 0, step: int = 1) -> Iterator[int]:
        """Yield the lines from `start` on that are in and not blank; upwards if `step` is -1."""
        lines = range(start, self.last + 1)[::step]
        return (line for line in lines if self.is_in[line] and not self.is_blank(line))

    def sample(self, start: int = 0, step: int = 1, size: int = SAMPLE_ROWS) -> Iterator[int]:
        """Yield about `size` of the lines that `filled` gives. Comments are not counted."""
        plain = 0
        for line in islice(self.filled(start, step), 10 * size):
            yield line
            plain += line not in self.marked
            if plain > size or (plain > 8 and plain * len(self.row(line)) > _SAMPLE_CELLS):
                return

    def _listed(self, ranges: Iterable[str]) -> Array:
        """Return a mask of the lines in ranges such as '7' and '10..14'."""
        is_listed = np.zeros(self.last + 1, bool)
        for first, last in map(line_range, ranges):
            if first > self.last:
                raise StudyError(f"it has no line {first}. Check 'skip_lines' and 'keep_lines'.")
            is_listed[first : last + 1] = True
        return is_listed


def filled_length(row: Row) -> int:
    """Return the row's length without any empty cells at its end."""
    length = len(row)
    while length and not row[length - 1].strip():
        length -= 1
    return length


def cells_at(row: Row, places: Iterable[int]) -> list[str]:
    """Return the cells at these places, which are empty past the row's end."""
    return [row[place] if place < len(row) else "" for place in places]
