"""The functions and operators that any formula may use."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
from scipy import special

from occamflow.arrays import Array, quick_exp
from occamflow.model.expression import INDEX
from occamflow.model.kepler import true_anomaly
from occamflow.model.noise.kernels import KERNELS
from occamflow.model.special import log_i0e, log_rising

Function = Callable[..., Any]


def _folded(operator: np.ufunc) -> Function:
    """Return a function that applies a binary operator to any number of arguments in turn."""
    return lambda *parts: reduce(operator, parts)


def _power(base: Array, exponent: Array) -> Array:
    # The operator, unlike np.power, takes short cuts for squares and square roots.
    return base ** (float(exponent) if np.ndim(exponent) == 0 else exponent)


def _log_sum_exp(*terms: Array) -> Array:
    top = np.maximum(reduce(np.maximum, terms), -1e300)
    return np.log(reduce(np.add, (quick_exp(term - top) for term in terms))) + top


LOG_SUM_EXP = "log sum exp"  # of any number of terms. No formula can spell it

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
    INDEX: lambda elements, codes: elements.take(codes, axis=-1),
    LOG_SUM_EXP: _log_sum_exp,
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
    "log_rising": (log_rising, 2),
    "log_i0e": (log_i0e, 1),
    "true_anomaly": (true_anomaly, 2),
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

BASIS_TERMS = ("polynomial", "fourier", "basis", "subsets")
NOISE_TERMS = ("gp", "diagonal", *KERNELS)

# How many times as long as a product each of these takes, roughly. The rest take no longer.
RELATIVE_COSTS = (
    dict.fromkeys(FUNCTIONS.keys() - {"abs", "negative", "square", "minimum", "maximum"}, 5)
    | {"**": 3, "sin": 12, "cos": 12, "mod": 4, "%": 4, "//": 20, "logaddexp": 30}
    | dict.fromkeys(("sinc", "erf", "erfc", "log_gamma", "log_rising", "log_i0e"), 45)
    | {"true_anomaly": 60, "log_beta": 150, LOG_SUM_EXP: 30}
)
USUAL_OPERATIONS = 50  # in a user's function for each row, at least

STEP_FUNCTIONS = (*TESTS, "floor", "ceil", "round", "sign", "heaviside", "//")
