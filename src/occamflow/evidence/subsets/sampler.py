"""Estimate the sum over subsets by sampling, where there are too many to list.

Many chains explore the posterior, and a proposal is fitted to where they have been. They then also
jump to draws from it, which carries them between modes in the right proportion. Those same draws
give the evidence, by Meng and Wong's bridge sampling between the proposal and the posterior. For a
given proposal the chains are independent, so their scatter gives every error.
"""

import logging
from typing import NamedTuple

import numpy as np
from scipy import special

from occamflow.arrays import IMPOSSIBLE, Array, Random, log_sum_exp, resample
from occamflow.evidence.subsets.average import BEST_SUBSETS, Inclusion, SubsetSum
from occamflow.evidence.subsets.chains import Moves, scattered, summits
from occamflow.evidence.subsets.proposal import SubsetProposal
from occamflow.evidence.subsets.space import States, SubsetSpace
from occamflow.inference import settings
from occamflow.inference.budget import Budget
from occamflow.inference.integral import Diagnostics

_log = logging.getLogger(__name__)

_CHAINS = 512  # enough to spread NumPy's overhead, and to tell each error to 3%
_JUMPS, _FLIPS = 8, 4  # in a cycle
_FIRST_CYCLES, _LONGEST_ROUND = 2, 32
_PATIENCE = 6  # a round is run on to the accuracy if that takes at most this times what it counts
_KEPT = 32  # states of each chain
_INCLUSION_SHARE = 0.25  # of the accuracy, so that the worst of many terms still lies within it
_WORK_PER_TERM = 40.0  # of a move, besides the likelihood
_CONDITIONING_STATES = 64


class _Estimate(NamedTuple):
    """ln Z and each term's inclusion probability, with their standard errors."""

    log_evidence: float
    error: float
    inclusion: Array
    inclusion_error: Array
    disagreement: float  # the largest variance between the chains' own inclusion probabilities

    def shortfall(self, accuracy: float) -> float:
        """Return how many times as long the chains must run to reach this accuracy."""
        errors = self.error / settings.GOAL, self.inclusion_error.max() / _INCLUSION_SHARE
        return max((max(errors) / accuracy) ** 2, 2 * self.disagreement / settings.DOUBT)

    def agrees_with(self, earlier: "_Estimate", accuracy: float) -> bool:
        """Return whether ln Z has stopped growing, as it does while the chains spread out."""
        leeway = max(2 * np.hypot(self.error, earlier.error), accuracy)
        return bool(abs(self.log_evidence - earlier.log_evidence) < leeway)


def by_sampling_subsets(
    space: SubsetSpace, accuracy: float, budget: Budget, random: Random, starts: Array | None = None
) -> SubsetSum:
    """Estimate ln Z to the standard error `accuracy`, or as nearly as the budget allows.

    `starts` are subsets from an earlier run, one for each of the space's starting points.
    """
    tops = summits(space, budget, random) if starts is None else space.states(starts, space.starts)
    starts = scattered(space, tops, _CHAINS, random) if starts is None else starts
    run = _settled_run(space, _warmed_up(space, starts, random), accuracy, budget, random)
    estimate, states, kept = run.estimate, run.states, run.kept

    def draw(count: int, random: Random) -> tuple[Array, Array]:
        return kept.select(resample(np.ones(len(kept.heights)), count, random))[:2]

    inclusion = Inclusion(
        _log_odds(space, estimate, states),
        estimate.inclusion_error,
        np.bincount(kept.subsets.sum(1), minlength=space.terms + 1) / len(kept.heights),
        *_best(space, kept, tops, estimate.log_evidence),
    )
    log_evidence = estimate.log_evidence if run.record > IMPOSSIBLE else -np.inf
    diagnostics = _diagnostics(space, run, accuracy)
    return SubsetSum(log_evidence, estimate.error, inclusion, draw, diagnostics)


def _settled_run(
    space: SubsetSpace, history: States, accuracy: float, budget: Budget, random: Random
) -> "_Run":
    """Run ever longer rounds, each under a proposal fitted to the one before. Return the last."""
    states, record = history.select(slice(-_CHAINS, None)), history.heights.max()
    cycles, previous = _FIRST_CYCLES, None
    while True:
        run = _Run(Moves(SubsetProposal(space, history), random), states, record, budget)
        run.settle(cycles // 2)
        run.extend(cycles // 2)
        if previous:
            is_steady = not run.is_rising and run.estimate.agrees_with(previous, accuracy)
            is_near = run.estimate.shortfall(accuracy) < _PATIENCE or cycles == _LONGEST_ROUND
            if (is_steady and is_near) or run.affordable_cycles < _PATIENCE * run.cycles:
                run.extend_to(accuracy)
                if not (run.is_rising and run.affordable_cycles):
                    return run
        history, record, previous = run.kept, max(record, run.record), run.estimate
        cycles = min(2 * cycles, _LONGEST_ROUND)


def _warmed_up(space: SubsetSpace, starts: Array, random: Random) -> States:
    """Make local moves from these subsets, and return several states of each chain, in order."""
    points = np.resize(space.starts, (_CHAINS, space.dimensions))
    states = space.states(np.resize(starts, (_CHAINS, space.terms)), points)
    history = []
    for _ in range(2):
        moves = Moves(SubsetProposal(space, states), random)
        for _ in range(_FIRST_CYCLES):
            _move_locally(moves, states)
            history.append(states.copy())
    return States.joined(history)


def _move_locally(moves: Moves, states: States) -> None:
    for number in range(_FLIPS):
        moves.flip(states)
        if moves.space.dimensions and number % 2:
            moves.shift(states)


class _Run:
    """Chains under one proposal, and all that the estimates need of where they have been."""

    estimate: _Estimate

    def __init__(self, moves: Moves, states: States, record: float, budget: Budget) -> None:
        """Go on from these states. `record` is the highest log posterior of earlier rounds."""
        self._moves, self.states, self._budget = moves, states, budget
        self._earlier_record = record
        self._start = budget.spent
        self.cycles = 0  # that count towards the estimate
        self._steps = 0  # two in each cycle, whether it counts or not
        self.record = -np.inf
        self._held = np.zeros(states.subsets.shape)
        self._at_chains: list[Array] = []
        self._at_draws: list[Array] = []
        self._history: list[States] = []
        self._thinning = 1

    @property
    def kept(self) -> States:
        """A few states of each chain, evenly spaced. The chains alternate."""
        return States.joined(self._history)

    @property
    def affordable_cycles(self) -> int:
        """How many more cycles the budget allows, at the cost of those so far."""
        return int(
            min(self._budget.left * self._steps / 2 / (self._budget.spent - self._start), 1e9)
        )

    @property
    def is_rising(self) -> bool:
        """Whether the chains still find higher ground, and so have not settled."""
        leeway = settings.SURPRISE + self.states.heights.std()
        return bool(self.record > self._earlier_record + leeway)

    @property
    def drift(self) -> float:
        """How far ln Z has moved from the first half of the run to the second, beyond its error."""
        halves = (
            np.split(np.concatenate(ratios), 2) for ratios in (self._at_chains, self._at_draws)
        )
        (early, late), errors = zip(*map(_bridge, *halves), strict=True)
        return float(abs(late - early) - np.hypot(*errors))

    def extend_to(self, accuracy: float) -> None:
        """Run on until the estimate reaches this accuracy, or the budget ends."""
        while (shortfall := self.estimate.shortfall(accuracy)) > 1 and self.affordable_cycles:
            wanted = np.ceil(self.cycles * np.clip(shortfall - 1, 0.2, 1))
            self.extend(min(int(wanted), self.affordable_cycles))

    def settle(self, cycles: int) -> None:
        """Move on, uncounted, from the states to which the proposal was fitted.

        It is too high at those very states, which would make the evidence too low.
        """
        for _ in range(cycles):
            self._cycle()

    def extend(self, cycles: int) -> None:
        """Run so many more cycles, and update the estimate."""
        for _ in range(cycles):
            at_chains, at_draws, held = self._cycle()
            self._at_chains.append(at_chains)
            self._at_draws.append(at_draws)
            self._held += held
        self.cycles += cycles
        shares = self._held / (self.cycles * _JUMPS)
        variances = shares.var(0, ddof=1)
        self.estimate = estimate = _Estimate(
            *_bridge(np.concatenate(self._at_chains), np.concatenate(self._at_draws)),
            shares.mean(0),
            np.sqrt(variances / _CHAINS),
            float(variances.max()),
        )
        _log.info(
            "%d cycles: ln Z = %.3f +- %.3f, inclusion +- %.4f",
            *(self.cycles, *estimate[:2], estimate.inclusion_error.max()),
        )

    def _cycle(self) -> tuple[Array, Array, Array]:
        """Make jumps and then local moves, and return what `Moves.jump` does."""
        jumped = self._moves.jump(self.states, _JUMPS)
        self._note()
        _move_locally(self._moves, self.states)
        self._note()
        self._budget.spend(_CHAINS * (_JUMPS + _FLIPS) * _WORK_PER_TERM * self._moves.space.terms)
        return jumped

    def _note(self) -> None:
        """Update the record, and keep the states if their turn has come."""
        self.record = max(self.record, self.states.heights.max())
        if self._steps % self._thinning == 0:
            self._history.append(self.states.copy())
        if len(self._history) > _KEPT:
            self._history, self._thinning = self._history[::2], 2 * self._thinning
        self._steps += 1


def _bridge(at_chains: Array, at_draws: Array) -> tuple[float, float]:
    """Return ln Z and its error by bridge sampling, from ln(posterior / proposal).

    Both arguments are (moves, chains). The iteration finds the Z at which a posterior state and a
    draw from the proposal are equally often taken for each other.
    """
    log_value = float(np.median(at_chains))
    for _ in range(100):
        logs = -np.logaddexp(0, log_value - at_draws), -np.logaddexp(0, at_chains - log_value)
        from_draws, from_chains = (log_sum_exp(side, axis=0) for side in logs)
        totals = log_sum_exp(from_draws), log_sum_exp(from_chains)
        log_value += (change := float(totals[0] - totals[1]))
        if abs(change) < 1e-4:
            break
    shares = np.exp(from_draws - totals[0]) - np.exp(from_chains - totals[1])
    return log_value, float(np.sqrt(len(shares)) * shares.std(ddof=1))


def _log_odds(space: SubsetSpace, estimate: _Estimate, states: States) -> Array:
    """Return the log odds that each term is in, from the chains' counts.

    Where those are too few to tell, as for a term that was never out, its conditional probability
    is averaged over some states instead (Rao-Blackwellisation).
    """
    log_odds = special.logit(estimate.inclusion)
    rarer = np.minimum(estimate.inclusion, 1 - estimate.inclusion)
    few = states.select(slice(_CONDITIONING_STATES))
    for term in np.flatnonzero(rarer <= 2 * estimate.inclusion_error):
        flipped = space.states(few.subsets ^ (np.arange(space.terms) == term), few.points)
        gains = (few.heights - flipped.heights) * np.where(few.subsets[:, term], 1, -1)
        within, without = log_sum_exp(special.log_expit([gains, -gains]))
        log_odds[term] = within - without
    return log_odds


def _best(
    space: SubsetSpace, kept: States, tops: States, log_evidence: float
) -> tuple[Array, Array]:
    """Return the most probable subsets that were met, and their probabilities.

    Those come from their evidences if these are known, and otherwise from their counts.
    """
    if not space.dimensions:
        kept = States.joined([kept, tops])
    packed = np.packbits(kept.subsets, axis=1)
    keys = np.ascontiguousarray(packed).view(f"V{packed.shape[1]}")
    _, index, counts = np.unique(keys, return_index=True, return_counts=True)
    probability = counts / counts.sum()
    if not space.dimensions:
        probability = np.minimum(np.exp(kept.heights[index] - log_evidence), 1)
    order = np.argsort(-probability, kind="stable")[:BEST_SUBSETS]
    return kept.subsets[index[order]], probability[order]


def _diagnostics(space: SubsetSpace, run: _Run, accuracy: float) -> Diagnostics:
    """Return the checks that the run failed, and its effective sample size."""
    estimate, kept = run.estimate, run.kept
    learnt = kept.points[:, : space.learnt].reshape(len(kept.points) // _CHAINS, _CHAINS, -1)
    is_apart = np.any(learnt.mean(0).var(0) > 0.5 * learnt.var((0, 1)))
    is_spreading = run.drift > max(settings.DOUBT, accuracy)
    is_precise = estimate.error <= max(settings.LARGEST_ERROR, 2 * accuracy)
    checks = {
        "the chains were still finding better subsets": run.is_rising,
        "the chains were still spreading when the budget ran out": is_spreading,
        "the chains disagree about which terms are in": estimate.disagreement > settings.DOUBT,
        "the chains disagree about the other parameters": is_apart,
        "the draws seldom met the posterior over subsets": not is_precise,
    }
    variance = float(np.sum(estimate.inclusion * (1 - estimate.inclusion)))
    size = variance / np.sum(estimate.inclusion_error**2) if variance else np.inf
    return Diagnostics(tuple(fault for fault, holds in checks.items() if holds), float(size))
