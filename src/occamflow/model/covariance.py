"""The known covariance of a multinormal."""

import numpy as np

from occamflow.arrays import Array
from occamflow.errors import StudyError


class Covariance:
    """A symmetric, positive definite matrix, factorised once."""

    def __init__(self, matrix: Array) -> None:
        # Scaled by the diagonal, so that rounding in a printed table is judged fairly.
        scale = np.sqrt(np.abs(np.diagonal(matrix)))
        if np.any(np.abs(matrix - matrix.T) > 1e-5 * np.outer(scale, scale)):
            raise StudyError("a covariance must be symmetric, and this matrix is not.")
        self.matrix = (matrix + matrix.T) / 2
        try:
            self.root = np.linalg.cholesky(self.matrix)
        except np.linalg.LinAlgError:
            raise StudyError("a covariance must be positive definite, and this is not.") from None
        self._inverse_root = np.linalg.inv(self.root)
        self.log_root_determinant = float(np.log(np.diagonal(self.root)).sum())

    def whiten(self, columns: Array) -> Array:
        """Decorrelate along the last axis."""
        flat = columns.reshape(int(np.prod(columns.shape[:-1])), len(self.root))
        return (flat @ self._inverse_root.T).reshape(columns.shape)
