"""Integrate parts of a model one by one, where they share only a noise or a hyperparameter.

Given the shared parameters s, the parts are independent:

    Z = integral of p(s) * product over k of (integral of L_k(a_k, s) p(a_k | s) da_k) ds.

If each part has several modes, the whole posterior has all their combinations, which soon no search
can list. One adaptive quadrature for each part, at each s, counts them all. This applies where at
most two parameters are shared, and each part has one more besides linear ones with normal priors.

`effects.by_group` uses the same identity for an indexed parameter, whose many groups have one
formula. Here each part has its own formula and prior, its linear parameters are integrated exactly,
and its panels are laid out from its features, which suits many narrow modes such as a period's.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from occamflow.arrays import Array, Random, Values, slices, take
from occamflow.evidence.likelihood.base import Draws, Likelihood, count_points, in_blocks
from occamflow.evidence.likelihood.gaussian import with_normal_reductions
from occamflow.evidence.likelihood.integrable import linear_candidates
from occamflow.evidence.problem import ModelProblem
from occamflow.evidence.structure.independence import independent_parts, shared_parameters
from occamflow.inference.budget import Budget
from occamflow.inference.conditionals import conditional_draws
from occamflow.inference.panels import NODES_PER_PANEL, Integrals, integrate
from occamflow.inference.quadrature import feature_edges, score_edges
from occamflow.model.model import Model

_MOST_SHARED = 2
_TOLERANCE = 1e-4  # of each part's integral
_FEWEST_PANELS = 8
# The nodes that an integral usually takes and may take, as multiples of those it starts with.
_USUAL_REFINEMENT, _MOST_REFINEMENT = 3, 60
_POINTS_AT_ONCE = 256


class ConditionalParts(NamedTuple):
    """A model of one statement, split into `parts` that have only `shared` in common."""

    model: Model
    shared: list[str]
    parts: list[Model]

    @classmethod
    def of(cls, model: Model) -> "ConditionalParts | None":
        """Split the model, or return None if this method does not apply to it."""
        if not model.lone or model.prior.groupings:
            return None
        shared = shared_parameters(model)
        is_discrete = any(model.prior[name].family.is_discrete for name in shared)
        if is_discrete or not 0 < len(shared) <= _MOST_SHARED:
            return None
        parts = independent_parts(model, shared)
        dimensions = {len(part.prior.names) - len(_linear(part, shared)) for part in parts}
        has_one_more_each = dimensions == {len(shared) + 1}
        return cls(model, shared, parts) if len(parts) > 1 and has_one_more_each else None

    def problem(self, budget: Budget) -> ModelProblem:
        """Return the problem in the shared parameters alone."""
        parts = [_PartIntegral(part, self.shared, budget) for part in self.parts]
        return ModelProblem(_PartByPart(self.model, self.shared, parts), {}, budget)


def _linear(part: Model, shared: Sequence[str]) -> list[str]:
    """Return the parameters of this part alone that can be integrated exactly."""
    return [name for name in linear_candidates(part, only_normal=True) if name not in shared]


class _PartIntegral:
    """The integral of one part's likelihood over its one parameter, given the shared ones."""

    def __init__(self, part: Model, shared: Sequence[str], budget: Budget) -> None:
        likelihood = with_normal_reductions(part, _linear(part, shared), integrate_noise=False)
        problem = ModelProblem(likelihood, {}, budget)
        (axis,) = [axis for axis, name in enumerate(problem.names) if name not in shared]
        self._likelihood, self._name = likelihood, problem.names[axis]
        self._shared = shared
        self._has_steps = axis in problem.rough_axes
        self._edges = np.union1d(feature_edges(problem, np.inf)[axis], score_edges(_FEWEST_PANELS))
        nodes = _USUAL_REFINEMENT * NODES_PER_PANEL * len(self._edges)
        self.cost = nodes * (likelihood.cost + 100)

    def __call__(self, values: Values) -> Integrals:
        """Integrate over the parameter's score, at each point of the shared parameters."""

        def integrand(point: Array, nodes: Array) -> Array:
            given = take(values, point.repeat(nodes.shape[1]))
            return self._likelihood(self._at(nodes.reshape(-1, 1), given)).reshape(nodes.shape)

        edges = np.tile(self._edges, (count_points(values), 1))
        most = _MOST_REFINEMENT * NODES_PER_PANEL * edges.size
        return integrate(integrand, edges, _TOLERANCE, most, has_steps=self._has_steps)

    def draw(self, values: Values, random: Random) -> Draws:
        """Draw the part's parameters from their posterior, at each point of the shared ones."""

        def quantiles(index: Array, levels: Array) -> Array:
            blocks = slices(len(index), _POINTS_AT_ONCE)
            return np.concatenate(
                [self(take(values, index[block])).quantiles(levels[block]) for block in blocks]
            )

        levels = random.random(count_points(values))
        if len(self._shared) == 1:
            scores = conditional_draws(quantiles, values[self._shared[0]][:, 0], levels)[:, None]
        else:
            scores = quantiles(np.arange(len(levels)), levels[:, None])
        return self._likelihood.complete(self._at(scores, values), random)

    def _at(self, scores: Array, given: Values) -> dict[str, Array]:
        return self._likelihood.model.prior.values({self._name: scores}, given)


class _PartByPart(Likelihood):
    """The product of the parts' integrals, as a function of the shared parameters."""

    is_of_the_data = False  # nothing is left for a search to look for
    is_plain = False

    def __init__(self, model: Model, shared: Sequence[str], parts: Sequence[_PartIntegral]) -> None:
        self.model, self._parts = model, parts
        self.integrated = tuple(name for name in model.prior.names if name not in shared)
        self.row_parameters = shared
        self.cost = self.completion_cost = sum(part.cost for part in parts)

    def __call__(self, values: Values, random: Random | None = None) -> Array:
        blocks = in_blocks(values, _POINTS_AT_ONCE)
        return np.concatenate(
            [sum(part(block).log_value for part in self._parts) for _, block in blocks]
        )

    def complete(self, values: Values, random: Random) -> Draws:
        return Draws.product([part.draw(values, random) for part in self._parts])
