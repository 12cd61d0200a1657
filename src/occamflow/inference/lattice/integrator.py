"""The evidence from a few hundred evaluations, for a smooth posterior with few modes."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from occamflow.arrays import (
    IMPOSSIBLE,
    LOG_ROOT_TWO_PI,
    Array,
    Random,
    log_sum_exp,
    normalised,
    resample,
)
from occamflow.inference import settings
from occamflow.inference.diagnosis import pareto_k
from occamflow.inference.integral import IMPORTANCE_SAMPLING, SKETCH, Diagnostics, Integral
from occamflow.inference.lattice.control import controlled
from occamflow.inference.lattice.peaks import Integrand, Peaks
from occamflow.inference.lattice.ridges import Ridges
from occamflow.inference.lattice.rule import LatticeRule, Nodes
from occamflow.inference.lattice.search import Landscape, from_draws, integrand_of
from occamflow.inference.lattice.straightening import RidgeCoordinates
from occamflow.inference.problem import Problem
from occamflow.inference.weights import relative_error

_SHIFTS = 8  # of the lattice, whose scatter is the error
_MOST_NODES = 2048  # in one lattice. Past that, a proposal that adapts does better
# The fewest nodes where peaks share the integrand or it is straightened, and so is less smooth.
_LEAST_IF_UNEVEN = 32
_POOR = 2.0  # accuracies. A lattice with a larger error is refitted,
_DRAWS_PER_AXIS = 10  # once it has so many effective draws
_MOST_CONTROLLED = 8  # dimensions, past which the series has too many terms to fit
_LEAST_WITH_DIGITS = -1e12  # ln L, below which a node's weight no longer tells its volume
_SCALES_FOR_DRAWS = (0.65, 0.85, 1.15, 1.6)  # of the logistic, in sds


class _Proposal(NamedTuple):
    """Gaussians that cover the posterior, in the scores or in straightened coordinates."""

    peaks: Peaks
    coordinates: RidgeCoordinates | None
    lines: Nodes  # on which to test it
    size: int  # of the smallest lattice that will do
    faults: tuple[str, ...] = ()

    @property
    def first_size(self) -> int:
        is_uneven = self.coordinates or len(self.peaks.heights) > 1
        return max(self.size, _LEAST_IF_UNEVEN) if is_uneven else self.size

    def rule(self, size: int, shifts: int = 1, scale: float | None = None) -> LatticeRule:
        """Return a rule with so many nodes on the heaviest Gaussian, and fewer on the others."""
        masses = np.nan_to_num(self.peaks.log_masses - self.peaks.log_masses.max()).ravel()
        sizes = np.maximum(size * np.exp(masses / 3), 4).astype(int).tolist()
        return LatticeRule(self.peaks.of_cases(np.zeros(shifts, dtype=int)), sizes, scale)

    def nodes(
        self, integrand: Integrand, size: int, random: Random, scale: float | None = None
    ) -> Nodes:
        """Evaluate every shift of a rule. The shifts are the cases of the result."""
        if self.coordinates:
            integrand = self.coordinates.integrand(integrand)
        return self.rule(size, _SHIFTS, scale).nodes(integrand, random)

    def resampled(self, rounds: list[Nodes], logs: Array, count: int, random: Random) -> Array:
        """Choose among all rounds' nodes by these log weights, and return their scores."""
        nodes = np.concatenate([nodes.scores for nodes in rounds], axis=1)
        chosen = nodes.reshape(len(nodes), -1)[:, resample(normalised(logs.ravel()), count, random)]
        return (self.coordinates.to_scores(chosen)[0] if self.coordinates else chosen).T

    def unseen_share(self, size: int, reference: Nodes, accuracy: float) -> float:
        """Return the mass's share where one node would move the result by half the accuracy."""
        return self.rule(size).unseen_shares(reference, _SHIFTS * accuracy / 2).max()


def by_lattice(problem: Problem, landscape: Landscape, accuracy: float, random: Random) -> Integral:
    """Integrate by ever larger lattices on the peaks, until the error is within the accuracy.

    The integral has a fault if the peaks do not stand well enough for the posterior.
    """
    integrand = integrand_of(problem, random)
    proposal = _proposal(integrand_of(problem), landscape, accuracy)
    rounds, size, faults = list[Nodes](), proposal.first_size, proposal.faults
    may_refit = True
    while True:
        rounds.append(proposal.nodes(integrand, size, random))
        logs = _pooled(rounds, [len(nodes.log_weights) for nodes in rounds])
        by_shift = _by_shift(proposal.peaks, rounds, logs)
        error = relative_error(by_shift)
        # So few shifts may agree by chance, and a first, small lattice is the likeliest to be off.
        goal = accuracy * settings.GOAL ** (2 if len(rounds) == 1 else 1)
        is_accurate = logs.max() > IMPOSSIBLE and error <= goal
        is_covered = proposal.unseen_share(size, proposal.lines, accuracy) <= accuracy / 2
        if faults or (is_accurate and is_covered):
            break
        # Where the curvature at the peak has proved a poor guide, the draws' moments are better.
        is_poor = error > _POOR * accuracy or (len(rounds) > 1 and not is_covered)
        if may_refit and is_poor and _effective_size(logs) > _DRAWS_PER_AXIS * problem.dimensions:
            may_refit = False
            refitted = from_draws(problem, landscape, proposal.resampled(rounds, logs, 1024, random))
            if refitted and not (new := _proposal(integrand_of(problem), refitted, accuracy)).faults:
                proposal, rounds, size = new, [], new.first_size
                continue
        # After a first near miss, a second lattice of the same size is enough.
        growth = 1 if len(rounds) == 1 and is_covered and error <= accuracy else 2
        size, needed = growth * size, 2 * len(rounds[-1].log_weights) * max(error / accuracy, 1)
        if not needed <= _MOST_NODES or not problem.budget.left:
            faults = ("the weights of the draws scatter too much",)
            break

    def draw(count: int, random: Random) -> Array:
        worth = [_effective_size(nodes.log_weights) for nodes in rounds]
        while sum(worth) < count and len(rounds) < _SHIFTS**2:
            scale, efficiency = _best_for_draws(proposal, size, rounds[-1])
            needed = min(1.1 * (count - sum(worth)) / efficiency, 2 * count) / _SHIFTS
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


def usual_size(dimensions: int) -> int:
    """Return the nodes of a lattice that is enough for a nearly normal posterior."""
    return int(2 ** np.clip(dimensions + 1, 3, 6))


def _by_shift(peaks: Peaks, rounds: list[Nodes], logs: Array) -> Array:
    """Return ln of each shift's part of the integral, with control variates if it can."""
    plain, top = log_sum_exp(logs, 0), logs.max()
    log_integrand = np.concatenate([nodes.log_integrand[..., 0] for nodes in rounds])
    if len(peaks.centres) > _MOST_CONTROLLED or not log_integrand.min() > _LEAST_WITH_DIGITS:
        return plain
    scores = np.concatenate([nodes.scores[..., 0] for nodes in rounds], axis=1)
    log_cells = logs - log_integrand + np.log(_SHIFTS)
    better = top + np.log(controlled(np.exp(logs - top), scores, log_cells, peaks))
    return better if np.isfinite(better).all() else plain


def _proposal(integrand: Integrand, landscape: Landscape, accuracy: float) -> _Proposal:
    """Return a proposal that also meets the mass on the ridges that leave the best peak.

    The cures are, from the cheapest: a larger lattice, more Gaussians along a straight ridge, and
    coordinates that straighten a bent one.
    """
    size = usual_size(len(landscape.peaks.centres))
    proposal = _Proposal(landscape.peaks, None, landscape.lines.nodes, size)
    while proposal.peaks.heights.max() > IMPOSSIBLE:
        ridges = Ridges.of(integrand, proposal.peaks, accuracy / 8)
        peaks = proposal.peaks
        proposal = proposal._replace(peaks=ridges.widened_peak.joined(peaks.select(slice(1, None))))
        for larger in dict.fromkeys(max(size, least) for least in (0, 16, 22, _LEAST_IF_UNEVEN)):
            if not proposal.unseen_share(larger, ridges.nodes, accuracy) > accuracy / 4:
                return proposal._replace(size=larger)
        if not ridges.bent_share > accuracy:
            along = ridges.crests.select(ridges.shares > accuracy / 100).gaussians
            return proposal._replace(peaks=proposal.peaks.joined(along))

        coordinates = None
        if not proposal.coordinates:
            coordinates = RidgeCoordinates.of(ridges, integrand, accuracy)
        # Any other peaks must prove to be only further points on the ridge.
        if not (coordinates and coordinates.covers(peaks.centres)):
            return proposal._replace(faults=("a bent ridge could not be followed",))
        integrand = coordinates.integrand(integrand)
        centre = np.zeros_like(proposal.peaks.centres)
        height = integrand(np.zeros(1, int), centre[:, 0])[None]
        peak = Peaks.spherical(centre)._replace(heights=height)
        proposal = _Proposal(peak, coordinates, coordinates.nodes(proposal.lines), size)
    return proposal


def _best_for_draws(proposal: _Proposal, size: int, reference: Nodes) -> tuple[float, float]:
    """Return the scale that evens the weights best, and its effective draws for each unit of size.

    An integral is best served by a wide lattice, most of whose nodes are too light to be drawn.
    """
    rules = (proposal.rule(size, _SHIFTS, scale) for scale in _SCALES_FOR_DRAWS)
    worth = np.array([1 / np.nanmean(1 / rule.effective_sizes(reference)) for rule in rules])
    best = int(np.nan_to_num(worth).argmax())
    return _SCALES_FOR_DRAWS[best], float(np.fmax(worth[best] / size, 1e-3))


def _pooled(rounds: list[Nodes], worth: Sequence[float]) -> Array:
    """Weight the rounds by their worth. The logs, (nodes, shifts), then sum to the integral."""
    shares = np.log(np.divide(worth, sum(worth) * _SHIFTS))
    pairs = zip(rounds, shares, strict=True)
    return np.concatenate([nodes.log_weights[..., 0] + share for nodes, share in pairs])


def _effective_size(logs: Array) -> float:
    return float(1 / np.sum(normalised(logs.ravel()) ** 2))
