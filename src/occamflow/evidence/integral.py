"""What every method of integration returns."""

from collections.abc import Callable
from dataclasses import dataclass

from occamflow.arrays import Array, Random


@dataclass(frozen=True)
class Integral:
    log_value: float
    error: float
    method: str
    draw: Callable[[int, Random], Array]  # equally weighted posterior scores
    sketch: Array  # a few hundred of them, for checks
    summits: Array | None = None  # local maxima, however little mass they hold
    warnings: tuple[str, ...] = ()
    efficiency: float = 1.0  # the share of any draws that were effective
    # The integral anew, if climbing from these scores finds mass that it has missed.
    revised: Callable[[Array], "Integral | None"] = lambda _: None
