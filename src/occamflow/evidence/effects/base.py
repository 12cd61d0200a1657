"""What the likelihoods that integrate effects have in common."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import NamedTuple

from occamflow.arrays import Array, Random, Values
from occamflow.evidence.likelihood.base import Likelihood

# For the best fit, priors keep only this much of their precision. That leaves them no pull, yet
# fixes the directions along which the likelihood is flat.
FAINT = 1e-8


class Demands(NamedTuple):
    """What the integral over the other parameters can bear of an estimate of ln L."""

    variance: float
    bias: float


class Effects(Likelihood):
    """A likelihood from which indexed parameters have been taken out."""

    is_plain = False
    has_information = False
    may_have_modes = False  # whether what was taken out can give the rest several modes
    faults: tuple[str, ...] = ()  # failed checks, each as a clause

    def probe(self, values: Values) -> tuple[Array, list[Array]]:
        return self(values), []

    def fisher_steps(self, arguments: Sequence[Array], steps: Sequence[Array]) -> list[Array]:
        return []

    def following(self) -> "Effects":
        """A version for climbs with wide steps, whose fits start from the best of its last call.

        So each group keeps to one mode, and does not jump between them from point to point.
        """
        return self

    def settled_at(self, values: Values, demands: Demands, random: Random) -> "Effects":
        """A version that starts its fits from those at this point, and has little scatter there."""
        return self

    def checked_at(self, values: Values, demands: Demands, random: Random) -> "Effects":
        """Itself if it misses no mass at these points, and else a more thorough version.

        If there is none, and much is missed, it sets its own `faults`.
        """
        return self

    @abstractmethod
    def at_best(self, start: Values) -> Callable[[Values], Array]:
        """ln L with what it integrates set to the best values, for points near the draw `start`."""
