"""Least squares on subsets of some columns: the rank of each, and what it leaves unexplained."""

from functools import cached_property

import numpy as np
import scipy  # which imports `linalg` only when that is used

from occamflow.arrays import Array, by_count

# Cholesky's method squares the condition number. It serves a subset only if this share of the
# square of each column, and of y, is new. The ridge lets it finish on the others.
_SAFE_SHARE, _RIDGE = 1e-5, 1e-13


class SubsetLeastSquares:
    """Terms of one or more columns each, and y, as the triangle of their QR factorisation.

    `widths` gives the number of columns in each term. A column depends on others if it adds
    less than its entry in `least` to them, and then it does not count.
    """

    def __init__(self, triangle: Array, widths: Array, least: Array) -> None:
        lengths = np.linalg.norm(triangle[:, :-1], axis=0)
        scales = np.where(lengths > least, 1 / np.maximum(lengths, least), 0.0)
        self.triangle = triangle * np.append(scales, 1.0)
        self.least = np.where(scales > 0, least * scales, 1.0)
        self.widths = widths
        self.total = float(triangle[:, -1] @ triangle[:, -1])
        # With fewer rows than columns, the triangle ends in rows of zeros.
        self._rows = int(np.flatnonzero(triangle.any(1)).max(initial=0)) + 1
        self._least_pivots = np.append(
            np.maximum(self.least, np.sqrt(_SAFE_SHARE)), _SAFE_SHARE**0.5
        )

    def fit(self, subsets: Array) -> tuple[Array, Array]:
        """Return the rank of each subset, and its residual sum of squares."""
        chosen = subsets.repeat(self.widths, axis=1)
        rank, residual = np.empty(len(chosen), dtype=int), np.empty(len(chosen))
        for members, columns in by_count(chosen):
            rank[members], residual[members] = self._fit(columns)
        return rank, residual

    def work(self, subsets: Array) -> float:
        """Return the work of `fit` on these subsets."""
        counts = np.minimum(subsets @ self.widths, self._rows)
        return float(np.sum(500 + 12 * counts**2))

    @property
    def products(self) -> Array:
        """The correlations of the columns."""
        return self._products[:-1, :-1]

    @cached_property
    def _products(self) -> Array:
        unit = self.triangle.copy()
        unit[:, -1] /= np.sqrt(self.total) or 1.0
        return unit.T @ unit + _RIDGE * len(unit) * np.eye(len(unit))

    def _fit(self, columns: Array) -> tuple[Array, Array]:
        """Fit subsets of equally many columns by Cholesky's method, given their indices."""
        rank = min(columns.shape[1], self._rows)
        with_y = np.column_stack([columns[:, :rank], np.full(len(columns), len(self.least))])
        products = self._products[with_y[:, :, None], with_y[:, None]]
        pivots = np.einsum("sii->si", np.linalg.cholesky(products))
        is_safe = pivots > self._least_pivots[with_y]
        ranks, residuals = np.full(len(columns), rank), self.total * pivots[:, -1] ** 2
        if rank == self._rows:  # so many independent columns fit anything
            is_safe[:, -1], residuals[:] = True, 0.0
        for place in np.flatnonzero(~is_safe.all(1)):
            ranks[place], residuals[place] = self._fit_with_pivoting(columns[place])
        return ranks, residuals

    def _fit_with_pivoting(self, columns: Array) -> tuple[int, float]:
        """Fit one ill-conditioned subset by QR with column pivoting, which reveals its rank."""
        if not len(columns):
            return 0, self.total
        rows = self.triangle[: self._rows]
        factors, _, scales, *_ = scipy.linalg.lapack.dgeqp3(rows[:, columns] / self.least[columns])
        rank = int(np.count_nonzero(np.abs(factors.diagonal()) > 1))
        rotated = scipy.linalg.lapack.dormqr(
            "L", "T", factors[:, : len(scales)], scales, rows[:, -1:], 1
        )[0]
        return rank, float(np.sum(rotated[rank:] ** 2))
