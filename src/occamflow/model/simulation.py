"""Data sets simulated from a model: before the data from its prior, or after from a posterior."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from occamflow.arrays import Array, Random, Values, slices, take
from occamflow.model.expression import Column, Expression, Name, columns_in
from occamflow.model.model import Model
from occamflow.model.noise.covariance import Covariance
from occamflow.model.observation import Observation
from occamflow.model.program import Program

_CELLS = 2**18  # (draw, row, function) at a time
_MOST_EVENTS = 100_000  # expected in one data set, unless the data themselves hold as many


@dataclass(frozen=True)
class DataSets:
    """Other values of the observed columns, each (sets, rows) and in the column's own units.

    A set with fewer events than the longest is filled up with NaN. A set that has overflowed holds
    infinity, and one with a draw to which no value of the column answers holds minus infinity.
    """

    columns: Mapping[str, Array]

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def __getitem__(self, index: slice | Array) -> "DataSets":
        return DataSets(take(self.columns, index))

    def one(self, index: int) -> dict[str, Array]:
        """Return the columns of one set, without any padding."""
        return {name: sets[index][~np.isnan(sets[index])] for name, sets in self.columns.items()}

    @property
    def rows(self) -> int:
        """The number of rows in a set, with any padding, summed over the columns."""
        return sum(sets.shape[1] for sets in self.columns.values())

    @property
    def is_finite(self) -> Array:
        """For each set, whether it holds no infinity."""
        return ~np.any([np.isinf(sets).any(1) for sets in self.columns.values()], axis=0)

    @property
    def is_impossible(self) -> Array:
        """For each set, whether it holds a draw to which no value of the column answers."""
        return np.any([np.isneginf(sets).any(1) for sets in self.columns.values()], axis=0)

    def where(self, is_kept: Array, others: "DataSets") -> "DataSets":
        """Return these sets where the mask holds, and the others elsewhere."""
        columns = {}
        for name, sets in self.columns.items():
            width = max(sets.shape[1], others.columns[name].shape[1])
            both = (_padded(part, width) for part in (sets, others.columns[name]))
            columns[name] = np.where(is_kept[:, None], *both)
        return DataSets(columns)


def prior_values(model: Model, count: int, random: Random) -> dict[str, Array]:
    """Draw from the prior, and draw again the few points at which the likelihood is undefined."""
    values = model.prior.draw(count, random)
    while values and (redrawn := np.flatnonzero(~is_defined(model, values, count))).size:
        for name, fresh in model.prior.draw(len(redrawn), random).items():
            values[name][redrawn] = fresh
    return values


def is_defined(model: Model, values: Values, count: int) -> Array:
    """Return, for each of `count` points, whether the likelihood is defined in every row."""
    defined = np.ones(count, dtype=bool)
    for observation in model.observations:
        for batch in slices(count, _CELLS // _cells(observation)):
            is_allowed, *arguments = observation.conditions(take(values, batch))
            for test in (is_allowed > 0, *(argument == argument for argument in arguments)):
                defined[batch] &= np.atleast_2d(test.all(0) if test.ndim == 3 else test).all(1)
    return defined


def replicates(model: Model, values: Values, count: int, random: Random) -> DataSets:
    """Simulate one data set for each of `count` draws of the parameters.

    Basis coefficients that `values` lacks are drawn from their prior, which must then be Gull's,
    with range=. A column that stands on the right of another statement is there as simulated.
    """
    columns: dict[str, Array] = {}
    for observation in model.observations:
        causes = {
            cause.column: carried(columns[cause.column], cause, observation)
            for cause in model.causes(observation)
        }
        columns[observation.column] = _simulated(observation, values, causes, count, random)
    return DataSets(columns)


def carried(sets: Array, source: Observation, target: Observation) -> Array:
    """Return other values of the source's column, on the rows of the target statement.

    Rows that the source lacks, because of a gap, keep what was recorded.
    """
    theirs, ours = (part.data.number_of(np.arange(part.data.rows)) for part in (source, target))
    if np.array_equal(theirs, ours):
        return sets
    places = np.searchsorted(theirs, ours).clip(max=len(theirs) - 1)
    return np.where(theirs[places] == ours, sets[..., places], target.data.columns[source.column])


def with_columns_as(observation: Observation, meanings: Mapping[str, Expression]) -> Observation:
    """Return the statement with formulas in the place of some columns on its right."""
    if not meanings:
        return observation
    return observation.rewritten(
        lambda node: meanings.get(node.name, node) if isinstance(node, Column) else node
    )


def with_observed(model: Model, columns: Mapping[str, Array]) -> Model:
    """Return the same model, with its priors as they are, on other values of
    the observed columns.
    """
    observations = []
    for observation in model.observations:
        data, raw = observation.data, columns[observation.column]
        if observation.has_random_rows:
            # Each new event takes the other columns of an old one.
            old = np.arange(len(raw)) % data.rows if data.rows else np.zeros(0, int)
            data = replace(data.at_rows(old), rows=len(raw), row_numbers=None)
        causes = {
            cause.column: carried(columns[cause.column], cause, observation)
            for cause in model.causes(observation)
        }
        data = data.with_columns({**causes, observation.column: raw})
        covariance = observation.covariance and observation.covariance.on(data)
        observations.append(replace(observation, data=data, covariance=covariance))
    return replace(model, observations=tuple(observations))


def basis_functions(
    observation: Observation, values: Values, fitted: Observation | None = None
) -> Array:
    """Return the basis functions on the rows, with shape (draws or 1, functions, rows).

    If `fitted` is given, they take their anchors from its rows.
    """
    block = observation.block
    assert block is not None
    arguments = Program(block.formulas, observation.data)(values)
    anchoring = (
        Program(fitted.block.formulas, fitted.data)(values)
        if fitted and fitted.block
        else arguments
    )
    names = observation.basis_parameters
    functions = np.empty((block.size, len(values[names[0]]) if names else 1, observation.data.rows))
    block.fill(functions, arguments, block.anchors(anchoring))
    return functions.transpose(1, 0, 2)


def basis_directions(observation: Observation, values: Values) -> tuple[Array, Array]:
    """Return the QR factorisation of the basis: orthonormal curves, and the triangle R."""
    directions, triangles = np.linalg.qr(basis_functions(observation, values).mT)
    # Signs are fixed, so that the curves move smoothly with any parameters.
    signs = np.where(np.einsum("pii->pi", triangles) < 0, -1.0, 1.0)[..., None]
    return signs * directions.mT, signs * triangles


def _simulated(
    fitted: Observation, values: Values, causes: Values, count: int, random: Random
) -> Array:
    """Simulate one statement's column, (sets, rows), given the simulated columns on its right."""
    # The simulated causes differ from set to set, just as parameters do.
    observation = with_columns_as(fitted, {name: Name(name) for name in causes})
    values, counts = {**values, **causes}, None
    if observation.has_random_rows:
        counts, observation = _events(observation, values, count, random)
    distribution, block, rows = observation.distribution, observation.block, observation.data.rows
    program = Program(distribution.arguments, observation.data)
    sets = np.empty((count, rows))
    for batch in slices(count, _CELLS // _cells(observation)):
        drawn = take(values, batch)
        scores = random.standard_normal((batch.stop - batch.start, rows))
        if fitted.covariance:
            scores = _coloured(scores, fitted.covariance, drawn, take(causes, batch))
        sets[batch] = distribution.family.from_score(scores, program(drawn))
        if block and observation.coefficients in drawn:
            functions = basis_functions(observation, drawn, fitted if causes else None)
            sets[batch] += np.vecmat(drawn[observation.coefficients], functions)
        elif block:
            assert block.range is not None
            sd = Program([block.range], observation.data)(drawn)[0] * np.sqrt(rows / block.size)
            weights = sd * random.standard_normal((len(scores), block.size))
            sets[batch] += np.vecmat(weights, basis_directions(observation, drawn)[0])
    raw = _in_own_units(sets, observation)
    if counts is not None:
        raw[np.arange(rows) >= counts[:, None]] = np.nan
        raw[counts < 0] = np.inf
    return raw


def _coloured(scores: Array, covariance: Covariance, values: Values, causes: Values) -> Array:
    """Turn scores into correlated noise, set by set if the covariance uses simulated columns."""
    if causes.keys().isdisjoint(columns_in(*covariance.formulas)):
        return covariance.colour(scores, values)
    parts = []
    for place, row in enumerate(scores):
        data = covariance.data.with_columns({name: sets[place] for name, sets in causes.items()})
        parts.append(covariance.on(data).colour(row[None], take(values, slice(place, place + 1))))
    return np.concatenate(parts)


def _events(
    observation: Observation, values: Values, count: int, random: Random
) -> tuple[Array, Observation]:
    """Draw each set's number of events, or -1 if too many; and give the statement rows for all."""
    distribution, data = observation.distribution, observation.data
    assert distribution.family.expected_rows is not None
    (expected,) = Program([distribution.formula(distribution.family.expected_rows)], data)(values)
    expected = np.broadcast_to(np.ravel(expected), count)
    is_within = expected <= max(_MOST_EVENTS, 10 * data.rows)
    counts = np.where(is_within, random.poisson(np.where(is_within, expected, 0)), -1)
    rows = max(int(counts.max(initial=0)), 1)
    columns = {name: np.resize(column, rows) for name, column in data.columns.items()}
    return counts, replace(observation, data=replace(data, rows=rows, columns=columns))


def _in_own_units(sets: Array, observation: Observation) -> Array:
    """Undo any transform, and mark overflows and impossible draws as `DataSets` describes."""
    raw, transform = observation.as_recorded(sets), observation.transform
    raw = np.where(np.isfinite(raw), raw, np.inf)
    return np.where(sets < transform.lowest, -np.inf, raw) if transform else raw


def _padded(sets: Array, width: int) -> Array:
    return np.pad(sets, ((0, 0), (0, width - sets.shape[1])), constant_values=np.nan)


def _cells(observation: Observation) -> int:
    """Return how many numbers one draw of the statement takes."""
    block = observation.block
    functions = block.size if block and observation.basis_parameters else 1
    return max(observation.data.rows, 1) * functions
