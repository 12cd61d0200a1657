"""What a sweep and a recovery have in common: a grid of points, solved in batches."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from occamflow.arrays import Array
from occamflow.errors import StudyError
from occamflow.store.batches import FAILURE, MODEL_TEXTS, Batch, BatchBuilder
from occamflow.store.grids import GridSchema
from occamflow.study.study import Study

# The value of each key at some points. These, not places on a grid, say which points they are.
Points = Mapping[str, Array]

_MOST_BATCHES = 1000  # unless memory asks for more
_BATCH_BYTES = 2**26
_REASON_CHARACTERS = 1000


class Costs(NamedTuple):
    """Of each point, roughly. The arrays broadcast to the grid."""

    seconds: Array
    rows: Array
    result_bytes: int


class Experiment(ABC):
    name: str
    study: Study
    axes: Mapping[str, Array]  # the last runs fastest
    frame: GridSchema

    @property
    @abstractmethod
    def settings(self) -> object:
        """All that a point's result depends on, besides its own values and the code."""

    @property
    @abstractmethod
    def attributes(self) -> dict[str, Any]: ...

    @abstractmethod
    def costs(self) -> Costs: ...

    @abstractmethod
    def solve(self, points: Points) -> Batch:
        """No point's result depends on which others there are."""

    @property
    def size(self) -> int:
        return math.prod(self.frame.shape)

    def costs_at(self, places: Array) -> Costs:
        seconds, rows, size = self._costs
        return Costs(seconds[places], rows[places], size)

    def batches(self) -> list[Array]:
        """The places on the grid, cut into runs of about equal work.

        Their number grows as the root of the work. That balances what each job costs to start
        against what a killed one loses, and against cores that idle at the end.
        """
        seconds, _, size = self._costs
        done = seconds.cumsum()
        count = min(math.ceil(math.sqrt(16 * done[-1])), _MOST_BATCHES)
        count += -count % 4 if count > 2 else 0  # so that two or four cores end together
        starts = np.searchsorted(done - seconds / 2, done[-1] * np.arange(1, count) / count)
        most = max(_BATCH_BYTES // size, 1)
        runs = filter(len, np.split(np.arange(self.size), starts))
        return [part for run in runs for part in np.array_split(run, math.ceil(len(run) / most))]

    def points(self, places: Array) -> dict[str, Array]:
        indices = np.unravel_index(places, self.frame.shape)
        return {key: self.axes[key][index] for key, index in zip(self.axes, indices, strict=True)}

    def places(self, points: Points) -> Array:
        """Where the points lie on this grid: -1 for those that it lacks."""
        places, is_found = np.zeros((), int), np.ones((), bool)
        for key, values in self.axes.items():
            order = self._orders[key]
            index = order[np.searchsorted(values, points[key], sorter=order) % len(values)]
            places, is_found = (
                places * len(values) + index,
                is_found & (values[index] == points[key]),
            )
        return np.where(is_found, places, -1)

    @cached_property
    def _costs(self) -> Costs:
        *arrays, size = self.costs()
        seconds, rows = (np.broadcast_to(part, self.frame.shape).reshape(-1) for part in arrays)
        return Costs(seconds, rows, size)

    @cached_property
    def _orders(self) -> dict[str, Array]:
        return {key: values.argsort() for key, values in self.axes.items()}


def count_of(points: Points) -> int:
    return len(next(iter(points.values())))


def grouped(points: Points, some: Array, keys: Iterable[str]) -> list[Array]:
    """The indices `some`, in sets that agree on these keys."""
    labels = np.zeros(len(some), int)
    for key in keys:
        values, index = np.unique(points[key][some], return_inverse=True)
        labels = np.unique(labels * len(values) + index, return_inverse=True)[1]
    order = labels.argsort(kind="stable")
    return np.split(some[order], np.flatnonzero(np.diff(labels[order])) + 1)


def enter(sheet: BatchBuilder, point: int, table: xr.Dataset) -> None:
    """`table` is as evidence.nc."""
    for name in sheet.numbers.keys() & table.variables.keys():
        sheet.numbers[name][point] = table.variables[name].values
    for name in MODEL_TEXTS:
        sheet.texts[name][point] = list(map(sheet.code, table.variables[name].values.tolist()))


@contextmanager
def failure_noted(sheet: BatchBuilder, points: int | Array) -> Iterator[None]:
    """Whatever goes wrong inside becomes the result of these points, and costs no other."""
    try:
        yield
    except Exception as error:
        kind = "" if isinstance(error, StudyError) else f"{type(error).__name__}: "
        sheet.texts[FAILURE][points] = sheet.code(f"{kind}{error}"[:_REASON_CHARACTERS])
