"""A search that shares nothing with climbing: particles cooled from the prior."""

import numpy as np

from occamflow.arrays import Array, Random, normalised, resample
from occamflow.evidence.labels import Labels
from occamflow.evidence.sampling.mixture import Mixture
from occamflow.evidence.sampling.moves import Particles, wander
from occamflow.evidence.target import Target

_MOST_STAGES = 150
_SURVIVING_SHARE = 0.5
_COMPONENTS = 12


def cool(target: Target, labels: Labels, count: int, random: Random) -> tuple[Particles, Mixture]:
    """Rough posterior draws by sequential Monte Carlo, and a mixture that describes them."""
    scores = labels.fold(random.standard_normal((count, target.dimensions)))
    particles = Particles(scores, target.log_likelihood(scores))
    shapes = Mixture.prior(target.dimensions)
    components = int(np.clip(count // (12 * target.dimensions), 1, _COMPONENTS))
    heat = 0.0
    for _ in range(_MOST_STAGES):
        if heat >= 1 or not (particles.log_likelihood > -np.inf).any():
            break
        step = _next_step(particles.log_likelihood, 1 - heat)
        heat = min(heat + step, 1.0)
        weights = normalised(step * particles.log_likelihood)
        if len(shapes) < components:
            shapes = shapes.grown(
                particles.scores, weights, min(3, components - len(shapes)), random
            )
        shapes = shapes.refitted(particles.scores, weights, rounds=2)
        particles = particles.select(resample(weights, count, random))
        steps = 6 * (1 + target.dimensions // 8)
        particles = wander(target, particles, shapes, labels, steps, random, heat)[-1].folded(
            labels
        )
    # Cooling used the smooth approximation of a noisy likelihood.
    return Particles(particles.scores, target.log_likelihood(particles.scores, random)), shapes


def _next_step(log_likelihood: Array, most: float) -> float:
    """The longest step in heat that leaves a set share of the particles effective."""
    logs = log_likelihood[log_likelihood > -np.inf]

    def is_gentle(step: float) -> bool:
        weights = normalised(step * logs)
        return bool(1 / (weights @ weights) >= _SURVIVING_SHARE * len(logs))

    if is_gentle(most):
        return most
    low, high = -690.0, np.log(most)
    for _ in range(14):
        middle = (low + high) / 2
        low, high = (middle, high) if is_gentle(np.exp(middle)) else (low, middle)
    return float(np.exp(low))
