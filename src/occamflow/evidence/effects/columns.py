"""The design matrix of a normal statement whose mean is linear in its effects, at unit noise.

Where each column is a sum of fixed ones with weights that hold the parameters, the rows are first
rotated down to a few for each group. Then the cost of a point no longer depends on their number.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from occamflow.arrays import LOG_ROOT_TWO_PI, Array, Values
from occamflow.evidence.effects.compression import ColumnTerm, compressed, multiplied_out
from occamflow.evidence.effects.layout import ABSENT, EliminationOrder, Slot
from occamflow.evidence.likelihood.design import Design
from occamflow.evidence.likelihood.normal_statement import NormalStatement
from occamflow.model.expression import ONE, ZERO, Expression, add, call, names_in
from occamflow.model.linearity import linear_form
from occamflow.model.observation import Observation
from occamflow.model.program import Program


class DesignColumns:
    """One statement's rows of the columns: the unknowns in their `order`, and then the data."""

    def __init__(
        self, observation: Observation, slots: Mapping[str, Slot], order: EliminationOrder
    ) -> None:
        self.observation, self._order = observation, order
        data, (mean, sd) = observation.data, observation.distribution.arguments
        form = linear_form(mean, slots)
        assert form is not None
        self.size = len(order.nested) + order.border_size + 1
        formulas = [form[key] for key in slots]
        formulas.append(add(observation.value, call("negative", form.get(None, ZERO))))
        self._places = [*(order.place(name) for name, _ in slots.values()), slice(-1, None)]
        self._codes = [
            rows.codes if name in order.border and rows.size > 1 else None
            for name, rows in slots.values()
        ] + [None]
        held = {name: rows.codes for name, rows in slots.values()}
        # For each nested unknown, the group of each of the rows that `fill` writes.
        self.groups = [held.get(name, np.full(data.rows, ABSENT)) for name, _ in order.nested]
        self.rows = data.rows
        self.basis = _BasisColumns(observation) if observation.block else None
        self._constant = observation.log_jacobian - data.rows * LOG_ROOT_TWO_PI

        common_sd, relative_sd = observation.noise
        expansions = [multiplied_out(formula, data) for formula in formulas]
        varies = names_in(relative_sd) or observation.basis_parameters or observation.covariance
        self._fixed: list[ColumnTerm] = []
        if not varies and None not in expansions:
            weights = self._compress([terms or {} for terms in expansions], relative_sd)
            self._program = Program([common_sd, *weights], data)
            self.cost = 2.0 * self.rows * sum(len(term.values) for term in self._fixed)
        else:
            self._program = Program([sd, *formulas], data)
            self.cost = self.rows * (0.3 * data.operations(sd, *formulas) + 2 * self.size)
            self.cost += observation.covariance.cost(self.size) if observation.covariance else 0

    def fill(self, columns: Array, values: Values) -> Array:
        """Write into zeros of shape (columns, points, rows), and return ln L for no misfit."""
        sd, *parts = (np.atleast_2d(part) for part in self._program(values))
        inverse_sd, count = 1 / sd, self.observation.data.rows
        functions = self._order.place(self.observation.coefficients) if self.basis else None
        if self._fixed:
            for term, weight in zip(self._fixed, parts, strict=True):
                columns[term.place] += term.values * (weight * inverse_sd)
        else:
            for place, codes, part in zip(self._places, self._codes, parts, strict=True):
                ColumnTerm(place, codes, (part * inverse_sd)[None]).add_to(columns)
            if self.basis:
                columns[functions] = self.basis.functions(values, columns.shape[1]) * inverse_sd
        if self.basis:
            by_point = columns[functions].swapaxes(0, 1)
            columns[functions] = (self.basis.to_coefficients(values).mT @ by_point).swapaxes(0, 1)
        if self.observation.covariance:
            columns[:], scales = self.observation.covariance.whiten(columns, values)
            sd = sd * np.atleast_2d(scales)
        return self._constant - np.log(sd).sum(1) * (count / sd.shape[1] if count else 0)

    def _compress(
        self, expansions: list[dict[Expression, Expression]], relative_sd: Expression
    ) -> list[Expression]:
        """Work out the fixed columns on as few rows as will do, and return the weight of each."""
        data = self.observation.data
        formulas = [column for terms in expansions for column in terms]
        sd, *columns = Program([relative_sd, *formulas], data)({})
        sd = np.ravel(sd) * np.ones(data.rows)
        self._constant -= np.log(sd).sum()
        by_formula = zip(self._places, self._codes, expansions, strict=True)
        places = [(place, codes) for place, codes, terms in by_formula for _ in terms]
        fixed = [
            ColumnTerm(place, codes, (np.ravel(column) / sd)[None, None])
            for (place, codes), column in zip(places, columns, strict=True)
        ]
        weights = [weight for terms in expansions for weight in terms.values()]
        if self.basis:
            place = self._order.place(self.observation.coefficients)
            fixed.append(ColumnTerm(place, None, self.basis.functions({}, 1) / sd))
            weights.append(ONE)
        self._fixed, self.groups = compressed(fixed, self.groups, self.size)
        self.rows = self._fixed[0].values.shape[-1]
        return weights


class _BasisColumns:
    """A statement's basis terms, as unknowns of the border."""

    def __init__(self, observation: Observation) -> None:
        sd = observation.distribution.arguments[1]
        noise = replace(observation.distribution, arguments=(ZERO, sd))
        self._statement = NormalStatement(Design(replace(observation, distribution=noise), ()))
        self._block, self._data = self._statement.block, observation.data
        self._program = Program(self._block.formulas, observation.data)

    def functions(self, values: Values, count: int) -> Array:
        """Return the basis functions, (functions, points, rows)."""
        arguments = self._program(values)
        functions = np.empty((self._block.size, count, self._data.rows))
        self._block.fill(functions, arguments, self._block.anchors(arguments))
        return functions

    def to_coefficients(self, values: Values) -> Array:
        """Return the matrices that turn scores into coefficients, (points, functions, scores).

        The mean level's prior is centred on the data, wherever those lie. So its score has a flat
        prior, of the height that the normal one has at its centre.
        """
        projection = self._statement.projected(values)
        noise, signal = self._statement.scales(projection, values)
        sds = np.empty((self._block.size, len(noise)))
        sds[int(self._block.has_level) :] = noise * np.sqrt(signal)
        sds[: int(self._block.has_level)] = np.sqrt(noise**2 + projection.level_variance)
        assert projection.to_directions is not None
        matrices = projection.to_directions + 1e-300 * np.eye(self._block.size)
        return np.linalg.inv(matrices) * sds.T[:, None]
