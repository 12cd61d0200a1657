"""The plain likelihood of a statement whose rows are independent: its log density, summed.

Nothing is integrated here. The sum is made quick by merging identical rows, by summing the terms in
the data alone only once, and by taking the factors that all rows share outside the sum.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from occamflow.arrays import WALL, Array, Random, Values
from occamflow.evidence.likelihood.base import (
    Completion,
    Draws,
    Likelihood,
    block_for,
    count_points,
    in_blocks,
    over_rows,
)
from occamflow.evidence.likelihood.mixed_rows import Normalisers, row_gradients, with_overlap
from occamflow.evidence.likelihood.product import product
from occamflow.inference import settings
from occamflow.inference.expansion import Expansion
from occamflow.model.distribution import density_slopes
from occamflow.model.expression import ONE, ZERO, Call, Expression, columns_in, names_in, summands
from occamflow.model.families.mixture import Mixture
from occamflow.model.linearity import factorise
from occamflow.model.model import Model
from occamflow.model.observation import Observation
from occamflow.model.program import Data, Program, evaluate

# Sums a term over its rows. The last axis of the result has one entry, or one for each group.
Total = Callable[[Array], Array]


def pointwise(model: Model) -> Likelihood:
    """Return the whole likelihood with nothing integrated. The model may have no basis terms."""
    return product(model, [Pointwise(model, observation) for observation in model.observations])


class Pointwise(Likelihood):
    """The likelihood of one statement, of any distribution."""

    _kept_apart: tuple[Expression, ...] = ()  # rows that differ in these are never merged

    def __init__(self, model: Model, observation: Observation) -> None:
        self.model, self._observation = model, observation
        distribution, data = observation.distribution, observation.data
        family = distribution.family
        self._rows = data.rows
        self._arguments = Program(distribution.arguments, data)
        density = distribution.formula(family.log_density, observation.value)
        is_mixed = isinstance(family, Mixture) and len(family.components) > 1 and data.rows > 0
        is_mixed &= not self._kept_apart  # sums by group are neither probed nor made by `__call__`
        self.row_parameters = model.prior.with_ancestors(
            [*distribution.parameters, *names_in(density)]
        )
        requires = distribution.formula(family.requires)
        # A mixture's normalisers are inside its sum, so they are set apart and found beforehand.
        self._normalisers = Normalisers(observation, density, is_mixed)
        density = self._normalisers.named_in(density)
        self._row_densities = Program([density], data) if is_mixed else None
        self._cases = [
            self._case(branch, requires, rows) for branch, rows in _by_case(density, data)
        ]
        self._total = self._total_of(data, np.ones(data.rows))
        self._constant = np.zeros_like(self._total(np.ones(data.rows)))
        self._constant += sum(case.constant for case in self._cases)
        self._constant[0] += observation.log_jacobian
        # Outside the support, ln L falls steeply with the distance, which leads a climb back in.
        trespass = distribution.formula(family.trespass, observation.value)
        self._trespass = None if trespass == ZERO or not data.rows else Program([trespass], data)
        self._expected_rows = None
        if family.expected_rows is not None:
            self._expected_rows = Program([distribution.formula(family.expected_rows)], data)
        self._factor = family.log_factor and Program(
            [distribution.formula(family.log_factor)], data
        )
        is_formula = not (self._trespass or self._expected_rows or self._normalisers.names)
        is_formula &= data.is_differentiable(density)
        self.has_derivatives = is_formula and data.rows > 0
        self.cost = 100.0 * (1 + len(self._normalisers.names))
        self.cost += sum(case.cost for case in self._cases)
        self.cost += settings.CALL_COST * observation.calls_user_likelihood
        self.completion_cost = 5.0
        # The parts of a density that need no rows cost the same for any number of points.
        block = block_for(distribution.arguments) * (1 if data.is_differentiable(density) else 4)
        self._at_once = block // max(sum(case.rows for case in self._cases), 1)

    @property
    def linearised(self) -> Sequence[Observation]:
        return [self._observation]

    @property
    def probed_count(self) -> int:
        return len(self._observation.distribution.arguments) + bool(self._row_densities)

    def __call__(self, values: Values, random: Random | None = None) -> Array:
        blocks = in_blocks(self._normalisers.added_to(values), self._at_once)
        return np.concatenate([self._evaluate(count, block) for count, block in blocks])[:, 0]

    def prepare(self, values: Values) -> Completion:
        logs = self(values)
        return lambda index, _: logs[index]

    def probe(self, values: Values) -> tuple[Array, list[Array]]:
        arguments = self._arguments(values)
        if self._row_densities:
            blocks = in_blocks(self._normalisers.added_to(values), self._at_once)
            densities = [
                np.broadcast_to(self._row_densities(block)[0], (count, self._rows))
                for count, block in blocks
            ]
            arguments.append(np.concatenate(densities))
        return self(values), arguments

    def fisher_steps(self, arguments: Sequence[Array], steps: Sequence[Array]) -> list[Array]:
        family = self._observation.distribution.family
        count = len(family.arguments)
        expected = over_rows(family.fisher_steps(arguments[:count], steps[:count]), self._rows)
        return with_overlap(expected, steps[-1]) if self._row_densities else expected

    def expansion(self, values: Values, names: Sequence[str]) -> Expansion:
        """Apply the chain rule, from the parameters through the distribution's arguments."""
        family, count = self._observation.distribution.family, count_points(values)
        arguments, tangents = self._arguments.with_derivatives(values, names)
        varying = dict(zip(family.arguments, tangents, strict=True))
        slopes = density_slopes(
            family, self._observation.y, arguments, filter(varying.get, varying)
        )
        gradient, jacobians = np.zeros((count, len(names))), []
        for argument, tangent in varying.items():
            width = max((part.shape[-1] for part in tangent.values() if part.ndim), default=1)
            jacobian = np.zeros((count, len(names), width))
            for name, derivative in tangent.items():
                jacobian[:, names.index(name)] = derivative
            # As at x = 0 in x**b, where a derivative is 0 times infinity.
            jacobian[~np.isfinite(jacobian)] = 0
            if argument in slopes:
                slope = np.broadcast_to(slopes[argument], (count, self._rows))
                gradient += np.matvec(jacobian, slope if width > 1 else slope.sum(1, keepdims=True))
            jacobians.append(jacobian)
        if self._row_densities:
            by_argument = dict(zip(family.arguments, jacobians, strict=True))
            jacobians.append(row_gradients(by_argument, slopes, self._rows))
        information = np.zeros((count, len(names), len(names)))
        centres = [np.atleast_2d(value)[:, None] for value in arguments]
        for step in self.fisher_steps(centres, jacobians):
            information += step @ step.mT
        return Expansion(self(values), gradient, information).finite()

    def complete(self, values: Values, random: Random) -> Draws:
        return Draws(dict(values), self(values))

    def _case(self, density: Expression, requires: Expression, data: Data) -> "RowSum":
        """Prepare the sum of one branch of the density, over the distinct rows that take it."""
        distinct, counts = _distinct_rows(data, *self._kept_apart, density, requires)
        return RowSum(density, requires, distinct, self._total_of(distinct, counts))

    def _total_of(self, data: Data, counts: Array) -> Total:
        """Return the function that sums a term over these rows, each counted `counts` times."""
        return partial(_over_rows, counts=counts)

    def _evaluate(self, count: int, values: Values) -> Array:
        """Return ln L at one block of points, as (points, sums). NaN becomes -inf."""
        total = np.full((count, len(self._constant)), self._constant)
        for case in self._cases:
            total += case(values)
        if self._factor:
            total += self._factor(values)[0]
        if self._expected_rows:
            total -= self._expected_rows(values)[0]
        if self._trespass:
            distance = self._total(self._trespass(values)[0])
            total = np.where(distance > 0, -WALL * distance, total)
        return np.where(total < np.inf, total, -np.inf)


class RowSum:
    """A log density, summed over rows. It is NaN at points where some row breaks `requires`.

    Each term is summed before its common factor is applied, and those in the data alone only once.
    """

    def __init__(self, density: Expression, requires: Expression, data: Data, total: Total) -> None:
        self._total = total
        terms = summands(density)
        fixed = Program([term for term in terms if not names_in(term)], data)({})
        self.constant = sum(total(term).ravel() for term in fixed)
        factors: list[Expression] = []
        for term in filter(names_in, terms):
            factors += factorise(term, data.varies_by_row)
        self._program = Program([requires, *factors], data)
        self.rows = data.rows
        self.cost = 0.25 * data.operations(ONE, *factors) * data.rows

    def __call__(self, values: Values) -> Array:
        is_defined, *factors = self._program(values)
        total = np.zeros(1)
        if not is_defined.all():
            total = np.where(self._total(1 - is_defined), np.nan, 0)
        for common, varying in zip(factors[::2], factors[1::2], strict=True):
            total = total + common * self._total(varying)
        return total


def _by_case(density: Expression, data: Data) -> Iterator[tuple[Expression, Data]]:
    """Yield each branch of a `where` on the data, with the rows that take it.

    So the costly tail probability of a censored value is not computed for all the other rows.
    """
    match density:
        case Call("where", (test, *branches)) if not (names_in(test) or data.couples_rows(density)):
            holds = np.broadcast_to(evaluate(test, data) != 0, data.rows)
            for branch, mask in zip(branches, (holds, ~holds), strict=True):
                yield from _by_case(branch, data.at_rows(np.flatnonzero(mask)))
        case _ if data.rows:
            yield density, data


def _distinct_rows(data: Data, *formulas: Expression) -> tuple[Data, Array]:
    """Return the rows that differ in these formulas' columns, and how often each occurs.

    The rows are left as they are unless that at least halves them.
    """
    first, kinds = np.zeros(1, int), np.zeros(data.rows, int)
    for name in columns_in(*formulas):
        distinct, places = np.unique(data.columns[name], return_inverse=True)
        _, first, kinds = np.unique(
            kinds * len(distinct) + places, return_index=True, return_inverse=True
        )
        if 2 * len(first) > data.rows:
            break
    if 2 * len(first) > data.rows or data.couples_rows(*formulas):
        return data, np.ones(data.rows)
    return data.at_rows(first), np.bincount(kinds).astype(float)


def _over_rows(term: Array, counts: Array) -> Array:
    """Sum a term over rows that each occur `counts` times, keeping the last axis."""
    return (term @ counts)[..., None] if term.shape[-1:] == counts.shape else term * counts.sum()
