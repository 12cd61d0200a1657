"""Tracing a mode's ridges to their ends, which draws and chains would reach only bit by bit."""

from dataclasses import replace

import numpy as np

from occamflow.arrays import Array, Random, log_sum_exp
from occamflow.inference import settings
from occamflow.inference.climb import Maxima, climb
from occamflow.inference.mixture import Mixture
from occamflow.inference.modes import Modes
from occamflow.inference.problem import Problem


def along_ridges(problem: Problem, modes: Modes, random: Random) -> Mixture:
    """Return Gaussians along the profile likelihoods of the heaviest modes.

    One axis at a time is stepped both ways and held, while the others are optimised. The weights
    are the Gaussians' rough masses, as shares of that of all the modes.
    """
    heaviest = modes.centres[: settings.TRACED_MODES][modes.shares[: settings.TRACED_MODES] > 0.05]
    tops = climb(problem, np.concatenate([modes.centres[:1], heaviest[1:]]), random, rounds=1)
    # The axes to hold are those that are far freer with the others free than with them fixed.
    freedom = np.einsum("pii->pi", _covariances(tops)) * np.einsum("pii->pi", tops.precisions)
    chosen = np.argsort(-freedom, axis=1)[:, : settings.TRACED_AXES]
    here = tops.select(np.arange(len(chosen)).repeat(2 * chosen.shape[1]))
    axis, direction = chosen.repeat(2), np.resize([1.0, -1.0], 2 * chosen.size)

    log_total, steps = log_sum_exp(modes.log_masses), []
    for _ in range(settings.TRACED_STEPS):
        columns = _covariances(here)[np.arange(len(axis)), axis]
        variances = columns[np.arange(len(axis)), axis]
        lengths = np.minimum(1.5 * np.sqrt(variances), settings.LONGEST_TRACED_STEP)
        starts = here.points + columns * (direction * lengths / variances)[:, None]
        held = np.eye(problem.dimensions, dtype=bool)[axis]
        here = climb(problem, starts, random, rounds=settings.HELD_ROUNDS, held=held, tolerance=0.2)

        # Each Gaussian has the posterior's shape across the ridge, and spans one step along it.
        values, vectors = np.linalg.eigh(
            here.precisions + held[..., None] * held[:, None] * (1.5 / lengths[:, None, None]) ** 2
        )
        shapes = Mixture(
            np.ones(len(axis)), here.points, vectors / np.sqrt(np.maximum(values, 1))[:, None]
        )
        shares = np.exp(np.minimum(here.heights + shapes.log_volumes - log_total, 0)) / 2
        goes_on = shares > np.exp(-settings.MATTERS)
        steps.append(replace(shapes, weights=shares).select(goes_on))
        here, axis, direction = here.select(goes_on), axis[goes_on], direction[goes_on]
        if not len(axis):
            break
    weights = np.concatenate([step.weights for step in steps])
    centres = np.concatenate([step.centres for step in steps])
    roots = np.concatenate([step.roots for step in steps])
    return Mixture(weights / chosen.shape[1], centres, roots)


def _covariances(maxima: Maxima) -> Array:
    """Invert the precisions, with no direction wider than the prior."""
    values, vectors = np.linalg.eigh(maxima.precisions)
    return vectors / np.maximum(values, 1)[:, None] @ vectors.mT
