"""Numbers such as -999, which may be codes for gaps."""

import re

import numpy as np

from occamflow.arrays import Array
from occamflow.errors import StudyError, listing
from occamflow.study.tables.table import Table

# Their digits: runs of one figure, and the limits of short integers.
_DIGITS = re.compile(r"99+|999+(0|25|8)|777+|888+|3276[78]|65535")
_FILL_VALUE = 1e19  # those of NetCDF and of instruments are larger


def refuse_codes(table: Table) -> None:
    found = codes_in(table)
    for place, (code, *_) in found.items():
        rows = table.row_numbers[np.isclose(table.numbers_at(place), code, rtol=1e-7, atol=0)]
        others = f" and {len(rows) - 1:,} more" if len(rows) > 1 else ""
        codes = dict.fromkeys(written(code) for own in found.values() for code in own)
        raise StudyError(
            f"column '{table.headers[place] or place + 1}': {written(code)} in row {rows[0]}"
            f"{others} could be a code for a gap. Under 'data', add missing: [{listing(codes)}] "
            "if it is, or missing: [] if it was measured."
        )


def codes_in(table: Table) -> dict[int, list[float]]:
    """By column, the values that are written like codes and lie far beyond the rest."""
    found: dict[int, list[float]] = {}
    for place, rest in table.numeric_columns.items():
        while len(rest) and (code := _outermost_code(rest)) is not None:
            found.setdefault(place, []).append(code)
            rest = rest[rest != code]
    return found


def written(code: float) -> str:
    """Without the digits that single precision adds to -999.9."""
    return f"{code:.0f}" if code.is_integer() and abs(code) < _FILL_VALUE else f"{code:.7g}"


def _outermost_code(values: Array) -> float | None:
    for end in map(float, (np.fmin.reduce(values), np.fmax.reduce(values))):
        digits = written(abs(end)).replace(".", "")
        is_fill = abs(end) >= _FILL_VALUE
        if not is_fill and not ((end >= 99 or end < -9) and _DIGITS.fullmatch(digits)):
            continue
        rest = values[(values != end) & ~np.isnan(values)]
        count = np.count_nonzero(values == end)
        if not len(rest):
            continue
        reach = (np.sign(end) * rest).max()  # of the rest, on the same side
        if is_fill:
            is_code = abs(end) > 1e10 * abs(rest).max()
        elif count == 1:
            is_code = digits.startswith("999") and abs(end) > 10 * abs(rest).max()
        else:
            # Far out, or else the only value that comes back.
            is_code = abs(end) > 2 * reach or (
                end <= -999 and count > np.unique_counts(rest).counts.max() + 1
            )
        if is_code:
            return end
    return None
