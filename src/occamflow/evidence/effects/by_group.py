"""Effects that are independent between groups, integrated group by group.

Given the other parameters, the likelihood is a product of small integrals. Each is estimated
without bias by a lattice on its peaks, so the errors of the groups neither add up nor go unseen:
they are scatter in the integral over the other parameters, and part of its standard error. What
scatter cannot show is a peak that no lattice covers, and `checked_at` looks for that.
"""

import copy
import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from occamflow.arrays import Array, Random, Values, choose, log_sum_exp, normalised, take
from occamflow.evidence.effects.base import FAINT, Demands, Effects
from occamflow.evidence.effects.groups import Cases, Groups, Part
from occamflow.evidence.effects.layout import Membership
from occamflow.evidence.likelihood.base import Draws, Likelihood, count_points
from occamflow.inference import settings
from occamflow.inference.lattice.peaks import Integrand, Peaks, climbed, scanned
from occamflow.inference.lattice.rule import Nodes, Rule

_NUMBERS_AT_ONCE = 2**17
_MOST_SCANNED = 2**23  # nodes in all the groups of one case, which bounds the memory
_SMALLEST = (4, 4, 13, 32, 64)  # lattices, by the number of continuous effects
_GROWTHS = (1, 1.5, 2, 3, 4, 6, 8, 12, 16, 32, 64, 128)  # of a lattice, over the smallest
_MEASURED = 128  # estimates of groups, at least, from which their scatter is found
_ROUGH = (
    2.5  # in sds: once Newton's steps are shorter, the last one lands near enough for a lattice
)
_LOG_PRIOR_SHARE = -3.0
_APART = 2.0  # in sds, for two peaks to be distinct


class Effort(NamedTuple):
    """How hard each group is searched, at every point of the other parameters."""

    scan: int  # nodes, for one effect. Without a scan, there is one climb from the usual place
    peaks: int
    growths: int = 0  # how many of `_GROWTHS` are tried before a harder search


# Each with the harder one by which it is checked.
_EFFORTS = (
    (Effort(0, 1, 9), Effort(512, 2)),
    (Effort(32, 2, 7), Effort(1024, 6)),
    (Effort(128, 3, 7), Effort(2048, 12)),
    (Effort(512, 6, 9), Effort(4096, 24)),
    (Effort(2048, 16, 12), Effort(8192, 32)),
)


class _Reference(NamedTuple):
    """What a much harder search has found in some cases."""

    cases: Cases
    peaks: Peaks
    nodes: Nodes


class ByGroup(Effects):
    """`rest` is the likelihood of any statements that hold none of these effects.

    `is_concave` says that ln L is concave in their scores, so that each group has one peak.
    `finer` sums the effects of any `Subgroups`.
    """

    def __init__(
        self, groups: Groups, rest: Likelihood, is_concave: bool, finer: "ByGroup | None" = None
    ) -> None:
        self._is_concave, self._finer = is_concave, finer
        self.groups, self._rest, self.model = groups, rest, rest.model
        self.integrated = (*(finer.integrated if finer else ()), *groups.names)
        self.row_parameters = [name for name in groups.prior.names if name not in self.integrated]
        self.is_noisy = not groups.is_finite
        self._dimensions = len(groups.continuous)
        self._anchor: Peaks | None = None
        self._is_following = False
        self._set(0, 0)

    def __call__(self, values: Values, random: Random | None = None) -> Array:
        return self.log_integrals(values, random).sum(1) + self._rest(values)

    def log_integrals(self, values: Values, random: Random | None = None) -> Array:
        """(points, groups). Without `random`, every point has the same shifts."""
        return np.concatenate(
            [
                log_sum_exp(cases.by_point(self._nodes(cases, self._size, random).log_weights), 0)
                for cases in self._cases(values, random)
            ]
        )

    def complete(self, values: Values, random: Random) -> Draws:
        return Draws.joined([self._drawn(cases, random) for cases in self._cases(values, random)])

    def at_best(self, start: Values) -> Callable[[Values], Array]:
        first = next(self._cases(start, None))
        anchor = self._tops(first, self._peaks(first))
        return lambda values: self.highest(values, anchor).sum(1) + self._rest(values)

    def highest(self, values: Values, anchor: Peaks | None = None) -> Array:
        """The best ln L, (points, groups). `anchor` holds the maxima at one point nearby."""
        parts = []
        for cases in self._cases(values, None):
            if anchor and anchor.heights.shape[1] == cases.combinations:
                starts = anchor.of_cases(np.arange(cases.size) // cases.points)
            else:
                starts = self._peaks(cases)
            parts.append(cases.by_point(self._tops(cases, starts).heights).max(0))
        return np.concatenate(parts)

    def following(self) -> "ByGroup":
        other = copy.copy(self)
        other._is_following = not (self._is_concave or self.may_have_modes)
        return other

    def settled_at(self, values: Values, demands: Demands, random: Random) -> "ByGroup":
        settled = copy.copy(self)
        if not self.may_have_modes:
            settled._anchor = self._peaks(next(self._cases(values, None)))
        repeated = take(values, np.zeros(4 + _MEASURED // self.groups.size, dtype=int))
        while self.is_noisy and settled._growth + 1 < self._effort.growths:
            shares = normalised(settled.log_integrals(repeated, random).T)
            if not np.nansum(np.var(shares.shape[1] * shares, axis=1, ddof=1)) > demands.variance:
                break
            settled._set(self._level, settled._growth + 1)
        return settled

    def checked_at(self, values: Values, demands: Demands, random: Random) -> "ByGroup":
        if not self._dimensions:
            return self
        references, peaks = [], []
        for cases in self._cases(values, None):
            peaks.append(self._peaks(cases))
            if self._is_concave:
                found = _with_prior(peaks[-1])
            else:
                found = peaks[-1].joined(self._peaks(cases, _EFFORTS[self._level][1]))
            rule = Rule(found, max(self._size, 4 * self._smallest))
            references.append(
                _Reference(cases, found, rule.nodes(self.groups.integrand(cases), random))
            )
        allowed = demands.bias * count_points(values)

        # Where groups have several peaks, a larger lattice would cover them only at these points.
        is_multimodal = not self._level and sum(map(_share_apart, references)) > allowed
        other, unseen = copy.copy(self), 0.0
        for level in range(self._level + is_multimodal, len(_EFFORTS)):
            if level > self._level:
                peaks = [self._peaks(own.cases, _EFFORTS[level][0]) for own in references]
            for growth in range(self._growth * (level == self._level), _EFFORTS[level][0].growths):
                other._set(level, growth)
                unseen = _share_unseen(references, peaks, other._size)
                if unseen <= allowed:
                    return self if other._size == self._size and level == self._level else other
        if (other._level, other._growth) != (self._level, self._growth):
            return other
        if unseen > settings.DOUBT * count_points(values):
            self.faults = ("some groups have more modes than could be followed",)
        return self

    def _set(self, level: int, growth: int) -> None:
        self._level, self._growth, self._effort = level, growth, _EFFORTS[level][0]
        self._smallest = _SMALLEST[min(self._dimensions, len(_SMALLEST) - 1)]
        self._size = int(self._smallest * _GROWTHS[growth])
        self.may_have_modes = bool(level or self.groups.discrete or self._finer)
        stencils = 3 * self._effort.peaks * (1 + self._dimensions + self._dimensions**2)
        lattices = (self._effort.peaks + bool(level)) * self._size
        self._work = self._scan_size(self._effort) + stencils + lattices if self._dimensions else 1
        self.cost = self.groups.cost * self.groups.usual_combinations * self._work + self._rest.cost
        self.completion_cost = self.cost

    def _scan_size(self, effort: Effort) -> int:
        size = min(
            effort.scan * 4 ** min(self._dimensions - 1, 2), _MOST_SCANNED // self.groups.size
        )
        return max(size, 4 * effort.peaks) if effort.scan else 0

    def _cases(self, values: Values, random: Random | None) -> Iterator[Cases]:
        most = _NUMBERS_AT_ONCE // (self.groups.size * self._work)
        return self.groups.cases(values, most, 64 * self._size, random)

    def _peaks(
        self, cases: Cases, effort: Effort | None = None, integrand: Integrand | None = None
    ) -> Peaks:
        effort, integrand = effort or self._effort, integrand or self.groups.integrand(cases)
        shape = self._dimensions, cases.size, self.groups.size
        if effort.scan:
            starts = scanned(integrand, shape, self._scan_size(effort), effort.peaks)
        elif self._anchor:
            starts = self._anchor.of_cases(np.zeros(cases.size, dtype=int))
        else:
            starts = Peaks.round(np.zeros(shape)[:, None])
        found = climbed(integrand, starts, tolerance=_ROUGH)
        if self._is_following:
            self._anchor = found.of_cases(found.log_masses.sum(-1).argmax(1))
        return _with_prior(found) if effort.scan else found

    def _tops(self, cases: Cases, starts: Peaks) -> Peaks:
        """The maxima of the likelihood alone."""
        integrand = self.groups.integrand(cases, is_best=True)
        return climbed(
            integrand, starts, 0.1 / math.sqrt(self.groups.size), 0.01, FAINT, FAINT**-0.5
        )

    def _nodes(self, cases: Cases, size: int, random: Random | None) -> Nodes:
        integrand = self.groups.integrand(cases)
        return Rule(self._peaks(cases, integrand=integrand), size).nodes(integrand, random)

    def _drawn(self, cases: Cases, random: Random) -> Draws:
        """A node that is chosen by its weight is the nearer to a true draw, the more there are."""
        nodes, groups = self._nodes(cases, 2 * self._size, random), self.groups
        chosen = choose(np.moveaxis(cases.by_point(nodes.log_weights), 0, -1), random)[None]
        values = take(cases.values, slice(cases.points))
        for name in groups.discrete:
            combination = chosen % cases.combinations
            values[name] = np.take_along_axis(cases.by_point(cases.values[name]), combination, 0)[0]
        scores = [np.take_along_axis(cases.by_point(own), chosen, 0)[0] for own in nodes.scores]
        values = groups.values(scores, values)
        if self._finer:
            return self._finer.complete(values, random)
        drawn = self._rest.complete(values, random)
        return Draws(
            values | drawn.values, drawn.log_likelihood + groups.log_likelihoods(values).sum(1)
        )


class Subgroups(Part):
    """Groups whose discrete effects are summed exactly, as a part of larger groups."""

    def __init__(self, summed: ByGroup, membership: Membership) -> None:
        self._summed, self._membership, self.cost = summed, membership, summed.cost
        self.width = summed.model.rows

    def by_group(self, values: Values, is_best: bool = False) -> Array:
        logs = self._summed.highest(values) if is_best else self._summed.log_integrals(values)
        return self._membership.total(logs)


def _with_prior(peaks: Peaks) -> Peaks:
    """With the prior as one more, for any mass that lies between them."""
    prior = Peaks.round(np.zeros_like(peaks.centres[:, :1]))
    return peaks.joined(prior._replace(heights=peaks.log_masses.max(0)[None] + _LOG_PRIOR_SHARE))


def _summed(reference: _Reference, shares: Array) -> float:
    """Shares of the integral of each case and group, as a share of the evidence at all points."""
    logs = reference.cases.by_point(reference.nodes.log_integrals)
    return float(np.nansum(np.exp(logs - log_sum_exp(logs, 0)) * reference.cases.by_point(shares)))


def _share_unseen(references: Sequence[_Reference], peaks: Sequence[Peaks], size: int) -> float:
    pairs = zip(references, peaks, strict=True)
    return sum(_summed(own, Rule(found, size).unseen_shares(own.nodes)) for own, found in pairs)


def _share_apart(reference: _Reference) -> float:
    """Roughly, that of the peaks which lie apart from the first."""
    centres, roots, _ = peaks = reference.peaks.select(slice(-1))  # the last is the prior
    is_apart = (
        np.abs(centres - centres[:, :1]) > _APART * np.linalg.norm(roots[:, :, :1], axis=1)
    ).any(0)
    masses = peaks.log_masses
    return _summed(reference, (np.exp(masses - masses.max(0)) * is_apart).max(0))
