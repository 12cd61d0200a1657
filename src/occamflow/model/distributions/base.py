"""What every distribution provides."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import special

from occamflow.arrays import Array

# Arguments are arrays or numbers that broadcast together.
Arguments = Sequence[Any]


class Distribution(ABC):
    """A normalised family of distributions.

    The density is a formula of the study language in `x` and the arguments, so that its terms
    in the data alone are worked out once, like those of any other formula.
    """

    name: str
    arguments: tuple[str, ...]
    log_density: str
    requires: str  # the arguments for which it is defined
    centre: str  # the value to draw as the fitted curve
    domain = "x == x"  # the values that some arguments allow
    trespass = "0"  # how far x lies outside limits that the arguments set
    wider: tuple[str, ...] = ()  # the arguments once its width, if it has one, is multiplied by x
    is_discrete = False
    has_heavy_tails = False
    has_chosen_edges = False  # whether a user can move the ends of the support
    is_flat_at_its_edge = False  # whether it has an end, near which the quantiles are even
    is_log_concave = False  # in x, whatever the arguments
    # Arguments, each with a function or "", such that ln p is concave in that function's operand.
    concave_links: tuple[tuple[str, str], ...] = ()
    quantile_cost = 40.0  # of `from_score`, roughly in nanoseconds

    def for_count(self, count: int) -> "Distribution":
        """The member of the family that takes this many arguments, where that can vary."""
        return self

    def support(self, arguments: Arguments) -> tuple[Any, Any]:
        """The lowest and highest values. For counts, those of all but a vanishing tail."""
        return -np.inf, np.inf

    @abstractmethod
    def from_score(self, score: Array, arguments: Arguments) -> Array:
        """The quantile at a standard normal score, accurate in both tails."""

    @abstractmethod
    def tails(self, x: Array, arguments: Arguments) -> tuple[Array, Array]:
        """The probabilities at or below x, and above it."""

    def log_tails(self, x: Array, arguments: Arguments) -> tuple[Array, Array]:
        """The logarithms of `tails`. Where a closed form allows, they never underflow."""
        below, above = self.tails(x, arguments)
        with np.errstate(divide="ignore"):
            return np.log(below), np.log(above)

    @abstractmethod
    def fisher_steps(self, arguments: Arguments, steps: Arguments) -> list[Array]:
        """A small change of the arguments, on axes where the Fisher information is Euclidean."""

    def to_score(self, x: Array, arguments: Arguments) -> Array:
        """The inverse of `from_score`. A count maps to the middle of its probability."""
        below, above = self.tails(x, arguments)
        if self.is_discrete:
            before, from_here = self.tails(x - 1, arguments)
            below, above = (below + before) / 2, (above + from_here) / 2
        return np.where(below < above, special.ndtri(below), -special.ndtri(above))


def smaller_tail(score: Array) -> Array:
    return special.ndtr(-np.abs(score))
