"""Line scans through a black-box likelihood, each as fine as its wiggles demand.

A narrow feature that moves over noisy data makes the likelihood wiggle wherever it is. So it gives
away how finely it must be looked for, long before it is found.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from occamflow.arrays import Array, Random
from occamflow.inference import settings
from occamflow.inference.problem import Problem, log_standard_normal

_WINDOW = 12  # nodes in which turning points are counted. Pure noise turns at two in three
_MANY_TURNS = 5  # in a window, which leaves five to ten nodes for each wiggle
_UNEVEN = 3.0  # a gap among wiggles that is so much wider than the next was missed by chance
# The nodes of a short look, uneven so that no period divides every step.
_STRETCH = np.linspace(-0.5, 0.5, _WINDOW + 1) + 0.03 * np.sin(np.arange(_WINDOW + 1) ** 2)
_CLOSE_UP = 0.15  # as a score
_NARROWEST_STRETCH = 1e-6  # as a score
_NEGLIGIBLE = 1e-7  # prior mass between two nodes


@dataclass(frozen=True)
class Scan:
    """ln L along one axis, with the other coordinates as they are at `anchor`."""

    anchor: Array
    axis: int
    nodes: Array  # in order
    logs: Array

    @classmethod
    def many(cls, problem: Problem, lines: list[tuple[Array, int, Array]]) -> list["Scan"]:
        """Evaluate a scan for each (anchor, axis, nodes), in one batch of calls."""
        empty = [cls(anchor, axis, np.empty(0), np.empty(0)) for anchor, axis, _ in lines]
        return _with_nodes(problem, empty, [nodes for *_, nodes in lines])

    def points(self, nodes: Array) -> Array:
        """Return the whole points at these scores along the line."""
        return np.where(np.arange(len(self.anchor)) == self.axis, nodes[:, None], self.anchor)

    @cached_property
    def heights(self) -> Array:
        return self.logs + log_standard_normal(self.points(self.nodes))

    @cached_property
    def peaks(self) -> Array:
        """The indices of the nodes at which ln L has a maximum, the highest in posterior first."""
        index, is_peak = self._turns
        return index[is_peak][np.argsort(-self.heights[index[is_peak]], kind="stable")]

    def maxima_above(self, floor: float) -> Array:
        """Return the indices of the posterior's maxima above `floor`.

        An end of the line can be one, because an angle goes on from there.
        """
        heights = np.pad(self.heights, 1, constant_values=-np.inf)
        is_maximum = (self.heights > heights[:-2]) & (self.heights >= heights[2:])
        return np.flatnonzero(is_maximum & (self.heights > floor))

    @property
    def troughs(self) -> Array:
        """The indices of the minima, the lowest first.

        One may be a peak of the wrong sign or phase.
        """
        index, is_peak = self._turns
        return index[~is_peak][np.argsort(self.logs[index[~is_peak]], kind="stable")]

    @property
    def changes(self) -> Array:
        """The middles of the gaps across which ln L changes."""
        return (self.nodes[1:] + self.nodes[:-1])[self._signs != 0] / 2

    @property
    def is_wiggly(self) -> bool:
        return len(self.peaks) > settings.FEW_PEAKS

    @property
    def is_blank(self) -> bool:
        """Whether it is mostly level, so that nothing tells how narrow a feature might be."""
        return bool(np.mean(self._signs == 0) > 0.8 and np.median(self.logs) > -np.inf)

    @property
    def unresolved(self) -> Array:
        """A mask of the gaps between nodes that lie among so many turns that they may hide more."""
        turns = np.bincount(self._turns[0], minlength=len(self.nodes))
        is_noisy = np.convolve(turns, np.ones(_WINDOW), "valid") >= _MANY_TURNS
        is_open = np.pad(is_noisy, _WINDOW // 2 - 1, "edge")[: len(self.nodes) - 1]
        if self.is_wiggly:
            widths = np.pad(np.diff(self.nodes), 1, "edge")
            is_open |= widths[1:-1] > _UNEVEN * np.minimum(widths[:-2], widths[2:])
        return is_open & (self.masses > _NEGLIGIBLE)

    @property
    def masses(self) -> Array:
        """The prior probability of each gap between neighbouring nodes."""
        return np.diff(special.ndtr(self.nodes))

    @cached_property
    def _signs(self) -> Array:
        """The sign of the change from each node to the next, or zero for what may be rounding."""
        logs = np.maximum(self.logs, -1e300)
        ripple = settings.RIPPLE + settings.RESOLUTION / 10 * np.abs(logs[1:])
        return np.sign(np.diff(logs)) * (np.abs(np.diff(logs)) > ripple)

    @cached_property
    def _turns(self) -> tuple[Array, Array]:
        """The nodes at which the line turns round, and which of them are peaks."""
        moving = np.flatnonzero(self._signs)
        signs = self._signs[moving]
        is_turn = signs[:-1] != signs[1:]
        return (moving[:-1] + 1 + moving[1:])[is_turn] // 2, signs[:-1][is_turn] > 0


def resolved(problem: Problem, scans: list[Scan], most_nodes: float) -> list[Scan]:
    """Halve the unresolved gaps again and again, up to `most_nodes` nodes in each scan."""
    while True:
        gaps = [scan.unresolved for scan in scans]
        for scan, is_open in zip(scans, gaps, strict=True):
            is_open &= len(scan.nodes) + is_open.sum() <= most_nodes
        if not any(is_open.any() for is_open in gaps):
            return scans
        scans = _halved(problem, scans, gaps)


def unmasked(problem: Problem, scans: list[Scan], random: Random) -> list[Scan]:
    """Add many nodes to any scan whose steep trend hides wiggles that a random close-up shows."""
    lines = [
        (scan.anchor, scan.axis, random.uniform(-1.5, 1.5) + _CLOSE_UP * _STRETCH) for scan in scans
    ]
    refined = []
    for scan, close_up in zip(scans, Scan.many(problem, lines), strict=True):
        while close_up.unresolved.any() and len(scan.nodes) < settings.SHORT_LINE:
            (scan,) = _halved(problem, [scan], [scan.masses > 0])
        refined.append(scan)
    return refined


def fineness(problem: Problem, scan: Scan, place: float) -> float:
    """Return how many wiggles or steps a line would have, if it were all as it is near `place`.

    That takes few calls, as it looks at ever shorter stretches until one is resolved.
    """
    width = 1.0
    while True:
        (part,) = Scan.many(problem, [(scan.anchor, scan.axis, place + width * _STRETCH)])
        steps = int(np.count_nonzero(np.diff(np.maximum(part.logs, -1e300))))
        is_rough = scan.axis in problem.rough_axes
        is_resolved = steps <= 0.75 * len(_STRETCH) if is_rough else not part.unresolved.any()
        if is_resolved:
            return (max(steps, 1) / 4 if is_rough else 1) / part.masses.sum()
        if width < _NARROWEST_STRETCH:
            # What changes at every scale is a slope, on an axis that is level only elsewhere.
            return 1.0 if is_rough else 1 / part.masses.sum()
        width /= 3


def filled_in(problem: Problem, scan: Scan, most_nodes: float) -> Scan:
    """Halve the gaps of a mostly level scan all along it, until that shows no more peaks."""
    peaks = 0
    while 2 * len(scan.nodes) <= most_nodes and scan.is_blank:
        if len(scan.nodes) >= settings.BLANK_NODES and len(scan.peaks) == peaks:
            break
        peaks = len(scan.peaks)
        (scan,) = _halved(problem, [scan], [scan.masses > scan.masses.max() / 3])
    return scan


def _halved(problem: Problem, scans: list[Scan], gaps: list[Array]) -> list[Scan]:
    """Add a node to each of the gaps that the masks select."""
    # A little off the middle, so that no period stays hidden by dividing every step.
    middles = [
        (scan.nodes[:-1] + 0.477 * np.diff(scan.nodes))[is_split]
        for scan, is_split in zip(scans, gaps, strict=True)
    ]
    return _with_nodes(problem, scans, middles)


def _with_nodes(problem: Problem, scans: list[Scan], nodes: list[Array]) -> list[Scan]:
    """Return the scans with these further nodes, which are evaluated in one batch."""
    if not scans:
        return []
    points = [scan.points(added) for scan, added in zip(scans, nodes, strict=True)]
    ends = np.cumsum([len(added) for added in nodes])
    parts = np.split(problem.log_likelihood(np.concatenate(points)), ends[:-1])
    finer = []
    for scan, added, logs in zip(scans, nodes, parts, strict=True):
        merged, first = np.unique(np.concatenate([scan.nodes, added]), return_index=True)
        finer.append(Scan(scan.anchor, scan.axis, merged, np.concatenate([scan.logs, logs])[first]))
    return finer
