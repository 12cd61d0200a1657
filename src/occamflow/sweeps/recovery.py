"""Data sets simulated from each model in turn, and what the comparison makes of them."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from occamflow import solve
from occamflow.arrays import Random, random_stream, take
from occamflow.datasets.fits import draw_count
from occamflow.errors import StudyError
from occamflow.evidence.engine import is_surely_possible, numerics
from occamflow.model.simulation import DataSets, prior_values, replicates
from occamflow.store.batches import Batch
from occamflow.store.grids import GridSchema
from occamflow.study.schema import PRESENTATION_KEYS
from occamflow.study.study import Study
from occamflow.sweeps import costs
from occamflow.sweeps.calibration import calibration, recognition
from occamflow.sweeps.experiment import (
    Costs,
    Experiment,
    Points,
    count_of,
    failure_noted,
    grouped,
)
from occamflow.sweeps.replicates import ReplicateComparer, is_integrable_together
from occamflow.sweeps.scans import is_all_scans

TRUTH, REPLICATE = "true_model", "replicate"
_NUMBERS = ("log_evidence", "log_evidence_error", "is_reliable", "probability")
_SETS_PER_STREAM = 64
_VALUES_PER_STREAM = 2**15
_MOST_REDRAWS = 100


class Recovery(Experiment):
    """A grid of true model by replicate, with a data set simulated at each point."""

    name = "recovery"

    def __init__(self, study: Study) -> None:
        self.study = study
        count = study.question.settings.recovery or 0
        self.axes = {TRUTH: np.array(list(study.models)), REPLICATE: np.arange(count)}
        priors = {name: member.prior_probability for name, member in study.members.items()}
        self.frame = GridSchema(self.axes, priors, _NUMBERS)
        # A prior that is set from the data cannot have made them.
        self._is_from_priors = not any(model.data_priors for model in study.models.values())

    @property
    def settings(self) -> object:
        question = self.study.question
        unused = {
            *PRESENTATION_KEYS,
            "reference",
            "sweep",
            "keep_posteriors",
            "recovery",
            "true_model",
        }
        return question.settings.model_dump(exclude=unused), self.study.seed, question.digests

    @property
    def attributes(self) -> dict[str, Any]:
        source = "prior" if self._is_from_priors else "posterior"
        return solve.attributes(self.study) | {"simulated_from": source}

    def costs(self) -> Costs:
        study, rows = self.study, np.array(self.study.rows)
        seconds = costs.seconds_alone(study, rows)
        if is_all_scans(study):
            seconds = 2 * costs.seconds_together(study, rows, shares_design=True)
        elif is_integrable_together(study):
            seconds = seconds / 10
        return Costs(seconds, rows, 8 * len(_NUMBERS) * len(study.models))

    def solve(self, points: Points) -> Batch:
        """Simulate the data set of each point, and compare the models on it."""
        sheet = self.frame.sheet(count_of(points))
        # Without its path, which has no place in a stored reason.
        study = replace(self.study, question=replace(self.study.question, path=None))
        step = min(_SETS_PER_STREAM, 1 + _VALUES_PER_STREAM // max(study.rows, 1))
        with numerics():
            compare = ReplicateComparer(study, sheet)
            for group in grouped(points, np.arange(count_of(points)), [TRUTH]):
                name = points[TRUTH][group[0]].item()
                with failure_noted(sheet, group):
                    simulate = self._simulator(study, name)
                    # Each stream gives the same few replicates, whichever of them are asked for.
                    streams, within = np.divmod(points[REPLICATE], step)
                    for in_stream in grouped({"stream": streams}, group, ["stream"]):
                        random = random_stream(
                            study.seed, "recovery", name, str(streams[in_stream[0]])
                        )
                        with failure_noted(sheet, in_stream):
                            compare(_possible(simulate, step, random), within[in_stream], in_stream)
        return sheet.batch()

    def summarised(self, grid: xr.Dataset) -> xr.Dataset:
        """Return what recovery.nc holds, given the results at every point."""
        probability = grid["probability"].values
        parts = [grid.drop_vars(["method", "warnings"]), recognition(probability)]
        if self._is_from_priors:
            parts.append(calibration(probability, np.array(list(self.frame.priors.values()))))
        return xr.merge(parts, combine_attrs="no_conflicts")

    def _simulator(self, study: Study, name: str) -> Callable[[int, Random], DataSets]:
        """Return a function that simulates some number of data sets from the named model.

        The parameters come from its prior, or from its posterior if any prior is set from the data.
        """
        model = study.models[name]
        if model.with_blocks and not is_surely_possible(model):
            raise StudyError(f"{name} has more basis functions than these rows can tell apart.")
        if self._is_from_priors:
            return lambda count, random: replicates(
                model, prior_values(model, count, random), count, random
            )
        evidence = solve.evidences_of(study, [name])[name]
        if evidence.draw is None:
            raise StudyError(f"the data rule out {name}, so it has no posterior to simulate from.")
        values, logs = evidence.draw(draw_count(model))
        return lambda count, random: replicates(
            model, take(values, random.integers(len(logs), size=count)), count, random
        )


def _possible(simulate: Callable[[int, Random], DataSets], count: int, random: Random) -> DataSets:
    """Simulate `count` data sets, drawing again those that could not have been observed.

    For example, a model of sqrt(y) can give negative values, which no y has.
    """
    sets = simulate(count, random)
    for _ in range(_MOST_REDRAWS):
        if not sets.is_impossible.any():
            break
        sets = sets.where(~sets.is_impossible, simulate(count, random))
    return sets
