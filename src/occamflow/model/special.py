"""Special functions in the forms that keep their digits where SciPy's would cancel."""

import numpy as np
from scipy import special

from occamflow.arrays import Array

# From here one term of Stirling's series is closer than a difference of two log gammas.
_STIRLING_FROM = 1e3


def log_rising(a: Array, n: Array) -> Array:
    """Return ln Γ(a + n) - ln Γ(a), the log of the rising factorial, accurately
    for any size of a.
    """
    end = a + n
    direct = special.gammaln(end) - special.gammaln(a)
    if not np.any(a > _STIRLING_FROM):
        return direct
    series = n * np.log(end) + (a - 0.5) * np.log1p(n / a) - n - n / a / (12 * end)
    return np.where(np.minimum(a, end) > _STIRLING_FROM, series, direct)


def log_rising_slope(a: Array, n: Array) -> Array:
    """Return the derivative of `log_rising` by a."""
    end = a + n
    direct = special.digamma(end) - special.digamma(a)
    series = np.log1p(n / a) + n / a / end * (0.5 + (1 / a + 1 / end) / 12)
    return np.where(np.minimum(a, end) > _STIRLING_FROM, series, direct)


def log_i0e(x: Array) -> Array:
    """Return ln I0(x) - |x|, where I0 is the modified Bessel function."""
    return np.log(special.i0e(x))


def bessel_ratio(x: Array) -> Array:
    """Return I1(x) / I0(x): the mean cosine under a von Mises distribution of concentration x."""
    return special.i1e(x) / special.i0e(x)


@np.errstate(divide="ignore")
def log_complement(log_p: Array) -> Array:
    """Return ln(1 - p), given ln p."""
    return np.where(log_p > -np.log(2), np.log(-np.expm1(log_p)), np.log1p(-np.exp(log_p)))


def trigamma(x: Array) -> Array:
    """Return the second derivative of ln Γ(x)."""
    return special.zeta(2, x)
