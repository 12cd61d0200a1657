"""A guess at which column is observed, what it depends on, and which holds its errors."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from occamflow.study.starter.survey import Column

_COUNTER = re.compile(r"|id|index|idx|row(s|names?)?|obs|no|nr|unnamed_0", re.IGNORECASE)
_ERROR_WORD = r"err(or)?s?|sig(ma)?|sd|std(ev|err)?|sem?|unc(ertainty)?"
_ERROR = re.compile(rf"(.+_)?({_ERROR_WORD})(_.+)?|[xy]err(or)?|[sdeu]_?[xy]", re.IGNORECASE)
_ABSCISSA = re.compile(r"x|t|time(_.+)?", re.IGNORECASE)
_FEWEST_EVENTS = 10


class Roles(NamedTuple):
    y: Column
    x: Column | None = None
    error: Column | None = None

    @property
    def are_events(self) -> bool:
        """A lone column of dates, or of numbers that only rise."""
        times = self.y.values[np.isfinite(self.y.values)]
        is_rising = len(times) >= _FEWEST_EVENTS and (np.diff(times) >= 0).all()
        is_alone = self.x is None and self.error is None
        return is_alone and np.ptp(times) > 0 and bool(self.y.is_date or is_rising)


def roles(columns: Sequence[Column]) -> Roles:
    is_headed = any(column.name for column in columns)
    kept = [column for column in columns if not (is_headed and _is_counter(column))]
    main = [column for column in kept if not _ERROR.fullmatch(column.name)] or kept or [*columns]
    varied = [column for column in main if _varies(column)]
    main = varied if len(varied) > 1 else main

    measured = [column for column in main if not column.is_date]
    named = [column for column in measured if column.name.lower() == "y"]
    if len(main) == 1 or not measured:
        y, x = main[0], None
    else:
        # Neither a column named y, nor the only one that could be observed.
        others = [column for column in main if [column] not in (named[:1], measured)]
        likely = (c for c in others if c.is_date or _ABSCISSA.fullmatch(c.name))
        x = next(likely, others[0])
        y = next(column for column in (*named, *measured) if column is not x)
    errors = (column for column in kept if column not in main and _is_error_of(column, y, main))
    return Roles(y, x if x and _varies(x) else None, next(errors, None))


def _varies(column: Column) -> bool:
    return bool(np.nanmin(column.values) < np.nanmax(column.values))


def _is_counter(column: Column) -> bool:
    return bool(_COUNTER.fullmatch(column.name) and (np.diff(column.values) > 0).all())


def _is_error_of(error: Column, y: Column, main: Sequence[Column]) -> bool:
    """By its name if that holds a column's, and otherwise by following y. No row may be lost."""
    if not (_ERROR.fullmatch(error.name) and (error.values[np.isfinite(y.values)] > 0).all()):
        return False
    words = set(re.sub(rf"^[sdeu](?=[xy]$)|{_ERROR_WORD}", "_", error.name.lower()).split("_"))
    owners = [column for column in main if column.name.lower().split("_")[0] in words - {""}]
    before = [column for column in main if column.position < error.position]
    return y in owners if owners else "x" not in words and before[-1:] == [y]
