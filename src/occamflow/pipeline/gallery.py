"""What lies beside the studies' folders: the figures, and the page that shows everything."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from pydantic import Field

from occamflow.errors import StudyError, listing, located, suggestion
from occamflow.papers.catalogue import caption
from occamflow.papers.pages import Shown, index_page
from occamflow.pipeline.job import Job
from occamflow.pipeline.paper_jobs import Papers, Source
from occamflow.pipeline.run import Run
from occamflow.report import catalogue
from occamflow.store.files import write_text
from occamflow.store.layout import Layout, Results, figure_files
from occamflow.study.schema import Section


class FigureSettings(Section):
    study: str
    kind: str
    caption: str = ""
    curves: list[str] = Field(default=[], max_length=3)
    residuals: list[str] = Field(default=[], max_length=3)


def gallery_jobs(
    figures: Mapping[str, FigureSettings],
    runs: Mapping[str, Run],
    jobs: Sequence[Job],
    layout: Layout,
) -> list[Job]:
    """`jobs` are those of all the runs; `layout` is that of the folder that holds them."""
    studies = {name: _stored(run, jobs) for name, run in runs.items()}
    papers = Papers(runs, studies, layout)
    found, shown = papers.other_jobs(), []
    for name, entry in papers.figures.items():
        if name not in figures:
            found.append(papers.figure_job(name))
            shown.append(Shown(name, entry.paper, entry.title, caption(name)))
    for name, figure in figures.items():
        with located(f"config: figures.{name}"):
            if set(name) & set("/\\{}") or not name.strip("."):
                raise StudyError("this must be a plain file name, without slashes or braces.")
            options = _options(figure, runs)
        run, files = runs[figure.study], figure_files(layout.figures, name)
        work = partial(_draw, run, figure.kind, options, files)
        text = figure.caption or catalogue.KINDS[figure.kind]
        after, drawn = studies[figure.study].jobs, (figure.kind, options)
        found.append(
            Job(name, name, layout.folder, work, files, after, drawn, captions={files[0]: text})
        )
        shown.append(Shown(name, "Figures", run.study.title, text))

    page = layout.folder / "index.html"
    work = partial(_index, shown, studies, papers.claims, page)
    after, listed = [*jobs, *found], (shown, list(studies))
    return [*found, Job("index", "index", layout.folder, work, [page], after, listed)]


def _stored(run: Run, jobs: Sequence[Job]) -> Source:
    folder = run.layout.folder
    numerical = [job for job in jobs if job.folder == folder and job.is_numerical]
    return Source(numerical, partial(Results, folder))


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


def _draw(run: Run, kind: str, options: dict[str, list[str]], files: Sequence[Path]) -> None:
    catalogue.draw(Results(run.layout.folder), kind, options, files)


def _index(
    shown: list[Shown], studies: Mapping[str, Source], claims: Path | None, page: Path
) -> None:
    results = {name: study.read() for name, study in studies.items()}
    write_text(index_page(shown, results, claims), page)
