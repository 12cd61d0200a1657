"""The factor of one Matérn 1/2 process plus independent noise, which LAPACK can find alone.

Take from each row the share of the one before that the process retains. What is left is
correlated only between neighbours, so its covariance is tridiagonal. The result is that of the
Kalman filter, in half the time.
"""

import numpy as np
from scipy.linalg import lapack

from occamflow.arrays import Array
from occamflow.model.noise.factors import Factor


class Autoregression(Factor):
    """`order` lists the rows in time, and the other arguments follow it.

    `retained` is (points, rows - 1): the correlation of the process from each row to the next.
    `amplitude` is (points, 1), and `variance` is that of each row's own noise.
    """

    def __init__(
        self, order: Array | slice, retained: Array, amplitude: Array, variance: Array
    ) -> None:
        self._order, self._retained = order, retained
        self._places = order if isinstance(order, slice) else np.argsort(order)
        shape = (len(retained), retained.shape[1] + 1)
        variance = np.broadcast_to(variance, shape)
        diagonal = amplitude**2 + variance
        diagonal[:, 1:] += retained * retained * (variance[:, :-1] - amplitude**2)
        # The unit lower root in LAPACK's banded form, as its transpose, whose solver is quicker.
        self._bands = np.zeros((*shape, 2))
        for own, beside, bands in zip(diagonal, -retained * variance[:, :-1], self._bands, strict=True):
            own[:], bands[1:, 0], failure = lapack.dpttrf(own, beside)
            if failure:
                own[:] = np.nan
        self._scales = np.sqrt(diagonal)
        self.scales = self._scales[:, self._places]

    def whiten(self, columns: Array) -> Array:
        ordered = columns[..., self._order]
        new = np.empty(np.broadcast_shapes(ordered.shape, self._scales.shape))
        new[..., 0] = ordered[..., 0]
        np.subtract(ordered[..., 1:], self._retained * ordered[..., :-1], out=new[..., 1:])
        return (_substitute(self._bands, new) * (1 / self._scales))[..., self._places]

    def colour(self, scores: Array) -> Array:
        new = scores[..., self._order] * self._scales
        new[..., 1:] += self._bands[:, 1:, 0] * new[..., :-1]
        bands = np.zeros(self._bands.shape)
        bands[:, 1:, 0] = -self._retained
        return _substitute(bands, new)[..., self._places]

    def solve(self, columns: Array) -> Array:
        weighted = self.whiten(columns)[..., self._order] / self._scales
        solved = _substitute(self._bands, weighted, transposed=True)
        solved[..., :-1] -= self._retained * solved[..., 1:]
        return solved[..., self._places]


def _substitute(bands: Array, columns: Array, transposed: bool = False) -> Array:
    """Solve each point's unit lower bidiagonal system. It may overwrite the columns."""
    flat = columns.reshape(-1, *bands.shape[:2])
    for point, own in enumerate(bands):
        mode = "N" if transposed else "T"
        flat[:, point] = lapack.dtbtrs(own.T, flat[:, point].T, "U", mode, "U")[0].T
    return flat.reshape(columns.shape)
