"""The evidence of any set of rows that share one unknown level, in closed form.

A level is a normal mean under a normal or uniform prior, or a Poisson rate under a gamma, uniform
or log-uniform prior. It may be multiplied by a known factor in each row. The evidence of a set of
rows then depends only on the sums of a few sufficient statistics, so it costs the same for any
number of rows. Change points and mixtures both need it for a great many sets.
"""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from scipy import special

from occamflow.arrays import LOG_ROOT_TWO_PI, Array, Random
from occamflow.evidence.likelihood.truncated import FAR_LIMIT, truncated_normal
from occamflow.model.expression import ZERO, Expression, names_in
from occamflow.model.families import FAMILIES, LOGUNIFORM, NORMAL, UNIFORM
from occamflow.model.linearity import linear_form
from occamflow.model.observation import Observation
from occamflow.model.prior import Prior
from occamflow.model.program import evaluate

_GAMMA, _EXPONENTIAL, _POISSON = (FAMILIES[name] for name in ("gamma", "exponential", "poisson"))
_UNDERFLOW = 1e-290


class ConjugateLevel(ABC):
    """The parameter `name`, with each row's sufficient `statistics` for it.

    Its methods take `sums` of shape (statistics, ...): the sums of those over each set of rows.
    """

    name: str
    statistics: Array  # (statistics, rows)
    pair_cost = 25.0  # the work of one set's evidence

    @abstractmethod
    def log_evidence(self, sums: Array, noise: Any) -> Array:
        """Return ln Z of each set. `noise` is the factor of a normal sd that all rows share."""

    @abstractmethod
    def draw(self, sums: Array, noise: Array, random: Random) -> Array:
        """Draw the level from its posterior, given each set."""


def level_of(observation: Observation, prior: Prior, mean: Expression) -> ConjugateLevel | None:
    """Return the level, if `mean` is linear in a single parameter whose prior suits, else None."""
    names = names_in(mean)
    if len(names) != 1 or not (form := linear_form(mean, names)):
        return None
    (name,), data = names, observation.data
    distribution = prior.distributions[name]
    if distribution.parameters or name in prior.parents:
        return None
    arguments = [float(np.ravel(evaluate(part, data))[0]) for part in distribution.arguments]

    def column(formula: Expression) -> Array:
        return np.broadcast_to(evaluate(formula, data), data.rows)

    y, factor = observation.y, column(form[name])
    if observation.is_gaussian and distribution.family in (NORMAL, UNIFORM):
        residual, shape = y - column(form.get(None, ZERO)), column(observation.noise[1])
        kind = _NormalLevel if distribution.family is NORMAL else _UniformLevel
        return kind(name, residual, factor, shape, *arguments)
    is_proportional = None not in form and (factor > 0).all()
    is_rate = observation.distribution.family is _POISSON and is_proportional
    if is_rate and distribution.family in (_GAMMA, _EXPONENTIAL):
        gamma = arguments if distribution.family is _GAMMA else [1.0, *arguments]
        return _GammaRate(name, y, factor, *gamma)
    if is_rate and distribution.family in (UNIFORM, LOGUNIFORM) and arguments[0] >= 0:
        return _BoundedRate(name, y, factor, distribution.family is UNIFORM, *arguments)
    return None


class _GaussianLevel(ConjugateLevel):
    """The level of a normal mean, whose prior has the arguments `first` and `second`."""

    def __init__(
        self, name: str, y: Array, factor: Array, shape: Array, first: float, second: float
    ) -> None:
        self.name, self._arguments = name, (first, second)
        y, factor = y / shape, factor / shape
        self._origin = factor @ y / (factor @ factor + 1e-300)  # measuring from it saves digits
        y = y - self._origin * factor
        log_scale = np.log(shape) + LOG_ROOT_TWO_PI
        self.statistics = np.array([factor**2, factor * y, y**2, log_scale, np.ones(len(y))])

    def _least_squares(self, sums: Array, noise: Any) -> tuple[Array, Array, Array]:
        """Return the best level for each set, its precision, and ln L there."""
        weight, pull, squares, log_scale, count = sums
        best = pull / np.maximum(weight, 1e-300)
        misfit = np.maximum(squares - best * pull, 0) / noise**2
        log_likelihood = -0.5 * misfit - count * np.log(noise) - log_scale
        return self._origin + best, weight / noise**2, log_likelihood


class _NormalLevel(_GaussianLevel):
    """Under a normal prior, the evidence is a Gaussian integral."""

    def log_evidence(self, sums: Array, noise: Any) -> Array:
        best, precision, top = self._least_squares(sums, noise)
        mean, sd = self._arguments
        spread = 1 + sd**2 * precision
        return top - 0.5 * (precision * (best - mean) ** 2 / spread + np.log(spread))

    def draw(self, sums: Array, noise: Array, random: Random) -> Array:
        best, precision, _ = self._least_squares(sums, noise)
        mean, sd = self._arguments
        variance = 1 / (precision + sd**-2)
        return random.normal(mean + variance * precision * (best - mean), np.sqrt(variance))


class _UniformLevel(_GaussianLevel):
    """Under a uniform prior, it is a Gaussian integral between limits."""

    def log_evidence(self, sums: Array, noise: Any) -> Array:
        _, sd, top, limits = self._standardised(sums, noise)
        log_mass = np.zeros(sd.shape)
        is_cut = (limits[0] > -FAR_LIMIT) | (limits[1] < FAR_LIMIT)
        log_mass[is_cut] = truncated_normal(limits[0][is_cut], limits[1][is_cut], 0.5)[1]
        return top + log_mass + np.log(sd / np.ptp(self._arguments)) + LOG_ROOT_TWO_PI

    def draw(self, sums: Array, noise: Array, random: Random) -> Array:
        best, sd, _, limits = self._standardised(sums, noise)
        drawn = best + sd * truncated_normal(*limits, random.random(best.shape))[0]
        return np.clip(drawn, *self._arguments)

    def _standardised(
        self, sums: Array, noise: Any
    ) -> tuple[Array, Array, Array, tuple[Array, Array]]:
        """Return the best level, its sd, ln L there, and the prior's limits in sds from it."""
        best, precision, top = self._least_squares(sums, noise)
        low, high = self._arguments
        # An empty set is given a likelihood so wide that it is flat over the prior.
        sd = np.where(precision > 0, precision**-0.5, 1e5 * (high - low))
        best = np.where(precision > 0, best, low)
        return best, sd, top, ((low - best) / sd, (high - best) / sd)


class _PoissonRate(ConjugateLevel):
    """The rate of Poisson counts, each with a known exposure."""

    def __init__(self, name: str, counts: Array, exposure: Array) -> None:
        self.name = name
        fixed = counts * np.log(exposure) - special.gammaln(counts + 1)
        self.statistics = np.array([counts, exposure, fixed])


class _GammaRate(_PoissonRate):
    """Under a gamma prior, the posterior is a gamma distribution too."""

    def __init__(
        self, name: str, counts: Array, exposure: Array, shape: float, rate: float
    ) -> None:
        super().__init__(name, counts, exposure)
        self._shape, self._rate = shape, rate

    def log_evidence(self, sums: Array, noise: Any) -> Array:
        counts, exposure, fixed = sums
        shape, rate = self._shape + counts, self._rate + exposure
        prior = self._shape * np.log(self._rate) - special.gammaln(self._shape)
        return prior + fixed + special.gammaln(shape) - shape * np.log(rate)

    def draw(self, sums: Array, noise: Array, random: Random) -> Array:
        counts, exposure = sums[:2]
        return random.standard_gamma(self._shape + counts) / (self._rate + exposure)


class _BoundedRate(_PoissonRate):
    """Under a uniform or log-uniform prior, the posterior is a truncated gamma distribution."""

    pair_cost = 300.0

    def __init__(
        self, name: str, counts: Array, exposure: Array, is_uniform: bool, low: float, high: float
    ) -> None:
        super().__init__(name, counts, exposure)
        self._limits = low, high
        # The log-uniform prior is the limit of a gamma's as its shape goes to 0.
        self._shape = 1.0 if is_uniform else 1e-10
        self._log_width = np.log(high - low if is_uniform else np.log(high / low))
        self._least_exposure = 1e-10 / high

    def log_evidence(self, sums: Array, noise: Any) -> Array:
        shape, exposure, _, tails = self._posterior(sums)
        mass = np.abs(tails[1] - tails[0])
        logs = special.gammaln(shape) - shape * np.log(exposure) + np.log(mass)
        # Where the tails underflow, the integrand falls exponentially from the nearer limit.
        edge = np.clip(shape / exposure, *self._limits)
        far = shape * np.log(edge) - exposure * edge - np.log(np.abs(shape - exposure * edge))
        fixed = sums[2]
        return np.where(mass > _UNDERFLOW, logs, far) + fixed - self._log_width

    def draw(self, sums: Array, noise: Array, random: Random) -> Array:
        shape, exposure, is_upper, (first, second) = self._posterior(sums)
        level = first + (second - first) * random.random(shape.shape)
        scaled = np.where(
            is_upper, special.gammainccinv(shape, level), special.gammaincinv(shape, level)
        )
        return np.clip(np.where(level > _UNDERFLOW, scaled, shape) / exposure, *self._limits)

    def _posterior(self, sums: Array) -> tuple[Array, Array, Array, list[Array]]:
        """Return the gamma's shape and rate, which tail to use, and that tail at the two limits.

        The upper tail is used where it keeps more digits than the lower.
        """
        counts, exposure = sums[:2]
        shape, exposure = self._shape + counts, np.maximum(exposure, self._least_exposure)
        is_upper = (shape < 1) | (shape < exposure * self._limits[0])
        tails = []
        for limit in self._limits:
            tails.append(special.gammainc(shape, exposure * limit))
            tails[-1][is_upper] = special.gammaincc(shape[is_upper], exposure[is_upper] * limit)
        return shape, exposure, is_upper, tails
