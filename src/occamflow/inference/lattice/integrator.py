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
from occamflow.inference.lattice.peaks import Integrand, Peaks, at_nodes, climbed, scanned
from occamflow.inference.lattice.rule import Nodes, Rule
from occamflow.inference.problem import Problem
from occamflow.inference.weights import relative_error

_SHIFTS = 8  # of the lattice, whose scatter is the error
_MOST_NODES = 2048  # in one lattice. Past that, a proposal that adapts does better
_HEAVIEST = 0.25  # weight of a node in one lattice. Mass that needs more counts as unseen
_LINE_NODES = 12  # across the prior, and twice as many where axes change the shapes of terms
_NEARBY = np.array([-10.0, -5, -2.5, 0, 2.5, 5, 10])  # along a line, in sds from the peak


def peaks_of(problem: Problem, hints: Array | None = None) -> Peaks:
    """The distinct peaks reached from the hints, or else from a scan of the prior. Best first."""
    integrand, size = _integrand(problem), problem.dimensions
    if hints is None:
        starts = scanned(integrand, (size, 1, 1), 8 << min(size, 4), 2)
    else:
        starts = Peaks.round(hints.T[..., None, None], 0.01)
    found = climbed(integrand, starts, tolerance=1.0)
    centres, roots, heights = (part[..., 0, 0] for part in found)
    masses, kept = heights + found.log_volumes[:, 0, 0], []
    for place in np.argsort(-masses):
        offsets = np.linalg.solve(roots[..., place], centres[:, kept] - centres[:, [place]])
        is_new = ((offsets**2).sum(0) > settings.SAME_MODE).all()
        if not kept or (is_new and masses[place] > masses.max() - settings.MATTERS):
            kept.append(place)
    return Peaks(*(part[..., kept, :, :] for part in found))


def by_lattice(problem: Problem, peaks: Peaks, accuracy: float, random: Random) -> Integral:
    """The integral, with a fault if these peaks do not stand well enough for the posterior."""
    integrand, lines = _integrand(problem, random), _lines(problem, peaks)
    repeated = peaks.of_cases(np.zeros(_SHIFTS, dtype=int))
    rounds: list[Nodes] = []
    size, faults = 4 << min(problem.dimensions, 5), tuple[str, ...]()
    while True:
        rounds.append(Rule(repeated, size).nodes(integrand, random))
        points, logs = _pooled(rounds)
        error = relative_error(log_sum_exp(logs, 0))
        unseen = Rule(peaks, size).unseen_shares(lines, _HEAVIEST).max()
        if _has_other_peaks(lines, peaks) or not logs.max() > IMPOSSIBLE:
            faults = ("the posterior has more modes than were followed",)
            break
        if error <= settings.GOAL * accuracy and unseen <= accuracy / 2:
            break
        size *= 2
        if not size * max(error / accuracy, 1) <= _MOST_NODES or not problem.budget.left:
            faults = ("the weights of the draws scatter too much",)
            break

    def draw(count: int, random: Random) -> Array:
        while _effective_size(_pooled(rounds)[1]) < count and len(rounds) < count:
            rounds.append(Rule(repeated, max(size, count // 32)).nodes(integrand, random))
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


def _lines(problem: Problem, peaks: Peaks) -> Nodes:
    """Nodes across the whole prior, along each axis through the best peak, with axes as groups.

    They show a plateau or another mode, such as where a variance is near zero. Each line is
    weighted as if the posterior were as wide around it everywhere as it is at the peak.
    """
    size = problem.dimensions
    centre, root = peaks.centres[:, 0, 0, 0], peaks.roots[:, :, 0, 0, 0]
    sds = 1 / np.linalg.norm(np.linalg.inv(root), axis=0)
    fractions = np.linspace(0, 1, _LINE_NODES << problem.has_features)[:, None].repeat(size, axis=1)
    marks = problem.between_landmarks(fractions, range(size))
    along = np.sort(np.vstack([marks, -centre, centre + _NEARBY[:, None] * sds]), axis=0)
    scores = np.where(np.eye(size, dtype=bool)[:, None], along, centre[:, None, None])
    logs = at_nodes(_integrand(problem), np.zeros(1, dtype=int), scores[..., None])[..., 0]
    logs -= 0.5 * (scores**2).sum(0) + size * LOG_ROOT_TWO_PI
    cross_section = peaks.log_volumes[0, 0, 0] + (size - 1) * LOG_ROOT_TWO_PI - np.log(sds)
    log_weights = logs + np.log(np.gradient(along, axis=0)) + cross_section
    return Nodes(scores[:, :, None], logs[:, None], log_weights[:, None])


def _has_other_peaks(lines: Nodes, peaks: Peaks) -> bool:
    """Whether a line rises again on its way out, elsewhere than towards one of these peaks."""
    logs = np.pad(lines.log_integrand[:, 0], ((1, 1), (0, 0)), constant_values=-np.inf)
    is_top = (logs[1:-1] > logs[:-2]) & (logs[1:-1] >= logs[2:])
    return bool(is_top.sum(0).max() > len(peaks.heights))
