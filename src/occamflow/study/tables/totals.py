"""Rows that sum or average others, found by their numbers, whatever their place or language.

Honest rows match by chance too, above all in short tables of small whole numbers. So a match
counts only if it is unlikely, given how close it is and what else sets its row apart.
"""

import math
import re
from collections.abc import Sequence

import numpy as np

from occamflow.arrays import Array
from occamflow.errors import StudyError
from occamflow.study.tables import cells
from occamflow.study.tables.grid import SAMPLE_ROWS, Grid, cells_at
from occamflow.study.tables.table import DataTable

_TELLING_WORD = re.compile(
    r"tota|\bs[ou]m|summe|mean|aver|mittel|schnitt|gesamt|moyen|m[eé]di[ao]|итог|средн|[计計均]"
)
_UNLIKELY = 1e-4  # the chance below which a match is in doubt
_SIGN = 1e-2  # the chance that an honest row shows any one sign of a summary
_SECOND_COLUMN = 0.03  # the least chance of a second match, as columns may be correlated
_ROUNDING = 0.51  # of a unit in the last digit
_PLACES = 10.0 ** -np.arange(13)  # of the digits that count, from the first
_MOST_TRIED = 40  # of the closest matches
_MOST_COLUMNS = 20  # of numbers, and likewise of labels, that are looked at
_T_PEAK = 0.37  # the density at 0 of Student's t on 3 degrees of freedom


@np.errstate(all="ignore")
def refuse_totals(table: DataTable, grid: Grid) -> None:
    """Raise StudyError if a row is too close to the sum or mean of others to be chance."""
    lines, columns = table.row_numbers, [*table.numeric_columns.values()][:_MOST_COLUMNS]
    if len(lines) < 4 or not columns:
        return
    # First find, for all trials at once, those that match in some column to within rounding.
    rows, starts, stops = _trials(lines)
    errors = np.array([_errors(column, rows, starts, stops) for column in columns])
    values = np.array([column[rows] for column in columns])
    misses = np.fmin(errors.min(1) / _last_digit(values), 1)
    is_end = (rows == 0) | (rows == len(lines) - 1)
    order = np.lexsort((misses.sum(0), ~is_end, (misses > _ROUNDING).sum(0)))
    is_settled = grid.is_kept[lines[rows]] | np.isnan(values).any(0)
    order = order[((misses.min(0) < _ROUNDING) & ~is_settled)[order]]
    # Without a sign in its labels, a row must match in every column that has enough values.
    is_full = np.array([not np.isnan(column).any() for column in columns])
    misses_one = (misses[is_full] > _ROUNDING).any(0) & (stops - starts > 3)
    for trial in sorted(order[:_MOST_TRIED]):
        row, run = rows[trial], range(starts[trial], stops[trial])
        near = np.arange(max(run.start, row - SAMPLE_ROWS), min(run.stop, row + SAMPLE_ROWS))
        near = near[near != row]
        labels = _signs_in_labels(table, grid, row, near)
        if labels < 1 and misses_one[trial]:
            continue
        chance = _chance(columns, errors[..., trial], row, near, len(run), labels)
        is_beside = run.start - 1 <= row <= run.stop
        places = 1 if is_end[trial] and is_beside else len(lines)
        if (is_beside or labels > 0) and chance * places < _UNLIKELY:
            is_sum = errors[..., trial].argmin(1).mean() <= 0.5
            raise StudyError(
                f"row {lines[row]} is the {'sum' if is_sum else 'mean'} of other rows. Add "
                f"{_keys_to_settle(lines, row, run, grid.last)} if it is. Treat any other rows of "
                "totals or statistics alike."
            )


def _keys_to_settle(lines: Array, row: int, run: range, last_line: int) -> str:
    """Word the keys with which a study says whether this row, which summarises `run`, is data."""
    line = lines[row]
    if run.start == 0 and run.stop <= row < len(lines) - 1:  # one of a last block
        block = f"{lines[run.stop]}..{lines[-1]}"
        return (
            f"skip_lines: [{block}] beside 'file' if it starts a block of statistics, "
            f"skip_lines: [{line}] if it alone is not data, or keep_lines: [{line}]"
        )
    if line == last_line:
        return "skip_footer: 1 beside 'file' if it is not data, or skip_footer: 0"
    return f"skip_lines: [{line}] beside 'file' if it is not data, or keep_lines: [{line}]"


def _trials(lines: Array) -> Array:
    """Return the trials, of shape (3, trials): a row, and the start and stop of a run.

    Each row near either end of the table is tried against each run that it might summarise.
    """
    size = len(lines)
    rows = np.r_[: min(4 * SAMPLE_ROWS, size), max(size - SAMPLE_ROWS, 4 * SAMPLE_ROWS) : size]
    breaks = np.r_[0, np.flatnonzero(np.diff(lines) > 1) + 1, size]
    before = breaks[np.searchsorted(breaks, rows).clip(1) - 1]
    after = breaks[np.searchsorted(breaks, rows + 1, "right").clip(max=len(breaks) - 1)]
    runs = [(np.zeros_like(rows), np.full_like(rows, size)), (before, rows), (rows + 1, after)]
    depths = range(1, min(size - 2, 8))  # of a block of statistics at either end
    blocks = [(size - 1 - row, 0, size - depth) for depth in depths for row in range(depth)]
    blocks += [(row, depth, size) for depth in depths for row in range(depth)]
    trials = np.hstack([*((rows, *run) for run in runs), np.transpose(blocks)])
    trials = trials[:, np.lexsort(trials[::-1])]
    return trials[:, np.diff(trials, prepend=-1).any(0)]  # each once


def _errors(column: Array, rows: Array, starts: Array, stops: Array) -> Array:
    """Return each trial's distance from the sum and from the mean of its run's other rows.

    The shape is (2, trials).
    """
    values, is_inside, is_gap = column[rows], (starts <= rows) & (rows < stops), np.isnan(column)
    edges, ends = np.unique([starts, stops], return_inverse=True)
    parts = np.add.reduceat(np.where(is_gap, 0, column) if is_gap.any() else column, edges[:-1])
    sums = np.cumulative_sum(parts, include_initial=True)
    counts = edges - np.searchsorted(np.flatnonzero(is_gap), edges)
    total = sums[ends[1]] - sums[ends[0]] - is_inside * values
    count = counts[ends[1]] - counts[ends[0]] - is_inside
    errors = np.maximum(abs(values - [total, total / count]) - 1e-12 * abs(values), 0)
    errors[0] /= np.sqrt(count)  # in a sum, the rounding of each row adds up
    return np.where((count > 1) & ~np.isnan(errors), errors, np.inf)


def _last_digit(values: Array) -> Array:
    """Return the unit of each number's last decimal, or 1 if it is whole."""
    if (values == np.rint(values)).all():
        return np.ones(values.shape)
    units = np.multiply.outer(_PLACES, 10.0 ** np.floor(np.log10(abs(values) + (values == 0))))
    is_whole = abs(np.rint(values / units) * units - values) <= 1e-13 * abs(values)
    return np.fmin(np.where(is_whole, units, units[-1]).max(0), 1)


def _signs_in_labels(table: DataTable, grid: Grid, row: int, near: Array) -> int:
    """Score how much the row's labels mark it as a summary.

    A label that breaks a pattern scores 1, and a word like 'total' another 1. With neither, a label
    that keeps to its neighbours' pattern scores -3.
    """
    unused = [place for place in range(len(table.headers)) if place not in table.columns]
    places = unused[:_MOST_COLUMNS]
    if not places:
        return 0
    run = near[np.argsort(abs(near - row))[:20]]
    beside = [row - 1 if row else 1, row + 1 if row + 1 < len(table.row_numbers) else row - 1]
    rows = (cells_at(grid.row(line), places) for line in table.row_numbers[np.r_[row, beside, run]])
    is_odd = has_word = is_usual = False
    for form, before, after, *rest in zip(*(map(cells.form, row) for row in rows), strict=True):
        if form in (before, after):
            is_usual |= form not in ("", "0") and not _TELLING_WORD.search(form)
        else:
            is_odd |= form not in rest and 2 * len({*rest}) <= len(rest)
            has_word |= _TELLING_WORD.search(form) is not None and 4 * rest.count(form) < len(rest)
    if is_odd or has_word:
        return is_odd + has_word
    return -3 if is_usual else 0


def _chance(
    columns: Sequence[Array], errors: Array, row: int, near: Array, count: int, labels: int
) -> float:
    """Estimate the chance that an honest row would match so well and stand out so much.

    `errors` has the shape (columns, 2), `near` holds nearby rows of the run, `count` is the run's
    length, and `labels` is the score from `_signs_in_labels`.
    """
    chances, signs, misses, is_design = [1.0, 1.0], set(), 0, False
    if labels < 1:  # then it must be the same statistic in every column
        errors = np.where(errors.argmin(1).mean().round() == [0, 1], errors, np.inf)
    for index in np.argsort(-errors.min(1)).tolist():  # the worst first, as it may settle all
        column, (from_sum, from_mean) = columns[index], errors[index]
        value, others = column[row], column[near][~np.isnan(column[near])]
        if len(others) < (2 if labels > 1 else 3):
            continue
        digits = _last_digit(np.append(value, others[:50]))
        unit, usual, error = digits[0], digits[1:].min(), min(from_sum, from_mean)
        if error > _ROUNDING * (unit if labels > 0 else min(unit, usual)):
            if labels < 1:
                return 1.0
            misses += 1
            continue
        whole = column[np.sort(np.r_[near, row])]
        is_large = abs(value) > 2 * abs(others).max() > 0
        shown = {
            "order": _is_sorted(others) > _is_sorted(whole),
            "digits": unit < usual / 2,
            "size": is_large,
        }
        signs |= {sign for sign in shown if shown[sign]}
        # A grid's points, and the steps of 3, 6, 12, 24, are means and sums by design.
        is_centre = math.isclose(value - others.min(), others.max() - value, rel_tol=1e-6)
        if is_centre or value == 2 * others.max() or abs(np.diff(whole, 2)).max() <= usual / 10:
            is_design |= np.ptp(others) > 0
            continue
        # The density of the others at this value, with the wide tails of Student's t on 3 degrees.
        spread = max(others.std(), usual)
        density = _T_PEAK / spread / (1 + ((value - others.mean()) / spread) ** 2 / 3) ** 2
        if from_sum < from_mean:
            chances.append(density * max(2 * error * np.sqrt(count), usual))
        else:
            chances.append(density * max(2 * error, usual / count))
    if labels < 1 and is_design and signs <= {"size"}:
        return 1.0
    first, second = sorted(chances)[:2]
    evidence = labels - misses / 2 if misses else labels + len(signs)
    return first * max(second, _SECOND_COLUMN) * _SIGN**evidence


def _is_sorted(values: Array) -> bool:
    """Return whether at least four values all rise, or all fall."""
    return bool(abs(np.sign(np.diff(values)).sum()) == len(values) - 1 > 2)
