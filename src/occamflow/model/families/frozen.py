"""A prior that is given in Python, as one of SciPy's frozen distributions."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from occamflow.arrays import Array
from occamflow.model.expression import Call, Expression, Name, Routine
from occamflow.model.families.base import Arguments, Family, smaller_tail


class Frozen(Family):
    """A frozen SciPy distribution as a family. Its arguments are inside it, so it takes none."""

    arguments = ()
    requires = "1"
    centre = "0"

    def __init__(self, frozen: Any, name: str, written: Sequence[str] = ()) -> None:
        """`written` holds its arguments as text."""
        self._frozen, self.name, self._arguments = frozen, name, tuple(map(Name, written))
        self.is_discrete = hasattr(frozen, "logpmf")
        density = frozen.logpmf if self.is_discrete else frozen.logpdf
        self.log_density = Call(Routine(f"{name} density", density), (Name("x"),))
        self.has_chosen_edges = bool(np.isfinite(frozen.support()).all())
        self.is_flat_at_its_edge = self.has_chosen_edges and not self.is_discrete

    def written(self, arguments: Sequence[Expression]) -> Call:
        return Call(self.name, self._arguments)

    def support(self, arguments: Arguments) -> tuple[Any, Any]:
        return self._frozen.support()

    def from_score(self, score: Array, arguments: Arguments) -> Array:
        tail = smaller_tail(score)
        return np.where(score < 0, self._frozen.ppf(tail), self._frozen.isf(tail))

    def tails(self, x: Array, arguments: Arguments) -> tuple[Array, Array]:
        return self._frozen.cdf(x), self._frozen.sf(x)

    def fisher_steps(self, arguments: Arguments, steps: Arguments) -> list[Array]:
        return []
