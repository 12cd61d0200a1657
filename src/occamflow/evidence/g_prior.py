"""The integral over g, the prior variance of a basis in units of the noise, under its default."""

from functools import partial

import numpy as np

from occamflow.arrays import LOG_ROOT_TWO_PI, Array, Random, choose, slices
from occamflow.inference.panels import Integrand, integrate

_TOLERANCE = 1e-4  # on a cautious bound; the true error is nearer its square
_DEPTH = 22.0
_STEPS, _STEP = np.linspace(-8, 6, 25, retstep=True)
_CELLS = 96  # of the grid from which g is drawn
_AT_ONCE = 640  # integrals, which keeps their nodes in cache


def over_signal(
    marginal: Integrand, rows: float, directions: Array, signal: Array
) -> tuple[Array, Array]:
    """ln Z and its error for each problem, of which `marginal` gives ln L at values of g.

    The prior is InvGamma(1/2, rows/2). `signal` is the sum of squares that the directions explain,
    over the noise variance. The integrand is log-concave in ln g, and close to the gamma density
    that these imply. No problem's result depends, even in its last digit, on the others.
    """
    integrand = partial(_log_integrand, marginal, rows)
    shape = (directions + 1) / 2
    peak = np.log((rows + signal) / (2 * shape))
    narrowing = 1 - 2 * shape / rows * (signal / (signal + rows)) ** 2
    width = 1 / np.sqrt(shape * np.maximum(narrowing, 0.25))
    logs, errors = np.zeros((2, len(peak)))
    is_flat = directions == 0  # no function carries the prior, so any g will do

    curved = np.flatnonzero(~is_flat)
    for index in (curved[some] for some in slices(len(curved), _AT_ONCE)):
        logs[index], errors[index] = _by_trapezoids(integrand, index, peak[index], width[index])
    hard = np.flatnonzero(errors > _TOLERANCE)
    for index in (hard[some] for some in slices(len(hard), _AT_ONCE // 4) if len(hard)):
        edges = _edges(rows, shape[index], peak[index])
        logs[index], errors[index] = _by_panels(integrand, index, edges)
    logs += 0.5 * np.log(rows) - LOG_ROOT_TWO_PI
    logs[is_flat] = marginal(np.flatnonzero(is_flat), np.zeros((is_flat.sum(), 1)))[:, 0]
    return logs, errors


def draw_signals(
    marginal: Integrand, rows: float, directions: Array, signal: Array, of: Array, random: Random
) -> Array:
    """A posterior draw of g for each index in `of`, from a grid that closes in on the mass."""
    shape, index = (directions + 1) / 2, np.arange(len(signal))
    start, *_, end = _edges(rows, shape, np.log((rows + signal) / (2 * shape))).T
    for _ in range(2):
        step = (end - start) / _CELLS
        centres = start[:, None] + step[:, None] * (np.arange(_CELLS) + 0.5)
        blocks = slices(len(index), _AT_ONCE // 4)
        logs = np.vstack([_log_integrand(marginal, rows, index[at], centres[at]) for at in blocks])
        matters = logs > logs.max(1, keepdims=True) - _DEPTH / 2
        start = centres[index, matters.argmax(1)] - step
        end = centres[index, -1 - matters[:, ::-1].argmax(1)] + step
    return np.exp(centres[of, choose(logs[of], random)] + step[of] * (random.random(len(of)) - 0.5))


def _log_integrand(marginal: Integrand, rows: float, problem: Array, log_g: Array) -> Array:
    g = np.exp(log_g)
    return marginal(problem, g) - 0.5 * (log_g + rows / g)


def _by_trapezoids(
    integrand: Integrand, index: Array, peak: Array, width: Array
) -> tuple[Array, Array]:
    """In a variable that makes a gamma density all but Gaussian, where 25 nodes are plenty."""
    steps = width[:, None] * _STEPS
    growth = np.exp(0.5 * steps)
    logs = integrand(index, (peak - 4 / 3)[:, None] + (steps + 4 * growth) * (1 / 3))
    top = logs.max(1)
    terms = np.exp(logs - top[:, None]) * (0.5 + growth)
    total, every_other = terms.sum(1), terms[:, ::2].sum(1)
    error = (np.abs(2 * every_other - total) + 4 * (terms[:, 0] + terms[:, -1])) / total
    return top + np.log(total * width * (2 / 3 * _STEP)), np.nan_to_num(error, nan=np.inf)


def _by_panels(integrand: Integrand, index: Array, edges: Array) -> tuple[Array, Array]:
    integrals = integrate(
        lambda problem, log_g: integrand(index[problem], log_g),
        edges,
        _TOLERANCE,
        over_scores=False,
    )
    return integrals.log_value, integrals.error


def _edges(rows: float, shape: Array, peak: Array) -> Array:
    above = _DEPTH / shape + np.sqrt(2 * _DEPTH / shape)
    below = np.log1p(above)
    lowest = np.minimum(np.log(rows / (2 * shape)), peak - below) - 4
    inner = (-below, -0.3 * below, 0.2 * below, 0.2 * below + 0.25 * above, above)
    return np.column_stack([lowest, *(peak + offset for offset in inner)])
