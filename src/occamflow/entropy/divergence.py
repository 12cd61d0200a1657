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
from occamflow.model.observation import Observation
from occamflow.model.simulation import carried, with_columns_as

_NUMBERS_AT_ONCE = 2**15
_FIRST_NODES = 16
_MOST_NODES = 2048  # more where there are no parameters
_NODE_ERROR = 1e-3


def part_of_the_noise(model: Model) -> tuple[str, ...]:
    """Return the linear parameters that a `Divergence` can integrate out exactly.

    There are none if one statement uses another's column.
    """
    is_chained = any(map(model.causes, model.observations))
    return () if is_chained else linear_candidates(model, only_normal=True)


class Divergence:
    """S as a function of the parameters `names`, for a model without basis terms.

    The parameters in `linear` are integrated out exactly. S is the sum of the statements' parts. A
    statement that uses another's column is averaged over that column by quadrature.
    """

    def __init__(
        self, model: Model, references: Sequence[Reference], linear: Sequence[str] = ()
    ) -> None:
        self.model, self.references, self.linear = model, references, tuple(linear)
        self.names = tuple(name for name in model.prior.names if name not in linear)
        self.nodes = _FIRST_NODES
        self.error = 0.0  # that comes of the nodes
        self._causes = {each.column: model.causes(each) for each in model.observations}
        self.statements = [self._statement(observation) for observation in model.observations]
        # The observed columns that other statements use, and over which those are averaged.
        self._drawn = list(
            dict.fromkeys(cause.column for causes in self._causes.values() for cause in causes)
        )

    @property
    def cost(self) -> float:
        """The rough nanoseconds that one point takes."""
        per_node = sum(statement.cost(self.nodes) for statement in self.statements)
        return 300 + per_node * (self.nodes if self._drawn else 1)

    def __call__(self, values: Values) -> Array:
        """Return S with shape (points, references), and NaN where the likelihood is undefined."""
        at_once = max(_NUMBERS_AT_ONCE // max(self.model.rows, 1), 4)
        return np.concatenate([self._block(*block) for block in in_blocks(values, at_once)])

    def refine(self) -> "Divergence":
        """Double the quadrature nodes until S settles at some draws from the prior. Return self."""
        rows = self.model.rows
        most = _MOST_NODES if self.names else max(_MOST_NODES, 2**24 // rows)
        probes = self.model.prior.spread(int(np.clip(2**15 / rows, 4, 32)), random_stream(0))
        coarse, changes = self(probes)[:, 0], [np.inf]
        uses_nodes = self._drawn or any(statement.uses_nodes for statement in self.statements)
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
        """Return any statement that at these points predicts what the first reference rules out."""
        given = self._given(values, dict.fromkeys(self._drawn, 0.0))
        return next((statement for statement, at in given if statement.is_forbidden(at)), None)

    def infinite(self, values: Values) -> StatementDivergence:
        """Return the statement whose part of S is the lowest at any of these points."""
        given = self._given(values, dict.fromkeys(self._drawn, 0.0))
        lowest = {
            statement: np.fmin.reduce(statement(at, self.nodes)[0][:, 0]) for statement, at in given
        }
        return min(lowest, key=lowest.__getitem__)

    def _statement(self, observation: Observation) -> StatementDivergence:
        """Return a statement's divergence, with any observed columns on its right as parameters."""
        causes = {cause.column: Name(cause.column) for cause in self._causes[observation.column]}
        references = [reference.columns[observation.column] for reference in self.references]
        return StatementDivergence(
            with_columns_as(observation, causes), self.model.prior, references, self.linear
        )

    def _block(self, count: int, values: Values) -> Array:
        """Return S at `count` points, averaged over a grid of scores for the drawn columns."""
        total = np.zeros((count, len(self.references)))
        scores = score_nodes(int(np.ceil(self.nodes ** (1 / max(len(self._drawn), 1)))))
        grid = np.array(list(product(scores, repeat=len(self._drawn))))
        for weight, node in zip(normalised(-0.5 * (grid**2).sum(1)), grid, strict=True):
            given = self._given(values, dict(zip(self._drawn, node, strict=True)))
            parts, spreads = zip(
                *(statement(at, self.nodes) for statement, at in given), strict=True
            )
            total += weight * sum(parts)
        return total + self._spread_entropy([spread for spread in spreads if spread is not None])

    def _given(
        self, values: Values, scores: dict[str, float]
    ) -> Iterator[tuple[StatementDivergence, Values]]:
        """Yield each statement with its values, including its causes' columns at these scores."""
        drawn: dict[str, Array] = {}
        for statement, observation in zip(self.statements, self.model.observations, strict=True):
            column, given = observation.column, dict(values)
            for cause in self._causes[column]:
                given[cause.column] = carried(drawn[cause.column], cause, observation)
            if column in scores:
                drawn[column] = statement.quantiles(given, scores[column])
            yield statement, given

    def _spread_entropy(self, triangles: Sequence[Array]) -> Array:
        """Return the entropy that linear parameters add to the noise: half a log determinant."""
        if not triangles:
            return np.zeros(1)
        stacked = np.concatenate(np.broadcast_arrays(*triangles, np.eye(len(self.linear))), axis=1)
        both = np.linalg.qr(stacked, mode="r")
        return np.log(np.abs(np.einsum("pii->pi", both))).sum(1, keepdims=True)
