"""The interface between a likelihood and the integrators."""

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
    """Return the log density of the prior at points of shape (points, dimensions)."""
    return -0.5 * np.einsum("pd,pd->p", points, points) - points.shape[1] * LOG_ROOT_TWO_PI


class Feature(NamedTuple):
    """A pattern in the data that some axes move about, such as a peak, a wave or a step.

    The search looks for it as a matched filter does, by comparing templates with a signal. The
    *anchor* is the point at which all the other axes are held meanwhile.
    """

    axes: Array
    # From (points, axes) to (points, functions, rows). At each point the functions are
    # orthonormal, or zero, and they span the pattern at any amplitude.
    templates: Callable[[Array], Array]
    # From (points, axes) to whole points, in which all else is as it was at the anchor.
    placed: Callable[[Array], Array]
    anchor: Array | None  # the anchor along these axes, if they reach it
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
    is_black_box = False  # whether it can only be called, and calls are all that cost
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
        """Return ln L at each point, and charge the budget for it.

        A noisy likelihood gives an unbiased estimate of L if it has `random`, and otherwise a
        smooth approximation.
        """

    def log_posterior(self, points: Array, random: Random | None = None) -> Array:
        """Return the log of likelihood times prior, whose integral is the evidence."""
        return self.log_likelihood(points, random) + log_standard_normal(points)

    def expansion(self, points: Array, spacings: Array) -> Expansion:
        """Return ln L with its gradient and curvature at each point.

        `spacings` has the shape of `points`, and gives a suitable step for finite differences.
        """
        diagonal = by_differences(self.log_likelihood, points, spacings, self.rough_axes)
        return with_observed_curvature(diagonal, self.log_likelihood, points, spacings)

    def expander(self, climbers: int) -> Expander:
        """Return a function that gives the expansions in each round of an optimisation.

        A subclass may keep something of each of the `climbers` from one round to the next.
        """
        return lambda _, points, spacings: self.expansion(points, spacings)

    def landmarks(self, axis: int) -> Array:
        """Return sorted scores along an axis, between which ln L keeps one length scale."""
        return PRIOR_LANDMARKS

    def features(self, anchor: Array) -> Sequence[Feature]:
        """Return the patterns that the axes move, each with the other axes held at the anchor."""
        return ()

    def alternative_starts(self, points: Array, random: Random) -> Array:
        """Return other points that may fit as well as these, and to which no slope would lead."""
        return points[:0]

    def along_last_axis(self, others: Array) -> Callable[[Array, Array], Array]:
        """Return ln L as a function of an index into `others` and of the last coordinate.

        `others` has shape (points, dimensions - 1). A subclass may do their share of the work once.
        """
        return lambda index, last: self.log_likelihood(np.column_stack([others[index], last]))

    def as_scores(self, points: Array) -> Array:
        """Return the points in the original problem's scores, if this one reparametrises it."""
        return points

    def between_landmarks(self, fractions: Array, axes: Sequence[int] | Array) -> Array:
        """Map points of the unit cube to scores along `axes`.

        Each interval between neighbouring landmarks gets an equal share of the cube's side.
        """
        columns = []
        for fraction, axis in zip(fractions.T, axes, strict=True):
            marks = self.landmarks(axis)
            columns.append(np.interp(fraction * (len(marks) - 1), np.arange(len(marks)), marks))
        return np.column_stack(columns)
