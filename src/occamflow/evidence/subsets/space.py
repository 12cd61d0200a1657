"""What the sampler of subsets needs to know of a model."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy import special

from occamflow.arrays import Array
from occamflow.inference.problem import log_standard_normal


class States(NamedTuple):
    """States of many chains: a subset, a point on the continuous axes, and the log posterior."""

    subsets: Array  # (states, terms)
    points: Array  # (states, dimensions)
    heights: Array  # ln of the likelihood times the prior

    @classmethod
    def joined(cls, parts: Iterable["States"]) -> "States":
        """Put several sets of states one after another."""
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def copy(self) -> "States":
        return States(*map(np.copy, self))

    def select(self, index: Array | slice) -> "States":
        return States(*(part[index] for part in self))

    def move(self, is_accepted: Array, proposed: "States") -> None:
        """Replace the accepted states by the proposed ones, in place."""
        for current, new in zip(self, proposed, strict=True):
            current[is_accepted] = new[is_accepted]


@dataclass(frozen=True)
class SubsetSpace:
    """The sampler's target: a likelihood of a subset and a point, whose prior is standard normal.

    Where each subset's evidence is known, the points have no dimensions.
    """

    # Takes subsets and points, and spends the budget.
    log_likelihood: Callable[[Array, Array], Array]
    log_prior: Array  # of one subset of each size
    likeness: Array  # from 0 to 1, how well each term could stand in for each other
    starts: Array = field(default_factory=lambda: np.empty((1, 0)))  # points of high posterior
    # How many axes, counted from the first, have a posterior that is worth learning. That of the
    # others is close to their prior.
    learnt: int = 0

    @property
    def terms(self) -> int:
        return len(self.likeness)

    @property
    def dimensions(self) -> int:
        return self.starts.shape[1]

    @property
    def size_probability(self) -> Array:
        """The prior probability that a subset has 0, 1, 2, ... terms."""
        sizes = np.arange(self.terms + 1)
        log_counts = -np.log1p(self.terms) - special.betaln(sizes + 1, self.terms - sizes + 1)
        return np.exp(self.log_prior + log_counts)

    def states(self, subsets: Array, points: Array) -> States:
        """Evaluate the log posterior at these subsets and points. It is kept finite."""
        heights = self.log_likelihood(subsets, points) + log_standard_normal(points)
        heights += self.log_prior[np.count_nonzero(subsets, axis=1)]
        return States(subsets, points, np.where(heights > -1e300, heights, -1e300))


def likeness_of(products: Array, widths: Array) -> Array:
    """Return the largest correlation between the columns of each two terms, as (terms, terms).

    `products` is the Gram matrix of all the columns, and `widths` their number in each term.
    """
    lengths = np.sqrt(np.diagonal(products)) + 1e-150
    correlations = np.nan_to_num(np.abs(products) / lengths / lengths[:, None])
    firsts = np.cumsum(widths) - widths
    return np.maximum.reduceat(np.maximum.reduceat(correlations, firsts), firsts, axis=1)
