"""Looking for mass beyond a peak, where a lattice laid over it would seldom or never fall."""

from typing import NamedTuple

import numpy as np

from occamflow.arrays import IMPOSSIBLE, LOG_ROOT_TWO_PI, Array
from occamflow.inference.lattice.peaks import Integrand, Peaks, at_nodes, climbed, squares
from occamflow.inference.lattice.rule import Nodes

_CORE = 3.5  # in sds. Within it, nodes lie thickly
_NEARBY = np.array([-12.0, -6, -_CORE, 0, _CORE, 6, 12])  # along a line, in sds from the peak
_USUAL_DROPS = 5.5, 8.5  # at the edge of the core, where a Gaussian has fallen by 6.1
_MOST_STEPS, _LONGER = 12, 1.25  # along a ridge, and each step over the one before
_ONE_CASE = np.zeros(1, dtype=int)


class Lines(NamedTuple):
    """Through a peak along each axis. They show a plateau, as where a variance is near zero."""

    nodes: Nodes  # with the axes as groups, and no weight of their own within the core
    bumps: Array  # their local maxima outside the core, (bumps, axes), the highest first

    @classmethod
    def through(cls, integrand: Integrand, peak: Peaks, marks: Array) -> "Lines":
        """`marks` are places across the whole prior, (places, axes)."""
        centre, root = peak.centres[:, 0, 0, 0], peak.roots[:, :, 0, 0, 0]
        size, sds = len(centre), 1 / np.linalg.norm(np.linalg.inv(root), axis=0)
        # A parameter whose sign does not matter has a twin of its mode.
        along = np.sort(np.vstack([marks, -centre, centre + _NEARBY[:, None] * sds]), axis=0)
        scores = np.where(np.eye(size, dtype=bool)[:, None], along, centre[:, None, None])
        logs = _heights(integrand, scores) - size * LOG_ROOT_TWO_PI
        padded = np.pad(logs, ((1, 1), (0, 0)), constant_values=-np.inf)
        is_outside = np.abs(along - centre) > 0.99 * _CORE * sds
        is_bump = (logs > padded[:-2]) & (logs >= padded[2:]) & is_outside
        bumps = scores[:, is_bump].T[np.argsort(-logs[is_bump])]
        # As if the posterior were as wide around the line everywhere as it is at the peak.
        cross_section = peak.log_volumes[0, 0, 0] + (size - 1) * LOG_ROOT_TWO_PI - np.log(sds)
        log_weights = logs + np.log(np.gradient(along, axis=0)) + cross_section
        logs[~is_outside] = -np.inf
        return cls(Nodes(scores[:, :, None], logs[:, None], log_weights[:, None]), bumps)


def ridges_from(integrand: Integrand, peak: Peaks, least_share: float) -> Peaks:
    """Gaussians along the ridges that leave a peak, as far as they hold this share of its mass.

    Each axis is stepped along in both directions, and at each step the others climb to the crest.
    """
    centre, root, height = (part[..., 0, 0, 0] for part in peak)
    size, covariance = len(centre), root @ root.T
    axes = np.tile(np.arange(size), 2)
    steps = _CORE * covariance[axes] / np.sqrt(covariance[axes, axes, None])
    steps[size:] *= -1
    others = np.array([np.delete(np.arange(size), axis) for axis in axes])
    precisions = np.linalg.inv(covariance)[others[..., None], others[:, None]]
    across = np.linalg.inv(np.linalg.cholesky(precisions, upper=True))
    drops = height - _heights(integrand, (centre + steps).T)
    is_open = (drops < _USUAL_DROPS[0]) | (drops > _USUAL_DROPS[1])

    places, found = np.tile(centre, (2 * size, 1)), peak.select(slice(0))
    for number in range(_MOST_STEPS):
        places, steps, others, across = (own[is_open] for own in (places, steps, others, across))
        if not len(places):
            break
        crests, across, heights = _on_the_crest(integrand, places + steps, others, across)
        places, steps = crests, crests - places
        roots = np.zeros((len(places), size, size))
        roots[np.arange(len(places))[:, None], others, 1:] = across
        roots[..., 0] = steps / 2
        # Reversed twice, QR gives an upper triangular root of the same covariance.
        roots = np.linalg.qr(roots[:, ::-1].mT, mode="r").mT[:, ::-1, ::-1]
        roots *= np.sign(np.einsum("pii->pi", roots))[:, None]
        new = Peaks(*(np.moveaxis(own, 0, -1)[..., None, None] for own in (places, roots, heights)))
        is_open = (new.log_masses - peak.log_masses[0] > np.log(least_share)).ravel()
        # The first that is too light still covers the stretch before it.
        is_kept = is_open | (heights > IMPOSSIBLE) & bool(number)
        found, steps = found.joined(new.select(is_kept)), _LONGER * steps
    return found


def as_nodes(peak: Peaks, ridges: Peaks) -> Nodes:
    """One for each Gaussian of the ridges, with its mass; and a weightless one for the peak."""
    both = peak.select(slice(1)).joined(ridges)
    logs = both.heights - len(both.centres) * LOG_ROOT_TWO_PI
    logs[0] = -np.inf
    return Nodes(both.centres, logs, both.log_masses)


def _heights(integrand: Integrand, scores: Array) -> Array:
    logs = at_nodes(integrand, _ONE_CASE, scores[..., None, None])
    return logs[..., 0, 0] - 0.5 * squares(scores)


def _on_the_crest(
    integrand: Integrand, points: Array, others: Array, roots: Array
) -> tuple[Array, Array, Array]:
    """The points once those of their coordinates have climbed, and the roots and heights there."""

    def moved(cases: Array, scores: Array) -> Array:
        whole = points[cases]
        np.put_along_axis(whole, others[cases], scores[..., 0].T, 1)
        return whole

    free = np.take_along_axis(points, others, 1)
    starts = (np.moveaxis(own, 0, -1)[..., None, :, None] for own in (free, roots, free.sum(1)))
    tops = climbed(
        lambda cases, scores: integrand(0 * cases, moved(cases, scores).T[..., None]),
        Peaks(*starts),
        tolerance=1.5,
    )
    held = np.vecdot(points, points) - np.vecdot(free, free)
    crests = moved(np.arange(len(points)), tops.centres[:, 0])
    return crests, np.moveaxis(tops.roots[:, :, 0, :, 0], -1, 0), tops.heights.ravel() - held / 2
