"""The derivative of each function that a formula may use."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from scipy import special

from occamflow.arrays import Array
from occamflow.model import kepler
from occamflow.model.special import bessel_ratio, log_rising_slope
from occamflow.model.vocabulary import LOG_SUM_EXP

# The derivatives of one value by each parameter on which it depends.
Tangent = Mapping[str, Array]
# From a function's result and its arguments, the partial derivative by one of them.
Partial = Callable[..., Any]

_ROOT_PI = np.sqrt(np.pi)


def _by_base(_: Array, base: Array, exponent: Array) -> Array:
    """Return the derivative of a power by its base."""
    return exponent * base ** (float(exponent) - 1 if np.ndim(exponent) == 0 else exponent - 1)


_POWER = (_by_base, lambda f, a, b: f * np.log(a))
_MODULO = (lambda f, a, b: 1.0, lambda f, a, b: -np.floor(a / b))

# Functions that are not listed are flat between their steps.
PARTIALS: dict[str, Sequence[Partial]] = {
    "*": (lambda f, a, b: b, lambda f, a, b: a),
    "/": (lambda f, a, b: 1 / b, lambda f, a, b: -f / b),
    "**": _POWER,
    "power": _POWER,
    "%": _MODULO,
    "mod": _MODULO,
    "negative": (lambda f, a: -1.0,),
    "exp": (lambda f, a: f,),
    "expm1": (lambda f, a: f + 1,),
    "log": (lambda f, a: 1 / a,),
    "log1p": (lambda f, a: 1 / (1 + a),),
    "log2": (lambda f, a: 1 / (a * np.log(2)),),
    "log10": (lambda f, a: 1 / (a * np.log(10)),),
    "sqrt": (lambda f, a: 0.5 / f,),
    "cbrt": (lambda f, a: 1 / (3 * f**2),),
    "square": (lambda f, a: 2 * a,),
    "abs": (lambda f, a: np.sign(a),),
    "sin": (lambda f, a: np.cos(a),),
    "cos": (lambda f, a: -np.sin(a),),
    "tan": (lambda f, a: 1 + f**2,),
    "arcsin": (lambda f, a: 1 / np.sqrt(1 - a**2),),
    "arccos": (lambda f, a: -1 / np.sqrt(1 - a**2),),
    "arctan": (lambda f, a: 1 / (1 + a**2),),
    "arctan2": (lambda f, a, b: b / (a**2 + b**2), lambda f, a, b: -a / (a**2 + b**2)),
    "sinh": (lambda f, a: np.cosh(a),),
    "cosh": (lambda f, a: np.sinh(a),),
    "tanh": (lambda f, a: 1 - f**2,),
    "arcsinh": (lambda f, a: 1 / np.hypot(a, 1),),
    "arccosh": (lambda f, a: 1 / np.sqrt(a**2 - 1),),
    "arctanh": (lambda f, a: 1 / (1 - a**2),),
    "radians": (lambda f, a: np.pi / 180,),
    "degrees": (lambda f, a: 180 / np.pi,),
    "sinc": (lambda f, a: (np.cos(np.pi * a) - f) / (a + (a == 0)),),
    "logistic": (lambda f, a: f * (1 - f),),
    "logit": (lambda f, a: 1 / (a * (1 - a)),),
    "erf": (lambda f, a: 2 / _ROOT_PI * np.exp(-(a**2)),),
    "erfc": (lambda f, a: -2 / _ROOT_PI * np.exp(-(a**2)),),
    "log_gamma": (lambda f, a: special.digamma(a),),
    "log_beta": (
        lambda f, a, b: special.digamma(a) - special.digamma(a + b),
        lambda f, a, b: special.digamma(b) - special.digamma(a + b),
    ),
    "log_rising": (lambda f, a, n: log_rising_slope(a, n), lambda f, a, n: special.digamma(a + n)),
    "log_i0e": (lambda f, a: bessel_ratio(a) - np.where(a < 0, -1, 1),),
    "true_anomaly": (kepler.by_mean_anomaly, kepler.by_eccentricity),
    "hypot": (lambda f, a, b: a / f, lambda f, a, b: b / f),
    "logaddexp": (lambda f, a, b: np.exp(a - f), lambda f, a, b: np.exp(b - f)),
    "minimum": (lambda f, a, b: a <= b, lambda f, a, b: a > b),
    "maximum": (lambda f, a, b: a >= b, lambda f, a, b: a < b),
    "clip": (
        lambda f, x, low, high: f == x,
        lambda f, x, low, high: (f != x) & (f != high),
        lambda f, x, low, high: (f != x) & (f == high),
    ),
}


def chain_rule(
    function: str, result: Array, operands: Sequence[Array], tangents: Sequence[Tangent]
) -> Tangent:
    """Return the tangent of a function's result, given those of its operands."""
    if function == "where":
        # It selects and does not multiply, as the other branch may have no value.
        condition, first, second = operands[0], *tangents[1:]
        names = {**first, **second}
        return {
            name: np.where(condition, first.get(name, 0), second.get(name, 0)) for name in names
        }
    if function == "+":
        return combined([None] * len(tangents), tangents)
    if function == LOG_SUM_EXP:
        return combined([np.exp(term - result) for term in operands], tangents)
    partials = PARTIALS.get(function, ())
    factors = [
        partial(result, *operands) if tangent else None
        for partial, tangent in zip(partials, tangents, strict=False)
    ]
    return combined(factors, tangents)


def combined(factors: Sequence[Any], tangents: Sequence[Tangent]) -> Tangent:
    """Return the sum of the tangents, each times its factor unless that is None."""
    total: dict[str, Array] = {}
    for factor, tangent in zip(factors, tangents, strict=False):
        for name, derivative in tangent.items():
            term = derivative if factor is None else factor * derivative
            total[name] = total[name] + term if name in total else term
    return total
