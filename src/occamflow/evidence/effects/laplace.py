"""Effects that tie the groups together, as crossed ones do, sampled from a Laplace fit.

At each point of the other parameters, Newton's method finds the mode of all the effects. Draws
from the Gaussian there give an estimate without bias. The effects of the finest grouping, which
are the most numerous and the least Gaussian, are not drawn but integrated group by group.
"""

import copy
from collections.abc import Callable, Sequence

import numpy as np

from occamflow.arrays import Array, Random, Values, choose, log_sum_exp, normalised, take
from occamflow.evidence.effects.base import Demands, Effects
from occamflow.evidence.effects.joint import Joint
from occamflow.evidence.likelihood.base import Draws, Likelihood, count_points, in_blocks

_NO_GAIN = 1e-4  # in ln L
_MOST_PAIRS = 16  # of draws at each point
_MEASURED = 16  # estimates, from which their scatter is found
_CANDIDATES = 4  # for each posterior draw, as a multiple of the draws for an estimate


class Laplace(Effects):
    """`inner` is the likelihood given the `names` that are drawn. `joint` fits them with its own.

    `rest` is the factor of `inner` that holds no effects.
    """

    is_noisy = True

    def __init__(
        self, joint: Joint, names: Sequence[str], inner: Likelihood, rest: Likelihood
    ) -> None:
        self._rest = rest
        self.model, self._joint, self._names, self._inner = inner.model, joint, names, inner
        self.integrated = (*names, *inner.integrated)
        self.row_parameters = [
            name for name in self.model.prior.names if name not in self.integrated
        ]
        self._anchor: Values = {name: np.zeros((1, size)) for name, size in joint.sizes.items()}
        self._anchored_at: Values | None = None
        self._is_following = False
        # The last step is still taken, and what it leaves is of second order.
        self._tolerance = 0.5 + sum(joint.sizes.values()) / 50
        self._set(inner, 1)

    def __call__(self, values: Values, random: Random | None = None) -> Array:
        parts = [
            log_sum_exp(self._weighted(some, 2 * self._pairs if random else 1, random)[1], 0)
            for _, some in in_blocks(values, self._joint.points_at_once)
        ]
        return np.concatenate(parts)

    def complete(self, values: Values, random: Random) -> Draws:
        parts = []
        for count, some in in_blocks(values, self._joint.points_at_once // _CANDIDATES):
            drawn, logs = self._weighted(some, 2 * _CANDIDATES * self._pairs, random)
            chosen = choose(logs.T, random) * count + np.arange(count)
            parts.append(self._inner.complete(take(drawn, chosen), random))
        return Draws.joined(parts)

    def at_best(self, start: Values) -> Callable[[Values], Array]:
        joint = self._joint
        anchor = joint.fitted(start, self._anchor, _NO_GAIN, is_best=True).scores

        def highest(values: Values) -> Array:
            blocks = in_blocks(values, joint.points_at_once)
            fits = (joint.fitted(own, anchor, _NO_GAIN, is_best=True) for _, own in blocks)
            return np.concatenate([own.log_likelihood for own in fits]) + self._rest(values)

        return highest

    def following(self) -> "Laplace":
        other = copy.copy(self)
        other._is_following = self._joint.is_predictable  # then a nearby fit saves most steps
        return other

    def settled_at(self, values: Values, demands: Demands, random: Random) -> "Laplace":
        settled = copy.copy(self)
        settled._anchor = self._joint.fitted(values, self._anchor, _NO_GAIN).scores
        settled._anchored_at = values
        if isinstance(self._inner, Effects):
            central = settled._weighted(values, 1, None)[0]
            settled._set(self._inner.settled_at(central, demands, random), self._pairs)
        shares = normalised(settled(take(values, np.zeros(_MEASURED, dtype=int)), random))
        # More draws cost nearly as much as more points, so they only keep the weights in bounds.
        wanted = np.nan_to_num(np.var(np.log(shares)) / max(demands.variance, 0.3), nan=1)
        pairs = np.clip(np.ceil(wanted * self._pairs), self._pairs, _MOST_PAIRS)
        settled._set(settled._inner, int(pairs))
        return settled

    def checked_at(self, values: Values, demands: Demands, random: Random) -> "Laplace":
        if not isinstance(self._inner, Effects):
            return self
        inner = self._inner.checked_at(self._weighted(values, 1, None)[0], demands, random)
        if inner is self._inner:
            self.faults = inner.faults
            return self
        checked = copy.copy(self)
        checked._set(inner, self._pairs)
        return checked

    def _set(self, inner: Likelihood, pairs: int) -> None:
        self._inner, self._pairs = inner, pairs
        if isinstance(inner, Effects):
            self.faults, self.may_have_modes = inner.faults, inner.may_have_modes
        self.cost = self.completion_cost = self._joint.cost + 2 * pairs * inner.cost

    def _weighted(self, values: Values, draws: int, random: Random | None) -> tuple[Values, Array]:
        """Draws in opposite pairs, and their weights (draws, points), which add up to the estimate.

        Without `random`, there is one, at the centre.
        """
        joint, count, inner = self._joint, count_points(values), self._inner
        start = self._anchor
        if self._anchored_at and joint.is_predictable:
            start = joint.predicted(values, self._anchored_at, start)
        fit = joint.fitted(values, start, self._tolerance)
        if self._is_following:
            squares = sum(np.vecdot(own, own) for own in fit.scores.values())
            best = np.argmax(fit.log_likelihood - 0.5 * squares, keepdims=True)
            self._anchor, self._anchored_at = take(fit.scores, best), take(values, best)
        factor = joint.gaussian(values, fit, inner.integrated)
        middle = factor.solved()
        steps, log_ratios = [middle], np.zeros((draws, count))
        if random:
            steps = []
            for pair in log_ratios.reshape(-1, 2, count):
                shocks = {
                    own: random.standard_normal((count, joint.sizes[own])) for own in self._names
                }
                pair += 0.5 * sum(np.vecdot(own, own) for own in shocks.values())
                moved = factor.solved(shocks)
                steps += [moved, {name: 2 * middle[name] - moved[name] for name in shocks}]
        scores = {
            name: np.concatenate([fit.scores[name] + own[name] for own in steps])
            for name in self._names
        }
        drawn = self.model.prior.values(scores, take(values, np.tile(np.arange(count), draws)))
        logs = inner(drawn, random) - 0.5 * sum(np.vecdot(own, own) for own in scores.values())
        logs = logs.reshape(draws, count) + log_ratios
        logs += factor.log_volume(len(inner.integrated)) - np.log(draws)
        return drawn, np.where(logs < np.inf, logs, -np.inf)
