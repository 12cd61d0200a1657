"""Comparing a study's models on other values of its observed column, by the quickest way open."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np

from occamflow import solve
from occamflow.arrays import Array
from occamflow.errors import StudyError
from occamflow.evidence.batch import ManyEvidences
from occamflow.evidence.engine import AUTOMATIC, is_surely_possible
from occamflow.model.build import build_model
from occamflow.model.simulation import DataSets, with_observed
from occamflow.store.batches import BatchBuilder
from occamflow.store.comparison import evidence_row
from occamflow.study.study import Study
from occamflow.sweeps.experiment import enter, failure_noted
from occamflow.sweeps.scans import ScanSolver, is_all_scans, probabilities


def is_integrable_together(study: Study) -> bool:
    """Return whether `ManyEvidences` can integrate every model for many data sets at once.

    Each model needs explicit priors, and may leave at most one dimension to integrate.
    """
    tasks = [solve.task_of(study, name) for name in study.models]
    return all(
        task.method == AUTOMATIC
        and not task.model.data_priors
        and (not task.model.with_blocks or is_surely_possible(task.model))
        and ManyEvidences(task, lambda _: None).is_batched
        for task in tasks
    )


class ReplicateComparer:
    """Compares the models on simulated data sets, and stores the results.

    Each data set is treated as a real one is, so any default priors are set from it.
    """

    def __init__(self, study: Study, sheet: BatchBuilder) -> None:
        self._study, self._sheet = study, sheet
        self._scans = ScanSolver(study) if is_all_scans(study) else None
        tasks = [solve.task_of(study, name) for name in study.models]
        is_together = not self._scans and is_integrable_together(study)
        self._many = [ManyEvidences(task, lambda _: None) for task in tasks if is_together]

    def __call__(self, sets: DataSets, wanted: Array, points: Array) -> None:
        """Store at `points` the results of the data sets `sets[wanted]`."""
        study, left = self._study, points
        if self._scans:
            stack = {**study.data.columns, **sets[wanted].columns}
            left = self._scans.enter(self._sheet, points, stack)
        elif self._many and sets.is_finite.all():
            with suppress(StudyError):
                left = self._together(sets, wanted, points)
        for point, index in zip(left, wanted[np.isin(points, left)], strict=True):
            with failure_noted(self._sheet, point):
                self._alone(point, sets.one(index))

    def _together(self, sets: DataSets, wanted: Array, points: Array) -> Array:
        """Solve the data sets in one batched integral, and return the points that it failed on.

        All the sets are integrated, so that no digit depends on which are wanted.
        """
        results = [many.with_reliability(sets) for many in self._many]
        logs, errors, is_reliable = np.transpose(results, (1, 2, 0))[:, wanted]
        shares = probabilities(self._study, logs)
        is_done = np.isfinite(shares).all(1)
        variables = {"log_evidence": logs, "log_evidence_error": errors, "probability": shares}
        variables["is_reliable"] = is_reliable
        for name, values in variables.items():
            self._sheet.numbers[name][points[is_done]] = values[is_done]
        return points[~is_done]

    def _alone(self, point: int, columns: Mapping[str, Array]) -> None:
        """Solve one data set by the ordinary route."""
        study = self._study
        if not all(np.isfinite(values).all() for values in columns.values()):
            raise StudyError(
                "the simulated data overflow, or leave the column's range. Narrow the priors."
            )
        models = {name: with_observed(model, columns) for name, model in study.models.items()}
        for name, model in models.items():
            # Data that a transform cannot take rule the model out, whatever its priors.
            if model.data_priors and all(
                observation.log_jacobian > -np.inf for observation in model.observations
            ):
                datasets = {
                    observation.column: observation.data for observation in model.observations
                }
                models[name] = build_model(name, study.members[name].specification, datasets)
        study = replace(study, models=models)
        evidences = solve.evidences_of(study, list(models))
        rows = {name: evidence_row(evidence) for name, evidence in evidences.items()}
        enter(self._sheet, point, solve.tabulate(study, rows))
