"""Dates and times in a column, which become numbers only in the way that the study states."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from occamflow.arrays import Array
from occamflow.errors import StudyError
from occamflow.study.tables import cells

_COMPACT = re.compile(r"(?:1[89]|20)\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])")
_CLOCK_START = np.datetime64("1900-01-01", "us")  # the day of a time that has no date
_LEAST_SHARE = 0.7  # of a column's cells that must fit `date_format`
_SECONDS = {"%H:%M": [3600, 60], "%M:%S": [60, 1], "%H:%M:%S": [3600, 60, 1]}


@dataclass(frozen=True)
class Dates:
    """A study's `dates` and `date_format`, which say how dates are read."""

    scale: str | None = None  # 'years', or such as 'days since 2024-01-01'
    form: str | None = None  # as for strptime; else ISO 8601

    def columns_among(self, columns: Mapping[int, Array]) -> set[int]:
        """Return the columns that look like dates, or else the best fit to `date_format`."""
        dated = {place for place, column in columns.items() if self._looks_like_dates(column)}
        if dated or not self.form:
            return dated
        shares = {place: self._share_that_fits(column) for place, column in columns.items()}
        fitting = [place for place in shares if shares[place] > _LEAST_SHARE]
        return {max(fitting, key=shares.__getitem__)} if fitting else set()

    def _looks_like_dates(self, column: Array) -> bool:
        """Judge by the column's type or first cell, or by all its cells if like 20240131."""
        if column.dtype.kind in "mM":
            return True
        if column.dtype.kind in "fiub" and not 18e6 < np.fmax.reduce(column, initial=0) < 21e6:
            return False
        first = next(filter(None, map(_text, column)), "")
        if not _COMPACT.fullmatch(first):
            return cells.is_date(first)
        # 20240131 is a number too, but measurements do not keep to the calendar for months.
        days = {*map(_text, pd.unique(column))} - {""}
        is_calendar = len(days) > 3 and len({day[:6] for day in days}) > 1
        return all(map(_COMPACT.fullmatch, days)) and (is_calendar or self.scale is not None)

    def _share_that_fits(self, column: Array) -> float:
        """Return the share of the first cells that the format reads as plausible dates."""
        texts = np.array([*filter(None, map(_text, column[:200]))] or [""], object)
        moments = self._parsed(texts)
        return ((moments > np.datetime64("1500")) & (moments < np.datetime64("2200"))).mean()

    def numbers(self, column: Array, row_numbers: Array) -> Array:
        """Return the dates as decimal years or as time since the origin, with NaN at gaps."""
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
        """Return the dates as datetime64: in UTC if they name a zone, and else as written."""
        if column.dtype.kind == "m":
            return _CLOCK_START + column.astype("timedelta64[us]")
        if column.dtype.kind == "M":
            return column.astype("datetime64[us]")
        moments = self._parsed(column)
        for index in np.flatnonzero(np.isnat(moments)):
            if text := _text(column[index]):
                raise StudyError(
                    f"row {row_numbers[index]} holds '{text[:60]}', which is not a date like "
                    f"{self.form or '2024-01-31'}. Correct it, or give the order of day and month "
                    "under 'data', as in date_format: '%d/%m/%Y'."
                )
        return moments

    def _parsed(self, column: Array) -> Array:
        """Parse the cells, giving NaT for any that does not fit the format."""
        # A workbook's own dates need no format.
        given = [cell if hasattr(cell, "year") else _text(cell) for cell in column]
        try:
            parsed = pd.to_datetime(given, format=self.form or "ISO8601", utc=True, errors="coerce")
        except (ValueError, re.error) as error:
            raise StudyError(f"'date_format' cannot be used: {error}.") from None
        moments = parsed.tz_localize(None).to_numpy("datetime64[us]", copy=True)
        for index in np.flatnonzero(np.isnat(moments)):
            moments[index] = self._elapsed(str(given[index]))
        return moments

    def _elapsed(self, text: str) -> np.datetime64:
        """Parse a time whose first field may pass the clock's limit, as in 36:00:00."""
        form = "%H:%M:%S" if text.count(":") == 2 else (self.form or "").removesuffix(".%f")
        if form not in _SECONDS or not re.fullmatch(r"\d{1,7}(:[0-5]\d){1,2}(\.\d+)?", text):
            return np.datetime64("NaT", "us")
        parts = zip(_SECONDS[form], text.split(":"), strict=False)
        seconds = sum(unit * float(part) for unit, part in parts)
        return _CLOCK_START + np.timedelta64(round(seconds * 1e6), "us")


def _text(cell: object) -> str:
    """Return a cell as text to parse: empty at a gap, and 20240131.0 as 20240131."""
    text = "" if cells.is_gap(cell) else str(cell).strip()
    return text if ":" in text else text.removesuffix(".0")
