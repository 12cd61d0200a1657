"""Effects that tie the groups together, as crossed ones do, by importance sampling.

At each point of the other parameters, a Gaussian is found near the joint mode of all the effects.
Draws from this Laplace approximation give an unbiased estimate of the marginal likelihood. The
effects of the finest grouping are the most numerous and the least Gaussian, so they are not drawn
but integrated group by group.
"""

import copy
from collections.abc import Callable, Sequence

import numpy as np

from occamflow.arrays import Array, Random, Values, choose, log_sum_exp, normalised, take
from occamflow.evidence.effects.approximation import Gaussians, LaplaceApproximation
from occamflow.evidence.effects.base import Effects, ErrorBudget, Guide
from occamflow.evidence.effects.joint import JointMode, squared_length
from occamflow.evidence.effects.skew import NODES_PER_AXIS, SkewCorrection
from occamflow.evidence.likelihood.base import Draws, Likelihood, count_points, in_blocks

_NO_GAIN = 1e-4  # in ln L, at which a fit has reached the very top
_MOST_PAIRS = 16  # of draws at each point
_REPEATS = 16  # estimates at one point, from which their scatter is found
# A posterior draw is chosen among so many pairs that their mean weight has this relative variance.
_CANDIDATES_VARIANCE, _USUAL_CANDIDATES, _MOST_CANDIDATES = 0.005, 4, 64
_MOST_SKEW_NODES = 2048  # which cost about as much as the whole integral


class LaplaceSampled(Effects):
    """The likelihood with the parameters `names` integrated out by importance sampling.

    `inner` is the likelihood given those parameters, and may integrate finer effects itself.
    `joint` fits both kinds together. `rest` is the factor of `inner` that holds no effects.
    """

    is_noisy = True

    def __init__(
        self, joint: JointMode, names: Sequence[str], inner: Likelihood, rest: Likelihood
    ) -> None:
        self.model, self._joint, self._names, self._rest = inner.model, joint, names, rest
        self.integrated = (*names, *inner.integrated)
        self.row_parameters = [
            name for name in self.model.prior.names if name not in self.integrated
        ]
        self._approximation = LaplaceApproximation.unanchored(joint, inner.integrated)
        self._has_warm_starts = False
        self._size = sum(joint.sizes[name] for name in names)
        self._skew = SkewCorrection.identity(self._size)
        self._candidates = _USUAL_CANDIDATES
        self._set_effort(inner, pairs=1)

    def __call__(self, values: Values, random: Random | None = None) -> Array:
        logs = []
        for _, block in in_blocks(values, self._joint.points_at_once):
            if random:
                logs.append(log_sum_exp(self._importance_sample(block, self._pairs, random)[1], 0))
            else:
                logs.append(self._at_centre(block)[1][0])
        return np.concatenate(logs)

    def complete(self, values: Values, random: Random) -> Draws:
        draws = []
        for count, block in in_blocks(values, self._joint.points_at_once // self._candidates):
            candidates, logs = self._importance_sample(block, self._candidates, random)
            chosen = choose(logs.T, random) * count + np.arange(count)
            draws.append(self._inner.complete(take(candidates, chosen), random))
        return Draws.joined(draws)

    def profile(self, start: Values) -> Callable[[Values], Array]:
        joint = self._joint
        scores = joint.fit(start, self._approximation.start, _NO_GAIN, with_prior=False).scores

        def highest(values: Values) -> Array:
            blocks = in_blocks(values, joint.points_at_once)
            fits = (joint.fit(block, scores, _NO_GAIN, with_prior=False) for _, block in blocks)
            return np.concatenate([fit.log_likelihood for fit in fits]) + self._rest(values)

        return highest

    def with_warm_starts(self) -> "LaplaceSampled":
        warm = copy.copy(self)
        warm._has_warm_starts = self._joint.can_linearise  # then a nearby fit saves most steps
        return warm

    def tuned_at(self, values: Values, budget: ErrorBudget, random: Random) -> "LaplaceSampled":
        tuned = copy.copy(self)
        tuned._approximation = self._approximation.anchored_at(values)
        if isinstance(self._inner, Effects):
            centre = tuned._at_centre(values)[0]
            tuned._set_effort(self._inner.tuned_at(centre, budget, random), self._pairs)
        if NODES_PER_AXIS * self._size <= _MOST_SKEW_NODES:
            gaussian = tuned._approximation.predicted(values)
            tuned._skew = SkewCorrection.fitted(
                lambda shocks: tuned._at_shocks(values, gaussian, shocks[:, None])[1][:, 0],
                self._size,
            )
        shares = normalised(tuned(take(values, np.zeros(_REPEATS, dtype=int)), random))
        variance = self._pairs * np.nan_to_num(np.var(np.log(shares)), nan=budget.variance)
        pairs = np.clip(np.ceil(variance / budget.variance), self._pairs, _MOST_PAIRS)
        tuned._set_effort(tuned._inner, int(pairs))
        tuned._candidates = int(np.clip(variance / _CANDIDATES_VARIANCE, 2, _MOST_CANDIDATES))
        return tuned

    def checked_at(self, values: Values, budget: ErrorBudget, random: Random) -> "LaplaceSampled":
        if not isinstance(self._inner, Effects):
            return self
        inner = self._inner.checked_at(self._at_centre(values)[0], budget, random)
        if inner is self._inner:
            self.faults = inner.faults
            return self
        checked = copy.copy(self)
        checked._set_effort(inner, self._pairs)
        return checked

    def _set_effort(self, inner: Likelihood, pairs: int) -> None:
        self._inner, self._pairs = inner, pairs
        if isinstance(inner, Effects):
            self.faults, self.may_have_modes = inner.faults, inner.may_have_modes
            self.was_rough = inner.was_rough
        self.cost = self.completion_cost = self._joint.cost + 2 * pairs * inner.cost

    def _at_centre(self, values: Values) -> tuple[Values, Array]:
        """Return the centre of the Gaussian, and Laplace's approximation as (1, points)."""
        shocks = np.zeros((1, count_points(values), self._size))
        return self._at_shocks(values, self._approximation.fitted(values), shocks)

    def _importance_sample(
        self, values: Values, pairs: int, random: Random
    ) -> tuple[Values, Array]:
        """Return antithetic draws, and log weights (draws, points) that add up to the estimate."""
        normals = random.standard_normal((pairs, count_points(values), self._size))
        normals = np.concatenate([normals, -normals])
        shocks, log_jacobians = self._skew(normals)
        drawn, logs = self._at_shocks(values, self._approximation.predicted(values), shocks, random)
        return drawn, logs + log_jacobians + 0.5 * np.vecdot(normals, normals) - np.log(2 * pairs)

    def _at_shocks(
        self, values: Values, gaussians: Gaussians, shocks: Array, random: Random | None = None
    ) -> tuple[Values, Array]:
        """Evaluate the integrand in coordinates where each point's Gaussian is standard normal.

        `shocks` is (draws, points, elements). Returns the parameters with draws and points on one
        axis, and ln of the integrand over the standard normal's height, (draws, points).
        """
        joint, inner, (draws, count, _) = self._joint, self._inner, shocks.shape
        origin, factor = gaussians
        ends = np.cumsum([joint.sizes[name] for name in self._names])
        by_name = dict(zip(self._names, np.split(shocks, ends[:-1], axis=-1), strict=True))
        every_score = {
            name: (origin[name] + steps).reshape(draws * count, -1)
            for name, steps in factor.solve(by_name).items()
        }
        scores = {name: every_score[name] for name in self._names}
        points = np.tile(np.arange(count), draws)
        drawn = self.model.prior.values(scores, take(values, points))
        if isinstance(inner, Effects):
            deviations = {name: take(factor.deviations(name), points) for name in inner.integrated}
            inner = inner.guided_by(Guide(every_score, deviations, joint.has_exact_curvature))
        logs = (inner(drawn, random) - 0.5 * squared_length(scores)).reshape(draws, count)
        logs += factor.log_volume(len(inner.integrated))
        logs = np.where(logs < np.inf, logs, -np.inf)
        if self._has_warm_starts:
            best = logs[0].argmax(keepdims=True)
            there = take(values, best), take(every_score, best)
            self._approximation = self._approximation.starting_from(*there)
        return drawn, logs
