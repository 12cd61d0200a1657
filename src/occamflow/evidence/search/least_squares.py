"""Fit linear parameters by least squares, to give climbs good starts under any likelihood."""

from collections.abc import Sequence

import numpy as np

from occamflow.arrays import Array, Values
from occamflow.evidence.likelihood.base import count_points, in_blocks
from occamflow.model.expression import ZERO
from occamflow.model.linearity import linear_form, linear_parameters
from occamflow.model.observation import Observation
from occamflow.model.prior import Prior
from occamflow.model.program import Program

_NUMBERS_AT_ONCE = 2**18


class LeastSquares:
    """A least-squares fit of those of `names` that enter a statement's centre linearly."""

    def __init__(self, observation: Observation, prior: Prior, names: Sequence[str]) -> None:
        self._observation, distribution = observation, observation.distribution
        centre = distribution.formula(distribution.family.centre)
        free = [name for name in names if name not in prior.parents and not observation.block]
        self.has_outliers = distribution.family.has_heavy_tails
        self.names = linear_parameters(centre, free)
        form = linear_form(centre, self.names) or {}
        formulas = [centre, form.get(None, ZERO), *(form[name] for name in self.names)]
        self._program = Program(formulas if self.names else (), observation.data)

    def residuals(self, values: Values) -> Array:
        """Return the data less the centre, at the values of one point."""
        return self._observation.y - np.ravel(self._program(values)[0])

    def fitted(self, values: Values, rows: Array | None = None) -> dict[str, Array]:
        """Return the values with the linear parameters refitted at each point.

        The fit is to all the rows, or to those that `rows` (points, chosen rows) lists.
        """
        size, width = len(self.names), self._observation.data.rows
        solutions, start = [], 0
        for count, block in in_blocks(values, _NUMBERS_AT_ONCE // (width * (size + 1))):
            columns = np.empty((size + 1, count, width))
            _, offset, *factors = self._program(block)
            for column, part in zip(columns, [*factors, self._observation.y - offset], strict=True):
                column[:] = part
            if rows is not None:
                columns = np.take_along_axis(columns, rows[None, start : start + count], axis=2)
            *design, y = np.nan_to_num(columns, posinf=0, neginf=0)
            solutions.append(np.matvec(np.linalg.pinv(np.stack(design, axis=-1)), y))
            start += count
        fitted = np.concatenate(solutions).T.reshape(size, count_points(values), 1)
        return {**values, **dict(zip(self.names, fitted, strict=True))}
