"""The evidence from a few hundred evaluations, for a smooth posterior with few modes."""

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
from occamflow.inference.lattice.flanks import as_nodes, ridges_from
from occamflow.inference.lattice.rule import Nodes, Rule
from occamflow.inference.lattice.search import Landscape, integrand_of
from occamflow.inference.problem import Problem
from occamflow.inference.weights import relative_error

_SHIFTS = 8  # of the lattice, whose scatter is the error
_MOST_NODES = 2048  # in one lattice. Past that, a proposal that adapts does better
_LEAST_SHARED = 32  # nodes on each of several peaks, whose shares of the integrand are less smooth


def by_lattice(problem: Problem, found: Landscape, accuracy: float, random: Random) -> Integral:
    """The integral, with a fault if the peaks found do not stand well enough for the posterior."""
    (peaks, lines), integrand = found, integrand_of(problem, random)
    # Mass counts as unseen if one node there would move the result by half the accuracy.
    size, heaviest = 4 << min(problem.dimensions, 5), _SHIFTS * accuracy / 2
    if peaks.heights.max() > IMPOSSIBLE:
        ridges = ridges_from(integrand_of(problem), peaks, accuracy / 8)
        if Rule(peaks, size).unseen_shares(as_nodes(peaks, ridges), heaviest) > accuracy / 4:
            peaks = peaks.joined(ridges)
    size = max(size, _LEAST_SHARED) if len(peaks.heights) > 1 else size
    shares = np.cbrt(
        np.nan_to_num(np.exp(peaks.log_masses - peaks.log_masses.max()), nan=1)
    ).ravel()

    def rule(size: int, shifts: int = _SHIFTS) -> Rule:
        sizes = np.maximum(size * shares, 4).astype(int).tolist()
        return Rule(peaks.of_cases(np.zeros(shifts, dtype=int)), sizes)

    rounds, faults = list[Nodes](), tuple[str, ...]()
    while True:
        rounds.append(rule(size).nodes(integrand, random))
        points, logs = _pooled(rounds)
        error = relative_error(log_sum_exp(logs, 0))
        unseen = rule(size, 1).unseen_shares(lines.nodes, heaviest).max()
        if logs.max() > IMPOSSIBLE and error <= settings.GOAL * accuracy and unseen <= accuracy / 2:
            break
        size *= 2
        if (
            not size * shares.sum() * max(error / accuracy, 1) <= _MOST_NODES
            or not problem.budget.left
        ):
            faults = ("the weights of the draws scatter too much",)
            break

    def draw(count: int, random: Random) -> Array:
        while _effective_size(_pooled(rounds)[1]) < count and len(rounds) < count:
            rounds.append(rule(max(size, count // 32)).nodes(integrand, random))
        points, logs = _pooled(rounds)
        return points[resample(normalised(logs.ravel()), count, random)]

    logs = logs.ravel()
    return Integral(
        float(log_sum_exp(logs)),
        error,
        IMPORTANCE_SAMPLING,
        draw,
        points[resample(normalised(logs), SKETCH, random)],
        peak=float(peaks.heights.max()) - problem.dimensions * LOG_ROOT_TWO_PI,
        diagnostics=Diagnostics(
            faults, _effective_size(logs), pareto_k(np.sort(logs)[-int(2 * np.sqrt(len(logs))) :])
        ),
    )


def _pooled(rounds: list[Nodes]) -> tuple[Array, Array]:
    """All the points, and their log weights by node and shift, which add up to the integral."""
    sizes = np.array([len(own.log_weights) for own in rounds])
    shares = np.log(sizes / (sizes.sum() * _SHIFTS))
    logs = [own.log_weights[..., 0] + share for own, share in zip(rounds, shares, strict=True)]
    scores = np.concatenate([own.scores for own in rounds], axis=1)
    return scores.reshape(len(scores), -1).T, np.concatenate(logs)


def _effective_size(logs: Array) -> float:
    return float(1 / np.sum(normalised(logs.ravel()) ** 2))
