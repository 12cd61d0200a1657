"""Other likelihoods with their linear parameters integrated out, by way of a Gaussian."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from occamflow.arrays import Array, Random, Values, choose, log_sum_exp, take
from occamflow.evidence.likelihood.base import Draws, Likelihood, count_points, in_blocks
from occamflow.evidence.likelihood.gaussian import Gaussian
from occamflow.evidence.likelihood.pointwise import Pointwise
from occamflow.model.distributions import NORMAL
from occamflow.model.expression import Column
from occamflow.model.law import Law, log_density
from occamflow.model.model import Model

_WIDENING = 1.15  # because the true likelihood's tails may be longer than a Gaussian's
_CANDIDATES = 16
_POINTS_PER_BLOCK = 2048
# Columns that no formula can spell.
_WORKING, _ERROR = "working response", "working error"


def gaussian_stand_in(model: Model, best: Sequence[Array]) -> Model | None:
    """The weighted least-squares problem that Fisher scoring solves at these best arguments.

    Its mean is the first argument of the likelihood that varies from row to row.
    """
    family, data = model.law.distribution, model.data
    place = next(
        (i for i, part in enumerate(model.law.arguments) if data.varies_by_row(part)), None
    )
    if place is None or family.has_chosen_edges:
        return None
    unit = [np.full((1, 1), float(index == place)) for index in range(len(best))]
    information = sum(step**2 for step in family.fisher_steps(best, unit))
    errors = np.broadcast_to(information**-0.5, (1, data.rows))[0]

    step = 1e-6 * errors
    here, beside = (
        log_density(family, model.y, arguments)
        for arguments in (
            best,
            [part + step * along for part, along in zip(best, unit, strict=True)],
        )
    )
    working = (best[place] + errors**2 * (beside - here) / step)[0]
    # A row with almost no error, such as an expected count near zero, would pin the fit.
    errors = _WIDENING * np.hypot(errors, 0.1 * np.sqrt(np.mean(errors**2)))
    if not np.isfinite(working + errors).all():
        return None
    data = replace(data, columns={**data.columns, _WORKING: working, _ERROR: errors})
    law = Law(NORMAL, (model.law.arguments[place], Column(_ERROR)))
    return replace(model, data=data, observed=_WORKING, law=law)


class Reweighted(Likelihood):
    """The stand-in draws the linear parameters, and the true likelihood reweights the draw.

    So the estimate is unbiased however poor the stand-in; a poor one only makes it noisy.
    """

    is_noisy = True

    def __init__(self, model: Model, stand_in: Model, linear: Sequence[str]) -> None:
        self.model = model
        self._true = Pointwise(model)
        self._gaussian = Gaussian(stand_in, linear)
        self.integrated = self._gaussian.integrated
        self.row_parameters = model.prior.names
        self.cost = self.completion_cost = self._true.cost + self._gaussian.cost

    def __call__(self, values: Values, random: Random | None = None) -> Array:
        each = min(self.replicates, 4) if random else 1
        blocks = in_blocks(values, _POINTS_PER_BLOCK)
        logs = [log_sum_exp(self._candidates(some, each, random)[0]) for _, some in blocks]
        return np.concatenate(logs) - np.log(each)

    def probe(self, values: Values) -> tuple[Array, list[Array]]:
        return self(values), self._gaussian.probe(values)[1]

    def fisher_steps(self, arguments: Sequence[Array], steps: Sequence[Array]) -> list[Array]:
        return self._gaussian.fisher_steps(arguments, steps)

    def complete(self, values: Values, random: Random) -> Draws:
        logs, candidates = self._candidates(values, _CANDIDATES, random)
        chosen = _CANDIDATES * np.arange(len(logs)) + choose(logs, random)
        return self._true.complete(take(candidates, chosen), random)

    def _candidates(self, values: Values, each: int, random: Random | None) -> tuple[Array, Values]:
        """Estimates of shape (points, each), and all the parameters behind them, flattened."""
        log_weights, linear = self._gaussian.propose_linear(values, each, random)
        candidates = take(values, np.arange(count_points(values)).repeat(each)) | linear
        logs = log_weights + self._true(candidates).reshape(-1, each)
        return np.where(logs < np.inf, logs, -np.inf), candidates
