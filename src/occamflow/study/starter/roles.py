"""Guesses at the part that each column plays, from the headers and their order."""

import re
from collections.abc import Sequence

import numpy as np

from occamflow.study.starter.table_profile import ColumnProfile

_COUNTER = re.compile(r"|id|index|idx|row(s|names?)?|obs|no|nr|unnamed_0", re.IGNORECASE)
_ERROR_WORD = r"err(or)?s?|sig(ma)?|sd|std(ev|err)?|sem?|unc(ertainty)?"
_ERROR = re.compile(rf"(.+_)?({_ERROR_WORD})(_.+)?|[xy]err(or)?|[sdeu]_?[xy]", re.IGNORECASE)
_ABSCISSA = re.compile(r"x|t|(time|dose|conc(entration)?|substrate)(_.+)?", re.IGNORECASE)
_FEWEST_EVENTS = 10


def measurements(columns: Sequence[ColumnProfile]) -> list[ColumnProfile]:
    """Return the columns that are not row numbers, error bars or constants.

    Each of those tests is dropped if it would leave no column.
    """
    kept = _without_counters(columns)
    main = [column for column in kept if not _ERROR.fullmatch(column.name)] or kept or [*columns]
    varied = [column for column in main if varies(column)]
    return varied or main


def abscissa(columns: Sequence[ColumnProfile]) -> ColumnProfile:
    """Return the likeliest x. A column named y is not, nor the only one that could be y."""
    measured = [column for column in columns if not column.is_date]
    named = [column for column in measured if column.name.lower() == "y"]
    others = [column for column in columns if [column] not in (named[:1], measured)] or columns
    likely = (column for column in others if column.is_date or column.name.lower() in ("x", "t"))
    return next(
        likely, next((column for column in others if _ABSCISSA.fullmatch(column.name)), others[0])
    )


def response(columns: Sequence[ColumnProfile]) -> ColumnProfile:
    """Return the likeliest y: the one of that name, or else the first that holds no dates."""
    return min(columns, key=lambda column: (column.name.lower() != "y", column.is_date))


def error_bars(y: ColumnProfile, columns: Sequence[ColumnProfile]) -> ColumnProfile | None:
    """Return the column that seems to hold y's error bars, if there is one."""
    main = [*dict.fromkeys([*measurements(columns), y])]
    main.sort(key=lambda column: column.position)
    others = (column for column in columns if column not in main)
    return next((column for column in others if _is_error_of(column, y, main)), None)


def groupings(columns: Sequence[ColumnProfile]) -> list[ColumnProfile]:
    """Return the columns whose few labels recur: text first, and then by fewest labels."""

    def is_grouping(column: ColumnProfile) -> bool:
        is_code = not column.fault and not column.is_date and (column.known % 1 == 0).all()
        return bool(is_code and 1 < len(column.distinct) <= len(column.known) / 2)

    return sorted(
        filter(is_grouping, columns), key=lambda column: (not column.is_text, len(column.distinct))
    )


def pairs_up(subject: ColumnProfile, by: ColumnProfile) -> bool:
    """Return whether each subject has at most one row in each group, and many have several."""
    is_known = np.isfinite(subject.values + by.values)
    cells = np.column_stack([subject.values, by.values])[is_known]
    is_repeated = 4 * len(subject.distinct) <= 3 * len(cells)
    is_label = (subject.known % 1 == 0).all() and not subject.fault
    return bool(is_label and is_repeated and len(np.unique(cells, axis=0)) == len(cells))


def are_events(column: ColumnProfile) -> bool:
    """Return whether the column could list events: it holds dates, or numbers that never fall."""
    times = column.known
    is_rising = len(times) >= _FEWEST_EVENTS and (np.diff(times) >= 0).all()
    return varies(column) and bool(column.is_date or is_rising)


def varies(column: ColumnProfile) -> bool:
    return len(column.distinct) > 1


def _without_counters(columns: Sequence[ColumnProfile]) -> list[ColumnProfile]:
    is_headed = any(column.name for column in columns)
    return [column for column in columns if not (is_headed and _is_counter(column))]


def _is_counter(column: ColumnProfile) -> bool:
    """Return whether the column only numbers the rows, by its header and its rising values."""
    return bool(_COUNTER.fullmatch(column.name) and (np.diff(column.values) > 0).all())


def _is_error_of(error: ColumnProfile, y: ColumnProfile, main: Sequence[ColumnProfile]) -> bool:
    """Return whether `error` holds the error bars of y, which must be positive in every row.

    It belongs to the column that its name mentions, or else to the one of `main` that it follows.
    """
    if not (_ERROR.fullmatch(error.name) and (error.values[np.isfinite(y.values)] > 0).all()):
        return False
    words = set(re.sub(rf"^[sdeu](?=[xy]$)|{_ERROR_WORD}", "_", error.name.lower()).split("_"))
    owners = [column for column in main if column.name.lower().split("_")[0] in words - {""}]
    before = [column for column in main if column.position < error.position]
    return y in owners if owners else "x" not in words and before[-1:] == [y]
