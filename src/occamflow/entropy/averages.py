"""Averages over a prior: by exact sums, by grids, or by randomised Sobol points."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from occamflow.arrays import Array, Random, Values, normalised, slices
from occamflow.evidence.structure.discrete import discrete_grid
from occamflow.inference.sobol import ShiftedSobol
from occamflow.model.prior import Prior

# From values of the parameters to (points, quantities), with NaN where there is no value.
Quantities = Callable[[Values], Array]

_COPIES = 16  # of the Sobol sequence
_BLOCK = 2**10  # of points in each copy
_ORDINARY_SCORE = 5.0  # beyond it, an infinite value is only overflow or rounding
_TAIL_SCORES = np.array([0.0, 1, 2, 3, 4, 5, 6, 8, 11, 15])
_MOST_STRETCH = 4.0
_REACH = 7.0  # of a grid, as a score
_FIRST_NODES, _MOST_NODES = 24, 130  # along each score


class Average(NamedTuple):
    """The prior mean of each quantity, its standard error, and the number of points used."""

    value: Array
    error: Array
    points: int


def prior_average(
    function: Quantities,
    prior: Prior,
    names: Sequence[str],
    goal: float,
    points: tuple[float, float],
    random: Random,
    stretch: Mapping[str, float] | None = None,
    shares_scores: bool = False,
) -> Average:
    """Average over the parameters `names` with Sobol points, doubling them until accurate enough.

    `goal` is the error wanted in the first quantity, and `points` holds the least and the most
    points. `stretch` widens the draws of a parameter whose tails decide the average, and importance
    weights make up for that. With `shares_scores`, all elements of an indexed parameter take the
    same score.
    """
    axes = names if shares_scores else prior.axes(names)
    sobol = ShiftedSobol(len(axes), _COPIES, random)
    factors = np.array([(stretch or {}).get(name, 1.0) for name in axes])
    sums: Array | float = 0.0
    weights: Array | float = 0.0
    drawn, more = 0, 1 << max(int(np.log2(min(points) / _COPIES)), 0)
    while True:
        for block in slices(more, _BLOCK):
            standard = special.ndtri(sobol.take(drawn + block.start, drawn + block.stop))
            scores = standard * factors
            if shares_scores:
                by_name = dict(zip(names, scores.T[..., None], strict=True))
            else:
                by_name = prior.split(names, scores)
            # Without any parameters, a nameless one carries the number of points.
            results = function(prior.values(by_name) or {"": np.zeros((len(scores), 1))})
            is_far = np.abs(scores).max(1, keepdims=True, initial=0) > _ORDINARY_SCORE
            is_kept = ~np.isnan(results) & (np.isfinite(results) | ~is_far)
            ratios = is_kept * np.exp(0.5 * (standard**2 - scores**2).sum(1, keepdims=True))
            by_copy = (-1, _COPIES, results.shape[1])
            sums = sums + np.where(is_kept, ratios * results, 0).reshape(by_copy).sum(0)
            weights = weights + ratios.reshape(by_copy).sum(0)
        drawn = more = drawn + more
        value = np.sum(sums, 0) / np.sum(weights, 0)
        error = (sums - value * weights).std(0, ddof=1) / np.mean(weights, 0) / np.sqrt(_COPIES)
        if not error[0] > goal or 2 * drawn * _COPIES > max(points[1], _COPIES):
            return Average(value, np.nan_to_num(error), drawn * _COPIES)


def grid_average(
    function: Quantities,
    prior: Prior,
    stretch: Mapping[str, float],
    goal: float,
    most: float,
) -> Average | None:
    """Average by the trapezoid rule over the scores of the parameters in `stretch`.

    On a few smooth dimensions that gives many more digits than Sobol points do. All elements of an
    indexed parameter take the same score. Returns None unless it settles within `most` points.
    """
    if (2 * _FIRST_NODES) ** len(stretch) > most:
        return None
    nodes, earlier = _FIRST_NODES, []
    while (points := nodes ** len(stretch)) <= most and nodes <= _MOST_NODES:
        axes = [np.linspace(-_REACH, _REACH, nodes) * factor for factor in stretch.values()]
        scores = np.reshape(np.meshgrid(*axes), (len(axes), -1, 1))
        results = function(prior.values(dict(zip(stretch, scores, strict=True))))
        if not np.isfinite(results[:, 0]).all():
            break
        weights = normalised(-0.5 * (scores**2).sum((0, 2)))
        earlier.append(np.where(weights[:, None] > 0, weights[:, None] * results, 0).sum(0))
        changes = np.nan_to_num(np.abs(np.diff(earlier, axis=0)))
        # Twice running, since two rules can agree by chance.
        if len(changes) > 1 and changes[-2:, 0].max() < goal:
            return Average(earlier[-1], changes[-2:].max(0), points)
        nodes = round(1.3 * nodes)
    return None


def exact_average(
    function: Quantities, prior: Prior, names: Sequence[str], most: float
) -> Average | None:
    """Sum over all values of discrete parameters.

    Returns None if any parameter is continuous, or if there are more than `most` combinations.
    """
    grid = discrete_grid(prior, most)
    if grid.keys() != set(names):
        return None
    results = function(grid)
    log_mass = sum((prior[name].log_density(grid[name], grid) for name in names), np.zeros((1, 1)))
    weights = np.exp(log_mass) * ~np.isnan(results)
    value = np.where(weights > 0, weights * results, 0).sum(0) / weights.sum(0)
    return Average(value, np.zeros_like(value), len(results))


def tail_stretch(
    function: Quantities, prior: Prior, names: Sequence[str], random: Random
) -> dict[str, float]:
    """Return how much wider than its prior each parameter must be drawn to reach all that counts.

    The factor is infinite if the first quantity grows as fast as the prior falls, and so has no
    mean.
    """
    steps = np.array([[-1.0], [1.0]]) * _TAIL_SCORES
    stretch = {}
    for name in names:
        others = {other: random.uniform(-1, 1, (2, 1)).repeat(steps.size, 0) for other in names}
        results = function(prior.values(others | {name: np.tile(steps.reshape(-1, 1), (2, 1))}))
        lines = results[:, 0].reshape(-1, len(_TAIL_SCORES))
        profiles = np.log(np.abs(lines - lines[:, :1])) - _TAIL_SCORES**2 / 2
        stretch[name] = max(map(_stretch_for, profiles))
    return stretch


def _stretch_for(profile: Array) -> float:
    """Return the stretch for one tail, from the log of what each tail score adds to the mean."""
    if np.any(profile[_TAIL_SCORES <= _ORDINARY_SCORE] == np.inf):
        return np.inf
    is_known = np.logical_and.accumulate(profile < np.inf)
    logs, scores = profile[is_known], _TAIL_SCORES[is_known]
    if len(logs) < 3 or logs.max() < -10:
        return 1.0
    if logs[-1] >= max(logs[-2], -10) and scores[-1] >= 4:
        return np.inf
    reach = scores[logs > max(logs.max() - 9, -10)].max(initial=0)
    return float(np.clip(reach / 3.5, 1, _MOST_STRETCH))
