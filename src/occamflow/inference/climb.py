"""Local optimisation from many starts at once, by damped Newton steps. Each run is a *climber*."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special

from occamflow.arrays import IMPOSSIBLE, LOG_ROOT_TWO_PI, Array, Random
from occamflow.inference import settings
from occamflow.inference.expansion import Expansion
from occamflow.inference.problem import Problem, log_standard_normal

# Each round tries these dampings at once, relative to the climber's own. The last trial is also
# stretched, because far from the data heavy tails make Fisher's curvature far too timid.
_DAMPINGS = np.array([0.0, 1 / 6, 1.0, 8.0, 1 / 6])
_NEXT_DAMPING = np.array([1 / 4, 1 / 6, 1 / 2, 6.0, 1 / 6, 1.0])  # by the winner; last, a jump
_STRETCHED = len(_DAMPINGS) - 1
_LONGEST_STEP = 1.5
_MOST_FAILURES = 3

# From the number of rounds done, the climbers' indices and their points, to which of them are
# bound for a mode that is known already.
IsKnown = Callable[[int, Array, Array], Array]


class Maxima(NamedTuple):
    """The points at which climbers ended, with the height and the precision matrix at each."""

    points: Array
    heights: Array
    precisions: Array  # of the posterior nearby, (maxima, dimensions, dimensions)

    def select(self, index: Array) -> "Maxima":
        return Maxima(*(part[index] for part in self))


def climb(
    problem: Problem,
    starts: Array,
    random: Random,
    *,
    tolerance: float = settings.CLIMB_TOLERANCE,
    rounds: int = settings.CLIMB_ROUNDS,
    with_prior: bool = True,
    held: Array | None = None,
    record: float = -np.inf,
    is_hasty: bool = False,
    is_known: IsKnown | None = None,
) -> Maxima:
    """Maximise the posterior from each start, or the likelihood alone without `with_prior`.

    A climber stops once Newton's step promises less than `tolerance`. It gives up if it makes
    little way towards the best climber, or towards the height `record`. With `is_hasty`, it must
    arrive within a few rounds of the best.

    `held` has the shape of `starts`, and marks coordinates that stay put for the first rounds.
    Climbers that `is_known` stops end at a height of -inf.
    """
    count, dimensions = starts.shape
    identity = np.eye(dimensions)
    maxima = Maxima(starts.copy(), np.full(count, -np.inf), np.tile(identity, (count, 1, 1)))
    points, heights, precisions = maxima
    first, relative, widest = problem.spacings
    spacings = np.full(starts.shape, first)
    damping, stretch, failures = np.full(count, 0.3), np.full(count, 3.0), np.zeros(count)
    active = np.arange(count)
    leader = np.arange(count)  # the climber whose maximum each will share
    expand = problem.expander(count)
    for number in range(rounds):
        here = points[active]
        expansion = expand(active, here, spacings[active])
        height, gradient, precision = _with_prior(problem, here, expansion, with_prior)
        heights[active], precisions[active] = height, precision
        sharpness = np.sqrt(np.einsum("pii->pi", precision))
        spacings[active] = np.minimum(np.maximum(relative / sharpness, 1e-14 * abs(here)), widest)
        is_early = number < (1 if held is None else settings.HELD_ROUNDS + 1)
        if held is not None and number < settings.HELD_ROUNDS:
            is_free = ~held[active]
            gradient = gradient * is_free
            precision = np.where(is_free[:, None] & is_free[..., None], precision, identity)

        # Levenberg-Marquardt steps, with several dampings at once.
        pull = damping[active, None] * _DAMPINGS * np.abs(gradient).max(1, keepdims=True)
        matrices = precision[:, None] + pull[..., None, None] * identity
        steps = np.linalg.solve(matrices, gradient[:, None, :, None])[..., 0]
        is_moving = np.vecdot(steps[:, 0], gradient) > 2 * tolerance
        if is_early or len(problem.rough_axes):
            is_moving |= height > -np.inf  # the spacings may be off scale, or miss a step
        if not is_early:
            is_bound = _is_bound_for_the_best(maxima, active)
            leader[active[is_bound]] = heights.argmax()
            is_moving &= ~is_bound
        active, here, height, steps = (part[is_moving] for part in (active, here, height, steps))
        if not len(active):
            break

        # Each climber moves to its best trial, if that is higher.
        steps[:, _STRETCHED] *= stretch[active, None]
        trials = _moved(problem, here, steps)
        if len(problem.rough_axes):
            trials = np.concatenate([trials, _jumps(problem, here, random)], axis=1)
        flat = trials.reshape(-1, dimensions)
        reached = problem.log_likelihood(flat) + (log_standard_normal(flat) if with_prior else 0)
        reached = reached.reshape(len(active), -1)
        winner, top = reached.argmax(1), reached.max(1)
        gain = top - height
        is_better = gain > 0
        points[active[is_better]] = trials[is_better, winner[is_better]]
        heights[active[is_better]] = top[is_better]

        # The winning trial tunes the next round's steps. Climbers that make no headway stop.
        change = _NEXT_DAMPING[np.minimum(winner, len(_DAMPINGS))]
        damping[active] *= np.where(is_better, change, 1.0 if is_early else 100.0)
        is_stretching = is_better & (winner == _STRETCHED)
        stretch[active] = np.maximum(stretch[active] * np.where(is_stretching, 4, 1 / 3), 2)
        failures[active] = np.where((gain > tolerance / 10) | is_early, 0, failures[active] + 1)
        shortfall = max(heights.max(), record) - heights[active]
        if is_hasty and heights.argmax() not in active:
            is_hopeless = gain * settings.HASTY_ROUNDS < shortfall - settings.BOWL_DEPTH
        else:
            is_hopeless = gain * (rounds - number) < shortfall - settings.HOPELESS_DEPTH
        is_hopeless &= heights[active] > IMPOSSIBLE
        is_hopeless &= is_better & ~is_stretching & (number > settings.HELD_ROUNDS)
        active = active[(failures[active] < _MOST_FAILURES) & ~is_hopeless]
        if is_known:
            is_spare = is_known(number + 1, active, points[active])
            heights[active[is_spare]] = -np.inf
            active = active[~is_spare]
        if not len(active) or (with_prior and not problem.budget.left):
            break
    while (leader != leader[leader]).any():
        leader = leader[leader]
    return maxima.select(leader)


def _with_prior(
    problem: Problem, points: Array, expansion: Expansion, with_prior: bool
) -> tuple[Array, Array, Array]:
    """Return the heights, gradients and positive definite precisions, with the prior if wanted."""
    height, gradient, precision = expansion
    diagonal = np.einsum("pii->pi", precision)
    diagonal *= 1 + 1e-13 * problem.dimensions
    diagonal += 1 if with_prior else 1e-12
    if not with_prior:
        return height, gradient, precision
    pull = -points
    if len(rough := list(problem.rough_axes)):
        # Along a ledge between steps, the prior would pull every trial over the brink.
        pull[:, rough] *= gradient[:, rough] != 0
    return height + log_standard_normal(points), gradient + pull, precision


def _is_bound_for_the_best(maxima: Maxima, active: Array) -> Array:
    """Return which active climbers lie on the best one's paraboloid, and so would only join it."""
    points, heights, precisions = maxima
    best = heights.argmax()
    offsets, drops = points[active] - points[best], heights[best] - heights[active]
    expected = 0.5 * np.vecdot(offsets, offsets @ precisions[best])
    is_bound = (np.abs(expected - drops) < 0.3 * drops + 0.5) & (drops < settings.BOWL_DEPTH)
    return is_bound & (active != best)


def _moved(problem: Problem, points: Array, steps: Array) -> Array:
    """Return the points after each of their steps, with shape (points, steps, dimensions).

    Along a bounded axis a step is taken in the prior's probability. Under a uniform prior that is
    the parameter itself, so one step can cross the decades to a value near the edge.
    """
    moved = points[:, None] + np.minimum(np.maximum(steps, -_LONGEST_STEP), _LONGEST_STEP)
    if len(axes := list(problem.bounded_axes)):
        start = points[:, None, axes]
        side = np.where(start > 0, -1.0, 1.0)  # the nearer tail keeps its digits
        tail = special.ndtr(side * start)
        tail = tail + side * steps[..., axes] * np.exp(-0.5 * start**2 - LOG_ROOT_TWO_PI)
        straight = side * special.ndtri(tail)
        is_inside = np.isfinite(straight)
        moved[..., axes] = np.where(is_inside, straight, moved[..., axes])
    return moved


def _jumps(problem: Problem, points: Array, random: Random) -> Array:
    """Return random moves of every size along each rough axis: (points, jumps, dimensions)."""
    axes = np.eye(problem.dimensions)[list(problem.rough_axes)]
    along = axes.repeat(settings.JUMPS, axis=0)
    shape = (len(points), len(along), 1)
    lengths = np.exp(random.uniform(-7, 1, shape)) * random.choice([-1, 1], shape)
    return points[:, None] + lengths * along
