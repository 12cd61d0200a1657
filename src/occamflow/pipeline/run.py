"""A study and the folder that takes its results, with the names that the rules' wildcards take."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from occamflow import solve
from occamflow.datasets.points import PredictionPoints
from occamflow.evidence.curves import scan_key
from occamflow.evidence.engine import AUTOMATIC
from occamflow.pipeline.records import record_file
from occamflow.report import catalogue
from occamflow.report.sweeps import RECOVERY_FIGURES, SweepFigure, sweep_figures
from occamflow.store.layout import FIGURE_FORMATS, Layout, file_stems
from occamflow.store.ownership import OWN_FOLDER
from occamflow.study.resolved import user_code
from occamflow.study.study import Study
from occamflow.sweeps.batch_folder import BatchFolder, PlannedBatch
from occamflow.sweeps.experiment import Experiment
from occamflow.sweeps.recovery import Recovery
from occamflow.sweeps.sweep import Sweep


@dataclass(frozen=True, eq=False)
class Run:
    """One study of a plan, and the files that its results go to."""

    name: str  # {study}; empty under `occamflow run`, whose results need no folder of their own
    study: Study
    layout: Layout

    @property
    def path(self) -> Path:
        """The path of the study's file."""
        question = self.study.question
        assert question.path is not None
        return question.folder / question.path.name

    @property
    def sources(self) -> list[Path]:
        """The study's file, the files that it names, and those that its functions use."""
        question, code = self.study.question, user_code(self.study)
        return [self.path, *question.files.values(), *(code.uses.files if code else ())]

    def wildcard_values(self, experiment: str | None = None) -> dict[str, list[str]]:
        """Return the values that each wildcard takes. {batch} takes those of `experiment`."""
        return {
            "model": list(self.models),
            "kind": self.kinds,
            "experiment": list(self.batch_folders),
            "batch": list(self.batches[experiment]) if experiment else [],
            "view": list(self.drawings),
            "form": list(FIGURE_FORMATS),
        }

    @cached_property
    def models(self) -> dict[str, str]:
        """The model's full name for each value of {model}, which is safe in a file name."""
        return {stem: name for name, stem in file_stems(self.study.models).items()}

    @cached_property
    def scans(self) -> dict[str, tuple[str, ...]]:
        """For each model in a scan over orders, the names of all the models in that scan.

        They share one factorisation, so they are fitted together.
        """
        groups = defaultdict(list)
        for name, model in self.study.models.items():
            if solve.task_of(self.study, name).method == AUTOMATIC and (key := scan_key(model)):
                groups[self.study.members[name].family, key].append(name)
        return {name: names for names in map(tuple, groups.values()) for name in names}

    @cached_property
    def places(self) -> dict[str, PredictionPoints]:
        """The points at which each observed column is predicted."""
        return solve.places_of(self.study)

    @property
    def has_reference(self) -> bool:
        return self.study.entropic_prior is not None

    @property
    def kinds(self) -> list[str]:
        """Each {kind} of figure that is drawn of the study itself."""
        return [name for name, kind in catalogue.KINDS.items() if kind.is_of(self.study)]

    @cached_property
    def batch_folders(self) -> dict[str, BatchFolder]:
        """The batches' folder for each {experiment} that the study has: sweep or recovery."""
        settings = self.study.question.settings
        experiments: list[Experiment] = [Sweep(self.study)] if settings.has_sweep else []
        experiments += [Recovery(self.study)] if settings.recovery else []
        internal = self.layout.folder / OWN_FOLDER
        return {
            experiment.name: BatchFolder(experiment, internal / experiment.name)
            for experiment in experiments
        }

    @cached_property
    def batches(self) -> dict[str, dict[str, PlannedBatch]]:
        """The batches of each {experiment}, by their value of {batch}."""

        def was_finished(path: Path) -> bool:
            return record_file(self.layout.folder, f"batch_{path.parent.name}_{path.stem}").exists()

        return {
            name: {batch.path.stem: batch for batch in batch_folder.batches(was_finished)}
            for name, batch_folder in self.batch_folders.items()
        }

    @cached_property
    def drawings(self) -> dict[str, SweepFigure]:
        """The figures of the sweep and of the recovery, by their value of {view}."""
        by_view = dict(RECOVERY_FIGURES) if "recovery" in self.batch_folders else {}
        if batch_folder := self.batch_folders.get("sweep"):
            truth = self.study.question.settings.true_model
            by_view |= sweep_figures(
                list(batch_folder.experiment.axes), truth, self.study.dimension
            )
        return by_view
