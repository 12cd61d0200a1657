"""The reference distribution p0(D): what the data could be, before any model is known."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from occamflow.arrays import LOG_ROOT_TWO_PI, Array
from occamflow.model.covariance import Covariance
from occamflow.model.distributions import NORMAL, Distribution
from occamflow.model.expression import Number
from occamflow.model.law import general_law, log_density
from occamflow.model.program import Data, Program

_WIDTHS = (0.1, 0.3, 1.0, 3.0, 10.0)


@dataclass(frozen=True, eq=False)
class Reference:
    """Rows drawn from `family`: independently, or with `covariance`. Without a family, flat."""

    family: Distribution | None = None
    arguments: tuple[Array, ...] = ()
    covariance: Covariance | None = None

    @property
    def is_gaussian(self) -> bool:
        return self.family is NORMAL

    @property
    def widths(self) -> tuple[float, ...]:
        """The factors by which to narrow and widen it."""
        return _WIDTHS if self.family and self.family.wider else (1.0,)

    def widened(self, factor: float) -> "Reference":
        if factor == 1 or self.family is None:
            return self
        formulas = [
            general_law(self.family).formula(own, Number(factor)) for own in self.family.wider
        ]
        values = dict(zip(self.family.arguments, self.arguments, strict=True))
        return replace(self, arguments=tuple(Program(formulas, Data())(values)))

    def whiten(self, columns: Array) -> Array:
        """Differences from a Gaussian reference's mean, in its standard units."""
        scaled = columns / self.arguments[1]
        return self.covariance.whiten(scaled) if self.covariance else scaled

    @cached_property
    def precision(self) -> Array:
        """The inverse of a correlated reference's covariance."""
        assert self.covariance is not None
        root = self.whiten(np.eye(len(self.covariance.matrix)))
        return root @ root.T

    def log_probability(self, sets: Array) -> Array:
        """Of each discrete data set."""
        if self.family is None:
            return np.zeros(len(sets))
        return log_density(self.family, sets, self.arguments).sum(-1)

    def log_volume(self, rows: int) -> float:
        """Of a correlated reference: minus the logarithm of its highest density."""
        assert self.covariance is not None
        per_row = LOG_ROOT_TWO_PI + float(np.log(self.arguments[1]))
        return rows * per_row + self.covariance.log_root_determinant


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
