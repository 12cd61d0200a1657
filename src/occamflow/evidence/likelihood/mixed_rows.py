"""What makes the plain likelihood of a mixture quick to evaluate and to climb."""

from collections.abc import Mapping, Sequence

import numpy as np

from occamflow.arrays import Array, Values
from occamflow.model.expression import Expression, Name, Routine, calls_in, names_in, rewrite
from occamflow.model.observation import Observation
from occamflow.model.program import Program

# The share of a mixture's complete-data information that is kept beside the empirical one.
_COMPLETE_SHARE = 0.02


class Normalisers:
    """The calls in a density that need no rows, such as the masses of truncated components.

    Each is many small operations, which cost the same for any number of points. So they are made
    for all the points at once, before the rows are gone through in blocks that fit the cache.
    """

    def __init__(self, observation: Observation, density: Expression, is_wanted: bool) -> None:
        in_arguments, data = set(calls_in(*observation.distribution.arguments)), observation.data
        calls = dict.fromkeys(
            node
            for node in calls_in(density)
            if is_wanted and isinstance(node.function, Routine) and node not in in_arguments
            if names_in(node) and not data.varies_by_row(node)
        )
        # No parameter has such a name.
        self.names: dict[Expression, str] = {
            node: f" normaliser {place}" for place, node in enumerate(calls)
        }
        self._program = Program(list(calls), data)

    def named_in(self, density: Expression) -> Expression:
        """Return the density with a name in place of each call."""
        if not self.names:
            return density
        return rewrite(density, lambda node: Name(self.names[node]) if node in self.names else node)

    def added_to(self, values: Values) -> Values:
        """Return the values together with those of the calls."""
        return {**values, **dict(zip(self.names.values(), self._program(values), strict=True))}


def row_gradients(jacobians: Mapping[str, Array], slopes: Values, rows: int) -> Array:
    """Return the gradient of each row's log density, as (points, parameters, rows).

    `slopes` are those of the log density by each argument, and `jacobians` those of the arguments.
    """
    count, size, _ = next(iter(jacobians.values())).shape
    gradients = np.zeros((count, size, rows))
    for argument, slope in slopes.items():
        for axis in np.flatnonzero(jacobians[argument].any((0, 2))):
            gradients[:, axis] += jacobians[argument][:, axis] * slope
    return gradients


def with_overlap(complete: Sequence[Array], row_steps: Array) -> list[Array]:
    """Return a mixture's Fisher steps, allowing for the overlap of its components.

    The family's `complete` steps take each row's component as known. For a faint or a spare
    component that is far too much information, and a climb crawls, as expectation-maximisation
    does. The empirical information, from the steps in each row's log density, is right near a mode,
    but too large far from one. So each point takes whichever is smaller.
    """
    row_steps = np.where(np.isfinite(row_steps), row_steps, 0)
    known = sum(np.vecdot(step, step) for step in complete) + 1e-300
    ratios = np.vecdot(row_steps, row_steps) / known + _COMPLETE_SHARE
    is_smaller = (np.log(ratios).sum(1) < 0)[:, None, None]
    scale = np.where(is_smaller, np.sqrt(_COMPLETE_SHARE), 1)
    return [row_steps * is_smaller, *(scale * step for step in complete)]
