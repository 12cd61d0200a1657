"""The figures that the config names, each drawn from stored results."""

from collections.abc import Mapping, Sequence
from functools import partial

from pydantic import Field

from occamflow.errors import StudyError, listing, located, suggestion
from occamflow.pipeline.job import Job
from occamflow.pipeline.run import Run
from occamflow.report import catalogue
from occamflow.store.layout import Layout, Results, figure_files
from occamflow.study.schema import Section


class FigureSettings(Section):
    study: str
    kind: str
    curves: list[str] = Field(default=[], max_length=3)
    residuals: list[str] = Field(default=[], max_length=3)


def gallery_jobs(
    figures: Mapping[str, FigureSettings],
    runs: Mapping[str, Run],
    jobs: Sequence[Job],
    layout: Layout,
) -> list[Job]:
    """`jobs` are those of all the runs; `layout` is that of the folder that holds them."""
    found = []
    for name, figure in figures.items():
        with located(f"config: figures.{name}"):
            options = _options(figure, runs)
        run, files = runs[figure.study], figure_files(layout.figures, name)
        stored = [job for job in jobs if job.folder == run.layout.folder and job.is_numerical]
        work = partial(_draw, run, figure.kind, options, layout, name)
        captions = {files[0]: catalogue.KINDS[figure.kind]}
        found.append(Job(name, name, layout.folder, work, files, stored, figure, captions=captions))
    return found


def _options(figure: FigureSettings, runs: Mapping[str, Run]) -> dict[str, list[str]]:
    for key, value, known in (
        ("study", figure.study, runs),
        ("kind", figure.kind, catalogue.KINDS),
    ):
        if value not in known:
            raise StudyError(
                f"{key}: '{value}' is not one of {listing(known)}.{suggestion(value, known)}"
            )
    options = figure.model_dump(include={"curves", "residuals"}, exclude_defaults=True)
    if options and figure.kind != "fit":
        raise StudyError("'curves' and 'residuals' go with kind: fit.")
    for model in (*figure.curves, *figure.residuals):
        runs[figure.study].study.model(model)
    return options


def _draw(run: Run, kind: str, options: dict[str, list[str]], layout: Layout, name: str) -> None:
    catalogue.draw(Results(run.layout.folder), kind, options, figure_files(layout.figures, name))
