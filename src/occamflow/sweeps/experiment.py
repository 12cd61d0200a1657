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
    """The rough cost of each point of a grid. The arrays broadcast to the grid's shape."""

    seconds: Array
    rows: Array
    result_bytes: int


class Experiment(ABC):
    """A grid of points, at each of which the study's models are compared.

    A point's "place" is its index in the flattened grid. Places change when the grid is widened, so
    stored batches identify their points by the keys' values instead.
    """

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
    def attributes(self) -> dict[str, Any]:
        """The attributes of the stored result."""

    @abstractmethod
    def costs(self) -> Costs:
        """Estimate the cost of every point."""

    @abstractmethod
    def solve(self, points: Points) -> Batch:
        """Compare the models at these points. No point's result depends on the others."""

    @property
    def size(self) -> int:
        return math.prod(self.frame.shape)

    def costs_at(self, places: Array) -> Costs:
        seconds, rows, size = self._costs
        return Costs(seconds[places], rows[places], size)

    def batches(self) -> list[Array]:
        """Cut the places of the grid into batches of about equal work.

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
        """Return the value of each key at these places."""
        indices = np.unravel_index(places, self.frame.shape)
        return {key: self.axes[key][index] for key, index in zip(self.axes, indices, strict=True)}

    def places(self, points: Points) -> Array:
        """Return the place of each point on this grid, or -1 if the grid lacks it."""
        places, is_found = np.zeros((), int), np.ones((), bool)
        for key, values in self.axes.items():
            order = self._orders[key]
            index = order[np.searchsorted(values, points[key], sorter=order) % len(values)]
            places = places * len(values) + index
            is_found = is_found & (values[index] == points[key])
        return np.where(is_found, places, -1)

    @cached_property
    def _costs(self) -> Costs:
        """The costs by place."""
        *arrays, size = self.costs()
        seconds, rows = (np.broadcast_to(part, self.frame.shape).reshape(-1) for part in arrays)
        return Costs(seconds, rows, size)

    @cached_property
    def _orders(self) -> dict[str, Array]:
        return {key: values.argsort() for key, values in self.axes.items()}


def count_of(points: Points) -> int:
    """Return the number of points."""
    return len(next(iter(points.values())))


def grouped(points: Points, indices: Array, keys: Iterable[str]) -> list[Array]:
    """Split these indices of points into groups that agree on all the keys."""
    labels = np.zeros(len(indices), int)
    for key in keys:
        values, index = np.unique(points[key][indices], return_inverse=True)
        labels = np.unique(labels * len(values) + index, return_inverse=True)[1]
    order = labels.argsort(kind="stable")
    return np.split(indices[order], np.flatnonzero(np.diff(labels[order])) + 1)


def enter(sheet: BatchBuilder, point: int, table: xr.Dataset) -> None:
    """Store one point's table of models, which is laid out as evidence.nc is."""
    for name in sheet.numbers.keys() & table.variables.keys():
        sheet.numbers[name][point] = table.variables[name].values
    for name in MODEL_TEXTS:
        sheet.texts[name][point] = list(map(sheet.code, table.variables[name].values.tolist()))


@contextmanager
def failure_noted(sheet: BatchBuilder, points: int | Array) -> Iterator[None]:
    """Store any exception as the result of these points, so that the others go on."""
    try:
        yield
    except Exception as error:
        kind = "" if isinstance(error, StudyError) else f"{type(error).__name__}: "
        sheet.texts[FAILURE][points] = sheet.code(f"{kind}{error}"[:_REASON_CHARACTERS])
