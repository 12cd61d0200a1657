"""Tables and matrices from files."""

import math
from collections.abc import Collection
from pathlib import Path

import numpy as np

from occamflow import limits
from occamflow.arrays import Array
from occamflow.errors import StudyError, located
from occamflow.study.files import read_text, reading
from occamflow.study.schema import DataSettings
from occamflow.study.tables.footer import refuse_bare_totals
from occamflow.study.tables.sheet import read_sheet
from occamflow.study.tables.table import Table
from occamflow.study.tables.text import read_text_table


def read_table(path: Path, settings: DataSettings, wanted: Collection[str]) -> Table:
    """`wanted` holds the loose names that the study uses, which tell a header from units."""
    if path.suffix.lower() in (".xlsx", ".xlsm"):
        with reading(path), located(path.name):
            table = read_sheet(path, settings, wanted)
    elif settings.sheet is not None:
        raise StudyError("'sheet' goes with an .xlsx file.")
    else:
        text = read_text(path, settings.encoding)
        with located(path.name):
            table = read_text_table(text, settings, wanted)
    if settings.skip_footer is None:
        with located(path.name):
            refuse_bare_totals(table)
    return table


def read_matrix(path: Path) -> Array:
    """A square table, or its entries in one column, perhaps after its size."""
    table = read_table(path, DataSettings(file=path.name, skip_footer=0), ())
    columns = range(len(table.columns))
    with located(path.name):
        has_labels = len(columns) == len(table.row_numbers) + 1
        entries = np.column_stack([table.numbers_at(index) for index in columns[has_labels:]])
        if np.isnan(entries).any():
            raise StudyError(
                f"row {table.row_numbers[np.isnan(entries).any(1).argmax()]} has a gap."
            )
        size = math.isqrt(entries.size)
        if len(columns) == 1:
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
