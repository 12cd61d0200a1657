"""Data sets simulated from each model in turn, and what the comparison makes of them."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from occamflow import solve
from occamflow.arrays import Array, Random, random_stream, slices, take
from occamflow.errors import StudyError
from occamflow.evidence.engine import is_surely_possible, numerics
from occamflow.model.build import build_model
from occamflow.model.simulation import prior_values, replicates, with_observed
from occamflow.store.batches import Batch, Sheet
from occamflow.store.comparison import comparison, evidence_row
from occamflow.store.fits import DRAWS
from occamflow.store.grids import Frame
from occamflow.study.study import Study
from occamflow.sweeps import costs
from occamflow.sweeps.calibration import calibration, recognition
from occamflow.sweeps.experiment import (
    Costs,
    Experiment,
    Points,
    count_of,
    enter,
    failure_noted,
    grouped,
)
from occamflow.sweeps.scans import Scans, is_all_scans

TRUTH, REPLICATE = "true_model", "replicate"
_NUMBERS = ("log_evidence", "log_evidence_error", "probability")
_SETS_PER_STREAM = 32
_VALUES_PER_STREAM = 2**15
_STREAMS_AT_ONCE = 16


class Recovery(Experiment):
    name = "recovery"

    def __init__(self, study: Study) -> None:
        self.study = study
        count = study.question.settings.recovery or 0
        self.axes = {TRUTH: np.array(list(study.models)), REPLICATE: np.arange(count)}
        priors = {name: member.prior_probability for name, member in study.members.items()}
        self.frame = Frame(self.axes, priors, _NUMBERS)
        # A prior that is set from the data cannot have made them.
        self._is_from_priors = not any(model.data_priors for model in study.models.values())

    @property
    def settings(self) -> object:
        question = self.study.question
        unused = {"title", "reference", "sweep", "keep_posteriors", "recovery", "true_model"}
        return question.settings.model_dump(exclude=unused), self.study.seed, question.digests

    @property
    def attributes(self) -> dict[str, Any]:
        source = "prior" if self._is_from_priors else "posterior"
        return solve.attributes(self.study) | {"simulated_from": source}

    def costs(self) -> Costs:
        study, rows = self.study, np.array(self.study.data.rows)
        seconds = costs.seconds_alone(study, rows)
        if is_all_scans(study):
            seconds = 2 * costs.seconds_together(study, rows, shares_design=True)
        return Costs(seconds, rows, 8 * len(_NUMBERS) * len(study.models))

    def solve(self, points: Points) -> Batch:
        sheet = self.frame.sheet(count_of(points))
        # Without its path, which has no place in a stored reason.
        study = replace(self.study, question=replace(self.study.question, path=None))
        step = min(_SETS_PER_STREAM, 1 + _VALUES_PER_STREAM // max(study.data.rows, 1))
        streams, within = np.divmod(points[REPLICATE], step)
        with numerics():
            scans = Scans(study) if is_all_scans(study) else None
            for group in grouped(points, np.arange(count_of(points)), [TRUTH]):
                name = points[TRUTH][group[0]].item()
                with failure_noted(sheet, group):
                    simulate = self._simulator(study, name)
                    for some in (group[own] for own in slices(len(group), _STREAMS_AT_ONCE * step)):
                        # Each stream gives the same few replicates, whichever are asked for.
                        used, index = np.unique(streams[some], return_inverse=True)
                        randoms = (
                            random_stream(study.seed, "recovery", name, str(i)) for i in used
                        )
                        ys = np.stack([simulate(step, random) for random in randoms])
                        _compare(study, scans, sheet, some, ys[index, within[some]])
        return sheet.batch()

    def summarised(self, grid: xr.Dataset) -> xr.Dataset:
        """What recovery.nc holds, from the results at every point."""
        probability = grid["probability"].values
        parts = [grid.drop_vars(["method", "warnings"]), recognition(probability)]
        if self._is_from_priors:
            parts.append(calibration(probability, np.array(list(self.frame.priors.values()))))
        return xr.merge(parts, combine_attrs="no_conflicts")

    def _simulator(self, study: Study, name: str) -> Callable[[int, Random], Array]:
        model = study.models[name]
        if model.block and not is_surely_possible(model):
            raise StudyError(f"{name} has more basis functions than these rows can tell apart.")
        if self._is_from_priors:
            return lambda count, random: replicates(
                model, prior_values(model, count, random), count, random
            )
        evidence = solve.evidences_of(study, [name])[name]
        if evidence.draw is None:
            raise StudyError(f"the data rule out {name}, so it has no posterior to simulate from.")
        draws = evidence.draw(DRAWS)

        def simulate(count: int, random: Random) -> Array:
            chosen = random.integers(DRAWS, size=count)
            coefficients = None if draws.coefficients is None else draws.coefficients[chosen]
            return replicates(model, take(draws.values, chosen), count, random, coefficients)

        return simulate


def _compare(study: Study, scans: Scans | None, sheet: Sheet, points: Array, ys: Array) -> None:
    """Each data set is taken as real ones are: any default priors are set from it."""
    left = points
    if scans:
        left = scans.enter(sheet, points, {**study.data.columns, study.observed: ys})
    for point, y in zip(left, ys[np.isin(points, left)], strict=True):
        with failure_noted(sheet, point):
            if not np.isfinite(y).all():
                raise StudyError("the simulated data overflow. Narrow the priors.")
            models = {name: with_observed(model, y) for name, model in study.models.items()}
            for name, model in models.items():
                if model.data_priors:
                    models[name] = build_model(name, study.members[name].draft, model.data)
            found = solve.evidences_of(replace(study, models=models), list(models))
            rows = {name: evidence_row(evidence) for name, evidence in found.items()}
            priors = [member.prior_probability for member in study.members.values()]
            enter(sheet, point, comparison(rows, list(models.values()), priors))
