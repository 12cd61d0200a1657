"""The joint prior of a model's parameters."""

from collections.abc import Collection, Iterable, Mapping
from graphlib import CycleError, TopologicalSorter

import numpy as np
from scipy import special

from occamflow.arrays import Array, Random, Values
from occamflow.errors import StudyError
from occamflow.model.distribution import CompiledDistribution, Distribution
from occamflow.model.grouping import Grouping
from occamflow.model.program import Data


class Prior:
    """One law for each parameter, held so that parents come before their children.

    Every method of inference works on scores: coordinates in which this prior is a standard
    normal distribution, whatever its laws and their dependence. A parameter in `groupings` has
    one element for each group, and its law applies to each. `data` supplies the users' functions.
    """

    def __init__(
        self,
        distributions: Mapping[str, Distribution],
        data: Data,
        groupings: Mapping[str, Grouping] | None = None,
    ) -> None:
        try:
            graph = {name: distribution.parameters for name, distribution in distributions.items()}
            self.names = tuple(TopologicalSorter(graph).static_order())
        except CycleError as error:
            circle = " -> ".join(error.args[1])
            raise StudyError(f"these priors depend on each other in a circle: {circle}.") from None
        self.distributions, self.data = dict(distributions), data
        self.groupings = {
            name: own for name, own in (groupings or {}).items() if name in distributions
        }
        self._compiled = {
            name: CompiledDistribution(distribution, self.data_of(name))
            for name, distribution in distributions.items()
        }
        self.parents = frozenset(parent for parents in graph.values() for parent in parents)

    def __getitem__(self, name: str) -> CompiledDistribution:
        return self._compiled[name]

    def with_distributions(self, distributions: Mapping[str, Distribution]) -> "Prior":
        return Prior(distributions, self.data, self.groupings)

    def data_of(self, name: str) -> Data:
        """That on which a parameter's law is evaluated: one row for each group, if it has any."""
        return self.groupings[name].data if name in self.groupings else self.data

    def size(self, name: str) -> int:
        return self.groupings[name].data.rows if name in self.groupings else 1

    def axes(self, names: Iterable[str]) -> tuple[str, ...]:
        """Each name once for each of its elements."""
        return tuple(name for name in names for _ in range(self.size(name)))

    def split(self, names: Iterable[str], points: Array) -> dict[str, Array]:
        """Points whose coordinates are the `axes` of these distinct names, by name."""
        found, start = {}, 0
        for name in names:
            found[name] = points[:, start : (start := start + self.size(name))]
        return found

    def values(self, scores: Values, given: Values | None = None) -> dict[str, Array]:
        """The parameters at these scores. Those named in neither argument are left out.

        A single column of scores serves all the elements of an indexed parameter.
        """
        values = dict(given or {})
        for name in self.names:
            if name in scores:
                own = scores[name]
                if name in self.groupings and own.shape[1:] != (self.size(name),):
                    own = np.broadcast_to(own, (len(own), self.size(name)))
                values[name] = self[name].from_score(own, values)
        return values

    def draw(self, count: int, random: Random) -> dict[str, Array]:
        """Independent draws."""
        shapes = {name: (count, self.size(name)) for name in sorted(self.names)}
        return self.values({name: random.standard_normal(own) for name, own in shapes.items()})

    def spread(self, count: int, random: Random) -> dict[str, Array]:
        """Draws that cover each parameter's range evenly: a Latin hypercube."""
        scores = special.ndtri((np.arange(count) + 0.5) / count)[:, None]

        def shuffled(name: str) -> Array:
            if name in self.groupings:
                return random.permuted(scores.repeat(self.size(name), axis=1), axis=0)
            return random.permutation(scores)

        return self.values({name: shuffled(name) for name in self.names})

    def with_ancestors(self, names: Iterable[str]) -> Collection[str]:
        found = set(names)
        for name in reversed(self.names):
            if name in found:
                found.update(self.distributions[name].parameters)
        return found
