"""One statement's part of S: the entropy of its column, less its cross-entropy with a reference."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from occamflow.arrays import Array, Values
from occamflow.entropy import closed_forms
from occamflow.entropy.nodes import expected
from occamflow.entropy.reference import ColumnReference
from occamflow.evidence.likelihood.triangles import stacked_triangles
from occamflow.model.distribution import expected_rows, log_density
from occamflow.model.expression import ZERO, Expression, add, multiply
from occamflow.model.linearity import linear_form
from occamflow.model.observation import Observation
from occamflow.model.prior import Prior
from occamflow.model.program import Program

_ROUNDING = 1e-12


class _Spread(NamedTuple):
    """The scatter that normal priors on linear parameters add to the data: curves and sds."""

    curves: Array  # (curves, points or 1, rows)
    sds: Array  # (curves, points or 1, 1)


def split_mean(observation: Observation, linear: Sequence[str]) -> list[Expression]:
    """Split a normal statement's mean into an offset, and the factor of each linear parameter."""
    form = linear_form(observation.distribution.arguments[0], linear)
    assert form is not None
    return [form.get(name, ZERO) for name in (None, *linear)]


class StatementDivergence:
    """The part of S that one likelihood statement contributes, against several references.

    The parameters in `linear` enter a normal mean linearly and have normal priors. They are
    integrated out exactly, and so count as part of the noise.
    """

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
            offset, *factors = split_mean(observation, linear)
            means, sds = zip(*(distributions[name].arguments for name in linear), strict=True)
            terms = [term for term in zip(means, factors, strict=True) if ZERO not in term]
            formulas[0] = add(offset, *(multiply(*term) for term in terms))
            formulas += [*observation.noise, *factors, *sds]
        self._program = Program([observation.requirement, *formulas], observation.data)
        self._per_row = observation.data.operations(*formulas) / 2 + 4 + len(self._linear) ** 2 / 8
        self._traces: dict[ColumnReference, Array] = {}

    def cost(self, nodes: int) -> float:
        """Return the rough nanoseconds for one point, with so many quadrature nodes per row."""
        per_node = (20 if self.family.is_discrete else 5) * len(self.family.arguments)
        covariance = self.observation.covariance
        whitening = covariance.cost(len(self._linear)) if covariance else 0
        return self._rows * (self._per_row + per_node * nodes * self.uses_nodes) + whitening

    def __call__(self, values: Values, nodes: int) -> tuple[Array, Array | None]:
        """Return its part of S with shape (points, references), and NaN where that is undefined.

        That lacks the entropy which linear parameters add, as several statements may share them.
        For that purpose the second result holds the triangular QR factors of their curves, in units
        of the noise and of their priors. It is None without linear parameters.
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
        by_reference = self.at_arguments(arguments, values, nodes, spread)
        columns = (np.reshape(column, (-1, 1)) for column in by_reference)
        result = np.hstack(np.broadcast_arrays(*columns))
        is_valid = self._sum_over_rows(is_defined) == self._rows
        for argument in arguments:
            is_valid = is_valid & (self._sum_over_rows(np.isnan(argument) * 1.0) == 0)
        result = np.nan_to_num(result, nan=-np.inf, neginf=-np.inf, posinf=np.inf)
        return np.where(is_valid, result, np.nan), triangles

    def quantiles(self, values: Values, score: float) -> Array:
        """Return the column, in its recorded units, with every row at this normal score."""
        arguments = self._marginal(self._program(values)[1:], values, None)
        y = self.family.from_score(np.full((1, self._rows), score), arguments)
        return self.observation.as_recorded(y)

    def is_forbidden(self, values: Values) -> bool:
        """Return whether any of these points predicts data that the first reference rules out."""
        is_defined, *arguments = self._program(values)
        is_outside = self._is_outside(arguments[: len(self.family.arguments)], self.references[0])
        return bool(np.any((is_defined > 0) & is_outside))

    def at_arguments(
        self, arguments: Sequence[Array], values: Values, nodes: int, spread: _Spread | None = None
    ) -> list[Array]:
        """Return S against each reference, given the evaluated arguments of the distribution."""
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
        """Return the arguments of each row's marginal distribution, with the spread included."""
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
        """Return the cross-entropy with a reference whose rows are independent."""
        reference_family, transform = reference.family, self.observation.transform
        if not (reference_family or transform):
            return np.zeros(1)
        per_row = None
        if reference_family and not transform:
            per_row = closed_forms.cross_entropy(
                self.family, marginal, reference_family, reference.arguments
            )
        if per_row is None:
            self.uses_nodes = True
            per_row = expected(lambda y: self._surprise(y, reference), self.family, marginal, nodes)
        per_row = np.where(self._is_outside(marginal, reference), np.inf, per_row)
        unseen = expected_rows(reference_family, reference.arguments) if reference_family else 0.0
        return self._over_data(per_row, marginal) + unseen

    def _surprise(self, y: Array, reference: ColumnReference) -> Array:
        """Return minus the reference's log density, on the column's modelled scale."""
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
        """Return the cross-entropy with a correlated Gaussian, which needs only two moments."""
        rows, covariance = self._rows, self.observation.covariance
        mean, variance = closed_forms.MOMENTS[self.family.name](*arguments)
        squares = self._sum_over_rows(
            reference.whiten(mean - reference.arguments[0] + np.zeros(rows)) ** 2
        )
        if covariance:
            if covariance.parameters or reference not in self._traces:
                traces = covariance.trace_with(reference.precision, values)
                self._traces[reference] = traces[:, None]
            squares = squares + variance * self._traces[reference]
        else:
            squares = squares + self._sum_over_rows(variance * np.diagonal(reference.precision))
        if spread:
            squares = squares + (
                spread.sds**2 * self._sum_over_rows(reference.whiten(spread.curves) ** 2)
            ).sum(0)
        return reference.log_volume(rows) + squares / 2

    def _is_outside(self, arguments: Sequence[Array], reference: ColumnReference) -> Array:
        """Return whether each row's support reaches outside that of the reference."""
        if reference.family is None:
            return np.zeros(1, dtype=bool)
        low, high = map(self.observation.in_own_units, closed_forms.limits(self.family, arguments))
        least, most = closed_forms.limits(reference.family, reference.arguments)
        return (low < least - _ROUNDING * np.abs(least)) | (high > most + _ROUNDING * np.abs(most))

    def _over_data(self, per_row: Array, arguments: Sequence[Array]) -> Array:
        """Sum over as many rows as a data set is expected to have, which for events is random."""
        if not self.observation.has_random_rows:
            return self._sum_over_rows(per_row)
        return self._sum_over_rows(per_row) / self._rows * expected_rows(self.family, arguments)

    def _sum_over_rows(self, term: Array) -> Array:
        """Sum over rows to a column. A term that all rows share counts once for each."""
        rows = self._rows
        return term.sum(-1, keepdims=True) if np.shape(term)[-1:] == (rows,) else term * rows


def _stacked(parts: Sequence[Array], rows: int) -> Array:
    """Broadcast the parts to one array of shape (parts, points or 1, rows)."""
    return np.array(np.broadcast_arrays(np.zeros((1, rows)), *parts)[1:])
