"""The interface of a likelihood from which effects have been integrated out."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from typing import NamedTuple

from occamflow.arrays import Array, Random, Values
from occamflow.evidence.likelihood.base import Likelihood

# For a maximum likelihood fit, priors keep only this share of their precision. That leaves them no
# pull, yet fixes the directions along which the likelihood is flat.
FAINT_PRIOR = 1e-8


class ErrorBudget(NamedTuple):
    """The errors in an estimate of ln L that the integral over the other parameters can bear."""

    variance: float
    bias: float


class Guide(NamedTuple):
    """A Gaussian for the scores of each group's effects. Its arrays are (points, groups)."""

    centres: Values
    # For each effect, a step of one sd in it, which the effects before it follow.
    deviations: Mapping[str, Values]
    is_faithful: bool  # whether it has the posterior's own curvature, and not just the expected one


class Effects(Likelihood):
    """A marginal likelihood, from which indexed parameters have been integrated out.

    It is either exact or an unbiased estimate. The methods that tune and check an estimate return
    a new object, and leave an exact likelihood as it is.
    """

    is_plain = False
    has_information = False
    may_have_modes = False  # whether what was integrated out can give the rest several modes
    was_rough = False  # whether tuning found its first estimates too rough to show a peak's shape
    faults: tuple[str, ...] = ()  # the checks that failed, each as a clause

    def with_warm_starts(self) -> "Effects":
        """Return a version for optimisation, whose fits start from the best of its last call.

        Each group then keeps to one mode, and does not jump between modes from point to point.
        """
        return self

    def guided_by(self, guide: Guide) -> "Effects":
        """Return a version for just the points at which `guide` approximates the posterior."""
        return self

    def tuned_at(self, values: Values, budget: ErrorBudget, random: Random) -> "Effects":
        """Return a version that starts its fits from this one point, and scatters little there."""
        return self

    def checked_at(self, values: Values, budget: ErrorBudget, random: Random) -> "Effects":
        """Return itself if it misses no mass at these points, and else a more thorough version.

        If there is no such version and much is missed, it sets its own `faults`.
        """
        return self

    @abstractmethod
    def profile(self, start: Values) -> Callable[[Values], Array]:
        """Return ln L maximised over the effects, as a function for points near `start`."""
