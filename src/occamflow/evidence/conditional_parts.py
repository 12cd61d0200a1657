"""Recognising groups of rows that share one or two parameters, and have one more each."""

from typing import NamedTuple

import numpy as np

from occamflow.evidence.likelihood.gaussian import with_normal_reductions
from occamflow.evidence.likelihood.grouped import Group, Grouped
from occamflow.evidence.likelihood.integrable import linear_candidates
from occamflow.evidence.problem import ModelProblem
from occamflow.evidence.structure.independence import independent_parts, shared_parameters
from occamflow.inference.budget import Budget
from occamflow.inference.quadrature import feature_edges, score_edges
from occamflow.model.model import Model

_MOST_SHARED = 2


class ConditionalParts(NamedTuple):
    model: Model
    shared: list[str]
    parts: list[Model]

    @classmethod
    def of(cls, model: Model) -> "ConditionalParts | None":
        if not model.lone or model.prior.groupings:
            return None
        shared = shared_parameters(model)
        is_discrete = any(model.prior[name].family.is_discrete for name in shared)
        if is_discrete or not 0 < len(shared) <= _MOST_SHARED:
            return None
        groups = cls(model, shared, independent_parts(model, shared))
        left = (len(part.prior.names) - len(groups._linear(part)) for part in groups.parts)
        return groups if len(groups.parts) > 1 and set(left) == {len(shared) + 1} else None

    def problem(self, budget: Budget) -> ModelProblem:
        """The problem in the shared parameters alone."""
        groups = [self._group(part, budget) for part in self.parts]
        return ModelProblem(Grouped(self.model, self.shared, groups), {}, budget)

    def _linear(self, part: Model) -> list[str]:
        """A part's own parameters that are integrated exactly, and so do not count."""
        return [name for name in linear_candidates(part, True) if name not in self.shared]

    def _group(self, part: Model, budget: Budget) -> Group:
        likelihood = with_normal_reductions(part, self._linear(part), integrate_noise=False)
        problem = ModelProblem(likelihood, {}, budget)
        (axis,) = [axis for axis, name in enumerate(problem.names) if name not in self.shared]
        edges = np.union1d(feature_edges(problem, np.inf)[axis], score_edges(8))
        return Group(likelihood, problem.names[axis], edges, axis in problem.rough_axes)
