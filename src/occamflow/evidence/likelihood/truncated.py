"""Draws from truncated Gaussians, with weights that correct them to a prior that is not normal."""

from typing import NamedTuple

import numpy as np
from scipy import special

from occamflow.arrays import LOG_ROOT_TWO_PI, Array, Random, Values
from occamflow.model.distribution import CompiledDistribution
from occamflow.model.families import UNIFORM

FAR_LIMIT = 8  # in sds. A limit beyond this cuts off no more than rounding


class TruncatedDraw(NamedTuple):
    """One step of the estimate in `linear`: the draw of a parameter whose prior is not normal.

    `values` holds the parameters on which that `prior` depends.
    """

    prior: CompiledDistribution
    values: Values
    mean: Array  # its conditional posterior under the stand-in
    sd: Array
    centre: Array  # the stand-in
    width: Array

    def draw(self, random: Random | None) -> tuple[Array, Array]:
        """Return a value at each point, and a log weight whose mean corrects for the stand-in.

        Without `random`, the result is a smooth approximation from medians.
        """
        points = len(self.mean)
        low, high = (np.reshape(limit, -1) for limit in self.prior.support(self.values))
        levels = random.random(points) if random else 0.5
        standard, log_mass = truncated_normal(
            (low - self.mean) / self.sd, (high - self.mean) / self.sd, levels
        )
        # Kept off the limits, where some densities are infinite.
        margin = np.minimum(1e-14 * self.sd, 1e-14 * self.width)
        value = np.minimum(np.maximum(self.mean + self.sd * standard, low + margin), high - margin)
        if self.prior.family is UNIFORM:
            log_prior = log_mass - np.log(high - low)
            return value, log_prior - _log_normal(value, self.centre, self.width)
        log_weight, log_odds = self._weigh(value, log_mass)

        # A peaked prior can hold mass that the data's Gaussian rarely reaches. So draw from the
        # prior too, share the weight by Veach's power heuristic, and keep one of the two.
        scores = random.standard_normal((points, 1)) if random else np.zeros((1, 1))
        from_prior = self.prior.from_score(scores, self.values)[:, 0]
        prior_weight, prior_odds = self._weigh(from_prior, log_mass)
        log_weight -= _softplus(2 * log_odds)
        prior_weight -= prior_odds + _softplus(-2 * prior_odds)
        prior_weight[np.isnan(prior_weight)] = -np.inf
        total = np.logaddexp(log_weight, prior_weight)
        share = np.exp(prior_weight - total)
        if random is None:
            return value + share * (from_prior - value), total
        return np.where(random.random(points) < share, from_prior, value), total

    def _weigh(self, value: Array, log_mass: Array) -> tuple[Array, Array]:
        """Return ln(target / truncated Gaussian) and ln(prior / truncated Gaussian)."""
        log_prior = self.prior.log_density(value[:, None], self.values)[:, 0] + log_mass
        return (
            log_prior - _log_normal(value, self.centre, self.width),
            log_prior - _log_normal(value, self.mean, self.sd),
        )


def _softplus(x: Array) -> Array:
    return np.maximum(x, 0) + np.log1p(np.exp(-np.minimum(np.abs(x), 40)))


def _log_normal(x: Array, mean: Array, sd: Array) -> Array:
    return -0.5 * ((x - mean) / sd) ** 2 - np.log(sd) - LOG_ROOT_TWO_PI


def truncated_normal(low: Array, high: Array, levels: Array | float) -> tuple[Array, Array]:
    """Return quantiles of a standard normal cut to a range, and ln of the mass in that range.

    The `levels` are counted from one end or the other, so they must be uniform draws or 0.5.
    """
    if low.max(initial=-np.inf) < -FAR_LIMIT and high.min(initial=np.inf) > FAR_LIMIT:
        return np.full(low.shape, special.ndtri(levels)), np.zeros(low.shape)
    is_mirrored = low > -high  # the lower tail keeps its digits
    log_low = special.log_ndtr(np.where(is_mirrored, -high, low))
    log_high = special.log_ndtr(np.where(is_mirrored, -low, high))
    share = -np.expm1(np.maximum(log_low - log_high, -50))
    quantile = special.ndtri_exp(log_high + np.log1p(-share * levels))
    return np.where(is_mirrored, -quantile, quantile), log_high + np.log(share)
