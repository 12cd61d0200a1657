"""Evidences computed anew under changed priors, within a budget."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from occamflow.arrays import Values, random_stream
from occamflow.checks.ladder import LEVEL, RANGE, Ladder, Setting
from occamflow.checks.posterior import Posterior, basis_squares, given_parameters
from occamflow.checks.reweighting import Sample
from occamflow.checks.widths import AS_WRITTEN, WIDTHS
from occamflow.evidence.engine import AUTOMATIC, Task, evidences
from occamflow.evidence.methods import exact_target
from occamflow.evidence.target import Progress
from occamflow.model.model import Model
from occamflow.progress import meter

_ACCURACY = 0.05
_LARGEST_ERROR = 0.3  # past which the engine is saying that its checks failed
_DRAWS = 1000

# Work is counted, not timed, so that results repeat. It is in the nanoseconds of `Target.cost`.
_LEAST_BUDGET = 2e9
_BUDGET_IN_FITS = 1.5
_SHARE_FOR_ONE = 0.6
_WORK_PER_POINT = 1000
_WORK_PER_CALL = 2e5
_WORK_PER_REFIT = 2e7
_WORK_PER_NUMBER = 20  # of the design, which each refit reduces again


class _OverBudget(Exception):
    pass


class Refits:
    """The samples of one model, starting with that of its own fit."""

    def __init__(self, posterior: Posterior, ladder: Ladder, seed: int) -> None:
        model = posterior.model
        self._ladder, self._seed = ladder, seed
        self._point = exact_target(model, AUTOMATIC, lambda _: None).likelihood.cost
        self._point += _WORK_PER_POINT
        self._budget = max(_BUDGET_IN_FITS * posterior.evaluations * self._point, _LEAST_BUDGET)
        self._left = self._budget
        self._overhead = _WORK_PER_REFIT + _DRAWS * self._point
        self._overhead += (
            _WORK_PER_NUMBER * model.data.rows * (model.block.size if model.block else 1)
        )
        values = self._with_basis(model, {}, posterior.values)
        self.samples = [Sample(ladder, {}, posterior.log_evidence, posterior.error, values)]

    def add(self, setting: Setting) -> bool:
        """Whether the evidence under this setting could be had, and can be trusted."""
        if self._left <= 0:
            return False
        model = self._ladder.model_at(setting)
        try:
            (found,) = evidences([Task(model, self._seed, _ACCURACY)], self._meter)
            least = self.samples[0].least_evidence(setting)
            # Less than the first fit's draws already show means that a mode was lost.
            slack = 0.2 + 4 * (found.error + self.samples[0].error)
            if not (found.draw and found.error < _LARGEST_ERROR):
                return False
            if found.log_evidence < least - slack:
                return False
            values = self._with_basis(model, setting, found.draw(_DRAWS).values)
        except (_OverBudget, ArithmeticError, ValueError):
            # Nobody chose these priors, so numbers that break under them must not stop the run.
            return False
        finally:
            self._left -= self._overhead
        self.samples.append(Sample(self._ladder, setting, found.log_evidence, found.error, values))
        return True

    def _with_basis(self, model: Model, setting: Setting, values: Values) -> Values:
        for name in (LEVEL, RANGE):
            if name in self._ladder.laws:
                random = random_stream(self._seed, model.name, "basis squares", repr(setting))
                counted = values or {"": np.zeros((_DRAWS, 1))}
                squares = basis_squares(given_parameters(model), counted, random)
                return {**values, name: squares * WIDTHS[setting.get(name, AS_WRITTEN)] ** 2}
        return values

    @contextmanager
    def _meter(self, model: str) -> Iterator[Progress]:
        end = max(self._left - _SHARE_FOR_ONE * self._budget, 0)

        def advance(points: int) -> None:
            shown(points)
            self._left -= _WORK_PER_CALL + points * self._point
            if self._left < end:
                raise _OverBudget

        with meter(f"{model}, other priors") as shown:
            yield advance
