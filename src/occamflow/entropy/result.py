"""What the entropic prior says of one model."""

from collections.abc import Sequence
from dataclasses import dataclass

from occamflow.arrays import Array
from occamflow.evidence.result import Evidence

CLOSED_FORM, SUM, AVERAGE, SIMULATION = "closed form", "sum", "prior average", "simulation"


@dataclass(frozen=True)
class Weight:
    """A model's log entropic weight, with its error.

    Each array and sequence runs over the widths of the reference, starting with the one stated.
    """

    log_weight: Array
    error: Array
    method: str
    warnings: tuple[str, ...] = ()
    tilted: Sequence[Evidence] = ()  # at level `parameter`, the evidence under the tilted prior
