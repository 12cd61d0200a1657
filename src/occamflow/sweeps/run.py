"""Running a whole sweep or recovery in this process, for the Python interface."""

import warnings
from collections.abc import Iterator
from dataclasses import replace

import xarray as xr

from occamflow.arrays import Array
from occamflow.errors import StudyError
from occamflow.progress import meter
from occamflow.store.batches import Batch
from occamflow.store.grids import gathered
from occamflow.store.overview import failures
from occamflow.study.study import Study
from occamflow.sweeps.experiment import Experiment
from occamflow.sweeps.recovery import Recovery
from occamflow.sweeps.sweep import Sweep


def sweep_study(study: Study) -> xr.Dataset:
    """Run the study's sweep, and return what sweep.nc holds."""
    if not study.question.settings.has_sweep:
        with study.question.blamed():
            raise StudyError("there is nothing to sweep. Add a key such as sweep: {seed: 1..100}.")
    return _solved(Sweep(study))


def compare_groups(study: Study) -> xr.Dataset:
    """Compare the models for each group of `by`, at the study's own values of swept keys."""
    settings = study.question.settings.model_copy(update={"sweep": {}})
    return _solved(Sweep(replace(study, question=replace(study.question, settings=settings))))


def recover_study(study: Study) -> xr.Dataset:
    """Run the study's recovery, and return what recovery.nc holds."""
    if not study.question.settings.recovery:
        with study.question.blamed():
            raise StudyError("say how many data sets to simulate, as in recovery: 100.")
    recovery = Recovery(study)
    return recovery.summarised(_solved(recovery))


def _solved(experiment: Experiment) -> xr.Dataset:
    """Solve every batch and gather the results, with a warning if any point failed."""

    def batches() -> Iterator[tuple[Array, Batch]]:
        with meter(experiment.name) as advance:
            for places in experiment.batches():
                yield places, experiment.solve(experiment.points(places))
                advance(len(places))

    grid = gathered(experiment.frame, batches(), experiment.attributes)
    for sentence in failures(grid, "the result"):
        warnings.warn(sentence, stacklevel=6)
    return grid
