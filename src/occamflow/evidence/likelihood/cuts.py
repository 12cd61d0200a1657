"""The places at which change points can cut the rows, and the prior on going from one to the next.

Where the prior does not keep change points in order, one that falls before the last cut leaves that
cut as it is, and its segment empty. So the cuts always form a Markov chain that moves forwards.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np
from scipy import special

from occamflow.arrays import Array, Random, Values
from occamflow.model.prior import Prior


class Cuts(ABC):
    """The Markov chain of cuts that the change points `names` make, one after another."""

    rows_before: Array  # for each place, in order, the number of rows before it

    def __init__(self, prior: Prior, names: Sequence[str]) -> None:
        self._prior, self.names = prior, names

    @abstractmethod
    def log_chances(self, number: int, last: Array) -> Array:
        """Return the log probabilities that change point `number` moves the cut to each place.

        The result is (len(last), places), with one row for each place `last` where the cut was.
        """

    @abstractmethod
    def value(self, number: int, last: Array, place: Array, random: Random) -> Array:
        """Draw the change point from its prior, given that it moved the cut from last to place."""


class Gaps(Cuts):
    """For change points with independent priors, the places are the gaps between the rows."""

    def __init__(
        self, prior: Prior, names: Sequence[str], column: Array, sign: int, ties: Sequence[float]
    ) -> None:
        """Run up the column if `sign` is 1, and down it if -1.

        `ties` says of each change point whether a row that equals it counts as lying above it.
        """
        super().__init__(prior, names)
        distinct, counts = np.unique(column, return_counts=True)
        self.rows_before = np.append(0, counts[::sign].cumsum())
        self._sign = sign
        self._below = []  # the prior probability that lies below each gap, and below them all
        for name, is_above in zip(names, ties, strict=True):
            marginal, limits = prior[name], distinct
            if marginal.family.is_discrete:
                limits = np.floor(distinct) if is_above else np.ceil(distinct) - 1
            low, high = marginal.support({})
            arguments = marginal.arguments({})
            inside = marginal.family.tails(np.clip(limits, low, high), arguments)[0]
            self._below.append(np.concatenate([[0], np.where(limits < low, 0, inside), [1]]))

    def log_chances(self, number: int, last: Array) -> Array:
        masses, places = self._masses(number), np.arange(len(self.rows_before))
        chances = np.where(places > last[:, None], masses, 0)
        chances[np.arange(len(last)), last] = masses.cumsum()[last]
        return np.log(chances)

    def value(self, number: int, last: Array, place: Array, random: Random) -> Array:
        ends = np.append(0, self._masses(number).cumsum())
        level = random.uniform(ends[np.where(place > last, place, 0)], ends[place + 1])
        level = np.clip(level if self._sign > 0 else 1 - level, 1e-300, 1 - 1e-16)
        return self._prior[self.names[number]].from_score(special.ndtri(level)[:, None], {})

    def _masses(self, number: int) -> Array:
        """Return the prior probability that change point `number` lies in each gap."""
        return np.maximum(np.diff(self._below[number]), 0)[:: self._sign]


class WholeNumbers(Cuts):
    """For discrete change points whose priors form a chain, the places are their `values`."""

    def __init__(
        self, prior: Prior, names: Sequence[str], values: Array, column: Array, is_above: float
    ) -> None:
        super().__init__(prior, names)
        self._values = values[:, None]
        self.rows_before = np.searchsorted(np.sort(column), values, "left" if is_above else "right")

    def log_chances(self, number: int, last: Array) -> Array:
        given: Values = {self.names[number - 1]: self._values[last]} if number else {}
        logs = self._prior[self.names[number]].log_density(self._values.T, given)
        return np.broadcast_to(logs, (len(last), len(self._values)))

    def value(self, number: int, last: Array, place: Array, random: Random) -> Array:
        return self._values[place]
