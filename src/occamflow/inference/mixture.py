"""Mixtures of heavy-tailed Gaussians: drawing from them, their density, and fitting them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from occamflow.arrays import LOG_ROOT_TWO_PI, Array, Random, normalised, quick_exp, resample, slices
from occamflow.inference import settings
from occamflow.inference.ordering import Ordering

# The tail is a Student-t, so that a posterior wider than was thought still has bounded weights.
_TAIL_FREEDOM = 4
_TAIL_SCALE = 1.25
_LEAST_POINTS = 0.05  # a component that accounts for fewer effective points is dropped


@dataclass(frozen=True)
class Mixture:
    """A mixture of Gaussians, each of which gives `tail_share` of its weight to a Student-t."""

    weights: Array  # (components,)
    centres: Array  # (components, dimensions)
    roots: Array  # (components, dimensions, dimensions). A covariance is root @ root.T
    tail_share: float = settings.TAIL_SHARE

    @classmethod
    def prior(cls, dimensions: int) -> "Mixture":
        """Return the standard normal prior, as a mixture of one component."""
        return cls(np.ones(1), np.zeros((1, dimensions)), np.eye(dimensions)[None])

    @classmethod
    def blend(cls, *parts: tuple[float, "Mixture"]) -> "Mixture":
        """Join mixtures into one, each with a weight in proportion to the number beside it."""
        parts = tuple((share, part) for share, part in parts if share and len(part))
        weights = np.concatenate(
            [share * part.weights / part.weights.sum() for share, part in parts]
        )
        centres = np.concatenate([part.centres for _, part in parts])
        return cls(
            weights / weights.sum(), centres, np.concatenate([part.roots for _, part in parts])
        )

    def __len__(self) -> int:
        return len(self.weights)

    @property
    def cost(self) -> float:
        """The work of one draw and its density."""
        dimensions = self.centres.shape[1]
        return 40 * dimensions + len(self) * (5 + dimensions * (1 + dimensions / 16))

    def select(self, index: Array) -> "Mixture":
        return Mixture(self.weights[index], self.centres[index], self.roots[index])

    def reordered(self, ordering: Ordering) -> "Mixture":
        """Return the mixture with each component in its likeliest ordering of terms."""
        return self.permuted(ordering.permutations(self.centres)) if ordering.groups else self

    def permuted(self, orders: Array) -> "Mixture":
        """Return the mixture with each component's axes permuted by its row of `orders`."""
        centres = np.take_along_axis(self.centres, orders, 1)
        return Mixture(self.weights, centres, np.take_along_axis(self.roots, orders[..., None], 1))

    @cached_property
    def inverse_roots(self) -> Array:
        return np.linalg.inv(self.roots)

    @cached_property
    def log_volumes(self) -> Array:
        """The log of each Gaussian's integral over its highest density."""
        return np.linalg.slogdet(self.roots)[1] + self.centres.shape[1] * LOG_ROOT_TWO_PI

    def from_uniform(self, uniform: Array, random: Random) -> Array:
        """Turn points of a unit cube with one extra axis into draws.

        The first axis picks the component, and whether the draw comes from its Student-t.
        """
        shares = np.outer([1 - self.tail_share, self.tail_share], self.weights).cumsum()
        picked = np.searchsorted(shares, uniform[:, 0] * shares[-1])
        is_tail, component = np.divmod(picked, len(self))
        points = special.ndtri(uniform[:, 1:])
        tail = np.flatnonzero(is_tail)
        stretch = _TAIL_FREEDOM / random.chisquare(_TAIL_FREEDOM, (len(tail), 1))
        points[tail] *= _TAIL_SCALE * np.sqrt(stretch)
        order = np.argsort(component, kind="stable")
        members = np.split(order, np.searchsorted(component[order], np.arange(1, len(self))))
        for rows, centre, root in zip(members, self.centres, self.roots, strict=True):
            points[rows] = centre + points[rows] @ root.T
        return points

    def log_density(self, points: Array) -> Array:
        """Return the log density at each point. The weights must add up to one."""
        dimensions = points.shape[1]
        power = (_TAIL_FREEDOM + dimensions) / 2
        spread = _TAIL_FREEDOM * _TAIL_SCALE**2
        log_core = (np.log(self.weights * (1 - self.tail_share)) - self.log_volumes)[:, None]
        log_tail = log_core + np.log(self.tail_share / (1 - self.tail_share))
        log_tail += special.gammaln(power) - special.gammaln(_TAIL_FREEDOM / 2)
        log_tail -= dimensions / 2 * np.log(spread / 2)
        parts = []
        for block in self._blocks(points):
            squares = self.square_distances(points[block])
            tail = log_tail - power * np.log1p(squares / spread)
            top = tail.max(0)
            both = quick_exp(tail - top) + quick_exp(log_core - 0.5 * squares - top)
            parts.append(top + np.log(both.sum(0)))
        return np.concatenate(parts)

    def square_distances(self, points: Array) -> Array:
        """Return the squared Mahalanobis distances, with shape (components, points)."""
        white = self._whiten(points)
        return np.einsum("kdp,kdp->kp", white, white)

    def nearest(self, points: Array) -> Array:
        """Return the index of the component that is most likely to have made each point."""
        blocks = self._blocks(points)
        return np.concatenate(
            [self._log_cores(self._whiten(points[block])).argmax(1) for block in blocks]
        )

    def refitted(self, points: Array, weights: Array, rounds: int) -> "Mixture":
        """Return the mixture after some rounds of expectation-maximisation on weighted points."""
        weights = weights * weights.sum() / (weights @ weights)  # in effective points
        mixture = self
        for _ in range(rounds):
            mixture = mixture._maximised(points, weights)
        return mixture

    def grown(self, points: Array, need: Array, count: int, random: Random) -> "Mixture":
        """Add up to `count` components, on points that are chosen in proportion to `need`.

        Each is a narrower copy of the component nearest to it.
        """
        seeds = points[np.unique(resample(need, count, random))]
        roots = 0.7 * self.roots[self.nearest(seeds)]
        new = Mixture(np.ones(len(seeds)), seeds, roots)
        return Mixture.blend((len(self), self), (len(new), new))

    def _blocks(self, points: Array) -> list[slice]:
        return list(slices(len(points), max(2**16 // self.centres.size, 128)))

    @cached_property
    def _whitening(self) -> Array:
        """The maps that whiten a point for each component, stacked for one matrix product."""
        shifts = -self.inverse_roots @ self.centres[..., None]
        return np.concatenate([self.inverse_roots, shifts], axis=2).reshape(self.centres.size, -1)

    def _whiten(self, points: Array) -> Array:
        """Return the points in each component's own frame: (components, dimensions, points)."""
        padded = np.ones((points.shape[1] + 1, len(points)))
        padded[:-1] = points.T
        return (self._whitening @ padded).reshape(*self.centres.shape, len(points))

    def _log_cores(self, white: Array) -> Array:
        """Return ln(weight * Gaussian density) of whitened points, as (points, components)."""
        squares = np.einsum("kdp,kdp->kp", white, white)
        return ((np.log(self.weights) - self.log_volumes)[:, None] - 0.5 * squares).T

    def _maximised(self, points: Array, weights: Array) -> "Mixture":
        """Return the mixture after one round of expectation-maximisation."""
        # Moments are taken in each component's own frame, which keeps the digits of thin ones.
        size, dimensions = self.centres.shape
        counts, sums = np.zeros(size), np.zeros((size, dimensions))
        products = np.zeros((size, dimensions, dimensions))
        for block in self._blocks(points):
            white = self._whiten(points[block])
            shares = normalised(self._log_cores(white)).T * weights[block]
            shares[shares < 1e-30] = 0
            weighted = white * shares[:, None]
            counts += shares.sum(1)
            sums += weighted.sum(2)
            products += weighted @ white.mT
        # The old weights and centres count as a few points, so that a component which these draws
        # happen to have missed is not lost at once.
        shares = counts + len(self) * self.weights / self.weights.sum()
        is_kept = shares >= min(_LEAST_POINTS, shares.max())
        shares, counts, roots = shares[is_kept], counts[is_kept, None] + 1, self.roots[is_kept]
        means = sums[is_kept] / counts
        scatter = products[is_kept] - counts[..., None] * means[:, None] * means[..., None]
        scatter += np.eye(dimensions)
        shapes = _shrunk(scatter / counts[..., None], counts[:, 0])
        shapes += 1e-12 * np.abs(products[is_kept] / counts[..., None]) * np.eye(dimensions)
        centres = self.centres[is_kept] + (roots @ means[..., None])[..., 0]
        return Mixture(shares / shares.sum(), centres, roots @ np.linalg.cholesky(shapes))


def _shrunk(covariances: Array, counts: Array) -> Array:
    """Shrink sample covariances towards the identity, as far as noise could explain the difference.

    That is Ledoit and Wolf's rule. The identity also counts as a few points in any case, so that a
    small cluster cannot collapse.
    """
    identity = np.eye(covariances.shape[1])
    noise = np.einsum("kii->k", covariances) ** 2 + np.square(covariances).sum((1, 2))
    departure = np.square(covariances - identity).sum((1, 2)) + 1e-300
    memory = 2 + len(identity) + len(identity) ** 2 / 8
    pull = np.clip(noise / (counts * departure), memory / (counts + memory), 1)[:, None, None]
    return (1 - pull) * covariances + pull * identity
