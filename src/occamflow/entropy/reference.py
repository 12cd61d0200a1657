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
    """Rows drawn from `family`: independently, or with `covariance`. Without a family, flat."""

    family: Family | None = None
    arguments: tuple[Array, ...] = ()
    covariance: Covariance | None = None

    @property
    def is_gaussian(self) -> bool:
        return self.family is NORMAL

    @property
    def widths(self) -> tuple[float, ...]:
        """The factors by which to narrow and widen it."""
        return _WIDTHS if self.family and self.family.wider else (1.0,)

    @property
    def width(self) -> Array:
        """Half the range of the middle 68% of each row."""
        if self.family is None:
            return np.full(1, np.inf)
        low, high = (self.family.from_score(np.full(1, z), self.arguments) for z in (-1.0, 1.0))
        return (high - low + self.family.is_discrete) / 2

    def widened(self, factor: float) -> "ColumnReference":
        if factor == 1 or not (self.family and self.family.wider):
            return self
        formulas = [
            general_distribution(self.family).formula(own, Number(factor))
            for own in self.family.wider
        ]
        values = dict(zip(self.family.arguments, self.arguments, strict=True))
        return replace(self, arguments=tuple(Program(formulas, Data())(values)))

    def whiten(self, columns: Array) -> Array:
        """Differences from a Gaussian reference's mean, in its standard units."""
        scaled = columns / self.arguments[1]
        return self.covariance.at({}).whiten(np.atleast_2d(scaled)) if self.covariance else scaled

    @cached_property
    def precision(self) -> Array:
        """The inverse of a correlated reference's covariance."""
        assert self.covariance is not None
        root = self.whiten(np.eye(self.covariance.data.rows))
        return root @ root.T

    def log_density(self, x: Array) -> Array:
        """Of each row by itself."""
        return log_density(self.family, x, self.arguments) if self.family else np.zeros(x.shape)

    def log_volume(self, rows: int) -> float:
        """Of a correlated reference: minus the logarithm of its highest density."""
        assert self.covariance is not None
        per_row = LOG_ROOT_TWO_PI + float(np.log(self.arguments[1]))
        return rows * per_row + self.covariance.log_root_determinant({}).item()


@dataclass(frozen=True, eq=False)
class Reference:
    """One for each observed column. The columns are independent."""

    columns: Mapping[str, ColumnReference]

    @property
    def is_flat(self) -> bool:
        return all(own.family is None for own in self.columns.values())

    @property
    def widths(self) -> tuple[float, ...]:
        return max((own.widths for own in self.columns.values()), key=len)

    def widened(self, factor: float) -> "Reference":
        return Reference({name: own.widened(factor) for name, own in self.columns.items()})

    def log_probability(self, sets: DataSets) -> Array:
        """Of each discrete data set."""
        parts = [own.log_density(sets.columns[name]).sum(-1) for name, own in self.columns.items()]
        return np.sum(parts, axis=0)


@dataclass(frozen=True)
class EntropicPrior:
    text: str  # the reference as it was used
    reference: Reference | None  # None for the mixture of the study's own models
    level: Literal["model", "parameter"] = "model"
    accuracy: float = 0.05
    must_simulate: bool = False

    @property
    def widths(self) -> tuple[float, ...]:
        return self.reference.widths if self.reference else (1.0,)
