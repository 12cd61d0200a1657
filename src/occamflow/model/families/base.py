"""What every family of distributions provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy import special

from occamflow.arrays import Array
from occamflow.model.expression import Call, Expression

# Arguments are arrays or numbers that broadcast together.
Arguments = Sequence[Any]
# A formula in `x` and a distribution's arguments, as text or already parsed.
Template = str | Expression

_NEARLY_CERTAIN = 0.999  # one minus a larger probability would lose more than three digits


class Family(ABC):
    """A normalised family of distributions.

    The density is a formula of the study language in `x` and the arguments, so that its terms
    in the data alone are worked out once, like those of any other formula.
    """

    name: str
    arguments: tuple[str, ...]
    log_density: Template
    requires: Template  # the arguments for which it is defined
    centre: Template  # the value to draw as the fitted curve
    domain: Template = "x == x"  # the values that some arguments allow
    trespass: Template = "0"  # how far x lies outside limits that the arguments set
    has_density: Template = "1"  # false where x is a point with a probability of its own
    # Where the number of rows is itself a Poisson draw, its mean. It is taken off ln L once.
    expected_rows: Template | None = None
    log_factor: Template | None = None  # a term of ln L that belongs to no row
    # The arguments once its width, if it has one, is multiplied by x.
    wider: tuple[Template, ...] = ()
    open_ends: tuple[str, ...] = ()  # the arguments that may be infinite
    period = 0.0  # of an angle's density, whose tails are then those of the turn round its centre
    is_discrete = False
    has_heavy_tails = False
    has_chosen_edges = False  # whether a user can move the ends of the support
    is_flat_at_its_edge = False  # whether it has an end, near which the quantiles are even
    is_log_concave = False  # in x, whatever the arguments
    # Arguments, each with a function or "", such that ln p is concave in that function's operand.
    concave_links: tuple[tuple[str, str], ...] = ()
    quantile_cost = 40.0  # of `from_score`, roughly in nanoseconds

    def for_count(self, count: int) -> "Family":
        """Return the family of this name that takes this many arguments, where that can vary."""
        return self

    def written(self, arguments: Sequence[Expression]) -> Call:
        """Return the call by which a study would name it."""
        return Call(self.name, tuple(arguments))

    @property
    def requirements(self) -> list[tuple[Template, str]]:
        """The parts of `requires`, each with the words that say what is wrong if it fails."""
        words = str(self.requires)
        for argument in self.arguments:
            words = words.replace(f"{argument} == floor({argument})", f"{argument} whole")
        return [(self.requires, f"{self.name}({', '.join(self.arguments)}) needs {words}")]

    def span(self, x: Array, arguments: Arguments, resolution: float) -> tuple[Array, Array]:
        """Return the range of values, open below, that would be recorded as x
        at this resolution.
        """
        if self.is_discrete:
            return x - 1, x
        limits = self.support(arguments)
        return np.clip(x - resolution / 2, *limits), np.clip(x + resolution / 2, *limits)

    def support(self, arguments: Arguments) -> tuple[Any, Any]:
        """Return the lowest and highest values. For counts, those of all but a vanishing tail."""
        return -np.inf, np.inf

    @abstractmethod
    def from_score(self, score: Array, arguments: Arguments) -> Array:
        """Return the quantile at a standard normal score, accurately in both tails."""

    @abstractmethod
    def tails(self, x: Array, arguments: Arguments) -> tuple[Array, Array]:
        """Return the probability at or below x, and that above it."""

    def log_tails(self, x: Array, arguments: Arguments) -> tuple[Array, Array]:
        """Return the logarithms of `tails`. Where a closed form allows, they never underflow."""
        below, above = self.tails(x, arguments)
        with np.errstate(divide="ignore"):
            return np.log(below), np.log(above)

    @abstractmethod
    def fisher_steps(self, arguments: Arguments, steps: Arguments) -> list[Array]:
        """Map small `steps` of the arguments onto axes where the Fisher information is Euclidean.

        The sum of their squares is then twice the Kullback-Leibler divergence that the steps cause.
        """

    def to_score(self, x: Array, arguments: Arguments) -> Array:
        """Invert `from_score`. A count maps to the middle of its probability."""
        below, above = self.tails(x, arguments)
        if self.is_discrete:
            before, from_here = self.tails(x - 1, arguments)
            below, above = (below + before) / 2, (above + from_here) / 2
        return np.where(below < above, special.ndtri(below), -special.ndtri(above))


def tail_and_complement(
    tail: Callable[..., Array], complement: Callable[..., Array], *arguments: Any
) -> tuple[Array, Array]:
    """Return a tail probability and its complement, given a costly special function for each.

    The second function is called only where the complement is too small to get by subtraction.
    """
    probability = np.asarray(tail(*arguments))
    rest = np.asarray(1 - probability)
    if (is_small := probability > _NEARLY_CERTAIN).any():
        rest[is_small] = complement(*(part[is_small] for part in np.broadcast_arrays(*arguments)))
    return probability, rest


def smaller_tail(score: Array) -> Array:
    """Return the probability beyond a standard normal score, on its nearer side."""
    return special.ndtr(-np.abs(score))
