"""Evidences computed anew under changed priors, within a budget."""

import numpy as np

from occamflow.arrays import Values, random_stream
from occamflow.checks.ladder import LEVEL, RANGE, Ladder, Setting
from occamflow.checks.posterior import Posterior, basis_squares, given_parameters
from occamflow.checks.reweighting import Sample
from occamflow.checks.widths import AS_WRITTEN, WIDTHS
from occamflow.evidence.engine import Task, evidence_of
from occamflow.evidence.reductions import exact_problem
from occamflow.model.model import Model
from occamflow.progress import meter
from occamflow.store.fits import DRAWS

_ACCURACY = 0.05
_LARGEST_ERROR = 0.3  # past which the engine is saying that its checks failed
_REFIT_DRAWS = 1000

# Work is counted, not timed, so that results repeat. It is in the nanoseconds of `Problem.cost`.
_SMALL_BUDGET, _USUAL_BUDGET = 1.5e9, 5e9
_BUDGET_IN_FITS = 1.5
_SHARE_FOR_ONE = 0.6
_CHEAPEST_IN_FITS = 0.3  # a refit's lower accuracy spares it none of the search
_WORK_PER_CALL = 2e5
_WORK_PER_REFIT = 2e7
_WORK_PER_NUMBER = 20  # of the design, which each refit reduces again
_WORK_PER_SAMPLED_PARAMETER = 400


class _OverBudget(Exception):
    pass


def _budget(own_work: float, is_close: bool) -> float:
    wanted = _BUDGET_IN_FITS * own_work
    if is_close:
        return max(wanted, _USUAL_BUDGET)
    return max(wanted, _SMALL_BUDGET) if wanted < _USUAL_BUDGET else 0.0


class Refits:
    """The samples of one model, starting with that of its own fit."""

    def __init__(self, posterior: Posterior, ladder: Ladder, seed: int, is_close: bool) -> None:
        """`is_close` says whether a few nats in this evidence could change the verdict."""
        model = posterior.model
        self.ladder, self.seed = ladder, seed
        target = exact_problem(model)
        sampled = target.dimensions if target.dimensions > 2 else 0
        self._point = target.likelihood.cost + _WORK_PER_SAMPLED_PARAMETER * sampled
        own_work = (posterior.evaluations + DRAWS) * self._point
        self._budget = _budget(own_work, is_close)
        self._most_for_one = max(_SHARE_FOR_ONE * self._budget, _BUDGET_IN_FITS * own_work)
        self._least_for_one = _CHEAPEST_IN_FITS * own_work
        self._spent = 0.0
        numbers = model.data.rows * (model.block.size if model.block else 1)
        self._overhead = _WORK_PER_REFIT + _REFIT_DRAWS * self._point + _WORK_PER_NUMBER * numbers
        values = self._with_basis(model, {}, posterior.values)
        self.samples = [Sample(ladder, {}, posterior.log_evidence, posterior.error, values)]

    def add(self, setting: Setting, share: float) -> bool:
        """Whether a sample could be had within this share of the budget, and can be trusted."""
        end = min(share * self._budget, self._spent + self._most_for_one)
        if self._spent + max(self._overhead, self._least_for_one) >= end:
            return False
        try:
            sample = self._sample(setting, end)
        except (_OverBudget, ArithmeticError, ValueError):
            # Nobody chose these priors, so numbers that break under them must not stop the run.
            sample = None
        self._spent += self._overhead
        self.samples += [sample] if sample else []
        return sample is not None

    def _sample(self, setting: Setting, end: float) -> Sample | None:
        def advance(points: int) -> None:
            shown(points)
            self._spent += _WORK_PER_CALL + points * self._point
            if self._spent > end:
                raise _OverBudget

        if not self.ladder.is_valid(setting):
            return None
        model, written = self.ladder.model_at(setting), self.samples[0]
        with meter(f"{model.name}, other priors") as shown:
            task = Task(model, self.seed, _ACCURACY)
            found = evidence_of(task, advance)
            if not (found.draw and found.error < _LARGEST_ERROR):
                return None
            # Less than the first fit's draws already show means that a mode was lost.
            slack = 0.2 + 4 * (found.error + written.error)
            if found.log_evidence < written.least_evidence(setting) - slack:
                return None
            end = np.inf
            values = self._with_basis(model, setting, found.draw(_REFIT_DRAWS).values)
        return Sample(self.ladder, setting, found.log_evidence, found.error, values)

    def _with_basis(self, model: Model, setting: Setting, values: Values) -> Values:
        for name in (LEVEL, RANGE):
            if name in self.ladder.laws:
                random = random_stream(self.seed, model.name, "basis squares", repr(setting))
                counted = values or {"": np.zeros((_REFIT_DRAWS, 1))}
                squares = basis_squares(given_parameters(model), counted, random)
                return {**values, name: squares * WIDTHS[setting.get(name, AS_WRITTEN)] ** 2}
        return values
