"""Reading a table or a matrix from a file of any format."""

import math
import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from occamflow import limits
from occamflow.arrays import Array
from occamflow.errors import StudyError, located
from occamflow.model.parser import loose_name
from occamflow.study.files import read_text, reading
from occamflow.study.reading import Reading
from occamflow.study.schema import LAYOUT_KEYS, DataSettings
from occamflow.study.tables import cells, footer, lines
from occamflow.study.tables.breaks import refuse_breaks
from occamflow.study.tables.frames import format_of, read_frame
from occamflow.study.tables.grid import Grid, cells_at
from occamflow.study.tables.header import NO_ROWS, Header, find_header
from occamflow.study.tables.lines import ColumnLayout
from occamflow.study.tables.runs import single_names
from occamflow.study.tables.sheet import WorksheetGrid
from occamflow.study.tables.table import DataTable
from occamflow.study.tables.text import TextGrid
from occamflow.study.tables.totals import refuse_totals

_SERIAL_DATES = (18_264, 73_051)  # 1950 and 2100, as a spreadsheet numbers days


def read_table(
    path: Path,
    settings: DataSettings,
    wanted: Collection[str],
    labels: Collection[str] = (),
    terms: Collection[str] = (),
) -> DataTable:
    """Read the columns with the loose names in `wanted`, or all columns if it is empty.

    The columns in `labels` may hold text. So may those in `terms`, the terms of a regression, if
    they look like text.
    """
    sought = {*wanted} - {*map(loose_name, settings.columns)}
    sought |= {
        loose_name(choice) for choice in settings.columns.values() if isinstance(choice, str)
    }
    names = single_names(sought)
    if path.suffix.lower() in (".xlsx", ".xlsm"):
        with reading(path), located(path.name):
            return _tabulate(
                WorksheetGrid(path, settings, names), settings, wanted, names, labels, terms
            )
    kind = format_of(path)
    if settings.sheet is not None and kind != "FITS":
        raise StudyError("'sheet' goes with an .xlsx or FITS file.")
    keys = [key for key in LAYOUT_KEYS if key in settings.model_fields_set]
    if kind and keys:
        raise StudyError(f"'{keys[0]}' goes with a text table or a workbook, not with {kind}.")
    text = "" if kind else read_text(path, settings.encoding)
    with located(path.name):
        if not keys and (kind := format_of(path, text)):
            table = DataTable.of(read_frame(path, kind, settings.sheet), sought)
            return table.described(settings, wanted).with_labels(labels, terms)
        return _tabulate(TextGrid(text, settings, names), settings, wanted, names, labels, terms)


def _tabulate(
    grid: Grid,
    settings: DataSettings,
    wanted: Collection[str],
    sought: Collection[str],
    labels: Collection[str],
    terms: Collection[str],
) -> DataTable:
    """Find the data among the grid's lines, and parse the wanted columns.

    `sought` holds the loose names to look for in the header.
    """
    header = find_header(grid, sought)
    # The first rows, as a table of text, show which columns are used and which hold dates.
    width = len(header.cells)
    texts = np.array([cells_at(row, range(width)) for row in header.body], object)
    whole = DataTable(header.cells, dict(enumerate(texts.reshape(-1, width).T)), np.empty(0))
    whole = whole.described(settings, ())
    if settings.date_format and not whole.date_places:
        raise StudyError(f"no column holds dates like {settings.date_format}. Check 'date_format'.")
    top = whole.described(settings, wanted).with_labels(labels, terms)
    layout = ColumnLayout(header, list(top.columns), top.label_places)
    _leave_out_all_but_data(grid, layout, settings)

    decimal = settings.decimal or _decimal_mark(grid, header, layout.used)
    if decimal == grid.delimiter != settings.delimiter and "," not in "".join(texts.flat):
        raise StudyError(
            "commas part its cells, and no number is in quotes, so they cannot also mark decimals. "
            "Save the table with semicolons, or remove 'decimal'."
        )
    as_text = {
        place: place in top.date_places or (decimal is None and cells.may_group_thousands(column))
        for place, column in top.columns.items()
    }
    columns = grid.columns(as_text, width, decimal or ".", top.label_places)
    numbers = np.flatnonzero(grid.is_in)
    refuse_breaks(grid, layout, numbers, columns, settings.comments)
    empty = np.flatnonzero(reduce(np.logical_and, (pd.isna(columns[place]) for place in as_text)))
    blank = [index for index in empty.tolist() if grid.is_blank(numbers[index])]
    kept = np.delete(np.arange(len(numbers)), blank) if blank else slice(None)
    table = replace(
        top,
        columns={place: columns[place][kept] for place in as_text},
        row_numbers=numbers[kept],
        decimal=decimal,
        reading=Reading("line", grid.sheet, header.line, grid.left_out),
    )
    if settings.skip_footer != 0:
        refuse_totals(table, grid)
    if settings.dates and not whole.date_places:
        _refuse_serial_dates(table)
    return table


def _refuse_serial_dates(table: DataTable) -> None:
    """Refuse numbers that may be dates without their format, in a table that should have dates.

    A spreadsheet counts days from 1900, so they would not be on the scale that `dates` states.
    """
    first, last = _SERIAL_DATES
    for place, values in table.numeric_columns.items():
        known = values[~np.isnan(values)]
        if len(known) and first <= known.min() and known.max() <= last:
            raise StudyError(
                f"no column holds dates, but '{table.headers[place]}' has numbers such as "
                f"{known[0]:g}, which is how a spreadsheet stores them. Format the column as dates "
                "and save it again, or remove 'dates' to use the numbers as they are."
            )


def _leave_out_all_but_data(grid: Grid, layout: ColumnLayout, settings: DataSettings) -> None:
    """Apply the rules for titles, comments, units, notes and statistics, in order."""
    lines.leave_out_title(grid, layout)
    lines.leave_out_comments(grid, layout)
    if layout.judged:
        lines.leave_out_units(grid, layout)
        footer.leave_out_notes(grid, layout)
        if settings.skip_footer != 0:
            footer.leave_out_statistics(grid)
            footer.leave_out_notes(grid, layout)  # which may stand above the statistics too
            footer.refuse_strange_block(grid)
    lines.settle_marked_rows(grid, layout, settings.comments)
    if not any(grid.filled()):
        raise StudyError(NO_ROWS)


def _decimal_mark(grid: Grid, header: Header, used: Sequence[int]) -> str | None:
    """Return the table's decimal mark, or None if nothing in it tells."""
    used_first = (cell for row in header.body for cell in (*cells_at(row, used), *row))
    if grid.sheet is None and (told := cells.decimal_mark(used_first)):
        return told
    # Unquoted decimal commas push digits into a last column that is meant for words.
    last = len(header.cells) - 1
    ends = [cell for row in header.body for cell in row[last:] if cell]
    if grid.delimiter == "," and last not in used and "".join(ends).isdigit():
        is_padded = len({*map(len, ends)}) > 1 and any(re.match(r"0\d", end) for end in ends)
        if is_padded or re.match("note|[ck]omment|remark|bemerk", header.cells[last].lower()):
            raise StudyError(
                f"from row {header.start}, the digits under '{header.cells[last]}' could be "
                "decimals after a comma. Save the table with semicolons if they are, or add "
                "decimal: '.' beside 'file' if they are not."
            )
    # Spreadsheets write semicolons because the comma is taken, and commas because it is not.
    usual = {";": ",", ",": "."}.get(grid.delimiter or "")
    marked = (cell for row in header.body for cell in row if usual and usual in cell)
    return usual if any(map(cells.is_number, marked)) else None


def read_matrix(path: Path) -> Array:
    """Read a square matrix.

    The file holds a square table, perhaps with labels, or else the entries in one column, perhaps
    after the matrix's size.
    """
    keys: dict[str, Any] = {} if format_of(path) else {"skip_footer": 0}  # no row is a total
    table = read_table(path, DataSettings(file=path.name, **keys), ())
    width, rows = len(table.headers), table.row_numbers
    with located(path.name):
        # Labels that are numbers have been read as a row, which has no number in the corner.
        has_corner = width == len(rows) > 1 and not cells.is_number(str(table.columns[0][0]))
        places = range(has_corner or width == len(rows) + 1, width)
        entries = np.column_stack([table.numbers_at(place) for place in places])
        if has_corner:
            has_labels = [*map(cells.as_number, table.columns[0][1:])] == entries[0].tolist()
        else:
            has_labels = len(rows) == width + 1 > 2 and entries[0].tolist() == [*range(width)]
        entries, rows = entries[int(has_labels) :], rows[int(has_labels) :]
        if np.isnan(entries).any():
            raise StudyError(f"row {rows[np.isnan(entries).any(1).argmax()]} has a gap.")
        size = math.isqrt(entries.size)
        if width == 1:
            starts_with_size = entries.size == size**2 + 1 and entries[0, 0] == size
            entries = entries[int(starts_with_size) :]
            entries = entries.reshape(size, size) if entries.size == size**2 else entries
        if entries.shape != (size, size):
            raise StudyError(
                f"{entries.shape[0]} rows of {entries.shape[1]} numbers make no square matrix."
            )
        if size > limits.MATRIX_ROWS:
            raise StudyError(f"a matrix may have at most {limits.MATRIX_ROWS:,} rows.")
    return entries
