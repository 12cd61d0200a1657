"""Lattice rules laid over peaks.

A lattice in the unit cube is shifted at random, and carried to each peak by the quantiles of a
logistic distribution. The shift makes the estimate unbiased, whatever the integrand and however
poorly the peaks fit it. The heavy tails make the integrand fade smoothly towards the faces of the
cube, so that on a smooth one the error falls faster than any power of the number of nodes.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from occamflow.arrays import LOG_ROOT_TWO_PI, Array, Random, log_sum_exp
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
    """At least `size` nodes on each peak. Where peaks overlap, they share by their masses."""

    def __init__(self, peaks: Peaks, size: int) -> None:
        self.peaks, self.dimensions = peaks, len(peaks.centres)
        self._lattice = unit_lattice(self.dimensions, size)
        self.size = self._lattice.shape[1]
        self._scale = float(np.interp(self.size ** (1 / max(self.dimensions, 1)), *_SCALES))

    def nodes(self, integrand: Integrand, random: Random | None) -> Nodes:
        """Without `random`, all cases have the same fixed shifts, so that they differ smoothly."""
        centres, roots, _ = self.peaks
        dimensions, count, cases, groups = centres.shape
        if not dimensions:
            logs = integrand(np.arange(cases), centres[:, 0])[None]
            return Nodes(centres, logs, logs)
        shape = dimensions, 1, count, cases if random else 1, groups
        shifts = (random or np.random.default_rng(0)).random(shape)
        cube = self._lattice[..., None, None, None] + shifts
        cube -= np.floor(cube)
        below, above = np.log(cube + 1e-300), np.log(1 - cube)
        steps = self._scale * (below - above)
        scores = centres[:, None] + times(roots[:, :, None], steps)
        logs = at_nodes(integrand, np.arange(cases), scores)
        logs -= 0.5 * squares(scores) + dimensions * LOG_ROOT_TWO_PI
        if count == 1:
            log_weights = logs - (below + above).sum(0) + self._log_cells
        else:
            log_weights = logs + self._log_shares - self._log_density(scores, 1)
        flat = (-1, cases, groups)
        return Nodes(
            scores.reshape(dimensions, *flat), logs.reshape(flat), log_weights.reshape(flat)
        )

    def unseen_shares(self, reference: Nodes, heaviest: float = 1.0) -> Array:
        """The share of each integral that rests on rare nodes, each above `heaviest` times it.

        No scatter of a few estimates would tell of that. `reference` must cover the whole integrand.
        """
        # The weight that a node of this rule would have, if it fell on one of those.
        densities = self._log_density(reference.scores, 1), self._log_density(reference.scores, 2)
        weights = (
            reference.log_integrand + densities[1] - 2 * densities[0] - reference.log_integrals
        )
        excess = 1 - heaviest * np.exp(-np.clip(weights, np.log(heaviest), 40))
        return np.nansum(np.exp(reference.log_weights - reference.log_integrals) * excess, axis=0)

    @cached_property
    def _log_shares(self) -> Array:
        masses = np.maximum(self.peaks.log_masses, -1e300)
        return np.maximum(masses - masses.max(0), np.log(_LEAST_SHARE))

    @cached_property
    def _log_cells(self) -> Array:
        return self.peaks.log_volumes + self.dimensions * np.log(self._scale) - np.log(self.size)

    def _log_density(self, scores: Array, power: int) -> Array:
        """Of the nodes of all peaks, each counted by this power of its share."""
        total = np.array(-np.inf)
        for place, log_share in enumerate(self._log_shares):
            root = self.peaks.roots[:, :, place]
            centre = self.peaks.centres[:, place]
            steps = [scores[axis] - centre[axis] for axis in range(self.dimensions)]
            logs = power * log_share - self._log_cells[place]
            for axis in reversed(range(self.dimensions)):
                step = steps[axis] / root[axis, axis]
                for other in range(axis):
                    steps[other] -= root[other, axis] * step
                distance = np.abs(step) / self._scale
                logs = logs - distance - 2 * np.log1p(np.exp(-np.minimum(distance, 40)))
            total = np.logaddexp(total, logs)
        return total
