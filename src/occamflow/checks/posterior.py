"""Holds what the checks need of a fit, and draws the coefficients that it integrated out."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import xarray as xr

from occamflow.arrays import Array, Random, Values
from occamflow.datasets.fits import stored_values
from occamflow.evidence.likelihood.base import in_blocks
from occamflow.evidence.likelihood.design import Design
from occamflow.evidence.likelihood.gaussian import Gaussian
from occamflow.evidence.likelihood.normal_statement import NormalStatement
from occamflow.model.model import Model
from occamflow.model.observation import Observation

_NUMBERS_PER_BLOCK = 2**22


@dataclass(frozen=True)
class Posterior:
    """A model with its evidence and its posterior draws."""

    model: Model
    log_evidence: float
    error: float
    is_reliable: bool
    evaluations: int  # of the likelihood, that the evidence took
    values: dict[str, Array]  # equally weighted draws in random order, each (draws, elements)

    @classmethod
    def stored(cls, model: Model, root: xr.Dataset, draws: xr.Dataset) -> "Posterior":
        """Read one from the root and the `posterior` group of a fit."""
        values = stored_values(model, root, draws)
        numbers = ("log_evidence", "log_evidence_error", "is_reliable", "evaluations")
        log_evidence, error, is_reliable, evaluations = (root[name].item() for name in numbers)
        return cls(model, log_evidence, error, is_reliable, evaluations, values)


def with_coefficients(model: Model, values: Values, count: int, random: Random) -> Values:
    """Return the first `count` draws, each completed with a draw of any basis coefficients."""
    first = {name: value[:count] for name, value in values.items()} | {"": np.zeros((count, 1))}
    if not model.with_blocks:
        return first
    return Gaussian(model, (), integrate_noise=False).complete(first, random).values


def basis_squares(observation: Observation, values: Values, random: Random) -> Array:
    """Draw coefficients for each draw, and return their sum of squares in units of their prior sd.

    Under `range=` the sum is over all the coefficients, and otherwise it is of the mean level
    alone. The result has the shape (draws, 1).
    """

    likelihood = NormalStatement(Design(observation, ()))

    def parts() -> Iterator[Array]:
        for count, block in in_blocks(values, _NUMBERS_PER_BLOCK // likelihood.design.size**2):
            projection = likelihood.projected(block)
            noise, signal = likelihood.scales(projection, block)
            centre, spread = projection.basis_posterior(np.ones((1, count)), noise, signal)
            shocks = spread * random.standard_normal(centre.shape)
            if likelihood.block.range:
                yield (((centre + shocks) / noise) ** 2 / signal).sum(0)
            else:
                yield shocks[0] ** 2 / projection.level_variance

    return np.concatenate(list(parts()))[:, None]
