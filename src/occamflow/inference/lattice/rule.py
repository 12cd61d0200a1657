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
from occamflow.inference.lattice.parabolas import squares, times
from occamflow.inference.lattice.peaks import Integrand, Peaks, at_nodes

_LEAST_SHARE = 1e-3  # of the heaviest peak, since their masses are only rough
# The more nodes lie along an axis, the further out they can afford to reach. These are such counts,
# and the scales in sds that gave the least error on normal and on logistic likelihoods.
_SCALES = (2, 2.5, 3.2, 4, 8), (0.65, 0.8, 1.2, 1.35, 1.7)


class Nodes(NamedTuple):
    """The evaluated nodes of a rule. Each array ends in (nodes, cases, groups)."""

    scores: Array  # (dimensions, ...)
    log_integrand: Array  # the likelihood times the prior
    log_weights: Array  # which add up to the integral

    @property
    def log_integrals(self) -> Array:
        return log_sum_exp(self.log_weights, 0)


class LatticeRule:
    """Lattices of at least `size` nodes on each peak, or of a size for each.

    Where peaks overlap, they share the integrand by their masses, as in multiple importance
    sampling. The logistic's `scale`, in sds, is by default the best for an integral.
    """

    def __init__(self, peaks: Peaks, size: int | Sequence[int], scale: float | None = None) -> None:
        self.peaks, self.dimensions, self._scale = peaks, len(peaks.centres), scale
        sizes = [size] * len(peaks.heights) if isinstance(size, int) else size
        self._lattices = [unit_lattice(self.dimensions, least) for least in sizes]
        self._sizes = np.array([lattice.shape[1] for lattice in self._lattices])

    def nodes(self, integrand: Integrand, random: Random | None) -> Nodes:
        """Shift the lattices, and evaluate the integrand on them.

        Without `random`, all cases have the same fixed shifts, so that they differ smoothly.
        """
        centres, roots, _ = self.peaks
        dimensions, count, cases, groups = centres.shape
        if not dimensions:
            logs = integrand(np.arange(cases), centres[:, 0])[None]
            return Nodes(centres, logs, logs)
        shape = count, dimensions, 1, cases if random else 1, groups
        by_peak = []
        for place, shift in enumerate(random.random(shape) if random else _fixed_shifts(shape)):
            cube = self._lattices[place][..., None, None] + shift
            cube -= np.floor(cube)
            below, above = np.log(cube + 1e-300), np.log(1 - cube)
            steps = times(roots[:, :, None, place], self._scales[place] * (below - above))
            by_peak.append(centres[:, None, place] + steps)
        scores = np.concatenate(by_peak, axis=1)
        logs = at_nodes(integrand, np.arange(cases), scores)
        logs -= 0.5 * squares(scores) + dimensions * LOG_ROOT_TWO_PI
        if count == 1:  # the logistic density at a quantile u is u * (1 - u)
            return Nodes(scores, logs, logs - (below + above).sum(0) + self._log_cells)
        shares = self._log_shares.repeat(self._sizes, axis=0)
        return Nodes(scores, logs, logs + shares - self._log_density(scores, 1))

    def unseen_shares(self, reference: Nodes, heaviest: float = 1.0) -> Array:
        """Return the share of each integral that rests on rare nodes of great weight.

        Those are nodes that would weigh more than `heaviest` times the integral. The scatter of a
        few estimates would not show them. The `reference` nodes must cover the integrand.
        """
        weights = self._log_weights_at(reference)
        excess = 1 - heaviest * np.exp(-np.clip(weights, np.log(heaviest), 40))
        return np.nansum(np.exp(reference.log_weights - reference.log_integrals) * excess, axis=0)

    def effective_sizes(self, reference: Nodes) -> Array:
        """Predict the effective sample size of this rule's nodes, from another rule's."""
        log_shares = reference.log_weights - reference.log_integrals
        return np.exp(-log_sum_exp(log_shares + self._log_weights_at(reference), 0))

    def _log_weights_at(self, reference: Nodes) -> Array:
        """Return the share of the integral that a node of this rule would have at these places."""
        once, twice = (self._log_density(reference.scores, power) for power in (1, 2))
        return reference.log_integrand + twice - 2 * once - reference.log_integrals

    @cached_property
    def _scales(self) -> Array:
        if self._scale:
            return np.full(len(self._sizes), self._scale)
        return np.interp(self._sizes ** (1 / self.dimensions), *_SCALES)

    @cached_property
    def _log_shares(self) -> Array:
        masses = np.maximum(self.peaks.log_masses, -1e300)
        return np.maximum(masses - masses.max(0), np.log(_LEAST_SHARE))

    @cached_property
    def _log_cells(self) -> Array:
        """For each peak, ln of the volume that a node stands for, less the logistic's slope."""
        cells = self._scales**self.dimensions / self._sizes
        return self.peaks.log_volumes + np.log(cells)[:, None, None]

    def _log_density(self, scores: Array, power: int) -> Array:
        """Return ln of the density of all peaks' nodes, each weighted by a power of its share."""
        top, total = np.array(-1e300), np.zeros(())
        for place, scale in enumerate(self._scales):
            centre, root = self.peaks.centres[:, place], self.peaks.roots[:, :, place]
            steps = scores - centre[:, None]
            logs = power * self._log_shares[place] - self._log_cells[place]
            for axis in reversed(range(self.dimensions)):  # back substitution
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
