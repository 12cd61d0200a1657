"""The components of a mixture or of events, and the probability that a value came from each."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import special

from occamflow.arrays import Array, Values, slices, take
from occamflow.evidence.likelihood.base import count_points
from occamflow.model.distribution import Distribution, log_density
from occamflow.model.expression import Expression
from occamflow.model.families.mixture import Mixture
from occamflow.model.families.truncated import Truncated
from occamflow.model.observation import Observation
from occamflow.model.program import Data, Program

_MOST_DENSITIES, _DENSITIES_AT_ONCE = 2**24, 2**18
_FEWEST_DRAWS = 100


class Component(NamedTuple):
    """One component of a mixture, with the formula for its weight."""

    weight: Expression
    observation: Observation  # as if every row came from it


def components_of(observation: Observation) -> list[Component]:
    """Return the statement's components, or an empty list if it is no mixture.

    Truncation is ignored, since it changes no row's membership.
    """
    distribution = observation.uncensored.distribution
    while isinstance(distribution.family, Truncated):
        distribution = Distribution(distribution.family.base, distribution.arguments[:-2])
    if not isinstance(distribution.family, Mixture):
        return []
    return [
        Component(weight, replace(observation, distribution=Distribution(family, tuple(arguments))))
        for weight, family, arguments in distribution.family.split(distribution.arguments)
    ]


def shares(
    components: list[Component], data: Data, draws: Values, y: Array, sides: Array | None = None
) -> Array:
    """Return the probability that each component gave each of `y`, as (components, draws, values).

    `sides` marks the values that are only limits, as `Observation.limit_sides` does.
    """
    logs = []
    for weight, observation in components:
        family = observation.distribution.family
        amount, *arguments = Program([weight, *observation.distribution.arguments], data)(draws)
        log = log_density(family, y, arguments)
        if sides is not None and sides.any():
            at_most, at_least = family.log_tails(y - family.is_discrete * (sides > 0), arguments)
            log = np.where(sides < 0, at_most, np.where(sides > 0, at_least, log))
        logs.append(np.log(amount) + log)
    return np.nan_to_num(special.softmax(np.broadcast_arrays(*logs), axis=0))


def membership(observation: Observation, draws: Values) -> Array:
    """Return the posterior probability that each row came from each, as (rows, components)."""
    components, data = components_of(observation), observation.data
    size = max(data.rows * len(components), 1)
    count = min(count_points(draws), max(_MOST_DENSITIES // size, _FEWEST_DRAWS))
    y, sides = observation.y[None], observation.limit_sides
    total = np.zeros((len(components), data.rows))
    for block in slices(count, _DENSITIES_AT_ONCE // size):
        by_draw = shares(components, data, take(draws, block), y, sides)
        total += by_draw.mean(1) * (block.stop - block.start)
    return total.T / count
