"""What the integrators need to know of a likelihood, and what more they can use."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from occamflow.arrays import LOG_ROOT_TWO_PI, Array, Random
from occamflow.inference import settings
from occamflow.inference.budget import Budget
from occamflow.inference.expansion import (
    Expander,
    Expansion,
    by_differences,
    with_observed_curvature,
)

PRIOR_LANDMARKS = special.ndtri([1e-5, 1e-3, 0.02, *np.arange(1, 8) / 8, 0.98, 0.999, 1 - 1e-5])


def log_standard_normal(points: Array) -> Array:
    return -0.5 * np.einsum("pd,pd->p", points, points) - points.shape[1] * LOG_ROOT_TWO_PI


class Feature(NamedTuple):
    """A pattern in the data that some axes move about: a peak, a wave, a step.

    The search looks for it as a matched filter does, by comparing templates with a signal.
    """

    axes: Array
    # From (points, axes) to (points, functions, rows). At each point the functions are
    # orthonormal, or zero, and they span the pattern at any amplitude.
    templates: Callable[[Array], Array]
    # From (points, axes) to whole points, in which all else is as it was at the anchor.
    placed: Callable[[Array], Array]
    own: Array | None  # the anchor along these axes, if they reach it
    templates_at: Callable[[Array], Array]  # as `templates`, but at whole points
    signal: Array  # what the rest of the model leaves of each row, in units of the noise
    cost: float  # of the templates at one point


class Problem(ABC):
    """A likelihood to be averaged over a standard normal prior.

    Points are arrays of shape (points, dimensions). A subclass gives `dimensions`, `cost`,
    `budget` and `log_likelihood`. All else is optional, and tells of structure.
    """

    dimensions: int
    cost: float  # of one point, roughly in nanoseconds
    budget: Budget  # which every evaluation spends

    is_noisy = False  # whether the likelihood is an unbiased estimate, not an exact value
    is_unimodal = False  # whether that is proved, so that no search is needed
    is_opaque = False  # whether it can only be called, and calls are all that cost
    has_features = False
    spacings = settings.SPACINGS
    # Sets of terms that can trade places, each as indices of shape (terms, axes of a term).
    symmetries: Sequence[Array] = ()
    rough_axes: Sequence[int] = ()  # along which the likelihood has steps or walls
    periodic_axes: Sequence[int] = ()  # whose two ends meet
    bounded_axes: Sequence[int] = ()  # along which it is simplest in the prior's probability
    # The cost of a point that differs from an earlier one along the last axis alone.
    last_axis_cost: float | None = None

    @abstractmethod
    def log_likelihood(self, points: Array, random: Random | None = None) -> Array:
        """ln L at each point. Without `random`, a noisy one gives a smooth approximation."""

    def log_posterior(self, points: Array, random: Random | None = None) -> Array:
        """The logarithm of the integrand, which integrates to the evidence."""
        return self.log_likelihood(points, random) + log_standard_normal(points)

    def expansion(self, points: Array, spacings: Array) -> Expansion:
        """ln L with its gradient and curvature. `spacings` suit differences along each axis."""
        first = by_differences(self.log_likelihood, points, spacings, self.rough_axes)
        return with_observed_curvature(first, self.log_likelihood, points, spacings)

    def expander(self, climbers: int) -> Expander:
        """As `expansion`, round after round of a climb, where one round may help the next."""
        return lambda _, points, spacings: self.expansion(points, spacings)

    def landmarks(self, axis: int) -> Array:
        """Sorted places along an axis, between which the likelihood keeps one scale."""
        return PRIOR_LANDMARKS

    def features(self, anchor: Array) -> Sequence[Feature]:
        """The patterns that the axes move, each with the others held at the anchor."""
        return ()

    def look_alikes(self, points: Array, random: Random) -> Array:
        """Other points that may fit as well, and to which no slope from these would lead."""
        return points[:0]

    def along_last_axis(self, others: Array) -> Callable[[Array, Array], Array]:
        """ln L as a function of an index into `others` and of the one coordinate they lack."""
        return lambda index, last: self.log_likelihood(np.column_stack([others[index], last]))

    def as_scores(self, points: Array) -> Array:
        """The points in the coordinates of any problem that this one stands for."""
        return points

    def between_landmarks(self, fractions: Array, axes: Sequence[int] | Array) -> Array:
        """Points from the unit cube, which gives each stretch between landmarks an equal share."""
        columns = []
        for fraction, axis in zip(fractions.T, axes, strict=True):
            marks = self.landmarks(axis)
            columns.append(np.interp(fraction * (len(marks) - 1), np.arange(len(marks)), marks))
        return np.column_stack(columns)
