"""Adaptive quadrature of many one-dimensional integrals at once, in logarithms.

Each range is covered by panels with a Clenshaw-Curtis rule. Its nodes include both ends, so no
step can hide between panels. A panel is split if its error matters, and also if the logarithm
of the likelihood has a peak that is not yet resolved: however low that looks, its top may not be.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev

from occamflow.arrays import LOG_ROOT_TWO_PI, Array, quick_exp

_ORDER = 16
NODES_PER_PANEL = _ORDER + 1
_NODES = (1 - np.cos(np.pi * np.arange(_ORDER + 1) / _ORDER)) / 2
_TO_SERIES = np.linalg.inv(chebyshev.chebvander(2 * _NODES - 1, _ORDER))
_WEIGHTS = chebyshev.chebval(1, chebyshev.chebint(_TO_SERIES, lbnd=-1)) / 2
_LAST_TERMS = _TO_SERIES[-3:].T.copy()
_RULES = np.vstack([_WEIGHTS, _LAST_TERMS.T])
_CELLS = 128
_TO_CELLS = (chebyshev.chebvander((2 * np.arange(_CELLS) + 1) / _CELLS - 1, _ORDER) @ _TO_SERIES).T

# Where a panel is cut, within the part that holds its mass, by whether that part touches
# neither end, the low one, the high one, or both.
_CUTS = np.array([[0, 0.5, 1], [0.2, 0.5, 1], [0, 0.5, 0.8], [0.25, 0.5, 0.75]])
_MASS_DEPTH = 14.0
_RIPPLE = 0.05  # in ln L: lower peaks are not followed
_WIGGLE_SCORE = 4.5  # beyond this, the prior is too thin to pay for resolving oscillations
_STEP_MARGIN = 100.0
_FARTHEST_SCORE = 1e6
_FLOOR = -1e300

# Takes the problem of each panel (panels,) and its nodes (panels, nodes), and gives logarithms.
Integrand = Callable[[Array, Array], Array]


class Panels(NamedTuple):
    """The intervals that cover all the integrals, with one entry in each array for each."""

    problem: Array  # the index of the integral to which each panel belongs
    low: Array
    width: Array
    logs: Array  # of the integrand at the nodes
    log_mass: Array
    log_error: Array
    span: Array  # of the logs
    peaks: Array  # how many the likelihood has
    is_suspect: Array  # whether a peak is not yet resolved

    @property
    def nodes(self) -> Array:
        """The nodes of the rule, with shape (panels, nodes)."""
        return self.low[:, None] + self.width[:, None] * _NODES

    def select(self, index: Array) -> "Panels":
        return Panels(*(part[index] for part in self))

    def in_order(self) -> "Panels":
        return self.select(np.lexsort((self.low, self.problem)))


class Integrals(NamedTuple):
    """The logs of many integrals, with the panels from which they were summed."""

    log_value: Array
    error: Array  # relative, and more of a bound than an estimate
    panels: Panels
    is_finished: bool  # false if the budget ran out

    def moments(self) -> tuple[Array, Array]:
        """Return a rough mean and sd of each integrand, taken as a distribution."""
        panels, count = self.panels, len(self.log_value)
        share = np.nan_to_num(np.exp(panels.log_mass - self.log_value[panels.problem]))
        middle = panels.low + panels.width / 2
        mean = np.bincount(panels.problem, share * middle, count)
        squares = (middle - mean[panels.problem]) ** 2 + panels.width**2 / 12
        return mean, np.sqrt(np.bincount(panels.problem, share * squares, count))

    def quantiles(self, levels: Array) -> Array:
        """Return the quantiles of each integrand, at `levels` of shape (problems, any)."""
        share = np.exp(self.panels.log_mass - self.log_value[self.panels.problem])
        panels = self.panels._replace(log_mass=share).select(share > 1e-10).in_order()
        cells = np.maximum(quick_exp(panels.logs - panels.logs.max(1)[:, None]) @ _TO_CELLS, 1e-30)
        cells *= (panels.log_mass / cells.sum(1))[:, None]
        totals = np.bincount(panels.problem, panels.log_mass, len(levels))
        starts = np.cumsum(totals) - totals
        wanted = starts[:, None] + totals[:, None] * np.clip(levels, 1e-9, 1 - 1e-9)
        cumulative = np.cumsum(cells)
        cell = np.minimum(np.searchsorted(cumulative, wanted), cells.size - 1)
        within = np.clip(1 - (cumulative[cell] - wanted) / cells.flat[cell], 0, 1)
        panel, place = np.divmod(cell, _CELLS)
        return panels.low[panel] + panels.width[panel] * (place + within) / _CELLS


def integrate(
    integrand: Integrand,
    edges: Array,
    tolerance: float | Callable[[Array], Array],
    budget: float = np.inf,
    over_scores: bool = True,
    has_steps: bool = False,
) -> Integrals:
    """Integrate each problem, starting from its row of `edges`, with at most `budget` nodes.

    With `over_scores`, the integrand is a likelihood, to be averaged over a standard normal on
    the whole line. Without, it is smooth, and negligible beyond the edges. `tolerance` is
    relative, and may depend on the logarithms of the integrals so far. `has_steps` says that
    small, jagged peaks far below the rest are only the rows going by.
    """
    count = len(edges)
    problem = np.arange(count).repeat(edges.shape[1] - 1)
    low, width = edges[:, :-1].ravel(), np.diff(edges).ravel()
    ends = edges[:, [0, -1]]
    panels = _evaluate(integrand, problem, low, width, over_scores)
    budget -= panels.logs.size
    while True:
        log_value = _sum_by_problem(panels.log_mass, panels.problem, count)
        errors = np.exp(np.minimum(panels.log_error - log_value[panels.problem], 50))
        error = np.bincount(panels.problem, errors, count)
        allowed = tolerance(log_value) if callable(tolerance) else tolerance
        threshold = np.where(error > allowed, allowed / np.bincount(panels.problem), np.inf)
        is_suspect = panels.is_suspect
        if has_steps:
            gap = log_value[panels.problem] - panels.logs.max(1)
            is_suspect = is_suspect & (_STEP_MARGIN * panels.span > gap)
        is_split = (errors > threshold[panels.problem]) | is_suspect
        # Past these, splitting would only resolve rounding.
        is_split &= panels.width > 1e-18 + 2e-14 * np.abs(panels.low)
        is_split &= panels.span > 1e-12 * np.abs(panels.log_mass)
        new = _children(panels.select(is_split)) if is_split.any() else None
        if over_scores:
            new = _with_outer_panels(new, panels, log_value, ends)
        if new is None or (budget := budget - len(new[0]) * len(_NODES)) < 0:
            log_value[log_value < _FLOOR / 2] = -np.inf
            return Integrals(log_value, error, panels, new is None)
        added = _evaluate(integrand, *new, over_scores)
        is_kept = ~is_split
        panels = Panels(
            *(np.concatenate([a[is_kept], b]) for a, b in zip(panels, added, strict=True))
        )


def _sum_by_problem(logs: Array, problem: Array, count: int) -> Array:
    """Return the log of the sum of exp(logs) over the panels of each problem."""
    top = np.full(count, _FLOOR)
    np.maximum.at(top, problem, logs)
    return top + np.log(np.bincount(problem, np.exp(logs - top[problem]), count) + 1e-300)


def _evaluate(
    integrand: Integrand, problem: Array, low: Array, width: Array, over_scores: bool
) -> Panels:
    """Evaluate new panels. The last terms of a panel's Chebyshev series give its error."""
    nodes = low[:, None] + width[:, None] * _NODES
    likelihood = logs = np.maximum(integrand(problem, nodes), _FLOOR)
    if over_scores:
        logs = likelihood - (0.5 * nodes**2 + LOG_ROOT_TWO_PI)
    top = logs.max(1)
    scaled = quick_exp(logs - top[:, None])
    log_scale = np.where(top > _FLOOR, top + np.log(width), -np.inf)
    # Panel by panel, since one product of all would round according to a panel's place in it.
    mass, *last_terms = np.matvec(_RULES, scaled).T
    log_mass = log_scale + np.log(mass)
    log_error = log_scale + np.log(0.5 * sum(map(np.abs, last_terms)) + 1e-16)
    peaks, is_suspect = np.zeros(len(low), dtype=int), np.zeros(len(low), dtype=bool)
    if over_scores:
        peaks, is_suspect, log_hidden = _inspect(likelihood, logs)
        is_suspect &= (peaks < 2) | (np.minimum(abs(low), abs(low + width)) < _WIGGLE_SCORE)
        log_error = np.maximum(log_error, log_hidden + np.log(width))
    span = top - logs.min(1)
    return Panels(problem, low, width, logs, log_mass, log_error, span, peaks, is_suspect)


def _inspect(likelihood: Array, logs: Array) -> tuple[Array, Array, Array]:
    """Return each panel's count of peaks, whether any is unresolved, and their possible height."""
    # Nodes first, because reductions along a short last axis are slow.
    padded = np.empty((_ORDER + 5, len(likelihood)))
    padded[:2] = padded[-2:] = -np.inf
    padded[2:-2] = likelihood.T
    here, left, right = padded[2:-2], padded[1:-3], padded[3:-1]
    # The gentler side of a peak, so that the top of a step does not count as one.
    rise = here - np.maximum(np.minimum(left, padded[:-4]), np.minimum(right, padded[4:]))
    top = here.max(0)
    span = top - here.min(0)
    is_peak = (here >= left) & (here >= right) & (rise > _RIPPLE + 1e-9 * np.abs(here))
    is_peak &= rise < -_FLOOR / 2
    log_hidden = np.where(is_peak & (rise > 4), logs.T + 0.5 * rise, -np.inf)
    log_hidden[[0, -1]] -= 0.45 * np.minimum(rise[[0, -1]], -_FLOOR)  # nodes crowd at the ends
    is_peak[[0, -1]] &= rise[[0, -1]] > 0.2 * span
    peaks = is_peak.sum(0)
    roughness = np.abs(_LAST_TERMS.T @ (here - top)).sum(0)
    return peaks, (peaks > 0) & (roughness > 0.02 * span + _RIPPLE / 2), log_hidden.max(0)


_New = tuple[Array, Array, Array]  # the problem, low end and width of panels to be evaluated


def _children(panels: Panels) -> _New:
    """Cut each panel into four, with the cuts drawn in towards the part that holds its mass."""
    has_mass = panels.logs >= (panels.logs.max(1) - _MASS_DEPTH)[:, None]
    has_mass[panels.peaks > 1] = True
    first = np.maximum(has_mass.argmax(1) - 1, 0)
    last = np.minimum(_ORDER + 1 - has_mass[:, ::-1].argmax(1), _ORDER)
    start, end = _NODES[first, None], _NODES[last, None]
    cuts = np.zeros((len(first), 5))
    cuts[:, 1:4] = start + (end - start) * _CUTS[(first == 0) + 2 * (last == _ORDER)]
    cuts[:, 4] = 1
    edges = panels.low[:, None] + panels.width[:, None] * cuts
    return panels.problem.repeat(4), edges[:, :-1].ravel(), np.diff(edges).ravel()


def _with_outer_panels(
    new: _New | None, panels: Panels, log_value: Array, ends: Array
) -> _New | None:
    """Add panels that double each range whose integrand still rises or matters at an end.

    This updates `ends` in place.
    """
    parts = [new] if new else []
    for side, inward, edge in ((0, 1, panels.low), (-1, -2, panels.low + panels.width)):
        at_end = np.flatnonzero(edge / ends[panels.problem, side] > 1 - 1e-12)
        problem, logs = panels.problem[at_end], panels.logs[at_end]
        is_open = (logs[:, side] > logs[:, inward]) | (logs[:, side] > log_value[problem] - 15)
        if is_open.any():
            problem = np.unique(problem[is_open & (abs(ends[problem, side]) < _FARTHEST_SCORE)])
            old = ends[problem, side]
            ends[problem, side] = 2 * old
            parts += [(problem, np.minimum(old, 2 * old), np.abs(old))] if len(problem) else []
    if len(parts) < 2:
        return parts[0] if parts else None
    problem, low, width = map(np.concatenate, zip(*parts, strict=True))
    return problem, low, width
