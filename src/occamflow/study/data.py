"""From a study's `data`, `tables` and `matrices` to tables of cells."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from occamflow.errors import StudyError, located
from occamflow.model.definitions import Definitions
from occamflow.model.expression import Expression, columns_in
from occamflow.model.noise.matrix import KnownMatrix
from occamflow.model.parser import loose_name, parse
from occamflow.model.program import Data, evaluate
from occamflow.model.scope import Scope
from occamflow.model.settling import require_plain, settle
from occamflow.study.binning import COUNT, binned
from occamflow.study.codes import refuse_codes
from occamflow.study.columns import has_gap, read_columns, text_columns
from occamflow.study.names import Wanted
from occamflow.study.patterns import split_pattern
from occamflow.study.reading import Cause
from occamflow.study.schema import Binning, DataSettings, table_key
from occamflow.study.simulate import simulate
from occamflow.study.tables.read import read_matrix, read_table
from occamflow.study.tables.stack import StackedFiles, read_stack
from occamflow.study.tables.table import DataTable, name_for
from occamflow.study.wide import widened


class Context(NamedTuple):
    """What the formulas under a table's keys, such as `where` and `simulate`, can use."""

    data: Data  # the study's matrices and functions
    constants: Mapping[str, float]
    definitions: Definitions
    seed: int


class TableRecipe(NamedTuple):
    """What is still to be done with a table once it has been read."""

    name: str
    settings: DataSettings
    binning: Binning | None
    is_measured: bool
    wanted: Collection[str]

    @property
    def key(self) -> str:
        """The key of the study under which the table stands."""
        return table_key(self.name)

    @property
    def place(self) -> str:
        """The table's name in a message."""
        return place_of(self.name, self.settings)


def read_matrices(files: Mapping[str, str], folder: Path) -> dict[str, KnownMatrix]:
    """Read the files under `matrices`, by name."""
    matrices = {}
    for name, file in files.items():
        with located(f"matrices.{name}"):
            matrices[name] = KnownMatrix(read_matrix(folder / file))
    return matrices


def whole_table(
    name: str,
    settings: DataSettings,
    folder: Path,
    other: Any,
    context: Context,
    wanted: Wanted,
    stack: StackedFiles | None,
) -> tuple[DataTable, TableRecipe]:
    """Read or simulate all of a table's rows, and return it with what is still to be done to it.

    `other` data, given in Python, replace the source that the study names.
    """
    binning, is_measured = settings.bin, other is not None or settings.simulate is None
    key, names = table_key(name), wanted.columns
    if binning:
        names = {*names, *map(loose_name, filter(None, [binning.column, binning.counts]))}
    if other is None and settings.simulate is not None:
        other = simulate(settings.simulate, context.constants, context.data, context.seed, name)
    with located(key):
        if other is not None:
            table = DataTable.of(
                other, {*names, *map(loose_name, map(str, settings.columns.values()))}
            )
            # Other data may already be in the form that the formulas use.
            present = {name_for(header, names) for header in table.headers}
            chosen = {
                column: place for column, place in settings.columns.items() if column not in present
            }
            if len(chosen) < len(settings.columns):
                settings_used = settings.model_copy(update={"columns": chosen})
            else:
                settings_used = settings
            table = table.described(settings_used, names)
            binning = None if COUNT in present and binning and not binning.counts else binning
        elif settings.values is not None:
            table = DataTable.of(settings.values).described(settings, names)
        elif stack is not None:
            table = read_stack(stack, settings, names, wanted.labels)
        elif settings.file is not None:
            table = read_table(folder / settings.file, settings, names, wanted.labels, wanted.terms)
        else:
            raise StudyError(
                "give a file, as in data: table.csv, or 'values' or 'simulate'. "
                "From Python, you can also pass data=."
            )
        if not table.names:
            raise StudyError(
                f"no header names its {len(table.headers)} column(s). Name them by position, "
                "as in data: {file: FILE, columns: {x: 1, y: 2}}."
            )
    return table.with_labels(wanted.labels, wanted.terms), TableRecipe(
        name, settings, binning, is_measured, names
    )


def finished_table(
    table: DataTable,
    source: TableRecipe,
    context: Context,
    codes: Mapping[int, list[float]] | None = None,
) -> DataTable:
    """Refuse what look like codes for gaps, then reshape and bin the table as the study asks.

    `codes` are the suspects, by column, in a larger table from which these rows were taken.
    """
    if source.is_measured and source.settings.missing is None:
        with located(source.place):
            refuse_codes(table, codes or {})
    if source.settings.wide:
        with located(f"{source.key}.wide"):
            table = widened(table, source.settings.wide)
    if source.binning:
        with located(f"{source.key}.bin"):
            table = binned(table, source.binning, context.constants, source.is_measured)
            return table.named({}, source.wanted)
    return table


def place_of(name: str, settings: DataSettings) -> str:
    """Return how a message names a table: by its key, and its file if it has just one."""
    if settings.file and not split_pattern(settings.file):
        return f"{table_key(name)}: {Path(settings.file).name}"
    return table_key(name)


def where_data(table: DataTable, source: TableRecipe, context: Context) -> tuple[Expression, Data]:
    """Return the resolved formula under `where`, and the columns that it uses."""
    name, columns, functions = source.name, table.names.keys(), context.data.functions
    scope = Scope(columns, context.constants, (), (), functions.keys(), {name: columns}, name)
    with located(f"{source.key}.where"):
        formula = scope.resolve(context.definitions.expanded(parse(source.settings.where or "")))
        return formula, read_columns(table, columns_in(formula), text_columns([formula]))


def chosen_rows(table: DataTable, source: TableRecipe, context: Context) -> DataTable:
    """Return the rows in which `where` holds. One with a gap in its columns is left out."""
    if not (where := source.settings.where):
        return table
    formula, data = where_data(table, source, context)
    known = np.flatnonzero(~(is_gap := has_gap(data)))
    data = replace(data.at_rows(known), functions=context.data.functions)
    with located(f"{source.key}.where"):
        require_plain(formula := settle(formula, data))
        values = np.broadcast_to(np.ravel(evaluate(formula, data)), data.rows)
        if not (holds := np.nan_to_num(values) != 0).any():
            raise StudyError(f"{where} holds in no row. Check it against the table.")
    reading = table.reading.without(Cause.GAP, table.row_numbers[is_gap])
    reading = reading.without(Cause.UNWANTED, table.row_numbers[known[~holds]])
    return replace(table.at_rows(known[holds]), reading=reading)
