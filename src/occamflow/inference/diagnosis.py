"""Checks of whether an importance sample has seen the whole posterior.

A small scatter of the weights says nothing of mass that no draw has hit. So short Markov chains set
out from the draws. They follow the posterior and not the proposal, and the weights at the points
that they reach show how much of it the proposal would rarely hit.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from occamflow.arrays import Array, Random, log_sum_exp
from occamflow.inference import settings
from occamflow.inference.annealing import Annealed
from occamflow.inference.integral import Diagnostics
from occamflow.inference.moves import Particles, chains
from occamflow.inference.weights import WeightedSample


@dataclass(frozen=True)
class Diagnosis:
    """An importance sample, with the points that Markov chains reached from it."""

    sample: WeightedSample
    visited: Particles  # by the chains
    ratios: Array  # the weights at those points, over the mean weight

    @classmethod
    def of(
        cls, sample: WeightedSample, count: int, annealed: Annealed | None, random: Random
    ) -> "Diagnosis":
        """Run chains from `count` of the draws, and from any annealed particles."""
        proposal = sample.proposal
        starts = sample.resampled(count, random)
        if annealed and not np.isnan(annealed.log_value):
            # If annealing has passed the main mode by, its particles stand for only the rest.
            share = np.exp(annealed.log_value - sample.log_value + 1)
            others = annealed.particles.select(
                random.random(len(annealed.particles.points)) < share
            )
            starts = starts.joined(others.folded(proposal.ordering, random))
        steps = settings.CHAIN_STEPS + min(proposal.problem.dimensions // 2, 16)
        history = chains(proposal.problem, starts, proposal.mixture, steps, random)
        visited = history[-1].joined(*history[-2:0:-1][:3]).folded(proposal.ordering, random)
        log_ratios = proposal.log_weights(visited) - sample.log_value
        return cls(sample, visited, np.exp(np.clip(log_ratios, -600, 600)))

    @property
    def unseen_share(self) -> float:
        """The share of the posterior in which not even one of the draws is expected."""
        expected = np.cumsum(self.sample.count / len(self.ratios) / np.sort(self.ratios)[::-1])
        return float(np.mean(expected < 1))

    @property
    def error(self) -> float:
        """The standard error of ln Z, allowing for the share that the draws have not seen."""
        return float(np.hypot(self.sample.error, np.log1p(-min(self.unseen_share, 0.99))))

    def blind_spot(self, accuracy: float) -> float:
        """Return the error that the few checks of a black-box likelihood could let pass.

        It is larger if the posterior's shape was hard to fit, and zero for any other likelihood.
        """
        proposal = self.sample.proposal
        misfit = 1.0 if proposal.is_refitted else min(2 * (1 - self.sample.efficiency), 1)
        return proposal.problem.is_black_box * misfit * settings.UNCOVERED * accuracy

    def draws_to_describe(self, accuracy: float) -> float:
        """Return the draws needed to show the posterior of a black-box likelihood.

        Any other likelihood gets more draws for that purpose later, and needs none here.
        """
        if not self.sample.proposal.problem.is_black_box:
            return 0.0
        return min(4 / accuracy**2, settings.EFFECTIVE_DRAWS) / self.sample.efficiency

    @property
    def pareto_k(self) -> float:
        """The shape of the weights' upper tail, with the tail's length as in Vehtari and others."""
        logs = self.sample.log_weights
        return pareto_k(np.sort(logs)[-int(min(3 * np.sqrt(self.sample.count), len(logs) / 5)) :])

    @property
    def fringe_share(self) -> float:
        """The share of the posterior that lies where the proposal is far thinner than is usual.

        Enough draws can cover such a fringe, but it is often the near end of a ridge, and only
        another round shows how far that goes.
        """
        logs = np.log(self.ratios)
        low, middle, high = np.quantile(logs, [0.25, 0.5, 0.75])
        return float(np.mean(logs > middle + max(settings.FRINGE, 2.5 * (high - low))))

    def has_fringe(self, accuracy: float) -> bool:
        """Return whether the fringe calls for another round of adaptation.

        It does not among a crowd of faint modes, or on the flank of a lone mode. Those need only
        draws.
        """
        proposal = self.sample.proposal
        is_in_reach = proposal.least_draws > 0 or proposal.problem.is_unimodal
        if proposal.problem.is_black_box:  # whose ridges no reduction has straightened
            most = settings.USUAL_ACCURACY if proposal.is_refitted else settings.DOUBT
            accuracy = min(accuracy, most)
        return self.fringe_share > accuracy and not is_in_reach

    @property
    def is_inefficient(self) -> bool:
        """Whether a black-box likelihood's proposal fits too badly for its few checks to judge."""
        proposal = self.sample.proposal
        is_exempt = proposal.least_draws > 0 or not proposal.problem.is_black_box
        return self.sample.efficiency < settings.LEAST_EFFICIENCY and not is_exempt

    @cached_property
    def _worst_ratios(self) -> Array:
        return np.sort(self.ratios)[::-1]

    def draws_to_cover(self, share: float) -> float:
        """Return how many draws would hit even the worst-covered `share` of the posterior."""
        worst = self._worst_ratios[: int(np.ceil(share * len(self.ratios)))]
        return float(settings.HITS * len(self.ratios) / np.sum(1 / worst))

    def faults(self, tolerance: float) -> tuple[str, ...]:
        """Return the failed checks that could hide more than `tolerance` in ln Z."""
        faults = []
        if self.unseen_share > tolerance:
            faults.append(f"the draws missed some {self.unseen_share:.0%} of the posterior")
        if self.sample.largest_share > tolerance and self.pareto_k > settings.PARETO_LIMIT:
            faults.append(f"a few draws carry the weight (Pareto k = {self.pareto_k:.1f})")
        return tuple(faults)

    def is_satisfied(self, accuracy: float) -> bool:
        """Return whether the estimate is as accurate as was asked, and every check agrees."""
        return bool(
            np.hypot(self.error, self.blind_spot(accuracy)) <= accuracy
            and self.sample.count >= self.draws_to_describe(accuracy) / 2
            and self.sample.count >= self.sample.proposal.least_draws
            and not (self.has_fringe(accuracy) or self.is_inefficient)
            and not self.faults(0.7 * accuracy)
        )

    def diagnostics(self, accuracy: float) -> Diagnostics:
        """Return the checks as they are reported with the evidence."""
        faults = self.faults(max(settings.DOUBT, accuracy))
        is_vague = not self.error < max(settings.LARGEST_ERROR, 2 * accuracy)
        if not faults and (is_vague or self.is_inefficient):
            faults = (f"only {self.sample.effective_size:.0f} of the draws were effective",)
        return Diagnostics(faults, self.sample.effective_size, self.pareto_k)


def pareto_k(largest: Array) -> float:
    """Fit a generalised Pareto distribution to the largest weights, and return its shape k.

    `largest` holds their logs in ascending order. The estimator is that of Zhang and Stephens
    (2009).
    """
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
    return float(np.nan_to_num(np.log1p(-slope * excess).mean(), nan=np.inf, posinf=np.inf))
