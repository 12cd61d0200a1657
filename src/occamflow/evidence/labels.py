"""One ordering for each set of exchangeable terms, so that K! mirror images count as one."""

import math
from dataclasses import dataclass, replace

import numpy as np

from occamflow.arrays import Array
from occamflow.evidence.target import Target


@dataclass(frozen=True)
class Labels:
    """Each slot, the sharpest first, takes the copy nearest to it.

    Unlike sorting, this leaves well-determined terms in place while a spare one roams.
    """

    groups: tuple[Array, ...]  # each (copies, parameters), as indices of dimensions
    centre: Array
    scale: Array

    @classmethod
    def of(cls, target: Target) -> "Labels":
        place = {name: index for index, name in enumerate(target.names)}
        groups = [
            np.array([[place[name] for name in copy if name in place] for copy in copies])
            for copies in target.model.exchangeable
            if len({tuple(name in place for name in copy) for copy in copies}) == 1
        ]
        ones = np.ones(target.dimensions)
        return cls(tuple(group for group in groups if group.size), 0 * ones, ones)

    @property
    def log_orderings(self) -> float:
        return sum(math.lgamma(len(group) + 1) for group in self.groups)

    def around(self, centre: Array, scale: Array) -> "Labels":
        return replace(self, centre=centre, scale=scale + 1e-300)

    def fitted_to(self, points: Array) -> "Labels":
        labels = self
        for _ in range(3 if self.groups else 0):
            points = labels.fold(points)
            labels = labels.around(points.mean(0), points.std(0))
        return labels

    def permutations(self, points: Array) -> Array:
        """For each point, the order of its dimensions that puts it in the chosen ordering."""
        order = np.tile(np.arange(points.shape[1]), (len(points), 1))
        every_point = np.arange(len(points))
        for group in self.groups:
            copies = points[:, group]
            is_taken = np.zeros(copies.shape[:2], dtype=bool)
            for slot in group[np.log(self.scale[group]).sum(1).argsort()]:
                offsets = np.minimum(np.abs(copies - self.centre[slot]) / self.scale[slot], 1e100)
                distances = np.einsum("pcm,pcm->pc", offsets, offsets)
                distances[is_taken] = np.inf
                nearest = distances.argmin(1)
                is_taken[every_point, nearest] = True
                order[:, slot] = group[nearest]
        return order

    def fold(self, points: Array) -> Array:
        return np.take_along_axis(points, self.permutations(points), 1) if self.groups else points

    def is_folded(self, points: Array) -> Array:
        if not self.groups:
            return np.ones(len(points), dtype=bool)
        return (self.permutations(points) == np.arange(points.shape[1])).all(1)

    def tidy(self, draws: Array) -> Array:
        """Posterior draws in one ordering, numbered along what tells the copies apart best."""
        if not self.groups:
            return draws
        draws = self.around(draws[0], draws.std(0)).fitted_to(draws).fold(draws).copy()
        for group in self.groups:
            copies = draws[:, group]
            middles = np.median(copies, axis=0)
            separation = middles.std(0) / np.median(copies.std(0) + 1e-300, axis=0)
            draws[:, group] = copies[:, middles[:, separation.argmax()].argsort()]
        return draws
