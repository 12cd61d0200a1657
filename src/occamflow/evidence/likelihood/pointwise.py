"""Any likelihood whose rows are independent, summed row by row."""

from collections.abc import Sequence

import numpy as np

from occamflow.arrays import WALL, Array, Random, Values
from occamflow.evidence.likelihood.base import (
    BLOCK,
    Draws,
    Likelihood,
    count_points,
    in_blocks,
    over_rows,
)
from occamflow.inference.expansion import Expansion
from occamflow.model.expression import ONE, ZERO, Column, Expression, names_in, summands
from occamflow.model.law import density_slopes
from occamflow.model.linearity import factorise
from occamflow.model.model import Model
from occamflow.model.program import Program


class Pointwise(Likelihood):
    def __init__(self, model: Model) -> None:
        self.model = model
        law, data = model.law, model.data
        family, observed = law.distribution, Column(model.observed)
        self.row_parameters = model.prior.names
        self._rows = data.rows
        self._ones = np.ones(data.rows)
        self._arguments = Program(law.arguments, data)
        trespass = law.formula(family.trespass, observed)
        self._trespass = None if trespass == ZERO else Program([trespass], data)
        is_formula = not (self._trespass or data.couples_rows(*law.arguments))
        self.has_derivatives = is_formula and data.rows > 0

        # Each term is summed over rows before its common factor is applied, and the terms in
        # the data alone are summed once.
        terms = summands(law.formula(family.log_density, observed))
        fixed = Program([term for term in terms if not names_in(term)], data)({})
        self._constant = float(sum(self._total(term).sum() for term in fixed)) if data.rows else 0.0
        factors: list[Expression] = []
        for term in filter(names_in, terms):
            factors += factorise(term, data.varies_by_row)
        self._program = Program([law.formula(family.requires), *factors], data)
        size = data.operations(ONE, *factors)
        self.cost = self.completion_cost = 100 + 0.25 * size * data.rows

    def __call__(self, values: Values, random: Random | None = None) -> Array:
        blocks = in_blocks(values, BLOCK // max(self._rows, 1))
        return np.concatenate([self._evaluate(count, some) for count, some in blocks])

    def probe(self, values: Values) -> tuple[Array, list[Array]]:
        return self(values), self._arguments(values)

    def fisher_steps(self, arguments: Sequence[Array], steps: Sequence[Array]) -> list[Array]:
        return over_rows(self.model.law.distribution.fisher_steps(arguments, steps), self._rows)

    def expansion(self, values: Values, names: Sequence[str]) -> Expansion:
        family, count = self.model.law.distribution, count_points(values)
        arguments, tangents = self._arguments.with_derivatives(values, names)
        varying = dict(zip(family.arguments, tangents, strict=True))
        slopes = density_slopes(family, self.model.y, arguments, filter(varying.get, varying))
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
        information = np.zeros((count, len(names), len(names)))
        for step in self.fisher_steps(
            [np.atleast_2d(own)[:, None] for own in arguments], jacobians
        ):
            information += step @ step.mT
        return Expansion(self(values), gradient, information).finite()

    def complete(self, values: Values, random: Random) -> Draws:
        return Draws(dict(values), None, self(values))

    def _evaluate(self, count: int, values: Values) -> Array:
        total = np.full((count, 1), self._constant)
        if self._rows == 0:
            return total[:, 0]
        is_defined, *factors = self._program(values)
        for common, varying in zip(factors[::2], factors[1::2], strict=True):
            total += common * self._total(varying)
        if self._trespass:
            distance = self._total(self._trespass(values)[0])
            total = np.where(distance > 0, -WALL * distance, total)
        is_valid = (self._total(is_defined) == self._rows) & (total < np.inf)
        return np.where(is_valid, total, -np.inf)[:, 0]

    def _total(self, term: Array) -> Array:
        """The sum over rows, as a column."""
        if term.shape[-1:] == (self._rows,):
            return (term @ self._ones)[..., None]
        return term * self._rows
