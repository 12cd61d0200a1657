"""Metropolis moves of many particles at once."""

from typing import NamedTuple

import numpy as np

from occamflow.arrays import Array, Random
from occamflow.inference.mixture import Mixture
from occamflow.inference.ordering import Ordering
from occamflow.inference.problem import Problem, log_standard_normal


class Particles(NamedTuple):
    points: Array
    log_likelihood: Array

    @property
    def heights(self) -> Array:
        return self.log_likelihood + log_standard_normal(self.points)

    def select(self, index: Array) -> "Particles":
        return Particles(self.points[index], self.log_likelihood[index])

    def joined(self, *others: "Particles") -> "Particles":
        return Particles(*map(np.concatenate, zip(self, *others, strict=True)))

    def folded(self, ordering: Ordering, random: Random) -> "Particles":
        return self._replace(points=ordering.fold(self.points, random))


class Move(NamedTuple):
    """Where each particle is asked to go."""

    points: Array
    log_odds: Array  # of accepting, apart from the likelihood

    @classmethod
    def by_steps(cls, points: Array, steps: Array) -> "Move":
        """For steps that are as likely as their opposites."""
        moved = points + steps
        return cls(moved, log_standard_normal(moved) - log_standard_normal(points))

    @classmethod
    def by_redrawing(cls, points: Array, fresh: Array, random: Random) -> "Move":
        """Each coordinate is drawn from the prior anew, to the extent `fresh` between 0 and 1."""
        moved = np.sqrt(1 - fresh**2) * points + fresh * random.standard_normal(points.shape)
        return cls(moved, np.zeros(len(points)))


def metropolis(
    problem: Problem, particles: Particles, move: Move, random: Random, heat: float = 1.0
) -> tuple[Particles, Array]:
    """The particles after a move, and which accepted it. `heat` is a power on the likelihood."""
    logs = problem.log_likelihood(move.points, random)
    log_odds = move.log_odds + heat * (logs - particles.log_likelihood)
    is_accepted = log_odds > -random.standard_exponential(len(logs))
    points = np.where(is_accepted[:, None], move.points, particles.points)
    return Particles(points, np.where(is_accepted, logs, particles.log_likelihood)), is_accepted


def differences(points: Array, random: Random) -> Array:
    """For each point, the difference of two others. At full length it hops between modes."""
    first, second = random.integers(len(points), size=(2, len(points)))
    return points[first] - points[second]


def random_blocks(problem: Problem, count: int, random: Random) -> Array:
    """Masks that each select one axis, or the axes of one symmetric term."""
    single = np.eye(problem.dimensions)
    blocks = np.vstack([single, *(single[group].sum(1) for group in problem.symmetries)])
    return blocks[random.integers(len(blocks), size=count)]


def chains(
    problem: Problem, particles: Particles, shapes: Mixture, steps: int, random: Random
) -> list[Particles]:
    """The particles after each step of short chains, which carry them into any mass nearby.

    The chains only guide and check a proposal, so they need not balance exactly: each keeps the
    shape of the component that it starts in.
    """
    count, dimensions = particles.points.shape
    roots = shapes.roots[shapes.nearest(particles.points)]
    history = []
    for step in range(steps):
        points = particles.points
        if step % 3 == 1:
            fresh = np.minimum(np.exp(random.uniform(-3, 3, (count, 1))), 1)
            move = Move.by_redrawing(points, fresh * random_blocks(problem, count, random), random)
        elif step % 6 == 2:
            lengths = np.minimum(np.exp(random.uniform(-2.5, 1, (count, 1))), 1)
            move = Move.by_steps(points, lengths * differences(points, random))
        else:
            lengths = 2.4 / np.sqrt(dimensions) * np.exp(random.uniform(-1.2, 0.4, (count, 1)))
            shocks = random.standard_normal(points.shape)
            move = Move.by_steps(points, lengths * np.matvec(roots, shocks))
        particles, _ = metropolis(problem, particles, move, random)
        history.append(particles)
    return history
