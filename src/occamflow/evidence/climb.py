"""Many local searches at once, by damped Fisher scoring."""

from typing import NamedTuple

import numpy as np

from occamflow.arrays import Array, Random, slices
from occamflow.evidence.likelihood.base import IMPOSSIBLE
from occamflow.evidence.target import Target, log_standard_normal

# Each round tries these dampings at once, relative to the climber's own, and moves on to the next.
_DAMPINGS = np.array([0.0, 1 / 6, 1.0, 8.0, 1 / 6])
_NEXT_DAMPING = np.array([1 / 4, 1 / 6, 1 / 2, 6.0, 1 / 6, 1.0])  # the last, after a jump
_LONGEST_STEP = 1.5
_MOST_FAILURES = 3
_JUMPS = 6  # for each dimension that has steps
_DIFFERENCE = 3e-3  # of a conditional sd
_LEVEL = 1e-11  # a change of ln L that is only rounding


class Summits(NamedTuple):
    scores: Array
    heights: Array
    precisions: Array  # of the posterior nearby, (summits, dimensions, dimensions)

    def select(self, index: Array) -> "Summits":
        return Summits(*(part[index] for part in self))


def climb(target: Target, starts: Array, tolerance: float, rounds: int, random: Random) -> Summits:
    """Maximise the posterior from each start, or the likelihood if the target is a best fit."""
    count, dimensions = starts.shape
    scores = starts.copy()
    heights = np.full(count, -np.inf)
    precisions = np.tile(np.eye(dimensions), (count, 1, 1))
    differences = np.full(starts.shape, 1e-6)
    damping = np.full(count, 0.3)
    # The last trial is stretched: far from the data, heavy tails make scoring far too timid.
    stretch = np.full(count, 3.0)
    failures = np.zeros(count, dtype=int)
    active = np.arange(count)
    for round_number in range(rounds):
        here = scores[active]
        height, gradient, precision = _slopes(target, here, differences[active])
        heights[active], precisions[active] = height, precision
        curvature = np.einsum("pii->pi", precision)
        differences[active] = np.clip(_DIFFERENCE / np.sqrt(curvature), 1e-14 * abs(here), 1e-3)

        pull = damping[active, None] * _DAMPINGS * np.abs(gradient).max(1, keepdims=True)
        matrices = precision[:, None] + pull[..., None, None] * np.eye(dimensions)
        steps = np.linalg.solve(matrices, gradient[:, None, :, None])[..., 0]
        is_moving = np.vecdot(steps[:, 0], gradient) > 2 * tolerance
        if round_number == 0 or target.is_rough:
            is_moving |= height > -np.inf  # the differences may be off scale, or miss a step
        active, here, height, steps = (part[is_moving] for part in (active, here, height, steps))
        if not len(active):
            break

        steps[:, -1] *= stretch[active, None]
        trials = here[:, None] + np.clip(steps, -_LONGEST_STEP, _LONGEST_STEP)
        if target.is_rough:
            trials = np.concatenate([trials, _jumps(here, target.rough_dimensions, random)], axis=1)
        flat = trials.reshape(-1, dimensions)
        reached = _height(target, target.log_likelihood(flat), flat).reshape(len(active), -1)
        best = reached.argmax(1)
        gain = reached.max(1) - height
        is_better = gain > 0
        improved = active[is_better]
        scores[improved] = trials[is_better, best[is_better]]
        heights[improved] = reached.max(1)[is_better]
        damping[active] *= np.where(
            is_better, _NEXT_DAMPING[np.minimum(best, len(_DAMPINGS))], 100.0
        )
        is_stretching = is_better & (best == len(_DAMPINGS) - 1)
        stretch[active] = np.maximum(stretch[active] * np.where(is_stretching, 4, 1 / 3), 2)
        failures[active] = np.where(gain > tolerance / 10, 0, failures[active] + 1)

        # Those far below the leader and slowing down are not worth polishing.
        shortfall = heights.max() - heights[active] - 30
        is_hopeless = (
            is_better
            & (200 * gain < shortfall)
            & (gain < 0.5)
            & (round_number > 3)
            & ~is_stretching
        )
        active = active[(failures[active] < _MOST_FAILURES) & ~is_hopeless]
        if not len(active):
            break
    return Summits(scores, heights, precisions)


def _jumps(scores: Array, places: list[int], random: Random) -> Array:
    """Blind moves of every size along one of these dimensions: (points, jumps, dimensions)."""
    along = np.eye(scores.shape[1])[places].repeat(_JUMPS, axis=0)
    shape = (len(scores), len(along), 1)
    lengths = np.exp(random.uniform(-5, 1, shape)) * random.choice([-1, 1], shape)
    return scores[:, None] + lengths * along


def _height(target: Target, log_likelihood: Array, scores: Array) -> Array:
    return log_likelihood if target.best_fit else log_likelihood + log_standard_normal(scores)


def _slopes(target: Target, scores: Array, differences: Array) -> tuple[Array, Array, Array]:
    """The height, its gradient, and the Fisher information with the prior's added."""
    count, dimensions = scores.shape
    at_once = 2**17 // ((2 * dimensions + 1) * (target.model.data.rows + 1))
    parts = [
        _differentiate(target, scores[some], differences[some]) for some in slices(count, at_once)
    ]
    logs, information = map(np.concatenate, zip(*parts, strict=True))

    centre = logs[:, :1]
    above, below = logs[:, 1 : dimensions + 1] - centre, logs[:, dimensions + 1 :] - centre
    is_inside = centre > IMPOSSIBLE
    pull = 0.0 if target.best_fit else -scores
    sides = np.array([above, below])
    is_wall = is_inside & (sides < IMPOSSIBLE)
    # Beside a wall, only the other side tells the slope.
    above, below = np.where(is_wall, -sides[::-1], sides)
    if target.is_rough:
        # Along a ledge between steps, only jumps can help. The prior would pull every trial over
        # the brink, whose drop would then pass for information and hide the ledge's width.
        is_free = (np.abs(sides).min(0) > _LEVEL) | ~is_inside
        is_free |= ~np.isin(np.arange(dimensions), target.rough_dimensions)
        information *= is_free[:, None] & is_free[..., None]
        above, below, pull = above * is_free, below * is_free, pull * is_free
    gradient = (above - below) / (2 * differences)
    gradient[~(np.abs(gradient) < 1e150)] = 0
    information[~(np.abs(information).max((1, 2)) < 1e150)] = 0

    # Fisher's information misses parameters that act through priors, so take the true curvature
    # where that is far larger, unless it is only rounding.
    bend = -(above + below)
    diagonal = np.einsum("pii->pi", information)
    curvature = np.where(bend > 1e-11 * np.abs(centre), bend / differences**2, 0)
    is_missed = is_inside & (curvature > 3 * diagonal) & (curvature < 1e150)
    diagonal[is_missed] = curvature[is_missed]
    diagonal *= 1 + 1e-13 * dimensions
    diagonal += 1e-12 if target.best_fit else 1
    return _height(target, centre[:, 0], scores), gradient + pull, information


def _differentiate(target: Target, scores: Array, differences: Array) -> tuple[Array, Array]:
    count, dimensions = scores.shape
    offsets = differences[:, None] * np.eye(dimensions)
    points = scores[:, None] + np.concatenate([0 * offsets[:, :1], offsets, -offsets], axis=1)
    logs, arguments = target.probe(points)
    centres, steps = [], []
    for argument in arguments:
        if argument.ndim == 2 and len(argument) > 1:
            grouped = argument.reshape(count, 2 * dimensions + 1, -1)
            centres.append(grouped[:, :1])
            steps.append(grouped[:, 1 : dimensions + 1] - grouped[:, dimensions + 1 :])
        else:
            centres.append(argument)
            steps.append(np.zeros((1, 1, 1)))
    information = np.zeros((count, dimensions, dimensions))
    for step in target.likelihood.fisher_steps(centres, steps):
        information += step @ step.mT
    information /= 4 * differences[:, None] * differences[..., None]
    return logs.reshape(count, -1), information
