"""The Gaussians on which the lattices for one integral are laid, and how many nodes they need."""

from typing import NamedTuple

import numpy as np

from occamflow.arrays import IMPOSSIBLE, Array, Random, normalised, resample
from occamflow.inference.lattice.peaks import Integrand, Peaks
from occamflow.inference.lattice.ridges import Ridges
from occamflow.inference.lattice.rule import LatticeRule, Nodes
from occamflow.inference.lattice.search import Landscape
from occamflow.inference.lattice.straightening import RidgeCoordinates

SHIFTS = 8  # of the lattice, whose scatter is the error
# The fewest nodes where peaks share the integrand or it is straightened, and so is less smooth.
_LEAST_IF_UNEVEN = 32
_LARGER_SIZES = (16, 22, _LEAST_IF_UNEVEN)  # that are tried on a ridge, before any other cure


class Proposal(NamedTuple):
    """Gaussians that cover the posterior, in the scores or in straightened coordinates."""

    peaks: Peaks
    coordinates: RidgeCoordinates | None
    lines: Nodes  # on which to test it
    size: int  # of the smallest lattice that will do
    ridges: Ridges | None = None  # that leave the best peak, in the scores
    faults: tuple[str, ...] = ()

    @property
    def first_size(self) -> int:
        """The size of the lattice with which to begin."""
        is_uneven = self.coordinates or len(self.peaks.heights) > 1
        return max(self.size, _LEAST_IF_UNEVEN) if is_uneven else self.size

    def rule(self, size: int, shifts: int = 1, scale: float | None = None) -> LatticeRule:
        """Return a rule with so many nodes on the heaviest Gaussian, and fewer on the others."""
        masses = np.nan_to_num(self.peaks.log_masses - self.peaks.log_masses.max()).ravel()
        sizes = np.maximum(size * np.exp(masses / 3), 4).astype(int).tolist()
        return LatticeRule(self.peaks.of_cases(np.zeros(shifts, dtype=int)), sizes, scale)

    def nodes(
        self, integrand: Integrand, size: int, random: Random, scale: float | None = None
    ) -> Nodes:
        """Evaluate every shift of a rule. The shifts are the cases of the result."""
        if self.coordinates:
            integrand = self.coordinates.integrand(integrand)
        return self.rule(size, SHIFTS, scale).nodes(integrand, random)

    def resampled(self, rounds: list[Nodes], logs: Array, count: int, random: Random) -> Array:
        """Choose among all rounds' nodes by these log weights, and return their scores."""
        nodes = np.concatenate([nodes.scores for nodes in rounds], axis=1)
        chosen = nodes.reshape(len(nodes), -1)[:, resample(normalised(logs.ravel()), count, random)]
        return (self.coordinates.to_scores(chosen)[0] if self.coordinates else chosen).T

    def unseen_share(self, size: int, reference: Nodes, accuracy: float) -> float:
        """Return the mass's share where one node would move the result by half the accuracy."""
        return self.rule(size).unseen_shares(reference, SHIFTS * accuracy / 2).max()


def usual_size(dimensions: int) -> int:
    """Return the nodes of a lattice that is enough for a nearly normal posterior."""
    return int(2 ** np.clip(dimensions + 1, 3, 6))


def proposal_for(integrand: Integrand, landscape: Landscape, accuracy: float) -> Proposal:
    """Return a proposal that also meets the mass on the ridges that leave the best peak.

    The cures are, from the cheapest: a larger lattice, more Gaussians along a straight ridge, and
    coordinates that straighten a bent one.
    """
    size = usual_size(len(landscape.peaks.centres))
    proposal = Proposal(landscape.peaks, None, landscape.lines.nodes, size)
    while proposal.peaks.heights.max() > IMPOSSIBLE:
        ridges = Ridges.of(integrand, proposal.peaks, accuracy / 8)
        peaks = proposal.peaks
        widened = ridges.widened_peak.joined(peaks.select(slice(1, None)))
        proposal = proposal._replace(peaks=widened, ridges=proposal.ridges or ridges)
        for larger in dict.fromkeys(max(size, least) for least in (size, *_LARGER_SIZES)):
            if not proposal.unseen_share(larger, ridges.nodes, accuracy) > accuracy / 4:
                return proposal._replace(size=larger)
        if not ridges.bent_share > accuracy:
            along = ridges.crests.select(ridges.shares > accuracy / 100).gaussians
            return proposal._replace(peaks=proposal.peaks.joined(along))

        coordinates = None
        if not proposal.coordinates:
            coordinates = RidgeCoordinates.of(ridges, integrand, accuracy)
        # Any other peaks must prove to be only further points on the ridge.
        if not (coordinates and coordinates.covers(peaks.centres)):
            return proposal._replace(faults=("a bent ridge could not be followed",))
        integrand = coordinates.integrand(integrand)
        centre = np.zeros_like(proposal.peaks.centres)
        height = integrand(np.zeros(1, int), centre[:, 0])[None]
        peak = Peaks.spherical(centre)._replace(heights=height)
        proposal = Proposal(peak, coordinates, coordinates.nodes(proposal.lines), size, ridges)
    return proposal
