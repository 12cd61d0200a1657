"""What the checks need of a fit, and what follows from it without fitting again."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import xarray as xr

from occamflow.arrays import Array, Random, Values
from occamflow.evidence.likelihood.base import Draws, in_blocks
from occamflow.evidence.likelihood.gaussian import Gaussian
from occamflow.model.model import BASIS_PRECISION, Model

_NUMBERS_PER_BLOCK = 2**22


@dataclass(frozen=True)
class Posterior:
    model: Model
    log_evidence: float
    error: float
    is_reliable: bool
    evaluations: int  # of the likelihood, that the evidence took
    values: dict[str, Array]  # equally weighted draws in random order, each (draws, 1)

    @classmethod
    def stored(cls, model: Model, root: xr.Dataset, draws: xr.Dataset) -> "Posterior":
        """From the root and the group `posterior` of a fit."""
        values = {name: draws[name].values.T for name in model.parameters}
        if BASIS_PRECISION in model.prior.laws:
            values[BASIS_PRECISION] = root["basis_precision"].values[:, None]
        numbers = ("log_evidence", "log_evidence_error", "is_reliable", "evaluations")
        log_evidence, error, is_reliable, evaluations = (root[name].item() for name in numbers)
        return cls(model, log_evidence, error, is_reliable, evaluations, values)


def given_parameters(model: Model) -> Gaussian:
    """A normal likelihood in which only the basis coefficients are integrated."""
    return Gaussian(model, (), integrate_noise=False)


def with_coefficients(model: Model, values: Values, count: int, random: Random) -> Draws:
    """The first draws of the parameters, each with a draw of any basis coefficients."""
    some = {name: value[:count] for name, value in values.items()} | {"": np.zeros((count, 1))}
    if model.block is None:
        return Draws(some, None, np.zeros(count))
    return given_parameters(model).complete(some, random)


def basis_squares(likelihood: Gaussian, values: Values, random: Random) -> Array:
    """For each draw, the sum of squares of a draw of some coefficients, in units of their prior.

    They are all of them under `range=`, and otherwise the mean level alone.
    """

    def parts() -> Iterator[Array]:
        for count, some in in_blocks(values, _NUMBERS_PER_BLOCK // likelihood.design.size**2):
            projection = likelihood.project(likelihood.design.reduce(some))
            noise, signal = likelihood.scales(projection, some)
            centre, spread = projection.basis_posterior(np.ones((1, count)), noise, signal)
            shocks = spread * random.standard_normal(centre.shape)
            if likelihood.block.range:
                yield (((centre + shocks) / noise) ** 2 / signal).sum(0)
            else:
                yield shocks[0] ** 2 / projection.level_variance

    return np.concatenate(list(parts()))[:, None]
