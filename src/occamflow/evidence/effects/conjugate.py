"""Effects whose prior is conjugate to their rows' likelihood, integrated in closed form.

The pairs are a beta probability with binomial counts, a gamma rate with Poisson counts or
exponential times, and a normal effect that enters a normal mean linearly. The last matters where
a group also has effects that are not linear, since it takes one dimension off the group's integral.
"""

from abc import abstractmethod
from collections.abc import Callable, Sequence

import numpy as np
from scipy import special

from occamflow.arrays import LOG_ROOT_TWO_PI, Array, Random, Values
from occamflow.evidence.effects.base import Effects
from occamflow.evidence.effects.layout import Membership
from occamflow.evidence.likelihood.base import BLOCK, Draws, Likelihood, in_blocks
from occamflow.evidence.likelihood.pointwise import Pointwise
from occamflow.model.expression import (
    INDEX,
    ONE,
    ZERO,
    Column,
    Expression,
    Name,
    add,
    call,
    multiply,
    names_in,
    rewrite,
)
from occamflow.model.linearity import linear_form
from occamflow.model.model import Model
from occamflow.model.observation import Observation
from occamflow.model.program import Program
from occamflow.model.special import log_rising

_EFFECT = " effect"  # stands for a row's own element. No parameter can have this name


class Conjugate(Effects):
    """The likelihood with one indexed parameter integrated out of the one statement that holds it.

    `column` holds each row's group, and `rest` is the likelihood of the other statements. Each
    subclass sums `formulas` over a group's rows into sufficient statistics, (points, groups).
    """

    def __init__(
        self,
        name: str,
        observation: Observation,
        column: str,
        formulas: Sequence[Expression],
        rest: Likelihood,
    ) -> None:
        self.model, self._rest, self._name = rest.model, rest, name
        self.integrated = (name,)
        self.row_parameters = [other for other in self.model.prior.names if other != name]
        data, self._observation = observation.data, observation
        self._prior, self._program = self.model.prior[name], Program(formulas, data)
        self._groups = Membership(data.columns[column], self.model.prior.size(name))
        self._sizes = self._groups.total(np.ones(data.rows))
        self._log_jacobians = np.zeros(self._groups.size)
        self._log_jacobians[data.columns[column][:1]] = observation.log_jacobian
        self.cost = 0.3 * (data.operations(*formulas) + 6) * data.rows + 20 * self._groups.size
        self.completion_cost = self.cost

    def __call__(self, values: Values, random: Random | None = None) -> Array:
        return self.log_integrals(values).sum(1) + self._rest(values)

    def log_integrals(self, values: Values) -> Array:
        """Return ln of each group's marginal likelihood, (points, groups)."""
        return self._by_group(self._log_marginal, values)

    def highest(self, values: Values) -> Array:
        """Return each group's ln L with its effect at the best value, (points, groups)."""
        return self._by_group(lambda statistics, _: self._log_maximum(*statistics), values)

    def profile(self, start: Values) -> Callable[[Values], Array]:
        return lambda values: self.highest(values).sum(1) + self._rest(values)

    def complete(self, values: Values, random: Random) -> Draws:
        statement, draws = Pointwise(self.model, self._observation), []
        for count, block in in_blocks(values, self._points_at_once):
            statistics = self._statistics(*self._program(block))
            posterior = self._posterior(statistics, self._prior.arguments(block))
            scores = random.standard_normal((count, self._groups.size))
            whole = {**block, self._name: self._prior.family.from_score(scores, posterior)}
            rest = self._rest.complete(whole, random)
            draws.append(Draws(whole | rest.values, rest.log_likelihood + statement(whole)))
        return Draws.joined(draws)

    @abstractmethod
    def _statistics(self, *by_row: Array) -> list[Array]:
        """Return each group's sufficient statistics, from the values of `formulas`."""

    @abstractmethod
    def _log_maximum(self, *statistics: Array) -> Array:
        """Return each group's ln L at the maximum likelihood estimate of its effect."""

    @abstractmethod
    def _log_marginal(self, statistics: Sequence[Array], prior: Sequence[Array]) -> Array:
        """Return ln of each group's integral, or NaN where the prior's arguments are invalid."""

    @abstractmethod
    def _posterior(self, statistics: Sequence[Array], prior: Sequence[Array]) -> list[Array]:
        """Return the arguments of each effect's posterior, which is of its prior's family."""

    @property
    def _points_at_once(self) -> int:
        return 2 * BLOCK // max(self._observation.data.rows, self._groups.size)

    def _total(self, by_row: Array) -> Array:
        """Sum over each group's rows a term that may be the same for all of them."""
        is_common = by_row.shape[-1:] != self._groups.codes.shape
        return by_row * self._sizes if is_common else self._groups.total(by_row)

    def _by_group(
        self, formula: Callable[[Sequence[Array], Sequence[Array]], Array], values: Values
    ) -> Array:
        blocks = []
        for count, block in in_blocks(values, self._points_at_once):
            logs = formula(self._statistics(*self._program(block)), self._prior.arguments(block))
            blocks.append(np.broadcast_to(logs + self._log_jacobians, (count, self._groups.size)))
        logs = np.concatenate(blocks)
        return np.where(logs < np.inf, logs, -np.inf)


class BetaProbability(Conjugate):
    """ln L = constant + successes * ln p + failures * ln(1 - p)."""

    def _statistics(self, *by_row: Array) -> list[Array]:
        successes, failures = by_row
        constant = -np.log1p(successes + failures) - special.betaln(successes + 1, failures + 1)
        return [self._total(part) for part in (constant, successes, failures)]

    def _log_maximum(self, *statistics: Array) -> Array:
        constant, successes, failures = statistics
        trials = np.maximum(successes + failures, 1)
        return constant + sum(special.xlogy(part, part / trials) for part in (successes, failures))

    def _log_marginal(self, statistics: Sequence[Array], prior: Sequence[Array]) -> Array:
        (constant, successes, failures), (a, b) = statistics, prior
        logs = log_rising(a, successes) + log_rising(b, failures)
        logs = logs - log_rising(a + b, successes + failures)
        return np.where((a > 0) & (b > 0), constant + logs, np.nan)

    def _posterior(self, statistics: Sequence[Array], prior: Sequence[Array]) -> list[Array]:
        return [prior[0] + statistics[1], prior[1] + statistics[2]]


class GammaRate(Conjugate):
    """ln L = constant + events * ln(rate) - exposure * rate."""

    def _statistics(self, *by_row: Array) -> list[Array]:
        events, factor, exposure = by_row
        constant = special.xlogy(events, factor) - special.gammaln(events + 1)
        constant = np.where((factor >= 0) & (exposure >= 0), constant, np.nan)
        return [self._total(part) for part in (constant, events, exposure)]

    def _log_maximum(self, *statistics: Array) -> Array:
        constant, events, exposure = statistics
        return constant + special.xlogy(events, events) - special.xlogy(events, exposure) - events

    def _log_marginal(self, statistics: Sequence[Array], prior: Sequence[Array]) -> Array:
        (constant, events, exposure), (shape, rate) = statistics, prior
        logs = log_rising(shape, events) - shape * np.log1p(exposure / rate)
        logs = logs - events * np.log(rate + exposure)
        return np.where((shape > 0) & (rate > 0), constant + logs, np.nan)

    def _posterior(self, statistics: Sequence[Array], prior: Sequence[Array]) -> list[Array]:
        return [prior[0] + statistics[1], prior[1] + statistics[2]]


class NormalCoefficient(Conjugate):
    """ln L = maximum - precision * (effect - estimate)² / 2."""

    def _statistics(self, *by_row: Array) -> list[Array]:
        target, factor, relative_sd, common_sd = by_row
        information = self._total(factor * factor)
        estimate = self._total(factor * target) / (information + 1e-300)
        # A second pass keeps the digits where the effect is far larger than the noise.
        residuals = target - factor * self._groups.spread(estimate)
        maximum = -0.5 * self._total(residuals * residuals) / common_sd**2
        maximum -= self._total(np.log(relative_sd)) + self._total(np.log(common_sd))
        return [maximum - LOG_ROOT_TWO_PI * self._sizes, information / common_sd**2, estimate]

    def _log_maximum(self, *statistics: Array) -> Array:
        return statistics[0]

    def _log_marginal(self, statistics: Sequence[Array], prior: Sequence[Array]) -> Array:
        (maximum, precision, estimate), (mean, sd) = statistics, prior
        widening = 1 + precision * sd**2
        distance = (estimate - mean) * np.sqrt(precision / widening)
        return np.where(sd > 0, maximum - 0.5 * (distance**2 + np.log(widening)), np.nan)

    def _posterior(self, statistics: Sequence[Array], prior: Sequence[Array]) -> list[Array]:
        (_, precision, estimate), (mean, sd) = statistics, prior
        variance = sd**2 / (1 + precision * sd**2)
        return [mean + variance * precision * (estimate - mean), np.sqrt(variance)]


def conjugate_pair(
    model: Model, name: str, observation: Observation, column: str
) -> tuple[type[Conjugate], list[Expression]] | None:
    """Return the class and the formulas for this effect and statement, if they are conjugate.

    `column` holds each row's group.
    """
    element, y = call(INDEX, Name(name), Column(column)), observation.value
    arguments = [
        rewrite(argument, lambda node: Name(_EFFECT) if node == element else node)
        for argument in observation.distribution.arguments
    ]
    holding = [argument for argument in arguments if _EFFECT in names_in(argument)]
    form = linear_form(holding[0], [_EFFECT]) if len(holding) == 1 else None
    if form is None or name in names_in(*arguments):
        return None
    factor, offset = form[_EFFECT], form.get(None, ZERO)

    match model.prior[name].family.name, observation.distribution.family.name, arguments:
        case "beta", "bernoulli", [Name()]:
            return BetaProbability, [y, _minus(ONE, y)]
        case "beta", "binomial", [trials, Name()] if not names_in(trials):
            return BetaProbability, [y, _minus(trials, y)]
        case "gamma", "poisson", _ if offset == ZERO:
            return GammaRate, [y, factor, factor]
        case "gamma", "exponential", _ if offset == ZERO:
            return GammaRate, [ONE, factor, multiply(factor, y)]
        case "normal", "normal", [_, sd] if _EFFECT not in names_in(sd):
            common, relative = observation.noise
            whitened = [
                part if relative == ONE else call("/", part, relative)
                for part in (_minus(y, offset), factor)
            ]
            return NormalCoefficient, [*whitened, relative, common]
    return None


def _minus(left: Expression, right: Expression) -> Expression:
    return left if right == ZERO else add(left, call("negative", right))
