"""Rates of the same form, evaluated together as one array.

NumPy's cost lies in the number of calls. A chain of compartments or a discretised rod has many
rates that differ only in the states, coefficients and numbers that they use, so one call can serve
them all.
"""

from collections.abc import Hashable, Mapping, Sequence

import numpy as np

from occamflow.arrays import Array
from occamflow.model.expression import Call, Expression, Name, Number, names_in
from occamflow.model.program import Data, Program

ELAPSED = "time since the start"  # as a name in the rates

_LEAST_STACKED = 3  # rates. Fewer are quicker one by one
_STATES, _COEFFICIENTS = 0, 1  # the two arrays from which names take their values


class StackedRates:
    """Compiled formulas for the rates, which can be called as `Rates` describes.

    `formulas` are by state. A user's function gets one row for each system, and is never stacked.
    """

    def __init__(
        self, formulas: Mapping[str, Expression], coefficients: Sequence[str], data: Data
    ) -> None:
        # For each name, the array that holds its value, and its row or rows there.
        self._sources: dict[str, tuple[int, int | Array]] = {
            name: (array, row)
            for array, names in ((_STATES, formulas), (_COEFFICIENTS, coefficients))
            for row, name in enumerate(names)
        }
        self._numbers: dict[str, Array] = {}
        rates = list(formulas.values())
        self._has_user_code = data.couples_rows(*rates)

        by_form: dict[Hashable, list[int]] = {}
        for state, rate in enumerate(rates):
            by_form.setdefault(state if self._has_user_code else self._form(rate), []).append(state)
        self._targets: list[int | Array] = []  # the state or states whose rate each output is
        outputs = []
        for states in by_form.values():
            if len(states) < _LEAST_STACKED:
                self._targets += states
                outputs += [rates[state] for state in states]
            else:
                self._targets.append(np.array(states))
                outputs.append(self._stacked([rates[state] for state in states]))
        self._program = Program(outputs, data)
        self._inputs = [
            (name, *self._sources[name]) for name in names_in(*outputs) if name in self._sources
        ]

    @property
    def forms(self) -> int:
        """The number of formulas that a call evaluates, where a stack counts as one."""
        return len(self._targets)

    def __call__(self, time: Array, states: Array, coefficients: Array) -> Array:
        arrays = states, coefficients
        values = {name: arrays[array][rows] for name, array, rows in self._inputs}
        values[ELAPSED] = time
        if self._has_user_code:
            columns = {name: value[:, None] for name, value in values.items()}
            outputs = [output.ravel() for output in self._program(columns)]
        else:
            outputs = self._program(values | self._numbers)
        rates = np.empty(states.shape)
        for target, output in zip(self._targets, outputs, strict=True):
            rates[target] = output
        return rates

    def _form(self, node: Expression) -> Hashable:
        """Return a key that is equal for formulas that can be stacked."""
        if isinstance(node, Call):
            return node.function, *map(self._form, node.arguments)
        if isinstance(node, Name) and node.name in self._sources:
            return self._sources[node.name][0]
        return Number if isinstance(node, Number) else node

    def _stacked(self, nodes: Sequence[Expression]) -> Expression:
        """Return one formula for several of the same form, whose value has a row for each.

        Where they differ, it has a new name that stands for a stack of their leaves.
        """
        first = nodes[0]
        if all(node == first for node in nodes):
            return first
        if calls := [node for node in nodes if isinstance(node, Call)]:
            arguments = zip(*(node.arguments for node in calls), strict=True)
            return Call(calls[0].function, tuple(map(self._stacked, arguments)))
        name = f"stack of {list(nodes)!r}"
        if sources := [self._sources[node.name] for node in nodes if isinstance(node, Name)]:
            self._sources[name] = sources[0][0], np.array([row for _, row in sources])
        else:
            numbers = [[node.value] for node in nodes if isinstance(node, Number)]
            self._numbers[name] = np.array(numbers, dtype=float)
        return Name(name)
