"""Draws from a proposal, and the estimate that their importance weights give."""

from dataclasses import dataclass

import numpy as np

from occamflow.arrays import Array, Random, log_sum_exp, normalised, resample, slices
from occamflow.inference import settings
from occamflow.inference.mixture import Mixture
from occamflow.inference.moves import Particles
from occamflow.inference.ordering import Ordering
from occamflow.inference.problem import Problem
from occamflow.inference.sobol import ShiftedSobol

_KEPT_POINTS = 2**15
_MOST_TRIMMED = 0.02  # of the weight


@dataclass(frozen=True)
class Proposal:
    """A mixture that stands in for the posterior, in one ordering of any symmetric terms."""

    problem: Problem
    mixture: Mixture
    ordering: Ordering
    least_draws: float = 0  # that it takes to meet all that is known to be there
    is_refitted: bool = False  # whether the modes' own shapes have proved a poor fit

    @property
    def cost(self) -> float:
        """Of one weighted draw."""
        return self.problem.cost + self.mixture.cost + self.ordering.cost

    def log_weights(self, particles: Particles) -> Array:
        self.problem.budget.spend(len(particles.points) * (self.cost - self.problem.cost))
        log_target = particles.heights + self.ordering.log_factor(particles.points)
        return log_target - self.mixture.log_density(particles.points)


class WeightedSample:
    """Draws from a proposal, to which more can be added. Memory does not grow with them."""

    def __init__(self, proposal: Proposal, random: Random) -> None:
        self.proposal = proposal
        self._random = random
        self._sobol = ShiftedSobol(proposal.problem.dimensions + 1, settings.COPIES, random)
        self._log_sums = np.full(settings.COPIES, -np.inf)
        self._log_squares = -np.inf
        self.count = 0
        # A thinned sample, properly weighted, that keeps all the heavy points as they are.
        self.particles = Particles(np.empty((0, proposal.problem.dimensions)), np.empty(0))
        self.log_weights = np.empty(0)

    def extend_to(self, count: int) -> "WeightedSample":
        copies = settings.COPIES
        start = self.count // copies
        for some in slices(count // copies - start, _KEPT_POINTS // copies):
            self._add(self._sobol.take(start + some.start, start + some.stop))
        return self

    @property
    def log_value(self) -> float:
        return float(log_sum_exp(self._log_sums) - np.log(self.count))

    @property
    def error(self) -> float:
        """From the scatter between the copies of the Sobol sequence."""
        return relative_error(self._log_sums)

    @property
    def effective_size(self) -> float:
        return float(np.exp(2 * log_sum_exp(self._log_sums) - self._log_squares))

    @property
    def efficiency(self) -> float:
        return self.effective_size / self.count

    @property
    def largest_share(self) -> float:
        """Of the estimate, that one draw holds."""
        return float(np.exp(self.log_weights.max() - log_sum_exp(self._log_sums)))

    def draws_needed(self, error: float) -> float:
        """For this standard error. Sobol points do better than independent ones, up to a limit."""
        independent = (self.count / self.effective_size - 1) / error**2
        return float(np.nan_to_num(max(self.count * (self.error / error) ** 2, independent / 4)))

    def can_supply(self, count: int) -> bool:
        """Whether so many posterior draws would be nearly independent."""
        weights = self._trimmed_weights
        return bool(weights.sum() ** 2 >= 2 * count * weights @ weights)

    def resampled(self, count: int, random: Random) -> Particles:
        return self.particles.select(resample(self._trimmed_weights, count, random))

    @property
    def _trimmed_weights(self) -> Array:
        """Capped as by Ionides (2008) if little is lost, so that one lucky draw makes no spike."""
        weights = normalised(self.log_weights)
        trimmed = np.minimum(weights, self.count**-0.5)
        return trimmed if trimmed.sum() > 1 - _MOST_TRIMMED else weights

    def _add(self, uniform: Array) -> None:
        proposal = self.proposal
        points = proposal.mixture.from_uniform(uniform, self._random)
        particles = Particles(points, proposal.problem.log_likelihood(points, self._random))
        logs = np.maximum(proposal.log_weights(particles), -1e300)
        self.count += len(uniform)
        by_copy = log_sum_exp(logs.reshape(-1, settings.COPIES), 0)
        self._log_sums = np.logaddexp(self._log_sums, by_copy)
        self._log_squares = float(np.logaddexp(self._log_squares, log_sum_exp(2 * logs)))

        particles, logs = self.particles.joined(particles), np.concatenate([self.log_weights, logs])
        if len(logs) > 2 * _KEPT_POINTS:
            # Light points survive in proportion to their weight, and then carry the threshold.
            threshold = log_sum_exp(logs) - np.log(_KEPT_POINTS)
            is_kept = logs - threshold > -self._random.standard_exponential(len(logs))
            particles, logs = particles.select(is_kept), np.maximum(logs[is_kept], threshold)
        self.particles, self.log_weights = particles, logs


def relative_error(logs: Array) -> float:
    """The standard error in the logarithm of the mean of independent estimates, given as logs."""
    return float(np.sqrt(len(logs)) * normalised(logs).std(ddof=1))
