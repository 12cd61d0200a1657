"""Evidence by adaptive quadrature, where one or two dimensions are left."""

from collections.abc import Callable

import numpy as np
from scipy import special

from occamflow.arrays import Array, Random, log_sum_exp, slices
from occamflow.evidence.integral import Integral
from occamflow.evidence.likelihood.base import IMPOSSIBLE
from occamflow.evidence.panels import Integrals, integrate
from occamflow.evidence.target import Target

# Budgets, in the nanoseconds of `Target.cost`. Past them sampling is the better way.
_SINGLE_BUDGET = 2e10
_NESTED_BUDGET = 1e9
_NESTED_NODES = 1e5  # what two dimensions usually take
_NEGLIGIBLE = 25.0
_LINES_AT_ONCE = 1024


class _OverBudget(Exception):
    pass


def score_edges(panels: int) -> Array:
    """Panels of equal prior mass, and more for the tails."""
    # Off round values, because a step exactly on an edge looks like a spike that never resolves.
    inner = special.ndtri((np.arange(1, panels) + 0.0137) / panels)
    tails = [3.0, 4.5, 8.0] if panels > 8 else [2.6, 8.0]
    return np.array([*(-score for score in reversed(tails)), *inner, *tails])


def by_quadrature(target: Target, accuracy: float) -> Integral | None:
    """The integral, or nothing if quadrature cannot vouch for it within its budget."""
    tolerance = accuracy / 10
    if target.dimensions == 1:
        return _single(target, tolerance)
    if target.dimensions == 2:
        try:
            return _Nested(target, tolerance).integral()
        except _OverBudget:
            return None
    return None


def _most_nodes(target: Target) -> float:
    return float(np.clip(_SINGLE_BUDGET / target.cost, 4e4, 4e6))


def _levels(count: int) -> Array:
    return (np.arange(count) + 0.5) / count


def _single(target: Target, tolerance: float) -> Integral | None:
    def integrand(_: Array, nodes: Array) -> Array:
        return target.log_likelihood(nodes.reshape(-1, 1)).reshape(nodes.shape)

    # A feature that shows nowhere else can only be found by a fine start.
    panels = int(np.clip(1e5 / target.cost, 16, 256)) if target.row_dimensions else 8
    budget = _most_nodes(target)
    result = integrate(
        integrand, score_edges(panels)[None], tolerance, budget, has_steps=target.is_rough
    )
    if not _is_sound(result, tolerance):
        return None

    def draw(count: int, random: Random) -> Array:
        return result.quantiles(random.permutation(_levels(count))[None]).T

    logs = result.panels.logs + 0.5 * result.panels.nodes**2
    summit = result.panels.nodes.flat[logs.argmax()]
    sketch = result.quantiles(_levels(256)[None]).T
    value, error = float(result.log_value[0]), float(result.error[0])
    return Integral(value, error, "quadrature", draw, sketch, np.array([[summit]]))


def _is_sound(result: Integrals, tolerance: float) -> bool:
    return bool(
        result.is_finished and result.log_value[0] > IMPOSSIBLE and result.error[0] <= 3 * tolerance
    )


class _Nested:
    """Each node of the first dimension is an integral along the second.

    Every line finds its own peaks, so a thin ridge is followed wherever it bends.
    """

    def __init__(self, target: Target, tolerance: float) -> None:
        self._target = target
        self._tolerance = tolerance
        is_staged = target.row_dimensions < 2 and not target.grid
        inner_cost = target.likelihood.completion_cost + 50 if is_staged else target.cost
        if inner_cost * _NESTED_NODES > _NESTED_BUDGET / 5:
            raise _OverBudget
        # Where the rows cost more than the lines, sampling would be no cheaper.
        budget = max(_NESTED_BUDGET, 1e4 * target.cost) if is_staged else _NESTED_BUDGET / 4
        self._budget = budget / inner_cost
        self._outer_panels = [3, 16, 6][target.row_dimensions]
        self._inner_edges = (
            score_edges(6) if target.row_dimensions == 2 else np.array([-8.0, -2, 0.01, 2, 8])
        )
        self._best = -np.inf
        self._summit = (-np.inf, np.zeros((1, 2)))
        self._lines = np.empty((5, 0))  # score, height, error, mean and sd, in order of score

    def integral(self) -> Integral | None:
        edges = score_edges(self._outer_panels)[None]
        budget = _most_nodes(self._target)
        outer = integrate(
            self._outer_integrand, edges, self._tolerance, budget, has_steps=self._target.is_rough
        )
        logs, errors = self._lines[1:3]
        error = outer.error[0] + np.exp(log_sum_exp(logs + np.log(errors)) - log_sum_exp(logs))
        if not _is_sound(outer._replace(error=np.array([error])), self._tolerance):
            return None
        self._budget = np.inf

        def draw(count: int, random: Random) -> Array:
            levels = [random.permutation(_levels(count)) for _ in range(2)]
            return self._quantiles(outer, levels[0], levels[1][:, None])

        # Each line takes a different comb of quantiles, and together they make a fine one.
        sketch = self._quantiles(
            outer, _levels(32), _levels(256).reshape(8, 32).T[np.arange(32) * 13 % 32]
        )
        value = float(outer.log_value[0])
        return Integral(value, float(error), "quadrature", draw, sketch, self._summit[1])

    def _quantiles(self, outer: Integrals, first: Array, second: Array) -> Array:
        scores = outer.quantiles(first[None])[0]
        parts = [
            self._along_lines(scores[some], lambda _: np.full(1, 0.01)).quantiles(second[some])
            for some in slices(len(scores), _LINES_AT_ONCE)
        ]
        return np.column_stack([scores.repeat(second.shape[1]), np.concatenate(parts).ravel()])

    def _outer_integrand(self, _: Array, nodes: Array) -> Array:
        scores = nodes.ravel()
        parts = [self._line_values(scores[some]) for some in slices(len(scores), _LINES_AT_ONCE)]
        return np.concatenate(parts).reshape(nodes.shape)

    def _line_values(self, scores: Array) -> Array:
        log_prior = -0.5 * scores**2

        def tolerance(log_value: Array) -> Array:
            heights = log_value + log_prior
            is_negligible = heights < max(self._best, heights.max() - 20) - _NEGLIGIBLE
            return np.where(is_negligible, 0.05, self._tolerance)

        lines = self._along_lines(scores, tolerance)
        heights = lines.log_value + log_prior
        self._best = max(self._best, heights.max())
        known = np.hstack([self._lines, [scores, heights, lines.error, *lines.moments()]])
        self._lines = known[:, known[0].argsort()]
        return lines.log_value

    def _edges_at(self, scores: Array) -> Array:
        """Each line also looks where its higher neighbour's mass lay, so no ridge fades unseen."""
        edges = np.tile(self._inner_edges, (len(scores), 1))
        known, heights, _, means, sds = self._lines
        if not len(known):
            return edges
        below = np.maximum(np.searchsorted(known, scores - 1e-15) - 1, 0)
        above = np.minimum(np.searchsorted(known, scores + 1e-15), len(known) - 1)
        higher = np.where(heights[below] > heights[above], below, above)[:, None]
        hints = np.clip(means[higher] + sds[higher] * np.array([-2.5, 0, 2.5]), -7.9, 7.9)
        return np.sort(np.hstack([edges, hints]))

    def _along_lines(self, scores: Array, tolerance: Callable[[Array], Array]) -> Integrals:
        log_likelihood = self._target.along_last(scores[:, None])

        def integrand(line: Array, nodes: Array) -> Array:
            self._budget -= nodes.size
            index, last = line.repeat(nodes.shape[1]), nodes.ravel()
            logs = log_likelihood(index, last)
            best = logs.argmax()
            if logs[best] > self._summit[0]:
                self._summit = (logs[best], np.array([[scores[index[best]], last[best]]]))
            return logs.reshape(nodes.shape)

        lines = integrate(
            integrand,
            self._edges_at(scores),
            tolerance,
            self._budget,
            has_steps=self._target.is_rough,
        )
        if not lines.is_finished or self._budget < 0:
            raise _OverBudget
        return lines
