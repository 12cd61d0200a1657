"""Integrate over the parameters that enter a normal likelihood's mean linearly.

In units u of their normal priors, and with the noise whitened, the integral is

    Z = integral of exp(-|A u - r|**2 / 2) N(u; 0, I) du = exp(-rho**2 / 2) / det(R),

where [[R, z], [0, rho]] is the triangle in the QR factorisation of [[A, r], [I, 0]].

Any other prior is first replaced by a broad normal stand-in. The correction is the mean of (true
prior / stand-in) over the Gaussian posterior. It is estimated without bias by drawing those
parameters in turn, each from its conditional posterior truncated to the true prior's range (the
method of Geweke, Hajivassiliou and Keane).
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from occamflow.arrays import Array, Random, Values, choose, take
from occamflow.evidence.likelihood.triangles import small_triangles, stacked_triangles
from occamflow.evidence.likelihood.truncated import TruncatedDraw
from occamflow.evidence.likelihood.waves import Wave
from occamflow.model.families import NORMAL
from occamflow.model.prior import Prior

# A stand-in prior's sd reaches from its centre to these.
_OUTER_SCORES = np.array([-4.0, 4.0])[:, None, None]
_MOST_SMALL = 8  # parameters, up to which it is quicker to factorise the points side by side
_CANDIDATES = 16  # for each posterior draw, in one round
_ENOUGH_CANDIDATES = 12  # effective ones, on average
_MOST_ROUNDS = 16


class Conditional(NamedTuple):
    """The Gaussian posterior of the linear parameters, under normal priors or their stand-ins."""

    triangle: Array  # (parameters + 1, parameters + 1, points), in units of the priors' sds
    centres: Array  # of the priors, (parameters, points)
    widths: Array

    @property
    def log_best(self) -> Array:
        """The log of the integrand's peak, -rho**2 / 2."""
        return -0.5 * self.triangle[-1, -1] ** 2

    @property
    def log_integral(self) -> Array:
        """The log of the integral, without the likelihood's normalising constant."""
        return self.log_best - np.log(np.einsum("iip->ip", self.triangle[:-1, :-1])).sum(0)


class LinearParameters:
    """The priors of the linear parameters, and the integral over them.

    `names` lists first the `exact_count` that have normal priors, then the others, and last the two
    coefficients of each wave. Those two are drawn together, as an angle and then an amplitude.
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
        self._priors = [prior[name] for name in (*single, *amplitudes)]
        # The stand-ins that are the same at every point.
        self._fixed = [
            None if prior.distributions[name].parameters else self._stand_in(index, {})
            for index, name in enumerate((*single, *amplitudes))
        ]
        drawn = self._priors[self.exact_count :]
        self.cost = sum(120 + 2 * distribution.family.quantile_cost for distribution in drawn)

    def condition(self, rows: Array, values: Values, widening: float = 1.0) -> Conditional:
        """Return the posterior given `rows`, with each prior's sd multiplied by `widening`.

        `rows` is (parameters + 1, rows, points): the factors and then the data, at unit noise.
        """
        size = len(self.names)
        centres, widths = np.empty((2, size, rows.shape[-1]))
        for index, fixed in enumerate(self._fixed):
            centres[index], widths[index] = fixed or self._stand_in(index, values)
        widths *= widening
        # Below the data's rows, an identity matrix stands for the prior.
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
        """Draw `each` times at every point, as (parameters, points, each), with log weights.

        The weights correct for the stand-ins. Without `random`, medians take the place of draws.
        """
        return self._draw_last(len(self.names), conditional, values, random, each)

    def posterior_draw(self, conditional: Conditional, values: Values, random: Random) -> Array:
        """Draw once from the true posterior at each point, as (parameters, points).

        This is importance resampling from `draws`. It leans towards the stand-in unless many
        candidates carry weight, so rounds of them are drawn until they do.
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
        """Estimate ln(true integral / integral under the stand-ins) at each point, by one draw."""
        count = len(self.names) - self.exact_count
        return self._draw_last(count, conditional, values, random, 1)[1][:, 0]

    def named(self, coefficients: Array, values: Values, random: Random) -> dict[str, Array]:
        """Turn one draw of the coefficients at each point into the model's parameters."""
        drawn = dict(zip(self.names, coefficients[..., None], strict=True))
        for wave in self.waves:
            drawn |= wave.polar({**values, **drawn}, random)
        return drawn

    def _stand_in(self, index: int, values: Values) -> tuple[Array, Array]:
        """Return the mean and sd of the normal prior that a coefficient is first given."""
        distribution = self._priors[index]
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
        """Draw the last `count` coefficients by back substitution, and return them as `draws` does.

        Since the factor is triangular, this integrates over the coefficients before them.
        """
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
            mean, sd = width * line.mean, width * line.sd
            step = TruncatedDraw(self._priors[first], values, mean, sd, 0 * width, width)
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
            step = TruncatedDraw(
                self._priors[index], values, centre + width * mean, width * sd, centre, width
            )
            value, log_weight = step.draw(random)
            standard[index] = (value - centre) / width
            log_correction += log_weight
        log_correction[np.isnan(log_correction)] = -np.inf
        drawn = centres + widths * standard
        return drawn.reshape(size, -1, each), log_correction.reshape(-1, each)


def _large_triangles(columns: Array) -> Array:
    """Do as `small_triangles` does, with positive diagonals, but one matrix at a time."""
    triangles = stacked_triangles(columns.mT)
    triangles *= np.copysign(1, np.einsum("pii->pi", triangles))[..., None]
    return triangles.transpose(1, 2, 0)
