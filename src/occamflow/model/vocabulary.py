"""The functions and operators that any formula may use."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from scipy import special

from occamflow.arrays import Array, quick_exp

Function = Callable[..., Any]


@dataclass(frozen=True)
class PointByPoint:
    """A user's function that takes one point, made to take a batch."""

    function: Function
    keeps_axes: bool  # whether it wants a batch of one, and not plain numbers

    def __call__(self, *arguments: Array) -> Array:
        counts = [len(part) for part in arguments if part.ndim > 1]
        if not counts:
            return self.function(*arguments)
        results = [self._at(point, arguments) for point in range(max(counts))]
        return np.array(np.broadcast_arrays(*results))

    def _at(self, point: int, arguments: tuple[Array, ...]) -> Array:
        given = [self._part(part, point) for part in arguments]
        try:
            result = np.asarray(self.function(*given))
        except OverflowError:  # which `math` raises where NumPy would give infinity
            return np.full(1, np.inf)
        return np.atleast_1d(result[0] if self.keeps_axes and result.ndim > 1 else result)

    def _part(self, argument: Array, point: int) -> Any:
        """A copy of one point's part of an argument, which the function is free to edit."""
        if argument.ndim < 2:
            return argument.copy()
        own = argument[point % len(argument)]
        if self.keeps_axes:
            return own[None].copy()
        return own[0] if own.shape == (1,) else own.copy()


def _folded(operator: np.ufunc) -> Function:
    return lambda *parts: reduce(operator, parts)


def _power(base: Array, exponent: Array) -> Array:
    # The operator, unlike np.power, takes short cuts for squares and square roots.
    return base ** (float(exponent) if np.ndim(exponent) == 0 else exponent)


# These give booleans, which other functions receive as 0 and 1.
TESTS: dict[str, Function] = {
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "==": np.equal,
    "!=": np.not_equal,
    "and": _folded(np.logical_and),
    "or": _folded(np.logical_or),
    "not": np.logical_not,
}

OPERATORS: dict[str, Function] = TESTS | {
    "+": _folded(np.add),
    "*": np.multiply,
    "/": np.divide,
    "//": np.floor_divide,
    "%": np.mod,
    "**": _power,
}

_NUMPY_FUNCTIONS = [
    "expm1",
    "log",
    "log1p",
    "log2",
    "log10",
    "sqrt",
    "cbrt",
    "square",
    "abs",
    "negative",
    "sign",
    "floor",
    "ceil",
    "sin",
    "cos",
    "tan",
    "arcsin",
    "arccos",
    "arctan",
    "arctan2",
    "sinh",
    "cosh",
    "tanh",
    "arcsinh",
    "arccosh",
    "arctanh",
    "radians",
    "degrees",
    "hypot",
    "minimum",
    "maximum",
    "heaviside",
    "logaddexp",
    "mod",
    "power",
]

# Each with its number of arguments.
FUNCTIONS: dict[str, tuple[Function, int]] = {
    **{name: (getattr(np, name), getattr(np, name).nin) for name in _NUMPY_FUNCTIONS},
    "exp": (quick_exp, 1),
    "round": (np.rint, 1),
    "sinc": (np.sinc, 1),
    "logistic": (special.expit, 1),
    "logit": (special.logit, 1),
    "erf": (special.erf, 1),
    "erfc": (special.erfc, 1),
    "log_gamma": (special.gammaln, 1),
    "log_beta": (special.betaln, 2),
    "where": (np.where, 3),
    "clip": (np.clip, 3),
}

SUMMARIES: dict[str, Function] = {
    "mean": np.mean,
    "std": np.std,
    "min": np.min,
    "max": np.max,
    "median": np.median,
    "sum": np.sum,
}

BASIS_TERMS = ("polynomial", "fourier", "basis")

# How many times as long as a product each of these takes, roughly. The rest take no longer.
RELATIVE_COSTS = (
    dict.fromkeys(FUNCTIONS.keys() - {"abs", "negative", "square", "minimum", "maximum"}, 5)
    | {"**": 3, "sin": 14, "cos": 14, "mod": 20, "%": 20, "//": 20, "logaddexp": 30}
    | dict.fromkeys(("sinc", "erf", "erfc", "log_gamma"), 45)
    | {"log_beta": 150}
)

STEP_FUNCTIONS = (*TESTS, "floor", "ceil", "round", "sign", "heaviside", "//")
