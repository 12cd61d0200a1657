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

NOISE = "sigma"  # the name of the unknown sd in normal(mean)
RANGE = "range="  # stands for the prior of the basis terms, among the names of parameters


class Derived(NamedTuple):
    """A formula of parameters alone, which is reported like one."""

    formula: Expression
    grouping: Grouping | None = None


@dataclass(frozen=True, eq=False)
class Model:
    """A model on its data: one observation for each statement, and the prior.

    The likelihood is the product of those of the observations. Each observation comes after any
    whose column it uses.
    """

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
        """The number of rows, summed over the observations."""
        return sum(observation.data.rows for observation in self.observations)

    @property
    def lone(self) -> Observation | None:
        """The model's observation if it has only one, and otherwise None."""
        return None if self.observations[1:] else self.observations[0]

    @property
    def described(self) -> dict[str, Observation]:
        """The observations by column. That is all of them but a user's log likelihood."""
        return {
            observation.column: observation
            for observation in self.observations
            if observation.column
        }

    @cached_property
    def user_likelihood(self) -> Observation | None:
        """The observation that stands for the model's `log_likelihood`, if it has one."""
        return next((part for part in self.observations if not part.column), None)

    @property
    def calls_user_likelihood(self) -> bool:
        """Whether its `log_likelihood` runs a user's function, whose calls may be dear."""
        return any(observation.calls_user_likelihood for observation in self.observations)

    @property
    def with_blocks(self) -> list[Observation]:
        """The observations that have basis terms."""
        return [observation for observation in self.observations if observation.block]

    @cached_property
    def basis_size(self) -> int:
        """The number of basis functions, summed over the observations."""
        return sum(part.block.size for part in self.observations if part.block)

    @property
    def basis_labels(self) -> list[str]:
        """A label for each basis function, with its column if there are several statements."""
        return [
            f"{observation.column}: {label}" if observation.tag else label
            for observation in self.observations
            if observation.block
            for label in observation.block.labels()
        ]

    def observation(self, column: str) -> Observation:
        """Return the observation of this column."""
        return next(part for part in self.observations if part.column == column)

    def causes(self, effect: Observation) -> list[Observation]:
        """Return the observations whose columns stand on the right of this one, row for row."""
        used = columns_in(*effect.formulas)
        others = (other for other in self.observations if other.column != effect.column)
        return [other for other in others if other.column in used and not other.has_random_rows]

    def of_observations(self, observations: Iterable[Observation]) -> "Model":
        """Return the model of these observations alone, with the parameters that they need."""
        observations = tuple(observations)
        needed = self.prior.with_ancestors(
            name for part in observations for name in part.parameters
        )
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
                name: label for name, label in self.coefficients.items() if name in distributions
            },
            selection=self.selection if SWITCH in map(stem, distributions) else None,
        )

    def replacing(self, observation: Observation) -> "Model":
        """Return the model with this in place of its observation of the same column."""
        column = observation.column
        observations = (observation if old.column == column else old for old in self.observations)
        return replace(self, observations=tuple(observations))

    @cached_property
    def parameters(self) -> tuple[str, ...]:
        """The parameters that the study names, in the order of their first use."""
        return tuple(name for name in self.prior.distributions if stem(name) != BASIS_PRECISION)

    @cached_property
    def reported(self) -> dict[str, Grouping | None]:
        """The parameters and then the derived quantities, each with its groups if it has any.

        Coefficients and switches are left out, since results give them by term.
        """
        by_term = {*self.coefficients, *(self.selection.priors if self.selection else ())}
        names = (name for name in self.parameters if name not in by_term)
        groupings = {name: self.prior.groupings.get(name) for name in names}
        return groupings | {name: derived.grouping for name, derived in self.derived.items()}

    def elements(self, name: str) -> list[str]:
        """Return the name of each number in a reported quantity: a[A], a[B], ... for groups."""
        grouping = self.reported[name]
        return [f"{name}[{label}]" for label in grouping.labels.tolist()] if grouping else [name]

    def with_derived(self, values: Values) -> dict[str, Array]:
        """Return these values of the parameters together with those of the derived quantities."""
        extended = dict(values)
        for name, (formula, grouping) in self.derived.items():
            data = grouping.data if grouping else self.prior.data
            extended[name] = Program([formula], data)(values)[0]
        return extended

    @cached_property
    def parameter_count(self) -> int:
        """The number of parameters in the likelihood, with basis coefficients, as BIC counts it."""
        names = names_in(*(formula for part in self.observations for formula in part.formulas))
        return (
            sum(self.prior.size(name) for name in names if stem(name) != SWITCH) + self.basis_size
        )

    @cached_property
    def angles(self) -> dict[str, Angle]:
        """The parameters whose uniform prior spans whole periods in every statement using them."""
        with np.errstate(all="ignore"):
            per_statement = {
                observation: angles_of(observation.all_formulas, self.prior, observation.data)
                for observation in self.observations
            }
        everywhere = {}
        for name in dict.fromkeys(name for angles in per_statement.values() for name in angles):
            uses = [
                angles.get(name)
                for observation, angles in per_statement.items()
                if name in observation.parameters
            ]
            if None not in uses:
                everywhere[name] = Angle(all(angle.is_exact for angle in uses if angle))
        return everywhere

    @cached_property
    def exchangeable(self) -> list[Copies]:
        """The terms that can trade places with no change to the likelihood or the prior."""
        priors = {
            name: distribution.as_call() for name, distribution in self.prior.distributions.items()
        }
        return exchangeable_terms(self._as_formula, priors)

    @cached_property
    def alike(self) -> list[Copies]:
        """The terms that can trade places with no change to the likelihood, whatever the prior."""
        return exchangeable_terms(self._as_formula, dict.fromkeys(self.prior.distributions, ZERO))

    @cached_property
    def _as_formula(self) -> Expression:
        return call("model", *(observation.as_formula for observation in self.observations))
