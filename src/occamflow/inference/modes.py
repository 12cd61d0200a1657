"""Local maxima of the posterior, each with its shape and a rough mass."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from occamflow.arrays import Array, log_sum_exp
from occamflow.inference import settings
from occamflow.inference.climb import Maxima
from occamflow.inference.mixture import Mixture
from occamflow.inference.ordering import Ordering
from occamflow.inference.problem import Problem


@dataclass(frozen=True)
class Modes:
    """Modes in one ordering of any exchangeable terms. After `distinct`, the heaviest is first."""

    centres: Array
    roots: Array  # of their covariances
    heights: Array  # of the log posterior
    is_bent: Array  # whether each ends well short of where its curvature says, as a bent ridge does
    is_visited: Array  # whether the search has set out again from each

    @classmethod
    def at_maxima(cls, problem: Problem, maxima: Maxima) -> "Modes":
        """Return a mode for each maximum, with axes from its curvature and widths from trial steps.

        The curvature alone would miss steps, walls and the bending of a ridge. The result may hold
        a mode several times, until it is made `distinct`.
        """
        scales = 1 / np.sqrt(np.einsum("pii->pi", maxima.precisions))[..., None]
        values, vectors = np.linalg.eigh(maxima.precisions * scales * scales.mT)
        axes = scales * vectors / np.sqrt(np.maximum(values, 1e-15))[:, None]
        directions = np.stack([axes.mT, -axes.mT])  # (side, maximum, axis, dimension)
        extents = np.zeros(directions.shape[:-1])  # where the posterior has fallen as at 2 sd
        is_open = np.ones(extents.shape, dtype=bool)
        reach = 2.0
        while is_open.any() and reach > 1e-13:
            maximum = is_open.nonzero()[1]
            points = maxima.points[maximum] + reach * directions[is_open]
            drops = maxima.heights[maximum] - problem.log_posterior(points)
            estimates = reach * np.sqrt(2 / np.maximum(drops, 0.9 if reach == 2 else 0.5))
            extents[is_open] = np.where(drops < 6, estimates, 0)
            is_open &= (extents == 0) & (reach > extents[::-1] / 4)
            reach /= 3.5
        widths = np.maximum(extents.sum(0), 1e-13) / 4
        is_bent = widths.min(1) < settings.BENT
        is_visited = np.zeros(len(axes), dtype=bool)
        return cls(maxima.points, axes * widths[:, None], maxima.heights, is_bent, is_visited)

    def __len__(self) -> int:
        return len(self.heights)

    @cached_property
    def shapes(self) -> Mixture:
        """A Gaussian on each mode, all with the same weight."""
        return Mixture(np.ones(len(self)), self.centres, self.roots)

    @cached_property
    def log_masses(self) -> Array:
        """The Laplace approximation to the log of each mode's integral."""
        return self.heights + self.shapes.log_volumes

    @cached_property
    def shares(self) -> Array:
        """Each mode's rough share of the posterior."""
        return np.exp(self.log_masses - log_sum_exp(self.log_masses))

    @cached_property
    def matter(self) -> Array:
        """Which modes matter: all but the lightest, which together would hardly change ln Z."""
        order = np.argsort(self.shares)
        with_all_lighter = np.empty(len(self))
        with_all_lighter[order] = self.shares[order].cumsum()
        return with_all_lighter > np.exp(-settings.MATTERS)

    def select(self, index: Array) -> "Modes":
        return Modes(*(part[index] for part in self._parts))

    def joined(self, other: "Modes") -> "Modes":
        return Modes(*map(np.concatenate, zip(self._parts, other._parts, strict=True)))

    def ordering(self, problem: Problem) -> Ordering:
        """Return the ordering of exchangeable terms in which the heaviest mode stands."""
        groups = [
            group
            for group in problem.symmetries
            if len(group) <= settings.MOST_ORDERED or self.lie_apart(group)
        ]
        best = self.log_masses.argmax()
        return Ordering(groups, self.centres[best], np.linalg.norm(self.roots[best], axis=1))

    def lie_apart(self, group: Array) -> bool:
        """Return whether some of these exchangeable terms lie apart, in a mode that matters."""
        centres = self.centres[self.matter][:, group]
        sds = np.linalg.norm(self.roots[self.matter], axis=2)[:, group]
        return bool(np.any((centres - 3 * sds).max(1) > (centres + 3 * sds).min(1)))

    def square_distances(self, problem: Problem, points: Array) -> Array:
        """Return squared Mahalanobis distances, as (modes, points), in the modes' ordering."""
        return self.shapes.square_distances(self.ordering(problem).fold(points))

    def distinct(self, problem: Problem) -> "Modes":
        """Merge duplicates into the highest of them, and keep the heaviest `MOST_MODES`."""
        modes = self.select(np.argsort(-self.heights, kind="stable"))
        shapes = modes.shapes.reordered(modes.ordering(problem))
        is_near = shapes.square_distances(shapes.centres) < settings.SAME_MODE
        # A broad mode does not swallow a narrow one that stands on its flank.
        is_near &= shapes.log_volumes[:, None] < shapes.log_volumes + 2 * problem.dimensions
        owner = np.full(len(shapes), -1)
        for index, near in enumerate(is_near):
            if owner[index] < 0:
                owner[near & (owner < 0)] = owner[index] = index
        is_visited = np.bincount(owner, modes.is_visited, len(owner)) > 0
        merged = Modes(shapes.centres, shapes.roots, modes.heights, modes.is_bent, is_visited)
        kept = np.unique(owner)
        kept = kept[np.argsort(-merged.log_masses[kept], kind="stable")]
        return merged.select(kept[: settings.MOST_MODES])

    @property
    def _parts(self) -> tuple[Array, ...]:
        return self.centres, self.roots, self.heights, self.is_bent, self.is_visited
