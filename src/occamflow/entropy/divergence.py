"""S = -KL(p(D | parameters) || p0(D)), at many values of the parameters."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from occamflow.arrays import Array, Values, random_stream
from occamflow.entropy import closed_forms
from occamflow.entropy.nodes import expected
from occamflow.entropy.reference import Reference
from occamflow.evidence.likelihood.base import in_blocks
from occamflow.evidence.likelihood.triangles import stacked_triangles
from occamflow.model.expression import ZERO, add, multiply
from occamflow.model.law import log_density
from occamflow.model.linearity import linear_form
from occamflow.model.model import Model
from occamflow.model.program import Program

_CELLS = 2**15
_FIRST_NODES = 16
_MOST_NODES = 2048  # more where there are no parameters
_NODE_ERROR = 1e-3
_ROUNDING = 1e-12


class _Spread(NamedTuple):
    """What normal priors on linear parameters add to the data: curves, and the sd of each."""

    curves: Array  # (curves, points or 1, rows)
    sds: Array  # (curves, points or 1, 1)


class Divergence:
    """Of a model without a block. Those parameters in `linear` are integrated out exactly."""

    def __init__(
        self, model: Model, references: Sequence[Reference], linear: Sequence[str] = ()
    ) -> None:
        self.model, self.references, self.linear = model, references, tuple(linear)
        self.names = tuple(name for name in model.prior.names if name not in linear)
        self.nodes = _FIRST_NODES
        self.error = 0.0  # that comes of the nodes
        self._uses_nodes = False
        law, laws = model.law, model.prior.laws
        formulas = list(law.arguments)
        if linear:
            form = linear_form(formulas[0], linear)
            assert form is not None
            means = (
                multiply(laws[name].arguments[0], form[name])
                for name in linear
                if laws[name].arguments[0] != ZERO
            )
            formulas[0] = add(form.get(None, ZERO), *means)
            formulas += [*model.noise, *(form[name] for name in linear)]
            formulas += [laws[name].arguments[1] for name in linear]
        self._program = Program([law.formula(law.distribution.requires), *formulas], model.data)
        self._per_row = model.data.operations(*formulas) / 2 + 4 + len(linear) ** 2 / 8
        self._traces: dict[Reference, float] = {}

    @property
    def cost(self) -> float:
        """Of one point, very roughly in nanoseconds."""
        return 300 + self.model.data.rows * (self._per_row + 10 * self.nodes * self._uses_nodes)

    def __call__(self, values: Values) -> Array:
        """(points, references). NaN where the likelihood is undefined."""
        at_once = max(_CELLS // max(self.model.data.rows, 1), 4)
        return np.concatenate([self._block(*some) for some in in_blocks(values, at_once)])

    def refine(self) -> "Divergence":
        """Take as many nodes as the first reference needs, on a spread of the prior."""
        most = _MOST_NODES if self.names else max(_MOST_NODES, 2**24 // self.model.data.rows)
        probes = self.model.prior.spread(
            int(np.clip(2**15 / self.model.data.rows, 4, 32)), random_stream(0)
        )
        coarse, changes = self(probes)[:, 0], [np.inf]
        while self._uses_nodes and self.nodes < most:
            self.nodes *= 2
            fine = self(probes)[:, 0]
            changes.append(float(np.nan_to_num(np.abs(fine - coarse), posinf=0).mean()))
            coarse, self.error = fine, changes[-1]
            # Twice running, since two coarse rules can agree by chance.
            if changes[-1] < _NODE_ERROR and changes[-2] < 10 * _NODE_ERROR:
                self.nodes //= 2
                break
        return self

    def is_forbidden(self, values: Values) -> bool:
        """Whether any of these points predicts data that the first reference rules out."""
        is_defined, *arguments = self._program(values)
        count = len(self.model.law.arguments)
        return bool(
            np.any((is_defined > 0) & self._is_outside(arguments[:count], self.references[0]))
        )

    def at_arguments(
        self, arguments: Sequence[Array], spread: _Spread | None = None
    ) -> list[Array]:
        """S against each reference, as a column or a number."""
        family, covariance = self.model.law.distribution, self.model.covariance
        if formula := closed_forms.ENTROPY.get(family.name):
            per_row = formula(*arguments)
        else:
            per_row = self._surprise(arguments, Reference(family, tuple(arguments)))
        entropy = self._total(per_row) + (covariance.log_root_determinant if covariance else 0)
        marginal = list(arguments)
        if covariance:
            marginal[1] = arguments[1] * np.sqrt(np.diagonal(covariance.matrix))
        if spread:
            added = np.matmul((spread.sds**2).transpose(1, 2, 0), (spread.curves**2).swapaxes(0, 1))
            marginal[1] = np.sqrt(marginal[1] ** 2 + added[:, 0])
        return [
            entropy
            - (
                self._against_correlated(arguments, spread, reference)
                if reference.covariance
                else self._against_independent(marginal, reference)
            )
            for reference in self.references
        ]

    def _block(self, count: int, values: Values) -> Array:
        is_defined, *parts = self._program(values)
        size = len(self.model.law.arguments)
        arguments, spread, extra = parts[:size], None, np.zeros(1)
        if self.linear:
            common, shape, *rest = parts[size:]
            curves = _stacked(rest[: len(self.linear)], self.model.data.rows)
            spread = _Spread(curves, _stacked(rest[len(self.linear) :], 1))
            extra = self._spread_entropy(spread, common, shape)
        found = np.empty((count, len(self.references)))
        for place, column in enumerate(self.at_arguments(arguments, spread)):
            found[:, place] = np.reshape(column, -1) + extra
        is_valid = self._total(is_defined) == self.model.data.rows
        for argument in arguments:
            is_valid = is_valid & (self._total(np.isnan(argument) * 1.0) == 0)
        return np.where(
            is_valid, np.nan_to_num(found, nan=-np.inf, neginf=-np.inf, posinf=np.inf), np.nan
        )

    def _spread_entropy(self, spread: _Spread, common: Array, shape: Array) -> Array:
        """By how much the spread raises the entropy of the noise: half a log determinant."""
        whitened, covariance = spread.curves / shape, self.model.covariance
        triangles = stacked_triangles(covariance.whiten(whitened) if covariance else whitened)
        scaled = triangles * (spread.sds / common).transpose(1, 2, 0)
        identity = np.broadcast_to(np.eye(len(self.linear)), scaled.shape)
        both = np.linalg.qr(np.concatenate([scaled, identity], axis=1), mode="r")
        return np.log(np.abs(np.einsum("pii->pi", both))).sum(1)

    def _against_independent(self, marginal: Sequence[Array], reference: Reference) -> Array:
        if reference.family is None:
            return np.zeros(1)
        family = self.model.law.distribution
        per_row = closed_forms.cross_entropy(
            family, marginal, reference.family, reference.arguments
        )
        if per_row is None:
            per_row = self._surprise(marginal, reference)
        return self._total(np.where(self._is_outside(marginal, reference), np.inf, per_row))

    def _against_correlated(
        self, arguments: Sequence[Array], spread: _Spread | None, reference: Reference
    ) -> Array:
        rows, covariance = self.model.data.rows, self.model.covariance
        mean, variance = closed_forms.MOMENTS[self.model.law.distribution.name](*arguments)
        squares = self._total(reference.whiten(mean - reference.arguments[0] + np.zeros(rows)) ** 2)
        if covariance:
            if reference not in self._traces:
                self._traces[reference] = float(np.vdot(reference.precision, covariance.matrix))
            squares = squares + variance * self._traces[reference]
        else:
            squares = squares + self._total(variance * np.diagonal(reference.precision))
        if spread:
            squares = squares + (
                spread.sds**2 * self._total(reference.whiten(spread.curves) ** 2)
            ).sum(0)
        return reference.log_volume(rows) + squares / 2

    def _surprise(self, arguments: Sequence[Array], reference: Reference) -> Array:
        other = reference.family
        assert other is not None
        self._uses_nodes = True
        family = self.model.law.distribution
        return expected(
            lambda x: -log_density(other, x, reference.arguments), family, arguments, self.nodes
        )

    def _is_outside(self, arguments: Sequence[Array], reference: Reference) -> Array:
        if reference.family is None:
            return np.zeros(1, dtype=bool)
        low, high = closed_forms.limits(self.model.law.distribution, arguments)
        least, most = closed_forms.limits(reference.family, reference.arguments)
        return (low < least - _ROUNDING * np.abs(least)) | (high > most + _ROUNDING * np.abs(most))

    def _total(self, term: Array) -> Array:
        """The sum over rows, as a column."""
        rows = self.model.data.rows
        return term.sum(-1, keepdims=True) if np.shape(term)[-1:] == (rows,) else term * rows


def _stacked(parts: Sequence[Array], rows: int) -> Array:
    return np.array(np.broadcast_arrays(np.zeros((1, rows)), *parts)[1:])
