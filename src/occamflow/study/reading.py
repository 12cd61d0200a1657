"""The account of what was read: where from, how many rows, and which were left out and why."""

import json
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from inspect import currentframe
from itertools import takewhile
from traceback import walk_stack
from typing import Any

import numpy as np

from occamflow.arrays import Array
from occamflow.errors import DataWarning, listing, printable
from occamflow.study.patterns import with_files


class Cause(StrEnum):
    """Why a line is not used. Each completes 'Left out: 3 ...'."""

    SKIPPED = "that the study skips"
    TITLE = "above the table"
    UNITS = "with units or other text under the header"
    COMMENT = "with a comment"
    COMMENTED = "commented out"
    STATISTICS = "with totals or statistics"
    NOTE = "with notes below the table"
    GAP = "with a missing value"
    UNWANTED = "for which 'where' does not hold"
    UNLISTED = "with a label that 'wide' does not list"
    OUTSIDE = "outside the bins"
    AFTER_FIRST = "after those that 'first' keeps"


# These lines hold data, or look as if they did, and the study did not ask to lose them.
_LOSSES = (Cause.COMMENTED, Cause.STATISTICS, Cause.GAP)
_MOST_LINES = 1000  # that a result lists for one cause


@dataclass(frozen=True)
class Reading:
    """The account of one table, which results store and summaries show as a sentence."""

    unit: str = "row"  # or 'line', where the numbers below are those of a file's lines
    sheet: str | None = None
    header_line: int = 0  # 0 if there is none
    left_out: Mapping[Cause, Sequence[int]] = field(default_factory=dict)
    source: str = ""
    headers: Sequence[str] = ()  # of the columns used
    rows: int = 0  # that the models see
    events: int | None = None  # in those rows, if they are bins
    files: Sequence[str] = ()  # to which the numbers of the rows refer, if they are a stack's
    notes: Sequence[str] = ()  # sentences on how the cells were understood

    def without(self, cause: Cause, lines: Array) -> "Reading":
        """Return the account with these lines left out too."""
        if not len(lines):
            return self
        known = [*self.left_out.get(cause, ()), *lines.tolist()]
        return replace(self, left_out={**self.left_out, cause: known})

    def warn_of_losses(self) -> None:
        """Issue a DataWarning if rows were lost that the study did not ask to leave out."""
        if any(cause in self.left_out for cause in _LOSSES):
            warn_of_data(str(self))

    def __str__(self) -> str:
        amount = _counted(self.rows, "row")
        if self.events is not None:
            amount = f"{_counted(self.events, 'event')} in {_counted(self.rows, 'bin')}"
        places = [self.source]
        places += [f"sheet '{self.sheet}'"] if self.sheet else []
        places += [f"with the header in line {self.header_line}"] if self.header_line else []
        text = f"Read {amount} of {listing(self.headers)} from {', '.join(places)}."
        parts = [
            f"{len(lines):,} {cause} ({self.unit}{'s' * (len(lines) > 1)} {spans(lines)})"
            for cause, lines in sorted(self.left_out.items(), key=lambda item: min(item[1]))
        ]
        text = f"{text} Left out: {'; '.join(parts)}." if parts else text
        return printable(" ".join([with_files(text, self.files), *self.notes]))


def warn_of_data(message: str) -> None:
    """Issue a DataWarning that points at the user's own line, however deep the call."""
    modules = (frame.f_globals.get("__name__", "") for frame, _ in walk_stack(currentframe()))
    depth = len([*takewhile(lambda name: name.startswith("occamflow."), modules)])
    warnings.warn(message, DataWarning, stacklevel=depth + 1)


def attributes_of(readings: Mapping[str, Reading]) -> dict[str, Any]:
    """Return a result's attributes, given the reading of each observed column.

    In `rows_left_out`, each cause has its count and its first lines. Where several columns are
    observed, those stand under each one's name.
    """
    left_out = {
        column: {
            cause.name.lower(): {"count": len(lines), "lines": sorted(lines)[:_MOST_LINES]}
            for cause, lines in reading.left_out.items()
        }
        for column, reading in readings.items()
    }
    return {
        "data_read": " ".join(map(str, readings.values())) or "The study reads no table.",
        "rows_used": sum(reading.rows for reading in readings.values()),
        "rows_left_out": json.dumps(
            next(iter(left_out.values())) if len(left_out) == 1 else left_out
        ),
    }


def spans(lines: Sequence[int], most: int = 8) -> str:
    """Return line numbers as text such as '3, 7..9', which is how `skip_lines` takes them."""
    ordered = np.sort(lines)
    runs = np.split(ordered, np.flatnonzero(np.diff(ordered) > 1)[:most] + 1)
    return listing((f"{run[0]}..{run[-1]}" if len(run) > 1 else run[0] for run in runs), most)


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
