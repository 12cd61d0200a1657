"""Tables and matrices from files."""

import math
import warnings
from collections.abc import Collection
from pathlib import Path

import numpy as np
import pandas as pd

from occamflow import limits
from occamflow.arrays import Array
from occamflow.errors import StudyError, listing, located
from occamflow.study.files import read_text, reading
from occamflow.study.schema import DataSettings
from occamflow.study.tables import cells
from occamflow.study.tables.layout import SAMPLE_ROWS, choose_header, first_data_row
from occamflow.study.tables.table import Table
from occamflow.study.tables.text import read_text_table


def read_table(path: Path, settings: DataSettings, wanted: Collection[str]) -> Table:
    """`wanted` holds the loose names that the study uses, which tell a header from units."""
    if path.suffix.lower() in (".xlsx", ".xlsm"):
        return _read_sheet(path, settings, wanted)
    if settings.sheet is not None:
        raise StudyError("'sheet' goes with an .xlsx file.")
    text = read_text(path)
    with located(path.name):
        return read_text_table(text, settings, wanted)


def read_matrix(path: Path) -> Array:
    """A square table, or its entries in one column, perhaps after its size."""
    table = read_table(path, DataSettings(), ())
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


def _read_sheet(path: Path, settings: DataSettings, wanted: Collection[str]) -> Table:
    with reading(path), path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        try:
            book = pd.ExcelFile(file, engine="openpyxl")
        except Exception:  # openpyxl passes on whatever its zip and XML parsers raise
            raise StudyError(
                f"{path.name} is not an .xlsx workbook. Save it again as one."
            ) from None
        frame = book.parse(
            _sheet_name(book.sheet_names, settings.sheet),
            header=None,
            dtype=object,
            keep_default_na=False,
            na_values=[""],
        )
    frame.index += 1
    frame = frame.iloc[settings.skip_rows :].dropna(how="all")
    rows = frame.iloc[:SAMPLE_ROWS].fillna("").map(str).to_numpy().tolist()
    with located(path.name):
        start = first_data_row(rows)
    body = frame.iloc[start:]
    texts = (cell for cell in body.iloc[:SAMPLE_ROWS].to_numpy().flat if isinstance(cell, str))
    return Table(
        choose_header(rows[:start], frame.shape[1], wanted),
        [body[place].infer_objects().to_numpy() for place in body],
        body.index.to_numpy(),
        settings.decimal or cells.decimal_mark(texts),
    )


def _sheet_name(names: list[str], choice: object) -> str:
    if choice is None:
        return names[0]
    if str(choice) in names:
        return str(choice)
    if isinstance(choice, int) and 1 <= choice <= len(names):
        return names[choice - 1]
    raise StudyError(f"there is no sheet '{choice}'. The sheets are {listing(names)}.")
