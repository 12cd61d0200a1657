"""The integral over g in Zellner and Siow's prior, which is the default for basis terms.

Along each orthonormal direction that the basis spans, the coefficient's prior variance is g times
the noise variance, and g ~ InvGamma(1/2, rows/2). Given g the evidence has a closed form, so one
integral over ln g is left. Its integrand is log-concave and close to a gamma density in 1/g. A
fixed trapezoid rule fitted to that density does most cases, and adaptive panels do the rest.

Many such problems are solved at once, as for all the orders of a polynomial.
"""

from functools import partial

import numpy as np

from occamflow.arrays import LOG_ROOT_TWO_PI, Array, Random, choose, slices
from occamflow.inference.panels import Integrand, integrate

_TOLERANCE = 1e-4  # on a cautious bound; the true error is nearer its square
_DEPTH = 22.0  # in ln units below its peak, to which the integrand is followed
_STEPS, _STEP = np.linspace(-8, 6, 25, retstep=True)  # the trapezoid rule's nodes, in widths
_CELLS = 96  # of the grid from which g is drawn
_AT_ONCE = 640  # integrals, which keeps their nodes in cache


def over_signal(
    marginal: Integrand, rows: float, directions: Array, signal: Array
) -> tuple[Array, Array]:
    """Integrate over g, and return ln Z and its error for each problem.

    `marginal` takes indices of problems and values of g, of shape (problems, nodes), and gives ln
    L. For each problem, `directions` is the number of directions under this prior, and `signal` the
    sum of squares that they explain, over the noise variance.

    No problem's result depends on the others, even in its last digit.
    """
    integrand = partial(_log_integrand, marginal, rows)
    shape, peak = _shape_and_peak(rows, directions, signal)
    narrowing = 1 - 2 * shape / rows * (signal / (signal + rows)) ** 2
    width = 1 / np.sqrt(shape * np.maximum(narrowing, 0.25))
    logs, errors = np.zeros((2, len(peak)))
    is_flat = directions == 0  # no function carries the prior, so any g will do

    curved = np.flatnonzero(~is_flat)
    for index in (curved[block] for block in slices(len(curved), _AT_ONCE)):
        logs[index], errors[index] = _by_trapezoids(integrand, index, peak[index], width[index])
    hard = np.flatnonzero(errors > _TOLERANCE)
    for index in (hard[block] for block in slices(len(hard), _AT_ONCE // 4) if len(hard)):
        edges = _edges(rows, shape[index], peak[index])
        logs[index], errors[index] = _by_panels(integrand, index, edges)
    logs += 0.5 * np.log(rows) - LOG_ROOT_TWO_PI
    logs[is_flat] = marginal(np.flatnonzero(is_flat), np.zeros((is_flat.sum(), 1)))[:, 0]
    return logs, errors


def draw_signals(
    marginal: Integrand, rows: float, directions: Array, signal: Array, of: Array, random: Random
) -> Array:
    """Draw g from the posterior of each problem that `of` lists. The rest is as in `over_signal`.

    The draws come from a grid in ln g, which is first narrowed to where the mass lies.
    """
    index = np.arange(len(signal))
    start, *_, end = _edges(rows, *_shape_and_peak(rows, directions, signal)).T
    for _ in range(2):
        step = (end - start) / _CELLS
        centres = start[:, None] + step[:, None] * (np.arange(_CELLS) + 0.5)
        blocks = slices(len(index), _AT_ONCE // 4)
        logs = np.vstack([_log_integrand(marginal, rows, index[at], centres[at]) for at in blocks])
        matters = logs > logs.max(1, keepdims=True) - _DEPTH / 2
        start = centres[index, matters.argmax(1)] - step
        end = centres[index, -1 - matters[:, ::-1].argmax(1)] + step
    return np.exp(centres[of, choose(logs[of], random)] + step[of] * (random.random(len(of)) - 0.5))


def _shape_and_peak(rows: float, directions: Array, signal: Array) -> tuple[Array, Array]:
    """Return the shape of the gamma density that approximates 1/g, and its mode in ln g."""
    shape = (directions + 1) / 2
    return shape, np.log((rows + signal) / (2 * shape))


def _log_integrand(marginal: Integrand, rows: float, problem: Array, log_g: Array) -> Array:
    """Return ln(L * prior density of ln g), apart from the prior's constant factor."""
    g = np.exp(log_g)
    return marginal(problem, g) - 0.5 * (log_g + rows / g)


def _by_trapezoids(
    integrand: Integrand, index: Array, peak: Array, width: Array
) -> tuple[Array, Array]:
    """Integrate by the trapezoid rule, in a variable that makes a gamma density nearly Gaussian.

    The error is judged from the rule with every other node, and from the terms at the two ends.
    """
    steps = width[:, None] * _STEPS
    growth = np.exp(0.5 * steps)
    logs = integrand(index, (peak - 4 / 3)[:, None] + (steps + 4 * growth) * (1 / 3))
    top = logs.max(1)
    terms = np.exp(logs - top[:, None]) * (0.5 + growth)
    total, every_other = terms.sum(1), terms[:, ::2].sum(1)
    error = (np.abs(2 * every_other - total) + 4 * (terms[:, 0] + terms[:, -1])) / total
    return top + np.log(total * width * (2 / 3 * _STEP)), np.nan_to_num(error, nan=np.inf)


def _by_panels(integrand: Integrand, index: Array, edges: Array) -> tuple[Array, Array]:
    """Integrate by adaptive quadrature, for the problems on which the trapezoid rule failed."""
    integrals = integrate(
        lambda problem, log_g: integrand(index[problem], log_g),
        edges,
        _TOLERANCE,
        over_scores=False,
    )
    return integrals.log_value, integrals.error


def _edges(rows: float, shape: Array, peak: Array) -> Array:
    """Return the edges in ln g of the first panels, (problems, 6), which span all the mass."""
    above = _DEPTH / shape + np.sqrt(2 * _DEPTH / shape)
    below = np.log1p(above)
    lowest = np.minimum(np.log(rows / (2 * shape)), peak - below) - 4
    inner = (-below, -0.3 * below, 0.2 * below, 0.2 * below + 0.25 * above, above)
    return np.column_stack([lowest, *(peak + offset for offset in inner)])
