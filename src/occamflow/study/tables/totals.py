"""Rows that sum or average others, found by their numbers, whatever their place or language.

Honest rows match by chance too, above all in short tables of small whole numbers. So a match
counts only if it is unlikely, given how close it is and how much else sets its row apart.
"""

import re
from collections.abc import Sequence

import numpy as np

from occamflow.arrays import Array
from occamflow.errors import StudyError
from occamflow.study.tables import cells
from occamflow.study.tables.grid import SAMPLE_ROWS, Grid, cells_at
from occamflow.study.tables.table import Table

_TOTALS = r"(grand |sub-?)?totals?|sum|mean|average|avg\.?|median"
_OTHERS = (
    r"n|count|m(in|ax)(imum)?\.?|range|iqr|mode|variance|s\.?d\.?|s\.?e\.?m?|st\.? ?(andar)?d.*"
    r"|%? ?(rsd|cv) ?%?|skew(ness)?|kurtosis"
)
TOTAL = re.compile(rf"({_TOTALS})( ?\(.*\))? ?:?")
STATISTIC = re.compile(rf"({_TOTALS}|{_OTHERS})( ?\(.*\))? ?:?$")
_TELLING_WORD = re.compile(
    r"tota|s[ou]mm|\bsum|mean|aver|mittel|schnitt|gesamt|moyen|m[eé]di[ao]|gemidd|итог|средн|[计計均]"
)
_UNLIKELY = 1e-4  # the chance below which a match is in doubt
_SIGN = 1e-2  # the chance that an honest row shows any one sign of a summary
_SECOND_COLUMN = 0.03  # the least chance of a second match, as columns may be correlated
_MOST_TRIED = 60


def refuse_totals(table: Table, grid: Grid, is_vouched: Array) -> None:
    lines, columns = table.row_numbers, [*table.numeric_columns.values()][:20]
    if len(lines) < 4 or not columns:
        return
    rows, starts, stops = _trials(lines)
    errors = np.array([_errors(column, rows, starts, stops) for column in columns])
    units = np.array([_last_digit(column[rows]) for column in columns])
    matches = (errors.min(1) <= units * 0.5001).sum(0)
    is_end = (rows == 0) | (rows == len(lines) - 1)
    order = np.lexsort((rows, (errors.min(1) / units).clip(max=1).sum(0), ~is_end, -matches))
    for trial in order[(matches[order] > 0) & ~is_vouched[lines[rows[order]]]][:_MOST_TRIED]:
        row = rows[trial]
        near = np.arange(
            max(starts[trial], row - SAMPLE_ROWS), min(stops[trial], row + SAMPLE_ROWS)
        )
        near = near[near != row]
        signs = _signs_in_text(
            grid, lines[row], lines[near[np.argsort(abs(near - row))[:20]]], table
        )
        count = stops[trial] - starts[trial]
        chance = _chance(columns, errors[..., trial], row, near, count, signs)
        if chance * (1 if is_end[trial] else count) < _UNLIKELY:
            line, is_sum = lines[row], np.nansum(errors[:, 0, trial] - errors[:, 1, trial]) < 0
            keys = f"skip_lines: [{line}] beside 'file' if it is not data, or keep_lines: [{line}]"
            if all(map(grid.is_blank, range(line + 1, grid.size + 1))):
                keys = "skip_footer: 1 beside 'file' if it is not data, or skip_footer: 0"
            raise StudyError(
                f"row {line} is the {'sum' if is_sum else 'mean'} of rows {lines[starts[trial]]} "
                f"to {lines[stops[trial] - 1]}. Add {keys} if it is."
            )


def _trials(lines: Array) -> Array:
    """Rows near either end, each with the start and stop of a run that it might summarise."""
    size = len(lines)
    rows = np.union1d(
        np.arange(min(size, 4 * SAMPLE_ROWS)), np.arange(max(size - SAMPLE_ROWS, 0), size)
    )
    breaks = np.r_[0, np.flatnonzero(np.diff(lines) > 1) + 1, size]
    before = breaks[np.searchsorted(breaks, rows).clip(1) - 1]
    after = breaks[np.searchsorted(breaks, rows + 1, "right").clip(max=len(breaks) - 1)]
    runs = [(0, size), (before, rows), (rows + 1, after)]
    trials = [np.broadcast_arrays(rows, start, stop) for start, stop in runs]
    for depth in range(1, min(size - 2, 8)):  # a block of statistics at either end
        trials.append(np.broadcast_arrays(rows[-depth:], 0, size - depth))
        trials.append(np.broadcast_arrays(rows[:depth], depth, size))
    found = np.unique(np.hstack(trials), axis=1)
    return found[:, found[2] - found[1] >= 2]


@np.errstate(all="ignore")
def _errors(column: Array, rows: Array, starts: Array, stops: Array) -> Array:
    """How far each row is from the sum and from the mean of the other rows of its run."""
    is_filled, is_inside = ~np.isnan(column), (starts <= rows) & (rows < stops)
    parts = (np.where(is_filled, column, 0), is_filled)
    sums = [np.cumulative_sum(part, include_initial=True) for part in parts]
    total, count = (
        own[stops] - own[starts] - is_inside * part[rows]
        for own, part in zip(sums, parts, strict=True)
    )
    errors = abs(column[rows] - [total, total / count]) - 1e-12 * abs(column[rows])
    return np.nan_to_num(errors.clip(0), nan=np.inf)


@np.errstate(all="ignore")
def _last_digit(values: Array) -> Array:
    """The unit of each number's last decimal, or 1."""
    units = 10.0 ** (np.floor(np.log10(abs(values) + (values == 0)))[:, None] - np.arange(13))
    is_whole = np.isclose(np.round(values[:, None] / units) * units, values[:, None], 1e-13, 0)
    is_whole[:, -1] = True
    return np.fmin(units[np.arange(len(values)), is_whole.argmax(1)], 1)


def _signs_in_text(grid: Grid, line: int, others: Sequence[int], table: Table) -> int:
    """A word for a total, and a label that breaks the pattern of the others."""
    places = [place for place in range(min(len(table.headers), 20)) if place not in table.columns]
    own, *rest = ([*map(cells.form, cells_at(grid.row(n), places))] for n in (line, *others))
    patterns = [set(forms) for forms in zip(*rest, strict=True)]
    is_odd = any(
        form not in usual and 2 * len(usual) <= len(rest)
        for form, usual in zip(own, patterns, strict=True)
    )
    has_word = any(
        _TELLING_WORD.search(form) and form not in usual
        for form, usual in zip(own, patterns, strict=True)
    )
    return is_odd + has_word


@np.errstate(all="ignore")
def _chance(
    columns: Sequence[Array], errors: Array, row: int, near: Array, count: int, labels: int
) -> float:
    """Roughly, that an honest row would match so well and stand out so much."""
    chances, signs, misses, is_design = [1.0, 1.0], set(), 0, False
    for column, (from_sum, from_mean) in zip(columns, errors, strict=True):
        value, others = column[row], column[near][~np.isnan(column[near])]
        if np.isnan(value) or len(others) < (2 if labels > 1 else 3):
            continue
        own, usual = _last_digit(np.array([value]))[0], _last_digit(others[:50]).min()
        error, is_sum = min(from_sum, from_mean), from_sum < from_mean
        if error > 0.5001 * (own if labels else min(own, usual)):
            misses += 1
            continue
        steps = np.diff(column[np.sort(np.r_[near, row])])
        is_sorted = len(others) > 3 and abs(np.sign(np.diff(others)).sum()) == len(others) - 1
        signs |= {"order"} if is_sorted and abs(np.sign(steps).sum()) < len(steps) else set()
        signs |= {"digits"} if own < usual / 2 else set()
        signs |= {"size"} if abs(value) > 2 * abs(others).max() > 0 else set()
        if np.isclose(value - others.min(), others.max() - value, 1e-6, 0):
            is_design |= np.ptp(others) > 0  # the centre of a grid is its mean by design
            continue
        spread = max(others.std(), usual)
        density = (
            0.37 / spread / (1 + ((value - others.mean()) / spread) ** 2 / 3) ** 2
        )  # Student's
        chances.append(density * max(2 * error, usual if is_sum else usual / count))
    if (misses and not labels) or (is_design and not labels and not signs):
        return 1.0
    first, second = sorted(chances)[:2]
    return first * max(second, _SECOND_COLUMN) * _SIGN ** (labels + (-misses or len(signs)))
