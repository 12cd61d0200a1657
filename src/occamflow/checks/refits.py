"""Computes a model's evidence again under rescaled priors, within a budget of work."""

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


def _budget(first_fit_work: float, is_close: bool) -> float:
    """Return the work that one model's refits may take.

    A costly model gets none unless it is close.
    """
    wanted = _BUDGET_IN_FITS * first_fit_work
    if is_close:
        return max(wanted, _USUAL_BUDGET)
    return max(wanted, _SMALL_BUDGET) if wanted < _USUAL_BUDGET else 0.0


class Refits:
    """The posterior samples of one model under various priors, starting with its own fit."""

    def __init__(
        self, posterior: Posterior, rescaled: RescaledPriors, seed: int, is_close: bool
    ) -> None:
        """`is_close` says whether a few nats in this evidence could change the verdict."""
        model = posterior.model
        self.rescaled, self.seed = rescaled, seed
        problem = (
            smallest_exact_problem(model, AUTOMATIC)
            if model.prior.groupings
            else exact_problem(model)
        )
        sampled = problem.dimensions if problem.dimensions > 2 else 0
        self._work_per_point = problem.likelihood.cost + _WORK_PER_SAMPLED_PARAMETER * sampled
        # Where the likelihood is the user's code, draws come from the calls already made.
        self._calls_user_code = model.calls_user_likelihood
        per_draw = self._work_per_point * (not self._calls_user_code)
        first_fit_work = posterior.evaluations * self._work_per_point + DRAWS * per_draw
        self._budget = _budget(first_fit_work, is_close)
        self._most_for_one = max(_SHARE_FOR_ONE * self._budget, _BUDGET_IN_FITS * first_fit_work)
        self._least_for_one = _CHEAPEST_IN_FITS * first_fit_work
        self._spent = 0.0
        numbers = model.rows * max(model.basis_size, 1)
        self._overhead = _WORK_PER_REFIT + _REFIT_DRAWS * per_draw + _WORK_PER_NUMBER * numbers
        values = self._with_basis(model, {}, self._without_repeats(posterior.values))
        self.samples = [
            PosteriorSample(rescaled, {}, posterior.log_evidence, posterior.error, values)
        ]

    def add(self, choice: WidthChoice, share: float) -> bool:
        """Refit at a choice of widths, and keep the sample if it can be trusted.

        Return whether a sample was added. None is once `share` of the budget has been spent.
        """
        end = min(share * self._budget, self._spent + self._most_for_one)
        if self._spent + max(self._overhead, self._least_for_one) >= end:
            return False
        with meter(f"{self.rescaled.model.name}, other priors") as progress:
            budget = Budget(_HEADROOM * (end - self._spent), progress)
            try:
                sample = self._sample(choice, budget)
            except (ArithmeticError, ValueError):
                # Nobody chose these priors, so numbers that break under them must not stop the run.
                sample = None
        self._spent += self._overhead + budget.spent
        self.samples += [sample] if sample else []
        return sample is not None

    def _sample(self, choice: WidthChoice, budget: Budget) -> PosteriorSample | None:
        """Fit the model at a choice of widths. Return None if that is invalid or unreliable."""
        if not self.rescaled.is_valid(choice):
            return None
        model, written = self.rescaled.model_at(choice), self.samples[0]
        evidence = evidence_within(
            Task(model, self.seed, _ACCURACY * (1 + self._calls_user_code)), budget
        )
        if not (evidence.draw and evidence.diagnostics.is_reliable):
            return None
        # Less than the first fit's draws already show means that a mode was lost.
        slack = 0.2 + 4 * (evidence.error + written.error)
        if evidence.log_evidence < written.least_evidence(choice) - slack:
            return None
        values = self._with_basis(model, choice, evidence.draw(_REFIT_DRAWS).values)
        values = self._without_repeats(values)
        return PosteriorSample(self.rescaled, choice, evidence.log_evidence, evidence.error, values)

    def _without_repeats(self, values: Values) -> Values:
        """For a user's log likelihood, whose draws repeat, keep only as many as are distinct."""
        if not self._calls_user_code:
            return values
        return take(values, slice(len(np.unique(np.hstack([*values.values()]), axis=0))))

    def _with_basis(self, model: Model, choice: WidthChoice, values: Values) -> Values:
        """Add to the draws the statistics on which the priors of basis terms and subsets depend."""
        if model.selection:
            values = {**values, INCLUSION: 1.0 * model.selection.subsets_in(values).sum(1)[:, None]}
        for name in self.rescaled.distributions:
            if stem(name) in (LEVEL, RANGE):
                random = random_stream(self.seed, model.name, "basis squares", repr(choice))
                counted = values or {"": np.zeros((_REFIT_DRAWS, 1))}
                squares = basis_squares(statement_of(model, name), counted, random)
                values = {**values, name: squares * WIDTHS[choice.get(name, AS_WRITTEN)] ** 2}
        return values
