"""Label switching: one ordering of exchangeable terms, so that K! mirror images count as one."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from occamflow.arrays import Array, Random, log_sum_exp
from occamflow.inference.problem import Problem


@dataclass(frozen=True)
class Ordering:
    """A soft rule that divides each point into shares, one for each ordering of its terms.

    There is a *slot* for each term, which is a Gaussian. The slots choose their terms in turn, the
    sharpest first, each by how much better a term suits it than the slots that remain. Terms that
    lie apart thus get one ordering, and terms that overlap share theirs evenly. The integrand times
    its share has no edge, and its integral is exactly 1/K! of the whole, whatever the slots are.
    """

    groups: Sequence[Array]  # as `Problem.symmetries`
    centre: Array  # of the slots, along every axis
    scale: Array

    @classmethod
    def of(cls, problem: Problem) -> "Ordering":
        """Return the ordering that gives all permutations of the problem's terms equal shares."""
        return cls(problem.symmetries, np.zeros(problem.dimensions), np.ones(problem.dimensions))

    @property
    def cost(self) -> float:
        """The work of `log_factor` at one point."""
        return sum(len(group) * (3 * group.size + 12 * len(group)) for group in self.groups)

    def around(self, centre: Array, scale: Array) -> "Ordering":
        """Return the ordering whose slots have these means and sds."""
        return replace(self, centre=centre, scale=scale + 1e-100)

    def fitted_to(self, points: Array, random: Random | None) -> "Ordering":
        """Return the ordering whose slots describe these draws from the posterior."""
        ordering = self
        for _ in range(3 if self.groups else 0):
            points = ordering.fold(points, random)
            ordering = ordering.around(points.mean(0), points.std(0))
        return ordering

    def log_factor(self, points: Array) -> Array:
        """Return the log of K! times the share of each point, in the order in which it is given."""
        total = np.zeros(len(points))
        for group in self.groups:
            slots = self._sharpest_first(group)
            total += math.lgamma(len(slots) + 1)
            for slot, odds in enumerate(self._log_odds(points, slots)):
                total -= log_sum_exp(odds[slot:] - odds[slot], 0)
        return total

    def permutations(self, points: Array, random: Random | None = None) -> Array:
        """Return a permutation of each point's axes: drawn by the shares, or else the likeliest."""
        order = np.tile(np.arange(points.shape[1]), (len(points), 1))
        every_point = np.arange(len(points))
        for group in self.groups:
            slots = self._sharpest_first(group)
            closed = np.zeros((len(slots), len(points)))  # -inf once a term is taken
            for slot, odds in zip(slots, [*self._log_odds(points, slots), 0.0], strict=True):
                chosen = closed + odds + (random.gumbel(size=closed.shape) if random else 0)
                chosen = chosen.argmax(0)
                closed[chosen, every_point] = -np.inf
                order[:, slot] = slots[chosen]
        return order

    def fold(self, points: Array, random: Random | None = None) -> Array:
        """Return the points, each in the order that `permutations` gives."""
        if not self.groups:
            return points
        return np.take_along_axis(points, self.permutations(points, random), 1)

    def tidy(self, draws: Array) -> Array:
        """Relabel posterior draws into one ordering, sorted by what tells the terms apart best."""
        if not self.groups:
            return draws
        draws = self.around(draws[0], draws.std(0)).fitted_to(draws, None).fold(draws)
        for group in self.groups:
            terms = draws[:, group]
            middles = np.median(terms, axis=0)
            separation = middles.std(0) / np.median(terms.std(0) + 1e-300, axis=0)
            draws[:, group] = terms[:, middles[:, separation.argmax()].argsort()]
        return draws

    def _sharpest_first(self, group: Array) -> Array:
        return group[np.log(self.scale[group]).sum(1).argsort(kind="stable")]

    def _log_odds(self, points: Array, slots: Array) -> Array:
        """Return the log odds of a term in a slot, not a later one: (slots - 1, terms, points)."""
        centres, scales = (part[slots][:, None, :, None] for part in (self.centre, self.scale))
        offsets = (points.T[slots] - centres) / scales
        logs = -0.5 * np.einsum("stap,stap->stp", offsets, offsets) - np.log(scales).sum(2)
        return logs[:-1] - np.logaddexp.accumulate(logs[:0:-1])[::-1]
