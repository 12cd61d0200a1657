"""Groups of rows that share only a noise or a hyperparameter, each integrated by itself.

Given what they share, the groups are independent. If each has several modes, the whole posterior
has their product, which soon no search can list. One integral for each group counts them all.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from occamflow.arrays import Array, Random, Values, slices, take
from occamflow.evidence.likelihood.base import Draws, Likelihood, count_points
from occamflow.inference.panels import NODES_PER_PANEL, Integrals, integrate
from occamflow.model.model import Model

_TOLERANCE = 1e-4
_REFINEMENT = 3  # the nodes that a line usually takes, over those that it starts with
_LINES_AT_ONCE = 256


class Group(NamedTuple):
    likelihood: Likelihood  # of its own rows, as a function of `name` and of what is shared
    name: str
    edges: Array  # of the first panels along that parameter's score
    is_rough: bool

    def lines(self, values: Values) -> Integrals:
        """The integral over its parameter, at each point of the shared ones."""

        def integrand(line: Array, nodes: Array) -> Array:
            given = take(values, line.repeat(nodes.shape[1]))
            return self.likelihood(self.at(nodes.reshape(-1, 1), given)).reshape(nodes.shape)

        edges = np.tile(self.edges, (count_points(values), 1))
        most = 20 * _REFINEMENT * NODES_PER_PANEL * edges.size
        return integrate(integrand, edges, _TOLERANCE, most, has_steps=self.is_rough)

    def at(self, scores: Array, given: Values) -> dict[str, Array]:
        return self.likelihood.model.prior.values({self.name: scores}, given)


class Grouped(Likelihood):
    is_of_the_data = False  # as far as a search is concerned, nothing is left to look for
    is_plain = False

    def __init__(self, model: Model, shared: Sequence[str], groups: Sequence[Group]) -> None:
        self.model, self._groups = model, groups
        self.integrated = tuple(name for name in model.prior.names if name not in shared)
        self.row_parameters = shared
        nodes = _REFINEMENT * NODES_PER_PANEL
        self.cost = sum(nodes * len(own.edges) * (own.likelihood.cost + 100) for own in groups)
        self.completion_cost = self.cost

    def __call__(self, values: Values, random: Random | None = None) -> Array:
        parts = [
            sum(group.lines(take(values, some)).log_value for group in self._groups)
            for some in slices(count_points(values), _LINES_AT_ONCE)
        ]
        return np.concatenate(parts)

    def probe(self, values: Values) -> tuple[Array, list[Array]]:
        return self(values), []

    def fisher_steps(self, arguments: Sequence[Array], steps: Sequence[Array]) -> list[Array]:
        return []

    def complete(self, values: Values, random: Random) -> Draws:
        count = count_points(values)
        drawn, log_likelihood = dict(values), np.zeros(count)
        for group in self._groups:
            levels = random.random((count, 1))
            scores = [
                group.lines(take(values, some)).quantiles(levels[some])
                for some in slices(count, _LINES_AT_ONCE)
            ]
            own = group.likelihood.complete(group.at(np.concatenate(scores), values), random)
            drawn |= own.values
            log_likelihood += own.log_likelihood
        return Draws(drawn, log_likelihood)
