"""The evidence from a few hundred evaluations, for a smooth posterior with few modes."""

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
from occamflow.inference.lattice.peaks import Integrand, Peaks
from occamflow.inference.lattice.ridges import Ridges, Straightening
from occamflow.inference.lattice.rule import Nodes, Rule
from occamflow.inference.lattice.search import Landscape, integrand_of
from occamflow.inference.problem import Problem
from occamflow.inference.weights import relative_error

_SHIFTS = 8  # of the lattice, whose scatter is the error
_MOST_NODES = 2048  # in one lattice. Past that, a proposal that adapts does better
_LEAST_UNEVEN = (
    32  # nodes, where peaks share the integrand or it is straightened, and so less smooth
)


class _Cover(NamedTuple):
    """Gaussians that cover the posterior, in the scores or in straightened coordinates."""

    peaks: Peaks
    straightening: Straightening | None
    lines: Nodes  # on which to test it
    faults: tuple[str, ...] = ()

    def rule(self, size: int, shifts: int = 1) -> Rule:
        """With so many nodes on the heaviest Gaussian, and fewer on the others."""
        masses = np.nan_to_num(self.peaks.log_masses - self.peaks.log_masses.max()).ravel()
        sizes = np.maximum(size * np.exp(masses / 3), 4).astype(int).tolist()
        return Rule(self.peaks.of_cases(np.zeros(shifts, dtype=int)), sizes)

    def nodes(self, integrand: Integrand, size: int, random: Random) -> Nodes:
        """Of all the shifts, at their scores."""
        if not self.straightening:
            return self.rule(size, _SHIFTS).nodes(integrand, random)
        nodes = self.rule(size, _SHIFTS).nodes(self.straightening.integrand(integrand), random)
        return nodes._replace(scores=self.straightening.to_scores(nodes.scores)[0])


def by_lattice(problem: Problem, found: Landscape, accuracy: float, random: Random) -> Integral:
    """The integral, with a fault if the peaks found do not stand well enough for the posterior."""
    integrand, size = integrand_of(problem, random), 4 << min(problem.dimensions, 5)
    cover = _covered(integrand_of(problem), found, size, accuracy)
    if cover.straightening or len(cover.peaks.heights) > 1:
        size = max(size, _LEAST_UNEVEN)
    rounds, faults = list[Nodes](), cover.faults
    while True:
        rounds.append(cover.nodes(integrand, size, random))
        points, logs = _pooled(rounds)
        error = relative_error(log_sum_exp(logs, 0))
        is_covered = _unseen(cover.rule(size), cover.lines, accuracy) <= accuracy / 2
        if faults or (logs.max() > IMPOSSIBLE and error <= settings.GOAL * accuracy and is_covered):
            break
        size, needed = 2 * size, 2 * len(rounds[-1].log_weights) * max(error / accuracy, 1)
        if not needed <= _MOST_NODES or not problem.budget.left:
            faults = ("the weights of the draws scatter too much",)
            break

    def draw(count: int, random: Random) -> Array:
        while _effective_size(_pooled(rounds)[1]) < count and len(rounds) < _SHIFTS**2:
            rounds.append(cover.nodes(integrand, max(size, count // _SHIFTS), random))
        points, logs = _pooled(rounds)
        return points[resample(normalised(logs.ravel()), count, random)]

    logs = logs.ravel()
    tail = np.sort(logs)[-int(2 * np.sqrt(len(logs))) :]
    return Integral(
        float(log_sum_exp(logs)),
        error,
        IMPORTANCE_SAMPLING,
        draw,
        points[resample(normalised(logs), SKETCH, random)],
        peak=float(found.peaks.heights.max()) - problem.dimensions * LOG_ROOT_TWO_PI,
        diagnostics=Diagnostics(faults, _effective_size(logs), pareto_k(tail)),
    )


def _covered(integrand: Integrand, found: Landscape, size: int, accuracy: float) -> _Cover:
    """The peaks alone, if a lattice of this size on them would meet the mass on their ridges."""
    cover = _Cover(found.peaks, None, found.lines.nodes)
    while cover.peaks.heights.max() > IMPOSSIBLE:
        ridges = Ridges.of(integrand, cover.peaks, accuracy / 8)
        if not _unseen(cover.rule(size), ridges.nodes, accuracy) > accuracy / 4:
            break
        if not ridges.bent_share > accuracy:
            along = ridges.crests.select(ridges.shares > accuracy / 100).gaussians
            return cover._replace(peaks=cover.peaks.joined(along))
        straightening = None if cover.straightening else ridges.straightening(integrand, accuracy)
        # Any other peaks must prove to be only further points on the ridge.
        if not (straightening and straightening.holds(cover.peaks.centres)):
            return cover._replace(faults=("a bent ridge could not be followed",))
        integrand = straightening.integrand(integrand)
        centre = np.zeros_like(cover.peaks.centres)
        peak = Peaks.round(centre)._replace(heights=integrand(np.zeros(1, int), centre[:, 0])[None])
        cover = _Cover(peak, straightening, straightening.nodes(cover.lines))
    return cover


def _unseen(rule: Rule, reference: Nodes, accuracy: float) -> float:
    """The share of the mass that lies where one node would move the result by half the accuracy."""
    return rule.unseen_shares(reference, _SHIFTS * accuracy / 2).max()


def _pooled(rounds: list[Nodes]) -> tuple[Array, Array]:
    """All the points, and their log weights by node and shift, which add up to the integral."""
    sizes = np.array([len(own.log_weights) for own in rounds])
    shares = np.log(sizes / (sizes.sum() * _SHIFTS))
    logs = [own.log_weights[..., 0] + share for own, share in zip(rounds, shares, strict=True)]
    scores = np.concatenate([own.scores for own in rounds], axis=1)
    return scores.reshape(len(scores), -1).T, np.concatenate(logs)


def _effective_size(logs: Array) -> float:
    return float(1 / np.sum(normalised(logs.ravel()) ** 2))
