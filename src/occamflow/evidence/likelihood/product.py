"""The likelihood of several statements, as the product of their likelihoods."""

from collections.abc import Sequence

import numpy as np

from occamflow.arrays import Array, Random, Values
from occamflow.evidence.likelihood.base import Completion, Draws, Likelihood
from occamflow.inference.expansion import Expansion
from occamflow.model.model import Model
from occamflow.model.observation import Observation


def product(model: Model, factors: Sequence[Likelihood]) -> Likelihood:
    """Return the product of the factors, or the factor itself if there is only one."""
    return Product(model, factors) if factors[1:] else factors[0]


class Product(Likelihood):
    """A product of likelihoods, none of which depends on a parameter that another integrates."""

    def __init__(self, model: Model, factors: Sequence[Likelihood]) -> None:
        self.model, self.factors = model, factors
        self.integrated = tuple(name for factor in factors for name in factor.integrated)
        self.is_noisy = any(factor.is_noisy for factor in factors)
        self.is_of_the_data = any(factor.is_of_the_data for factor in factors)
        self.is_plain = all(factor.is_plain for factor in factors)
        self.has_derivatives = all(factor.has_derivatives for factor in factors)
        self.row_parameters = {name for factor in factors for name in factor.row_parameters}
        self.cost = sum(factor.cost for factor in factors)
        self.completion_cost = sum(factor.completion_cost for factor in factors)

    @property
    def linearised(self) -> Sequence[Observation]:
        return [observation for factor in self.factors for observation in factor.linearised]

    @property
    def probed_count(self) -> int:
        return sum(factor.probed_count for factor in self.factors)

    def __call__(self, values: Values, random: Random | None = None) -> Array:
        return np.sum([factor(values, random) for factor in self.factors], axis=0)

    def prepare(self, values: Values) -> Completion:
        parts = [factor.prepare(values) for factor in self.factors]
        return lambda index, all_values: np.sum(
            [complete(index, all_values) for complete in parts], axis=0
        )

    def probe(self, values: Values) -> tuple[Array, list[Array]]:
        logs, arguments = zip(*(factor.probe(values) for factor in self.factors), strict=True)
        return np.sum(logs, axis=0), [argument for of_factor in arguments for argument in of_factor]

    def fisher_steps(self, arguments: Sequence[Array], steps: Sequence[Array]) -> list[Array]:
        scaled, start = list[Array](), 0
        for factor in self.factors:
            stop = start + factor.probed_count
            scaled += factor.fisher_steps(arguments[start:stop], steps[start:stop])
            start = stop
        return scaled

    def expansion(self, values: Values, names: Sequence[str]) -> Expansion:
        parts = zip(*(factor.expansion(values, names) for factor in self.factors), strict=True)
        return Expansion(*(np.sum(terms, axis=0) for terms in parts))

    def complete(self, values: Values, random: Random) -> Draws:
        return Draws.product([factor.complete(values, random) for factor in self.factors])
