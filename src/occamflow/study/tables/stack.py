"""Several files as one table, with the column `file`."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from occamflow import limits
from occamflow.arrays import Array
from occamflow.errors import StudyError, located
from occamflow.model.parser import loose_name
from occamflow.study.patterns import FILE_STRIDE
from occamflow.study.reading import Cause, Reading
from occamflow.study.schema import DataSettings
from occamflow.study.tables import cells
from occamflow.study.tables.read import read_table
from occamflow.study.tables.table import DataTable

FILE = "file"


class StackedFiles(NamedTuple):
    """The files that a pattern matches."""

    paths: Mapping[str, Path]  # by the name that each has in the column
    numbered: Sequence[str]  # the names of the files of earlier tables, and then these
    spares_others: bool  # whether a file that cannot be used is left out, with its fault noted


def read_stack(
    stack: StackedFiles,
    settings: DataSettings,
    wanted: Collection[str],
    labels: Collection[str],
) -> DataTable:
    """Read each file as if it stood alone, and join their rows, matching columns by name."""
    tables: dict[str, DataTable] = {}
    faults: dict[str, str] = {}
    rows = 0
    for name, path in stack.paths.items():
        try:
            tables[name] = _read_one(path, settings, {*wanted} - {FILE}, labels, FILE in wanted)
        except StudyError as error:
            if not stack.spares_others:
                raise
            faults[name] = str(error).replace(str(path), name)
        else:
            rows += len(tables[name].row_numbers)
        if rows > limits.ROWS:
            raise StudyError(f"together, the files may have at most {limits.ROWS:,} rows.")
    if not tables:
        cure = "A study's paths are relative to its own file."
        raise StudyError(next(iter(faults.values()), f"no file matches {settings.file}. {cure}"))

    places = {name: _places(table, settings, wanted) for name, table in tables.items()}
    # The columns that most files have, or the first has if none are commoner.
    usual = Counter(map(frozenset, places.values())).most_common(1)[0][0]
    pattern = next(name for name, columns in places.items() if columns.keys() == usual)
    for name, columns in places.items():
        # A column that a few files have besides is theirs, and no formula can use it.
        if lacking := [column for column in places[pattern] if column not in columns]:
            header = tables[pattern].headers[places[pattern][lacking[0]][0]] or lacking[0]
            faults[name] = (
                f"{name} has no column '{header}', which {pattern} has. Give all the files the "
                "same headers."
            )
            if not stack.spares_others:
                raise StudyError(faults[name])
    usable = {name: table for name, table in tables.items() if name not in faults}
    return replace(_joined(usable, places, list(places[pattern]), stack), faults=faults)


def _read_one(
    path: Path,
    settings: DataSettings,
    wanted: Collection[str],
    labels: Collection[str],
    adds_column: bool,
) -> DataTable:
    """Read one file, which may not have a column `file` if stacking is to add one."""
    table = read_table(path, settings, wanted, labels)
    if adds_column and FILE in map(loose_name, table.names):
        with located(path.name):
            raise StudyError(
                f"it has a column '{FILE}', and stacking adds one. Give its own another name, as "
                f"in columns: {{source: {FILE}}}."
            )
    return table


def _places(
    table: DataTable, settings: DataSettings, wanted: Collection[str]
) -> dict[str, list[int]]:
    """Return the places of the wanted columns, by loose header or by the study's own name.

    The header includes its unit, so `time (s)` in one file is not taken for `time (min)` in
    another.
    """
    by_key: dict[str, list[int]] = {}
    for name, places in table.names.items():
        if loose_name(name) in wanted and loose_name(name) != FILE:
            key = name if name in settings.columns else loose_name(table.headers[places[0]])
            by_key.setdefault(key, []).extend(places)
    return by_key


def _joined(
    tables: Mapping[str, DataTable],
    places: Mapping[str, Mapping[str, Sequence[int]]],
    shared: Sequence[str],
    stack: StackedFiles,
) -> DataTable:
    """Join the `shared` columns of the tables, and add the column of the files' names.

    Each file's rows are numbered from its own multiple of FILE_STRIDE.
    """
    (first_name, first), *_ = tables.items()
    columns = {}
    for column in shared:
        for name in tables:
            matches = places[name][column]
            if matches[1:]:
                raise StudyError(
                    f"{name}: columns {matches[0] + 1} and {matches[1] + 1} are both '{column}'. "
                    f"Name them apart, as in columns: {{first: {matches[0] + 1}, second: "
                    f"{matches[1] + 1}}}."
                )
        parts = [_cells(table, places[name][column][0]) for name, table in tables.items()]
        is_alike = len({part.dtype.kind for part in parts}) == 1
        columns[places[first_name][column][0]] = np.concatenate(
            parts if is_alike else [part.astype(object) for part in parts]
        )
    sizes, last = [len(table.row_numbers) for table in tables.values()], len(first.headers)
    columns[last] = np.array(list(tables), dtype=object).repeat(sizes)

    earlier = len(stack.numbered) - len(stack.paths)
    offsets = {name: (earlier + 1 + at) * FILE_STRIDE for at, name in enumerate(stack.paths)}
    left_out: dict[Cause, list[int]] = defaultdict(list)
    for name, table in tables.items():
        for cause, lines in table.reading.left_out.items():
            left_out[cause] += [offsets[name] + line for line in lines]
    unused = {place for place in first.columns if place not in columns}
    names = {
        name: name_places
        for name, name_places in first.names.items()
        if unused.isdisjoint(name_places)
    }
    return replace(
        first,
        headers=[*first.headers, FILE],
        columns=columns,
        row_numbers=np.concatenate([offsets[name] + tables[name].row_numbers for name in tables]),
        decimal="." if all(table.decimal for table in tables.values()) else None,
        names=names | {FILE: [last]},
        reading=Reading(first.reading.unit, left_out=dict(left_out), files=stack.numbered),
    )


def _cells(table: DataTable, place: int) -> Array:
    """Return a column in a form that no longer depends on its own file's decimal mark."""
    column, decimal = table.columns[place], table.decimal
    is_plain = place not in table.label_places and place not in table.date_places
    if column.dtype.kind not in "OU" or not is_plain or decimal is None:
        return column

    def converted(cell: object) -> object:
        if not isinstance(cell, str) or cell.strip() in table.missing:
            return cell
        number = cells.to_number(cells.tidy(cell), decimal)
        return cell.replace(decimal, ".") if number is None else number

    return np.array([*map(converted, column)], dtype=object)
