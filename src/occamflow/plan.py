"""What the workflow is to make: each study with its files, checked before any job starts."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import Field

from occamflow import api
from occamflow.errors import StudyError, listing, located, suggestion
from occamflow.evidence.engine import is_surely_possible
from occamflow.report.catalogue import KINDS
from occamflow.store.layout import Layout, figure_files, file_stems
from occamflow.store.ownership import OWN_FOLDER, Ownership
from occamflow.study.fingerprint import fingerprint_of
from occamflow.study.schema import Section, Seed, validated
from occamflow.study.study import Question, Study, bind

# The command line checks a study before Snakemake plans it again in the same process.
_studies: dict[str, Study] = {}


class FigureSettings(Section):
    study: str
    kind: str
    curves: list[str] = Field(default=[], max_length=3)
    residuals: list[str] = Field(default=[], max_length=3)


class WorkflowSettings(Section):
    """The keys of config/config.yaml."""

    seed: Seed = 0
    studies: list[str] = Field(default=[])
    figures: dict[str, FigureSettings] = Field(default={})
    results: str = "results"
    study: str | None = None  # from `occamflow run`: one study, straight into the working folder


@dataclass(frozen=True)
class Run:
    study: Study
    layout: Layout
    fingerprint: str  # of all that the results depend on

    @cached_property
    def families(self) -> dict[str, list[str]]:
        """The models of each family, under a name that can stand in a rule's."""
        stems = file_stems(self.study.question.settings.models)
        families: dict[str, list[str]] = {stem: [] for stem in stems.values()}
        for name, member in self.study.members.items():
            families[stems[member.family]].append(name)
        return families

    @cached_property
    def fits(self) -> dict[str, Path]:
        return self.layout.fits(self.study.models)

    @property
    def tables(self) -> list[Path]:
        return [self.layout.evidence, self.layout.evidence_csv, self.layout.prediction]

    @property
    def figures(self) -> list[Path]:
        return [path for kind in KINDS for path in figure_files(self.layout.figures, kind)]

    @property
    def stamp(self) -> Path:
        """Missing whenever the results are stale, even if Snakemake's own records are gone."""
        return self.layout.folder / OWN_FOLDER / f"{self.fingerprint}.stamp"

    @property
    def stored(self) -> list[Path]:
        """What figures and summaries are made from."""
        return [self.layout.data, *self.fits.values(), *self.tables]

    @property
    def results(self) -> list[Path]:
        return [*self.stored, *self.figures, *self.layout.summaries]

    @property
    def written(self) -> list[Path]:
        steps = ["data", *(f"fit_{name}" for name in self.families), "compare", "plot", "summarise"]
        return [self.stamp, *self.results, *map(self.layout.log, steps)]


@dataclass(frozen=True)
class NamedFigure:
    run: Run
    kind: str
    options: dict[str, list[str]]
    files: list[Path]
    log: Path


@dataclass(frozen=True)
class Plan:
    runs: dict[str, Run]
    figures: dict[str, NamedFigure]

    @property
    def targets(self) -> list[Path]:
        files = [path for run in self.runs.values() for path in (run.stamp, *run.results)]
        return files + [path for figure in self.figures.values() for path in figure.files]


def plan_workflow(config: Mapping[str, Any]) -> Plan:
    with located("config"):
        settings = validated(config, WorkflowSettings)
    if settings.study:
        return Plan({"study": plan_run(Path(settings.study), Path(), settings.seed)}, {})
    results = Layout(Path(settings.results))
    runs: dict[str, Run] = {}
    for path in map(Path, settings.studies):
        name = file_stems([path.stem])[path.stem]
        if name in (*runs, "figures", "logs"):
            raise StudyError(f"config: studies: {results.folder / name} is taken. Rename {path}.")
        runs[name] = plan_run(path, results.folder / name, settings.seed)
    figures = {}
    for name, figure in settings.figures.items():
        with located(f"config: figures.{name}"):
            figures[name] = _plan_figure(name, figure, runs, results)
    return Plan(runs, figures)


def plan_run(path: Path, folder: Path, base_seed: int) -> Run:
    question = Question.read(path)
    seed = base_seed if question.settings.seed is None else question.settings.seed
    fingerprint = fingerprint_of(question, seed)
    if fingerprint not in _studies:
        study = bind(question, None, seed)
        if not any(map(is_surely_possible, study.models.values())):
            api.compare(study)  # if none is, this says so now rather than in a job
        _studies[fingerprint] = study
    run = Run(_studies[fingerprint], Layout(folder), fingerprint)
    Ownership(folder).check(run.written)
    return run


def _plan_figure(
    name: str, figure: FigureSettings, runs: Mapping[str, Run], results: Layout
) -> NamedFigure:
    for key, value, known in (("study", figure.study, runs), ("kind", figure.kind, KINDS)):
        if value not in known:
            raise StudyError(
                f"{key}: '{value}' is not one of {listing(known)}.{suggestion(value, known)}"
            )
    options = figure.model_dump(include={"curves", "residuals"}, exclude_defaults=True)
    if options and figure.kind != "fit":
        raise StudyError("'curves' and 'residuals' go with kind: fit.")
    for model in (*figure.curves, *figure.residuals):
        runs[figure.study].study.model(model)
    files = figure_files(results.figures, name)
    return NamedFigure(runs[figure.study], figure.kind, options, files, results.log(name))
