"""What is left of a model to integrate, in the form that the integrators take.

The integrators know only of a likelihood under a standard normal prior. So each remaining parameter
is replaced by its score: the standard normal quantile of its prior probability. Discrete parameters
are summed exactly at each point. The problem also passes on what the formulas reveal: symmetries,
steps, angles, derivatives, and features for the search to look for.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property

import numpy as np

from occamflow.arrays import Array, Random, Values, choose, log_sum_exp, random_stream, slices, take
from occamflow.evidence.likelihood.base import Draws, Likelihood, at_every_point
from occamflow.evidence.search.alternative_starts import (
    likeliest,
    through_other_rows,
    traded_starts,
)
from occamflow.evidence.search.component_features import ComponentFeatures
from occamflow.evidence.search.derivatives import from_the_formula, information_by_differences
from occamflow.evidence.search.landmarks import landmarks
from occamflow.evidence.search.least_squares import LeastSquares
from occamflow.evidence.search.matched_filter import FeatureSource
from occamflow.evidence.search.term_features import TermFeatures
from occamflow.evidence.structure.concavity import is_log_concave
from occamflow.inference import settings
from occamflow.inference.budget import Budget
from occamflow.inference.expansion import (
    Expansion,
    from_stencil,
    stencil,
    with_observed_curvature,
)
from occamflow.inference.problem import Feature, Problem
from occamflow.model.expression import calls_in, names_in
from occamflow.model.vocabulary import STEP_FUNCTIONS

_POINTS_PER_BLOCK = 2**16
_NUMBERS_PER_BLOCK = 2**17
_EDGE = 7.0  # the score that stands for the edge of a prior
_WORK_PER_BLOCK = 2e8  # so that the budget and the progress bar are kept up to date
_FEW_ROWS = 3  # whose Fisher information says too little of the curvature


class ModelProblem(Problem):
    """A `Likelihood` as a function of the scores of the parameters that it has not integrated.

    `parameters` lists those that are neither integrated nor summed, and `names` gives the parameter
    of each axis, so an indexed one stands there once for each group. The first `row_dimensions`
    axes are those whose change needs a new pass over the rows.

    `grid` lists every combination of the discrete parameters that are summed, as one column for
    each. With `best_fit` the best combination is taken instead of the sum.
    """

    def __init__(
        self,
        likelihood: Likelihood,
        grid: Mapping[str, Array],
        budget: Budget | None = None,
        best_fit: bool = False,
    ) -> None:
        self.likelihood = likelihood
        self.model = model = likelihood.model
        self.grid = grid
        self.budget = budget or Budget(np.inf)
        self.best_fit = best_fit
        self.has_met_zero = False  # whether the likelihood has been zero, or undefined, anywhere
        self._prior = model.prior
        free = [
            name
            for name in self._prior.distributions
            if name not in (*likelihood.integrated, *grid)
        ]
        self.parameters = sorted(free, key=lambda name: name not in likelihood.row_parameters)
        self.names = self._prior.axes(self.parameters)
        self.row_dimensions = sum(name in likelihood.row_parameters for name in self.names)
        self.is_noisy = likelihood.is_noisy
        # Noise must be averaged over something, and an axis that nothing uses changes no evidence.
        self.dimensions = max(len(self.names), int(self.is_noisy))
        self.combinations = max(map(len, grid.values()), default=1)
        transform = sum(self._prior[name].family.quantile_cost for name in self.names)
        self.cost = self.combinations * (likelihood.cost + 30 * len(grid) + transform)
        is_last_plain = bool(free) and self.parameters[-1] not in self._prior.groupings
        if self.row_dimensions < len(self.names) and is_last_plain and not grid:
            self.last_axis_cost = likelihood.completion_cost + transform
        self._landmarks: dict[int, Array] = {}

    def log_likelihood(self, points: Array, random: Random | None = None) -> Array:
        return np.concatenate(
            [self._total(self._log_terms(points[block], random)) for block in self._blocks(points)]
        )

    def along_last_axis(self, others: Array) -> Callable[[Array, Array], Array]:
        """Go through the rows once for each of `others`, where the last axis does not need them."""
        if self.last_axis_cost is None:
            return super().along_last_axis(others)
        cost, name = self.last_axis_cost, self.names[-1]
        rest = self.values(np.column_stack([others, np.zeros(len(others))]))
        complete = self.likelihood.prepare(rest)
        self.spend(0, len(others) * self.cost)

        def log_likelihood(index: Array, last: Array) -> Array:
            self.spend(len(last), len(last) * cost)
            if name in self._prior.parents:
                return self._noting_zeros(
                    complete(index, self.values(np.column_stack([others[index], last])))
                )
            values = self._prior.values({name: last[:, None]}, take(rest, index))
            return self._noting_zeros(complete(index, values))

        return log_likelihood

    def expansion(self, points: Array, spacings: Array) -> Expansion:
        """Expand ln L by the formula's own derivatives where it has them, else by differences.

        The curvature is the Fisher information, unless that is unknown or rests on too few rows.
        """
        is_formula = self.likelihood.has_derivatives and not (self.grid or self._prior.groupings)
        at_once = _NUMBERS_PER_BLOCK // ((2 * self.dimensions + 1) * (self.model.rows + 1))
        parts = [
            self._from_formula(points[block])
            if is_formula
            else self._by_differences(points[block], spacings[block])
            for block in slices(len(points), at_once)
        ]
        expansion = Expansion(*map(np.concatenate, zip(*parts, strict=True)))
        has_few_rows = self.model.rows <= min(_FEW_ROWS, self.dimensions - 1)
        if (has_few_rows or not self.likelihood.has_information) and not self.rough_axes:
            return with_observed_curvature(expansion, self.log_likelihood, points, spacings)
        return expansion

    def landmarks(self, axis: int) -> Array:
        if axis not in self._landmarks:
            # Zero is no special place for an angle.
            is_used = axis < len(self.names) and axis not in self.periodic_axes
            self._landmarks[axis] = (
                landmarks(self._prior, self.names[axis], self._columns_beside)
                if is_used
                else super().landmarks(axis)
            )
        return self._landmarks[axis]

    def features(self, anchor: Array) -> Sequence[Feature]:
        if not self.has_features:
            return ()
        values = self.complete(anchor[None], random_stream(0)).values
        return [
            feature for source in self._feature_sources for feature in source.features(values, self)
        ]

    def alternative_starts(self, points: Array, random: Random) -> Array:
        """Return starts with terms swapped, and under heavy tails with other rows as outliers."""
        moving = [names for source in self._feature_sources for names in source.moving_names]
        starts = [traded_starts(self, self.model, self.names, moving, points)]
        for squares in self._least_squares:
            if squares.has_outliers and not self.grid:
                if self._prior.groupings.keys().isdisjoint(self.likelihood.integrated):
                    best = self.values(points[:1])
                else:  # the residuals need values for the effects too
                    best = self.complete(points[:1], random).values
                fits = through_other_rows(squares, best, random)
                starts.append(likeliest(self, self.points_of(fits)))
        return np.concatenate(starts)

    @cached_property
    def has_features(self) -> bool:  # type: ignore[override]
        return any(source.moving_names for source in self._feature_sources)

    @cached_property
    def is_unimodal(self) -> bool:  # type: ignore[override]
        return self.likelihood.is_plain and not self.grid and is_log_concave(self.model)

    @cached_property
    def symmetries(self) -> list[Array]:  # type: ignore[override]
        """The axes of exchangeable terms, where every copy has the same parameters left."""
        place = self._prior.split(self.parameters, np.arange(len(self.names))[None])
        groups = []
        for copies in self.model.exchangeable:
            if len({tuple(name in place for name in copy) for copy in copies}) == 1:
                left = [[name for name in copy if name in place] for copy in copies]
                axes = [[axis for name in copy for axis in place[name][0]] for copy in left]
                groups.append(np.array(axes))
        return [group for group in groups if group.size]

    @cached_property
    def rough_axes(self) -> list[int]:  # type: ignore[override]
        """The axes of discrete parameters, and of those inside a comparison or another step."""
        model = self.model
        formulas = [
            observation.distribution.formula(observation.distribution.family.log_density)
            for observation in model.observations
        ]
        calls = calls_in(
            *formulas,
            *(part for observation in model.observations for part in observation.formulas),
        )
        stepped = names_in(*(node for node in calls if node.function in STEP_FUNCTIONS))
        return self._axes_where(
            lambda name: name in stepped or model.prior[name].family.is_discrete
        )

    @cached_property
    def periodic_axes(self) -> list[int]:  # type: ignore[override]
        return self._axes_where(lambda name: name in self.model.angles)

    @cached_property
    def bounded_axes(self) -> list[int]:  # type: ignore[override]
        return self._axes_where(lambda name: self._prior[name].family.is_flat_at_its_edge)

    def probe(self, points: Array) -> tuple[Array, list[Array]]:
        """Return ln L and the data distribution's arguments, for finite differences.

        `points` has shape (stencils, points, dimensions), and the results are flat over the first
        two. The arguments in each stencil are at the discrete values that suit its first point
        best.
        """
        flat = points.reshape(-1, self.dimensions)
        if not self.grid:
            self.spend(len(flat), 2 * len(flat) * self.cost)
            return self.likelihood.probe(self.values(flat))
        best = self._log_terms(points[:, 0]).argmax(1).repeat(points.shape[1])
        arguments = self.likelihood.probe(self.values(flat, take(self.grid, best)))[1]
        return self.log_likelihood(flat), arguments

    def complete(self, points: Array, random: Random) -> Draws:
        """Turn posterior draws of the axes into posterior draws of all the parameters."""
        chosen = np.zeros(len(points), dtype=int)
        if self.grid and self.dimensions == 0:
            weights = self._log_terms(points[:1], random)[0]
            weights = np.exp(weights - weights.max())
            chosen = random.choice(len(weights), len(points), p=weights / weights.sum())
        elif self.grid:
            chosen = np.concatenate(
                [
                    choose(self._log_terms(points[block], random), random)
                    for block in self._blocks(points)
                ]
            )
        # The nameless entry tells the number of points, even if no parameter is given.
        draws = self.likelihood.complete(
            self.values(points, take(self.grid, chosen)) | {"": chosen[:, None]}, random
        )
        del draws.values[""]
        return draws

    def values(self, points: Array, given: Values | None = None) -> dict[str, Array]:
        """Return the parameters at these points, together with any that are `given`.

        If there are none, a nameless entry tells the number of points.
        """
        named = self._prior.split(self.parameters, points)
        return self._prior.values(named, given) or {"": np.zeros((len(points), 1))}

    def points_of(self, values: Values) -> Array:
        """Return the points at which the parameters have these values: the inverse of `values`."""
        count = max(map(len, values.values()), default=1)
        points = np.zeros((count, self.dimensions))
        for name, columns in self._prior.split(self.parameters, points).items():
            columns[:] = self._prior[name].to_score(values[name], values)
        # A value outside its prior is taken to lie at the edge.
        return np.nan_to_num(points, nan=-_EDGE, posinf=_EDGE, neginf=-_EDGE)

    def starts_at(self, values: Values) -> Array:
        """Return the points of these values, with linear axes refitted where that raises ln L."""
        points = self.points_of(values)
        if not self._least_squares:
            return points
        whole = at_every_point(values)
        for squares in self._least_squares:
            whole = squares.fitted(whole)
        fitted = self.points_of(whole)
        logs = self.log_likelihood(np.concatenate([points, fitted])).reshape(2, -1, 1)
        return np.where(logs[1] > logs[0], fitted, points)

    def spend(self, points: int, work: float) -> None:
        """Charge the budget for one call on so many points."""
        self.budget.spend(settings.CALL_WORK + work, points)

    @cached_property
    def _feature_sources(self) -> list[FeatureSource]:
        """The parts of each statement that may have features: its terms and its components."""
        names = self.names if self.likelihood.is_of_the_data else ()
        sources: list[FeatureSource] = []
        for linearised in self.likelihood.linearised:
            observation = self.model.observation(linearised.column)
            sources += [
                TermFeatures(observation, linearised, self._prior, names),
                ComponentFeatures(observation, self._prior, names),
            ]
        return sources

    @cached_property
    def _least_squares(self) -> list[LeastSquares]:
        """A least-squares fit for each statement whose centre is linear in some axes."""
        observations = self.model.observations if self.likelihood.is_of_the_data else ()
        fits = (
            LeastSquares(observation, self._prior, self.parameters)
            for observation in observations
            if observation.data.rows
        )
        return [fit for fit in fits if fit.names]

    def _columns_beside(self, name: str) -> list[Array]:
        return [
            column for source in self._feature_sources for column in source.columns_beside(name)
        ]

    def _axes_where(self, is_wanted: Callable[[str], bool]) -> list[int]:
        return [axis for axis, name in enumerate(self.names) if is_wanted(name)]

    def _noting_zeros(self, logs: Array) -> Array:
        """Return these log likelihoods, having set `has_met_zero` if any of them is -inf."""
        self.has_met_zero = self.has_met_zero or logs.min(initial=0) == -np.inf
        return logs

    def _from_formula(self, points: Array) -> Expansion:
        size, rows = self.dimensions, self.model.rows
        self.spend(len(points), len(points) * (self.cost * (2 + size / 2) + rows * size**2 / 20))
        return from_the_formula(self.likelihood, self.names, self.values, points)

    def _by_differences(self, points: Array, spacings: Array) -> Expansion:
        logs, arguments = self.probe(stencil(points, spacings))
        information = information_by_differences(self.likelihood, arguments, spacings)
        return from_stencil(logs.reshape(len(points), -1), spacings, information, self.rough_axes)

    def _blocks(self, points: Array) -> list[slice]:
        at_once = min(_POINTS_PER_BLOCK // self.combinations, int(_WORK_PER_BLOCK / self.cost))
        return list(slices(len(points), at_once))

    def _log_terms(self, points: Array, random: Random | None = None) -> Array:
        """Return ln(L * prior probability of the discrete values), as (points, combinations)."""
        count = len(points)
        if not self.grid:
            self.spend(count, count * self.cost)
            return self._noting_zeros(self.likelihood(self.values(points), random))[:, None]
        parts = []
        for block in slices(self.combinations, _POINTS_PER_BLOCK):
            size = block.stop - block.start
            self.spend(count * size, count * size * self.cost / self.combinations)
            discrete = {name: np.tile(grid[block], (count, 1)) for name, grid in self.grid.items()}
            values = self.values(points.repeat(size, axis=0), discrete)
            log_mass = sum(
                self._prior[name].log_density(values[name], values) for name in self.grid
            )
            log_mass = np.reshape(log_mass, -1)
            terms = self.likelihood(values, random) + (0 if self.best_fit else log_mass)
            parts.append(np.where(log_mass > -np.inf, terms, -np.inf).reshape(count, size))
        return np.hstack(parts)

    def _total(self, terms: Array) -> Array:
        """Sum the log terms over the combinations, or take the largest for the best fit."""
        if not self.grid:
            return terms[:, 0]
        return terms.max(1) if self.best_fit else log_sum_exp(terms)
