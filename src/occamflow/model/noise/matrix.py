"""A matrix that a study names, for use in the covariance of a multinormal."""

from functools import cached_property

import numpy as np

from occamflow.arrays import Array
from occamflow.errors import StudyError
from occamflow.model.noise.factors import Basis


class KnownMatrix:
    """A symmetric matrix from a file. Only the sum in which it stands need be positive definite."""

    def __init__(self, matrix: Array) -> None:
        # Scaled by the diagonal, so that rounding in a printed table is judged fairly.
        scale = np.sqrt(np.abs(np.diagonal(matrix)))
        if np.any(np.abs(matrix - matrix.T) > 1e-5 * np.outer(scale, scale)):
            raise StudyError("a covariance must be symmetric, and this matrix is not.")
        self.matrix = (matrix + matrix.T) / 2

    @cached_property
    def basis(self) -> Basis:
        """The basis that whitens it. Raises LinAlgError unless the matrix is positive definite."""
        return Basis.of_one(self.matrix)
