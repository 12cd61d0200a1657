"""A distribution of values that are known, in some rows, only to lie beyond a limit."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from occamflow.arrays import Array
from occamflow.model.expression import ZERO, Call, Expression, Name, Routine, call
from occamflow.model.families.base import Arguments, Family, Template
from occamflow.model.families.templates import InnerFamily, filled

_CENSORING = ("limit", "is_left", "is_right")
_AT_LEFT, _AT_RIGHT = "is_left and x <= limit", "is_right and x >= limit"


class Censored(Family):
    """A censored family. Its arguments are those of `base`, the limit, and a flag for each side.

    A row whose flag holds has the value that was recorded as its limit, and any draw beyond that
    limit is recorded as the limit. So a simulated data set needs no flags of its own. The tails are
    those of the true value.
    """

    name = "censored"

    def __init__(self, base: Family) -> None:
        self.base = base
        self._part = part = InnerFamily(base, "_")
        self.arguments = (*part.arguments, *_CENSORING)
        label = base.written(part.names)
        at_most = call(Routine(f"at most in {label}", self._log_at_most), Name("x"), *part.names)
        at_least = call(Routine(f"at least in {label}", self._log_at_least), Name("x"), *part.names)
        self.log_density = filled(
            f"where({_AT_LEFT}, at_most, where({_AT_RIGHT}, at_least, exact))",
            at_most=at_most,
            at_least=at_least,
            exact=part.formula(base.log_density),
        )
        self.has_density = filled(f"not (({_AT_LEFT}) or ({_AT_RIGHT}))")
        self.requires, self.centre = part.formula(base.requires), part.formula(base.centre)
        self.domain, self.open_ends = part.domain, part.open_ends
        if base.trespass != Family.trespass:
            self.trespass = call("*", self.has_density, part.formula(base.trespass))
        self.wider = (*map(part.formula, base.wider), *map(Name, _CENSORING)) if base.wider else ()
        self.is_discrete, self.has_heavy_tails = base.is_discrete, base.has_heavy_tails
        self.quantile_cost = base.quantile_cost
        # The tails are log-concave too, by Prékopa's theorem, unless a plain factor stretches x.
        self.concave_links = tuple(
            (part.arguments[base.arguments.index(argument)], link)
            for argument, link in base.concave_links
            if link or argument not in ("rate", "scale")
        )

    def written(self, arguments: Sequence[Expression]) -> Call:
        *of_base, _, left, right = arguments
        flags = [call(key, flag) for key, flag in (("left=", left), ("right=", right))]
        kept = (flag for flag in flags if flag.arguments != (ZERO,))
        return call(self.name, self.base.written(of_base), *kept)

    @property
    def requirements(self) -> list[tuple[Template, str]]:
        return self._part.requirements

    def support(self, arguments: Arguments) -> tuple[Any, Any]:
        low, high = self.base.support(arguments[:-3])
        return self._recorded(low, arguments), self._recorded(high, arguments)

    def span(self, x: Array, arguments: Arguments, resolution: float) -> tuple[Array, Array]:
        *of_base, limit, is_left, is_right = arguments
        (low, high), (least, most) = (
            self.base.span(x, of_base, resolution),
            self.base.support(of_base),
        )
        # Far enough for any tail, and finite, since some have no value at infinity.
        least, most = np.maximum(least - self.is_discrete, -1e150), np.minimum(most, 1e150)
        low = np.where((is_left != 0) & (x <= limit), least, low)
        return low, np.where((is_right != 0) & (x >= limit), np.maximum(most, high), high)

    def from_score(self, score: Array, arguments: Arguments) -> Array:
        return self._recorded(self.base.from_score(score, arguments[:-3]), arguments)

    def tails(self, x: Array, arguments: Arguments) -> tuple[Array, Array]:
        return self.base.tails(x, arguments[:-3])

    def fisher_steps(self, arguments: Arguments, steps: Arguments) -> list[Array]:
        # Those of exact values, which overstate the information but have its scale.
        return self.base.fisher_steps(arguments[:-3], steps[:-3])

    def _recorded(self, x: Any, arguments: Arguments) -> Array:
        """Return the value that would be recorded if the truth were x."""
        limit, is_left, is_right = arguments[-3:]
        is_beyond = ((is_left != 0) & (x < limit)) | ((is_right != 0) & (x > limit))
        return np.where(is_beyond, limit, x)

    def _log_at_most(self, x: Array, *of_base: Array) -> Array:
        return self.base.log_tails(x, of_base)[0]

    def _log_at_least(self, x: Array, *of_base: Array) -> Array:
        return self.base.log_tails(x - self.is_discrete, of_base)[1]


censored = cache(Censored)  # so that equal distributions hold one and the same family
