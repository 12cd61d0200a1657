"""Tables and matrices from files."""

import math
import re
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import numpy as np

from occamflow import limits
from occamflow.arrays import Array
from occamflow.errors import StudyError, located
from occamflow.model.scope import loose_name
from occamflow.study.files import read_text, reading
from occamflow.study.schema import LAYOUT_KEYS, DataSettings
from occamflow.study.tables import cells
from occamflow.study.tables.frames import FORMATS, read_frame
from occamflow.study.tables.lines import tabulate
from occamflow.study.tables.sheet import Sheet
from occamflow.study.tables.table import Table
from occamflow.study.tables.text import Text

# Text that describes its own columns, whatever its file is called.
_SIGNATURES = {"ECSV": r"# %ECSV", "IPAC": r"(?:\\.*\n|\n)*+(?:\|.*\| *\n){1,4} +[^|\s]"}


def read_table(path: Path, settings: DataSettings, wanted: Collection[str]) -> Table:
    """`wanted` holds the loose names that the study uses. With none, all columns are read."""
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix in (".xlsx", ".xlsm"):
        with reading(path), located(path.name):
            headers = [own for own in settings.columns.values() if isinstance(own, str)]
            sheet = Sheet(path, settings.sheet, {*wanted, *map(loose_name, headers)})
            table = tabulate(sheet, settings, wanted)
        return replace(table, reading=replace(table.reading, sheet=sheet.name))
    kind = FORMATS.get(suffix)
    if settings.sheet is not None and kind != "FITS":
        raise StudyError("'sheet' goes with an .xlsx or FITS file.")
    layout = [key for key in LAYOUT_KEYS if key in settings.model_fields_set]
    if kind and layout:
        raise StudyError(f"'{layout[0]}' goes with a text table or a workbook, not with {kind}.")
    text = "" if kind else read_text(path, settings.encoding)
    if not kind and not layout:
        kind = next((kind for kind, start in _SIGNATURES.items() if re.match(start, text)), None)
    with located(path.name):
        if kind:
            table = Table.of(read_frame(path, kind, settings.sheet), wanted)
            return replace(table, decimal=settings.decimal or ".")
        return tabulate(Text(text, settings), settings, wanted)


def read_matrix(path: Path) -> Array:
    """A square table, perhaps with labels; or its entries in one column, perhaps after its size."""
    is_frame = path.suffix.lower() in FORMATS
    table = read_table(
        path, DataSettings(file=path.name, **({} if is_frame else {"skip_footer": 0})), ()
    )
    width, rows = len(table.headers), table.row_numbers
    with located(path.name):
        # pandas heads a matrix with its labels. If they are numbers, they have been read as a row.
        has_corner = (
            width > 1 and width == len(rows) and not cells.is_number(str(table.columns[0][0]))
        )
        has_labels = has_corner or width == len(rows) + 1
        entries = np.column_stack([table.numbers_at(place) for place in range(has_labels, width)])
        if (
            has_corner
            and not cells.is_number(str(table.columns[0][1]))
            or has_corner
            and np.array_equal(entries[0], table.columns[0][1:].astype(float))
            or (len(rows) == width + 1 > 2 and (entries[0] == range(width)).all())
        ):
            entries, rows = entries[1:], rows[1:]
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
