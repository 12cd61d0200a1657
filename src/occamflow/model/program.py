"""Evaluation of formulas on many parameter points at once."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from occamflow.arrays import Array, Values
from occamflow.errors import StudyError
from occamflow.model.derivatives import Tangent, chain_rule, combined
from occamflow.model.expression import (
    INDEX,
    Call,
    Column,
    Expression,
    Name,
    Number,
    Routine,
    calls_in,
    columns_in,
    names_in,
    substitute,
)
from occamflow.model.linearity import factorise
from occamflow.model.noise.matrix import KnownMatrix
from occamflow.model.parser import parse
from occamflow.model.vocabulary import (
    FUNCTIONS,
    OPERATORS,
    RELATIVE_COSTS,
    TESTS,
    USUAL_OPERATIONS,
    Function,
)

_LEAST_REGRESSION = 4  # terms of a sum, from which a product of matrices is quicker

# NumPy has vector code for tan and exp, but on many processors none for these. A sine and a cosine
# of one angle also share their tangent.
_QUICKER_FORMS = {
    "sin": "2 * tan(0.5 * x) / (1 + square(tan(0.5 * x)))",
    "cos": "2 / (1 + square(tan(0.5 * x))) - 1",
    "logistic": "1 / (1 + exp(-x))",
    "mod": "x - y * floor(x / y)",
    "%": "x - y * floor(x / y)",
}


@dataclass(frozen=True, eq=False)
class Data:
    """What formulas can refer to besides parameters: columns, matrices and users' functions."""

    rows: int = 0
    columns: Mapping[str, Array] = field(default_factory=dict)
    matrices: Mapping[str, KnownMatrix] = field(default_factory=dict)
    functions: Mapping[str, Function] = field(default_factory=dict)
    row_numbers: Array | None = None  # as the user counts them, where not 1, 2, ...
    # The labels of each text column. The column itself holds their places in that list.
    levels: Mapping[str, Array] = field(default_factory=dict)

    def at_rows(self, index: Array) -> "Data":
        """Return the rows with these indices. The matrices are dropped, as they would not fit."""
        columns = {name: column[index] for name, column in self.columns.items()}
        return Data(len(index), columns, {}, self.functions, self.number_of(index), self.levels)

    def with_columns(self, columns: Mapping[str, Array]) -> "Data":
        """Return the data with these columns added or replaced."""
        return replace(self, columns={**self.columns, **columns})

    def as_written(self, column: str) -> Array:
        """Return a column's numbers, or its text if it holds labels."""
        values = self.columns[column]
        return self.levels[column][values.astype(int)] if column in self.levels else values

    def number_of(self, row: Any) -> Any:
        """Return the number by which the user knows the row, or rows, of this index."""
        return row + 1 if self.row_numbers is None else self.row_numbers[row]

    def couples_rows(self, *formulas: Expression) -> bool:
        """Return whether one row's value may depend on others, as in a user's convolution."""
        return any(node.function in self.functions for node in calls_in(*formulas))

    def operations(self, *formulas: Expression) -> int:
        """Estimate the work of evaluating the formulas at one row, in multiplications."""
        return 2 + sum(self._operations_in(node.function) for node in set(calls_in(*formulas)))

    def _operations_in(self, function: str) -> int:
        if isinstance(function, Routine):
            return function.operations or USUAL_OPERATIONS
        if function not in self.functions:
            return RELATIVE_COSTS.get(function, 1)
        return getattr(self.functions[function], "operations", USUAL_OPERATIONS)

    def is_differentiable(self, *formulas: Expression) -> bool:
        """Return whether `Program.with_derivatives` can take these formulas."""
        return not any(
            function in self.functions or function == INDEX or isinstance(function, Routine)
            for function in (node.function for node in calls_in(*formulas))
        )

    def varies_by_row(self, formula: Expression) -> bool:
        """Return whether the formula uses a column, or a user's function, which may return one."""
        return bool(columns_in(formula)) or self.couples_rows(formula)


class _Step(NamedTuple):
    """One operation of a program, which reads some slots and fills another."""

    slot: int  # for the result
    function: Function
    operands: list[int]
    # From the result, the operands and their tangents, the result's tangent.
    differentiate: Callable[[Array, Sequence[Array], Sequence[Tangent]], Tangent]


class Program:
    """Formulas compiled together into a list of NumPy operations.

    A part that several share runs once per call, and a part without parameters runs only when
    compiling. Each result broadcasts to (points, rows). That of a user's function with several
    components has one more axis, in front.
    """

    def __init__(self, formulas: Sequence[Expression], data: Data) -> None:
        self._data = data
        self._slots: dict[Expression, int] = {}
        self._known: list[Any] = []  # None where the value depends on parameters
        self._inputs: list[tuple[int, str]] = []
        self._steps: list[_Step] = []
        self._outputs = [self._number_slot(formula) for formula in formulas]

        # Dropping each intermediate after its last use keeps the work in cache.
        last_use = {slot: step.slot for step in self._steps for slot in step.operands}
        self._expiring: dict[int, list[int]] = {step.slot: [] for step in self._steps}
        for slot, step in last_use.items():
            if slot not in self._outputs:
                self._expiring[step].append(slot)
        needed = {*last_use, *self._outputs}
        self._known = [value if slot in needed else None for slot, value in enumerate(self._known)]

    def __call__(self, values: Values) -> list[Array]:
        """Return the value of each formula at these values of the parameters."""
        slots = self._known.copy() if self._inputs else self._known
        for slot, name in self._inputs:
            slots[slot] = values[name]
        for slot, function, operands, _ in self._steps:
            slots[slot] = function(*[slots[operand] for operand in operands])
            for expired in self._expiring[slot]:
                slots[expired] = None
        return [slots[slot] for slot in self._outputs]

    def with_derivatives(
        self, values: Values, wanted: Collection[str]
    ) -> tuple[list[Array], list[Tangent]]:
        """Return the results and their derivatives by the `wanted` parameters.

        This is forward-mode automatic differentiation. The formulas must be
        `Data.is_differentiable`.
        """
        slots = self._known.copy()
        tangents: list[Tangent] = [{}] * len(slots)
        for slot, name in self._inputs:
            slots[slot] = values[name]
            tangents[slot] = {name: np.ones(())} if name in wanted else {}
        for slot, function, operands, differentiate in self._steps:
            given = [slots[operand] for operand in operands]
            slots[slot] = function(*given)
            tangents[slot] = differentiate(slots[slot], given, [tangents[at] for at in operands])
            for expired in self._expiring[slot]:
                slots[expired], tangents[expired] = None, {}
        return [slots[at] for at in self._outputs], [tangents[at] for at in self._outputs]

    def _number_slot(self, node: Expression) -> int:
        """Return the slot of a node's value as a number, converting a test's booleans."""
        if isinstance(node, Call) and node.function in TESTS:
            return self._apply(node.function, partial(np.asarray, dtype=float), [self._slot(node)])
        return self._slot(node)

    def _slot(self, node: Expression) -> int:
        """Return the slot that holds a node's value, compiling the node if it is new."""
        if node not in self._slots:
            self._slots[node] = self._compile(node)
        return self._slots[node]

    def _compile(self, node: Expression) -> int:
        """Add the steps that compute a node, and return the slot of its value."""
        match node:
            case Number(value):
                return self._store(np.float64(value))
            case Column(name):
                return self._store(self._data.columns[name])
            case Name(name):
                self._inputs.append((len(self._known), name))
                return self._store(None)
        assert isinstance(node, Call)
        name = node.function
        is_long_sum = name == "+" and len(node.arguments) >= _LEAST_REGRESSION
        if is_long_sum and (slot := self._regression(node)) is not None:
            return slot
        if name in _QUICKER_FORMS and names_in(node) and columns_in(node):
            meanings = dict(zip("xy", node.arguments, strict=False))
            return self._slot(substitute(parse(_QUICKER_FORMS[name]), meanings))
        if name in self._data.functions:
            function: Function = partial(self._call_user, name, bool(names_in(node)))
        elif isinstance(name, Routine):
            function = name.compute
        else:
            function = OPERATORS.get(name) or FUNCTIONS[name][0]
        conditions = {"where": 1, "not": 1, "and": len(node.arguments), "or": len(node.arguments)}
        split = conditions.get(name, 0)
        operands = [
            *map(self._slot, node.arguments[:split]),
            *map(self._number_slot, node.arguments[split:]),
        ]
        return self._apply(name, function, operands)

    def _regression(self, total: Call) -> int | None:
        """Compile many terms of the form parameter * column as one product of matrices.

        Returns the slot of the whole sum, or None if it has too few such terms.
        """
        weights, columns, others = [], [], []
        for term in total.arguments:
            weight, column = factorise(term, self._data.varies_by_row)
            if (
                columns_in(column)
                and names_in(weight)
                and not names_in(column)
                and not self._data.couples_rows(column)
            ):
                weights.append(weight)
                columns.append(column)
            else:
                others.append(term)
        if len(weights) < _LEAST_REGRESSION:
            return None
        matrix = np.array(Program(columns, self._data)({}))

        def product(*parts: Array) -> Array:
            return np.concatenate(np.broadcast_arrays(*parts), axis=-1) @ matrix

        def differentiate(_: Array, __: Sequence[Array], tangents: Sequence[Tangent]) -> Tangent:
            return combined(list(matrix), tangents)

        operands = [*map(self._number_slot, weights)]
        slot = self._store(None)
        self._steps.append(_Step(slot, product, operands, differentiate))
        return self._apply("+", OPERATORS["+"], [slot, *map(self._number_slot, others)])

    def _apply(self, name: str, function: Function, operands: list[int]) -> int:
        """Add a step, or take it at once if its operands are known. Return the result's slot."""
        known = [self._known[operand] for operand in operands]
        if any(value is None for value in known):
            self._steps.append(
                _Step(len(self._known), function, operands, partial(chain_rule, name))
            )
            return self._store(None)
        with np.errstate(all="ignore"):
            return self._store(function(*known))

    def _store(self, value: Any) -> int:
        self._known.append(value)
        return len(self._known) - 1

    def _call_user(self, name: str, has_parameters: bool, *arguments: Array) -> Array:
        """Call a user's function, check the shape of its result, and put any components first."""
        rows = self._data.rows
        points = max((part.shape[-2] for part in arguments if part.ndim > 1), default=1)
        if not points:  # few functions are written with an empty batch in mind
            return np.empty((0, rows))
        # Copies, because a function that edits its arguments must not change the data. The
        # components of another function's result go back to where that one had them.
        given = [
            np.copy(part.transpose(1, 2, 0)) if part.ndim == 3 else part.copy()
            for part in arguments
        ]
        try:
            result = self._data.functions[name](*given)
            result = np.asarray(result).astype(float, casting="same_kind", copy=False)
        except Exception as error:
            raise StudyError(f"{name}() failed with {type(error).__name__}: {error}") from error
        shape = result.shape
        if not has_parameters and result.ndim == 2 and len(result) == rows:
            result = result[None]
        if result.ndim == 3:
            result = np.moveaxis(result, -1, 0)
        sizes = zip(result.shape[::-1], (rows, points), strict=False)
        if result.ndim > 3 or any(size not in (1, wanted) for size, wanted in sizes):
            raise StudyError(
                f"{name}() returned shape {shape} for {points} points and {rows} rows. It must "
                "broadcast to (points, rows), with one more, last axis for basis functions."
            )
        return result


def evaluate(formula: Expression, data: Data) -> Array:
    """Return the value of a formula that holds no parameters."""
    return Program([formula], data)({})[0]
