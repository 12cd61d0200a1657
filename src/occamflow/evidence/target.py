"""The function that is left to integrate, in the prior's standard normal scores."""

from collections.abc import Callable, Mapping
from functools import cached_property

import numpy as np

from occamflow.arrays import (
    LOG_ROOT_TWO_PI,
    Array,
    Random,
    Values,
    choose,
    log_sum_exp,
    slices,
    take,
)
from occamflow.evidence.likelihood.base import Draws, Likelihood
from occamflow.model.expression import calls_in, names_in
from occamflow.model.vocabulary import STEP_FUNCTIONS

# Told the number of points evaluated, as work goes on.
Progress = Callable[[int], object]

_POINTS_PER_BLOCK = 2**16


def log_standard_normal(scores: Array) -> Array:
    return -0.5 * np.einsum("pd,pd->p", scores, scores) - scores.shape[1] * LOG_ROOT_TWO_PI


class Target:
    """A likelihood as a function of scores, (points, dimensions), in the order of `names`.

    The discrete parameters in `grid`, which lists every combination of their values, are summed
    at each point. With `best_fit` the best combination is taken instead.
    """

    def __init__(
        self,
        likelihood: Likelihood,
        grid: Mapping[str, Array],
        progress: Progress,
        best_fit: bool = False,
    ) -> None:
        self.likelihood = likelihood
        self.model = likelihood.model
        self.grid = grid
        self.progress = progress
        self.best_fit = best_fit
        self._prior = self.model.prior
        free = [name for name in self._prior.laws if name not in (*likelihood.integrated, *grid)]
        self.names = tuple(sorted(free, key=lambda name: name not in likelihood.row_parameters))
        self.dimensions = len(self.names)
        self.row_dimensions = sum(name in likelihood.row_parameters for name in self.names)
        self.combinations = max(map(len, grid.values()), default=1)
        self.cost = self.combinations * (likelihood.cost + 20 * self.dimensions)

    @cached_property
    def rough_dimensions(self) -> list[int]:
        """Those along which there are steps or walls, which give a climber no slope to follow."""
        model = self.model
        density = model.law.formula(model.law.distribution.log_density)
        formulas = (density, *(model.block.formulas if model.block else ()))
        stepped = names_in(
            *(node for node in calls_in(*formulas) if node.function in STEP_FUNCTIONS)
        )
        return [
            place
            for place, name in enumerate(self.names)
            if name in stepped or model.prior[name].distribution.is_discrete
        ]

    @property
    def is_rough(self) -> bool:
        return bool(self.rough_dimensions)

    def log_likelihood(self, scores: Array, random: Random | None = None) -> Array:
        return np.concatenate(
            [self._total(self._terms(scores[some], random)) for some in self._blocks(scores)]
        )

    def log_posterior(self, scores: Array, random: Random | None = None) -> Array:
        """Unnormalised: it integrates to the evidence."""
        return self.log_likelihood(scores, random) + log_standard_normal(scores)

    def along_last(self, scores: Array) -> Callable[[Array, Array], Array]:
        """ln L as a function of an index into these points and of the one score that they lack."""

        def joined(index: Array, last: Array) -> Array:
            return np.column_stack([scores[index], last])

        if self.row_dimensions == self.dimensions or self.grid:
            return lambda index, last: self.log_likelihood(joined(index, last))
        rest = self._values(np.column_stack([scores, np.zeros(len(scores))]))
        complete = self.likelihood.prepare(rest)
        name = self.names[-1]

        def log_likelihood(index: Array, last: Array) -> Array:
            self.progress(len(last))
            if name in self._prior.parents:
                return complete(index, self._values(joined(index, last)))
            return complete(index, self._prior.values({name: last[:, None]}, take(rest, index)))

        return log_likelihood

    def probe(self, scores: Array) -> tuple[Array, list[Array]]:
        """ln L and the likelihood's arguments on (groups, points, dimensions), flattened.

        Each group takes the discrete values that suit its first point best.
        """
        flat = scores.reshape(-1, self.dimensions)
        if not self.grid:
            self.progress(len(flat))
            return self.likelihood.probe(self._values(flat))
        best = self._terms(scores[:, 0]).argmax(1).repeat(scores.shape[1])
        arguments = self.likelihood.probe(self._values(flat, take(self.grid, best)))[1]
        return self.log_likelihood(flat), arguments

    def complete(self, scores: Array, random: Random) -> Draws:
        """Posterior draws of all parameters, given posterior draws of the scores."""
        chosen = np.zeros(len(scores), dtype=int)
        if self.grid and self.dimensions == 0:
            weights = self._terms(scores[:1], random)[0]
            weights = np.exp(weights - weights.max())
            chosen = random.choice(len(weights), len(scores), p=weights / weights.sum())
        elif self.grid:
            chosen = np.concatenate(
                [choose(self._terms(scores[some], random), random) for some in self._blocks(scores)]
            )
        # The nameless entry carries the count of points where no parameter does.
        values = self._values(scores, take(self.grid, chosen)) | {"": chosen[:, None]}
        draws = self.likelihood.complete(values, random)
        del draws.values[""]
        return draws

    def scores_of(self, values: Values) -> Array:
        columns = [self._prior[name].to_score(values[name], values) for name in self.names]
        return np.hstack(columns) if columns else np.zeros((1, 0))

    def _blocks(self, scores: Array) -> list[slice]:
        points = min(_POINTS_PER_BLOCK // self.combinations, int(2e8 / self.cost))
        return list(slices(len(scores), points))

    def _values(self, scores: Array, discrete: Values | None = None) -> dict[str, Array]:
        named = dict(zip(self.names, scores.T[..., None], strict=True))
        return self._prior.values(named, discrete)

    def _terms(self, scores: Array, random: Random | None = None) -> Array:
        """ln(L * prior probability) by point and combination of discrete values."""
        count = len(scores)
        if not self.grid:
            self.progress(count)
            values = self._values(scores) or {"": np.zeros((count, 1))}
            return self.likelihood(values, random)[:, None]
        parts = []
        for some in slices(self.combinations, _POINTS_PER_BLOCK):
            size = some.stop - some.start
            discrete = {name: np.tile(grid[some], (count, 1)) for name, grid in self.grid.items()}
            values = self._values(scores.repeat(size, axis=0), discrete)
            log_mass = sum(
                self._prior[name].log_density(values[name], values) for name in self.grid
            )
            log_mass = np.reshape(log_mass, -1)
            terms = self.likelihood(values, random) + (0 if self.best_fit else log_mass)
            parts.append(np.where(log_mass > -np.inf, terms, -np.inf).reshape(count, size))
            self.progress(count * size)
        return np.hstack(parts)

    def _total(self, terms: Array) -> Array:
        if not self.grid:
            return terms[:, 0]
        return terms.max(1) if self.best_fit else log_sum_exp(terms)
