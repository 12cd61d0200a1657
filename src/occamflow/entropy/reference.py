"""The reference distribution p0(D): what the data could be, before any model is known."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from occamflow.arrays import LOG_ROOT_TWO_PI, Array
from occamflow.model.distribution import general_distribution, log_density
from occamflow.model.expression import Number
from occamflow.model.families import NORMAL, Family
from occamflow.model.noise.covariance import Covariance
from occamflow.model.program import Data, Program
from occamflow.model.simulation import DataSets

_WIDTHS = (0.1, 0.3, 1.0, 3.0, 10.0)


@dataclass(frozen=True, eq=False)
class ColumnReference:
    """The reference for one observed column. Without a `family`, it is flat.

    The rows are independent, unless a normal family has a `covariance`.
    """

    family: Family | None = None
    arguments: tuple[Array, ...] = ()
    covariance: Covariance | None = None

    @property
    def is_gaussian(self) -> bool:
        return self.family is NORMAL

    @property
    def widths(self) -> tuple[float, ...]:
        """The factors by which it is narrowed and widened, to show how much rests on it."""
        return _WIDTHS if self.family and self.family.wider else (1.0,)

    @property
    def width(self) -> Array:
        """Half the range of the middle 68% of each row."""
        if self.family is None:
            return np.full(1, np.inf)
        low, high = (self.family.from_score(np.full(1, z), self.arguments) for z in (-1.0, 1.0))
        return (high - low + self.family.is_discrete) / 2

    def widened(self, factor: float) -> "ColumnReference":
        """Return the reference with its width multiplied by `factor`, if its family has a width."""
        if factor == 1 or not (self.family and self.family.wider):
            return self
        formulas = [
            general_distribution(self.family).formula(template, Number(factor))
            for template in self.family.wider
        ]
        values = dict(zip(self.family.arguments, self.arguments, strict=True))
        return replace(self, arguments=tuple(Program(formulas, Data())(values)))

    def whiten(self, columns: Array) -> Array:
        """Turn differences from a Gaussian reference's mean into independent normal scores."""
        scaled = columns / self.arguments[1]
        return self.covariance.at({}).whiten(np.atleast_2d(scaled)) if self.covariance else scaled

    @cached_property
    def precision(self) -> Array:
        """The inverse of a correlated reference's covariance."""
        assert self.covariance is not None
        root = self.whiten(np.eye(self.covariance.data.rows))
        return root @ root.T

    def log_density(self, x: Array) -> Array:
        """Return the log density of each row, for a reference with independent rows."""
        return log_density(self.family, x, self.arguments) if self.family else np.zeros(x.shape)

    def log_volume(self, rows: int) -> float:
        """Return minus the log of a correlated reference's highest density."""
        assert self.covariance is not None
        per_row = LOG_ROOT_TWO_PI + float(np.log(self.arguments[1]))
        return rows * per_row + self.covariance.log_root_determinant({}).item()


@dataclass(frozen=True, eq=False)
class Reference:
    """The reference for all the observed columns, which it takes to be independent."""

    columns: Mapping[str, ColumnReference]

    @property
    def is_flat(self) -> bool:
        return all(column.family is None for column in self.columns.values())

    @property
    def widths(self) -> tuple[float, ...]:
        return max((column.widths for column in self.columns.values()), key=len)

    def widened(self, factor: float) -> "Reference":
        return Reference({name: column.widened(factor) for name, column in self.columns.items()})

    def log_probability(self, sets: DataSets) -> Array:
        """Return the log probability of each discrete data set."""
        parts = [
            column.log_density(sets.columns[name]).sum(-1) for name, column in self.columns.items()
        ]
        return np.sum(parts, axis=0)


@dataclass(frozen=True)
class EntropicPrior:
    """A study's settings for its entropic prior."""

    text: str  # the reference as it was used
    reference: Reference | None  # None for the mixture of the study's own models
    level: Literal["model", "parameter"] = "model"
    accuracy: float = 0.05
    must_simulate: bool = False

    @property
    def widths(self) -> tuple[float, ...]:
        return self.reference.widths if self.reference else (1.0,)
