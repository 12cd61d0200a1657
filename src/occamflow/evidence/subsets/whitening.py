"""Coordinates in which every subset's posterior is close to a standard normal.

One quadratic expansion of ln L gives Laplace's approximation for any subset, with no further
pass over the rows. A chain that keeps its place in these coordinates while it adds or drops a
term thereby refits all the other coefficients. The approximation only guides the chains: the
likelihood that they see is exact.
"""

import numpy as np

from occamflow.arrays import Array, by_count


class Whitening:
    """The map from deviates to axes with a standard normal prior, the last being coefficients.

    `widths` gives the number of coefficients in each term, and `absent` the place on every axis at
    which its coefficient is zero. `gradient` and `curvature` are those of ln L at `centre`.
    """

    def __init__(
        self, centre: Array, gradient: Array, curvature: Array, widths: Array, absent: Array
    ) -> None:
        self._widths, self._absent = widths, absent
        self.always = len(centre) - int(widths.sum())
        self._pull = gradient + curvature @ (centre - absent) - absent
        # Rounding in a large curvature must not outweigh the prior, as between duplicate terms.
        self._precision = curvature + np.diag(1 + 1e-12 * np.diagonal(curvature))

    def active(self, subsets: Array) -> Array:
        """Return a mask of the axes that each subset has."""
        always = np.ones((len(subsets), self.always), dtype=bool)
        return np.hstack([always, subsets.repeat(self._widths, axis=1)])

    def __call__(self, subsets: Array, deviates: Array) -> tuple[Array, Array]:
        """Return the points, and ln of (their prior * Jacobian / the deviates' normal density)."""
        points = np.tile(self._absent, (len(subsets), 1))
        log_factors = np.empty(len(subsets))
        for members, columns in by_count(self.active(subsets)):
            # Reversed, so that the other parameters depend on their own deviates alone.
            axes = columns[:, ::-1]
            standard = deviates[members[:, None], axes]
            precisions = self._precision[axes[:, :, None], axes[:, None]]
            roots = np.linalg.cholesky(precisions)
            pulls = self._pull[axes] + np.matvec(roots, standard)
            placed = self._absent[axes] + np.linalg.solve(precisions, pulls[..., None])[..., 0]
            points[members[:, None], axes] = placed
            log_factors[members] = 0.5 * (standard**2 - placed**2).sum(1)
            log_factors[members] -= np.log(np.einsum("sii->si", roots)).sum(1)
        return points, log_factors

    def of_other_axes(self, points: Array) -> Array:
        """Return the deviates of points on the axes that every subset has, with all terms in."""
        always = self.always
        units = np.eye(always + 1, len(self._absent), k=-1)
        images = self(np.ones((always + 1, len(self._widths)), dtype=bool), units)[0][:, :always]
        return np.linalg.solve((images[1:] - images[0]).T, (points - images[0]).T).T

    def work(self, subsets: Array) -> float:
        """Return the work of a call on these subsets."""
        return float(np.sum(1000 + 30 * (self.always + subsets @ self._widths) ** 2))
