"""The evidence from a few hundred evaluations, for a smooth posterior with few modes."""

import math
from collections.abc import Sequence

import numpy as np

from occamflow.arrays import (
    IMPOSSIBLE,
    LOG_ROOT_TWO_PI,
    Array,
    Random,
    log_sum_exp,
    normalised,
)
from occamflow.inference import settings
from occamflow.inference.diagnosis import pareto_k
from occamflow.inference.integral import IMPORTANCE_SAMPLING, SKETCH, Diagnostics, Integral
from occamflow.inference.lattice.control import controlled
from occamflow.inference.lattice.peaks import Peaks
from occamflow.inference.lattice.proposal import SHIFTS, Proposal, proposal_for
from occamflow.inference.lattice.rule import Nodes
from occamflow.inference.lattice.search import Landscape, from_draws, integrand_of
from occamflow.inference.problem import Problem
from occamflow.inference.weights import relative_error

_MOST_NODES = 2048  # in one lattice. Past that, a proposal that adapts does better
_POOR = 2.0  # accuracies. A lattice with a larger error is refitted,
_DRAWS_PER_AXIS = 10  # once it has so many effective draws
_REFITTING_DRAWS = 1024
_MOST_CONTROLLED = 8  # dimensions, past which the series has too many terms to fit
_LEAST_WITH_DIGITS = -1e12  # ln L, below which a node's weight no longer tells its volume
_SCALES_FOR_DRAWS = (0.65, 0.85, 1.15, 1.6)  # of the logistic, in sds


def by_lattice(problem: Problem, landscape: Landscape, accuracy: float, random: Random) -> Integral:
    """Integrate by ever larger lattices on the peaks, until the error is within the accuracy.

    The integral has a fault if the peaks do not stand well enough for the posterior.
    """
    integrand = integrand_of(problem, random)
    proposal = proposal_for(integrand_of(problem), landscape, accuracy)
    rounds, size, faults = list[Nodes](), proposal.first_size, proposal.faults
    may_refit = True
    while True:
        rounds.append(proposal.nodes(integrand, size, random))
        logs = _pooled(rounds, [len(nodes.log_weights) for nodes in rounds])
        by_shift = _by_shift(proposal.peaks, rounds, logs)
        error = relative_error(by_shift)
        # So few shifts may agree by chance. That is likeliest to mislead on a first, small lattice,
        # and after many rounds, which suggest a tail that the nodes seldom reach.
        goal = accuracy * settings.GOAL ** (1 if len(rounds) == 2 else 2)
        is_accurate = logs.max() > IMPOSSIBLE and error <= goal
        is_covered = proposal.unseen_share(size, proposal.lines, accuracy) <= accuracy / 2
        if faults or (is_accurate and is_covered):
            break
        # Where the curvature at the peak has proved a poor guide, the draws' moments are better.
        is_poor = error > _POOR * accuracy or (len(rounds) > 1 and not is_covered)
        if may_refit and is_poor and _effective_size(logs) > _DRAWS_PER_AXIS * problem.dimensions:
            may_refit = False
            draws = proposal.resampled(rounds, logs, _REFITTING_DRAWS, random)
            if better := _refitted(problem, landscape, proposal, draws, accuracy):
                proposal, rounds, size = better, [], better.first_size
                continue
        # After a first near miss, a second lattice of the same size is enough.
        growth = 1 if len(rounds) == 1 and is_covered and error <= accuracy else 2
        size, needed = growth * size, 2 * len(rounds[-1].log_weights) * max(error / accuracy, 1)
        if not needed <= _MOST_NODES or not problem.budget.left:
            faults = ("the weights of the draws scatter too much",)
            break

    def draw(count: int, random: Random) -> Array:
        worth = [_effective_size(nodes.log_weights) for nodes in rounds]
        while sum(worth) < count and len(rounds) < SHIFTS**2:
            scale, efficiency = _best_for_draws(proposal, size, rounds[-1])
            needed = min(1.1 * (count - sum(worth)) / efficiency, 2 * count) / SHIFTS
            rounds.append(proposal.nodes(integrand, max(size, math.ceil(needed)), random, scale))
            worth.append(_effective_size(rounds[-1].log_weights))
        return proposal.resampled(rounds, _pooled(rounds, worth), count, random)

    logs = logs.ravel()
    tail = np.sort(logs)[-int(2 * np.sqrt(len(logs))) :]
    return Integral(
        float(log_sum_exp(by_shift)),
        error,
        IMPORTANCE_SAMPLING,
        draw,
        proposal.resampled(rounds, logs, SKETCH, random),
        peak=float(landscape.peaks.heights.max()) - problem.dimensions * LOG_ROOT_TWO_PI,
        diagnostics=Diagnostics(faults, _effective_size(logs), pareto_k(tail)),
    )


def _refitted(
    problem: Problem, landscape: Landscape, old: Proposal, draws: Array, accuracy: float
) -> Proposal | None:
    """Return a proposal with the moments of these posterior draws, if a sound one can have them."""
    if not (refitted := from_draws(problem, landscape, draws)):
        return None
    # The far end of a ridge has little part in the moments, and would be lost.
    if old.ridges:
        beyond = old.ridges.shares @ ~refitted.covers(old.ridges.crests.points)
        if beyond * np.exp(old.ridges.peak.log_masses - refitted.peaks.log_masses) > accuracy:
            return None
    proposal = proposal_for(integrand_of(problem), refitted, accuracy)
    return None if proposal.faults else proposal


def _by_shift(peaks: Peaks, rounds: list[Nodes], logs: Array) -> Array:
    """Return ln of each shift's part of the integral, with control variates if it can."""
    plain, top = log_sum_exp(logs, 0), logs.max()
    log_integrand = np.concatenate([nodes.log_integrand[..., 0] for nodes in rounds])
    if len(peaks.centres) > _MOST_CONTROLLED or not log_integrand.min() > _LEAST_WITH_DIGITS:
        return plain
    scores = np.concatenate([nodes.scores[..., 0] for nodes in rounds], axis=1)
    log_cells = logs - log_integrand + np.log(SHIFTS)
    better = top + np.log(controlled(np.exp(logs - top), scores, log_cells, peaks))
    return better if np.isfinite(better).all() else plain


def _best_for_draws(proposal: Proposal, size: int, reference: Nodes) -> tuple[float, float]:
    """Return the scale that evens the weights best, and its effective draws for each unit of size.

    An integral is best served by a wide lattice, most of whose nodes are too light to be drawn.
    """
    rules = (proposal.rule(size, SHIFTS, scale) for scale in _SCALES_FOR_DRAWS)
    worth = np.array([1 / np.nanmean(1 / rule.effective_sizes(reference)) for rule in rules])
    best = int(np.nan_to_num(worth).argmax())
    return _SCALES_FOR_DRAWS[best], float(np.fmax(worth[best] / size, 1e-3))


def _pooled(rounds: list[Nodes], worth: Sequence[float]) -> Array:
    """Weight the rounds by their worth. The logs, (nodes, shifts), then sum to the integral."""
    shares = np.log(np.divide(worth, sum(worth) * SHIFTS))
    pairs = zip(rounds, shares, strict=True)
    return np.concatenate([nodes.log_weights[..., 0] + share for nodes, share in pairs])


def _effective_size(logs: Array) -> float:
    return float(1 / np.sum(normalised(logs.ravel()) ** 2))
