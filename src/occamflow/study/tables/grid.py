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
    """Lines are numbered from 1, as an editor or a spreadsheet shows them."""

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
    def is_blank(self, line: int) -> bool: ...

    @abstractmethod
    def _cells(self, line: int) -> Row: ...

    @abstractmethod
    def headings(self, line: int) -> Sequence[Row]:
        """The ways in which a line might name the columns, the plainest first."""

    @abstractmethod
    def columns(
        self, as_text: dict[int, bool], width: int, decimal: str, labels: Collection[int]
    ) -> dict[int, Array]:
        """These columns of the lines that are in; at `width`, the first byte of any cell beyond.

        Those in `labels` keep their text as it is, even where it would be a gap among numbers.
        """

    def row(self, line: int) -> Row:
        if line not in self._rows:
            self._rows[line] = self._cells(line)
        return self._rows[line]

    def leave_out(self, lines: Iterable[int], cause: Cause) -> None:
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
        """The lines that start with # or %, and are neither left out nor vouched for."""
        return [line for line in sorted(self.marked) if self.is_in[line] and not self.is_kept[line]]

    def filled(self, start: int = 0, step: int = 1) -> Iterator[int]:
        """The lines from `start` on that are in and not blank; from the bottom if `step` is -1."""
        lines = range(start, self.last + 1)[::step]
        return (line for line in lines if self.is_in[line] and not self.is_blank(line))

    def sample(self, start: int = 0, step: int = 1, size: int = SAMPLE_ROWS) -> Iterator[int]:
        """The first of those lines. Comments count for little, as there may be many."""
        plain = 0
        for line in islice(self.filled(start, step), 10 * size):
            yield line
            plain += line not in self.marked
            if plain > size or (plain > 8 and plain * len(self.row(line)) > _SAMPLE_CELLS):
                return

    def _listed(self, ranges: Iterable[str]) -> Array:
        is_listed = np.zeros(self.last + 1, bool)
        for first, last in map(line_range, ranges):
            if first > self.last:
                raise StudyError(f"it has no line {first}. Check 'skip_lines' and 'keep_lines'.")
            is_listed[first : last + 1] = True
        return is_listed


def filled_length(row: Row) -> int:
    length = len(row)
    while length and not row[length - 1].strip():
        length -= 1
    return length


def cells_at(row: Row, places: Iterable[int]) -> list[str]:
    return [row[place] if place < len(row) else "" for place in places]
