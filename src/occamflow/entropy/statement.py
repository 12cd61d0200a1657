"""One statement's part of S: the entropy of its column, less the cross-entropy of a reference."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from occamflow.arrays import Array, Values
from occamflow.entropy import closed_forms
from occamflow.entropy.nodes import expected
from occamflow.entropy.reference import ColumnReference
from occamflow.evidence.likelihood.triangles import stacked_triangles
from occamflow.model.distribution import expected_rows, log_density
from occamflow.model.expression import ZERO, add, multiply
from occamflow.model.linearity import linear_form
from occamflow.model.observation import Observation
from occamflow.model.prior import Prior
from occamflow.model.program import Program

_ROUNDING = 1e-12


class _Spread(NamedTuple):
    """What normal priors on linear parameters add to the data: curves, and the sd of each."""

    curves: Array  # (curves, points or 1, rows)
    sds: Array  # (curves, points or 1, 1)


class StatementDivergence:
    """Those parameters in `linear` count as part of its noise."""

    def __init__(
        self,
        observation: Observation,
        prior: Prior,
        references: Sequence[ColumnReference],
        linear: Sequence[str],
    ) -> None:
        self.observation, self.references = observation, references
        self.family, self._rows = observation.distribution.family, observation.data.rows
        self.uses_nodes = False
        distribution, distributions = observation.distribution, prior.distributions
        self._linear = linear if set(linear) & set(distribution.parameters) else ()
        formulas = list(distribution.arguments)
        if self._linear:
            form = linear_form(formulas[0], linear)
            assert form is not None
            means = (
                multiply(distributions[name].arguments[0], form[name])
                for name in linear
                if distributions[name].arguments[0] != ZERO and name in form
            )
            formulas[0] = add(form.get(None, ZERO), *means)
            formulas += [*observation.noise, *(form.get(name, ZERO) for name in linear)]
            formulas += [distributions[name].arguments[1] for name in linear]
        self._program = Program([observation.requirement, *formulas], observation.data)
        self._per_row = observation.data.operations(*formulas) / 2 + 4 + len(self._linear) ** 2 / 8
        self._traces: dict[ColumnReference, Array] = {}

    def cost(self, nodes: int) -> float:
        per_node = (20 if self.family.is_discrete else 5) * len(self.family.arguments)
        covariance = self.observation.covariance
        whitening = covariance.cost(len(self._linear)) if covariance else 0
        return self._rows * (self._per_row + per_node * nodes * self.uses_nodes) + whitening

    def __call__(self, values: Values, nodes: int) -> tuple[Array, Array | None]:
        """Its part of S, by point and reference, and NaN where it is undefined.

        That lacks the entropy that linear parameters add. For it, the second result gives their
        curves as triangles, in units of the noise and of their priors.
        """
        is_defined, *parts = self._program(values)
        size = len(self.family.arguments)
        arguments, spread, triangles = parts[:size], None, None
        if self._linear:
            common, shape, *rest = parts[size:]
            count = len(self._linear)
            spread = _Spread(_stacked(rest[:count], self._rows), _stacked(rest[count:], 1))
            whitened, covariance = spread.curves / shape, self.observation.covariance
            triangles = stacked_triangles(
                covariance.whiten(whitened, values)[0] if covariance else whitened
            )
            triangles = triangles * (spread.sds / common).transpose(1, 2, 0)
        columns = (
            np.reshape(own, (-1, 1)) for own in self.at_arguments(arguments, values, nodes, spread)
        )
        found = np.hstack(np.broadcast_arrays(*columns))
        is_valid = self._total(is_defined) == self._rows
        for argument in arguments:
            is_valid = is_valid & (self._total(np.isnan(argument) * 1.0) == 0)
        found = np.nan_to_num(found, nan=-np.inf, neginf=-np.inf, posinf=np.inf)
        return np.where(is_valid, found, np.nan), triangles

    def quantiles(self, values: Values, score: float) -> Array:
        """The column, in its own units, with every row at this score of its own distribution."""
        arguments = self._marginal(self._program(values)[1:], values, None)
        y = self.family.from_score(np.full((1, self._rows), score), arguments)
        return self.observation.as_recorded(y)

    def is_forbidden(self, values: Values) -> bool:
        """Whether any of these points predicts data that the first reference rules out."""
        is_defined, *arguments = self._program(values)
        own = arguments[: len(self.family.arguments)]
        return bool(np.any((is_defined > 0) & self._is_outside(own, self.references[0])))

    def at_arguments(
        self, arguments: Sequence[Array], values: Values, nodes: int, spread: _Spread | None = None
    ) -> list[Array]:
        """S against each reference, as a column or a number."""
        family, covariance = self.family, self.observation.covariance
        if formula := closed_forms.ENTROPY.get(family.name):
            per_row = formula(*arguments)
        else:
            self.uses_nodes = True
            per_row = expected(
                lambda x: -log_density(family, x, arguments), family, arguments, nodes
            )
        entropy = self._over_data(per_row, arguments) + expected_rows(family, arguments)
        entropy = entropy + (covariance.log_root_determinant(values)[:, None] if covariance else 0)
        marginal = self._marginal(arguments, values, spread)
        return [
            entropy
            - (
                self._against_correlated(arguments, values, spread, reference)
                if reference.covariance
                else self._against_independent(marginal, reference, nodes)
            )
            for reference in self.references
        ]

    def _marginal(
        self, arguments: Sequence[Array], values: Values, spread: _Spread | None
    ) -> list[Array]:
        """The arguments of each row's own distribution, whatever the other rows hold."""
        marginal = list(arguments)
        if covariance := self.observation.covariance:
            marginal[1] = arguments[1] * np.sqrt(covariance.variances(values))
        if spread:
            added = np.matmul((spread.sds**2).transpose(1, 2, 0), (spread.curves**2).swapaxes(0, 1))
            marginal[1] = np.sqrt(marginal[1] ** 2 + added[:, 0])
        return marginal

    def _against_independent(
        self, marginal: Sequence[Array], reference: ColumnReference, nodes: int
    ) -> Array:
        other, transform = reference.family, self.observation.transform
        if not (other or transform):
            return np.zeros(1)
        per_row = None
        if other and not transform:
            per_row = closed_forms.cross_entropy(self.family, marginal, other, reference.arguments)
        if per_row is None:
            self.uses_nodes = True
            per_row = expected(lambda y: self._surprise(y, reference), self.family, marginal, nodes)
        per_row = np.where(self._is_outside(marginal, reference), np.inf, per_row)
        unseen = expected_rows(other, reference.arguments) if other else 0.0
        return self._over_data(per_row, marginal) + unseen

    def _surprise(self, y: Array, reference: ColumnReference) -> Array:
        """Minus the reference's log density, on the scale on which the column is modelled."""
        observation = self.observation
        if observation.transform is None:
            return -reference.log_density(y)
        y = y + np.zeros(self._rows)
        raw = observation.as_recorded(y)
        slopes = np.where(observation.has_density(y), observation.transform.log_slope(raw), 0)
        return slopes - reference.log_density(raw)

    def _against_correlated(
        self,
        arguments: Sequence[Array],
        values: Values,
        spread: _Spread | None,
        reference: ColumnReference,
    ) -> Array:
        rows, covariance = self._rows, self.observation.covariance
        mean, variance = closed_forms.MOMENTS[self.family.name](*arguments)
        squares = self._total(reference.whiten(mean - reference.arguments[0] + np.zeros(rows)) ** 2)
        if covariance:
            if covariance.parameters or reference not in self._traces:
                self._traces[reference] = covariance.trace_with(reference.precision, values)[
                    :, None
                ]
            squares = squares + variance * self._traces[reference]
        else:
            squares = squares + self._total(variance * np.diagonal(reference.precision))
        if spread:
            squares = squares + (
                spread.sds**2 * self._total(reference.whiten(spread.curves) ** 2)
            ).sum(0)
        return reference.log_volume(rows) + squares / 2

    def _is_outside(self, arguments: Sequence[Array], reference: ColumnReference) -> Array:
        if reference.family is None:
            return np.zeros(1, dtype=bool)
        low, high = map(self.observation.in_own_units, closed_forms.limits(self.family, arguments))
        least, most = closed_forms.limits(reference.family, reference.arguments)
        return (low < least - _ROUNDING * np.abs(least)) | (high > most + _ROUNDING * np.abs(most))

    def _over_data(self, per_row: Array, arguments: Sequence[Array]) -> Array:
        """The sum over as many rows as a data set is expected to have."""
        if not self.observation.has_random_rows:
            return self._total(per_row)
        return self._total(per_row) / self._rows * expected_rows(self.family, arguments)

    def _total(self, term: Array) -> Array:
        """The sum over rows, as a column."""
        rows = self._rows
        return term.sum(-1, keepdims=True) if np.shape(term)[-1:] == (rows,) else term * rows


def _stacked(parts: Sequence[Array], rows: int) -> Array:
    return np.array(np.broadcast_arrays(np.zeros((1, rows)), *parts)[1:])
