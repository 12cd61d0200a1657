"""Entropies and cross-entropies of one row, for the distributions that have a formula.

Any that is missing here is summed or integrated numerically.
"""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
from scipy.special import betaln, digamma, entr, gammaln, kl_div, xlogy, zeta

from occamflow.arrays import LOG_ROOT_TWO_PI, Array
from occamflow.model.distributions import Distribution

Formula = Callable[..., Any]

_SERIES_FROM = 30.0  # the Poisson mean from which the asymptotic entropy is good to 1e-7


def _student_entropy(df: Array, _: Array, scale: Array) -> Array:
    half = (df + 1) / 2
    return (
        half * (digamma(half) - digamma(df / 2)) + np.log(np.sqrt(df) * scale) + betaln(df / 2, 0.5)
    )


def _beta_cross_entropy(a: Array, b: Array, other_a: Array, other_b: Array) -> Array:
    total = digamma(a + b)
    logs = (other_a - 1) * (digamma(a) - total) + (other_b - 1) * (digamma(b) - total)
    return betaln(other_a, other_b) - logs


def _poisson_entropy(mean: Array) -> Array:
    large = 1 / np.maximum(mean, _SERIES_FROM)
    series = -large * (1 / 12 + large * (1 / 24 + large * (19 / 360 + large * 9 / 80)))
    series += 0.5 + LOG_ROOT_TWO_PI - 0.5 * np.log(large)
    remainders = _poisson_remainders()
    place = np.minimum(np.nan_to_num(mean) / _SERIES_FROM, 1 - 1e-12).clip(0) * (
        len(remainders) - 1
    )
    below = place.astype(int)
    small = remainders[below] + (place - below) * (remainders[below + 1] - remainders[below])
    return np.where(mean < _SERIES_FROM, small + mean + entr(mean), series)


@cache
def _poisson_remainders() -> Array:
    """E[ln x!] on a fine grid of means: the smooth part of the entropy."""
    means, counts = np.linspace(0, _SERIES_FROM, 2**15)[:, None], np.arange(90)
    return np.exp(xlogy(counts, means) - means - gammaln(counts + 1)) @ gammaln(counts + 1)


def _uniform_log_moments(low: Array, high: Array) -> tuple[Array, Array]:
    mean = (entr(low) - entr(high)) / (high - low) - 1
    spread = xlogy(np.sqrt(low * high), low / high) / (high - low)
    return mean, 1 - spread**2


def _loguniform_moments(low: Array, high: Array) -> tuple[Array, Array]:
    mean = (high - low) / np.log(high / low)
    return mean, mean * ((low + high) / 2 - mean)


ENTROPY: dict[str, Formula] = {
    "normal": lambda _, sd: np.log(sd) + 0.5 + LOG_ROOT_TWO_PI,
    "lognormal": lambda mu, sigma: mu + np.log(sigma) + 0.5 + LOG_ROOT_TWO_PI,
    "halfnormal": lambda sd: np.log(sd / 2) + 0.5 + LOG_ROOT_TWO_PI,
    "student_t": _student_entropy,
    "cauchy": lambda _, scale: np.log(4 * np.pi * scale),
    "uniform": lambda low, high: np.log(high - low),
    "loguniform": lambda low, high: np.log(np.sqrt(low * high) * np.log(high / low)),
    "exponential": lambda rate: 1 - np.log(rate),
    "gamma": lambda shape, rate: (
        shape - np.log(rate) + gammaln(shape) + (1 - shape) * digamma(shape)
    ),
    "beta": lambda a, b: _beta_cross_entropy(a, b, a, b),
    "poisson": _poisson_entropy,
    "bernoulli": lambda p: entr(p) + entr(1 - p),
    "discrete_uniform": lambda low, high: np.log(high - low + 1),
}

# The mean and the variance.
MOMENTS: dict[str, Formula] = {
    "normal": lambda mean, sd: (mean, sd**2),
    "lognormal": lambda mu, s: (np.exp(mu + s**2 / 2), np.expm1(s**2) * np.exp(2 * mu + s**2)),
    "halfnormal": lambda sd: (sd * np.sqrt(2 / np.pi), sd**2 * (1 - 2 / np.pi)),
    "student_t": lambda df, location, scale: (location, scale**2 * df / np.maximum(df - 2, 0)),
    "cauchy": lambda location, scale: (location, np.inf * scale),
    "uniform": lambda low, high: ((low + high) / 2, (high - low) ** 2 / 12),
    "loguniform": _loguniform_moments,
    "exponential": lambda rate: (1 / rate, 1 / rate**2),
    "gamma": lambda shape, rate: (shape / rate, shape / rate**2),
    "beta": lambda a, b: (a / (a + b), a * b / ((a + b) ** 2 * (a + b + 1))),
    "poisson": lambda mean: (mean, mean),
    "binomial": lambda n, p: (n * p, n * p * (1 - p)),
}

# The same of ln x.
_LOG_MOMENTS: dict[str, Formula] = {
    "lognormal": lambda mu, sigma: (mu, sigma**2),
    "halfnormal": lambda sd: (np.log(sd) - (np.euler_gamma + np.log(2)) / 2, np.pi**2 / 8),
    "uniform": _uniform_log_moments,
    "loguniform": lambda low, high: (np.log(low * high) / 2, np.log(high / low) ** 2 / 12),
    "exponential": lambda rate: (-np.euler_gamma - np.log(rate), np.pi**2 / 6),
    "gamma": lambda shape, rate: (digamma(shape) - np.log(rate), zeta(2, shape)),
    "beta": lambda a, b: (digamma(a) - digamma(a + b), zeta(2, a) - zeta(2, a + b)),
}

# Between two members of one family, where moments are not enough.
_ALIKE: dict[str, Formula] = {
    "cauchy": lambda at, scale, other_at, other: np.log(
        np.pi * ((scale + other) ** 2 + (at - other_at) ** 2) / other
    ),
    "beta": _beta_cross_entropy,
    "poisson": lambda mean, other: _poisson_entropy(mean) + kl_div(mean, other),
    "bernoulli": lambda p, other: -xlogy(p, other) - xlogy(1 - p, 1 - other),
}


def cross_entropy(
    family: Distribution, own: Sequence[Array], reference: Distribution, other: Sequence[Array]
) -> Array | None:
    """-E[ln reference(x)] for x from `family`, whose support the reference's must hold."""
    name = family.name
    if name == reference.name and name in _ALIKE:
        return _ALIKE[name](*own, *other)
    match reference.name:
        case "uniform" | "discrete_uniform":
            return ENTROPY[reference.name](*other)
        case "normal" if name in MOMENTS:
            return _against_normal(MOMENTS[name](*own), *other)
        case "halfnormal" if name in MOMENTS:
            return _against_normal(MOMENTS[name](*own), 0.0, *other) - np.log(2)
        case "exponential" if name in MOMENTS:
            return other[0] * MOMENTS[name](*own)[0] - np.log(other[0])
        case "lognormal" if name in _LOG_MOMENTS:
            logs = _LOG_MOMENTS[name](*own)
            return _against_normal(logs, *other) + logs[0]
        case "loguniform" if name in _LOG_MOMENTS:
            return _LOG_MOMENTS[name](*own)[0] + np.log(np.log(other[1] / other[0]))
        case "gamma" if name in _LOG_MOMENTS:
            shape, rate = other
            mean, mean_log = MOMENTS[name](*own)[0], _LOG_MOMENTS[name](*own)[0]
            return gammaln(shape) - shape * np.log(rate) - (shape - 1) * mean_log + rate * mean
    return None


def limits(family: Distribution, arguments: Sequence[Array]) -> tuple[Any, Any]:
    """The lowest and highest values that have any probability at all."""
    match family.name, arguments:
        case "poisson", [mean]:
            return 0.0, np.where(mean > 0, np.inf, 0.0)
        case "binomial", [n, p]:
            return n * (p == 1), n * (p > 0)
        case "bernoulli", [p]:
            return 1.0 * (p == 1), 1.0 * (p > 0)
        case "categorical", _:
            is_possible = np.array(np.broadcast_arrays(*arguments)) > 0
            return is_possible.argmax(0), len(arguments) - 1 - is_possible[::-1].argmax(0)
    return family.support(arguments)


def _against_normal(moments: tuple[Array, Array], mean: Any, sd: Array) -> Array:
    return np.log(sd) + LOG_ROOT_TWO_PI + (moments[1] + (moments[0] - mean) ** 2) / (2 * sd**2)
