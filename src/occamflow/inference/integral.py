"""What every integrator returns."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from occamflow.arrays import Array, Random

EXACT, QUADRATURE = "exact", "quadrature"
IMPORTANCE_SAMPLING, ANNEALING = "importance sampling", "annealing"
ALLOCATIONS = "sum over allocations"
SKETCH = 256


class Diagnostics(NamedTuple):
    """Whether an integral can be trusted, which its standard error does not say."""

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
    log_value: float
    error: float
    method: str
    draw: Callable[[int, Random], Array]  # so many equally weighted points from the posterior
    sketch: Array  # SKETCH of them, which cost nothing more
    summits: Array | None = None  # local maxima, however little mass they hold
    peak: float = np.inf  # the highest value of the log integrand that was seen
    diagnostics: Diagnostics = SOUND

    @classmethod
    def at_a_point(cls, log_value: float, dimensions: int, method: str, *faults: str) -> "Integral":
        """An integral with no posterior to speak of: it has no dimensions, or it is zero."""

        def draw(count: int, _: Random | None = None) -> Array:
            return np.zeros((count, dimensions))

        return cls(log_value, 0.0, method, draw, draw(SKETCH), diagnostics=Diagnostics(faults))
