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
    """Refuse a value that is written like a code, and lies far beyond the rest of its column."""
    for place, values in table.numeric_columns.items():
        _refuse_codes_in(table.headers[place] or str(place + 1), values, table.row_numbers)


def _refuse_codes_in(name: str, values: Array, row_numbers: Array) -> None:
    codes, rest = [], values
    while len(rest) and (code := _outermost_code(rest)) is not None:
        codes.append(code)
        rest = rest[rest != code]
    if codes:
        rows = row_numbers[values == codes[0]]
        others = f" and {len(rows) - 1:,} more" if len(rows) > 1 else ""
        raise StudyError(
            f"column '{name}': {codes[0]:g} in row {rows[0]}{others} could be a code for a gap. "
            f"Under 'data', add missing: [{listing(f'{code:.7g}' for code in codes)}] "
            "if it is, or missing: [] if it was measured."
        )


def _outermost_code(values: Array) -> float | None:
    for end in map(float, (np.fmin.reduce(values), np.fmax.reduce(values))):
        digits = f"{abs(end):.7g}".replace(".", "")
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
