"""Following the ridges that leave a peak, and the coordinates in which a bent one is straight."""

from typing import NamedTuple

import numpy as np
import scipy  # which imports its slow `interpolate` only when that is used
from scipy import special

from occamflow.arrays import IMPOSSIBLE, LOG_ROOT_TWO_PI, Array
from occamflow.inference.lattice.lines import CORE, heights_at
from occamflow.inference.lattice.peaks import Integrand, Peaks, climbed, squares
from occamflow.inference.lattice.rule import Nodes

_USUAL_DROPS = 5.5, 8.5  # at the edge of the core, where a Gaussian has fallen by 6.1
_MOST_STEPS, _LONGER = 12, 1.25  # along a ridge, and each step over the one before
_BENT = 2.0  # how many of its own sds a crest lies from where a straight step led
_FINER = 4  # crests for each step, on a ridge that is to be straightened
_FAR = 1e3  # no node lies this far out, in sds


class Crests(NamedTuple):
    """Points that are the highest of all that share their place along one axis."""

    axes: Array
    points: Array  # (crests, dimensions)
    roots: Array  # of the Gaussians in the other coordinates
    heights: Array
    steps: Array  # from the crest before
    bends: Array  # the distance from where a straight step led, in sds

    def select(self, index: Array | slice) -> "Crests":
        return Crests(*(part[index] for part in self))

    def joined(self, *others: "Crests") -> "Crests":
        return Crests(*map(np.concatenate, zip(self, *others, strict=True)))

    @property
    def others(self) -> Array:
        """For each, the axes across its ridge."""
        across = np.arange(self.points.shape[1] - 1)
        return across + (across >= self.axes[:, None])

    @property
    def gaussians(self) -> Peaks:
        """Each is as wide as its ridge, and has an sd of half a step along it."""
        count, size = self.points.shape
        roots = np.zeros((count, size, size))
        roots[np.arange(count)[:, None], self.others, 1:] = self.roots
        roots[..., 0] = self.steps / 2
        # Reversed twice, QR gives an upper triangular root of the same covariance.
        roots = np.asarray(np.linalg.qr(roots[:, ::-1].mT, mode="r")).mT[:, ::-1, ::-1]
        roots *= np.sign(np.einsum("pii->pi", roots))[:, None]
        parts = self.points, roots, self.heights
        return Peaks(*(np.moveaxis(own, 0, -1)[..., None, None] for own in parts))

    def climbed(self, integrand: Integrand) -> "Crests":
        """The true crests, from these guesses."""
        others = self.others

        def moved(cases: Array, scores: Array) -> Array:
            whole = self.points[cases]
            np.put_along_axis(whole, others[cases], scores[..., 0].T, 1)
            return whole

        free = np.take_along_axis(self.points, others, 1)
        parts = free, self.roots, self.heights
        tops = climbed(
            lambda cases, scores: integrand(0 * cases, moved(cases, scores).T[..., None]),
            Peaks(*(np.moveaxis(own, 0, -1)[..., None, :, None] for own in parts)),
            tolerance=1.5,
        )
        points = moved(np.arange(len(free)), tops.centres[:, 0])
        roots = np.moveaxis(tops.roots[:, :, 0, :, 0], -1, 0)
        heights = tops.heights.ravel() - (squares(self.points.T) - np.vecdot(free, free)) / 2
        misses = np.linalg.solve(roots, (tops.centres[:, 0, :, 0].T - free)[..., None])
        steps = self.steps + points - self.points
        return Crests(self.axes, points, roots, heights, steps, np.linalg.norm(misses, axis=(1, 2)))


class Ridges(NamedTuple):
    """The crests met by stepping along each axis from the best peak, in both directions."""

    peak: Peaks
    crests: Crests
    shares: Array  # the mass of each over that of the peak. It is 0 where there is no ridge

    @classmethod
    def of(cls, integrand: Integrand, peaks: Peaks, least_share: float) -> "Ridges":
        peak = peaks.select(slice(1))
        centre, root, height = (part[..., 0, 0, 0] for part in peak)
        size, covariance = len(centre), root @ root.T
        axes = np.tile(np.arange(size), 2)
        steps = CORE * covariance[axes] / np.sqrt(covariance[axes, axes, None])
        steps[size:] *= -1
        heights = heights_at(integrand, (centre + steps).T)
        ahead = Crests(axes, centre + steps, steps, heights, steps, np.zeros(2 * size))
        precisions = np.linalg.inv(covariance)[ahead.others[..., None], ahead.others[:, None]]
        ahead = ahead._replace(roots=np.linalg.inv(np.linalg.cholesky(precisions, upper=True)))
        is_usual = (height - heights > _USUAL_DROPS[0]) & (height - heights < _USUAL_DROPS[1])

        # Only where no ridge bends does the usual drop show that there is none.
        usual, ahead = ahead.select(is_usual), ahead.select(~is_usual)
        found, shares = list[Crests](), list[Array]()
        while len(ahead.axes) and len(found) < _MOST_STEPS:
            crests = ahead.climbed(integrand)
            found.append(crests := crests.select(crests.heights > IMPOSSIBLE))
            shares.append(np.exp(crests.gaussians.log_masses - peak.log_masses).ravel())
            crests = crests.select(shares[-1] > least_share)
            steps = _LONGER * crests.steps
            ahead = crests._replace(points=crests.points + steps, steps=steps)
            if (crests.bends > _BENT).any():
                ahead, usual = ahead.joined(usual), usual.select(slice(0))
        return cls(peak, usual.joined(*found), np.concatenate([0 * usual.bends, *shares]))

    @property
    def nodes(self) -> Nodes:
        """One on each crest of a ridge, with its mass; and a weightless one for the peak."""
        both = self.peak.joined(self.crests.select(self.shares > 0).gaussians)
        logs = both.heights - len(both.centres) * LOG_ROOT_TWO_PI
        logs[0] = -np.inf
        return Nodes(both.centres, logs, both.log_masses)

    @property
    def bent_share(self) -> float:
        """The mass that lies beyond a bend, over that of the peak."""
        return float(self.shares @ (self.crests.bends > _BENT))

    def straightening(self, integrand: Integrand, least_share: float) -> "Straightening | None":
        """Along the axis that has most crests with this share, if the model is defined there."""
        crests = self.crests
        axis = np.bincount(crests.axes, np.minimum(self.shares, least_share)).argmax()
        own = crests.select(crests.axes == axis)
        known = np.vstack([own.points, self.peak.centres[:, 0, 0, 0]])
        order = known[:, axis].argsort()
        # Finer guesses lie between the known crests, the peak among them.
        places = np.linspace(0, len(known) - 1, _FINER * (len(known) - 1) + 1)
        guesses = own.select(np.minimum(order[places.round().astype(int)], len(own.axes) - 1))
        points = scipy.interpolate.pchip_interpolate(np.arange(len(known)), known[order], places)
        fine = guesses._replace(points=points).climbed(integrand)
        return Straightening(fine) if fine.heights.min() > IMPOSSIBLE else None


class Straightening:
    """A change of coordinates, in which the posterior along these crests is a standard normal.

    The ridge's axis is mapped to its quantiles, and the others are measured from the crest in its
    own sds.
    """

    def __init__(self, crests: Crests) -> None:
        self._axis, self._others = int(crests.axes[0]), crests.others[0]
        places = crests.points[:, self._axis]
        logs = crests.heights + np.log(np.einsum("pii->pi", crests.roots)).sum(1)
        masses = np.maximum(np.exp(logs - logs.max()), 1e-8) * np.gradient(places)
        levels = special.ndtri((masses.cumsum() - masses / 2) / masses.sum())
        # Beyond the last crests, the ridge runs straight on along its axis.
        table = np.column_stack([crests.points, crests.roots.reshape(len(places), -1)])
        table = np.pad(table, ((1, 1), (0, 0)), mode="edge")
        table[[0, -1], self._axis] += np.gradient(places, levels)[[0, -1]] * [-_FAR, _FAR]
        self._curve = scipy.interpolate.PchipInterpolator([-_FAR, *levels, _FAR], table)

    def to_scores(self, points: Array) -> tuple[Array, Array]:
        """From (dimensions, ...) in the new coordinates, the scores and ln of the Jacobian."""
        crests, roots, log_jacobians = self._at(points[self._axis])
        crests[..., self._others] += np.matvec(roots, np.moveaxis(points[self._others], 0, -1))
        return np.moveaxis(crests, -1, 0), log_jacobians

    def integrand(self, of_scores: Integrand) -> Integrand:
        def of_points(cases: Array, points: Array) -> Array:
            scores, log_jacobians = self.to_scores(points)
            return (
                of_scores(cases, scores) + log_jacobians + (squares(points) - squares(scores)) / 2
            )

        return of_points

    def nodes(self, in_scores: Nodes) -> Nodes:
        """The same nodes in the new coordinates."""
        points, log_jacobians = self._from_scores(in_scores.scores)
        return Nodes(points, in_scores.log_integrand + log_jacobians, in_scores.log_weights)

    def holds(self, scores: Array) -> bool:
        """Whether these all lie on the ridge."""
        return bool((squares(self._from_scores(scores)[0]) < CORE**2).all())

    def _from_scores(self, scores: Array) -> tuple[Array, Array]:
        """The inverse of `to_scores`, nearly enough to tell how often a place is met."""
        points, curve = np.empty_like(scores), self._curve
        points[self._axis] = np.interp(scores[self._axis], curve(curve.x)[:, self._axis], curve.x)
        crests, roots, log_jacobians = self._at(points[self._axis])
        offsets = (np.moveaxis(scores, 0, -1) - crests)[..., self._others, None]
        points[self._others] = np.moveaxis(np.linalg.solve(roots, offsets)[..., 0], -1, 0)
        return points, log_jacobians

    def _at(self, levels: Array) -> tuple[Array, Array, Array]:
        levels, across = np.clip(levels, -_FAR, _FAR), len(self._others)
        crests, roots = np.split(self._curve(levels), [across + 1], axis=-1)
        roots = roots.reshape(*levels.shape, across, across)
        stretch = self._curve(levels, 1)[..., self._axis]
        return crests, roots, np.log(stretch * np.einsum("...ii->...i", roots).prod(-1))
