"""Covariances at some points of the parameters, factorised so that they can be applied."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import scipy  # which imports `linalg` only when that is used

from occamflow.arrays import Array

EPSILON = float(np.finfo(float).eps)


class CovarianceRoot(ABC):
    """A square root of the covariance at each point, such as its Cholesky factor.

    The methods take and give arrays of shape (..., points, rows), in which one point stands for
    all. At a point where the covariance is not positive definite, the results are NaN.
    """

    # (points, rows): the sds of the uncorrelated parts into which the root splits the noise.
    scales: Array

    @abstractmethod
    def whiten(self, columns: Array) -> Array:
        """Transform columns so that noise of this covariance is independent and standard normal."""

    @abstractmethod
    def colour(self, scores: Array) -> Array:
        """Turn standard normal scores into noise of this covariance, which inverts `whiten`."""

    def standardise(self, residuals: Array) -> Array:
        """Whiten residuals in such a way that each result still belongs to its row."""
        return self.whiten(residuals)

    @abstractmethod
    def solve(self, columns: Array) -> Array:
        """Multiply the columns by the inverse of the covariance."""

    @cached_property
    def log_root_determinant(self) -> Array:
        """Half the logarithm of the covariance's determinant, with shape (points,)."""
        return np.log(self.scales).sum(-1)


@dataclass(frozen=True, eq=False)
class Basis:
    """Combinations of the rows, in which the noise is uncorrelated at every point."""

    forward: Array  # from the rows to the combinations, as a factor on the right
    backward: Array  # its inverse
    scales: Array  # whose product is the determinant of `backward`
    rotation: Array | None = None  # back to combinations that each lie close to one row

    @classmethod
    def of_one(cls, matrix: Array) -> "Basis":
        """Return the basis in which a matrix is the identity, or raise LinAlgError if none is."""
        root = np.linalg.cholesky(matrix)
        inverse = scipy.linalg.lapack.dtrtri(root, lower=True)[0] if root.size else root
        return cls(inverse.T, root.T, np.diagonal(root))

    @classmethod
    def of_two(cls, first: Array, second: Array) -> tuple["Basis", Array]:
        """Return the basis in which both matrices are diagonal, and those diagonals.

        Their sum must be positive definite.
        """
        sizes = np.array(
            [np.abs(np.diagonal(matrix)).mean() + 1e-300 for matrix in (first, second)]
        )
        whole = cls.of_one(first / sizes[0] + second / sizes[1])
        shares, rotation = np.linalg.eigh(whole.forward.T @ (first / sizes[0]) @ whole.forward)
        basis = cls(whole.forward @ rotation, rotation.T @ whole.backward, whole.scales, rotation.T)
        both = np.array([shares, 1 - shares])
        both[(both < EPSILON) & (both > -EPSILON * len(shares))] = EPSILON  # zero, but for rounding
        return basis, sizes[:, None] * both


class Diagonalised(CovarianceRoot):
    """A covariance that is diagonal in a basis which all points share."""

    def __init__(self, basis: Basis, variances: Array) -> None:
        self._basis = basis
        self._sds = np.sqrt(np.where(variances > 0, variances, np.nan))
        self.scales = self._sds * basis.scales

    def whiten(self, columns: Array) -> Array:
        return _times(columns, self._basis.forward) * (1 / self._sds)

    def colour(self, scores: Array) -> Array:
        return _times(scores * self._sds, self._basis.backward)

    def standardise(self, residuals: Array) -> Array:
        rotation = self._basis.rotation
        whitened = self.whiten(residuals)
        return whitened if rotation is None else _times(whitened, rotation)

    def solve(self, columns: Array) -> Array:
        return _times(self.whiten(columns) / self._sds, self._basis.forward.T)


class Triangular(CovarianceRoot):
    """The Cholesky factor of each point's matrix, which may fall into independent blocks.

    Blocks of equal size stand together: `blocks` has their rows, each (blocks, size), and
    `matrices` their covariances, each (points, blocks, size, size).
    """

    def __init__(self, blocks: Sequence[Array], matrices: Sequence[Array]) -> None:
        self._blocks, self._roots = blocks, [_cholesky(stack) for stack in matrices]
        self.scales = np.empty((len(matrices[0]), sum(rows.size for rows in blocks)))
        for rows, roots in zip(blocks, self._roots, strict=True):
            self.scales[:, rows] = np.einsum("...ii->...i", roots)

    def whiten(self, columns: Array) -> Array:
        return self._by_block(_substitute, columns)

    def colour(self, scores: Array) -> Array:
        return self._by_block(lambda roots, parts: parts @ roots.mT, scores)

    def solve(self, columns: Array) -> Array:
        return self._by_block(partial(_substitute, transposed=True), self.whiten(columns))

    def _by_block(self, apply: Callable[[Array, Array], Array], columns: Array) -> Array:
        """Call `apply` on each size of block, with its roots and (points,
        blocks, columns, size).
        """
        shape = np.broadcast_shapes(columns.shape, self.scales.shape)
        flat = np.broadcast_to(columns, shape).reshape(-1, *self.scales.shape)
        result = np.empty(flat.shape)
        for rows, roots in zip(self._blocks, self._roots, strict=True):
            parts = flat[..., rows].transpose(1, 2, 0, 3)
            result[..., rows] = apply(roots, parts).transpose(2, 0, 1, 3)
        return result.reshape(shape)


def _times(columns: Array, matrix: Array) -> Array:
    """Return `columns @ matrix`, as one large product and not many small ones."""
    flat = columns.reshape(int(np.prod(columns.shape[:-1])), len(matrix))
    return (flat @ matrix).reshape(columns.shape)


def _cholesky(matrices: Array) -> Array:
    """Return the lower Cholesky factors, with NaN for each matrix that is not positive definite.

    A smooth process with little other noise can fail by rounding alone. Its diagonal is then raised
    by the size of that rounding.
    """
    with suppress(np.linalg.LinAlgError):
        return np.linalg.cholesky(matrices)
    roots, size = np.empty(matrices.shape), matrices.shape[-1]
    for index in np.ndindex(matrices.shape[:-2]):
        root, failure = scipy.linalg.lapack.dpotrf(matrices[index], lower=True)
        if failure:
            raised = matrices[index] * (1 + 4 * EPSILON * size * np.eye(size))
            root, failure = scipy.linalg.lapack.dpotrf(raised, lower=True)
        roots[index] = np.nan if failure else root
    return roots


def _substitute(roots: Array, parts: Array, transposed: bool = False) -> Array:
    """Solve the triangular systems, in a loop over the matrices or over their rows."""
    result, size = np.array(parts, order="C"), roots.shape[-1]
    if roots[..., 0, 0].size < 4 * size or size > 24:
        for index in np.ndindex(roots.shape[:-2]):
            solved, _ = scipy.linalg.lapack.dtrtrs(
                roots[index].T, result[index].T, trans=not transposed
            )
            result[index] = solved.T
        return result
    solved = result[..., ::-1] if transposed else result
    roots = roots.mT[..., ::-1, ::-1] if transposed else roots
    for row in range(size):
        solved[..., row] -= np.einsum("...cr,...r->...c", solved[..., :row], roots[..., row, :row])
        solved[..., row] /= roots[..., row, row, None]
    return result
