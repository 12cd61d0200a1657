"""The likelihood and the evidence of one model on many data sets at once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from occamflow.arrays import IMPOSSIBLE, Array, Random, slices
from occamflow.evidence.engine import Task, evidence_of, numerics
from occamflow.evidence.likelihood.base import Completion
from occamflow.evidence.likelihood.gaussian import with_normal_reductions
from occamflow.evidence.likelihood.integrable import linear_candidates
from occamflow.evidence.problem import ModelProblem
from occamflow.evidence.reductions import exact_problem
from occamflow.inference.budget import Progress
from occamflow.inference.panels import NODES_PER_PANEL, integrate
from occamflow.inference.quadrature import feature_edges, score_edges
from occamflow.model.distribution import Distribution
from occamflow.model.expression import ONE, ZERO, Call, Expression, Name, add, call, names_in
from occamflow.model.families import NORMAL
from occamflow.model.families.base import Template
from occamflow.model.model import Model
from occamflow.model.observation import Observation
from occamflow.model.program import Data, Program
from occamflow.model.simulation import DataSets, carried, with_columns_as, with_observed
from occamflow.model.vocabulary import Function

# The number of the data set is one more parameter, equal to its own score, and functions look
# the set up. So every likelihood works as it stands. No formula can spell this name, or theirs.
_INDEX = "data set"
_CELLS = 2**19  # (data set, row) at a time
_MOST_EXACT, _MOST_INTEGRATED = 2**16, 256  # data sets at a time, without and with a quadrature
_NODES_PER_SET = 2000
_ENGINE_OVERHEAD, _POINT_OVERHEAD = 1e7, 1e3  # in the nanoseconds of `Problem.cost`


class Batch:
    """The log likelihood of a model on any of several data sets.

    The `linear` parameters, and the noise if `integrate_noise`, are integrated out, and those of
    `grid` are summed over. `parameters` are those that are left, and `names` has one for each of
    their elements.
    """

    def __init__(
        self,
        model: Model,
        sets: DataSets,
        linear: Sequence[str],
        grid: Mapping[str, Array] | None = None,
        integrate_noise: bool = True,
    ) -> None:
        self._count = len(sets)
        model = with_observed(model, {name: column[0] for name, column in sets.columns.items()})
        observations = tuple(
            _on_sets(model, observation, sets) for observation in model.observations
        )
        self._prior = model.prior.with_distributions(
            {_INDEX: Distribution(NORMAL, (ZERO, ONE)), **model.prior.distributions}
        )
        self._log_jacobians = np.sum(
            [
                observation.log_jacobians(sets.columns[observation.column])
                for observation in model.observations
            ],
            axis=0,
        )
        blank = replace(model, observations=observations, prior=self._prior)
        self.likelihood = with_normal_reductions(blank, linear, integrate_noise=integrate_noise)
        self._problem = ModelProblem(self.likelihood, grid or {})
        self.parameters, self.names = self._problem.parameters[1:], self._problem.names[1:]

    def log_likelihood(self, index: Array, scores: Array, random: Random | None = None) -> Array:
        """Return ln L at each point, given the index of its data set and the scores of `names`."""
        problem = self._problem
        if problem.row_dimensions > 1 or problem.grid or (random and self.likelihood.is_noisy):
            logs = problem.log_likelihood(np.column_stack([index, scores]), random)
        else:
            values = self._prior.values(self._prior.split(self.parameters, scores))
            logs = self._prepared(index, values | {_INDEX: index[:, None] * 1.0})
        return logs + self._log_jacobians[index]

    def at_values(self, values: Mapping[str, Array]) -> Array:
        """Return ln L of each data set, given one point of the parameters for each."""
        return self.likelihood({**values, _INDEX: self._numbers}) + self._log_jacobians

    def probe(self, index: Array, scores: Array) -> tuple[Array, list[Array]]:
        """Return `ModelProblem.probe` at these data sets and scores."""
        return self._problem.probe(np.column_stack([index, scores])[None])

    @property
    def _numbers(self) -> Array:
        return np.arange(self._count, dtype=float)[:, None]

    @cached_property
    def _prepared(self) -> Completion:
        """The likelihood, with the work that depends on the data sets alone done once."""
        return self.likelihood.prepare({_INDEX: self._numbers})


class ManyEvidences:
    """The evidences of one model on any data sets.

    They are integrated together if at most one smooth dimension is left after the exact reductions.
    Otherwise, or if that fails for a set, each goes through the engine alone. `spent` counts the
    work, roughly in nanoseconds.
    """

    def __init__(self, task: Task, progress: Progress) -> None:
        self._task, self._progress = task, progress
        self._problem = problem = exact_problem(task.model)
        self.is_batched = problem.dimensions == 0 or (
            problem.dimensions == 1 and not problem.rough_axes
        )
        self.cost = problem.cost * (_NODES_PER_SET / 4 if problem.dimensions else 1)  # of one set
        self.spent = 0.0  # in the same units

    def __call__(self, sets: DataSets) -> tuple[Array, Array]:
        """Return ln Z and its error for each data set."""
        return self.with_reliability(sets)[:2]

    def with_reliability(self, sets: DataSets) -> tuple[Array, Array, Array]:
        """Return ln Z, its error, and whether it passed its checks, for each data set."""
        logs, errors = np.full((2, len(sets)), np.nan)
        is_reliable = np.ones(len(sets), dtype=bool)
        with numerics():
            if self.is_batched and len(sets):
                most = _MOST_INTEGRATED if self._problem.dimensions else _MOST_EXACT
                for batch in slices(len(sets), min(_CELLS // max(sets.rows, 1), most)):
                    logs[batch], errors[batch] = self._together(sets[batch])
        for index in np.flatnonzero(np.isnan(logs)).tolist():
            logs[index], errors[index], is_reliable[index] = self._alone(sets.one(index))
        return np.where(logs > IMPOSSIBLE, logs, -np.inf), errors, is_reliable

    @cached_property
    def _edges(self) -> Array:
        """The edges of the first panels. They suit any data, as a feature's
        cells depend on none.
        """
        plain = score_edges(16 if self._problem.row_dimensions else 8)
        return np.union1d(plain, feature_edges(self._problem, np.inf)[0])

    def _together(self, sets: DataSets) -> tuple[Array, Array]:
        """Return ln Z and its error by formula or quadrature, with NaN where that falls short."""
        problem, count = self._problem, len(sets)
        linear = linear_candidates(problem.model, only_normal=True)
        batch = Batch(problem.model, sets, linear, problem.grid)
        self.spent += count * self.cost
        self._progress(count)
        if problem.dimensions == 0:
            return batch.log_likelihood(np.arange(count), np.zeros((count, 0))), np.zeros(count)

        def integrand(index: Array, nodes: Array) -> Array:
            logs = batch.log_likelihood(index.repeat(nodes.shape[1]), nodes.reshape(-1, 1))
            return logs.reshape(nodes.shape)

        most = count * max(_NODES_PER_SET, 4 * NODES_PER_PANEL * len(self._edges))
        integrals = integrate(
            integrand, np.tile(self._edges, (count, 1)), self._task.accuracy / 10, most
        )
        is_sound = integrals.is_finished & (integrals.error <= self._task.accuracy)
        return np.where(is_sound, integrals.log_value, np.nan), integrals.error

    def _alone(self, columns: Mapping[str, Array]) -> tuple[float, float, bool]:
        """Return ln Z, its error and its reliability for one data set, from the engine."""

        def advance(points: int) -> None:
            self.spent += points * (self._problem.cost + _POINT_OVERHEAD)
            self._progress(points)

        self.spent += _ENGINE_OVERHEAD
        # Each set has a stream of its own, or their errors would not average out.
        name = (
            f"{self._task.model.name} {np.concatenate([y[:4] for y in columns.values()]).tolist()}"
        )
        model = with_observed(self._task.model, columns)
        task = replace(self._task, model=replace(model, name=name))
        evidence = evidence_of(task, advance)
        return evidence.log_evidence, evidence.error, evidence.diagnostics.is_reliable


def _on_sets(model: Model, observation: Observation, sets: DataSets) -> Observation:
    """Return the statement with its column, and those of its causes, looked up among the sets."""
    functions = dict(observation.data.functions)
    causes = {
        cause.column: _lookup(carried(sets.columns[cause.column], cause, observation), functions)
        for cause in model.causes(observation)
    }
    y = _lookup(observation.modelled(sets.columns[observation.column]), functions)
    blank = observation.data.with_columns({observation.column: np.zeros(observation.data.rows)})
    data, observation = replace(blank, functions=functions), with_columns_as(observation, causes)
    family, arguments = observation.distribution.family, observation.distribution.arguments
    distribution: Distribution = _DistributionOnSets(
        family, arguments, y, data, functions, len(sets)
    )
    if observation.is_gaussian:
        distribution = Distribution(NORMAL, (add(arguments[0], call("negative", y)), arguments[1]))
    return replace(observation, data=data, distribution=distribution, transform=None)


@dataclass(frozen=True)
class _DistributionOnSets(Distribution):
    """A distribution whose formulas look up the data, and every part that depends on them alone."""

    y: Expression = ZERO
    data: Data = field(default_factory=Data)
    functions: dict[str, Function] = field(default_factory=dict, compare=False)
    count: int = 0

    def formula(self, template: Template, x: Expression | None = None) -> Expression:
        return self._tabulated(super().formula(template, self.y))

    def _tabulated(self, node: Expression) -> Expression:
        """Replace each part that depends on the data set alone by a lookup of its values."""
        if not isinstance(node, Call) or node == self.y or _INDEX not in names_in(node):
            return node
        if names_in(node) != (_INDEX,):
            return Call(node.function, tuple(map(self._tabulated, node.arguments)))
        numbers = np.arange(self.count, dtype=float)[:, None]
        return _lookup(Program([node], self.data)({_INDEX: numbers})[0], self.functions)


def _lookup(rows: Array, functions: dict[str, Function]) -> Call:
    """Return a formula for each set's row of this table, and add its function to `functions`."""
    name = f"observed values {len(functions)}"
    functions[name] = lambda index: rows[index[:, 0].astype(int)]
    return call(name, Name(_INDEX))
