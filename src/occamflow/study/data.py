"""From a study's `data`, `tables` and `matrices` to tables of cells."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from occamflow.errors import StudyError, located
from occamflow.model.covariance import Covariance
from occamflow.model.definitions import Definitions
from occamflow.model.expression import columns_in
from occamflow.model.parser import loose_name, parse
from occamflow.model.program import Data, evaluate
from occamflow.model.scope import Scope, require_plain, settle
from occamflow.study.binning import COUNT, binned
from occamflow.study.codes import refuse_codes
from occamflow.study.columns import has_gap, read_columns, text_columns
from occamflow.study.names import Wanted
from occamflow.study.reading import Cause
from occamflow.study.schema import DataSettings, table_key
from occamflow.study.simulate import simulate
from occamflow.study.tables.read import read_matrix, read_table
from occamflow.study.tables.table import Table, name_for
from occamflow.study.wide import widened


class Context(NamedTuple):
    """What the formulas of a table's own keys can use."""

    data: Data  # the study's matrices and functions
    constants: Mapping[str, float]
    definitions: Definitions
    seed: int


def read_matrices(files: Mapping[str, str], folder: Path) -> dict[str, Covariance]:
    matrices = {}
    for name, file in files.items():
        with located(f"matrices.{name}"):
            matrices[name] = Covariance(read_matrix(folder / file))
    return matrices


def whole_table(
    name: str,
    settings: DataSettings,
    folder: Path,
    other: Any,
    context: Context,
    wanted: Wanted,
) -> Table:
    """The table before any row is lost to a gap. `other` data replace the study's own source."""
    binning, is_measured = settings.bin, other is not None or settings.simulate is None
    key, names = table_key(name), wanted.columns
    if binning:
        names = {*names, *map(loose_name, filter(None, [binning.column, binning.counts]))}
    if other is None and settings.simulate is not None:
        other = simulate(settings.simulate, context.constants, context.data, context.seed, name)
    with located(key):
        if other is not None:
            table = Table.of(other, {*names, *map(loose_name, map(str, settings.columns.values()))})
            # Other data may already be in the form that the formulas use.
            present = {name_for(header, names) for header in table.headers}
            chosen = {own: place for own, place in settings.columns.items() if own not in present}
            table = table.described(settings.model_copy(update={"columns": chosen}), names)
            binning = None if COUNT in present and binning and not binning.counts else binning
        elif settings.values is not None:
            table = Table.of(settings.values).described(settings, names)
        elif settings.file is not None:
            table = read_table(folder / settings.file, settings, names, wanted.labels)
        else:
            raise StudyError("give a file, as in data: table.csv, or 'values' or 'simulate'.")
        if not table.names:
            raise StudyError(
                f"no header names its {len(table.headers)} column(s). Name them by position, "
                "as in data: {file: FILE, columns: {x: 1, y: 2}}."
            )
    table = table.with_labels(wanted.labels)
    if settings.where:
        with located(f"{key}.where"):
            table = _chosen_rows(table, name, settings.where, context)
    if is_measured and settings.missing is None:
        with located(place_of(name, settings)):
            refuse_codes(table)
    if settings.wide:
        with located(f"{key}.wide"):
            table = widened(table, settings.wide)
    if binning:
        with located(f"{key}.bin"):
            table = binned(table, binning, context.constants, is_measured).named({}, names)
    return table


def place_of(name: str, settings: DataSettings) -> str:
    """How a message names a table."""
    return table_key(name) + (f": {Path(settings.file).name}" if settings.file else "")


def _chosen_rows(table: Table, name: str, where: str, context: Context) -> Table:
    """The rows in which the formula holds. One with a gap in its columns cannot be judged."""
    functions, columns = context.data.functions, table.names.keys()
    scope = Scope(columns, context.constants, (), (), functions.keys(), {name: columns}, name)
    formula = scope.resolve(context.definitions.expanded(parse(where)))
    data = read_columns(table, columns_in(formula), text_columns([formula]))
    known = np.flatnonzero(~(is_gap := has_gap(data)))
    data = replace(data.at_rows(known), functions=functions)
    require_plain(formula := settle(formula, data))
    values = np.broadcast_to(np.ravel(evaluate(formula, data)), data.rows)
    if not (holds := np.nan_to_num(values) != 0).any():
        raise StudyError(f"{where} holds in no row. Check it against the table.")
    reading = table.reading.without(Cause.GAP, table.row_numbers[is_gap])
    reading = reading.without(Cause.UNWANTED, table.row_numbers[known[~holds]])
    return replace(table.at_rows(known[holds]), reading=reading)
