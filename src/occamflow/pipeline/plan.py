"""What the config asks for: its studies, each read and checked before any job starts."""

import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import chdir
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from occamflow import solve
from occamflow.errors import StudyError, listing, located, suggestion
from occamflow.evidence.engine import is_surely_possible, numerics
from occamflow.pipeline.jobs import presentation_digest, study_jobs
from occamflow.pipeline.outdated import OUTDATED
from occamflow.pipeline.records import Job, read_record
from occamflow.pipeline.run import Run
from occamflow.pipeline.settings import FigureSettings, WorkflowSettings, settings_in
from occamflow.report import catalogue
from occamflow.store.layout import Layout, figure_files, file_stems
from occamflow.study.question import Question
from occamflow.study.resolved import user_code
from occamflow.study.study import Study, bind

# Gives the jobs whose code is in workflow/scripts. They come after the library's own.
ScriptJobs = Callable[["Plan"], Iterable[Job]]

# The command line checks a study before Snakemake, in the same process, plans it again.
checked: "Plan | None" = None


@dataclass(frozen=True, eq=False)
class Plan:
    """The studies that a config asks for, the folder of their results, and the jobs to do."""

    settings: WorkflowSettings
    studies: Mapping[str, Study]
    folder: Path  # absolute
    directory: Path  # the working folder of the studies' functions
    script_jobs: ScriptJobs | None = None

    def at(self, folder: str | Path, script_jobs: ScriptJobs | None) -> "Plan":
        """Return this plan with its results in `folder`, and with these further jobs."""
        return replace(self, folder=absolute(folder), script_jobs=script_jobs)

    @cached_property
    def runs(self) -> dict[str, Run]:
        """Each study with its own folder of results, by name."""
        return {
            name: Run(name, study, Layout(self.folder / name))
            for name, study in self.studies.items()
        }

    @cached_property
    def jobs(self) -> list[Job]:
        """All the jobs, in the order of making."""
        jobs = []
        for run in self.runs.values():
            with run.study.question.blamed():
                jobs += study_jobs(run)
        for name, figure in self.settings.figures.items():
            files = figure_files(Layout(self.folder).figures, name)
            digest = presentation_digest(figure.study, figure.kind, figure.options)
            jobs.append(Job("figure", {"figure": name}, self.folder, files, digest))
        return [*jobs, *(self.script_jobs(self) if self.script_jobs else ())]

    @cached_property
    def folders(self) -> dict[Path, list[Job]]:
        """The jobs that write to each folder. The last of them completes it."""
        by_folder: dict[Path, list[Job]] = {self.folder: []}
        for job in self.jobs:
            by_folder.setdefault(job.folder, []).append(job)
        return by_folder

    def files_used_by(self, run: Run) -> list[Path]:
        """Return every file that the study's functions have imported or opened, even in jobs."""
        if (code := user_code(run.study)) is None:
            return []
        records = (read_record(job.folder, job.name) for job in self.folders[run.layout.folder])
        return sorted({*code.uses.files, *(path for record in records for path in record.opened)})


def plan_workflow(config: Mapping[str, Any], workdir: Path = Path()) -> Plan:
    """Read and check the config and all its studies, without writing anything.

    `workdir` is Snakemake's working folder, which need not exist yet.
    """
    settings = settings_in(config)
    if checked and checked.settings == settings:
        return checked
    workdir = workdir.resolve()
    directory = (workdir / settings.occamflow_directory).resolve()
    directory = directory if directory.is_dir() else Path.cwd()  # a cluster's node may lack it
    with chdir(directory):
        if settings.occamflow_study:
            studies = {"": _study(Path(settings.occamflow_study), settings)}
            return Plan(settings, studies, workdir, directory)
        return Plan(settings, _studies(settings), absolute(workdir / settings.results), directory)


def _studies(settings: WorkflowSettings) -> dict[str, Study]:
    """Read the config's studies, by the names of their folders, and check its figures."""
    studies: dict[str, Study] = {}
    for path in map(Path, settings.studies):
        name = file_stems([path.stem])[path.stem]
        if name in (*studies, "figures", "logs", OUTDATED):
            raise StudyError(f"config: studies: {settings.results}/{name} is taken. Rename {path}.")
        studies[name] = _study(path, settings)
    for name, figure in settings.figures.items():
        with located(f"config: figures.{name}"):
            _check_figure(name, figure, studies)
    return studies


def absolute(path: str | Path) -> Path:
    """Return the absolute path without `..`. Symbolic links are not followed."""
    return Path(os.path.normpath(Path(path).absolute()))


def _study(path: Path, defaults: WorkflowSettings) -> Study:
    """Read one study, which takes the config's seed and reference unless it has its own."""
    question = Question.read(path)
    can_simulate = not any(model.log_likelihood for model in question.settings.models.values())
    if question.settings.reference is None and defaults.reference and can_simulate:
        settings = question.settings.model_copy(update={"reference": defaults.reference})
        question = replace(question, settings=settings)
    seed = defaults.seed if question.settings.seed is None else question.settings.seed
    with numerics():
        study = bind(question, None, seed)
    if not any(map(is_surely_possible, study.models.values())):
        solve.table_of(study)  # if none is, say so now, not in a job
    return study


def _check_figure(name: str, figure: FigureSettings, studies: Mapping[str, Study]) -> None:
    """Refuse a figure of the config whose name, study, kind or models are at fault."""
    if set(name) & set("/\\{}<>") or not name.strip("."):
        raise StudyError("this must be a plain file name, without slashes or brackets.")
    for key, value, known in (
        ("study", figure.study, studies),
        ("kind", figure.kind, catalogue.KINDS),
    ):
        if value not in known:
            raise StudyError(
                f"{key}: '{value}' is not one of {listing(known)}.{suggestion(value, known)}"
            )
    if figure.options and figure.kind != "fit":
        raise StudyError("'curves' and 'residuals' go with kind: fit.")
    for model in (*figure.curves, *figure.residuals):
        studies[figure.study].model(model)
