"""Effects that are independent between groups, integrated group by group.

Given the other parameters, the likelihood is a product of small integrals. Each is estimated
without bias by a lattice on its peaks, so the errors of the groups neither add up nor go unseen:
they are scatter in the integral over the other parameters, and part of its standard error. What
scatter cannot show is a peak that no lattice covers, and `checked_at` looks for that.
"""

import copy
import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from occamflow.arrays import (
    IMPOSSIBLE,
    Array,
    Random,
    Values,
    choose,
    log_sum_exp,
    normalised,
    take,
)
from occamflow.evidence.effects.base import FAINT_PRIOR, Effects, ErrorBudget, Guide
from occamflow.evidence.effects.conjugate import Conjugate
from occamflow.evidence.effects.groups import Cases, GroupTerms, IndependentGroups
from occamflow.evidence.effects.layout import Membership
from occamflow.evidence.effects.starts import KnownPeaks
from occamflow.evidence.likelihood.base import Draws, Likelihood, count_points
from occamflow.inference import settings
from occamflow.inference.lattice.peaks import (
    Integrand,
    Manner,
    Peaks,
    climb_to_peaks,
    scan_for_starts,
)
from occamflow.inference.lattice.rule import LatticeRule, Nodes

_NUMBERS_AT_ONCE = 2**17
_MOST_SCANNED = 2**23  # nodes in all the groups of one case, which bounds the memory
_SMALLEST_LATTICES = (4, 4, 13, 32, 64)  # by the number of continuous effects
_GROWTHS = (1, 1.5, 2, 3, 4, 6, 8, 12, 16, 32, 64, 128)  # of a lattice, over the smallest
_ROUGH_GROWTH = 3  # which smooth integrands seldom need, but those with kinks do
_MEASURED = 128  # estimates of groups, at least, from which their scatter is found
# In sds. Once Newton's steps are shorter than this, the last one lands near enough for a lattice.
_STEP_TOLERANCE = 2.5
_LOG_PRIOR_SHARE = -3.0  # the weight of the lattice on the prior, over that on the heaviest peak
_APART = 2.0  # in sds, for two peaks to be distinct


class _Effort(NamedTuple):
    """How hard each group is searched, at every point of the other parameters."""

    scan: int  # nodes, for one effect. Without a scan, there is one climb from the usual place
    peaks: int
    growths: int = 0  # how many of `_GROWTHS` are tried before a harder search


# The levels of effort, each with the harder search by which it is checked.
_LEVELS = (
    (_Effort(0, 1, 9), _Effort(512, 2)),
    (_Effort(32, 2, 7), _Effort(1024, 6)),
    (_Effort(128, 3, 7), _Effort(2048, 12)),
    (_Effort(512, 6, 9), _Effort(4096, 24)),
    (_Effort(2048, 16, 12), _Effort(8192, 32)),
)


class _HarderSearch(NamedTuple):
    """What a much harder search has found in some cases. The last of its peaks is the prior."""

    cases: Cases
    peaks: Peaks
    nodes: Nodes

    def share_of_evidence(self, shares: Array) -> float:
        """Turn shares of each case's and group's integral into one share, summed over points."""
        logs = self.cases.by_point(self.nodes.log_integrals)
        return float(np.nansum(np.exp(logs - log_sum_exp(logs, 0)) * self.cases.by_point(shares)))

    def share_apart(self) -> float:
        """Return roughly the share of the evidence in peaks that lie apart from the first."""
        peaks = self.peaks.select(slice(-1))
        sds = np.linalg.norm(peaks.roots[:, :, :1], axis=1)
        is_apart = (np.abs(peaks.centres - peaks.centres[:, :1]) > _APART * sds).any(0)
        masses = np.exp(peaks.log_masses - peaks.log_masses.max(0))
        return self.share_of_evidence((masses * is_apart).max(0))

    def share_unseen(self, peaks: Peaks, size: int) -> float:
        """Return the share of the evidence that lattices on these peaks would seldom meet."""
        return self.share_of_evidence(LatticeRule(peaks, size).unseen_shares(self.nodes))


class ByGroup(Effects):
    """The likelihood with the effects of these groups integrated out.

    `rest` is the likelihood of any statements that hold none of those effects. `is_concave` says
    that ln L is concave in their scores, so that each group has one peak. `finer` exactly
    integrates the effects of any `Subgroups`.
    """

    def __init__(
        self,
        groups: IndependentGroups,
        rest: Likelihood,
        is_concave: bool,
        finer: "ByGroup | Conjugate | None" = None,
    ) -> None:
        self._is_concave, self._finer = is_concave, finer
        self.groups, self._rest, self.model = groups, rest, rest.model
        self.integrated = (*(finer.integrated if finer else ()), *groups.names)
        self.row_parameters = [name for name in groups.prior.names if name not in self.integrated]
        self.is_noisy = not groups.is_finite_sum
        self._dimensions = len(groups.continuous)
        self._known: KnownPeaks | None = None  # from which climbs start, where there is no scan
        self._guides: Peaks | None = None  # one start for each point instead
        self._trusts_guides = False  # whether those are the peaks themselves, and need no climb
        self._has_warm_starts = False
        self._set_effort(level=0, growth=0)

    def __call__(self, values: Values, random: Random | None = None) -> Array:
        return self.log_integrals(values, random).sum(1) + self._rest(values)

    def log_integrals(self, values: Values, random: Random | None = None) -> Array:
        """Return ln of each group's integral, (points, groups).

        Without `random`, the lattices of all points have the same shifts.
        """
        return np.concatenate(
            [
                log_sum_exp(cases.by_point(self._nodes(cases, self._size, random).log_weights), 0)
                for cases in self._cases(values, random)
            ]
        )

    def complete(self, values: Values, random: Random) -> Draws:
        return Draws.joined([self._draw(cases, random) for cases in self._cases(values, random)])

    def profile(self, start: Values) -> Callable[[Values], Array]:
        cases = next(self._cases(start, None))
        maxima = self._likelihood_maxima(cases, self._peaks(cases))
        return lambda values: self.highest(values, maxima).sum(1) + self._rest(values)

    def highest(self, values: Values, nearby: Peaks | None = None) -> Array:
        """Return each group's highest ln L, (points, groups), climbing from any `nearby` maxima."""
        logs = []
        for cases in self._cases(values, None):
            heights = np.full((1, self.groups.size), -np.inf)
            if nearby and nearby.heights.shape[1] == cases.combinations:
                starts = nearby.of_cases(np.arange(cases.size) // cases.points)
                heights = cases.by_point(self._likelihood_maxima(cases, starts).heights).max(0)
            # A group that its effects can fit perfectly has its maximum far out. At another point,
            # that place may be beyond any slope that leads back.
            if not heights.min() > IMPOSSIBLE:
                maxima = self._likelihood_maxima(cases, self._peaks(cases))
                heights = np.maximum(heights, cases.by_point(maxima.heights).max(0))
            logs.append(heights)
        return np.concatenate(logs)

    def with_warm_starts(self) -> "ByGroup":
        warm = copy.copy(self)
        warm._has_warm_starts = not self.may_have_modes
        return warm

    def guided_by(self, guide: Guide) -> "ByGroup":
        guided, names = copy.copy(self), self.groups.continuous
        centres = np.array([guide.centres[name] for name in names])[:, None]
        roots = np.zeros((len(names), *centres.shape))
        for row, column in zip(*np.triu_indices(len(names)), strict=True):
            roots[row, column] = guide.deviations[names[column]][names[row]]
        guided._guides = Peaks(centres, roots, np.zeros_like(centres[0]))
        guided._trusts_guides = guide.is_faithful and self._is_concave
        return guided

    def tuned_at(self, values: Values, budget: ErrorBudget, random: Random) -> "ByGroup":
        tuned = copy.copy(self)
        if not self.may_have_modes:
            tuned._keep(self._peaks(next(self._cases(values, None))), values)
        repeated = take(values, np.zeros(4 + _MEASURED // self.groups.size, dtype=int))
        while self.is_noisy and tuned._growth + 1 < self._effort.growths:
            shares = normalised(tuned.log_integrals(repeated, random).T)
            variance = np.nansum(np.var(shares.shape[1] * shares, axis=1, ddof=1))
            if not variance > budget.variance:
                break
            tuned._set_effort(self._level, tuned._growth + 1)
        tuned.was_rough = tuned._size >= _ROUGH_GROWTH * self._size
        return tuned

    def checked_at(self, values: Values, budget: ErrorBudget, random: Random) -> "ByGroup":
        if not self._dimensions:
            return self
        searches, peaks = [], []
        for cases in self._cases(values, None):
            peaks.append(self._peaks(cases))
            searches.append(self._search_harder(cases, peaks[-1], random))
        allowed = budget.bias * count_points(values)

        # Where groups have several peaks, a larger lattice would cover them only at these points.
        needs_scan = not self._level and sum(search.share_apart() for search in searches) > allowed
        better, unseen = copy.copy(self), 0.0
        for level in range(self._level + needs_scan, len(_LEVELS)):
            effort = _LEVELS[level][0]
            if level > self._level:
                peaks = [self._peaks(search.cases, effort) for search in searches]
            for growth in range(self._growth if level == self._level else 0, effort.growths):
                better._set_effort(level, growth)
                pairs = zip(searches, peaks, strict=True)
                unseen = sum(search.share_unseen(usual, better._size) for search, usual in pairs)
                if unseen <= allowed:
                    return self if (level, better._size) == (self._level, self._size) else better
        if (better._level, better._growth) != (self._level, self._growth):
            return better
        if unseen > settings.DOUBT * count_points(values):
            self.faults = ("some groups have more modes than could be followed",)
        return self

    def _search_harder(self, cases: Cases, usual: Peaks, random: Random) -> _HarderSearch:
        if self._is_concave:
            peaks = _with_prior(usual)
        else:
            peaks = usual.joined(self._peaks(cases, _LEVELS[self._level][1]))
        rule = LatticeRule(peaks, max(self._size, 4 * self._smallest))
        return _HarderSearch(cases, peaks, rule.nodes(self.groups.integrand(cases), random))

    def _set_effort(self, level: int, growth: int) -> None:
        """Choose one of `_LEVELS` for the search, and one of `_GROWTHS` for the lattices."""
        self._level, self._growth, self._effort = level, growth, _LEVELS[level][0]
        self._smallest = _SMALLEST_LATTICES[min(self._dimensions, len(_SMALLEST_LATTICES) - 1)]
        self._size = int(self._smallest * _GROWTHS[growth])
        has_finer_modes = self._finer and self._finer.may_have_modes
        self.may_have_modes = bool(level or self.groups.discrete or has_finer_modes)

        climbs = 3 * self._effort.peaks * (1 + self._dimensions + self._dimensions**2)
        lattices = (self._effort.peaks + bool(level)) * self._size
        self._passes = self._scan_size(self._effort) + climbs + lattices if self._dimensions else 1
        passes = self.groups.usual_combinations * self._passes
        self.cost = self.completion_cost = self.groups.cost * passes + self._rest.cost

    def _scan_size(self, effort: _Effort) -> int:
        wanted = effort.scan * 4 ** min(self._dimensions - 1, 2)
        affordable = _MOST_SCANNED // self.groups.size
        return max(min(wanted, affordable), 4 * effort.peaks) if effort.scan else 0

    def _cases(self, values: Values, random: Random | None) -> Iterator[Cases]:
        at_once = _NUMBERS_AT_ONCE // (self.groups.size * self._passes)
        return self.groups.cases(values, at_once, 64 * self._size, random)

    def _peaks(
        self, cases: Cases, effort: _Effort | None = None, integrand: Integrand | None = None
    ) -> Peaks:
        """Find the peaks of each group's posterior in each case."""
        effort, integrand = effort or self._effort, integrand or self.groups.integrand(cases)
        shape = self._dimensions, cases.size, self.groups.size
        if effort.scan:
            starts = scan_for_starts(integrand, shape, self._scan_size(effort), effort.peaks)
        elif self._guides:
            starts = self._guides.of_cases(cases.places)
            if self._trusts_guides:
                return starts
        elif self._known:
            starts = self._known.starts_at(cases.values)
        else:
            starts = Peaks.spherical(np.zeros(shape)[:, None])
        manner = Manner(_STEP_TOLERANCE, gives_up=self._has_warm_starts)
        peaks = climb_to_peaks(integrand, starts, manner)
        if self._has_warm_starts:
            best = peaks.log_masses.sum(-1).argmax(1)
            self._keep(peaks.of_cases(best), take(cases.values, best))
        return _with_prior(peaks) if effort.scan else peaks

    def _keep(self, peaks: Peaks, values: Values) -> None:
        """Start later climbs from the peaks at this one point."""
        self._known = KnownPeaks(self.groups.prior, self.groups.continuous, peaks, values)

    def _likelihood_maxima(self, cases: Cases, starts: Peaks) -> Peaks:
        manner = Manner(
            tolerance=0.1 / math.sqrt(self.groups.size),
            spacing=0.01,
            prior_weight=FAINT_PRIOR,
            widest=FAINT_PRIOR**-0.5,
            rests=True,
        )
        return climb_to_peaks(self.groups.integrand(cases, is_best=True), starts, manner)

    def _nodes(self, cases: Cases, size: int, random: Random | None) -> Nodes:
        integrand = self.groups.integrand(cases)
        return LatticeRule(self._peaks(cases, integrand=integrand), size).nodes(integrand, random)

    def _draw(self, cases: Cases, random: Random) -> Draws:
        """Draw each group's effects by choosing a node by its weight.

        The more nodes there are, the nearer that is to a true draw, so it takes twice as many.
        """
        nodes, groups = self._nodes(cases, 2 * self._size, random), self.groups
        chosen = choose(np.moveaxis(cases.by_point(nodes.log_weights), 0, -1), random)[None]
        values = take(cases.values, slice(cases.points))
        for name in groups.discrete:
            combination = chosen % cases.combinations
            values[name] = np.take_along_axis(cases.by_point(cases.values[name]), combination, 0)[0]
        scores = [np.take_along_axis(cases.by_point(axis), chosen, 0)[0] for axis in nodes.scores]
        values = groups.values(scores, values)
        if self._finer:
            return self._finer.complete(values, random)
        rest = self._rest.complete(values, random)
        logs = rest.log_likelihood + groups.log_likelihoods(values).sum(1)
        return Draws(values | rest.values, logs)


class Subgroups(GroupTerms):
    """Groups whose own effects are integrated exactly, as terms of the groups that hold them."""

    def __init__(self, exact: ByGroup | Conjugate, membership: Membership) -> None:
        self._exact, self._membership = exact, membership
        self.cost, self.width = exact.cost, exact.model.rows

    def by_group(self, values: Values, is_best: bool = False) -> Array:
        logs = self._exact.highest(values) if is_best else self._exact.log_integrals(values)
        return self._membership.total(logs)


def _with_prior(peaks: Peaks) -> Peaks:
    """Add the prior as one more peak, to cover any mass that lies between the others."""
    prior = Peaks.spherical(np.zeros_like(peaks.centres[:, :1]))
    return peaks.joined(prior._replace(heights=peaks.log_masses.max(0)[None] + _LOG_PRIOR_SHARE))
