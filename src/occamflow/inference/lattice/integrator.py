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
from occamflow.inference.lattice.flanks import Lines, as_nodes, ridges_from
from occamflow.inference.lattice.peaks import Integrand, Peaks, climbed, scanned
from occamflow.inference.lattice.rule import Nodes, Rule
from occamflow.inference.problem import Problem
from occamflow.inference.weights import relative_error

_SHIFTS = 8  # of the lattice, whose scatter is the error
_MOST_NODES = 2048  # in one lattice. Past that, a proposal that adapts does better
_LEAST_SHARED = 32  # nodes on each of several peaks, whose shares of the integrand are less smooth
_SAME_PEAK = 9.0  # squared distance in sds
_LINE_NODES = 12  # across the prior, and twice as many where axes change the shapes of terms


def peaks_of(problem: Problem, hints: Array | None = None) -> Peaks:
    """The distinct peaks reached from the hints, or else from a scan of the prior. Best first."""
    integrand, size = _integrand(problem), problem.dimensions
    if hints is None:
        starts = scanned(integrand, (size, 1, 1), (4 << min(size, 4)) << problem.has_features, 2)
    else:
        starts = Peaks.round(hints.T[..., None, None], 0.01)
    found = climbed(integrand, starts, tolerance=0.8)
    centres, roots, _ = (part[..., 0, 0] for part in found)
    masses, kept = found.log_masses.ravel(), []
    for place in np.argsort(-masses):
        offsets = np.linalg.solve(roots[..., place], centres[:, kept] - centres[:, [place]])
        is_new = ((offsets**2).sum(0) > _SAME_PEAK).all()
        if not kept or (is_new and masses[place] > masses.max() - settings.MATTERS):
            kept.append(place)
    return found.select(kept)


def by_lattice(problem: Problem, peaks: Peaks, accuracy: float, random: Random) -> Integral:
    """The integral, with a fault if these peaks do not stand well enough for the posterior."""
    smooth, integrand, dimensions = (
        _integrand(problem),
        _integrand(problem, random),
        problem.dimensions,
    )
    fractions = np.linspace(0, 1, _LINE_NODES << problem.has_features)[:, None]
    marks = problem.between_landmarks(fractions.repeat(dimensions, axis=1), range(dimensions))
    lines = Lines.through(smooth, peaks, marks)
    is_lost = lines.tops > len(peaks.heights) or not peaks.heights.max() > IMPOSSIBLE
    # Mass counts as unseen if one node there would move the result by half the accuracy.
    size, heaviest = 4 << min(dimensions, 5), _SHIFTS * accuracy / 2
    if not is_lost:
        ridges = ridges_from(smooth, peaks, accuracy / 8)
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
        if is_lost:
            faults = ("the posterior has more modes than were followed",)
            break
        if error <= settings.GOAL * accuracy and unseen <= accuracy / 2:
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


def _integrand(problem: Problem, random: Random | None = None) -> Integrand:
    return lambda _, scores: problem.log_likelihood(scores[..., 0].T, random)[:, None]


def _pooled(rounds: list[Nodes]) -> tuple[Array, Array]:
    """All the points, and their log weights by node and shift, which add up to the integral."""
    sizes = np.array([len(own.log_weights) for own in rounds])
    shares = np.log(sizes / (sizes.sum() * _SHIFTS))
    logs = [own.log_weights[..., 0] + share for own, share in zip(rounds, shares, strict=True)]
    scores = np.concatenate([own.scores for own in rounds], axis=1)
    return scores.reshape(len(scores), -1).T, np.concatenate(logs)


def _effective_size(logs: Array) -> float:
    return float(1 / np.sum(normalised(logs.ravel()) ** 2))
