"""From a study's `data` and `matrices` to the rows that all its models share."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from occamflow import limits
from occamflow.errors import StudyError, located
from occamflow.model.covariance import Covariance
from occamflow.model.program import Data
from occamflow.model.scope import loose_name
from occamflow.study.binning import COUNT, binned
from occamflow.study.codes import refuse_codes
from occamflow.study.numbers import count
from occamflow.study.reading import Cause, Reading
from occamflow.study.schema import DataSettings
from occamflow.study.simulate import simulate
from occamflow.study.tables.read import read_matrix, read_table
from occamflow.study.tables.table import Table, name_for


def read_matrices(files: Mapping[str, str], folder: Path) -> dict[str, Covariance]:
    matrices = {}
    for name, file in files.items():
        with located(f"matrices.{name}"):
            matrices[name] = Covariance(read_matrix(folder / file))
    return matrices


def whole_table(
    settings: DataSettings,
    folder: Path,
    other: Any,
    context: Data,
    constants: Mapping[str, float],
    seed: int,
    wanted: Collection[str],
) -> Table:
    """The table before any row is left out. `other` data replace the study's own source."""
    binning, is_measured = settings.bin, other is not None or settings.simulate is None
    if binning:
        wanted = {*wanted, *map(loose_name, filter(None, [binning.column, binning.counts]))}
    if other is None and settings.simulate is not None:
        other = simulate(settings.simulate, constants, context, seed)
    with located("data"):
        if other is not None:
            table = Table.of(
                other, {*wanted, *map(loose_name, map(str, settings.columns.values()))}
            )
            # Other data may already be in the form that the formulas use.
            present = {name_for(header, wanted) for header in table.headers}
            chosen = {name: own for name, own in settings.columns.items() if name not in present}
            table = table.described(settings.model_copy(update={"columns": chosen}), wanted)
            binning = None if COUNT in present and binning and not binning.counts else binning
        elif settings.values is not None:
            table = Table.of(settings.values).described(settings, wanted)
        elif settings.file is not None:
            table = read_table(folder / settings.file, settings, wanted)
        else:
            raise StudyError("give a file, as in data: table.csv, or 'values' or 'simulate'.")
        if not table.names:
            raise StudyError(
                f"no header names its {len(table.headers)} column(s). Name them by position, "
                "as in data: {file: FILE, columns: {x: 1, y: 2}}."
            )
    if is_measured and settings.missing is None:
        with located(_place(settings)):
            refuse_codes(table)
    if binning:
        with located("data.bin"):
            table = binned(table, binning, constants, is_measured).named({}, wanted)
    return table


def _place(settings: DataSettings) -> str:
    return f"data: {Path(settings.file).name}" if settings.file else "data"


def rows_in_use(
    table: Table,
    used: Sequence[str],
    settings: DataSettings,
    context: Data,
    constants: Mapping[str, float],
) -> tuple[Data, Reading]:
    """The first rows, less those with a gap in a used column; and the account of all rows."""
    size = len(table.row_numbers)
    for name, covariance in context.matrices.items():
        if len(covariance.matrix) != size:
            raise StudyError(
                f"matrices.{name}: it has {len(covariance.matrix)} rows, but the data have {size}."
            )
    reading = table.reading
    if settings.first is not None:
        with located("data.first"):
            first = count(settings.first, constants, limits.ROWS)
        if reading.events is None:
            reading = reading.without(Cause.AFTER_FIRST, table.row_numbers[first:])
        table = table.first(first)
    with located(_place(settings)):
        columns = {name: table.numbers(name) for name in used}
        is_gap = np.logical_or.reduce([np.isnan(column) for column in columns.values()])
        if is_gap.all() and len(is_gap):
            emptiest = max(used, key=lambda name: np.isnan(columns[name]).sum())
            raise StudyError(f"every row lacks a value that a model uses, as in '{emptiest}'.")
    kept = np.flatnonzero(~is_gap) if is_gap.any() else slice(len(is_gap))
    matrices = context.matrices
    row_numbers = table.row_numbers[kept]
    if len(row_numbers) < size:
        matrices = {name: Covariance(C.matrix[kept][:, kept]) for name, C in matrices.items()}
    columns = {name: column[kept] for name, column in columns.items()}
    data = replace(
        context, rows=len(row_numbers), columns=columns, matrices=matrices, row_numbers=row_numbers
    )
    reading = reading.without(Cause.GAP, table.row_numbers[is_gap])
    if reading.events is not None:
        reading = replace(reading, events=int(table.numbers(COUNT).sum()))
    return data, replace(reading, rows=data.rows, headers=[table.label(name) for name in used])
