"""Defines the parts from which every form of the summary is made. All their text is plain."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace


@dataclass(frozen=True)
class Table:
    """A table whose cells are already formatted."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    text_columns: Sequence[int] = (0,)  # the others hold numbers
    note: str = ""
    marked: Sequence[int] = ()  # rows to draw the eye to
    unlisted: int = 0  # rows left out

    def trimmed(self) -> "Table":
        """Return the table without its empty columns."""
        kept = [place for place in range(len(self.header)) if any(row[place] for row in self.rows)]
        header, *rows = ([row[place] for place in kept] for row in (self.header, *self.rows))
        words = [new for new, old in enumerate(kept) if old in self.text_columns]
        return replace(self, header=header, rows=rows, text_columns=words)


@dataclass(frozen=True)
class Section:
    """A heading, and what stands under it."""

    heading: str
    sentences: Sequence[str] = ()
    tables: Sequence[Table] = ()
    figures: Mapping[str, str] = field(default_factory=dict)  # captions, by name in figures/
