"""Gull's formulas, for figures and claims to set beside exact results."""

import numpy as np
from scipy import special

from occamflow.arrays import LOG_ROOT_TWO_PI, Array


def log_lighthouse_posterior(flashes: Array, x0: Array, y: Array) -> Array:
    """Return the log posterior of the lighthouse's place, less a constant, under a flat prior."""
    return sum((np.log(y / (y**2 + (flash - x0) ** 2)) for flash in flashes), np.zeros(1))


def log_occam_factor(width: Array, peak_width: float) -> Array:
    """Return the log of the prior's range over the range that survives the data."""
    return np.log(width / peak_width) - LOG_ROOT_TWO_PI


def log_spike_share(signal: Array | float, terms: float, power: Array | float) -> Array:
    """Return the log of the spike's share of the evidence, for each unit of ln(beta_max).

    `signal` is V0 / sigma**2. The right `power` is terms / 2, and the paper prints one less.
    """
    return power * np.log(signal / 2) - signal / 2 - special.gammaln(terms / 2)
