"""What the rules of papers.smk do."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from occamflow.errors import StudyError, listing
from occamflow.pipeline.steps import JobContext
from occamflow.store.files import read_result, write_result, write_text
from occamflow.store.layout import Results
from papers import catalogue, jobs
from papers.claims.table import claims_csv, topic_rows
from papers.pages import claims_page, index_page


def solve_maxent(job: JobContext) -> None:
    from papers.maxent_solutions import solved_distributions

    write_result(solved_distributions(), job.output.distributions)


def paper_figure(job: JobContext) -> None:
    name = job.wildcards.figure
    with _reading(job, catalogue.FIGURES[name]) as results:
        catalogue.draw(name, results, [job.output.png, job.output.pdf])


def claims(job: JobContext) -> None:
    """Check the claims of every topic whose studies were run, and write their table and page."""
    rows = []
    for name, entry in jobs.topics(job.plan).items():
        with _reading(job, entry) as results:
            rows += topic_rows(name, results)
    write_text(claims_csv(rows), job.output.table)
    write_text(claims_page(job.output.table), job.output.page)


def index(job: JobContext) -> None:
    studies = {name: Results(run.layout.folder) for name, run in job.plan.runs.items()}
    figures = list(jobs.shown(job.plan).values())
    write_text(index_page(figures, studies, next(iter(job.input.claims), None)), job.output.page)


@contextmanager
def _reading(job: JobContext, entry: catalogue.PaperItem) -> Iterator[list[Any]]:
    """Yield the arguments of a figure or topic, and explain any result that they lack."""
    folder = job.plan.folder
    study = [job.plan.studies[entry.sources[0]]] if entry.takes_study else []
    try:
        results = [
            read_result(folder / "maxent.nc")
            if name == catalogue.MAXENT
            else Results(folder / name)
            for name in entry.sources
        ]
        yield [*results, *study]
    except (KeyError, FileNotFoundError) as error:
        raise StudyError(
            f"'{entry.title}' needs what the results of {listing(entry.sources)} no longer "
            f"hold ({error}). Restore the study, or give your version another file name."
        ) from error
