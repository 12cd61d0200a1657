"""The ways to factorise a sum of covariances. Each gives the same likelihood, at its own cost."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property

import numpy as np

from occamflow import limits
from occamflow.arrays import Array, Values
from occamflow.errors import StudyError, listing
from occamflow.model.expression import ZERO, Expression, Number, add, names_in
from occamflow.model.linearity import factorise
from occamflow.model.noise.factors import EPSILON, Basis, CovarianceRoot, Diagonalised, Triangular
from occamflow.model.noise.kalman import Filter
from occamflow.model.noise.kernels import KERNELS
from occamflow.model.noise.terms import CovarianceTerm, Diagonal, Process, ScaledMatrix
from occamflow.model.program import Data, Program, evaluate

_USUAL_POINTS, _USUAL_COLUMNS = 2000, 3  # of an evidence, by which the solvers are compared
_MOST_STATES = 16  # to follow groups at once. Time goes as their cube, and memory as their square
# Eigenvalues are good to a share of the largest, so rows of very unequal scale lose their digits.
_MOST_UNEQUAL = 1e6


class CovarianceSolver(ABC):
    """A way to factorise one covariance, with an estimate of the time and memory that it takes.

    Costs are for one point of the parameters, roughly in nanoseconds.
    """

    cost: float  # of a factor
    column_cost: float  # of whitening one column
    first_cost = 0.0  # of the work that is done once for all points
    numbers: int  # that a factor holds for each point
    least_batch = 1  # of points, below which NumPy's overhead is most of the cost
    # Rounding can change a row's variance, given the other rows, by this share of its whole.
    rounding: float

    def is_ready(self) -> bool:
        """Do the work that all points share, and return whether it succeeded."""
        return True

    @abstractmethod
    def factor(self, values: Values) -> CovarianceRoot:
        """Return the root at each point of the values, or at one if the covariance uses none."""


class Arguments:
    """Evaluates the formulas of some terms. Each value has shape (points or 1, rows or 1)."""

    def __init__(self, terms: Sequence[CovarianceTerm], data: Data) -> None:
        self._terms = terms
        self._program = Program([formula for term in terms for formula in term.formulas], data)

    def __call__(self, values: Values) -> list[list[Array]]:
        results = map(np.atleast_2d, self._program(values))
        return [[next(results) for _ in term.formulas] for term in self._terms]


class Dense(CovarianceSolver):
    """Cholesky's method at every point, which suits any covariance.

    Groups of rows that no term links are factorised as separate blocks.
    """

    def __init__(self, terms: Sequence[CovarianceTerm], data: Data) -> None:
        self._data = data
        self._blocks = _independent_blocks(terms, data)
        self._free = [term for term in terms if names_in(*term.formulas)]
        self._known = [term for term in terms if term not in self._free]
        self._arguments = Arguments(self._free, data)
        self.numbers = sum(rows.size * rows.shape[1] for rows in self._blocks)
        cubes = sum(rows.size * rows.shape[1] ** 2 for rows in self._blocks)
        self.cost = 2000 + self.numbers * (2 + 1.5 * len(self._free)) + 0.008 * cubes
        self.rounding = EPSILON * max(rows.shape[1] for rows in self._blocks)
        self.column_cost = 500 + 0.15 * self.numbers + 5 * data.rows

    def factor(self, values: Values) -> CovarianceRoot:
        arguments = self._arguments(values)
        matrices = [
            known + sum_among(rows, self._free, arguments)
            for rows, known in zip(self._blocks, self._known_matrices, strict=True)
        ]
        return Triangular(self._blocks, matrices)

    @cached_property
    def _known_matrices(self) -> list[Array]:
        """For each size of block, the sum of the terms that hold no parameter."""
        arguments = Arguments(self._known, self._data)({})
        return [sum_among(rows, self._known, arguments) for rows in self._blocks]


class Factorised(CovarianceSolver):
    """A solver for one or two known matrices times factors, as in a known covariance plus jitter.

    A basis in which both are diagonal (a generalised eigendecomposition) is found once, and serves
    every point.
    """

    def __init__(self, parts: Mapping[Expression, Sequence[CovarianceTerm]], data: Data) -> None:
        """`parts` has, for each factor, the terms without parameters that it multiplies."""
        self._parts, self._data = list(parts.values()), data
        self._weights = Program(list(parts), data)
        self.numbers, self.rounding = data.rows, EPSILON * data.rows
        self.cost = 3.0 * data.rows
        self.column_cost = data.rows * (1 + 0.03 * data.rows)
        self.first_cost = (0.02 if len(parts) == 1 else 0.3) * data.rows**3

    @classmethod
    def of(cls, terms: Sequence[CovarianceTerm], data: Data) -> "Factorised | None":
        """Return the solver, or None if the terms are not of its form or too unequal in scale."""
        factors: dict[CovarianceTerm, list[Expression]] = defaultdict(list)
        for factor, known in (pair for term in terms for pair in term.as_multiples(data)):
            if names_in(*known.formulas):
                return None
            factors[known].append(factor)
        parts: dict[Expression, list[CovarianceTerm]] = defaultdict(list)
        for known, multiples in factors.items():
            constant, factor = factorise(add(*multiples), lambda part: bool(names_in(part)))
            parts[factor].append(known.times(constant))
        if len(parts) == 2:
            first, second = (np.abs(total_variances(part, data, {})) for part in parts.values())
            in_both = (first > 0) & (second > 0)
            ratios = first[in_both] * second.sum() / (second[in_both] * first.sum())
            if (np.maximum(ratios, 1 / ratios) > _MOST_UNEQUAL).any():
                return None
        return cls(parts, data) if len(parts) <= 2 else None

    def is_ready(self) -> bool:
        with suppress(np.linalg.LinAlgError):
            return bool(self._diagonalised)
        return False

    def factor(self, values: Values) -> CovarianceRoot:
        basis, diagonals = self._diagonalised
        pairs = zip(self._weights(values), diagonals, strict=True)
        return Diagonalised(
            basis, np.atleast_2d(sum(weight * diagonal for weight, diagonal in pairs))
        )

    @cached_property
    def _diagonalised(self) -> tuple[Basis, Array]:
        """The shared basis, and each part's diagonal in it."""
        data, rows = self._data, np.arange(self._data.rows)[None]
        match self._parts:
            case [[ScaledMatrix((Number(1.0),), _, known)]]:  # whose basis all models share
                return known.basis, np.ones((1, data.rows))
        matrices = [
            sum_among(rows, terms, Arguments(terms, data)({}))[0, 0] for terms in self._parts
        ]
        if len(matrices) == 1:
            return Basis.of_one(*matrices), np.ones((1, data.rows))
        return Basis.of_two(*matrices)


class StateSpace(CovarianceSolver):
    """A Kalman filter, for processes along one time whose kernels have a state-space form.

    Its cost is in proportion to the number of rows.
    """

    def __init__(self, terms: Sequence[CovarianceTerm], data: Data) -> None:
        self._data = data
        self._processes = [term for term in terms if isinstance(term, Process)]
        self._arguments = Arguments(self._processes, data)
        self._variance = Program([add(*(term.formulas[0] for term in _diagonals(terms)))], data)
        self._states = sum(process.kernel.states for process in self._processes)
        self.numbers, self.rounding = 8 * data.rows * self._states**2, EPSILON * data.rows**0.5
        self.least_batch = 2**16 // data.rows + 1
        self.cost = data.rows * (12 * self._states**2 + 3 * self._states**3)
        self.column_cost = data.rows * (2 * self._states + 2 * self._states**2)

    @classmethod
    def of(cls, terms: Sequence[CovarianceTerm], data: Data) -> "StateSpace | None":
        """Return the solver, or None if any term lacks that form or there are too many states."""
        processes = [term for term in terms if isinstance(term, Process)]
        times = {process.time for process in processes}
        if len(processes) + len(_diagonals(terms)) < len(terms) or len(times) != 1:
            return None
        if names_in(*times) or not all(process.kernel.states for process in processes):
            return None
        if len({process.group for process in processes}) == 1:
            return cls(terms, data)
        # Groups that overlap must all be followed at once, each with a state of its own.
        apart, states = _diagonals(terms), 0
        for process in processes:
            groups = np.unique(evaluate(process.group, data))
            states += len(groups) * process.kernel.states
            if states > _MOST_STATES or any(map(data.varies_by_row, process.shape)):
                return None
            apart += [process.only_in(float(group)) for group in groups]
        return cls(apart, data)

    def factor(self, values: Values) -> CovarianceRoot:
        order, steps, continues = self._series

        def in_time(by_row: Array) -> Array:
            return by_row if by_row.shape[1] == 1 else by_row.take(order, 1)

        variance = in_time(np.atleast_2d(self._variance(values)[0]))
        arguments = [
            [*map(in_time, (amplitude, *shape))]
            for amplitude, _time, _group, *shape in self._arguments(values)
        ]
        points = max(map(len, (variance, *(part for parts in arguments for part in parts))))
        transition = np.zeros((self._states, self._states, points, len(order)))
        loading = np.zeros((self._states, points, max(parts[0].shape[1] for parts in arguments)))
        start = 0
        for process, (amplitude, *shape) in zip(self._processes, arguments, strict=True):
            assert process.kernel.transition
            states = slice(start, start + process.kernel.states)
            transition[states, states] = process.kernel.transition(steps, *shape)
            loading[start], start = amplitude, states.stop
        transition[..., ~continues] = 0
        return Filter(order, transition, loading, variance)

    @cached_property
    def _series(self) -> tuple[Array, Array, Array]:
        """The rows in order of group and time, the step to each next row, and whether it is in the
        same group.
        """
        first, data = self._processes[0], self._data
        time, group = (
            np.broadcast_to(evaluate(formula, data), data.rows)
            for formula in (first.time, first.group)
        )
        order = np.lexsort((time, group))
        following = np.append(order[1:], order[-1])
        return order, np.abs(time[following] - time[order]), group[following] == group[order]


def suitable(terms: Sequence[CovarianceTerm], data: Data) -> list[CovarianceSolver]:
    """Return the solvers for these terms, quickest first, or raise a StudyError
    if none can cope.
    """

    def usual_cost(solver: CovarianceSolver) -> float:
        return solver.first_cost / _USUAL_POINTS + solver.cost + _USUAL_COLUMNS * solver.column_cost

    is_small = data.rows <= limits.MATRIX_ROWS
    solvers = [
        StateSpace.of(terms, data) if data.rows else None,
        Factorised.of(terms, data) if is_small else None,
        dense if (dense := Dense(terms, data)).numbers <= limits.MATRIX_ROWS**2 else None,
    ]
    if any(solvers):
        return sorted(filter(None, solvers), key=usual_cost)
    with_states = [name for name, kernel in KERNELS.items() if kernel.states]
    raise StudyError(
        f"this covariance needs a whole matrix, which may have at most {limits.MATRIX_ROWS:,} "
        f"rows, and the data have {data.rows:,}. Bin the data, or use {listing(with_states)}: "
        "along one column of times, and with no matrix beside them, these take any number of rows."
    )


def total_variances(terms: Sequence[CovarianceTerm], data: Data, values: Values) -> Array:
    """Return the diagonal of the terms' sum, with shape (points or 1, rows)."""
    pairs = zip(terms, Arguments(terms, data)(values), strict=True)
    return sum((term.variances(arguments) for term, arguments in pairs), np.zeros((1, data.rows)))


def _diagonals(terms: Sequence[CovarianceTerm]) -> list[CovarianceTerm]:
    return [term for term in terms if isinstance(term, Diagonal)]


def sum_among(
    rows: Array, terms: Sequence[CovarianceTerm], arguments: Sequence[Sequence[Array]]
) -> Array:
    """Return the sum of the terms' `CovarianceTerm.among`."""
    parts = (term.among(rows, values) for term, values in zip(terms, arguments, strict=True))
    return sum(parts, np.zeros((1, *rows.shape, rows.shape[1])))


def _independent_blocks(terms: Sequence[CovarianceTerm], data: Data) -> list[Array]:
    """Return the rows of groups that no term links, as one array (blocks, size) for each size."""
    linking = [term for term in terms if not isinstance(term, Diagonal)]
    groupings = {term.group if isinstance(term, Process) else ZERO for term in linking}
    if groupings == {ZERO} or len(groupings) > 1 or not data.rows:
        return [np.arange(data.rows)[None]]
    groups = evaluate(groupings.pop(), data) if groupings else np.arange(data.rows)
    groups = np.broadcast_to(groups, data.rows)
    order = np.argsort(groups, kind="stable")
    _, starts, sizes = np.unique(groups[order], return_index=True, return_counts=True)
    return [order[starts[sizes == size, None] + np.arange(size)] for size in np.unique(sizes)]
