"""Dates in a column, which become numbers only in the way that the study states."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from occamflow.arrays import Array
from occamflow.errors import StudyError
from occamflow.study.tables import cells

_COMPACT = re.compile(r"(?:1[89]|20)\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])")


def holds_dates(column: Array) -> bool:
    if column.dtype.kind in "OUM":
        texts = (text for text in map(cells.tidy, column) if text not in cells.MISSING)
        first = next(texts, "")
        if not _COMPACT.fullmatch(first):
            return cells.is_date(first)
    elif column.dtype.kind not in "fiu" or not 18e6 < np.fmax.reduce(column, initial=0) < 21e6:
        return False
    # 20240131 is a number too, but measurements do not keep to the calendar over several months.
    if not all(map(_COMPACT.fullmatch, filter(None, map(_text, column)))):
        return False
    days = set(map(_text, pd.unique(column))) - {""}
    return len(days) > 3 and len({day[:6] for day in days}) > 1


@dataclass(frozen=True)
class Dates:
    scale: str | None = None  # 'years', or such as 'days since 2024-01-01'
    form: str | None = None  # as for strptime; else ISO 8601

    def numbers(self, column: Array, row_numbers: Array) -> Array:
        if self.scale is None:
            raise StudyError(
                "it holds dates or times. Say what number each stands for, with 'dates: years' "
                "or such as 'dates: days since 2024-01-01' under 'data'."
            )
        moments = self.moments(column, row_numbers)
        unit, _, origin = self.scale.partition(" since ")
        if origin:
            start = pd.to_datetime(origin, utc=True).tz_localize(None).to_datetime64()
            return (moments - start) / pd.Timedelta(1, unit).to_timedelta64()
        years = moments.astype("datetime64[Y]")
        start, end = years.astype(moments.dtype), (years + 1).astype(moments.dtype)
        return 1970 + years.astype(float) + (moments - start) / (end - start)

    def moments(self, column: Array, row_numbers: Array) -> Array:
        """In UTC where they name a zone, and otherwise as written."""
        if column.dtype.kind == "M":
            return column.astype("datetime64[us]")
        # A workbook's own dates need no format.
        given = [cell if hasattr(cell, "year") else _text(cell) for cell in column]
        try:
            moments = pd.to_datetime(
                given, format=self.form or "ISO8601", utc=True, errors="coerce"
            )
        except (ValueError, re.error) as error:
            raise StudyError(f"'date_format' cannot be used: {error}.") from None
        for index in np.flatnonzero(moments.isna()):
            if text := _text(column[index]):
                raise StudyError(
                    f"row {row_numbers[index]} holds '{text[:60]}', which is not a date like "
                    f"{self.form or '2024-01-31'}. Correct it, or give the order of day and month "
                    "under 'data', as in date_format: '%d/%m/%Y'."
                )
        return moments.tz_localize(None).to_numpy("datetime64[us]")


def _text(cell: object) -> str:
    return "" if cells.tidy(cell) in cells.MISSING else str(cell).strip().removesuffix(".0")
