"""Lattice rules laid over peaks.

A lattice in the unit cube is shifted at random, and carried to each peak by the quantiles of a
logistic distribution. The shift makes the estimate unbiased, whatever the integrand and however
poorly the peaks fit it. The heavy tails make the integrand fade smoothly towards the faces of the
cube, so that on a smooth one the error falls faster than any power of the number of nodes.
"""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from occamflow.arrays import LOG_ROOT_TWO_PI, Array, Random, log_sum_exp, quick_exp
from occamflow.inference.lattice.korobov import unit_lattice
from occamflow.inference.lattice.peaks import (
    Integrand,
    Peaks,
    at_nodes,
    squares,
    times,
)

_LEAST_SHARE = 1e-3  # of the heaviest peak, since their masses are only rough
# The more nodes lie along an axis, the further out they can afford to reach. These are such counts,
# and the scales in sds that gave the least error on normal and on logistic likelihoods.
_SCALES = (2, 2.5, 3.2, 4, 8), (0.65, 0.8, 1.2, 1.35, 1.7)


class Nodes(NamedTuple):
    """Each array ends in (nodes, cases, groups)."""

    scores: Array  # (dimensions, ...)
    log_integrand: Array  # the likelihood times the prior
    log_weights: Array  # which add up to the integral

    @property
    def log_integrals(self) -> Array:
        return log_sum_exp(self.log_weights, 0)


class Rule:
    """At least `size` nodes on each peak, or on each its own number.

    Where peaks overlap, they share the integrand by their masses.
    """

    def __init__(self, peaks: Peaks, size: int | Sequence[int]) -> None:
        self.peaks, self.dimensions = peaks, len(peaks.centres)
        sizes = [size] * len(peaks.heights) if isinstance(size, int) else size
        self._lattices = [unit_lattice(self.dimensions, own) for own in sizes]

    def nodes(self, integrand: Integrand, random: Random | None) -> Nodes:
        """Without `random`, all cases have the same fixed shifts, so that they differ smoothly."""
        centres, roots, _ = self.peaks
        dimensions, count, cases, groups = centres.shape
        if not dimensions:
            logs = integrand(np.arange(cases), centres[:, 0])[None]
            return Nodes(centres, logs, logs)
        shape = count, dimensions, 1, cases if random else 1, groups
        parts = []
        for place, shift in enumerate(random.random(shape) if random else _fixed_shifts(shape)):
            cube = self._lattices[place][..., None, None] + shift
            cube -= np.floor(cube)
            below, above = np.log(cube + 1e-300), np.log(1 - cube)
            steps = times(roots[:, :, None, place], self._scales[place] * (below - above))
            parts.append(centres[:, None, place] + steps)
        scores = np.concatenate(parts, axis=1)
        logs = at_nodes(integrand, np.arange(cases), scores)
        logs -= 0.5 * squares(scores) + dimensions * LOG_ROOT_TWO_PI
        if count == 1:
            return Nodes(scores, logs, logs - (below + above).sum(0) + self._log_cells)
        shares = self._log_shares.repeat([own.shape[1] for own in self._lattices], axis=0)
        return Nodes(scores, logs, logs + shares - self._log_density(scores, 1))

    def unseen_shares(self, reference: Nodes, heaviest: float = 1.0) -> Array:
        """The share of each integral that rests on rare nodes, each above `heaviest` times it.

        The scatter of a few estimates would not show it. `reference` must cover the integrand.
        """
        # The weight that a node of this rule would have, if it fell on one of those.
        densities = self._log_density(reference.scores, 1), self._log_density(reference.scores, 2)
        weights = (
            reference.log_integrand + densities[1] - 2 * densities[0] - reference.log_integrals
        )
        excess = 1 - heaviest * np.exp(-np.clip(weights, np.log(heaviest), 40))
        return np.nansum(np.exp(reference.log_weights - reference.log_integrals) * excess, axis=0)

    @cached_property
    def _scales(self) -> Array:
        sizes = np.array([own.shape[1] for own in self._lattices])
        return np.interp(sizes ** (1 / self.dimensions), *_SCALES)

    @cached_property
    def _log_shares(self) -> Array:
        masses = np.maximum(self.peaks.log_masses, -1e300)
        return np.maximum(masses - masses.max(0), np.log(_LEAST_SHARE))

    @cached_property
    def _log_cells(self) -> Array:
        """For each peak, the volume that a node stands for, apart from the logistic's slope."""
        cells = self._scales**self.dimensions / [own.shape[1] for own in self._lattices]
        return self.peaks.log_volumes + np.log(cells)[:, None, None]

    def _log_density(self, scores: Array, power: int) -> Array:
        """Of the nodes of all peaks, each counted by this power of its share."""
        top, total = np.array(-1e300), np.zeros(())
        for place, scale in enumerate(self._scales):
            centre, root = self.peaks.centres[:, place], self.peaks.roots[:, :, place]
            steps = scores - centre[:, None]
            logs = power * self._log_shares[place] - self._log_cells[place]
            for axis in reversed(range(self.dimensions)):
                step = steps[axis] / root[axis, axis]
                steps[:axis] -= root[:axis, axis, None] * step
                distance = np.abs(step) / scale
                logs = logs - distance - 2 * np.log(1 + np.exp(-np.minimum(distance, 40)))
            higher = np.maximum(top, logs)
            top, total = higher, total * quick_exp(top - higher) + quick_exp(logs - higher)
        return top + np.log(total)


@lru_cache(maxsize=4)
def _fixed_shifts(shape: tuple[int, ...]) -> Array:
    return np.random.default_rng(0).random(shape)
