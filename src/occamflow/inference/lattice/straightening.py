"""Coordinates in which a posterior that lies along a bent ridge is nearly standard normal."""

import numpy as np
import scipy  # which imports its slow `interpolate` only when that is used
from scipy import special

from occamflow.arrays import IMPOSSIBLE, Array
from occamflow.inference.lattice.lines import CORE
from occamflow.inference.lattice.parabolas import squares
from occamflow.inference.lattice.peaks import Integrand
from occamflow.inference.lattice.ridges import Crests, Ridges
from occamflow.inference.lattice.rule import Nodes

_FINER = 4  # crests for each of the steps by which the ridge was found
_FAR = 1e3  # no node lies this far out, in sds


class RidgeCoordinates:
    """A change of coordinates that straightens the ridge through these crests.

    The ridge's own axis is mapped to the normal quantiles of its marginal posterior. The other axes
    are measured from the crest, in their conditional sds.
    """

    def __init__(self, crests: Crests) -> None:
        self._axis, self._others = int(crests.axes[0]), crests.other_axes[0]
        places = crests.points[:, self._axis]
        logs = crests.heights + np.log(np.einsum("pii->pi", crests.roots)).sum(1)
        masses = np.maximum(np.exp(logs - logs.max()), 1e-8) * np.gradient(places)
        levels = special.ndtri((masses.cumsum() - masses / 2) / masses.sum())
        # Beyond the last crests, the ridge runs straight on along its axis.
        table = np.column_stack([crests.points, crests.roots.reshape(len(places), -1)])
        table = np.pad(table, ((1, 1), (0, 0)), mode="edge")
        table[[0, -1], self._axis] += np.gradient(places, levels)[[0, -1]] * [-_FAR, _FAR]
        self._curve = scipy.interpolate.PchipInterpolator([-_FAR, *levels, _FAR], table)

    @classmethod
    def of(
        cls, ridges: Ridges, integrand: Integrand, least_share: float
    ) -> "RidgeCoordinates | None":
        """Straighten the ridge that has the most crests with this share of the mass.

        Returns None if the likelihood is zero somewhere along it.
        """
        axis = np.bincount(ridges.crests.axes, np.minimum(ridges.shares, least_share)).argmax()
        crests = ridges.crests.select(ridges.crests.axes == axis)
        known = np.vstack([crests.points, ridges.peak.centres[:, 0, 0, 0]])
        order = known[:, axis].argsort()
        # Finer guesses lie between the known crests, the peak among them.
        places = np.linspace(0, len(known) - 1, _FINER * (len(known) - 1) + 1)
        nearest = crests.select(np.minimum(order[places.round().astype(int)], len(crests.axes) - 1))
        points = scipy.interpolate.pchip_interpolate(np.arange(len(known)), known[order], places)
        fine = nearest._replace(points=points).climbed(integrand)
        return cls(fine) if fine.heights.min() > IMPOSSIBLE else None

    def to_scores(self, points: Array) -> tuple[Array, Array]:
        """Return the scores at points (dimensions, ...) of these coordinates, and ln Jacobians."""
        crests, roots, log_jacobians = self._crests_at(points[self._axis])
        crests[..., self._others] += np.matvec(roots, np.moveaxis(points[self._others], 0, -1))
        return np.moveaxis(crests, -1, 0), log_jacobians

    def integrand(self, of_scores: Integrand) -> Integrand:
        """Return the likelihood that has the same integral under a standard normal prior here."""

        def of_points(cases: Array, points: Array) -> Array:
            scores, log_jacobians = self.to_scores(points)
            log_prior_ratios = (squares(points) - squares(scores)) / 2
            return of_scores(cases, scores) + log_jacobians + log_prior_ratios

        return of_points

    def nodes(self, in_scores: Nodes) -> Nodes:
        """Return the same nodes in these coordinates."""
        points, log_jacobians = self._from_scores(in_scores.scores)
        return Nodes(points, in_scores.log_integrand + log_jacobians, in_scores.log_weights)

    def covers(self, scores: Array) -> bool:
        """Whether these points all lie on the ridge."""
        return bool((squares(self._from_scores(scores)[0]) < CORE**2).all())

    def _from_scores(self, scores: Array) -> tuple[Array, Array]:
        """Invert `to_scores`, nearly enough to tell how often a place is met."""
        points, curve = np.empty_like(scores), self._curve
        points[self._axis] = np.interp(scores[self._axis], curve(curve.x)[:, self._axis], curve.x)
        crests, roots, log_jacobians = self._crests_at(points[self._axis])
        offsets = (np.moveaxis(scores, 0, -1) - crests)[..., self._others, None]
        points[self._others] = np.moveaxis(np.linalg.solve(roots, offsets)[..., 0], -1, 0)
        return points, log_jacobians

    def _crests_at(self, levels: Array) -> tuple[Array, Array, Array]:
        """Return the crest, its root and ln of the Jacobian, at these places along the ridge."""
        levels, across = np.clip(levels, -_FAR, _FAR), len(self._others)
        crests, roots = np.split(self._curve(levels), [across + 1], axis=-1)
        roots = roots.reshape(*levels.shape, across, across)
        stretch = self._curve(levels, 1)[..., self._axis]
        return crests, roots, np.log(stretch * np.einsum("...ii->...i", roots).prod(-1))
