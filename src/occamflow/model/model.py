"""A model: its observations and the prior of their parameters."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from occamflow.arrays import Array, Values
from occamflow.model.angles import Angle, angles_of
from occamflow.model.expression import ZERO, Expression, call, columns_in, names_in, stem
from occamflow.model.grouping import Grouping
from occamflow.model.observation import BASIS_PRECISION, Observation
from occamflow.model.prior import Prior
from occamflow.model.program import Program
from occamflow.model.selection import SWITCH, Selection
from occamflow.model.symmetry import Copies, exchangeable_terms

NOISE = "sigma"
RANGE = "range="


class Derived(NamedTuple):
    """A formula of parameters alone, which is reported like one."""

    formula: Expression
    grouping: Grouping | None = None


@dataclass(frozen=True, eq=False)
class Model:
    """Its likelihood is the product of its observations'. Each comes after any that it uses."""

    name: str
    observations: tuple[Observation, ...]
    prior: Prior
    derived: Mapping[str, Derived] = field(default_factory=dict)
    defaults: frozenset[str] = frozenset()  # parameters whose prior the study did not give
    # Parameters whose prior is a default or uses an observed column, and RANGE if a basis's is.
    data_priors: frozenset[str] = frozenset()
    # The parameters that are coefficients of terms with `prior=`, each with its term's label.
    coefficients: Mapping[str, str] = field(default_factory=dict)
    selection: Selection | None = None  # the terms of `subsets`

    @cached_property
    def rows(self) -> int:
        return sum(own.data.rows for own in self.observations)

    @property
    def lone(self) -> Observation | None:
        """Its observation, if it has only one."""
        return None if self.observations[1:] else self.observations[0]

    @property
    def described(self) -> dict[str, Observation]:
        """Its observations by column: all but its own log likelihood."""
        return {own.column: own for own in self.observations if own.column}

    @cached_property
    def user_likelihood(self) -> Observation | None:
        """The statement that is its own log likelihood, if it has one."""
        return next((own for own in self.observations if not own.column), None)

    @property
    def calls_user_likelihood(self) -> bool:
        return any(own.calls_user_likelihood for own in self.observations)

    @property
    def with_blocks(self) -> list[Observation]:
        """The observations that have basis terms."""
        return [own for own in self.observations if own.block]

    @cached_property
    def basis_size(self) -> int:
        return sum(own.block.size for own in self.observations if own.block)

    @property
    def basis_labels(self) -> list[str]:
        """Of all basis functions, each after its column where there are several statements."""
        labels = ((own, own.block.labels()) for own in self.observations if own.block)
        return [f"{own.column}: " * bool(own.tag) + label for own, each in labels for label in each]

    def observation(self, column: str) -> Observation:
        return next(own for own in self.observations if own.column == column)

    def causes(self, effect: Observation) -> list[Observation]:
        """The observations whose columns stand on the right of this one, row for row."""
        used = columns_in(*effect.formulas)
        others = (own for own in self.observations if own.column != effect.column)
        return [own for own in others if own.column in used and not own.has_random_rows]

    def of_observations(self, observations: Iterable[Observation]) -> "Model":
        """The model of these alone, with the parameters that they need."""
        observations = tuple(observations)
        needed = self.prior.with_ancestors(name for own in observations for name in own.parameters)
        distributions = {
            name: distribution
            for name, distribution in self.prior.distributions.items()
            if name in needed
        }
        return replace(
            self,
            observations=observations,
            prior=self.prior.with_distributions(distributions),
            coefficients={
                name: own for name, own in self.coefficients.items() if name in distributions
            },
            selection=self.selection if SWITCH in map(stem, distributions) else None,
        )

    def replacing(self, observation: Observation) -> "Model":
        """With this in place of its observation of the same column."""
        column = observation.column
        observations = (observation if own.column == column else own for own in self.observations)
        return replace(self, observations=tuple(observations))

    @cached_property
    def parameters(self) -> tuple[str, ...]:
        """The parameters that the study names, in the order of their first use."""
        return tuple(name for name in self.prior.distributions if stem(name) != BASIS_PRECISION)

    @cached_property
    def reported(self) -> dict[str, Grouping | None]:
        """Those, and then the derived quantities, each with its groups if it has any.

        Coefficients and switches are left out, since results give them by term.
        """
        by_term = {*self.coefficients, *(self.selection.priors if self.selection else ())}
        names = (name for name in self.parameters if name not in by_term)
        own = {name: self.prior.groupings.get(name) for name in names}
        return own | {name: derived.grouping for name, derived in self.derived.items()}

    def elements(self, name: str) -> list[str]:
        """The name of each number in a reported quantity: a[A], a[B], ... if it has groups."""
        grouping = self.reported[name]
        return [f"{name}[{label}]" for label in grouping.labels.tolist()] if grouping else [name]

    def with_derived(self, values: Values) -> dict[str, Array]:
        found = dict(values)
        for name, (formula, grouping) in self.derived.items():
            found[name] = Program([formula], grouping.data if grouping else self.prior.data)(
                values
            )[0]
        return found

    @cached_property
    def parameter_count(self) -> int:
        """What the likelihood itself holds, basis coefficients included, as BIC counts it."""
        names = names_in(*(formula for own in self.observations for formula in own.formulas))
        return sum(self.prior.size(own) for own in names if stem(own) != SWITCH) + self.basis_size

    @cached_property
    def angles(self) -> dict[str, Angle]:
        """Parameters whose uniform prior spans a whole number of periods wherever they stand."""
        with np.errstate(all="ignore"):
            found = [angles_of(own.all_formulas, self.prior, own.data) for own in self.observations]
        pairs = list(zip(found, self.observations, strict=True))
        return {
            name: Angle(all(own[name].is_exact for own in found if name in own))
            for name in dict.fromkeys(name for own in found for name in own)
            if all(name in angles or name not in own.parameters for angles, own in pairs)
        }

    @cached_property
    def exchangeable(self) -> list[Copies]:
        """Terms that can trade places with no change to likelihood or prior."""
        priors = {
            name: distribution.as_call() for name, distribution in self.prior.distributions.items()
        }
        return exchangeable_terms(self._as_formula, priors)

    @cached_property
    def alike(self) -> list[Copies]:
        """Terms that can trade places with no change to the likelihood, whatever their priors."""
        return exchangeable_terms(self._as_formula, dict.fromkeys(self.prior.distributions, ZERO))

    @cached_property
    def _as_formula(self) -> Expression:
        return call("model", *(own.as_formula for own in self.observations))
