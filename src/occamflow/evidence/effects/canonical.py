"""Counts under their canonical links: Poisson with `exp`, and binomial with `logistic`.

With the predictor η, a row's ln L is then `counts * η - trials * cumulant(η)` and a constant. That
needs far fewer operations than the density as a formula, and its derivatives are known.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from occamflow.arrays import Array, quick_exp
from occamflow.model.expression import ONE, Call, Expression, Routine, calls_in, names_in
from occamflow.model.families.discrete import Bernoulli, Binomial, Poisson
from occamflow.model.observation import Observation
from occamflow.model.program import Data, evaluate

_LINKS: dict[type, str] = {Poisson: "exp", Binomial: "logistic", Bernoulli: "logistic"}
_MOST_TRIALS = 1e8  # or counts, in all. With more, the terms would cancel to too few digits
_FARTHEST = 1e200  # stands for an infinite predictor, so that a count of 0 times it is 0


class CanonicalCounts(NamedTuple):
    """A statement of counts under its canonical link. The arrays run over its rows."""

    predictor: Expression
    data: Data
    is_logistic: bool
    counts: Array
    trials: Array
    constants: Array

    @classmethod
    def of(cls, observation: Observation) -> "CanonicalCounts | None":
        """Return the statement in this form, or None if it has another or would lose digits."""
        distribution, data = observation.distribution, observation.data
        *sizes, mean = distribution.arguments
        if (
            not (isinstance(mean, Call) and mean.function == _LINKS.get(type(distribution.family)))
            or names_in(observation.value, *sizes)
            or data.couples_rows(mean)
            or any(isinstance(node.function, Routine) for node in calls_in(mean))
            or not data.rows
        ):
            return None
        counts, trials = (
            np.full(data.rows, evaluate(formula, data), dtype=float)
            for formula in (observation.value, sizes[0] if sizes else ONE)
        )
        constants, is_logistic = -special.gammaln(counts + 1), mean.function == "logistic"
        if is_logistic:
            constants += special.gammaln(trials + 1) - special.gammaln(trials - counts + 1)
        is_valid = np.isfinite(constants).all() and not (trials % 1).any()
        if not is_valid or max(counts.sum(), trials.sum()) > _MOST_TRIALS:
            return None
        constants[0] += observation.log_jacobian
        return cls(mean.arguments[0], data, is_logistic, counts, trials, constants)

    def expanded(self, predictor: Array) -> tuple[Array, Array, Array]:
        """Return ln L at each point, and each row's gradient and information by the predictor.

        The predictor is (points, rows).
        """
        predictor = bounded(predictor)
        if not self.is_logistic:
            mean = quick_exp(predictor)
            logs = predictor @ self.counts - mean @ self.trials
            return logs + self.constants.sum(), self.counts - mean, mean
        above = np.maximum(predictor, 0)
        below = predictor - above
        odds = quick_exp(below - above)  # of the less likely outcome
        logs = (
            below @ self.counts - above @ (self.trials - self.counts) - np.log1p(odds) @ self.trials
        )
        likelier = 1 / (1 + odds)
        rarer = odds * likelier
        slopes = self.counts - self.trials * np.where(predictor > 0, likelier, rarer)
        return logs + self.constants.sum(), slopes, self.trials * likelier * rarer


def bounded(predictor: Array) -> Array:
    """Replace infinite predictors by huge ones."""
    return np.clip(predictor, -_FARTHEST, _FARTHEST)
