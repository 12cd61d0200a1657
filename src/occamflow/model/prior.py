"""The joint prior of a model's parameters."""

from collections.abc import Collection, Iterable, Mapping
from functools import lru_cache
from graphlib import CycleError, TopologicalSorter

import numpy as np
from scipy import special

from occamflow.arrays import Array, Random, Values, random_stream
from occamflow.errors import StudyError
from occamflow.model.distribution import CompiledDistribution, Distribution
from occamflow.model.grouping import Grouping
from occamflow.model.program import Data

_COSTLY_QUANTILE = 500.0  # as `Family.quantile_cost` counts it


class Prior:
    """One distribution for each parameter. `names` lists parents before their children.

    Every method of inference works on scores: coordinates in which this prior is a standard
    normal distribution, whatever its distributions and their dependence. A parameter in
    `groupings` has one element for each group, and its distribution applies to each. `data`
    supplies the users' functions.
    """

    def __init__(
        self,
        distributions: Mapping[str, Distribution],
        data: Data,
        groupings: Mapping[str, Grouping] | None = None,
    ) -> None:
        graph = {name: distribution.parameters for name, distribution in distributions.items()}
        self.parents = frozenset(parent for parents in graph.values() for parent in parents)
        self.names = _parents_first(graph) if self.parents else tuple(graph)
        self.distributions, self.data = dict(distributions), data
        self.groupings = {
            name: grouping for name, grouping in (groupings or {}).items() if name in distributions
        }
        self._compiled: dict[str, CompiledDistribution] = {}

    def __getitem__(self, name: str) -> CompiledDistribution:
        """Return a parameter's distribution, which is compiled when it is first needed."""
        if name not in self._compiled:
            distribution = self.distributions[name]
            self._compiled[name] = CompiledDistribution(distribution, self.data_of(name))
        return self._compiled[name]

    def with_distributions(self, distributions: Mapping[str, Distribution]) -> "Prior":
        """Return a prior of these parameters instead, with the same data and groupings."""
        return Prior(distributions, self.data, self.groupings)

    def data_of(self, name: str) -> Data:
        """Return the data on which a parameter's prior is evaluated: a row per group, if any."""
        return self.groupings[name].data if name in self.groupings else self.data

    def size(self, name: str) -> int:
        """Return a parameter's number of elements: that of its groups, or 1."""
        return self.groupings[name].data.rows if name in self.groupings else 1

    def axes(self, names: Iterable[str]) -> tuple[str, ...]:
        """Return each name once for each of its elements."""
        return tuple(name for name in names for _ in range(self.size(name)))

    def split(self, names: Iterable[str], points: Array) -> dict[str, Array]:
        """Split points, whose columns are the `axes` of these distinct names, by name."""
        columns, start = {}, 0
        for name in names:
            stop = start + self.size(name)
            columns[name], start = points[:, start:stop], stop
        return columns

    def values(self, scores: Values, given: Values | None = None) -> dict[str, Array]:
        """Return the parameters at these scores, with those `given`. Any others are left out.

        A single column of scores serves all the elements of an indexed parameter.
        """
        values = dict(given or {})
        for name in self.names:
            if name in scores:
                score = scores[name]
                if name in self.groupings and score.shape[1:] != (self.size(name),):
                    score = np.broadcast_to(score, (len(score), self.size(name)))
                values[name] = self[name].from_score(score, values)
        return values

    def draw(self, count: int, random: Random) -> dict[str, Array]:
        """Return independent draws of every parameter, each of shape (count, elements)."""
        names = sorted(self.names)
        return self.values(
            {name: random.standard_normal((count, self.size(name))) for name in names}
        )

    def spread(self, count: int, random: Random) -> dict[str, Array]:
        """Return draws that cover each parameter's range evenly: a Latin hypercube."""
        return self.values({name: self._shuffled(name, count, random) for name in self.names})

    def fixed_spread(self, count: int) -> dict[str, Array]:
        """Return a `spread` that is the same at every call, for checks that no seed may change.

        Groups with one and the same prior share some of their quantiles, if those are costly.
        """
        if not self.groupings:
            hypercube = _fixed_hypercube(count, len(self.names)).copy()
            return self.values(dict(zip(self.names, hypercube, strict=True)))
        random = random_stream(0)
        values: dict[str, Array] = {}
        for name in self.names:
            scores, compiled = self._shuffled(name, count, random), self[name]
            if compiled.family.quantile_cost >= _COSTLY_QUANTILE and self._has_alike_groups(name):
                kept, places = _thinned(scores)
                values[name] = np.take_along_axis(compiled.from_score(kept, values), places, 1)
            else:
                values[name] = compiled.from_score(scores, values)
        return values

    def with_ancestors(self, names: Iterable[str]) -> Collection[str]:
        """Return these parameters and all those on which their priors depend."""
        needed = set(names)
        for name in reversed(self.names):
            if name in needed:
                needed.update(self.distributions[name].parameters)
        return needed

    def _shuffled(self, name: str, count: int, random: Random) -> Array:
        """Return even scores in a random order for each element, of shape (count, elements)."""
        scores = _even_scores(count)
        if name in self.groupings:
            return random.permuted(scores.repeat(self.size(name), axis=1), axis=0)
        return random.permutation(scores)

    def _has_alike_groups(self, name: str) -> bool:
        """Return whether a parameter has groups, and its prior is the same in all of them."""
        distribution = self.distributions[name]
        return (
            self.size(name) > 1
            and self.groupings.keys().isdisjoint(distribution.parameters)
            and not any(map(self.data_of(name).varies_by_row, distribution.arguments))
        )


def _parents_first(graph: Mapping[str, Iterable[str]]) -> tuple[str, ...]:
    try:
        return tuple(TopologicalSorter(graph).static_order())
    except CycleError as error:
        circle = " -> ".join(error.args[1])
        raise StudyError(f"these priors depend on each other in a circle: {circle}.") from None


def _even_scores(count: int) -> Array:
    """Return the normal scores of evenly spaced probabilities, as a column."""
    return special.ndtri((np.arange(count) + 0.5) / count)[:, None]


def _thinned(scores: Array) -> tuple[Array, Array]:
    """Return a few of each draw's scores, and for each group the place of the one that it takes.

    Those kept are the 1st, 2nd, 4th, 8th, ... from either end, and the median. Every other group
    takes the next towards the middle. So each draw keeps its extremes, where a formula is likeliest
    to fail, and no group is moved outwards, where it could fail a sound model.
    """
    last = scores.shape[1] - 1
    from_end = np.minimum(2 ** np.arange(last.bit_length() + 1) - 1, last // 2)
    kept_ranks = np.union1d(from_end, last - from_end)
    order = scores.argsort(1)
    ranks = order.argsort(1)
    places = np.where(
        2 * ranks <= last,
        kept_ranks.searchsorted(ranks),
        kept_ranks.searchsorted(ranks, "right") - 1,
    )
    return np.take_along_axis(scores, order[:, kept_ranks], 1), places


@lru_cache(maxsize=32)
def _fixed_hypercube(count: int, parameters: int) -> Array:
    scores, random = _even_scores(count), random_stream(0)
    return np.array([random.permutation(scores) for _ in range(parameters)])
