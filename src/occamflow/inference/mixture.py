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
_LEAST_POINTS = 0.05  # a component with a smaller share of those that it is fitted to is dropped


@dataclass(frozen=True)
class Mixture:
    weights: Array
    centres: Array
    roots: Array  # of the covariances, root @ root.T
    tail_share: float = settings.TAIL_SHARE

    @classmethod
    def prior(cls, dimensions: int) -> "Mixture":
        return cls(np.ones(1), np.zeros((1, dimensions)), np.eye(dimensions)[None])

    @classmethod
    def blend(cls, *parts: tuple[float, "Mixture"]) -> "Mixture":
        """One mixture of several, each in proportion to the number beside it."""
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
        """Of one draw and its density, as `Problem.cost`."""
        dimensions = self.centres.shape[1]
        return 40 * dimensions + len(self) * (5 + dimensions * (1 + dimensions / 16))

    def select(self, index: Array) -> "Mixture":
        return Mixture(self.weights[index], self.centres[index], self.roots[index])

    def reordered(self, ordering: Ordering) -> "Mixture":
        """With each component in its likeliest ordering of any symmetric terms."""
        return self.permuted(ordering.permutations(self.centres)) if ordering.groups else self

    def permuted(self, orders: Array) -> "Mixture":
        """With the axes of each component in an order of its own."""
        centres = np.take_along_axis(self.centres, orders, 1)
        return Mixture(self.weights, centres, np.take_along_axis(self.roots, orders[..., None], 1))

    @cached_property
    def inverse_roots(self) -> Array:
        return np.linalg.inv(self.roots)

    @cached_property
    def log_volumes(self) -> Array:
        return np.linalg.slogdet(self.roots)[1] + self.centres.shape[1] * LOG_ROOT_TWO_PI

    def from_uniform(self, uniform: Array, random: Random) -> Array:
        """Draws from points of the unit cube, whose first axis picks component and tail."""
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
        """At each point, for a mixture whose weights add up to one."""
        dimensions = points.shape[1]
        power = (_TAIL_FREEDOM + dimensions) / 2
        spread = _TAIL_FREEDOM * _TAIL_SCALE**2
        log_core = (np.log(self.weights * (1 - self.tail_share)) - self.log_volumes)[:, None]
        log_tail = log_core + np.log(self.tail_share / (1 - self.tail_share))
        log_tail += special.gammaln(power) - special.gammaln(_TAIL_FREEDOM / 2)
        log_tail -= dimensions / 2 * np.log(spread / 2)
        parts = []
        for some in self._blocks(points):
            squares = self.square_distances(points[some])
            tail = log_tail - power * np.log1p(squares / spread)
            top = tail.max(0)
            both = quick_exp(tail - top) + quick_exp(log_core - 0.5 * squares - top)
            parts.append(top + np.log(both.sum(0)))
        return np.concatenate(parts)

    def square_distances(self, points: Array) -> Array:
        """Mahalanobis distances, squared: (components, points)."""
        white = self._whiten(points)
        return np.einsum("kdp,kdp->kp", white, white)

    def nearest(self, points: Array) -> Array:
        """The component most likely to have made each point."""
        blocks = self._blocks(points)
        return np.concatenate(
            [self._log_cores(self._whiten(points[some])).argmax(1) for some in blocks]
        )

    def refitted(self, points: Array, weights: Array, rounds: int) -> "Mixture":
        """Expectation-maximisation on weighted points."""
        weights = weights * weights.sum() / (weights @ weights)  # in effective points
        mixture = self
        for _ in range(rounds):
            mixture = mixture._maximised(points, weights)
        return mixture

    def grown(self, points: Array, need: Array, count: int, random: Random) -> "Mixture":
        """With new components on points chosen by need, each a smaller copy of its nearest."""
        seeds = points[np.unique(resample(need, count, random))]
        roots = 0.7 * self.roots[self.nearest(seeds)]
        new = Mixture(np.ones(len(seeds)), seeds, roots)
        return Mixture.blend((len(self), self), (len(new), new))

    def _blocks(self, points: Array) -> list[slice]:
        return list(slices(len(points), max(2**16 // self.centres.size, 128)))

    @cached_property
    def _whitening(self) -> Array:
        shifts = -self.inverse_roots @ self.centres[..., None]
        return np.concatenate([self.inverse_roots, shifts], axis=2).reshape(self.centres.size, -1)

    def _whiten(self, points: Array) -> Array:
        """(components, dimensions, points)"""
        padded = np.ones((points.shape[1] + 1, len(points)))
        padded[:-1] = points.T
        return (self._whitening @ padded).reshape(*self.centres.shape, len(points))

    def _log_cores(self, white: Array) -> Array:
        squares = np.einsum("kdp,kdp->kp", white, white)
        return ((np.log(self.weights) - self.log_volumes)[:, None] - 0.5 * squares).T

    def _maximised(self, points: Array, weights: Array) -> "Mixture":
        """After one round of expectation-maximisation."""
        # Moments are taken in each component's own frame, which keeps the digits of thin ones.
        size, dimensions = self.centres.shape
        counts, sums = np.zeros(size), np.zeros((size, dimensions))
        products = np.zeros((size, dimensions, dimensions))
        for some in self._blocks(points):
            white = self._whiten(points[some])
            shares = normalised(self._log_cores(white)).T * weights[some]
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
    """Sample covariances, drawn towards the identity as far as noise could explain their departure.

    That is Ledoit and Wolf's rule. The identity also counts as a few points in any case, so that a
    small cluster cannot collapse.
    """
    identity = np.eye(covariances.shape[1])
    noise = np.einsum("kii->k", covariances) ** 2 + np.square(covariances).sum((1, 2))
    departure = np.square(covariances - identity).sum((1, 2)) + 1e-300
    memory = 2 + len(identity) + len(identity) ** 2 / 8
    pull = np.clip(noise / (counts * departure), memory / (counts + memory), 1)[:, None, None]
    return (1 - pull) * covariances + pull * identity
