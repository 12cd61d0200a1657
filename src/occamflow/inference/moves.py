"""Metropolis-Hastings moves of many particles at once."""

from typing import NamedTuple

import numpy as np

from occamflow.arrays import Array, Random
from occamflow.inference.mixture import Mixture
from occamflow.inference.ordering import Ordering
from occamflow.inference.problem import Problem, log_standard_normal


class Particles(NamedTuple):
    """Points of shape (particles, dimensions), with ln L at each."""

    points: Array
    log_likelihood: Array

    @property
    def heights(self) -> Array:
        """The log posterior at each point, up to a constant."""
        return self.log_likelihood + log_standard_normal(self.points)

    def select(self, index: Array) -> "Particles":
        return Particles(self.points[index], self.log_likelihood[index])

    def joined(self, *others: "Particles") -> "Particles":
        return Particles(*map(np.concatenate, zip(self, *others, strict=True)))

    def folded(self, ordering: Ordering, random: Random) -> "Particles":
        """Return the particles with their exchangeable terms permuted into this ordering."""
        return self._replace(points=ordering.fold(self.points, random))


class Move(NamedTuple):
    """A proposed new point for each particle."""

    points: Array
    log_odds: Array  # the log acceptance ratio, apart from the likelihood's factor

    @classmethod
    def by_steps(cls, points: Array, steps: Array) -> "Move":
        """Propose a random-walk move. Each step must be as likely as its opposite."""
        moved = points + steps
        return cls(moved, log_standard_normal(moved) - log_standard_normal(points))

    @classmethod
    def by_redrawing(cls, points: Array, fresh: Array, random: Random) -> "Move":
        """Propose a preconditioned Crank-Nicolson move, which leaves the prior unchanged.

        `fresh` is 0 for a coordinate that stays, and 1 for one that is drawn anew from the prior.
        """
        moved = np.sqrt(1 - fresh**2) * points + fresh * random.standard_normal(points.shape)
        return cls(moved, np.zeros(len(points)))


def metropolis(
    problem: Problem, particles: Particles, move: Move, random: Random, beta: float = 1.0
) -> tuple[Particles, Array]:
    """Accept or reject a move, and return the new particles and which of them accepted.

    `beta` is the inverse temperature, which is a power on the likelihood.
    """
    logs = problem.log_likelihood(move.points, random)
    log_odds = move.log_odds + beta * (logs - particles.log_likelihood)
    is_accepted = log_odds > -random.standard_exponential(len(logs))
    points = np.where(is_accepted[:, None], move.points, particles.points)
    return Particles(points, np.where(is_accepted, logs, particles.log_likelihood)), is_accepted


def differences(points: Array, random: Random) -> Array:
    """Return a differential-evolution step for each point: the difference of two random points."""
    first, second = random.integers(len(points), size=(2, len(points)))
    return points[first] - points[second]


def random_blocks(problem: Problem, count: int, random: Random) -> Array:
    """Return `count` random masks, each of one axis or of the axes of one exchangeable term."""
    single = np.eye(problem.dimensions)
    blocks = np.vstack([single, *(single[group].sum(1) for group in problem.symmetries)])
    return blocks[random.integers(len(blocks), size=count)]


def chains(
    problem: Problem, particles: Particles, shapes: Mixture, steps: int, random: Random
) -> list[Particles]:
    """Run a short Markov chain from each particle, and return the particles after every step.

    The chains only guide and check a proposal, so they need not keep detailed balance exactly: the
    random walk of each has the covariance of the component of `shapes` that it starts in.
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
