"""One statement of a model: a column, on its rows, and its distribution."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from occamflow.arrays import Array
from occamflow.model.basis import Block
from occamflow.model.defaults import Level
from occamflow.model.distribution import VALUE, Distribution
from occamflow.model.expression import (
    ZERO,
    Column,
    Expression,
    add,
    call,
    calls_in,
    columns_in,
    names_in,
    rewrite,
    show,
    summands,
)
from occamflow.model.families import NORMAL
from occamflow.model.families.censored import Censored
from occamflow.model.families.user_likelihood import USER_LIKELIHOOD
from occamflow.model.linearity import factorise
from occamflow.model.noise.covariance import Covariance
from occamflow.model.noise.statement import squared
from occamflow.model.noise.terms import Process
from occamflow.model.program import Data, Program, evaluate
from occamflow.model.transforms import Transform

# Under the default prior on basis terms, g = rows / this**2 with this ~ halfnormal(1), which is
# Zellner and Siow's InvGamma(1/2, rows/2). No formula can spell these names.
BASIS_PRECISION = "basis precision"
BASIS_COEFFICIENTS = "basis coefficients"
RECORDED = " as recorded"  # after a censored column's name: its limits, which simulation keeps


@dataclass(frozen=True, eq=False)
class Observation:
    """A statement bound to its rows. `distribution` describes the column after any `transform`.

    The mean of a normal distribution is its first argument plus the functions of `block`. With
    correlated noise the distribution is normal too, and its covariance is sd**2 times `covariance`.
    A user's log likelihood is an observation whose column has no name and no rows.
    """

    column: str
    data: Data
    distribution: Distribution
    block: Block | None = None
    covariance: Covariance | None = None
    level: Level | None = None  # the default prior on the mean level, where the block has one
    transform: Transform | None = None
    tag: str = ""  # such as [flux]. Where there are several statements, it marks this one's names

    @property
    def raw(self) -> Array:
        """The observed column, in its original units."""
        return self.data.columns[self.column]

    @cached_property
    def y(self) -> Array:
        """The values that the distribution describes: the column after any transform."""
        return self.modelled(self.raw)

    @property
    def value(self) -> Expression:
        """The formula for `y`."""
        column = Column(self.column)
        return call(self.transform.name, column) if self.transform else column

    def modelled(self, raw: Array) -> Array:
        """Return values of the column on the scale on which they are modelled."""
        return self.transform.forward(raw) if self.transform else raw

    def in_own_units(self, y: Array) -> Array:
        """Return modelled values in the column's original units."""
        return self.transform.inverse(y) if self.transform else y

    def as_recorded(self, y: Array) -> Array:
        """Return `in_own_units` on the data's rows, with each censoring limit
        exactly as recorded.
        """
        limits = self.data.columns.get(self.column + RECORDED)
        if limits is None or not self.transform:
            return self.in_own_units(y)
        return np.where(y == self.modelled(limits), limits, self.in_own_units(y))

    def has_density(self, y: Array) -> Array:
        """Return, for each of these values, False if it is a censoring limit or holds no event."""
        test = self.distribution.formula(self.distribution.family.has_density)
        return np.broadcast_to(Program([test], self.data)({VALUE: y})[0] != 0, y.shape)

    def log_jacobians(self, raw: Array) -> Array:
        """Return each data set's log Jacobian, which turns ln L of `y` into that of the column.

        It is minus infinity for a set that lies outside the transform's domain.
        """
        if self.transform is None:
            return np.zeros(raw.shape[:-1])
        y = self.modelled(raw)
        total = np.where(self.has_density(y), self.transform.log_slope(raw), 0).sum(-1)
        is_possible = (np.isfinite(y) | np.isnan(raw)).all(-1) & np.isfinite(total)
        return np.where(is_possible, total, -np.inf)

    @cached_property
    def log_jacobian(self) -> float:
        """The log Jacobian of the transform on the observed data."""
        return float(self.log_jacobians(self.raw))

    @property
    def is_gaussian(self) -> bool:
        """Whether the distribution is a plain normal, with independent or correlated noise."""
        return self.distribution.family is NORMAL

    @property
    def calls_user_likelihood(self) -> bool:
        """Whether it is a log likelihood that users' functions compute from parameters."""
        calls = calls_in(*self.formulas) if self.distribution.family is USER_LIKELIHOOD else ()
        return any(node.function in self.data.functions and names_in(node) for node in calls)

    @property
    def has_random_rows(self) -> bool:
        """Whether the number of rows is itself observed, as that of events is."""
        return self.distribution.family.expected_rows is not None

    @property
    def window(self) -> tuple[float, ...]:
        """The start and end of the window of events(), in the column's original units."""
        limits = np.array([evaluate(end, self.data) for end in self.distribution.arguments[-2:]])
        return tuple(float(f"{limit:.12g}") for limit in self.in_own_units(limits))

    @property
    def limit_sides(self) -> Array:
        """For each row: -1 if the truth is at most its value, 1 if at least, and 0 if equal."""
        if not isinstance(self.distribution.family, Censored):
            return np.zeros(self.data.rows, np.int8)
        is_left, is_right = (
            evaluate(flag, self.data) != 0 for flag in self.distribution.arguments[-2:]
        )
        return (1 * is_right - is_left) * ~self.has_density(self.y)

    @property
    def uncensored(self) -> "Observation":
        """The same statement without censoring, which describes the true values."""
        family = self.distribution.family
        if not isinstance(family, Censored):
            return self
        arguments = self.distribution.arguments[: len(family.base.arguments)]
        return replace(self, distribution=Distribution(family.base, arguments))

    @property
    def on_its_turn(self) -> "Observation":
        """The same statement, with an angle confined to the turn of the circle that the data use.

        The density is unchanged, but the tails are then comparable with the data.
        """
        if not (period := self.distribution.family.period):
            return self
        least = float(self.y.min(initial=0))
        start = min(least, -period / 2) if least < 0 else 0.0
        return replace(self, distribution=self.distribution.on_turn(start))

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns that stand on the right of ~."""
        return columns_in(*self.formulas)

    @property
    def precision(self) -> str:
        """The name of the parameter behind the default prior on its basis terms."""
        return BASIS_PRECISION + self.tag

    @property
    def coefficients(self) -> str:
        """The name under which draws hold its basis coefficients, as (points, functions)."""
        return BASIS_COEFFICIENTS + self.tag

    @cached_property
    def noise(self) -> tuple[Expression, Expression]:
        """The sd of a normal distribution, as a factor common to all rows and one that varies."""
        return factorise(self.distribution.arguments[1], self.data.varies_by_row)

    @property
    def formulas(self) -> tuple[Expression, ...]:
        """The distribution's arguments, and the formulas inside any basis terms and covariance."""
        parts = filter(None, [self.block, self.covariance])
        return (
            *self.distribution.arguments,
            *(formula for part in parts for formula in part.formulas),
        )

    @property
    def processes(self) -> list[Process]:
        """The Gaussian processes in its covariance."""
        return self.covariance.processes if self.covariance else []

    @property
    def requirement(self) -> Expression:
        """The formula that is true where the values of `formulas` are allowed."""
        of_family = self.distribution.formula(self.distribution.family.requires)
        return (
            call("and", of_family, *self.covariance.requirements) if self.covariance else of_family
        )

    @property
    def all_formulas(self) -> tuple[Expression, ...]:
        """The `formulas`, and any range= of the basis."""
        extent = self.block.range if self.block else None
        return (*self.formulas, *filter(None, [extent]))

    @cached_property
    def conditions(self) -> Program:
        """A program that gives the value of `requirement`, and then that of each of `formulas`."""
        return Program([self.requirement, *self.formulas], self.data)

    @cached_property
    def basis_parameters(self) -> tuple[str, ...]:
        """The parameters inside the basis functions."""
        return names_in(*self.block.formulas) if self.block else ()

    @cached_property
    def parameters(self) -> tuple[str, ...]:
        """All the parameters on which it depends directly, with any switches
        and basis precision.
        """
        has_g = self.block and not self.block.range and self.block.size > self.block.has_constant
        switches = self.block.switches if self.block else ()
        return (*names_in(*self.all_formulas), *switches, *([self.precision] if has_g else []))

    @property
    def known_errors(self) -> Array | None:
        """Each row's known error bar, without any process or jitter; or None if there is none."""
        if not self.is_gaussian or self.transform:
            return None
        sd = self.distribution.arguments[1]
        errors = self.covariance and self.covariance.without_processes
        if names_in(sd) or (errors and errors.parameters):
            parts = summands(squared(self.covariance.sd if self.covariance else sd))
            known = add(ZERO, *(part for part in parts if not names_in(part)))
            return np.sqrt(evaluate(known, self.data)).reshape(-1) if columns_in(known) else None
        scale = np.sqrt(errors.variances({})[0]) if errors else 1.0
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
        if self.precision in self.parameters:
            parts.append(f"maximum-entropy prior with g ~ InvGamma(1/2, {self.data.rows}/2)")
        return f"{'; '.join(parts)} (default)"

    def rewritten(self, change: Callable[[Expression], Expression]) -> "Observation":
        """Return the observation with `change` applied to every node of its formulas."""

        def changed(formulas: tuple[Expression, ...]) -> tuple[Expression, ...]:
            return tuple(rewrite(formula, change) for formula in formulas)

        block = self.block and replace(
            self.block,
            range=self.block.range and rewrite(self.block.range, change),
            terms=tuple(
                replace(term, formulas=changed(term.formulas)) for term in self.block.terms
            ),
        )
        distribution = Distribution(self.distribution.family, changed(self.distribution.arguments))
        covariance = self.covariance and self.covariance.rewritten(change)
        return replace(self, distribution=distribution, block=block, covariance=covariance)

    @property
    def as_formula(self) -> Expression:
        """The whole statement as one tree, in which to look for terms that can trade places."""
        if not (self.block or self.covariance):
            return self.distribution.as_call()
        mean, *others = self.distribution.arguments
        if self.block:
            terms = (
                call(
                    f"{type(term).__name__} {term.size}",
                    *term.formulas,
                    *filter(None, [term.switch]),
                )
                for term in self.block.terms
            )
            mean = add(mean, *terms)
            others += filter(None, [self.block.range])
        others += [self.covariance.as_formula] if self.covariance else []
        return call("normal", mean, *others)
