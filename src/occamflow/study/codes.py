"""Numbers such as -999, which may be codes for gaps."""

import re
from collections.abc import Mapping

import numpy as np

from occamflow.arrays import Array
from occamflow.errors import StudyError, listing
from occamflow.study.tables.table import DataTable

# Their digits: runs of one figure, and the limits of short integers.
_DIGITS = re.compile(r"99+|999+(0|25|8)|777+|888+|3276[78]|65535")
_FILL_VALUE = 1e19  # those of NetCDF and of instruments are larger


def refuse_codes(table: DataTable, known: Mapping[int, list[float]]) -> None:
    """Refuse a table with a value that looks like a code for a gap, and ask the user to decide.

    `known` are the codes, by column, of a larger table from which these rows were taken.
    """
    suspected = codes_in(table)
    for place, suspects in known.items():
        if present := [code for code in suspects if code in table.numbers_at(place)]:
            suspected.setdefault(place, present)
    for place, (code, *_) in suspected.items():
        rows = table.row_numbers[np.isclose(table.numbers_at(place), code, rtol=1e-7, atol=0)]
        others = f" and {len(rows) - 1:,} more" if len(rows) > 1 else ""
        codes = dict.fromkeys(
            written(code) for suspects_there in suspected.values() for code in suspects_there
        )
        raise StudyError(
            f"column '{table.headers[place] or place + 1}': {written(code)} in row {rows[0]}"
            f"{others} could be a code for a gap. Under 'data', add missing: [{listing(codes)}] "
            "if it is, or missing: [] if it was measured."
        )


def codes_in(table: DataTable) -> dict[int, list[float]]:
    """Return, by column, the values that are written like codes and lie far beyond the rest."""
    codes: dict[int, list[float]] = {}
    for place, rest in table.numeric_columns.items():
        while len(rest) and (code := _outermost_code(rest)) is not None:
            codes.setdefault(place, []).append(code)
            rest = rest[rest != code]
    return codes


def written(code: float) -> str:
    """Return a code as text, without the digits that single precision adds to -999.9."""
    return f"{code:.0f}" if code.is_integer() and abs(code) < _FILL_VALUE else f"{code:.7g}"


def _outermost_code(values: Array) -> float | None:
    """Return the least or the greatest value, if either looks like a code."""
    ends = float(np.fmin.reduce(values)), float(np.fmax.reduce(values))
    return next((end for end in ends if _is_code(end, values)), None)


def _is_code(end: float, values: Array) -> bool:
    """Return whether an extreme value has the digits of a code, and stands apart from the rest.

    A value that occurs once must lie further out than one that recurs.
    """
    is_fill, is_small = abs(end) >= _FILL_VALUE, end in (-1, -9)
    is_nines = (end >= 99 or end < -9) and _DIGITS.fullmatch(written(abs(end)).replace(".", ""))
    if not (is_fill or is_small or is_nines):
        return False
    rest, count = values[(values != end) & ~np.isnan(values)], np.count_nonzero(values == end)
    if not len(rest):
        return False
    if is_fill:
        return bool(abs(end) > 1e10 * abs(rest).max())
    if count == 1:
        is_far = len(rest) > 4 and abs(rest - end).min() > 2 * np.ptp(rest)
        is_huge = (end <= -99 or end >= 999) and abs(end) > 10 * abs(rest).max()
        return bool(abs(end) >= 99 and (is_far or is_huge))
    if is_nines and abs(end) > 2 * (np.sign(end) * rest).max():
        return True
    # Nearer to the rest, it must be the one value that keeps coming back.
    is_apart = end <= -999 or (is_small and rest.min() > 0 and len(rest) > 4)
    return bool(is_apart and count > 2 * np.unique_counts(rest).counts.max())
