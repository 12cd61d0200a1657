"""Predict at rows that are not in the data, which may belong to groups that are not either."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from occamflow.arrays import Array, Random, Values, take
from occamflow.errors import StudyError, listing, suggestion
from occamflow.evidence.likelihood.base import count_points
from occamflow.evidence.posterior import prediction
from occamflow.model.distribution import CompiledDistribution
from occamflow.model.expression import Column, Expression, columns_in
from occamflow.model.model import Model
from occamflow.model.observation import Observation
from occamflow.model.program import Data, Program, evaluate

# From a column's name and whether it holds text, its value in each new row.
Reader = Callable[[str, bool], Array]

_CHECKED = 64  # draws, on which new rows are tested


def given_columns(model: Model, observation: Observation, noise: bool = False) -> list[str]:
    """Return the columns that a prediction needs: of the curve, or with `noise` of a new value."""
    indices = _indices(model)
    parts = (indices.get(name, (Column(name),)) for name in _columns_used(observation, noise))
    return list(columns_in(*(part for index in parts for part in index)))


def _columns_used(observation: Observation, noise: bool) -> tuple[str, ...]:
    return observation.uncensored.columns if noise else prediction.curve_columns(observation)


def _indices(model: Model) -> dict[str, tuple[Expression, ...]]:
    """Map each hidden column of group numbers to the formulas that its index was written as."""
    return {
        name: index
        for grouping in model.prior.groupings.values()
        for name, index in grouping.indices.items()
    }


class NewRows:
    """`count` new rows of one statement, whose columns `read` supplies.

    A label that the data lack is a new group, whose parameters are drawn from their priors.
    `is_new` marks the rows that have one.
    """

    def __init__(
        self, model: Model, observation: Observation, read: Reader, count: int, noise: bool = False
    ) -> None:
        self._model, self._observation, self._read, self._count = model, observation, read, count
        self._indices, self._noise = _indices(model), noise
        self._columns: dict[str, Array] = {}
        # For each dimension, the key of each new group and the first row that has it.
        self._new: dict[str, dict[tuple[object, ...], int]] = {}
        self.is_new = np.zeros(count, bool)
        for name in _columns_used(observation, noise):
            self._column(name)
        prior = model.prior
        needed = prior.with_ancestors(observation.parameters)
        self._grouped = [name for name in prior.names if name in needed and name in prior.groupings]
        for name in reversed(self._grouped):  # a new class may be in a new school
            if self._new.get(prior.groupings[name].dimension):
                for column in columns_in(*prior.distributions[name].arguments):
                    if column not in prior.groupings[name].indices:
                        self._column(column)

    @property
    def new_labels(self) -> list[str]:
        """The name of each new group, for messages."""
        return [
            f"{dimension} {', '.join(_text(part) for part in key)}"
            for dimension, keys in self._new.items()
            for key in keys
        ]

    def curves(self, draws: Values, random: Random) -> Array:
        """Return the curve, or new noisy values, as (draws, rows) in the column's own units."""
        values, prior = dict(draws), self._model.prior
        for name in self._grouped:
            grouping = prior.groupings[name]
            if rows := list(self._new.get(grouping.dimension, {}).values()):
                columns = {key: column[rows] for key, column in self._columns.items()}
                columns |= dict.fromkeys(grouping.indices, prior.size(name) + np.arange(len(rows)))
                data = replace(self._observation.data, rows=len(rows), columns=columns)
                scores = random.standard_normal((count_points(draws), len(rows)))
                drawn = CompiledDistribution(prior.distributions[name], data).from_score(
                    scores, values
                )
                values[name] = np.hstack([values[name], drawn])
        curves = prediction.curves_at(self._observation, values, self._columns, self._count)
        if self._noise:
            data = replace(self._observation.data, rows=self._count, columns=self._columns)
            self._check_noise(values, data)
            curves = prediction.with_noise(self._observation, values, curves, data, random)
        return self._observation.in_own_units(curves)

    def _check_noise(self, values: Values, data: Data) -> None:
        """Refuse a row at which no draw gives a valid distribution, as a negative sd does."""
        distribution = self._observation.uncensored.distribution
        for test, words in distribution.family.requirements:
            holds = Program([distribution.formula(test)], data)(take(values, slice(_CHECKED)))[0]
            if not (is_valid := np.atleast_2d(holds).any(0)).all():
                raise StudyError(f"at: row {is_valid.argmin() + 1} is not valid, as {words}.")

    def _column(self, name: str) -> Array:
        """Return a column at the new rows as the model codes it, reading it only once."""
        if name not in self._columns:
            levels = self._observation.data.levels
            if name in self._indices:
                self._columns[name] = self._places(name)
            elif name in levels:
                self._columns[name] = _codes(name, self._read(name, True), levels[name])
            else:
                self._columns[name] = self._read(name, False)
        return self._columns[name]

    def _places(self, name: str) -> Array:
        """Return each row's group number, giving new groups the numbers after those of the data."""
        grouping = next(
            candidate
            for candidate in self._model.prior.groupings.values()
            if name in candidate.indices
        )
        keys = zip(*(part.tolist() for part in grouping.keys), strict=True)
        known = {key: place for place, key in enumerate(keys)}
        new = self._new.setdefault(grouping.dimension, {})
        known |= {key: len(known) + place for place, key in enumerate(new)}
        places = np.empty(self._count, int)
        parts = (self._key(part).tolist() for part in self._indices[name])
        for row, key in enumerate(zip(*parts, strict=True)):
            if key not in known:
                known[key], new[key] = len(known), row
            places[row] = known[key]
        self.is_new |= places >= len(grouping.labels)
        return places

    def _key(self, part: Expression) -> Array:
        """Return the value of one part of an index in each new row."""
        data = self._observation.data
        if isinstance(part, Column):
            key = self._read(part.name, part.name in data.levels)
        else:
            columns = {name: self._column(name) for name in columns_in(part)}
            key = evaluate(part, replace(data, rows=self._count, columns=columns))
        if key.dtype.kind == "f" and np.isnan(key).any():
            raise StudyError(f"give {listing(columns_in(part))} a value in every row.")
        return np.broadcast_to(key, self._count)


def _codes(name: str, labels: Array, levels: Array) -> Array:
    """Turn labels into their places among `levels`, and refuse any that the data lack."""
    places = {label: place for place, label in enumerate(levels.tolist())}
    if unknown := [label for label in labels.tolist() if label not in places]:
        raise StudyError(
            f"the data have no {name} '{unknown[0]}'.{suggestion(unknown[0], list(places))} "
            f"Choose from {listing(places)}."
        )
    return np.array([places[label] for label in labels.tolist()], dtype=float)


def _text(label: object) -> str:
    return f"{label:.15g}" if isinstance(label, float) else f"'{label}'"
