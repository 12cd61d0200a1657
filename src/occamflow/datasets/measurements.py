"""Draws new measurements at the rows of the data.

Counts and mixtures are drawn directly, since inverting their distribution takes a search.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np

from occamflow.arrays import Array, Random, Values, slices, take
from occamflow.evidence.likelihood.base import count_points
from occamflow.evidence.posterior import prediction
from occamflow.model.families import Family
from occamflow.model.families.mixture import Mixture
from occamflow.model.observation import Observation
from occamflow.model.program import Program

_NUMBERS_AT_ONCE = 2**17

# Each takes a generator, and then the family's arguments.
_COUNT_SAMPLERS: dict[str, Callable[..., Array]] = {
    "poisson": lambda random, mean: random.poisson(mean),
    "binomial": lambda random, n, p: random.binomial(n.astype(int), p),
    "negative_binomial": lambda random, mean, k: random.poisson(random.gamma(k, mean / k)),
    "beta_binomial": lambda random, n, a, b: random.binomial(n.astype(int), random.beta(a, b)),
}


def measurements_at_rows(
    observation: Observation, draws: Values, rows: Array, random: Random
) -> Array:
    """Draw a new measurement at some rows of the data for each draw, on the modelled scale.

    The noise must be independent from row to row.
    """
    distribution, data = observation.uncensored.distribution, observation.data
    family = distribution.family
    # A user's function may need all the rows.
    given = np.arange(data.rows) if data.couples_rows(*observation.formulas) else rows
    if observation.block or not (isinstance(family, Mixture) or family.name in _COUNT_SAMPLERS):
        curves = prediction.curves_at_rows(observation, draws, given)
        values = prediction.with_noise(observation, draws, curves, data.at_rows(given), random)
        return values[:, np.searchsorted(given, rows)]
    program = Program(distribution.arguments, data.at_rows(given))
    values = np.empty((count_points(draws), len(given)))
    for block in slices(len(values), _NUMBERS_AT_ONCE // max(len(given), 1)):
        shape = values[block].shape
        arguments = [np.broadcast_to(part, shape).ravel() for part in program(take(draws, block))]
        values[block] = _sample(family, arguments, random).reshape(shape)
    return values[:, np.searchsorted(given, rows)]


def _sample(family: Family, arguments: Sequence[Array], random: Random) -> Array:
    """Draw one value for each element of the arguments, which are flat and equally long."""
    count = len(arguments[0])
    if isinstance(family, Mixture):
        components = list(family.split(arguments))
        bounds = np.cumsum([weight for weight, _, _ in components], axis=0)
        chosen = (random.random(count) * bounds[-1] >= bounds[:-1]).sum(0)
        values = np.empty(count)
        for place, (_, component, its_arguments) in enumerate(components):
            if (is_chosen := chosen == place).any():
                kept = [argument[is_chosen] for argument in its_arguments]
                values[is_chosen] = _sample(component, kept, random)
        return values
    if sampler := _COUNT_SAMPLERS.get(family.name):
        with suppress(ValueError):  # NumPy refuses means too large for its integers
            return sampler(random, *arguments)
    return family.from_score(random.standard_normal(count), arguments)
