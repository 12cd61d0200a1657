"""The times at which rates change abruptly, which a solver must not step over.

A system at rest takes long steps, and would never notice a short dose between two of its stages.
"""

from collections.abc import Callable, Collection, Iterable

import numpy as np

from occamflow.arrays import Array
from occamflow.model.expression import ZERO, Call, Expression, Number, call, calls_in, names_in
from occamflow.model.vocabulary import STEP_FUNCTIONS

_CELLS = 512  # of the whole time. One change of each switch is found in each
_HALVINGS = 44  # of a cell, which leave the last digit of the time
_MARGIN = 1e-14  # of the time, so that rounding cannot take a stage across the switch
_LEAST_STEPS = 16  # where the rates depend on time at all


def switches_in(
    rates: Iterable[Expression], time: str, states: Collection[str]
) -> list[Expression]:
    """Return formulas of time alone, whose value changes wherever a rate jumps, bends or peaks.

    Inner ones come first.
    """
    switches = []
    for node in calls_in(*rates):
        names = names_in(node)
        if time in names and not set(names) & set(states) and (switch := _switch(node)):
            switches.append(switch)
    return list(dict.fromkeys(reversed(switches)))


def _switch(node: Call) -> Expression | None:
    """Return a formula that changes value where this call is not smooth or turns, if it has one."""
    first, last = node.arguments[0], node.arguments[-1]
    match node.function:
        case "and" | "or" | "not":
            return None
        case function if function in STEP_FUNCTIONS:
            return node
        case "%" | "mod":
            return call("//", first, last)
        case "minimum" | "maximum":
            return call("<", first, last)
        case "clip":
            return call("+", call("<", *node.arguments[:2]), call("<", first, last))
        case "abs" | "square":
            return call("<", first, ZERO)
        case "**" | "power" if isinstance(last, Number) and last.value % 2 == 0:
            return call("<", first, ZERO)
    return None


def stops_of(
    switches: Iterable[Callable[[Array, Array], Array]], coefficients: Array, ends: Array
) -> Array:
    """Find by bisection the times just before and after every change of a switch: (stops, systems).

    A switch is a function of the time and the coefficients. Where a system has fewer stops than
    another, the rest lie at its end.
    """
    grid = np.linspace(0, 1, _CELLS + 1)[:, None] * ends
    stops = [grid[:: _CELLS // _LEAST_STEPS]]
    for switch in switches:
        values = switch(grid, coefficients)
        is_changed = np.abs(np.diff(values, axis=0)) > 0
        cell, system = np.nonzero(is_changed)
        before, after = grid[cell, system], grid[cell + 1, system]
        its_coefficients, start = coefficients[:, system], values[cell, system]
        for _ in range(_HALVINGS):
            middle = (before + after) / 2
            is_before = switch(middle, its_coefficients) == start
            before, after = np.where(is_before, middle, before), np.where(is_before, after, middle)
        brackets = np.tile(ends, (2, is_changed.sum(0).max(), 1))
        place = is_changed.cumsum(0)[cell, system] - 1
        brackets[:, place, system] = before * (1 - _MARGIN), after * (1 + _MARGIN)
        stops.extend(brackets)
        # A pulse that is narrower than a cell then shows at the apex or the reset inside it.
        grid = np.sort(np.concatenate([grid, *brackets]), axis=0)
    return np.concatenate(stops)
