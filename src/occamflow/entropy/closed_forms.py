"""Entropies and cross-entropies of one row, for the distributions that have a formula.

Any that is missing here is summed or integrated numerically.
"""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
from scipy.special import betaln, digamma, entr, gammaln, kl_div, xlogy, zeta

from occamflow.arrays import LOG_ROOT_TWO_PI, Array
from occamflow.model.families import Family
from occamflow.model.families.scales import power_law_log_area, power_law_log_moments
from occamflow.model.special import bessel_ratio, log_i0e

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
    """Return the entropy, from a table for small means and an asymptotic series for large ones."""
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
    """Tabulate E[ln x!], which is the smooth part of the entropy, on a fine grid of means."""
    means, counts = np.linspace(0, _SERIES_FROM, 2**15)[:, None], np.arange(90)
    return np.exp(xlogy(counts, means) - means - gammaln(counts + 1)) @ gammaln(counts + 1)


def _uniform_log_moments(low: Array, high: Array) -> tuple[Array, Array]:
    mean = (entr(low) - entr(high)) / (high - low) - 1
    spread = xlogy(np.sqrt(low * high), low / high) / (high - low)
    return mean, 1 - spread**2


def _loguniform_moments(low: Array, high: Array) -> tuple[Array, Array]:
    mean = (high - low) / np.log(high / low)
    return mean, mean * ((low + high) / 2 - mean)


def _power_law_entropy(index: Array, low: Array, high: Array) -> Array:
    return power_law_log_area(index, low, high) - index * power_law_log_moments(index, low, high)[0]


def _power_law_moments(index: Array, low: Array, high: Array) -> tuple[Array, Array]:
    area, first, second = (power_law_log_area(index + power, low, high) for power in range(3))
    mean = np.exp(first - area)
    return mean, np.where(second < np.inf, np.exp(second - area) - mean**2, np.inf)


def _modified_jeffreys_moments(knee: Array, high: Array) -> tuple[Array, Array]:
    mean = high / np.log1p(high / knee)  # of x + knee, which is log-uniform
    variance = np.where(high < 1e-3 * knee, high**2 / 12, mean * (knee + high / 2 - mean))
    return mean - knee, variance


def _weibull_moments(shape: Array, scale: Array) -> tuple[Array, Array]:
    first, second = gammaln(1 + 1 / shape), gammaln(1 + 2 / shape)
    mean = scale * np.exp(first)
    return mean, mean**2 * np.expm1(second - 2 * first)


def _inverse_gamma_moments(shape: Array, scale: Array) -> tuple[Array, Array]:
    mean = scale / np.maximum(shape - 1, 0)
    return mean, mean**2 / np.maximum(shape - 2, 0)


def _von_mises_cross_entropy(
    centre: Array, kappa: Array, other_centre: Array, other_kappa: Array
) -> Array:
    cosine = bessel_ratio(kappa) * np.cos(centre - other_centre)
    return np.log(2 * np.pi) + log_i0e(other_kappa) + other_kappa * (1 - cosine)


# Each table is by the family's name, and each formula takes the family's arguments.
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
    "weibull": lambda shape, scale: np.euler_gamma * (1 - 1 / shape) + np.log(scale / shape) + 1,
    "rayleigh": lambda scale: 1 + np.log(scale / np.sqrt(2)) + np.euler_gamma / 2,
    "gumbel": lambda _, scale: np.log(scale) + np.euler_gamma + 1,
    "laplace": lambda _, scale: np.log(2 * scale) + 1,
    "split_normal": lambda _, below, above: np.log((below + above) / 2) + 0.5 + LOG_ROOT_TWO_PI,
    "halfcauchy": lambda scale: np.log(2 * np.pi * scale),
    "inverse_gamma": lambda shape, scale: (
        shape + np.log(scale) + gammaln(shape) - (1 + shape) * digamma(shape)
    ),
    "powerlaw": _power_law_entropy,
    "modified_jeffreys": lambda knee, high: np.log(
        np.sqrt(knee * (knee + high)) * np.log1p(high / knee)
    ),
    "von_mises": lambda *arguments: _von_mises_cross_entropy(*arguments, *arguments),
    "point": lambda value: 0.0 * value,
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
    "weibull": _weibull_moments,
    "rayleigh": lambda scale: (scale * np.sqrt(np.pi / 2), scale**2 * (2 - np.pi / 2)),
    "gumbel": lambda location, scale: (location + np.euler_gamma * scale, (np.pi * scale) ** 2 / 6),
    "laplace": lambda location, scale: (location, 2 * scale**2),
    "split_normal": lambda mode, below, above: (
        mode + np.sqrt(2 / np.pi) * (above - below),
        (1 - 2 / np.pi) * (above - below) ** 2 + below * above,
    ),
    "halfcauchy": lambda scale: (np.inf * scale, np.inf * scale),
    "inverse_gamma": _inverse_gamma_moments,
    "powerlaw": _power_law_moments,
    "modified_jeffreys": _modified_jeffreys_moments,
    "point": lambda value: (value, 0.0 * value),
    "negative_binomial": lambda mean, shape: (mean, mean + mean**2 / shape),
    "beta_binomial": lambda n, a, b: (
        n * a / (a + b),
        n * a * b * (a + b + n) / ((a + b) ** 2 * (a + b + 1)),
    ),
    "poisson": lambda mean: (mean, mean),
    "binomial": lambda n, p: (n * p, n * p * (1 - p)),
}

# The mean and the variance of ln x.
_LOG_MOMENTS: dict[str, Formula] = {
    "lognormal": lambda mu, sigma: (mu, sigma**2),
    "halfnormal": lambda sd: (np.log(sd) - (np.euler_gamma + np.log(2)) / 2, np.pi**2 / 8),
    "uniform": _uniform_log_moments,
    "loguniform": lambda low, high: (np.log(low * high) / 2, np.log(high / low) ** 2 / 12),
    "exponential": lambda rate: (-np.euler_gamma - np.log(rate), np.pi**2 / 6),
    "gamma": lambda shape, rate: (digamma(shape) - np.log(rate), zeta(2, shape)),
    "beta": lambda a, b: (digamma(a) - digamma(a + b), zeta(2, a) - zeta(2, a + b)),
    "weibull": lambda k, scale: (np.log(scale) - np.euler_gamma / k, (np.pi / k) ** 2 / 6),
    "rayleigh": lambda scale: (np.log(scale) + (np.log(2) - np.euler_gamma) / 2, np.pi**2 / 24),
    "halfcauchy": lambda scale: (np.log(scale), np.pi**2 / 4),
    "inverse_gamma": lambda shape, scale: (np.log(scale) - digamma(shape), zeta(2, shape)),
    "powerlaw": power_law_log_moments,
}

# The cross-entropy between two members of one family, where moments are not enough.
_ALIKE: dict[str, Formula] = {
    "cauchy": lambda at, scale, other_at, other: np.log(
        np.pi * ((scale + other) ** 2 + (at - other_at) ** 2) / other
    ),
    "beta": _beta_cross_entropy,
    "von_mises": _von_mises_cross_entropy,
    "laplace": lambda at, scale, other_at, other: (
        np.log(2 * other)
        + (np.abs(at - other_at) + scale * np.exp(-np.abs(at - other_at) / scale)) / other
    ),
    "poisson": lambda mean, other: _poisson_entropy(mean) + kl_div(mean, other),
    "bernoulli": lambda p, other: -xlogy(p, other) - xlogy(1 - p, 1 - other),
}


def cross_entropy(
    family: Family, arguments: Sequence[Array], reference: Family, theirs: Sequence[Array]
) -> Array | None:
    """Return -E[ln reference(x)] for x from `family`, or None if there is no formula.

    `theirs` holds the reference's arguments. Its support must include that of `family`.
    """
    name = family.name
    if name == reference.name and name in _ALIKE:
        return _ALIKE[name](*arguments, *theirs)
    match reference.name:
        case "uniform" | "discrete_uniform":
            return ENTROPY[reference.name](*theirs)
        case "normal" if name in MOMENTS:
            return _against_normal(MOMENTS[name](*arguments), *theirs)
        case "halfnormal" if name in MOMENTS:
            return _against_normal(MOMENTS[name](*arguments), 0.0, *theirs) - np.log(2)
        case "exponential" if name in MOMENTS:
            return theirs[0] * MOMENTS[name](*arguments)[0] - np.log(theirs[0])
        case "lognormal" if name in _LOG_MOMENTS:
            logs = _LOG_MOMENTS[name](*arguments)
            return _against_normal(logs, *theirs) + logs[0]
        case "loguniform" if name in _LOG_MOMENTS:
            return _LOG_MOMENTS[name](*arguments)[0] + np.log(np.log(theirs[1] / theirs[0]))
        case "gamma" if name in _LOG_MOMENTS:
            shape, rate = theirs
            mean, mean_log = MOMENTS[name](*arguments)[0], _LOG_MOMENTS[name](*arguments)[0]
            return gammaln(shape) - shape * np.log(rate) - (shape - 1) * mean_log + rate * mean
    return None


def limits(family: Family, arguments: Sequence[Array]) -> tuple[Any, Any]:
    """Return the lowest and highest values that have any probability at all."""
    match family.name, arguments:
        case "poisson" | "negative_binomial", [mean, *_]:
            return 0.0, np.where(mean > 0, np.inf, 0.0)
        case "von_mises", _:  # every turn of the circle is the same one
            return -np.pi, np.pi
        case "binomial", [n, p]:
            return n * (p == 1), n * (p > 0)
        case "bernoulli", [p]:
            return 1.0 * (p == 1), 1.0 * (p > 0)
        case "categorical", _:
            is_possible = np.array(np.broadcast_arrays(*arguments)) > 0
            return is_possible.argmax(0), len(arguments) - 1 - is_possible[::-1].argmax(0)
    return family.support(arguments)


def _against_normal(moments: tuple[Array, Array], mean: Any, sd: Array) -> Array:
    """Return the cross-entropy with a normal reference, given a mean and a variance."""
    return np.log(sd) + LOG_ROOT_TWO_PI + (moments[1] + (moments[0] - mean) ** 2) / (2 * sd**2)
