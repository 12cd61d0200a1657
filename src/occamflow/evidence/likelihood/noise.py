"""The integral over a noise scale that has a log-uniform prior.

If the limits of the prior are far from the peak, the integral is a gamma function:

    integral of s**-n exp(-m / (2 s**2)) d(ln s) = Gamma(n / 2) 2**(n / 2 - 1) m**(-n / 2).

Otherwise it is done by Gauss-Legendre quadrature on each side of the peak.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from occamflow.arrays import Array, Random, log_sum_exp, normalised

# The integrand is followed until it has fallen by this much in its logarithm.
_DEPTH = 25.0
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(32)
_CELLS = 512  # of the grid from which sigma is drawn


@dataclass(frozen=True)
class NoiseIntegral:
    """The mean over ln sigma, between two limits, of

        sigma**-freedom * exp(-misfit / (2 * sigma**2)) / sqrt(1 + sigma**2 / level_variance).

    The last factor is what a mean level with a prior of its own leaves behind. The limits are
    numbers, or broadcast against `misfit`.
    """

    low: Any
    high: Any
    freedom: int

    def __call__(self, misfit: Array, level_variance: Array | float = np.inf) -> Array:
        """Return the logarithm of the integral for each `misfit`, which is a sum of squares."""
        n = self.freedom
        log_misfit = np.log(misfit)
        # The level's factor is nearly constant if this, sigma**2 / level_variance, is small.
        ratio = misfit / (max(n - 2, 1) * level_variance)
        result = special.gammaln(n / 2) + (n / 2 - 1) * np.log(2) - n / 2 * log_misfit
        result -= 0.5 * np.log1p(ratio)
        below, above = self._reach
        log_low, log_high = np.log(self.low), np.log(self.high)
        is_near = log_misfit < 2 * (log_low + below) + np.log(n)
        is_near |= log_misfit > 2 * (log_high - above) + np.log(n)
        is_near |= ratio > (1e-3 if n > 10 else 0)
        if is_near.any():
            near, variance, low, high = (
                np.broadcast_to(part, misfit.shape)[is_near][:, None]
                for part in (misfit, level_variance, self.low, self.high)
            )
            start, top, end = NoiseIntegral(low, high, n)._window(near)
            nodes = np.hstack([top + (edge - top) * (_NODES + 1) / 2 for edge in (start, end)])
            weights = np.hstack([np.abs(edge - top) * _WEIGHTS / 2 for edge in (start, end)])
            logs = self._log_integrand(nodes, near, variance) + np.log(weights)
            result[is_near] = log_sum_exp(logs)
        return result - np.log(log_high - log_low)

    def best(self, misfit: Array) -> Array:
        """Return the most likely sigma within the limits."""
        return np.clip(np.sqrt(misfit / self.freedom), self.low, self.high)

    def draw(self, misfit: Array, level_variance: Array | float, random: Random) -> Array:
        """Draw one sigma from the posterior for each misfit, at stratified quantiles."""
        count = len(misfit)
        start, _, end = self._window(misfit[:, None])
        width = (end - start) / _CELLS
        centres = start + width * (np.arange(_CELLS) + 0.5)
        variance = np.broadcast_to(level_variance, count)[:, None]
        shares = normalised(self._log_integrand(centres, misfit[:, None], variance))
        levels = (random.permutation(count) + random.random(count))[:, None] / count
        cells = np.clip((levels - (shares.cumsum(1) - shares)) / (shares + 1e-300), 0, 1).sum(1)
        return np.exp(start[:, 0] + width[:, 0] * cells)

    @property
    def _reach(self) -> tuple[float, float]:
        """How far in ln sigma the integrand extends below and above its peak, at most."""
        depth = _DEPTH / self.freedom
        return 0.5 * np.log1p(2 * depth + 2 * np.sqrt(depth)), depth + np.sqrt(depth)

    def _window(self, misfit: Array) -> tuple[Array, Array, Array]:
        """Return where in ln sigma the integrand starts to matter, peaks, and ends."""
        top = np.log(self.best(misfit))
        slope = np.abs(misfit * np.exp(-2 * top) - self.freedom)
        below, above = (np.minimum(reach, _DEPTH / slope) for reach in self._reach)
        start = np.maximum(top - below, np.log(self.low))
        end = np.minimum(top + above, np.log(self.high))
        return start, top, end

    def _log_integrand(self, log_sigma: Array, misfit: Array, level_variance: Array) -> Array:
        variance = np.exp(2 * log_sigma)
        penalty = misfit / variance + np.log1p(variance / level_variance)
        return -self.freedom * log_sigma - 0.5 * penalty
