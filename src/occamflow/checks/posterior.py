"""What the checks need of a fit, and what follows from it without fitting again."""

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
    model: Model
    log_evidence: float
    error: float
    is_reliable: bool
    evaluations: int  # of the likelihood, that the evidence took
    values: dict[str, Array]  # equally weighted draws in random order, each (draws, elements)

    @classmethod
    def stored(cls, model: Model, root: xr.Dataset, draws: xr.Dataset) -> "Posterior":
        """From the root and the group `posterior` of a fit."""
        values = stored_values(model, root, draws)
        numbers = ("log_evidence", "log_evidence_error", "is_reliable", "evaluations")
        log_evidence, error, is_reliable, evaluations = (root[name].item() for name in numbers)
        return cls(model, log_evidence, error, is_reliable, evaluations, values)


def with_coefficients(model: Model, values: Values, count: int, random: Random) -> Values:
    """The first draws of the parameters, each with a draw of any basis coefficients."""
    some = {name: value[:count] for name, value in values.items()} | {"": np.zeros((count, 1))}
    if not model.with_blocks:
        return some
    return Gaussian(model, (), integrate_noise=False).complete(some, random).values


def basis_squares(observation: Observation, values: Values, random: Random) -> Array:
    """For each draw, the sum of squares of a draw of some coefficients, in units of their prior.

    They are all of them under `range=`, and otherwise the mean level alone.
    """

    likelihood = NormalStatement(Design(observation, ()))

    def parts() -> Iterator[Array]:
        for count, some in in_blocks(values, _NUMBERS_PER_BLOCK // likelihood.design.size**2):
            projection = likelihood.projected(some)
            noise, signal = likelihood.scales(projection, some)
            centre, spread = projection.basis_posterior(np.ones((1, count)), noise, signal)
            shocks = spread * random.standard_normal(centre.shape)
            if likelihood.block.range:
                yield (((centre + shocks) / noise) ** 2 / signal).sum(0)
            else:
                yield shocks[0] ** 2 / projection.level_variance

    return np.concatenate(list(parts()))[:, None]
