"""The joint prior of a model's parameters."""

from collections.abc import Collection, Iterable, Mapping
from graphlib import CycleError, TopologicalSorter

import numpy as np
from scipy import special

from occamflow.arrays import Array, Random, Values
from occamflow.errors import StudyError
from occamflow.model.law import CompiledLaw, Law
from occamflow.model.program import Data


class Prior:
    """One law for each parameter, held so that parents come before their children.

    Every method of inference works on scores: coordinates in which this prior is a standard
    normal distribution, whatever its laws and their dependence.
    """

    def __init__(self, laws: Mapping[str, Law], data: Data) -> None:
        try:
            graph = {name: law.parameters for name, law in laws.items()}
            self.names = tuple(TopologicalSorter(graph).static_order())
        except CycleError as error:
            circle = " -> ".join(error.args[1])
            raise StudyError(f"these priors depend on each other in a circle: {circle}.") from None
        self.laws = {name: laws[name] for name in laws}
        self._compiled = {name: CompiledLaw(law, data) for name, law in laws.items()}
        self.parents = frozenset(parent for parents in graph.values() for parent in parents)

    def __getitem__(self, name: str) -> CompiledLaw:
        return self._compiled[name]

    def values(self, scores: Values, given: Values | None = None) -> dict[str, Array]:
        """The parameters at these scores. Those named in neither argument are left out."""
        values = dict(given or {})
        for name in self.names:
            if name in scores:
                values[name] = self[name].from_score(scores[name], values)
        return values

    def spread(self, count: int, random: Random) -> dict[str, Array]:
        """Draws that cover each parameter's range evenly: a Latin hypercube."""
        scores = special.ndtri((np.arange(count) + 0.5) / count)[:, None]
        return self.values({name: random.permutation(scores) for name in self.names})

    def with_ancestors(self, names: Iterable[str]) -> Collection[str]:
        found = set(names)
        for name in reversed(self.names):
            if name in found:
                found.update(self.laws[name].parameters)
        return found
