"""The result that every integrator returns."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from occamflow.arrays import Array, Random

EXACT, QUADRATURE = "exact", "quadrature"
IMPORTANCE_SAMPLING, ANNEALING = "importance sampling", "annealing"
ALLOCATIONS = "sum over allocations"
SKETCH = 256  # the number of posterior draws that come with every integral


class Diagnostics(NamedTuple):
    """The checks of whether an integral can be trusted, which its standard error does not say."""

    faults: tuple[str, ...] = ()  # each a failed check, as a clause
    # These two are infinite where no draws are weighted.
    effective_sample_size: float = np.inf
    pareto_k: float = -np.inf

    @property
    def is_reliable(self) -> bool:
        return not self.faults


SOUND = Diagnostics()


@dataclass(frozen=True)
class Integral:
    """An estimate of ln Z with its standard error, and a way to draw from the posterior."""

    log_value: float
    error: float
    method: str
    draw: Callable[[int, Random], Array]  # gives so many equally weighted posterior draws
    sketch: Array  # SKETCH such draws, which need no further likelihoods
    maxima: Array | None = None  # local maxima, however little mass they hold
    peak: float = np.inf  # the highest value of the log integrand that was seen
    diagnostics: Diagnostics = SOUND

    @classmethod
    def at_a_point(cls, log_value: float, dimensions: int, method: str, *faults: str) -> "Integral":
        """Return an integral without a posterior, because it has no dimensions or is zero."""

        def draw(count: int, _: Random | None = None) -> Array:
            return np.zeros((count, dimensions))

        return cls(log_value, 0.0, method, draw, draw(SKETCH), diagnostics=Diagnostics(faults))

    def with_faults(self, *faults: str) -> "Integral":
        """Return the integral with these failed checks listed before its own."""
        diagnostics = self.diagnostics._replace(faults=(*faults, *self.diagnostics.faults))
        return replace(self, diagnostics=diagnostics)
