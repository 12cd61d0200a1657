"""Following the ridges that leave a peak, such as the funnel of a hierarchy."""

from typing import NamedTuple

import numpy as np

from occamflow.arrays import IMPOSSIBLE, LOG_ROOT_TWO_PI, Array
from occamflow.inference.lattice.lines import CORE, heights_at
from occamflow.inference.lattice.parabolas import squares
from occamflow.inference.lattice.peaks import Integrand, Manner, Peaks, climb_to_peaks
from occamflow.inference.lattice.rule import Nodes

_USUAL_DROPS = 5.5, 8.5  # at the edge of the core, where a Gaussian has fallen by 6.1
_MOST_WIDENING = 2.0  # of the peak's Gaussian, where the posterior has fallen less
_MOST_STEPS, _LONGER = 12, 1.25  # along a ridge, and each step over the one before
_BENT = 2.0  # how many of its own sds a crest lies from where a straight step led


class Crests(NamedTuple):
    """Points of profile posteriors: each is the highest of all with its place along one axis."""

    axes: Array
    points: Array  # (crests, dimensions)
    roots: Array  # of the covariances of the Gaussians in the other coordinates
    heights: Array
    steps: Array  # from the crest before
    bends: Array  # the distance from where a straight step led, in sds

    def select(self, index: Array | slice) -> "Crests":
        return Crests(*(array[index] for array in self))

    def joined(self, *others: "Crests") -> "Crests":
        return Crests(*map(np.concatenate, zip(self, *others, strict=True)))

    @property
    def other_axes(self) -> Array:
        """For each crest, the axes across its ridge."""
        across = np.arange(self.points.shape[1] - 1)
        return across + (across >= self.axes[:, None])

    @property
    def gaussians(self) -> Peaks:
        """A Gaussian on each crest, as wide as its ridge and with an sd of half a step along it."""
        count, size = self.points.shape
        roots = np.zeros((count, size, size))
        roots[np.arange(count)[:, None], self.other_axes, 1:] = self.roots
        roots[..., 0] = self.steps / 2
        # Reversed twice, QR gives an upper triangular root of the same covariance.
        roots = np.asarray(np.linalg.qr(roots[:, ::-1].mT, mode="r")).mT[:, ::-1, ::-1]
        roots *= np.sign(np.einsum("pii->pi", roots))[:, None]
        arrays = self.points, roots, self.heights
        return Peaks(*(np.moveaxis(array, 0, -1)[..., None, None] for array in arrays))

    def climbed(self, integrand: Integrand) -> "Crests":
        """Take these as guesses, and return the true crests."""
        other_axes = self.other_axes

        def whole_points(cases: Array, scores: Array) -> Array:
            points = self.points[cases]
            np.put_along_axis(points, other_axes[cases], scores[..., 0].T, 1)
            return points

        guesses = np.take_along_axis(self.points, other_axes, 1)
        arrays = guesses, self.roots, self.heights
        tops = climb_to_peaks(
            lambda cases, scores: integrand(0 * cases, whole_points(cases, scores).T[..., None]),
            Peaks(*(np.moveaxis(array, 0, -1)[..., None, :, None] for array in arrays)),
            Manner(tolerance=1.5),
        )
        points = whole_points(np.arange(len(guesses)), tops.centres[:, 0])
        roots = np.moveaxis(tops.roots[:, :, 0, :, 0], -1, 0)
        # The climb has left out the prior of the coordinate that it held fixed.
        heights = tops.heights.ravel() - (squares(self.points.T) - np.vecdot(guesses, guesses)) / 2
        misses = np.linalg.solve(roots, (tops.centres[:, 0, :, 0].T - guesses)[..., None])
        steps = self.steps + points - self.points
        return Crests(self.axes, points, roots, heights, steps, np.linalg.norm(misses, axis=(1, 2)))


class Ridges(NamedTuple):
    """The crests met by stepping along each axis from the best peak, in both directions."""

    peak: Peaks
    drops: Array  # to the edge of the core along each axis, ahead and behind: (2, dimensions)
    crests: Crests
    shares: Array  # the mass of each crest over that of the peak. It is 0 where there is no ridge

    @classmethod
    def of(cls, integrand: Integrand, peaks: Peaks, least_share: float) -> "Ridges":
        """Follow each ridge until a crest has less than this share of the peak's mass."""
        peak = peaks.select(slice(1))
        centre, root, height = (array[..., 0, 0, 0] for array in peak)
        size, covariance = len(centre), root @ root.T
        axes = np.tile(np.arange(size), 2)
        steps = CORE * covariance[axes] / np.sqrt(covariance[axes, axes, None])
        steps[size:] *= -1
        heights = heights_at(integrand, (centre + steps).T)
        ahead = Crests(axes, centre + steps, steps, heights, steps, np.zeros(2 * size))
        across = ahead.other_axes
        precisions = np.linalg.inv(covariance)[across[..., None], across[:, None]]
        ahead = ahead._replace(roots=np.linalg.inv(np.linalg.cholesky(precisions, upper=True)))
        drops = height - heights
        is_usual = (drops > _USUAL_DROPS[0]) & (drops < _USUAL_DROPS[1])

        # Only where no ridge bends does the usual drop show that there is none.
        usual, ahead = ahead.select(is_usual), ahead.select(~is_usual)
        met, shares = list[Crests](), list[Array]()
        while len(ahead.axes) and len(met) < _MOST_STEPS:
            crests = ahead.climbed(integrand)
            met.append(crests := crests.select(crests.heights > IMPOSSIBLE))
            shares.append(np.exp(crests.gaussians.log_masses - peak.log_masses).ravel())
            crests = crests.select(shares[-1] > least_share)
            steps = _LONGER * crests.steps
            ahead = crests._replace(points=crests.points + steps, steps=steps)
            if (crests.bends > _BENT).any():
                ahead, usual = ahead.joined(usual), usual.select(slice(0))
        all_shares = np.concatenate([0 * usual.bends, *shares])
        return cls(peak, drops.reshape(2, size), usual.joined(*met), all_shares)

    @property
    def widened_peak(self) -> Peaks:
        """The peak's Gaussian, moved and widened to roughly the posterior's mean and spread.

        The posterior of a variance falls far more slowly on one side than its curvature suggests.
        """
        centres, roots, heights = self.peak
        widths = CORE / np.sqrt(2 * np.fmax(self.drops, (CORE / _MOST_WIDENING) ** 2 / 2))
        ahead, behind = widths[..., None, None, None]
        shifts = np.linalg.norm(roots, axis=1) * (ahead - behind) / 2
        return Peaks(
            centres + shifts, roots * np.maximum((ahead + behind) / 2, 1)[:, None], heights
        )

    @property
    def nodes(self) -> Nodes:
        """A node with the mass of each crest of a ridge, and an empty one for the peak."""
        gaussians = self.peak.joined(self.crests.select(self.shares > 0).gaussians)
        logs = gaussians.heights - len(gaussians.centres) * LOG_ROOT_TWO_PI
        logs[0] = -np.inf
        return Nodes(gaussians.centres, logs, gaussians.log_masses)

    @property
    def bent_share(self) -> float:
        """The mass that lies beyond a bend, over that of the peak."""
        return float(self.shares @ (self.crests.bends > _BENT))
