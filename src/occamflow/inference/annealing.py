"""Tempered sequential Monte Carlo from the prior, which needs neither modes nor a proposal.

It is slow, and can pass a narrow peak by. But it follows thin, curved posteriors and those with
countless modes, which no mixture can cover.
"""

from typing import NamedTuple

import numpy as np

from occamflow.arrays import IMPOSSIBLE, Array, Random, log_sum_exp, normalised, resample
from occamflow.inference import settings
from occamflow.inference.integral import ANNEALING, SKETCH, Diagnostics, Integral
from occamflow.inference.moves import Move, Particles, differences, metropolis, random_blocks
from occamflow.inference.ordering import Ordering
from occamflow.inference.problem import Problem
from occamflow.inference.weights import relative_error

_USUAL_STAGES = 30
_FEWEST, _MOST = 128, 2**15  # particles in a run
_ACCEPTANCE = 0.25  # which the lengths of the moves are tuned to


class Annealed(NamedTuple):
    """The result of one run of sequential Monte Carlo."""

    log_value: float  # an estimate of ln Z; NaN if the run could not be finished
    particles: Particles  # equally weighted
    work: float  # for each particle


def explore(problem: Problem, ordering: Ordering, work: float, random: Random) -> Annealed | None:
    """Make one run, if a third of `work` pays for it, as a search that is unlike optimisation."""
    per_particle = _USUAL_STAGES * _moves_per_stage(problem) * (problem.cost + 2 * ordering.cost)
    count = min(int(work / 3 / per_particle), settings.EXPLORING_PARTICLES)
    return _anneal(problem, ordering, count, random) if count >= _FEWEST else None


def by_annealing(
    problem: Problem, ordering: Ordering, first: Annealed | None, random: Random
) -> Integral | None:
    """Integrate by independent runs that use up the budget. Return None if they would be too small.

    `first` is any earlier run, which shows what a run costs.
    """
    first = first or explore(problem, ordering, problem.budget.left / 4, random)
    if first is None or np.isnan(first.log_value):
        return None
    count = int(min(0.9 * problem.budget.left / settings.REPLICATES / first.work, _MOST))
    if count < _FEWEST:
        return None
    runs = [_anneal(problem, ordering, count, random) for _ in range(settings.REPLICATES)]
    runs = [run for run in runs if not np.isnan(run.log_value)]
    if len(runs) < settings.REPLICATES / 2:
        return None
    logs = np.array([run.log_value for run in runs])
    points = problem.as_scores(np.concatenate([run.particles.points for run in runs]))
    weights = normalised(logs).repeat(len(runs[0].particles.points))

    def draw(count: int, random: Random) -> Array:
        return points[resample(weights, count, random)]

    value, error = float(log_sum_exp(logs) - np.log(len(logs))), relative_error(logs)
    faults = () if error < settings.LARGEST_ERROR else ("runs of annealing disagree",)
    sketch = draw(SKETCH, random)
    return Integral(value, error, ANNEALING, draw, sketch, diagnostics=Diagnostics(faults))


def _moves_per_stage(problem: Problem) -> int:
    """Return the Metropolis steps at each temperature.

    A random walk needs more in more dimensions.
    """
    return 6 + 2 * problem.dimensions


def _anneal(problem: Problem, ordering: Ordering, count: int, random: Random) -> Annealed:
    """Raise the inverse temperature from 0 to 1, reweighting and moving `count` particles.

    The particles form two islands, which are resampled apart, and each takes its steps from the
    other. Steps taken from a particle's own relatives would raise ln Z by about
    dimensions**2 / count, a bias that the scatter of runs does not show.
    """
    count = 2 * (count // 2)
    start = problem.budget.spent
    points = ordering.fold(random.standard_normal((count, problem.dimensions)), random)
    particles = Particles(points, problem.log_likelihood(points, random))
    beta, log_values = 0.0, np.zeros(2)
    lengths = np.full(3, 0.5)  # of each kind of move
    for _ in range(settings.MOST_STAGES):
        if beta >= 1 or not problem.budget.left or particles.log_likelihood.max() == -np.inf:
            break
        step = _next_step(particles.log_likelihood, 1 - beta)
        beta = min(beta + step, 1.0)
        log_weights = step * particles.log_likelihood.reshape(2, -1)
        log_values += log_sum_exp(log_weights) - np.log(count // 2)
        particles = particles.select(_resampled_apart(log_weights, random))
        for number in range(_moves_per_stage(problem)):
            kind = number % len(lengths)
            move = _move(problem, particles.points, kind, lengths[kind], random)
            if ordering.groups:
                problem.budget.spend(2 * count * ordering.cost)
                change = ordering.log_factor(move.points) - ordering.log_factor(particles.points)
                move = move._replace(log_odds=move.log_odds + change)
            particles, is_accepted = metropolis(problem, particles, move, random, beta)
            lengths[kind] = min(lengths[kind] * np.exp(2 * (is_accepted.mean() - _ACCEPTANCE)), 1)
    log_value = float(log_sum_exp(log_values) - np.log(2))
    is_finished = beta >= 1 and log_value > IMPOSSIBLE
    work = (problem.budget.spent - start) / count
    return Annealed(log_value if is_finished else np.nan, particles, work)


def _resampled_apart(log_weights: Array, random: Random) -> Array:
    """Return the indices of each island's survivors. One that has died out takes the other's."""
    size, is_alive = log_weights.shape[1], log_weights.max(1) > -np.inf
    sources = np.where(is_alive, [0, 1], [1, 0])
    return np.concatenate(
        [
            size * island + resample(normalised(log_weights[island]), size, random)
            for island in sources
        ]
    )


def _move(problem: Problem, points: Array, kind: int, length: float, random: Random) -> Move:
    """Propose a move of one of three kinds, with step sizes that scatter about `length`.

    Kind 0 is a differential-evolution step of all axes, kind 1 is such a step of a few, and kind 2
    redraws a few from the prior. A tenth of the steps have the full length, to hop between modes.
    """
    count = len(points)
    lengths = np.minimum(length * np.exp(random.standard_normal((count, 1))), 1)
    lengths[random.random(count) < 0.1] = 1
    if kind > 0:
        lengths = lengths * random_blocks(problem, count, random)
    if kind == 2:
        return Move.by_redrawing(points, lengths, random)
    first, second = np.split(points, 2)
    steps = np.concatenate([differences(second, random), differences(first, random)])
    return Move.by_steps(points, lengths * steps)


def _next_step(log_likelihood: Array, most: float) -> float:
    """Return the largest rise in inverse temperature that keeps enough particles effective."""
    logs = log_likelihood[log_likelihood > -np.inf]

    def is_gentle(step: float) -> bool:
        weights = normalised(step * logs)
        return bool(1 / (weights @ weights) >= settings.SURVIVING_SHARE * len(logs))

    if is_gentle(most):
        return most
    low, high = -690.0, np.log(most)
    for _ in range(14):
        middle = (low + high) / 2
        low, high = (middle, high) if is_gentle(np.exp(middle)) else (low, middle)
    return float(np.exp(low))
