"""Evidences computed anew under changed priors, within a budget."""

import numpy as np

from occamflow.arrays import Values, random_stream, take
from occamflow.checks.posterior import Posterior, basis_squares
from occamflow.checks.rescaled import (
    INCLUSION,
    LEVEL,
    RANGE,
    RescaledPriors,
    WidthChoice,
    statement_of,
)
from occamflow.checks.reweighting import PosteriorSample
from occamflow.checks.widths import AS_WRITTEN, WIDTHS
from occamflow.evidence.engine import Task, evidence_within
from occamflow.evidence.reductions import AUTOMATIC, exact_problem, smallest_exact_problem
from occamflow.inference.budget import Budget
from occamflow.model.expression import stem
from occamflow.model.model import Model
from occamflow.progress import meter
from occamflow.store.variables import DRAWS

_ACCURACY = 0.05
_REFIT_DRAWS = 1000

# Work is counted, not timed, so that results repeat. It is in the nanoseconds of `Problem.cost`.
_SMALL_BUDGET, _USUAL_BUDGET = 1.5e9, 5e9
_BUDGET_IN_FITS = 1.5
_SHARE_FOR_ONE = 0.6
_CHEAPEST_IN_FITS = 0.3  # a refit's lower accuracy spares it none of the search
_HEADROOM = 1.5  # no one stage of an integration takes its whole budget
_WORK_PER_REFIT = 2e7
_WORK_PER_NUMBER = 20  # of the design, which each refit reduces again
_WORK_PER_SAMPLED_PARAMETER = 400


def _budget(own_work: float, is_close: bool) -> float:
    wanted = _BUDGET_IN_FITS * own_work
    if is_close:
        return max(wanted, _USUAL_BUDGET)
    return max(wanted, _SMALL_BUDGET) if wanted < _USUAL_BUDGET else 0.0


class Refits:
    """The samples of one model, starting with that of its own fit."""

    def __init__(
        self, posterior: Posterior, ladder: RescaledPriors, seed: int, is_close: bool
    ) -> None:
        """`is_close` says whether a few nats in this evidence could change the verdict."""
        model = posterior.model
        self.ladder, self.seed = ladder, seed
        problem = (
            smallest_exact_problem(model, AUTOMATIC)
            if model.prior.groupings
            else exact_problem(model)
        )
        sampled = problem.dimensions if problem.dimensions > 2 else 0
        self._point = problem.likelihood.cost + _WORK_PER_SAMPLED_PARAMETER * sampled
        # Where the likelihood is the user's code, draws come from the calls already made.
        self._is_own = model.calls_user_likelihood
        per_draw = self._point * (not self._is_own)
        own_work = posterior.evaluations * self._point + DRAWS * per_draw
        self._budget = _budget(own_work, is_close)
        self._most_for_one = max(_SHARE_FOR_ONE * self._budget, _BUDGET_IN_FITS * own_work)
        self._least_for_one = _CHEAPEST_IN_FITS * own_work
        self._spent = 0.0
        numbers = model.rows * max(model.basis_size, 1)
        self._overhead = _WORK_PER_REFIT + _REFIT_DRAWS * per_draw + _WORK_PER_NUMBER * numbers
        values = self._with_basis(model, {}, self._without_repeats(posterior.values))
        self.samples = [
            PosteriorSample(ladder, {}, posterior.log_evidence, posterior.error, values)
        ]

    def add(self, setting: WidthChoice, share: float) -> bool:
        """Whether a sample could be had within this share of the budget, and can be trusted."""
        end = min(share * self._budget, self._spent + self._most_for_one)
        if self._spent + max(self._overhead, self._least_for_one) >= end:
            return False
        with meter(f"{self.ladder.model.name}, other priors") as shown:
            budget = Budget(_HEADROOM * (end - self._spent), shown)
            try:
                sample = self._sample(setting, budget)
            except (ArithmeticError, ValueError):
                # Nobody chose these priors, so numbers that break under them must not stop the run.
                sample = None
        self._spent += self._overhead + budget.spent
        self.samples += [sample] if sample else []
        return sample is not None

    def _sample(self, setting: WidthChoice, budget: Budget) -> PosteriorSample | None:
        if not self.ladder.is_valid(setting):
            return None
        model, written = self.ladder.model_at(setting), self.samples[0]
        found = evidence_within(Task(model, self.seed, _ACCURACY * (1 + self._is_own)), budget)
        if not (found.draw and found.diagnostics.is_reliable):
            return None
        # Less than the first fit's draws already show means that a mode was lost.
        slack = 0.2 + 4 * (found.error + written.error)
        if found.log_evidence < written.least_evidence(setting) - slack:
            return None
        values = self._with_basis(model, setting, found.draw(_REFIT_DRAWS).values)
        values = self._without_repeats(values)
        return PosteriorSample(self.ladder, setting, found.log_evidence, found.error, values)

    def _without_repeats(self, values: Values) -> Values:
        """Of draws that repeat a few calls, no more than can count as independent."""
        if not self._is_own:
            return values
        return take(values, slice(len(np.unique(np.hstack([*values.values()]), axis=0))))

    def _with_basis(self, model: Model, setting: WidthChoice, values: Values) -> Values:
        if model.selection:
            values = {**values, INCLUSION: 1.0 * model.selection.subsets_in(values).sum(1)[:, None]}
        for name in self.ladder.distributions:
            if stem(name) in (LEVEL, RANGE):
                random = random_stream(self.seed, model.name, "basis squares", repr(setting))
                counted = values or {"": np.zeros((_REFIT_DRAWS, 1))}
                squares = basis_squares(statement_of(model, name), counted, random)
                values = {**values, name: squares * WIDTHS[setting.get(name, AS_WRITTEN)] ** 2}
        return values
