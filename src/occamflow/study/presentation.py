"""A study's `plot` and `labels`, checked against its data and models."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np

from occamflow.arrays import Array
from occamflow.errors import StudyError, located, suggestion
from occamflow.evidence.posterior.prediction import View
from occamflow.model.model import Model
from occamflow.model.parser import loose_name
from occamflow.model.program import Data
from occamflow.model.repeat import is_copy
from occamflow.model.scope import table_of
from occamflow.study.numbers import constants_of
from occamflow.study.schema import StudySettings
from occamflow.study.tables.table import Table

_NO_LABEL = "missing"


class _Found(NamedTuple):
    name: str
    header: str
    values: Array


def views_of(
    settings: StudySettings,
    datasets: Mapping[str, Data],
    tables: Mapping[str, Table],
    models: Collection[Model],
) -> dict[str, View]:
    """For each observed column. A key of `plot` applies to those whose table has its column."""
    plot = settings.plot
    with located("plot.x"):
        axes = _in_each(plot.x, datasets, tables)
    with located("plot.by"):
        groups = _in_each(plot.by, datasets, tables)
    with located("plot.fold"):
        period = _period(plot.fold, constants_of(settings.constants), models) if plot.fold else None
    views = {}
    for column, data in datasets.items():
        axis, group = axes.get(column), groups.get(column)
        if axis and axis.name == column:
            raise StudyError(f"plot.x: {column} is the observed column. Choose another.")
        if axis and axis.values.dtype.kind == "U":
            raise StudyError(f"plot.x: {axis.name} holds text. Give it under 'by' instead.")
        others = [own for own in (axis, group) if own and own.name not in data.columns]
        views[column] = View(
            axis.name if axis else None,
            {group.name: group.values} if group else {},
            plot.log_x,
            period,
            {own.name: own.values for own in others},
            {own.name: own.header for own in others},
        )
    return views


def _in_each(
    written: str | None, datasets: Mapping[str, Data], tables: Mapping[str, Table]
) -> dict[str, _Found]:
    """A column on the rows of each observed one. A gap in it costs no row."""
    if written is None:
        return {}
    found, known = {}, list[str]()
    for column, data in datasets.items():
        key = table_of(column)
        table, prefix = tables[key], f"{key}." * bool(key)
        names = [*table.names, *(own.removeprefix(prefix) for own in data.columns)]
        known += names
        wanted = loose_name(written.removeprefix(prefix))
        if (bare := next((own for own in names if loose_name(own) == wanted), None)) is None:
            continue
        if (name := prefix + bare) in data.columns:
            found[column] = _Found(name, bare, data.as_written(name))
        else:
            rows = np.searchsorted(table.row_numbers, data.number_of(np.arange(data.rows)))
            found[column] = _Found(name, table.axis_label(bare), _as_written(table, bare)[rows])
    if not found:
        raise StudyError(f"there is no column '{written}'.{suggestion(written, known)}")
    return found


def _as_written(table: Table, name: str) -> Array:
    if table.names[name][0] not in table.label_places:
        return table.numbers(name)
    values, levels = table.labels(name)
    if levels is None:
        return values
    return np.append(levels, _NO_LABEL)[np.nan_to_num(values, nan=-1).astype(int)]


def _period(written: str, constants: Mapping[str, float], models: Collection[Model]) -> str | float:
    """The name of a parameter or of a derived quantity, or else a number."""
    single = {name for own in models for name, groups in own.reported.items() if groups is None}
    if any(is_copy(name, written) for name in single):
        return written
    try:
        period = constants[written] if written in constants else float(written)
    except ValueError:
        hint = suggestion(written, [*single, *constants])
        raise StudyError(f"no model has one parameter called '{written}'.{hint}") from None
    if not 0 < period < np.inf:
        raise StudyError("a period must be above 0.")
    return period
