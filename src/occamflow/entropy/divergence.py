"""S = -KL(p(D | parameters) || p0(D)), at many values of the parameters."""

from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np

from occamflow.arrays import Array, Values, normalised, random_stream
from occamflow.entropy.nodes import score_nodes
from occamflow.entropy.reference import Reference
from occamflow.entropy.statement import StatementDivergence
from occamflow.evidence.likelihood.base import in_blocks
from occamflow.evidence.likelihood.integrable import linear_candidates
from occamflow.model.expression import Name
from occamflow.model.model import Model
from occamflow.model.simulation import carried, with_columns_as

_CELLS = 2**15
_FIRST_NODES = 16
_MOST_NODES = 2048  # more where there are no parameters
_NODE_ERROR = 1e-3


def part_of_the_noise(model: Model) -> tuple[str, ...]:
    """The linear parameters that a Divergence can integrate: none, if columns explain others."""
    is_chained = any(map(model.causes, model.observations))
    return () if is_chained else linear_candidates(model, only_normal=True)


class Divergence:
    """Of a model without basis terms. Those parameters in `linear` are integrated out exactly.

    It is the sum of the statements' own. One that uses another's column is averaged over that.
    """

    def __init__(
        self, model: Model, references: Sequence[Reference], linear: Sequence[str] = ()
    ) -> None:
        self.model, self.references, self.linear = model, references, tuple(linear)
        self.names = tuple(name for name in model.prior.names if name not in linear)
        self.nodes = _FIRST_NODES
        self.error = 0.0  # that comes of the nodes
        self._causes = {own.column: model.causes(own) for own in model.observations}
        self.statements = [
            StatementDivergence(
                with_columns_as(
                    own, {cause.column: Name(cause.column) for cause in model.causes(own)}
                ),
                model.prior,
                [reference.columns[own.column] for reference in references],
                self.linear,
            )
            for own in model.observations
        ]
        self._drawn = list({own.column: 0 for causes in self._causes.values() for own in causes})

    @property
    def cost(self) -> float:
        """Of one point, very roughly in nanoseconds."""
        each = sum(own.cost(self.nodes) for own in self.statements)
        return 300 + each * (self.nodes if self._drawn else 1)

    def __call__(self, values: Values) -> Array:
        """(points, references). NaN where the likelihood is undefined."""
        at_once = max(_CELLS // max(self.model.rows, 1), 4)
        return np.concatenate([self._block(*some) for some in in_blocks(values, at_once)])

    def refine(self) -> "Divergence":
        """Take as many nodes as the first reference needs, on a spread of the prior."""
        rows = self.model.rows
        most = _MOST_NODES if self.names else max(_MOST_NODES, 2**24 // rows)
        probes = self.model.prior.spread(int(np.clip(2**15 / rows, 4, 32)), random_stream(0))
        coarse, changes = self(probes)[:, 0], [np.inf]
        uses_nodes = self._drawn or any(own.uses_nodes for own in self.statements)
        while uses_nodes and self.nodes < most:
            self.nodes *= 2
            fine = self(probes)[:, 0]
            changes.append(float(np.nan_to_num(np.abs(fine - coarse), posinf=0).mean()))
            coarse, self.error = fine, changes[-1]
            # Twice running, since two coarse rules can agree by chance.
            if changes[-1] < _NODE_ERROR and changes[-2] < 10 * _NODE_ERROR:
                self.nodes //= 2
                break
        return self

    def forbidden(self, values: Values) -> StatementDivergence | None:
        """A statement that, at one of these points, predicts what the first reference rules out."""
        given = self._given(values, dict.fromkeys(self._drawn, 0.0))
        return next((own for own, at in given if own.is_forbidden(at)), None)

    def infinite(self, values: Values) -> StatementDivergence:
        """The statement whose part of S is the lowest at any of these points."""
        given = self._given(values, dict.fromkeys(self._drawn, 0.0))
        return min(given, key=lambda pair: np.fmin.reduce(pair[0](pair[1], self.nodes)[0][:, 0]))[0]

    def _block(self, count: int, values: Values) -> Array:
        total = np.zeros((count, len(self.references)))
        scores = score_nodes(int(np.ceil(self.nodes ** (1 / max(len(self._drawn), 1)))))
        grid = np.array(list(product(scores, repeat=len(self._drawn))))
        for weight, node in zip(normalised(-0.5 * (grid**2).sum(1)), grid, strict=True):
            given = self._given(values, dict(zip(self._drawn, node, strict=True)))
            parts, spreads = zip(*(own(at, self.nodes) for own, at in given), strict=True)
            total += weight * sum(parts)
        return total + self._spread_entropy([own for own in spreads if own is not None])

    def _given(
        self, values: Values, scores: dict[str, float]
    ) -> Iterator[tuple[StatementDivergence, Values]]:
        """Each statement with its values, which include its causes' columns at these scores."""
        drawn: dict[str, Array] = {}
        for statement, own in zip(self.statements, self.model.observations, strict=True):
            causes = self._causes[own.column]
            given = {**values, **{of.column: carried(drawn[of.column], of, own) for of in causes}}
            if own.column in scores:
                drawn[own.column] = statement.quantiles(given, scores[own.column])
            yield statement, given

    def _spread_entropy(self, triangles: Sequence[Array]) -> Array:
        """By how much the linear parameters raise the noise's entropy: half a log determinant."""
        if not triangles:
            return np.zeros(1)
        stacked = np.concatenate(np.broadcast_arrays(*triangles, np.eye(len(self.linear))), axis=1)
        both = np.linalg.qr(stacked, mode="r")
        return np.log(np.abs(np.einsum("pii->pi", both))).sum(1, keepdims=True)
