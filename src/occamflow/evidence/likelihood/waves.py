"""Treat a wave's amplitude and phase as two coefficients that enter the mean linearly.

A * sin(x + phase) is a * sin(x) + b * cos(x), where (a, b) has length A and the phase as its angle.
So both can be integrated out like linear parameters, under the prior that this implies. That prior
is not normal, so the integral is estimated without bias, as `linear` describes.

This applies where the phase has a uniform prior over at least half a turn.
"""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import special

from occamflow.arrays import Array, Random, Values
from occamflow.model.distribution import Distribution
from occamflow.model.expression import (
    ZERO,
    Call,
    Expression,
    Name,
    add,
    call,
    multiply,
    names_in,
    rewrite,
)
from occamflow.model.families import NORMAL, UNIFORM
from occamflow.model.linearity import linear_form
from occamflow.model.model import Model
from occamflow.model.observation import Observation
from occamflow.model.prior import Prior
from occamflow.model.program import Data, Program

_OF_THE_PHASE = (" cosine", " sine")  # no parameter can have these names
_TURN = 2 * np.pi
# This share of the angles is drawn uniformly, in case the amplitude's prior overrules the data.
_BLIND_SHARE = 0.05


class Wave:
    """One wave, whose two names stand for A cos(angle) and A sin(angle) in the linear mean.

    The angle is the phase times `slope`, which may depend on other parameters.
    """

    def __init__(self, prior: Prior, amplitude: str, phase: str, slope: Expression) -> None:
        self.amplitude, self.phase = amplitude, phase
        self._prior = prior[amplitude]
        self._limits = Program([slope, *prior.distributions[phase].arguments], prior.data)

    def span(self, values: Values) -> Array:
        """Return the width of the range of angles that the prior allows, at each point."""
        slope, low, high = self._limits(values)
        return np.reshape(np.abs(slope) * (high - low), -1)

    def draw_angle(
        self, triangle: Array, pull: Array, values: Values, random: Random | None
    ) -> "Direction":
        """Draw an angle from the Gaussian exp(-|triangle @ coefficients - pull|**2 / 2).

        `triangle` is (2, 2, points), and `pull` (2, points). Without `random`, the angle is that of
        the Gaussian's centre.
        """
        count = pull.shape[1]
        shaken = pull + (random.standard_normal(pull.shape) if random else 0)
        second = shaken[1] / triangle[1, 1]
        angle = np.arctan2(second, (shaken[0] - triangle[0, 1] * second) / triangle[0, 0])
        # A negative amplitude takes the opposite angle.
        negative = np.reshape(
            self._prior.family.tails(np.zeros(1), self._prior.arguments(values))[0],
            -1,
        )
        negative = np.where((negative > 0) & (negative < 1), np.clip(negative, 0.1, 0.9), negative)
        angle += np.pi * ((random.random(count) if random else 0.5) < negative)
        if random:
            angle += _TURN * random.random(count) * (random.random(count) < _BLIND_SHARE)

        # Along the ray at this angle, the posterior of the amplitude is Gaussian.
        unit = np.array([np.cos(angle), np.sin(angle)])
        image = np.einsum("ijp,jp->ip", triangle, unit)
        sd = 1 / np.hypot(*image)
        along, across = sd * (image * pull).sum(0), sd * (image[0] * pull[1] - image[1] * pull[0])
        log_line = np.log(sd * triangle[0, 0] * triangle[1, 1]) - 0.5 * across**2
        # The density of a Gaussian's angle, mixed as the draw was.
        radial = np.exp(-0.5 * along**2) + np.sqrt(_TURN) * along * (special.ndtr(along) - negative)
        proposal = (1 - _BLIND_SHARE) * np.exp(log_line) * sd * radial + _BLIND_SHARE
        prior = self._density(angle, values) * _TURN if random else 1.0
        return Direction(unit, along * sd, sd, log_line + np.log(prior / proposal))

    def polar(self, values: dict[str, Array], random: Random) -> dict[str, Array]:
        """Return the amplitude and the phase, from `values` that hold the two coefficients.

        Where the prior allows either sign, or several turns, one is drawn by its prior probability.
        """
        first, second = values[self.amplitude], values[self.phase]
        length, angle = np.hypot(first, second), np.arctan2(second, first)
        low, high = self._prior.support(values)
        amplitudes = [np.clip(sign * length, low, high) for sign in (1, -1)]
        odds = []
        for amplitude, turn in zip(amplitudes, (0, np.pi), strict=True):
            is_allowed = np.isclose(abs(amplitude), length, rtol=1e-9, atol=0)
            log_prior = np.where(is_allowed, self._prior.log_density(amplitude, values), -np.inf)
            odds.append(log_prior + np.log(self._density(angle[:, 0] + turn, values))[:, None])
        is_negative = odds[1] - odds[0] > random.logistic(size=length.shape)
        angle = (angle + np.pi * is_negative)[:, 0]
        first_turn, turns = self._turns(angle, values)
        angle += _TURN * (first_turn + np.floor(turns * random.random(len(angle))))
        slope, low, high = self._limits(values)
        return {
            self.amplitude: np.where(is_negative, *amplitudes[::-1]),
            self.phase: np.clip(angle[:, None] / slope, low, high),
        }

    def _turns(self, angle: Array, values: Values) -> tuple[Array, Array]:
        """Return the fewest whole turns that bring each angle into its range, and how many do."""
        slope, *limits = self._limits(values)
        ends = [(np.reshape(slope * limit, -1) - angle) / _TURN for limit in limits]
        first = np.ceil(np.minimum(*ends))
        return first, np.ceil(np.maximum(*ends)) - first

    def _density(self, angle: Array, values: Values) -> Array:
        """Return the prior density of each angle, wrapped onto one turn."""
        return self._turns(angle, values)[1] / self.span(values)


class Direction(NamedTuple):
    """An angle for a wave, and the posterior of the amplitude along it."""

    unit: Array  # (2, points)
    mean: Array
    sd: Array
    log_weight: Array  # of prior and posterior over the proposal


class Waves(NamedTuple):
    """All the waves of a model, and its means rewritten to be linear in them."""

    means: Mapping[str, Expression]  # of each normal statement, in the form that is linear in them
    each: tuple[Wave, ...] = ()

    @classmethod
    def of(cls, model: Model, free: Collection[str]) -> "Waves":
        """Find the waves among the parameters `free`, which occur nowhere but in the means."""
        normal = [observation for observation in model.observations if observation.is_gaussian]
        waves = cls(
            {observation.column: observation.distribution.arguments[0] for observation in normal}
        )
        for observation in normal:
            rest = (statement for statement in normal if statement is not observation)
            others = names_in(*(statement.distribution.arguments[0] for statement in rest))
            names = [
                name for name in names_in(observation.distribution.arguments[0]) if name in free
            ]
            names = [name for name in names if name not in others]
            phases = [name for name in names if model.prior[name].family is UNIFORM]
            for phase in phases:
                unused, mean = set(names) - {*waves.names}, waves.means[observation.column]
                if rewritten := _as_wave(model.prior, observation.data, mean, phase, unused):
                    linear_mean, wave = rewritten
                    more = cls(
                        {**waves.means, observation.column: linear_mean}, (*waves.each, wave)
                    )
                    waves = more if linear_form(linear_mean, more.names) else waves
        return waves

    def linearised(self, observation: Observation) -> Observation:
        """Return the statement with its mean in linear form."""
        mean = self.means[observation.column]
        return replace(
            observation,
            distribution=Distribution(NORMAL, (mean, observation.distribution.arguments[1])),
        )

    @property
    def names(self) -> list[str]:
        return [name for wave in self.each for name in (wave.amplitude, wave.phase)]


def _as_wave(
    prior: Prior, data: Data, mean: Expression, phase: str, amplitudes: Collection[str]
) -> tuple[Expression, Wave] | None:
    """Return the mean in linear form and its wave, or None if `phase` is not the phase of one.

    It must stand only in sines and cosines that one of `amplitudes` multiplies. There may be
    several, as in an orbit's K * (cos(anomaly + omega) + e * cos(omega)).
    """
    slopes = set()

    def as_sum_of_angles(node: Expression) -> Expression:
        """Expand a sine or cosine of (rest + phase), with names for the phase's own two."""
        if not (isinstance(node, Call) and node.function in ("sin", "cos")):
            return node
        inside = linear_form(node.arguments[0], [phase]) or {}
        if phase not in inside:
            return node
        slopes.add(inside[phase])
        sine, cosine = (call(name, inside.get(None, ZERO)) for name in ("sin", "cos"))
        pair = (sine, cosine) if node.function == "sin" else (cosine, call("negative", sine))
        return add(*map(multiply, map(Name, _OF_THE_PHASE), pair))

    expanded = rewrite(mean, as_sum_of_angles)
    if len(slopes) != 1 or phase in names_in(expanded) or data.varies_by_row(slope := slopes.pop()):
        return None
    form = linear_form(expanded, _OF_THE_PHASE) or {}
    rest = form.get(None, ZERO)
    for amplitude in names_in(form.get(_OF_THE_PHASE[0], ZERO)):
        if amplitude not in amplitudes or amplitude in names_in(rest, slope):
            continue
        shapes = [linear_form(form[part], [amplitude]) or {} for part in _OF_THE_PHASE]
        if all(list(shape) == [amplitude] for shape in shapes):
            wave = Wave(prior, amplitude, phase, slope)
            medians = prior.values(dict.fromkeys(prior.names, np.zeros((1, 1))))
            if not wave.span(medians)[0] >= np.pi:  # most angles that the data suggest are barred
                return None
            pairs = zip((amplitude, phase), shapes, strict=True)
            terms = (multiply(Name(name), shape[amplitude]) for name, shape in pairs)
            return add(rest, *terms), wave
    return None
