"""Markov chain moves, which carry points into mass that the proposal has missed."""

from typing import NamedTuple

import numpy as np

from occamflow.arrays import Array, Random
from occamflow.evidence.labels import Labels
from occamflow.evidence.sampling.mixture import Mixture
from occamflow.evidence.target import Target, log_standard_normal


class Particles(NamedTuple):
    scores: Array
    log_likelihood: Array

    def select(self, index: Array) -> "Particles":
        return Particles(self.scores[index], self.log_likelihood[index])

    def joined(self, *others: "Particles") -> "Particles":
        return Particles(*map(np.concatenate, zip(self, *others, strict=True)))

    def folded(self, labels: Labels) -> "Particles":
        return self._replace(scores=labels.fold(self.scores))


def wander(
    target: Target,
    particles: Particles,
    shapes: Mixture,
    labels: Labels,
    steps: int,
    random: Random,
    heat: float | None = None,
) -> list[Particles]:
    """The particles after each Metropolis step. `heat` is a power on the smooth likelihood.

    The moves only guide and check the proposal, so they need not balance exactly: each particle
    keeps the shape of the component that it starts in.
    """
    scores, logs = particles
    roots = shapes.roots[shapes.nearest(scores)]
    blocks = _blocks(labels, scores.shape[1])
    history = []
    for step in range(steps):
        if step % 3 == 1:
            proposed = _redrawn(scores, blocks, random)
            log_odds = np.zeros(len(scores))  # this move keeps the prior by itself
        else:
            proposed = (
                _differential(scores, random) if step % 6 == 2 else _local(scores, roots, random)
            )
            log_odds = log_standard_normal(proposed) - log_standard_normal(scores)
        proposed_logs = target.log_likelihood(proposed, None if heat else random)
        log_odds += (heat or 1.0) * (proposed_logs - logs)
        is_accepted = log_odds > -random.standard_exponential(len(scores))
        scores = np.where(is_accepted[:, None], proposed, scores)
        logs = np.where(is_accepted, proposed_logs, logs)
        history.append(Particles(scores, logs))
    return history


def _local(scores: Array, roots: Array, random: Random) -> Array:
    count, dimensions = scores.shape
    lengths = 2.4 / np.sqrt(dimensions) * np.exp(random.uniform(-1.2, 0.4, (count, 1)))
    return scores + lengths * np.einsum("pij,pj->pi", roots, random.standard_normal(scores.shape))


def _differential(scores: Array, random: Random) -> Array:
    """A step along the difference of two others. At full length it hops between modes."""
    count = len(scores)
    first, second = random.integers(count, size=(2, count))
    lengths = np.minimum(np.exp(random.uniform(-2.5, 1, (count, 1))), 1)
    return scores + lengths * (scores[first] - scores[second])


def _redrawn(scores: Array, blocks: Array, random: Random) -> Array:
    """One parameter, or one exchangeable term, drawn afresh from the prior in part or whole."""
    count = len(scores)
    fresh = np.minimum(np.exp(random.uniform(-3, 3, (count, 1))), 1)
    fresh = fresh * blocks[random.integers(len(blocks), size=count)]
    return np.sqrt(1 - fresh**2) * scores + fresh * random.standard_normal(scores.shape)


def _blocks(labels: Labels, dimensions: int) -> Array:
    single = np.eye(dimensions)
    return np.vstack([single, *(single[group].sum(1) for group in labels.groups)])
