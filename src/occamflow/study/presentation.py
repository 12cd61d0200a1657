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
from occamflow.study.tables.table import DataTable

_NO_LABEL = "missing"


class _PlotColumn(NamedTuple):
    """A column that `plot` names, on the rows of one observed column."""

    name: str
    header: str
    values: Array


def views_of(
    settings: StudySettings,
    datasets: Mapping[str, Data],
    tables: Mapping[str, DataTable],
    models: Collection[Model],
) -> dict[str, View]:
    """Return how each observed column is to be drawn.

    A key of `plot` applies to the observed columns whose table has the column that it names.
    """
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
        unmodelled = [extra for extra in (axis, group) if extra and extra.name not in data.columns]
        views[column] = View(
            axis.name if axis else None,
            {group.name: group.values} if group else {},
            plot.log_x,
            period,
            {extra.name: extra.values for extra in unmodelled},
            {extra.name: extra.header for extra in unmodelled},
        )
    return views


def _in_each(
    written: str | None, datasets: Mapping[str, Data], tables: Mapping[str, DataTable]
) -> dict[str, _PlotColumn]:
    """Return the column that was `written`, on the rows of each observed column that has it.

    A gap in it costs no row.
    """
    if written is None:
        return {}
    by_observed, known = {}, list[str]()
    for column, data in datasets.items():
        key = table_of(column)
        table, prefix = tables[key], f"{key}." * bool(key)
        names = [*table.names, *(full_name.removeprefix(prefix) for full_name in data.columns)]
        known += names
        wanted = loose_name(written.removeprefix(prefix))
        if (
            bare := next(
                (candidate for candidate in names if loose_name(candidate) == wanted), None
            )
        ) is None:
            continue
        if (name := prefix + bare) in data.columns:
            by_observed[column] = _PlotColumn(name, bare, data.as_written(name))
        else:
            rows = np.searchsorted(table.row_numbers, data.number_of(np.arange(data.rows)))
            by_observed[column] = _PlotColumn(
                name, table.axis_label(bare), _as_written(table, bare)[rows]
            )
    if not by_observed:
        raise StudyError(f"there is no column '{written}'.{suggestion(written, known)}")
    return by_observed


def _as_written(table: DataTable, name: str) -> Array:
    """Return a column's numbers, or its text with a word in place of each gap."""
    if table.names[name][0] not in table.label_places:
        return table.numbers(name)
    values, levels = table.labels(name)
    if levels is None:
        return values
    return np.append(levels, _NO_LABEL)[np.nan_to_num(values, nan=-1).astype(int)]


def _period(written: str, constants: Mapping[str, float], models: Collection[Model]) -> str | float:
    """Return the period of `fold`: the name of a parameter or derived quantity, or a number."""
    single = {name for model in models for name, groups in model.reported.items() if groups is None}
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
