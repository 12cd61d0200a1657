"""Looking along each axis through a peak, for mass that a lattice on it would seldom meet."""

from typing import NamedTuple

import numpy as np

from occamflow.arrays import LOG_ROOT_TWO_PI, Array
from occamflow.inference import settings
from occamflow.inference.lattice.parabolas import squares
from occamflow.inference.lattice.peaks import Integrand, Peaks, at_nodes
from occamflow.inference.lattice.rule import Nodes

CORE = 3.5  # in sds. Within this distance of a peak, a lattice's nodes lie thickly
_PROMINENCE = 0.5  # of its depth, by which a bump far below the peak must rise from its valley
_NEARBY = np.array([-12.0, -6, -CORE, 0, CORE, 6, 12])  # along a line, in sds from the peak


class AxisLines(NamedTuple):
    """The posterior along each axis through a peak.

    The lines show other modes, and any plateau, such as that where a variance is near zero.
    """

    nodes: Nodes  # with the axes as groups. Within the core, the integrand counts as zero
    bumps: Array  # their local maxima outside the core, (bumps, axes), the highest first

    @classmethod
    def through(cls, integrand: Integrand, peak: Peaks, marks: Array) -> "AxisLines":
        """Evaluate the lines near the peak, and at `marks` across the prior, (places, axes)."""
        centre, root = peak.centres[:, 0, 0, 0], peak.roots[:, :, 0, 0, 0]
        size, sds = len(centre), 1 / np.linalg.norm(np.linalg.inv(root), axis=0)
        # A parameter whose sign does not matter has a twin of its mode.
        along = np.sort(np.vstack([marks, -centre, centre + _NEARBY[:, None] * sds]), axis=0)
        scores = np.where(np.eye(size, dtype=bool)[:, None], along, centre[:, None, None])
        logs = heights_at(integrand, scores) - size * LOG_ROOT_TWO_PI

        padded = np.pad(logs, ((1, 1), (0, 0)), constant_values=-np.inf)
        is_outside = np.abs(along - centre) > 0.99 * CORE * sds
        is_bump = (logs > padded[:-2]) & (logs >= padded[2:]) & is_outside
        # Far below the peak, the values may be so rough that a plain slope shows small bumps.
        valleys = np.minimum(
            np.minimum.accumulate(np.where(along > centre, logs, np.inf)),
            np.minimum.accumulate(np.where(along < centre, logs, np.inf)[::-1])[::-1],
        )
        is_bump &= logs - valleys >= _PROMINENCE * (logs.max() - logs - settings.HOPELESS_DEPTH)
        bumps = scores[:, is_bump].T[np.argsort(-logs[is_bump])]
        # As if the posterior were as wide around the line everywhere as it is at the peak.
        cross_section = peak.log_volumes[0, 0, 0] + (size - 1) * LOG_ROOT_TWO_PI - np.log(sds)
        log_weights = logs + np.log(np.gradient(along, axis=0)) + cross_section
        logs[~is_outside] = -np.inf
        return cls(Nodes(scores[:, :, None], logs[:, None], log_weights[:, None]), bumps)


def heights_at(integrand: Integrand, scores: Array) -> Array:
    """Return ln L less half the squared score, for an integrand of one case and one group."""
    logs = at_nodes(integrand, np.zeros(1, dtype=int), scores[..., None, None])
    return logs[..., 0, 0] - 0.5 * squares(scores)
