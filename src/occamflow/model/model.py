"""A model: a likelihood and a prior, bound to their data."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from occamflow.arrays import Array
from occamflow.model.angles import Angle, angles_of
from occamflow.model.basis import Block
from occamflow.model.covariance import Covariance
from occamflow.model.defaults import Level
from occamflow.model.distributions import NORMAL
from occamflow.model.expression import ZERO, Call, Expression, add, call, names_in, show
from occamflow.model.law import Law
from occamflow.model.linearity import factorise
from occamflow.model.prior import Prior
from occamflow.model.program import Data, evaluate
from occamflow.model.symmetry import Copies, exchangeable_terms

NOISE = "sigma"

# Under the default prior on basis terms, g = rows / this**2 with this ~ halfnormal(1), which is
# Zellner and Siow's InvGamma(1/2, rows/2). No formula can spell the name.
BASIS_PRECISION = "basis precision"
RANGE = "range="


@dataclass(frozen=True, eq=False)
class Model:
    """The mean of a normal likelihood is `law.arguments[0]` plus the functions of `block`.

    A multinormal likelihood is a normal one whose covariance is sd**2 times `covariance`.
    """

    name: str
    data: Data
    observed: str
    law: Law
    prior: Prior
    block: Block | None = None
    covariance: Covariance | None = None
    level: Level | None = None  # the default prior on the mean level, where the block has one
    defaults: frozenset[str] = frozenset()  # parameters whose prior the study did not give
    # Parameters whose prior is a default or uses the observed column, and RANGE if the basis's is.
    data_priors: frozenset[str] = frozenset()

    @property
    def y(self) -> Array:
        return self.data.columns[self.observed]

    @property
    def is_gaussian(self) -> bool:
        return self.law.distribution is NORMAL

    @cached_property
    def parameters(self) -> tuple[str, ...]:
        """The parameters that the study names, in the order of their first use."""
        return tuple(name for name in self.prior.laws if name != BASIS_PRECISION)

    @cached_property
    def parameter_count(self) -> int:
        """What the likelihood itself holds, basis coefficients included, as BIC counts it."""
        own = {*self.law.parameters, *self.basis_parameters}
        return len(own) + (self.block.size if self.block else 0)

    @cached_property
    def noise(self) -> tuple[Expression, Expression]:
        """A normal likelihood's sd, as a factor common to all rows and one that varies."""
        return factorise(self.law.arguments[1], self.data.varies_by_row)

    @cached_property
    def basis_parameters(self) -> tuple[str, ...]:
        """The parameters inside the basis functions."""
        return names_in(*self.block.formulas) if self.block else ()

    @property
    def known_errors(self) -> Array | None:
        """Each row's error bar, if the likelihood is normal and they hold no parameters."""
        if not self.is_gaussian or names_in(sd := self.law.arguments[1]):
            return None
        scale = np.sqrt(np.diagonal(self.covariance.matrix)) if self.covariance else 1.0
        return np.broadcast_to(scale * evaluate(sd, self.data).reshape(-1), self.data.rows)

    @property
    def basis_prior(self) -> str | None:
        """The prior on the basis coefficients, in words."""
        if self.block is None:
            return None
        if self.block.range:
            return f"Gull's maximum-entropy prior with range {show(self.block.range)}"
        parts = []
        if self.level:
            parts.append(f"mean level ~ normal({self.level.mean:.6g}, {self.level.sd:.6g})")
        if BASIS_PRECISION in self.prior.laws:
            parts.append(f"maximum-entropy prior with g ~ InvGamma(1/2, {self.data.rows}/2)")
        return f"{'; '.join(parts)} (default)"

    @property
    def formulas(self) -> tuple[Expression, ...]:
        """The likelihood's arguments, and the formulas inside any basis terms."""
        return (*self.law.arguments, *(self.block.formulas if self.block else ()))

    @cached_property
    def angles(self) -> dict[str, Angle]:
        """Parameters whose uniform prior spans a whole number of the model's periods."""
        extent = [self.block.range] if self.block and self.block.range else []
        with np.errstate(all="ignore"):
            return angles_of([*self.formulas, *extent], self.prior, self.data)

    @cached_property
    def exchangeable(self) -> list[Copies]:
        """Terms that can trade places with no change to likelihood or prior."""
        priors = {name: law.as_call() for name, law in self.prior.laws.items()}
        return exchangeable_terms(self._as_formula, priors)

    @cached_property
    def alike(self) -> list[Copies]:
        """Terms that can trade places with no change to the likelihood, whatever their priors."""
        return exchangeable_terms(self._as_formula, dict.fromkeys(self.prior.laws, ZERO))

    @cached_property
    def _as_formula(self) -> Expression:
        first, *others = self.law.arguments
        if self.block:
            terms = (
                Call(f"{type(term).__name__} {term.size}", term.formulas)
                for term in self.block.terms
            )
            first = add(first, *terms)
            others += [self.block.range] if self.block.range else []
        return call("model", first, *others)
