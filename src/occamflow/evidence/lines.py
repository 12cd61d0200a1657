"""Looking for other peaks along each axis through a point."""

import numpy as np

from occamflow.arrays import Array
from occamflow.evidence.panels import integrate
from occamflow.evidence.quadrature import score_edges
from occamflow.evidence.target import Target, log_standard_normal

_BUDGET = 2e9  # in the nanoseconds of `Target.cost`
_LINE_PANELS = 10


def peaks_along_axes(
    target: Target, centres: Array, widths: Array
) -> tuple[Array, Array, Array, bool]:
    """Local maxima of the posterior, apart from the centres' own, highest first.

    Returns their scores, their heights, their ranks within their own lines, and whether the
    lines were fully resolved. `widths` are the conditional sds at the centres.
    """
    count, dimensions = centres.shape
    own, reach = centres.ravel(), widths.ravel()

    def points_on(line: Array, along: Array) -> Array:
        points = centres[line // dimensions]
        points[np.arange(len(line)), line % dimensions] = along
        return points

    def integrand(line: Array, nodes: Array) -> Array:
        points = points_on(line.repeat(nodes.shape[1]), nodes.ravel())
        return target.log_likelihood(points).reshape(nodes.shape)

    common = np.tile(score_edges(_LINE_PANELS), (count * dimensions, 1))
    near = own[:, None] + reach[:, None] * np.array([-5.0, 5.0])
    edges = np.sort(np.hstack([common, near]))
    budget = np.clip(_BUDGET / target.cost, 3 * 17 * edges.size, 4e6)
    result = integrate(integrand, edges, 0.3, budget, has_steps=target.is_rough)

    panels = result.panels.in_order()
    logs, along = panels.logs[:, 1:].ravel(), panels.nodes[:, 1:].ravel()
    line = panels.problem.repeat(panels.logs.shape[1] - 1)
    is_peak = (logs[1:-1] > logs[:-2]) & (logs[1:-1] >= logs[2:]) & (line[:-2] == line[2:])
    peak = 1 + np.flatnonzero(is_peak)
    peak = peak[np.abs(along[peak] - own[line[peak]]) > 2 * reach[line[peak]]]
    peak = peak[np.lexsort((-logs[peak], line[peak]))]
    ranks = np.arange(len(peak)) - np.searchsorted(line[peak], line[peak])
    points = points_on(line[peak], along[peak])
    heights = logs[peak] + log_standard_normal(points) - log_standard_normal(along[peak, None])
    order = np.argsort(-heights)
    return points[order], heights[order], ranks[order], result.is_finished
