"""What a text file and a sheet have in common, so that one set of rules reads both."""

from collections.abc import Collection, Iterable, Sequence
from typing import Protocol

from occamflow.arrays import Array

Row = Sequence[str]

# A table's layout is judged from this many rows at either end.
SAMPLE_ROWS = 500


class Grid(Protocol):
    """Lines of cells, numbered from 1 as an editor or a spreadsheet shows them."""

    size: int  # the number of the last line
    marked: Sequence[int]  # the lines that start with # or %
    delimiter: str | None  # None in a sheet

    def is_blank(self, line: int) -> bool: ...

    def row(self, line: int) -> Row: ...

    def headings(self, line: int) -> Iterable[Row]:
        """The ways in which a line might name the columns, the plainest first."""

    def columns(
        self, lines: Array, places: Collection[int], as_text: Collection[int], width: int, mark: str
    ) -> dict[int, Array]:
        """The cells at `places`, as numbers with the decimal `mark` where all of them are."""


def filled_length(row: Row) -> int:
    return next((place + 1 for place in reversed(range(len(row))) if row[place].strip()), 0)


def cells_at(row: Row, places: Iterable[int]) -> list[str]:
    return [row[place] if place < len(row) else "" for place in places]
