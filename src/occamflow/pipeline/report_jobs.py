"""The jobs that draw and word a study's stored results."""

from collections.abc import Sequence
from functools import partial

from occamflow.pipeline.job import Job, log
from occamflow.pipeline.run import Run
from occamflow.report import catalogue
from occamflow.report.summary import summary_text
from occamflow.store.files import write_text
from occamflow.store.layout import Results, figure_files


def report_jobs(run: Run, stored: Sequence[Job]) -> list[Job]:
    """`stored` are all the study's other jobs."""
    layout = run.layout
    files = [path for kind in catalogue.KINDS for path in figure_files(layout.figures, kind)]
    figures = run.job("plot", partial(plot, run), files, after=stored)
    captions = {layout.summaries[-1]: "The evidence summary."}
    after = [*stored, figures]
    return [
        figures,
        run.job(
            "summarise", partial(summarise, run), layout.summaries, after=after, captions=captions
        ),
    ]


def plot(run: Run) -> None:
    results = Results(run.layout.folder)
    for kind in catalogue.KINDS:
        catalogue.draw(results, kind, {}, figure_files(run.layout.figures, kind))
        log.info("drew %s", kind)


def summarise(run: Run) -> None:
    results = Results(run.layout.folder)
    for path in run.layout.summaries:
        write_text(summary_text(results, path.suffix), path)
        log.info("wrote %s", path.name)
