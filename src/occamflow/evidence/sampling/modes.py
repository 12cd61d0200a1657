"""Local maxima of the posterior, each with its shape and a rough mass."""

from dataclasses import dataclass

import numpy as np

from occamflow.arrays import Array, log_sum_exp
from occamflow.evidence.climb import Summits
from occamflow.evidence.labels import Labels
from occamflow.evidence.sampling.mixture import Mixture
from occamflow.evidence.target import Target

_SAME_MODE = 4.0  # squared distance in sds


@dataclass(frozen=True)
class Modes:
    """The weights of `shapes` count the climbs that ended at each mode."""

    shapes: Mixture
    heights: Array
    is_scanned: Array

    @classmethod
    def measure(cls, target: Target, summits: Summits) -> "Modes":
        """Fisher's information gives the axes; trial steps along them give the widths.

        The information alone would miss steps, walls and the bending of a ridge.
        """
        scales = 1 / np.sqrt(np.einsum("pii->pi", summits.precisions))[..., None]
        correlations = summits.precisions * scales * scales.mT + 1e-13 * np.eye(target.dimensions)
        axes = scales * np.linalg.inv(np.linalg.cholesky(correlations)).mT
        directions = np.stack([axes.mT, -axes.mT])  # (side, summit, axis, dimension)
        extents = np.zeros(directions.shape[:-1])
        is_open = np.ones(extents.shape, dtype=bool)
        reach = 2.0
        while is_open.any() and reach > 1e-13:
            summit = is_open.nonzero()[1]
            points = summits.scores[summit] + reach * directions[is_open]
            drops = summits.heights[summit] - target.log_posterior(points)
            found = reach * np.sqrt(2 / np.maximum(drops, 0.9 if reach == 2 else 0.5))
            extents[is_open] = np.where(drops < 6, found, 0)
            is_open &= (extents == 0) & (reach > extents[::-1] / 4)
            reach /= 3.5
        widths = np.maximum(extents.sum(0), 1e-13) / 4
        shapes = Mixture(np.ones(len(axes)), summits.scores, axes * widths[:, None])
        return cls(shapes, summits.heights, np.zeros(len(axes), dtype=bool))

    @property
    def log_masses(self) -> Array:
        return self.heights + self.shapes.log_volumes

    @property
    def log_total(self) -> float:
        return float(log_sum_exp(self.log_masses))

    @property
    def separations(self) -> Array:
        """The squared distance from each mode to the next, in the sds of the wider of the two."""
        squares = self.shapes.square_distances(self.shapes.centres)
        np.fill_diagonal(squares, np.inf)
        return np.minimum(squares, squares.T).min(0)

    def select(self, index: Array) -> "Modes":
        return Modes(self.shapes.select(index), self.heights[index], self.is_scanned[index])

    def labels(self, blank: Labels) -> Labels:
        best = self.log_masses.argmax()
        scale = np.linalg.norm(self.shapes.roots[best], axis=1)
        return blank.around(self.shapes.centres[best], scale)

    def distances(self, points: Array, blank: Labels) -> Array:
        """The squared distance, in sds, from each point to the nearest mode."""
        labels = self.labels(blank)
        return self.shapes.relabelled(labels).square_distances(labels.fold(points)).min(0)

    def joined(self, other: "Modes") -> "Modes":
        pairs = zip(self._parts(), other._parts(), strict=True)
        hits, centres, roots, heights, is_scanned = map(np.concatenate, pairs)
        return Modes(Mixture(hits, centres, roots), heights, is_scanned)

    def distinct(self, blank: Labels) -> "Modes":
        """Each mode once, in one ordering of any exchangeable terms, the most massive first."""
        modes = self.select(np.argsort(-self.heights, kind="stable"))
        shapes = modes.shapes.relabelled(modes.labels(blank))
        is_near = shapes.square_distances(shapes.centres) < _SAME_MODE
        owner = np.full(len(shapes), -1)
        for index, near in enumerate(is_near):
            if owner[index] < 0:
                owner[near & (owner < 0)] = owner[index] = index
        hits = np.bincount(owner, shapes.weights, len(owner))
        is_scanned = np.bincount(owner, modes.is_scanned, len(owner)) > 0
        merged = Modes(Mixture(hits, shapes.centres, shapes.roots), modes.heights, is_scanned)
        kept = np.unique(owner)
        return merged.select(kept[np.argsort(-merged.log_masses[kept], kind="stable")])

    def _parts(self) -> tuple[Array, ...]:
        shapes = self.shapes
        return shapes.weights, shapes.centres, shapes.roots, self.heights, self.is_scanned
