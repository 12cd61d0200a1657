"""Statements in the canonical form of a generalised linear model.

With the predictor η, a row's ln L is `counts * η - trials * cumulant(η)` and a constant. That needs
far fewer operations than the density as a formula, and its derivatives are known. The cumulant is
ln(1 + exp η) for binomial counts under `logistic`, and exp η for Poisson counts. Lifetimes take the
second form too, since each counts one event, or none if it is censored.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from occamflow.arrays import Array, quick_exp
from occamflow.evidence.search.terms import terms_of
from occamflow.model.expression import (
    ONE,
    ZERO,
    Call,
    Expression,
    Routine,
    add,
    call,
    calls_in,
    multiply,
    names_in,
)
from occamflow.model.families.censored import Censored
from occamflow.model.families.templates import filled
from occamflow.model.linearity import factorise
from occamflow.model.observation import Observation
from occamflow.model.program import Data, evaluate

_MOST_TRIALS = 1e8  # or counts, in all. With more, the terms would cancel to too few digits
_FARTHEST = 1e200  # stands for an infinite predictor, so that a count of 0 times it is 0


class Shape(NamedTuple):
    """How a shape that all rows share changes ln L: to `weight * ln L + per_count * counts`."""

    weight: Expression = ONE
    per_count: Expression = ZERO


class CanonicalCounts(NamedTuple):
    """A statement in canonical form. The arrays run over its rows."""

    predictor: Expression
    data: Data
    counts: Array
    trials: Array
    constants: Array
    is_logistic: bool = False
    shape: Shape = Shape()

    @classmethod
    def of(cls, observation: Observation) -> "CanonicalCounts | None":
        """Return the statement in this form, or None if it has another or would lose digits."""
        arguments, data = observation.distribution.arguments, observation.data
        if (
            not data.rows
            or names_in(observation.value)  # as in a batch of data sets
            or data.couples_rows(*arguments)
            or any(isinstance(node.function, Routine) for node in calls_in(*arguments))
            or not (form := _of_counts(observation) or _of_lifetimes(observation))
            or not np.isfinite(form.constants).all()
            or any(map(data.varies_by_row, form.shape))
        ):
            return None
        form.constants[0] += observation.log_jacobian
        return form

    def expanded(self, predictor: Array) -> tuple[Array, Array, Array]:
        """Return ln L at each point, and each row's gradient and information by the predictor.

        The predictor is (points, rows). The results leave out the `constants` and the `shape`.
        """
        predictor = bounded(predictor)
        if not self.is_logistic:
            mean = quick_exp(predictor) * self.trials
            return predictor @ self.counts - mean.sum(1), self.counts - mean, mean
        above = np.maximum(predictor, 0)
        below = predictor - above
        odds = quick_exp(below - above)  # of the less likely outcome
        logs = (
            below @ self.counts - above @ (self.trials - self.counts) - np.log1p(odds) @ self.trials
        )
        likelier = 1 / (1 + odds)
        rarer = odds * likelier
        slopes = self.counts - self.trials * np.where(predictor > 0, likelier, rarer)
        return logs, slopes, self.trials * likelier * rarer


def bounded(predictor: Array) -> Array:
    """Replace infinite predictors by huge ones."""
    return np.clip(predictor, -_FARTHEST, _FARTHEST)


def _of_counts(observation: Observation) -> CanonicalCounts | None:
    data, counts = observation.data, observation.y.astype(float)
    match observation.distribution.family.name, observation.distribution.arguments:
        case "poisson", [mean] if counts.sum() <= _MOST_TRIALS:
            constants = -special.gammaln(counts + 1)
            return CanonicalCounts(_log(mean, data), data, counts, np.ones(data.rows), constants)
        case "bernoulli" | "binomial", [*sizes, Call("logistic", (predictor,))]:
            if names_in(*sizes):
                return None
            trials = np.full(data.rows, evaluate(sizes[0] if sizes else ONE, data), dtype=float)
            constants = special.gammaln(trials + 1) - special.gammaln(trials - counts + 1)
            constants -= special.gammaln(counts + 1)
            if trials.sum() <= _MOST_TRIALS and not (trials % 1).any():
                return CanonicalCounts(predictor, data, counts, trials, constants, is_logistic=True)
    return None


def _of_lifetimes(observation: Observation) -> CanonicalCounts | None:
    distribution, data, times = observation.uncensored.distribution, observation.data, observation.y
    is_censored = isinstance(observation.distribution.family, Censored)
    if (sides := observation.limit_sides).min() < 0 or times.min() < 0:
        return None
    ones, events, log_time = np.ones(data.rows), 1.0 - sides, call("log", observation.value)
    match distribution.family.name, distribution.arguments:
        case "exponential", [rate]:
            return CanonicalCounts(_log(rate, data), data, events, ones * times, 0 * ones)
        case "weibull", [shape, scale]:
            log_ratio = add(log_time, call("negative", _log(scale, data)))
            predictor = add(*terms_of(multiply(shape, log_ratio), data))
            effect = Shape(per_count=call("log", shape))
        case "gamma", [shape, rate] if not is_censored:
            predictor = add(log_time, _log(call("/", rate, shape), data))
            effect = Shape(shape, filled("k * log(k) - log_gamma(k)", k=shape))
        case _:
            return None
    return CanonicalCounts(predictor, data, events, ones, -events * np.log(times), shape=effect)


def _log(formula: Expression, data: Data) -> Expression:
    """Return the logarithm of a product as a sum, with its exponents and any exposure set apart."""
    factor, exponent = _without_exponentials(formula)
    exposure, rest = factorise(factor, lambda node: bool(names_in(node)))
    factors = (exposure, rest) if (evaluate(exposure, data) >= 0).all() else (factor,)
    return add(*(call("log", part) for part in factors if part != ONE), exponent)


def _without_exponentials(formula: Expression) -> tuple[Expression, Expression]:
    """Write a formula as factor * exp(exponent), and return those two."""
    match formula:
        case Call("exp", (exponent,)):
            return ONE, exponent
        case Call("*" | "/" as operator, (left, right)):
            (first, power), (second, other) = map(_without_exponentials, (left, right))
            if operator == "*":
                return multiply(first, second), add(power, other)
            quotient = first if second == ONE else call("/", first, second)
            return quotient, power if other == ZERO else add(power, call("negative", other))
    return formula, ZERO
