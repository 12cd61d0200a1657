"""A subset's evidence as a smooth function of its residual, tabulated for each rank."""

from collections.abc import Callable

import numpy as np

from occamflow.arrays import Array

# ln Z of subsets with these ranks and residual sums of squares.
Marginal = Callable[[Array, Array], Array]

_FIRST_INTERVALS, _MOST_INTERVALS = 16, 2**13
# The table is doubled until half of it predicts the rest this well. The whole is 16 times better.
_TOLERANCE = 2e-4
_DEPTH = 1e3  # below the best fit, beyond which the tolerance is relative
_ROUNDING = 1e-34  # a smaller share of the total sum of squares is zero


class EvidenceTable:
    """Cubic interpolation in ln(residual / (explained + `chance`)), on an even grid.

    `chance` is the sum of squares that noise alone would give. On that axis ln Z bends gently
    both where the fit is perfect and where it is none.
    """

    def __init__(
        self, marginal: Marginal, ranks: int, least: float, total: float, chance: float
    ) -> None:
        """Tabulate `marginal` for ranks below `ranks`, and residuals from `least` to `total`."""
        self._sum = total + chance
        self._floor = max(least, _ROUNDING * max(total, _ROUNDING * chance))
        end = float(self._axis(np.array(total)))
        self._start = min(float(self._axis(np.array(least))), end - 1e-3)

        def at(fractions: Array) -> Array:
            residuals = self._sum / (1 + np.exp(-self._start - (end - self._start) * fractions))
            logs = marginal(np.arange(ranks).repeat(len(fractions)), np.tile(residuals, ranks))
            return logs.reshape(ranks, -1)

        logs = at(np.linspace(0, 1, _FIRST_INTERVALS + 1))
        self.error = np.inf
        while self.error > _TOLERANCE and logs.shape[1] <= _MOST_INTERVALS:
            count = logs.shape[1] - 1
            middles = at((np.arange(count) + 0.5) / count)
            predicted = np.polynomial.polynomial.polyval(0.5, _cubics(logs))
            leeway = np.maximum((logs[:, :1] - middles) / _DEPTH, 1)
            self.error = float(np.max(np.abs(predicted - middles) / leeway))
            logs = np.insert(logs, np.arange(1, count + 1), middles, axis=1)
        self._intervals = logs.shape[1] - 1
        self._density = self._intervals / (end - self._start)
        self._cubics = _cubics(logs).reshape(4, -1)

    def __call__(self, rank: Array, residual: Array) -> Array:
        """Return ln Z of subsets with these ranks and residual sums of squares."""
        place = (self._axis(residual) - self._start) * self._density
        interval = np.clip(place.astype(np.intp), 0, self._intervals - 1)
        place -= interval
        interval += rank * self._intervals
        logs = self._cubics[3].take(interval)
        for coefficients in self._cubics[2::-1]:
            logs *= place
            logs += coefficients.take(interval)
        return logs

    def _axis(self, residual: Array) -> Array:
        return np.log(np.maximum(residual, self._floor) / (self._sum - residual))


def _cubics(values: Array) -> Array:
    """Return the cubic through the four values nearest each interval, as (powers, rows, intervals).

    One value beyond each end is extrapolated.
    """
    beyond = np.array([4.0, -6.0, 4.0, -1.0])
    padded = np.column_stack([values[:, :4] @ beyond, values, values[:, :-5:-1] @ beyond])
    before, left, right, after = (padded[:, at : at + values.shape[1] - 1] for at in range(4))
    square = (before + right) / 2 - left
    cube = (after - before) / 6 - (right - left) / 2
    return np.array([left, right - left - square - cube, square, cube])
