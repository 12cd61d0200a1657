"""What the workflow is to make: each study with its jobs, checked before any starts."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pydantic import Field

from occamflow import solve
from occamflow.errors import StudyError, located
from occamflow.evidence.engine import is_surely_possible
from occamflow.pipeline.gallery import FigureSettings, gallery_jobs
from occamflow.pipeline.job import Job
from occamflow.pipeline.report_jobs import report_jobs
from occamflow.pipeline.run import Run
from occamflow.pipeline.study_jobs import study_jobs
from occamflow.pipeline.sweep_jobs import sweep_jobs
from occamflow.store.layout import Layout, file_stems
from occamflow.store.ownership import Ownership
from occamflow.study.question import Question
from occamflow.study.schema import ReferenceSettings, Section, Seed, validated
from occamflow.study.study import Study, bind

# The command line checks a study before Snakemake plans it again in the same process.
_studies: dict[str, Study] = {}


class WorkflowSettings(Section):
    """The keys of config/config.yaml."""

    seed: Seed = 0
    reference: ReferenceSettings | None = None
    studies: list[str] = Field(default=[])
    figures: dict[str, FigureSettings] = Field(default={})
    results: str = "results"
    study: str | None = None  # from `occamflow run`: one study, straight into the working folder


@dataclass(frozen=True)
class Plan:
    settings: WorkflowSettings
    folder: Path
    runs: dict[str, Run]
    jobs: dict[str, Job]

    @property
    def folders(self) -> list[Path]:
        return list(dict.fromkeys([self.folder, *(job.folder for job in self.jobs.values())]))

    def jobs_in(self, folder: Path) -> list[Job]:
        return [job for job in self.jobs.values() if job.folder == folder]

    def files_in(self, folder: Path) -> list[Path]:
        return [path for job in self.jobs_in(folder) for path in (*job.outputs, job.log)]


def plan_workflow(config: Mapping[str, Any], out: Path = Path()) -> Plan:
    """`out` is the folder of a single `study`. Nothing is written."""
    with located("config"):
        settings = validated(config, WorkflowSettings)
    folder = out if settings.study else Path(settings.results)
    runs: dict[str, Run] = {}
    if settings.study:
        runs["study"] = Run("study", _study(Path(settings.study), settings), Layout(folder))
    for path in map(Path, [] if settings.study else settings.studies):
        name = file_stems([path.stem])[path.stem]
        if name in (*runs, "figures", "logs"):
            raise StudyError(f"config: studies: {folder / name} is taken. Rename {path}.")
        runs[name] = Run(name, _study(path, settings), Layout(folder / name))

    jobs = []
    for run in runs.values():
        with run.study.question.blamed():
            stored = [*study_jobs(run), *sweep_jobs(run)]
            jobs += [*stored, *report_jobs(run, stored)]
    if not settings.study:
        jobs += gallery_jobs(settings.figures, runs, jobs, Layout(folder))
    plan = Plan(settings, folder, runs, _by_name(jobs))
    for own in plan.folders:
        Ownership(own).check(plan.files_in(own))
    return plan


def _study(path: Path, defaults: WorkflowSettings) -> Study:
    question = Question.read(path)
    if question.settings.reference is None and defaults.reference:
        settings = question.settings.model_copy(update={"reference": defaults.reference})
        question = replace(question, settings=settings)
    seed = defaults.seed if question.settings.seed is None else question.settings.seed
    key = repr((path.resolve(), question.name, seed, question.settings, question.digests))
    if key not in _studies:
        study = bind(question, None, seed)
        if not any(map(is_surely_possible, study.models.values())):
            solve.table_of(study)  # if none is, say so now, not in a job
        _studies[key] = study
    return _studies[key]


def _by_name(jobs: list[Job]) -> dict[str, Job]:
    named: dict[str, Job] = {}
    for job in jobs:
        if job.name == "all" or named.setdefault(job.name, job) is not job:
            raise StudyError(
                f"config: two rules would be named {job.name}. Rename a study or figure."
            )
    return named
