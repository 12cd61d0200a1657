"""Importance sampling: draws from a proposal, and the estimate that their weights give."""

from dataclasses import dataclass

import numpy as np

from occamflow.arrays import Array, Random, log_sum_exp, normalised, resample, slices
from occamflow.inference import settings
from occamflow.inference.mixture import Mixture
from occamflow.inference.moves import Particles
from occamflow.inference.ordering import Ordering
from occamflow.inference.problem import Problem
from occamflow.inference.sobol import ShiftedSobol

_KEPT_POINTS = 2**15  # to which a large sample is thinned
_MOST_TRIMMED = 0.02  # the share of the weight that truncation may remove


@dataclass(frozen=True)
class Proposal:
    """A mixture that approximates the posterior, in one ordering of any exchangeable terms."""

    problem: Problem
    mixture: Mixture
    ordering: Ordering
    least_draws: float = 0  # needed to hit the faint modes that are known to be there
    is_refitted: bool = False  # whether the modes' own shapes have proved a poor fit

    @property
    def cost(self) -> float:
        """The work of drawing and weighting one point."""
        return self.problem.cost + self.mixture.cost + self.ordering.cost

    def log_weights(self, particles: Particles) -> Array:
        """Return the log importance weights of the particles, whose mean weight estimates Z."""
        self.problem.budget.spend(len(particles.points) * (self.cost - self.problem.cost))
        log_target = particles.heights + self.ordering.log_factor(particles.points)
        return log_target - self.mixture.log_density(particles.points)


class WeightedSample:
    """An importance sample to which more draws can be added, in bounded memory.

    The estimate uses running sums over all draws. Only a thinned sample of the points is kept.
    """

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
        """Add draws until there are `count`, rounded down to a multiple of the Sobol copies."""
        copies = settings.COPIES
        start = self.count // copies
        for block in slices(count // copies - start, _KEPT_POINTS // copies):
            self._add(self._sobol.take(start + block.start, start + block.stop))
        return self

    @property
    def log_value(self) -> float:
        """The estimate of ln Z."""
        return float(log_sum_exp(self._log_sums) - np.log(self.count))

    @property
    def error(self) -> float:
        """The standard error of ln Z, from the scatter between the copies of the Sobol sequence.

        That scatter is itself uncertain, and a sample stops growing when it happens to be small.
        Sobol points lose most of their evenness among the many components of a refitted proposal,
        so its error is never put far below that of independent draws. A black-box likelihood has
        its own allowance for this in `Diagnosis.blind_spot`.
        """
        scatter = relative_error(self._log_sums)
        if not self.proposal.is_refitted or self.proposal.problem.is_black_box:
            return scatter
        variance = self._weight_variance / self.count / settings.REFITTED_SOBOL_GAIN
        return float(np.sqrt(max(scatter**2, variance)))

    @property
    def effective_size(self) -> float:
        """Kish's effective sample size."""
        return float(np.exp(2 * log_sum_exp(self._log_sums) - self._log_squares))

    @property
    def efficiency(self) -> float:
        return self.effective_size / self.count

    @property
    def largest_share(self) -> float:
        """The share of the estimate that the heaviest draw holds."""
        return float(np.exp(self.log_weights.max() - log_sum_exp(self._log_sums)))

    def draws_needed(self, error: float) -> float:
        """Return the number of draws that would give this standard error."""
        least = self._weight_variance / error**2 / settings.SOBOL_GAIN
        return float(np.nan_to_num(max(self.count * (self.error / error) ** 2, least)))

    @property
    def resampling_size(self) -> float:
        """The effective size of the weighted points from which posterior draws are resampled."""
        weights = self._trimmed_weights
        return float(weights.sum() ** 2 / (weights @ weights))

    def resampled(self, count: int, random: Random) -> Particles:
        """Return so many equally weighted posterior draws."""
        return self.particles.select(resample(self._trimmed_weights, count, random))

    @property
    def _weight_variance(self) -> float:
        """The relative variance of one weight, which sets the error of independent draws."""
        return self.count / self.effective_size - 1

    @property
    def _trimmed_weights(self) -> Array:
        """The weights, truncated (Ionides 2008) so that one lucky draw makes no spike in a plot.

        They are left as they are if truncation would remove much of their sum.
        """
        weights = normalised(self.log_weights)
        trimmed = np.minimum(weights, self.count**-0.5)
        return trimmed if trimmed.sum() > 1 - _MOST_TRIMMED else weights

    def _add(self, uniform: Array) -> None:
        """Turn points of the unit cube into weighted draws, and add them to the sample."""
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
    """Return the standard error of the log of the mean of independent estimates, from logs."""
    return float(np.sqrt(len(logs)) * normalised(logs).std(ddof=1))
