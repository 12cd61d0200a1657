"""The optional terms of `subsets`: which parameters say that each is in, and their prior.

Each term has a switch, which is a Bernoulli parameter like any other. So whatever can simulate
from a model, or weigh it, needs to know nothing of subsets.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special

from occamflow.arrays import Array, Random, Values
from occamflow.model.distribution import Distribution
from occamflow.model.expression import Expression, Name, Number, call
from occamflow.model.families import FAMILIES

# No formula can spell these names.
SWITCH = "is included"
INCLUSION_RATE = "inclusion rate"  # the probability that all terms share, under a beta prior


@dataclass(frozen=True)
class Selection:
    """The optional terms of a model's call of subsets(), and the prior on which are in."""

    labels: tuple[str, ...]
    inclusion: float | tuple[float, float]  # each term's probability, or its beta prior's shapes
    # Under `prior=`, the parameters that are each term's coefficients. Otherwise it is empty.
    coefficients: tuple[tuple[str, ...], ...] = ()
    formulas: tuple[Expression, ...] = ()  # the terms themselves

    @cached_property
    def switches(self) -> tuple[str, ...]:
        """For each term, the name of the parameter that says whether it is in."""
        return tuple(f"{SWITCH}[{label}]" for label in self.labels)

    @cached_property
    def switch_of(self) -> dict[str, str]:
        """For each coefficient under `prior=`, the switch of its term."""
        pairs = zip(self.switches, self.coefficients, strict=False)
        return {name: switch for switch, names in pairs for name in names}

    @property
    def written(self) -> Expression:
        """The formula that `inclusion=` gives."""
        if isinstance(self.inclusion, tuple):
            return call("beta", *map(Number, self.inclusion))
        return Number(self.inclusion)

    @cached_property
    def priors(self) -> dict[str, Expression]:
        """The priors of the switches, and of any inclusion rate that they share."""
        if not isinstance(self.inclusion, tuple):
            return dict.fromkeys(self.switches, call("bernoulli", self.written))
        each = call("bernoulli", Name(INCLUSION_RATE))
        return {INCLUSION_RATE: self.written} | dict.fromkeys(self.switches, each)

    @property
    def log_prior(self) -> Array:
        """The log prior probability of any one subset, for each size from 0 to all the terms."""
        within = np.arange(len(self.labels) + 1)
        without = within[::-1]
        if isinstance(self.inclusion, tuple):
            a, b = self.inclusion
            return special.betaln(a + within, b + without) - special.betaln(a, b)
        return within * np.log(self.inclusion) + without * np.log1p(-self.inclusion)

    @property
    def size_distribution(self) -> Distribution:
        """The prior of the number of terms that are in."""
        count = Number(float(len(self.labels)))
        if isinstance(self.inclusion, tuple):
            return Distribution(FAMILIES["beta_binomial"], (count, *map(Number, self.inclusion)))
        return Distribution(FAMILIES["binomial"], (count, Number(self.inclusion)))

    @property
    def odds(self) -> float:
        """The prior odds that any one term is in."""
        if isinstance(self.inclusion, tuple):
            return self.inclusion[0] / self.inclusion[1]
        return self.inclusion / (1 - self.inclusion)

    def with_odds_times(self, factor: float) -> "Selection":
        """Return the selection with its `odds` multiplied by a factor.

        A beta prior has one of its shapes raised, so beta(1, 1) becomes beta(1, 10), say.
        """
        if isinstance(self.inclusion, tuple):
            a, b = self.inclusion
            return replace(self, inclusion=(a * max(factor, 1), b / min(factor, 1)))
        return replace(self, inclusion=factor * self.odds / (1 + factor * self.odds))

    def subsets_in(self, values: Values) -> Array:
        """Return which terms are in at each point, as booleans of shape (points, terms)."""
        return np.hstack([values[name] for name in self.switches]) != 0

    def switched(self, subsets: Array) -> dict[str, Array]:
        """Return the values of the switches for these subsets, which inverts `subsets_in`."""
        return dict(zip(self.switches, subsets.T[..., None].astype(float), strict=True))

    def draws_given(self, subsets: Array, random: Random) -> dict[str, Array]:
        """Return the switches, with a draw of any inclusion rate from its beta posterior."""
        values = self.switched(subsets)
        if isinstance(self.inclusion, tuple):
            (a, b), sizes = self.inclusion, subsets.sum(1, keepdims=True)
            values[INCLUSION_RATE] = random.beta(a + sizes, b + len(self.labels) - sizes)
        return values
