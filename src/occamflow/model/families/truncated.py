"""A distribution renormalised on a range."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from scipy import special

from occamflow.arrays import Array
from occamflow.model.expression import Call, Expression, Name, Routine, add, call
from occamflow.model.families.base import Arguments, Family, Template
from occamflow.model.families.continuous import BETWEEN_LIMITS, BEYOND_LIMITS
from occamflow.model.families.templates import InnerFamily, filled

_LIMITS = (Name("low"), Name("high"))


class Truncated(Family):
    """A family confined to a range. Its arguments are those of `base`, and then the two limits.

    The limits belong to the range.
    """

    name = "truncated"

    def __init__(self, base: Family) -> None:
        self.base = base
        self._part = part = InnerFamily(base, "_")
        self.arguments = (*part.arguments, "low", "high")
        mass = Routine(f"log mass of {base.written(part.names)}", self._log_mass)
        self.log_mass = log_mass = call(mass, *part.names, *_LIMITS)
        self.log_density = add(
            part.formula(base.log_density), filled(BETWEEN_LIMITS), call("negative", log_mass)
        )
        self._range = "low <= high" if base.is_discrete else "low < high"
        self.requires = call("and", part.formula(base.requires), filled(self._range))
        median = Routine(f"median of {self.written(list(map(Name, self.arguments)))}", self._median)
        self.centre = call(median, *part.names, *_LIMITS)
        self.open_ends = (*part.open_ends, "low", "high")
        self.domain = part.domain
        self.trespass = add(filled(BEYOND_LIMITS), part.formula(base.trespass))
        if base.wider and not base.has_chosen_edges:
            self.wider = (*map(part.formula, base.wider), *_LIMITS)
        self.is_discrete, self.is_log_concave = base.is_discrete, base.is_log_concave
        self.has_heavy_tails = base.has_heavy_tails
        self.is_flat_at_its_edge = not base.is_discrete
        self.quantile_cost = base.quantile_cost + 150

    def written(self, arguments: Sequence[Expression]) -> Call:
        return call(self.name, self.base.written(arguments[:-2]), *arguments[-2:])

    @property
    def requirements(self) -> list[tuple[Template, str]]:
        of_range = (self._range, f"the range from low to high needs {self._range}")
        return [*self._part.requirements, of_range]

    def support(self, arguments: Arguments) -> tuple[Any, Any]:
        (least, most), (below, high) = self.base.support(arguments[:-2]), self._ends(arguments)
        low = np.maximum(least, below + self.is_discrete)
        return low, np.maximum(np.minimum(most, high), low)

    def from_score(self, score: Array, arguments: Arguments) -> Array:
        of_base, (low, high) = arguments[:-2], self._ends(arguments)
        at_low, at_high = self._log_tails(low, of_base), self._log_tails(high, of_base)
        log_mass = _log_difference(at_low, at_high)
        below = np.logaddexp(at_low[0], log_mass + special.log_ndtr(score))
        above = np.logaddexp(at_high[1], log_mass + special.log_ndtr(-score))
        inner = np.copysign(special.ndtri_exp(np.minimum(below, above)), below - above)
        return np.clip(self.base.from_score(inner, of_base), *self.support(arguments))

    def tails(self, x: Array, arguments: Arguments) -> tuple[Array, Array]:
        below, above = self.log_tails(x, arguments)
        return np.exp(below), np.exp(above)

    def log_tails(self, x: Array, arguments: Arguments) -> tuple[Array, Array]:
        of_base, (low, high) = arguments[:-2], self._ends(arguments)
        x, whole = np.clip(x, low, high), self._log_between(low, high, of_base)
        return self._log_between(low, x, of_base) - whole, self._log_between(
            x, high, of_base
        ) - whole

    def fisher_steps(self, arguments: Arguments, steps: Arguments) -> list[Array]:
        # Those of the whole distribution, which overstate the information but have its scale.
        return self.base.fisher_steps(arguments[:-2], steps[:-2])

    def _ends(self, arguments: Arguments) -> tuple[Any, Any]:
        """Return the ends of the range, taken as open below."""
        low, high = arguments[-2:]
        return (np.ceil(low) - 1, np.floor(high)) if self.is_discrete else (low, high)

    def _log_mass(self, *arguments: Array) -> Array:
        return self._log_between(*self._ends(arguments), arguments[:-2])

    def _median(self, *arguments: Array) -> Array:
        return self.from_score(np.zeros(()), arguments)

    def _log_between(self, low: Any, high: Any, of_base: Arguments) -> Array:
        """Return the base's log probability in (low, high]."""
        return _log_difference(self._log_tails(low, of_base), self._log_tails(high, of_base))

    def _log_tails(self, x: Any, of_base: Arguments) -> tuple[Array, Array]:
        """Return the base's log tails at an end, which may be infinite."""
        is_finite = np.isfinite(x)
        if is_finite.all():
            return self.base.log_tails(np.asarray(x), of_base)
        x, *_ = np.broadcast_arrays(x, *of_base)
        at_infinity = np.where(x > 0, 0.0, -np.inf), np.where(x > 0, -np.inf, 0.0)
        if not is_finite.any():
            return at_infinity
        below, above = self.base.log_tails(np.where(is_finite, x, 1.0), of_base)
        below = np.where(is_finite, below, at_infinity[0])
        return below, np.where(is_finite, above, at_infinity[1])


class Arc(Truncated):
    """An angle's distribution on a range, which need not lie in the turn round its centre."""

    def support(self, arguments: Arguments) -> tuple[Any, Any]:
        return arguments[-2], arguments[-1]

    def from_score(self, score: Array, arguments: Arguments) -> Array:
        *of_base, low, high = arguments
        turn, start = self._wrapped(low, of_base)
        mass = np.exp(self._log_between(low, high, of_base))
        turns, rest = np.divmod(self.base.tails(start, of_base)[0] + mass * special.ndtr(score), 1)
        x = self.base.from_score(special.ndtri(rest), of_base) + (turn + turns) * self.base.period
        return np.clip(x, low, high)

    def _log_between(self, low: Any, high: Any, of_base: Arguments) -> Array:
        (first, start), (last, end) = self._wrapped(low, of_base), self._wrapped(high, of_base)
        ends = np.logaddexp(
            self.base.log_tails(start, of_base)[1], self.base.log_tails(end, of_base)[0]
        )
        across = np.logaddexp(ends, np.log(np.maximum(last - first - 1, 0)))
        return np.where(first == last, super()._log_between(start, end, of_base), across)

    def _wrapped(self, x: Any, of_base: Arguments) -> tuple[Array, Array]:
        """Return how many turns x lies from the centre's turn, and the same angle on that one."""
        turns = np.floor((x - self.base.support(of_base)[0]) / self.base.period)
        return turns, x - turns * self.base.period


def _log_difference(at_low: tuple[Array, Array], at_high: tuple[Array, Array]) -> Array:
    """Return the log probability between two ends, from whichever log tails keep their digits."""
    (below_low, above_low), (below_high, above_high) = at_low, at_high
    is_lower = below_high < above_low
    larger = np.where(is_lower, below_high, above_low)
    smaller = np.where(is_lower, below_low, above_high)
    return np.where(larger > smaller, larger + np.log(-np.expm1(smaller - larger)), -np.inf)


@cache  # so that equal distributions hold one and the same family
def truncated(base: Family) -> Truncated:
    """Return the truncated form of a family."""
    return Arc(base) if base.period else Truncated(base)
