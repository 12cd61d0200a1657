"""The likelihood of several statements, as the product of theirs."""

from collections.abc import Sequence

import numpy as np

from occamflow.arrays import Array, Random, Values
from occamflow.evidence.likelihood.base import Completion, Draws, Likelihood
from occamflow.inference.expansion import Expansion
from occamflow.model.model import Model
from occamflow.model.observation import Observation


def product(model: Model, factors: Sequence[Likelihood]) -> Likelihood:
    return Product(model, factors) if factors[1:] else factors[0]


class Product(Likelihood):
    """No factor may depend on a parameter that another has integrated."""

    def __init__(self, model: Model, factors: Sequence[Likelihood]) -> None:
        self.model, self.factors = model, factors
        self.integrated = tuple(name for own in factors for name in own.integrated)
        self.is_noisy = any(own.is_noisy for own in factors)
        self.is_of_the_data = any(own.is_of_the_data for own in factors)
        self.is_plain = all(own.is_plain for own in factors)
        self.has_derivatives = all(own.has_derivatives for own in factors)
        self.row_parameters = {name for own in factors for name in own.row_parameters}
        self.cost = sum(own.cost for own in factors)
        self.completion_cost = sum(own.completion_cost for own in factors)

    @property
    def linearised(self) -> Sequence[Observation]:
        return [observation for own in self.factors for observation in own.linearised]

    @property
    def probed_count(self) -> int:
        return sum(own.probed_count for own in self.factors)

    def __call__(self, values: Values, random: Random | None = None) -> Array:
        return np.sum([own(values, random) for own in self.factors], axis=0)

    def prepare(self, values: Values) -> Completion:
        parts = [own.prepare(values) for own in self.factors]
        return lambda index, all_values: np.sum([own(index, all_values) for own in parts], axis=0)

    def probe(self, values: Values) -> tuple[Array, list[Array]]:
        logs, arguments = zip(*(own.probe(values) for own in self.factors), strict=True)
        return np.sum(logs, axis=0), [argument for own in arguments for argument in own]

    def fisher_steps(self, arguments: Sequence[Array], steps: Sequence[Array]) -> list[Array]:
        found, start = list[Array](), 0
        for factor in self.factors:
            own = slice(start, start := start + factor.probed_count)
            found += factor.fisher_steps(arguments[own], steps[own])
        return found

    def expansion(self, values: Values, names: Sequence[str]) -> Expansion:
        parts = zip(*(own.expansion(values, names) for own in self.factors), strict=True)
        return Expansion(*(np.sum(own, axis=0) for own in parts))

    def complete(self, values: Values, random: Random) -> Draws:
        parts = [own.complete(values, random) for own in self.factors]
        drawn = {name: value for own in parts for name, value in own.values.items()}
        return Draws(drawn, np.sum([own.log_likelihood for own in parts], axis=0))
