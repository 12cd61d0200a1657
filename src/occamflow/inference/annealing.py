"""Sequential Monte Carlo from the prior, which needs neither modes nor a proposal.

It is slow, and can pass a narrow peak by. But it follows thin, curved posteriors and those with
countless modes, which no mixture can cover.
"""

from typing import NamedTuple

import numpy as np

from occamflow.arrays import IMPOSSIBLE, Array, Random, log_sum_exp, normalised, resample
from occamflow.inference import settings
from occamflow.inference.moves import Move, Particles, differences, metropolis, random_blocks
from occamflow.inference.ordering import Ordering
from occamflow.inference.problem import Problem

_ACCEPTANCE = 0.25  # which the lengths of the moves are tuned to


class Annealed(NamedTuple):
    log_value: float  # an estimate of ln Z; NaN if the run could not be finished
    particles: Particles  # equally weighted
    work: float  # for each particle


def moves_per_stage(problem: Problem) -> int:
    """A random walk needs steps in proportion to the dimensions to forget where it began."""
    return 6 + 2 * problem.dimensions


def anneal(problem: Problem, ordering: Ordering, count: int, random: Random) -> Annealed:
    """Raise the power on the likelihood from 0 to 1, moving `count` particles along with it."""
    start = problem.budget.spent
    points = ordering.fold(random.standard_normal((count, problem.dimensions)), random)
    particles = Particles(points, problem.log_likelihood(points, random))
    heat, log_value = 0.0, 0.0
    lengths = np.full(3, 0.5)  # of each kind of move
    for _ in range(settings.MOST_STAGES):
        if heat >= 1 or not problem.budget.left or particles.log_likelihood.max() == -np.inf:
            break
        step = _next_step(particles.log_likelihood, 1 - heat)
        heat = min(heat + step, 1.0)
        log_value += float(log_sum_exp(step * particles.log_likelihood)) - np.log(count)
        particles = particles.select(
            resample(normalised(step * particles.log_likelihood), count, random)
        )
        for number in range(moves_per_stage(problem)):
            kind = number % len(lengths)
            move = _move(problem, particles.points, kind, lengths[kind], random)
            if ordering.groups:
                problem.budget.spend(2 * count * ordering.cost)
                change = ordering.log_factor(move.points) - ordering.log_factor(particles.points)
                move = move._replace(log_odds=move.log_odds + change)
            particles, is_accepted = metropolis(problem, particles, move, random, heat)
            lengths[kind] = min(lengths[kind] * np.exp(2 * (is_accepted.mean() - _ACCEPTANCE)), 1)
    is_finished = heat >= 1 and log_value > IMPOSSIBLE
    work = (problem.budget.spent - start) / count
    return Annealed(log_value if is_finished else np.nan, particles, work)


def _move(problem: Problem, points: Array, kind: int, length: float, random: Random) -> Move:
    """A step of all axes, a step of a few, or a few drawn afresh. Some have the full length."""
    count = len(points)
    lengths = np.minimum(length * np.exp(random.standard_normal((count, 1))), 1)
    lengths[random.random(count) < 0.1] = 1
    if kind > 0:
        lengths = lengths * random_blocks(problem, count, random)
    if kind == 2:
        return Move.by_redrawing(points, lengths, random)
    return Move.by_steps(points, lengths * differences(points, random))


def _next_step(log_likelihood: Array, most: float) -> float:
    """The longest step in heat that leaves a set share of the particles effective."""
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
