"""Split the data into the part that the basis functions can describe and the part they cannot.

The directions are rotated so that the prior on the basis coefficients is independent along them.
Every integral over those coefficients is then a product of one-dimensional Gaussian integrals.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from occamflow.arrays import Array
from occamflow.evidence.likelihood.design import ReducedDesign
from occamflow.model.basis import Block
from occamflow.model.defaults import Level


@dataclass(frozen=True)
class Projection:
    """The design's other columns (linear parameters, then y), along and outside the basis.

    The last axis runs over points, or has length one where they all agree. In the methods, `signal`
    is the prior variance over the noise variance, of shape (directions or 1, points), and `weights`
    (columns, points) combine the columns into one.
    """

    outside: Array  # (columns, directions, points), orthogonal to all basis functions
    inside: Array  # the same along the directions under the maximum-entropy prior
    gains: Array  # the relative prior variance of those directions
    level_variance: Array  # the prior variance along the mean level, if it has its own prior
    log_noise: Array
    directions: Any  # how many; an array where the points are models of different size
    # Needed only for the coefficients.
    along_basis: Array | None = None  # like `inside`, with the level's direction first
    to_directions: Array | None = None  # (points, directions, coefficients)
    origin: float = 0.0  # taken off y, to be added to the constant's coefficient

    def at(self, index: Array) -> "Projection":
        """Select some points, keeping only what the evidence needs."""
        parts = (self.outside, self.inside, self.gains, self.level_variance, self.log_noise)
        outside, inside, gains, level_variance, log_noise = (
            part if part.shape[-1] == 1 else part.take(index, axis=-1) for part in parts
        )
        return Projection(outside, inside, gains, level_variance, log_noise, self.directions)

    def log_occam_penalty(self, signal: Array) -> Array:
        """Return half the sum of ln(1 + g) over the directions."""
        return 0.5 * self.directions * np.log1p(signal).mean(0)

    def misfit(self, signal: Array) -> Array:
        """Return the least sum of squares over the basis coefficients, their prior's included."""
        return self.outside[-1, -1] ** 2 + (self.inside[-1] ** 2 / (1 + signal)).sum(0)

    def rows(self, signal: Array) -> Array:
        """Return rows of unit weight that stand for the data once the basis is integrated out."""
        if not self.directions:
            return self.outside
        inside = self.inside / np.sqrt(1 + signal)
        outside = np.broadcast_to(self.outside, (*self.outside.shape[:2], inside.shape[-1]))
        return np.concatenate([outside, inside], axis=1)

    def squares_outside(self, weights: Array) -> Array:
        """Return the sum of squares of the combined column, outside the span of the basis."""
        return (np.einsum("crp,cp->rp", self.outside, weights) ** 2).sum(0)

    def basis_data(self, weights: Array) -> Array:
        """Return the combined column along the basis, as (directions, points)."""
        assert self.along_basis is not None
        return np.einsum("crp,cp->rp", self.along_basis, weights)

    def basis_posterior(self, weights: Array, noise: Array, signal: Array) -> tuple[Array, Array]:
        """Return the posterior mean and sd along each direction. The directions are independent."""
        mean = self.basis_data(weights)
        share = np.empty_like(mean)
        first = len(mean) - self.directions
        share[first:] = 1 / (1 + 1 / signal)
        share[:first] = 1 / (1 + noise**2 / self.level_variance)
        # The level's prior is centred on the data, so it is not pulled.
        mean[first:] *= share[first:]
        return mean, noise * np.sqrt(share)

    def coefficients(self, along_directions: Array) -> Array:
        """Turn (directions, points) into coefficients (points, functions), without `origin`."""
        assert self.to_directions is not None
        matrices = self.to_directions + 1e-300 * np.eye(len(along_directions))
        if len(matrices) == 1:
            return np.linalg.solve(matrices[0], along_directions).T
        return np.linalg.solve(matrices, along_directions.T[..., None])[..., 0]


def project(reduced: ReducedDesign, block: Block, origin: float, level: Level | None) -> Projection:
    """Project a reduced design on its basis.

    `origin` was subtracted from y, and `level` is the prior of the mean level, if it has its own.
    """
    triangles, size = reduced.triangles, block.size
    basis, along = triangles[:, :size, :size], triangles[:, :size, size:]
    if block.has_constant and not block.has_level:
        # Gull's prior (`range=`) is centred on zero, so it must see y as it was given.
        along = along.copy()
        along[:, 0, -1] += origin * basis[:, 0, 0]
        origin = 0.0
    gains, is_kept = np.ones((1, 1)), reduced.is_kept
    if is_kept is not None:
        gains = is_kept[:, int(block.has_level) :].T * 1.0
    if reduced.plain is not None:
        # Gull's prior ignores the error bars, so it is not isotropic after whitening.
        plain = reduced.plain + 1e-300 * np.eye(size)
        stretch = np.nan_to_num(basis @ np.linalg.inv(plain), posinf=0, neginf=0)
        stretch *= 1 if is_kept is None else is_kept[:, None]
        rotation, singular, _ = np.linalg.svd(stretch)
        basis, along = rotation.mT @ basis, rotation.mT @ along
        gains = singular.T**2
    if is_kept is not None and block.range:
        gains = gains * (size / np.maximum(is_kept.sum(1), 1))  # the range is shared by fewer
    inside = along[:, int(block.has_level) :].T
    directions = inside.shape[1]
    if len(inside) == 1 and len(gains) == 1:
        inside = np.sqrt((inside**2).sum(1, keepdims=True))  # only its length matters
    return Projection(
        outside=np.ascontiguousarray(triangles[:, size:, size:].T),
        inside=inside,
        gains=gains,
        level_variance=(level.sd * basis[:, 0, 0]) ** 2 if level else np.full(1, np.inf),
        log_noise=reduced.log_noise,
        directions=directions,
        along_basis=along.T,
        to_directions=basis,
        origin=origin,
    )
