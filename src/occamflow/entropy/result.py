"""What the entropic prior says of one model."""

from collections.abc import Sequence
from dataclasses import dataclass

from occamflow.arrays import Array
from occamflow.evidence.result import Evidence

CLOSED_FORM, SUM, AVERAGE, SIMULATION = "closed form", "sum", "prior average", "simulation"


@dataclass(frozen=True)
class Weight:
    """Each array and sequence runs over the widths of the reference, its own first."""

    log_weight: Array
    error: Array
    method: str
    warnings: tuple[str, ...] = ()
    tilted: Sequence[Evidence] = ()  # at level `parameter`, the evidence under the tilted prior
