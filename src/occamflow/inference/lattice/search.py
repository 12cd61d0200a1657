"""A brief search for the peaks of a smooth posterior."""

from typing import NamedTuple

import numpy as np

from occamflow.arrays import Array, Random
from occamflow.inference import settings
from occamflow.inference.lattice.lines import AxisLines, heights_at
from occamflow.inference.lattice.parabolas import squares
from occamflow.inference.lattice.peaks import (
    Integrand,
    Manner,
    Peaks,
    climb_to_peaks,
    spread_scores,
)
from occamflow.inference.problem import Problem

# A wider spacing would fall off a bent ridge.
_MANNER = Manner(tolerance=0.4, spacing=0.5, tries_strides=True)
_SAME_PEAK = 9.0  # squared distance in sds
_FAINT_PRIOR = 0.01  # of its precision
_SLIGHT_PULL = 1.5  # in sds, by which a prior may move a peak without any conflict
_SCAN_NODES = 8  # for a start, and four times as many where axes change the shapes of terms
_START_WIDTH = 0.4  # as a score
_LINE_NODES = 12  # across the prior, and twice as many where axes change the shapes of terms
_VALLEY = 3.0  # in ln posterior below the best peak. The mean of one skewed hill lies higher
_MOST_BUMPS = 3  # on the lines, from which climbs set out


class Landscape(NamedTuple):
    """What a brief search has found."""

    peaks: Peaks  # distinct, and the most massive first
    lines: AxisLines  # through the first

    @property
    def centres(self) -> Array:
        """The peaks' centres, (peaks, dimensions)."""
        return self.peaks.centres[:, :, 0, 0].T

    def covers(self, points: Array) -> Array:
        """Return whether each of these points, (points, dimensions), lies on one of the peaks."""
        return _lie_on(self.peaks, points)


def integrand_of(problem: Problem, random: Random | None = None) -> Integrand:
    """Return the problem's likelihood as the integrand of one case with one group."""
    return lambda _, scores: problem.log_likelihood(scores[..., 0].T, random)[:, None]


def brief_search(problem: Problem, guess: Peaks) -> Landscape:
    """Climb from the better of a guess and a scan of the prior, and look round the peaks."""
    return _landscape(problem, _first_peaks(problem, guess))


def from_modes(problem: Problem, modes: Array) -> Landscape:
    """Climb from modes that another search has found, (modes, dimensions), and look round them."""
    return _landscape(problem, _climb_from(integrand_of(problem), modes, width=0.01))


def from_draws(problem: Problem, landscape: Landscape, draws: Array) -> Landscape | None:
    """Replace the peaks by one Gaussian with the moments of these posterior draws, and look round.

    Returns None if it cannot stand for them all, since there is a valley between them.
    """
    mean, covariance = draws.mean(0), np.atleast_2d(np.cov(draws.T))
    if not np.linalg.eigvalsh(covariance)[0] > 0:
        return None
    root = np.linalg.cholesky(covariance[::-1, ::-1])[::-1, ::-1]  # upper triangular
    height = heights_at(integrand_of(problem), mean[:, None])
    peak = Peaks(*(array[..., None, None] for array in (mean[:, None], root[..., None], height)))
    is_one_hill = height > landscape.peaks.heights.max() - _VALLEY
    if not (is_one_hill and _lie_on(peak, landscape.centres).all()):
        return None
    return Landscape(peak, AxisLines.through(integrand_of(problem), peak, _marks(problem)))


def _landscape(problem: Problem, peaks: Peaks) -> Landscape:
    """Lay lines through the best peak, and climb from any bumps on them."""
    integrand, marks, peaks = integrand_of(problem), _marks(problem), _distinct(peaks)
    lines = AxisLines.through(integrand, peaks, marks)
    if not len(lines.bumps):
        return Landscape(peaks, lines)
    more = _distinct(peaks.joined(_climb_from(integrand, lines.bumps[:_MOST_BUMPS], width=0.1)))
    has_new_best = _is_apart(peaks.select([0]), more.select([0]))
    return Landscape(more, AxisLines.through(integrand, more, marks) if has_new_best else lines)


def _marks(problem: Problem) -> Array:
    """Return places across the prior along each axis, (places, axes)."""
    size = problem.dimensions
    fractions = np.linspace(0, 1, _LINE_NODES * (2 if problem.has_features else 1))[:, None]
    return problem.between_landmarks(fractions.repeat(size, axis=1), range(size))


def _first_peaks(problem: Problem, guess: Peaks) -> Peaks:
    """Climb from the best start. If the prior holds that climb back, try again at first without.

    Where prior and data conflict, there is a mode near each.
    """
    integrand, start = integrand_of(problem), _best_start(problem, guess)

    def without_prior(cases: Array, scores: Array) -> Array:
        return integrand(cases, scores) + (1 - _FAINT_PRIOR) / 2 * squares(scores)

    peak = climb_to_peaks(integrand, start, _MANNER)
    if not _is_held_by_prior(peak):
        return peak
    other = climb_to_peaks(without_prior, start, _MANNER)
    if not _is_apart(peak, other):
        return peak
    return peak.joined(climb_to_peaks(integrand, other, _MANNER))


def _best_start(problem: Problem, guess: Peaks) -> Peaks:
    """Return the highest of the guess and some points spread round the prior's median."""
    spread = spread_scores(problem.dimensions, _SCAN_NODES * (4 if problem.has_features else 1))
    starts = guess.joined(Peaks.spherical(spread[..., None, None], _START_WIDTH))
    heights = heights_at(integrand_of(problem), starts.centres[..., 0, 0])
    return starts.select([int(heights.argmax())])


def _is_held_by_prior(peak: Peaks) -> bool:
    """Whether the peak's parabola, less most of the prior's, has no top close to the peak."""
    centre, root = peak.centres[:, 0, 0, 0], peak.roots[:, :, 0, 0, 0]
    if not np.isfinite(root).all():
        return True
    # These are in the peak's own sds, along the directions in which both parabolas are diagonal.
    prior_shares, directions = np.linalg.eigh((1 - _FAINT_PRIOR) * root.T @ root)
    steps = centre @ root @ directions / (1 - prior_shares)
    return not (prior_shares.max() < 1 and steps @ steps < _SLIGHT_PULL**2)


def _climb_from(integrand: Integrand, points: Array, width: float) -> Peaks:
    return climb_to_peaks(integrand, Peaks.spherical(points.T[..., None, None], width), _MANNER)


def _is_apart(peaks: Peaks, other: Peaks) -> bool:
    """Whether the centre of the one `other` peak lies outside each of these."""
    return not _lie_on(peaks, other.centres[:, :, 0, 0].T).item()


def _lie_on(peaks: Peaks, points: Array) -> Array:
    offsets = points.T - peaks.centres[:, :, 0, 0].T[..., None]  # (peaks, dimensions, points)
    steps = np.linalg.solve(np.moveaxis(peaks.roots[..., 0, 0], -1, 0), offsets)
    return ~((steps**2).sum(1) > _SAME_PEAK).all(0)


def _distinct(peaks: Peaks) -> Peaks:
    """Return the peaks that matter, each once, and the most massive first."""
    masses = peaks.log_masses.ravel()
    first, *others = np.argsort(-masses).tolist()
    kept = [first]
    for place in others:
        is_heavy = masses[place] > masses[first] - settings.MATTERS
        if is_heavy and _is_apart(peaks.select(kept), peaks.select([place])):
            kept.append(place)
    return peaks.select(kept)
