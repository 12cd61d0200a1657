"""A brief search for the peaks of a smooth posterior."""

from typing import NamedTuple

import numpy as np

from occamflow.arrays import Array, Random
from occamflow.inference import settings
from occamflow.inference.lattice.lines import Lines
from occamflow.inference.lattice.peaks import Integrand, Peaks, climbed, scanned, squares
from occamflow.inference.problem import Problem

_TOLERANCE, _SPACING = 0.8, 0.5  # in sds. A wider stencil would fall off a bent ridge
_SAME_PEAK = 9.0  # squared distance in sds
_FAINT_PRIOR = 0.01  # of its precision
_LINE_NODES = 12  # across the prior, and twice as many where axes change the shapes of terms
_MOST_BUMPS = 3  # on the lines, from which climbs set out


class Landscape(NamedTuple):
    peaks: Peaks  # distinct, and the most massive first
    lines: Lines  # through the first

    @property
    def centres(self) -> Array:
        """(peaks, dimensions)"""
        return self.peaks.centres[:, :, 0, 0].T


def integrand_of(problem: Problem, random: Random | None = None) -> Integrand:
    """The problem as one case with one group."""
    return lambda _, scores: problem.log_likelihood(scores[..., 0].T, random)[:, None]


def explored(problem: Problem, hints: Array | None = None) -> Landscape:
    """By climbs from the hints or a scan, and then from any bumps on lines through the best."""
    integrand, size = integrand_of(problem), problem.dimensions
    peaks = _distinct(_first_peaks(problem) if hints is None else _from(integrand, hints, 0.01))
    fractions = np.linspace(0, 1, _LINE_NODES << problem.has_features)[:, None]
    marks = problem.between_landmarks(fractions.repeat(size, axis=1), range(size))
    lines = Lines.through(integrand, peaks, marks)
    if not len(lines.bumps):
        return Landscape(peaks, lines)
    both = _distinct(peaks.joined(_from(integrand, lines.bumps[:_MOST_BUMPS], 0.1)))
    is_moved = _is_apart(peaks.select([0]), both.select([0]))
    return Landscape(both, Lines.through(integrand, both, marks) if is_moved else lines)


def _first_peaks(problem: Problem) -> Peaks:
    """From the best point of a scan, one climber heeds the prior and one at first does not.

    Where prior and data conflict, there is a mode near each.
    """
    integrand, size = integrand_of(problem), problem.dimensions

    def with_and_without(cases: Array, scores: Array) -> Array:
        return integrand(cases, scores) + (1 - _FAINT_PRIOR) / 2 * cases[:, None] * squares(scores)

    start = scanned(integrand, (size, 1, 1), (2 << min(size, 4)) << 2 * problem.has_features, 1)
    both = climbed(with_and_without, start.of_cases(np.zeros(2, dtype=int)), _TOLERANCE, _SPACING)
    first, second = both.of_cases(slice(1)), both.of_cases(slice(1, 2))
    return (
        first.joined(climbed(integrand, second, _TOLERANCE, _SPACING))
        if _is_apart(first, second)
        else first
    )


def _from(integrand: Integrand, points: Array, width: float) -> Peaks:
    return climbed(integrand, Peaks.round(points.T[..., None, None], width), _TOLERANCE, _SPACING)


def _is_apart(peaks: Peaks, one: Peaks) -> bool:
    """Whether that one lies outside each of these."""
    offsets = (one.centres - peaks.centres)[..., 0, 0].T[..., None]
    steps = np.linalg.solve(np.moveaxis(peaks.roots[..., 0, 0], -1, 0), offsets)
    return bool(((steps**2).sum((1, 2)) > _SAME_PEAK).all())


def _distinct(peaks: Peaks) -> Peaks:
    masses = peaks.log_masses.ravel()
    first, *others = np.argsort(-masses).tolist()
    kept = [first]
    for place in others:
        is_heavy = masses[place] > masses[first] - settings.MATTERS
        if is_heavy and _is_apart(peaks.select(kept), peaks.select([place])):
            kept.append(place)
    return peaks.select(kept)
