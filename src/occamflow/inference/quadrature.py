"""The evidence by adaptive quadrature, where one or two dimensions are left."""

from collections.abc import Callable

import numpy as np
from scipy import special

from occamflow.arrays import IMPOSSIBLE, Array, Random, log_sum_exp, random_stream, slices
from occamflow.inference import settings
from occamflow.inference.cells import Cells
from occamflow.inference.conditionals import conditional_draws
from occamflow.inference.integral import QUADRATURE, SKETCH, Integral
from occamflow.inference.panels import NODES_PER_PANEL, Integrals, integrate
from occamflow.inference.problem import Problem, log_standard_normal

_NODE_WORK = 60.0  # of the bookkeeping, as `Problem.cost`
_MOST_NODES = 4e6  # which bounds the memory
_REFINEMENT = 3  # the nodes that are usually needed, over those of the first panels
_NEGLIGIBLE = 25.0  # a line that is this far below the best, in ln, needs little accuracy
_LINES_AT_ONCE = 1024


class OverBudget(Exception):
    """Raised if quadrature would take too many nodes."""


def score_edges(panels: int) -> Array:
    """Return the edges, as scores, of panels with equal prior mass, and more for the tails."""
    # Off round values, because a step exactly on an edge looks like a spike that never resolves.
    inner = special.ndtri((np.arange(1, panels) + 0.0137) / panels)
    tails = [3.0, 4.5, 8.0] if panels > 8 else [2.6, 8.0]
    return np.array([*(-score for score in reversed(tails)), *inner, *tails])


def by_quadrature(problem: Problem, accuracy: float) -> Integral | None:
    """Integrate a problem of one or two dimensions.

    Returns None for any other, or if the result is not certain within quadrature's share of the
    budget.
    """
    tolerance = accuracy / settings.QUADRATURE_MARGIN
    work = settings.QUADRATURE_SHARE * problem.budget.left
    try:
        if problem.dimensions == 1:
            return _along_a_line(problem, tolerance, work)
        if problem.dimensions == 2:
            return _Plane(problem, tolerance, work).integral()
    except OverBudget:
        pass
    return None


def feature_edges(problem: Problem, most_panels: float) -> list[Array]:
    """Return, for each axis, edges of panels so narrow that no feature can hide between nodes.

    Raises OverBudget if they would be too many.
    """
    edges = [np.empty(0)] * problem.dimensions
    random = random_stream(0)  # the result of quadrature depends on no seed
    for feature in problem.features(np.full(problem.dimensions, 0.1)):
        cells = Cells.measure(problem, feature, random)
        count = int(cells.count / settings.CELLS_PER_PANEL) + 3
        if count > most_panels:
            raise OverBudget
        places = np.concatenate([places for places, _ in cells.cover(4 * count, random)])
        points = np.sort(problem.between_landmarks(places, feature.axes), axis=0)[1::4]
        for axis, scores in zip(feature.axes, points.T, strict=True):
            edges[axis] = max(edges[axis], scores, key=len)
    return edges


def _levels(count: int) -> Array:
    """Return the midpoints of `count` equal steps in probability."""
    return (np.arange(count) + 0.5) / count


def _along_a_line(problem: Problem, tolerance: float, work: float) -> Integral | None:
    """Integrate a problem of one dimension to a relative `tolerance`, within this much work."""

    def integrand(_: Array, nodes: Array) -> Array:
        return problem.log_likelihood(nodes.reshape(-1, 1)).reshape(nodes.shape)

    most_nodes = min(work / (problem.cost + _NODE_WORK), _MOST_NODES)
    (edges,) = feature_edges(problem, most_nodes / (_REFINEMENT * NODES_PER_PANEL))
    # What has no shape along the rows can only be found by a fine start, if that is cheap.
    panels = 8 if problem.last_axis_cost else int(np.clip(1e5 / problem.cost, 16, 256))
    edges = np.union1d(edges, score_edges(panels))[None]
    result = integrate(integrand, edges, tolerance, most_nodes, has_steps=bool(problem.rough_axes))
    if not _is_sound(result, tolerance):
        return None

    def draw(count: int, random: Random) -> Array:
        return result.quantiles(random.permutation(_levels(count))[None]).T

    logs = result.panels.logs + 0.5 * result.panels.nodes**2
    maximum = np.array([[result.panels.nodes.flat[logs.argmax()]]])
    sketch = result.quantiles(_levels(SKETCH)[None]).T
    value, error = float(result.log_value[0]), float(result.error[0])
    return Integral(value, error, QUADRATURE, draw, sketch, maximum, result.panels.logs.max())


def _is_sound(result: Integrals, tolerance: float) -> bool:
    """Return whether a single integral was finished, is above zero, and is accurate enough."""
    return bool(
        result.is_finished and result.log_value[0] > IMPOSSIBLE and result.error[0] <= 3 * tolerance
    )


class _Plane:
    """Nested quadrature in two dimensions: each node of the first axis is a line along the second.

    Every line finds its own peaks, so a thin ridge is followed wherever it bends.
    """

    def __init__(self, problem: Problem, tolerance: float, work: float) -> None:
        self._problem, self._tolerance = problem, tolerance
        inner_cost = (problem.last_axis_cost or problem.cost) + _NODE_WORK
        # Where the first axis costs more than a line along the second, sampling is no quicker.
        work = min(work, settings.PLANE_WORK + 1e4 * problem.cost * bool(problem.last_axis_cost))
        self._nodes_left = work / inner_cost
        # What has no shape along the rows can only be found by a fine start, if that is cheap.
        outer = inner = score_edges(int(np.clip(1500 / problem.cost, 3, 8)))
        if problem.last_axis_cost:
            outer, inner = score_edges(4), np.array([-8.0, -2, 0.01, 2, 8])
        most_panels = self._nodes_left / (_REFINEMENT * NODES_PER_PANEL**2)
        if len(outer) * len(inner) > most_panels:
            raise OverBudget
        for_features = feature_edges(problem, most_panels / len(inner))
        self._outer_edges, self._inner_edges = map(np.union1d, for_features, (outer, inner))
        if len(self._outer_edges) * len(self._inner_edges) > most_panels:
            raise OverBudget
        self._best = -np.inf
        self._maximum = (-np.inf, np.zeros((1, 2)))
        self._peak = -np.inf
        self._lines = np.empty((5, 0))  # score, height, error, mean and sd, in order of score

    def integral(self) -> Integral | None:
        """Return the integral, or None if it is not sound. Raises OverBudget."""
        outer = integrate(
            self._outer_integrand,
            self._outer_edges[None],
            self._tolerance,
            _MOST_NODES,
            has_steps=bool(self._problem.rough_axes),
        )
        logs, errors = self._lines[1:3]
        error = outer.error[0] + np.exp(log_sum_exp(logs + np.log(errors)) - log_sum_exp(logs))
        if not _is_sound(outer._replace(error=np.array([error])), self._tolerance):
            return None
        self._nodes_left = np.inf

        def draw(count: int, random: Random) -> Array:
            first = outer.quantiles(random.permutation(_levels(count))[None])[0]
            second = conditional_draws(
                lambda index, levels: self._quantiles(first[index], levels),
                first,
                random.permutation(_levels(count)),
            )
            return np.column_stack([first, second])

        # Each line takes a different comb of quantiles, and together they make a fine one.
        combs = _levels(SKETCH).reshape(-1, 32).T[np.arange(32) * 13 % 32]
        lines = outer.quantiles(_levels(32)[None])[0]
        along_lines = self._quantiles(lines, combs)
        sketch = np.column_stack([lines.repeat(combs.shape[1]), along_lines.ravel()])
        value, maximum = float(outer.log_value[0]), self._maximum[1]
        return Integral(value, float(error), QUADRATURE, draw, sketch, maximum, self._peak)

    def _quantiles(self, scores: Array, levels: Array) -> Array:
        """Return quantiles along the line at each score, at `levels` of shape (lines, any)."""
        parts = [
            self._along_lines(scores[block], lambda _: np.full(1, 0.01)).quantiles(levels[block])
            for block in slices(len(scores), _LINES_AT_ONCE)
        ]
        return np.concatenate(parts)

    def _outer_integrand(self, _: Array, nodes: Array) -> Array:
        scores = nodes.ravel()
        parts = [self._line_values(scores[block]) for block in slices(len(scores), _LINES_AT_ONCE)]
        return np.concatenate(parts).reshape(nodes.shape)

    def _line_values(self, scores: Array) -> Array:
        """Return the log integral along the line at each score, and note where its mass lay."""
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
        """Return each line's first edges. Some lie where its higher neighbour's mass lay.

        So no thin ridge fades out unseen between one line and the next.
        """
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
        """Integrate along the second axis at these scores of the first, and note the maximum."""
        log_likelihood = self._problem.along_last_axis(scores[:, None])

        def integrand(line: Array, nodes: Array) -> Array:
            self._nodes_left -= nodes.size
            index, last = line.repeat(nodes.shape[1]), nodes.ravel()
            logs = log_likelihood(index, last)
            best = logs.argmax()
            if logs[best] > self._maximum[0]:
                self._maximum = (logs[best], np.array([[scores[index[best]], last[best]]]))
            return logs.reshape(nodes.shape)

        lines = integrate(
            integrand,
            self._edges_at(scores),
            tolerance,
            self._nodes_left,
            has_steps=bool(self._problem.rough_axes),
        )
        if not lines.is_finished or self._nodes_left < 0:
            raise OverBudget
        heights = lines.panels.logs.max(1) + log_standard_normal(scores[lines.panels.problem, None])
        self._peak = max(self._peak, heights.max())
        return lines
