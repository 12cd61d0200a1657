"""Importance weights: the estimate that they give, and whether it can be trusted."""

from dataclasses import dataclass

import numpy as np

from occamflow.arrays import Array, Random, log_sum_exp, normalised, resample, slices
from occamflow.evidence.labels import Labels
from occamflow.evidence.sampling.mixture import Mixture
from occamflow.evidence.sampling.moves import Particles
from occamflow.evidence.sampling.sobol import ShiftedSobol
from occamflow.evidence.target import Target, log_standard_normal

COPIES = 32
_KEPT_POINTS = 2**15
_MOST_TRIMMED = 0.02  # of the weight


@dataclass(frozen=True)
class Proposal:
    """A mixture over one ordering of the exchangeable terms. Draws outside it have no weight."""

    target: Target
    mixture: Mixture
    labels: Labels

    def log_weights(self, particles: Particles) -> Array:
        """For points inside that ordering."""
        scores, log_likelihood = particles
        log_ratio = log_standard_normal(scores) - self.mixture.log_density(scores)
        return log_likelihood + log_ratio + self.labels.log_orderings


class WeightedSample:
    """Draws from a proposal, to which more can be added. Memory does not grow with them."""

    def __init__(self, proposal: Proposal, random: Random) -> None:
        self.proposal = proposal
        self._random = random
        self._sobol = ShiftedSobol(proposal.target.dimensions + 1, COPIES, random)
        self._log_sums = np.full(COPIES, -np.inf)
        self._log_squares = -np.inf
        self._largest = np.empty(0)
        self.count = 0
        # A thinned sample, properly weighted, that keeps all the heavy points.
        self.particles = Particles(np.empty((0, proposal.target.dimensions)), np.empty(0))
        self.log_weights = np.empty(0)
        # Draws that fell in another ordering: a sign of where this one is cut short.
        self.outside = self.particles.scores

    def extend_to(self, count: int) -> "WeightedSample":
        start = self.count // COPIES
        for some in slices(count // COPIES - start, _KEPT_POINTS // COPIES):
            self._add(self._sobol.take(start + some.start, start + some.stop))
        return self

    @property
    def log_value(self) -> float:
        return float(log_sum_exp(self._log_sums) - np.log(self.count))

    @property
    def error(self) -> float:
        shares = np.exp(self._log_sums - log_sum_exp(self._log_sums))
        return float(np.sqrt(COPIES) * shares.std(ddof=1))

    @property
    def effective_count(self) -> float:
        return float(np.exp(2 * log_sum_exp(self._log_sums) - self._log_squares))

    @property
    def largest_share(self) -> float:
        return float(np.exp(self._largest[-1] - log_sum_exp(self._log_sums)))

    @property
    def pareto_k(self) -> float:
        return pareto_k(self._largest[-int(3 * np.sqrt(self.count)) :])

    def can_supply(self, count: int) -> bool:
        """Whether so many posterior draws would be nearly independent."""
        weights = self._trimmed_weights
        return bool(weights.sum() ** 2 >= 2 * count * weights @ weights)

    def resampled(self, count: int, random: Random) -> Array:
        return self.particles.scores[resample(self._trimmed_weights, count, random)]

    @property
    def _trimmed_weights(self) -> Array:
        """Capped as by Ionides (2008) if little is lost, so that one lucky draw makes no spike."""
        weights = normalised(self.log_weights)
        trimmed = np.minimum(weights, self.count**-0.5)
        return trimmed if trimmed.sum() > 1 - _MOST_TRIMMED else weights

    def _add(self, uniform: Array) -> None:
        proposal = self.proposal
        scores = proposal.mixture.from_uniform(uniform, self._random)
        is_inside = proposal.labels.is_folded(scores)
        self.outside = scores[~is_inside]
        scores = scores[is_inside]
        logs = np.full(len(uniform), -np.inf)
        if len(scores):
            particles = Particles(scores, proposal.target.log_likelihood(scores, self._random))
            logs[is_inside] = proposal.log_weights(particles)
            self._keep(particles, logs[is_inside])
        self.count += len(uniform)
        self._log_sums = np.logaddexp(self._log_sums, log_sum_exp(logs.reshape(-1, COPIES), 0))
        self._log_squares = float(np.logaddexp(self._log_squares, log_sum_exp(2 * logs)))
        self._largest = np.sort(np.concatenate([self._largest, logs]))[-_KEPT_POINTS:]

    def _keep(self, particles: Particles, logs: Array) -> None:
        particles, logs = self.particles.joined(particles), np.concatenate([self.log_weights, logs])
        if len(logs) > 2 * _KEPT_POINTS:
            # Light points survive in proportion to their weight, and then carry the threshold.
            threshold = log_sum_exp(logs) - np.log(_KEPT_POINTS)
            is_kept = logs - threshold > -self._random.standard_exponential(len(logs))
            particles, logs = particles.select(is_kept), np.maximum(logs[is_kept], threshold)
        self.particles, self.log_weights = particles, logs


def pareto_k(largest: Array) -> float:
    """The shape of the tail of sorted log weights (Zhang and Stephens 2009). Over 0.7 is bad."""
    weights = np.exp(largest - largest[-1])
    excess = weights[1:] - weights[0]
    count = len(excess)
    quartile = excess[count // 4]
    if not quartile > 0:
        return 0.0 if weights[0] > 0.5 else np.inf
    size = 30 + int(np.sqrt(count))
    slopes = 1 / excess[-1] + (1 - np.sqrt(size / (np.arange(size) + 0.5))) / (3 * quartile)
    shapes = np.log1p(-slopes[:, None] * excess).mean(1)
    logs = count * (np.log(-slopes / shapes) - shapes - 1)
    slope = slopes @ np.exp(logs - log_sum_exp(logs))
    return float(np.log1p(-slope * excess).mean())


def unseen_share(ratios: Array, draws: int) -> float:
    """The share of the posterior in which not even one of the draws is expected.

    `ratios` are the weights, over their mean, at points that follow the posterior.
    """
    expected = np.cumsum(draws / len(ratios) / np.sort(ratios)[::-1])
    return float(np.mean(expected < 1))
