"""Integration over the parameters that enter a normal likelihood's mean linearly."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from occamflow.arrays import LOG_ROOT_TWO_PI, Array, Random, Values, choose, take
from occamflow.evidence.likelihood.triangles import small_triangles, stacked_triangles
from occamflow.evidence.likelihood.waves import Wave
from occamflow.model.distribution import CompiledDistribution
from occamflow.model.families import NORMAL, UNIFORM
from occamflow.model.prior import Prior

_OUTER_SCORES = np.array([-4.0, 4.0])[:, None, None]
_MOST_SMALL = 32  # parameters
_CANDIDATES = 16  # for each posterior draw, in one round
_ENOUGH_CANDIDATES = 12  # effective ones, on average
_MOST_ROUNDS = 16


class Conditional(NamedTuple):
    """The Gaussian posterior of the parameters, under normal priors or stand-ins for them."""

    triangle: Array  # (parameters + 1, parameters + 1, points), in units of the priors' sds
    centres: Array  # of the priors, (parameters, points)
    widths: Array

    @property
    def log_best(self) -> Array:
        return -0.5 * self.triangle[-1, -1] ** 2

    @property
    def log_integral(self) -> Array:
        return self.log_best - np.log(np.einsum("iip->ip", self.triangle[:-1, :-1])).sum(0)


class LinearParameters:
    """Normal priors are integrated exactly.

    Any other is first replaced by a broad normal one. Drawing those parameters in turn from
    their conditional posterior, cut to the true prior's range, then gives an unbiased estimate
    of the correction (the method of Geweke, Hajivassiliou and Keane). The two coefficients of a
    wave are drawn together, as an angle and then an amplitude.
    """

    def __init__(self, prior: Prior, names: Sequence[str], waves: Sequence[Wave] = ()) -> None:
        paired = [name for wave in waves for name in (wave.amplitude, wave.phase)]
        single = [name for name in names if name not in paired]
        single.sort(key=lambda name: prior[name].family is not NORMAL)
        self.names = (*single, *paired)
        self.waves = waves
        self.exact_count = sum(prior[name].family is NORMAL for name in single)
        self.is_noisy = self.exact_count < len(names)
        self._single_count = len(single)
        amplitudes = [wave.amplitude for wave in waves for _ in range(2)]
        self._distributions = [prior[name] for name in (*single, *amplitudes)]
        self._fixed = [
            None if distribution.distribution.parameters else self._stand_in(index, {})
            for index, distribution in enumerate(self._distributions)
        ]
        drawn = self._distributions[self.exact_count :]
        self.cost = sum(120 + 2 * distribution.family.quantile_cost for distribution in drawn)

    def condition(self, rows: Array, values: Values, widening: float = 1.0) -> Conditional:
        """`rows` is (parameters + 1, rows, points): the factors and the data, at unit noise."""
        size = len(self.names)
        centres, widths = np.empty((2, size, rows.shape[-1]))
        for index, fixed in enumerate(self._fixed):
            centres[index], widths[index] = fixed or self._stand_in(index, values)
        widths *= widening
        # Small matrices are worked on side by side, and large ones each in turn.
        is_small = size <= _MOST_SMALL
        shape = (size + 1, rows.shape[1] + size, rows.shape[-1])
        columns = np.zeros(shape, order="C" if is_small else "F")
        np.multiply(rows[:-1], widths[:, None], out=columns[:-1, :-size])
        columns[-1, :-size] = rows[-1] - np.einsum("crp,cp->rp", rows[:-1], centres)
        columns[np.arange(size), np.arange(-size, 0)] = 1
        triangles = small_triangles(columns) if is_small else _large_triangles(columns)
        return Conditional(triangles, centres, widths)

    def draws(
        self, conditional: Conditional, values: Values, random: Random | None, each: int
    ) -> tuple[Array, Array]:
        """(parameters, points, each), with the log weights that correct for the stand-ins.

        Without `random`, medians stand in for draws.
        """
        return self._draw_last(len(self.names), conditional, values, random, each)

    def posterior_draw(self, conditional: Conditional, values: Values, random: Random) -> Array:
        """(parameters, points): at each point, one of many `draws`, chosen by its weight.

        Such a choice leans towards the stand-in unless many candidates carry weight, so rounds
        of them are drawn until they do.
        """
        if not self.is_noisy:
            return self.draws(conditional, values, random, 1)[0][..., 0]
        points = np.arange(conditional.centres.shape[1])
        chosen, log_sums, log_squares = [], [], []
        for _ in range(_MOST_ROUNDS):
            candidates, log_weights = self.draws(conditional, values, random, _CANDIDATES)
            chosen.append(candidates[:, points, choose(log_weights, random)])
            log_sums.append(np.logaddexp.reduce(log_weights, axis=1))
            log_squares.append(np.logaddexp.reduce(2 * log_weights, axis=1))
            effective = np.exp(2 * np.logaddexp.reduce(log_sums) - np.logaddexp.reduce(log_squares))
            if np.nan_to_num(effective).mean() >= _ENOUGH_CANDIDATES:
                break
        return np.stack(chosen, -1)[:, points, choose(np.stack(log_sums, -1), random)]

    def corrections(self, conditional: Conditional, values: Values, random: Random | None) -> Array:
        """One such weight at each point, for which parameters with normal priors are not drawn."""
        count = len(self.names) - self.exact_count
        return self._draw_last(count, conditional, values, random, 1)[1][:, 0]

    def named(self, coefficients: Array, values: Values, random: Random) -> dict[str, Array]:
        """The parameters, each (points, 1), for one of `draws` at each point."""
        found = dict(zip(self.names, coefficients[..., None], strict=True))
        for wave in self.waves:
            found |= wave.polar({**values, **found}, random)
        return found

    def _stand_in(self, index: int, values: Values) -> tuple[Array, Array]:
        """The centre and width of the normal prior that a coefficient is first given."""
        distribution = self._distributions[index]
        if index < self.exact_count:
            mean, sd = distribution.arguments(values)
            return mean.reshape(-1), np.where(sd > 0, sd, np.nan).reshape(-1)
        low, high = distribution.from_score(_OUTER_SCORES, values)[..., 0]
        if index < self._single_count:
            return (low + high) / 2, (high - low) / 2
        return 0 * low, np.maximum(-low, high)

    def _draw_last(
        self, count: int, conditional: Conditional, values: Values, random: Random | None, each: int
    ) -> tuple[Array, Array]:
        if each > 1:
            values = take(values, np.arange(conditional.centres.shape[1]).repeat(each))
            conditional = Conditional(*(part.repeat(each, axis=-1) for part in conditional))
        triangle, centres, widths = conditional
        size, points = centres.shape
        standard = np.zeros((size, points))
        log_correction = np.zeros(points)
        for place, wave in reversed(list(enumerate(self.waves))):
            first = self._single_count + 2 * place
            pair, width = slice(first, first + 2), widths[first]
            later = np.einsum("icp,cp->ip", triangle[pair, first + 2 : -1], standard[first + 2 :])
            line = wave.draw_angle(triangle[pair, pair], triangle[pair, -1] - later, values, random)
            step = _Step(
                self._distributions[first],
                values,
                width * line.mean,
                width * line.sd,
                0 * width,
                width,
            )
            amplitude, log_weight = step.draw(random)
            standard[pair] = line.unit * (amplitude / width)
            log_correction += line.log_weight + log_weight
        for index in reversed(range(size - count, self._single_count)):
            later = np.einsum("cp,cp->p", triangle[index, index + 1 : -1], standard[index + 1 :])
            sd = 1 / triangle[index, index]
            mean = (triangle[index, -1] - later) * sd
            if index < self.exact_count:
                standard[index] = mean + (sd * random.standard_normal(points) if random else 0)
                continue
            centre, width = centres[index], widths[index]
            step = _Step(
                self._distributions[index], values, centre + width * mean, width * sd, centre, width
            )
            value, log_weight = step.draw(random)
            standard[index] = (value - centre) / width
            log_correction += log_weight
        log_correction[np.isnan(log_correction)] = -np.inf
        return (centres + widths * standard).reshape(size, -1, each), log_correction.reshape(
            -1, each
        )


def _large_triangles(columns: Array) -> Array:
    """As `small_triangles`, whose diagonals are positive."""
    triangles = stacked_triangles(columns.mT)
    triangles *= np.copysign(1, np.einsum("pii->pi", triangles))[..., None]
    return triangles.transpose(1, 2, 0)


class _Step(NamedTuple):
    """The draw of one parameter whose prior is not normal."""

    distribution: CompiledDistribution
    values: Values
    mean: Array  # its conditional posterior under the stand-in
    sd: Array
    centre: Array  # the stand-in
    width: Array

    def draw(self, random: Random | None) -> tuple[Array, Array]:
        points = len(self.mean)
        low, high = (np.reshape(limit, -1) for limit in self.distribution.support(self.values))
        levels = random.random(points) if random else 0.5
        standard, log_mass = truncated_normal(
            (low - self.mean) / self.sd, (high - self.mean) / self.sd, levels
        )
        # Kept off the limits, where some densities are infinite.
        margin = np.minimum(1e-14 * self.sd, 1e-14 * self.width)
        value = np.minimum(np.maximum(self.mean + self.sd * standard, low + margin), high - margin)
        if self.distribution.family is UNIFORM:
            log_prior = log_mass - np.log(high - low)
            return value, log_prior - _log_normal(value, self.centre, self.width)
        log_weight, log_odds = self._weigh(value, log_mass)

        # A peaked prior can hold mass that the data's Gaussian rarely reaches. So draw from the
        # prior too, share the weight by Veach's power heuristic, and keep one of the two.
        scores = random.standard_normal((points, 1)) if random else np.zeros((1, 1))
        other = self.distribution.from_score(scores, self.values)[:, 0]
        other_weight, other_odds = self._weigh(other, log_mass)
        log_weight -= _softplus(2 * log_odds)
        other_weight -= other_odds + _softplus(-2 * other_odds)
        other_weight[np.isnan(other_weight)] = -np.inf
        total = np.logaddexp(log_weight, other_weight)
        share = np.exp(other_weight - total)
        if random is None:
            return value + share * (other - value), total
        return np.where(random.random(points) < share, other, value), total

    def _weigh(self, value: Array, log_mass: Array) -> tuple[Array, Array]:
        """ln(target / truncated Gaussian) and ln(prior / truncated Gaussian) at the value."""
        log_prior = self.distribution.log_density(value[:, None], self.values)[:, 0] + log_mass
        return (
            log_prior - _log_normal(value, self.centre, self.width),
            log_prior - _log_normal(value, self.mean, self.sd),
        )


def _softplus(x: Array) -> Array:
    return np.maximum(x, 0) + np.log1p(np.exp(-np.minimum(np.abs(x), 40)))


def _log_normal(x: Array, mean: Array, sd: Array) -> Array:
    return -0.5 * ((x - mean) / sd) ** 2 - np.log(sd) - LOG_ROOT_TWO_PI


def truncated_normal(low: Array, high: Array, levels: Array | float) -> tuple[Array, Array]:
    """Quantiles of a standard normal cut to a range, and the log of the mass in that range."""
    if low.max(initial=-np.inf) < -8 and high.min(initial=np.inf) > 8:
        return np.full(low.shape, special.ndtri(levels)), np.zeros(low.shape)
    is_mirrored = low > -high  # the lower tail keeps its digits
    log_low = special.log_ndtr(np.where(is_mirrored, -high, low))
    log_high = special.log_ndtr(np.where(is_mirrored, -low, high))
    share = -np.expm1(np.maximum(log_low - log_high, -50))
    quantile = special.ndtri_exp(log_high + np.log1p(-share * levels))
    return np.where(is_mirrored, -quantile, quantile), log_high + np.log(share)
