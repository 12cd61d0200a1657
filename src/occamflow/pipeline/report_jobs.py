"""The jobs that check, draw and word a study's stored results."""

import shlex
from collections.abc import Collection, Sequence
from functools import partial

from occamflow import solve
from occamflow.checks.diagnose import diagnose
from occamflow.checks.posterior import Posterior
from occamflow.pipeline.job import Job, log
from occamflow.pipeline.run import Run
from occamflow.report import catalogue
from occamflow.report.latex import evidence_latex
from occamflow.report.summary import summary_texts
from occamflow.store.files import read_result, write_result, write_text
from occamflow.store.layout import Results, figure_files
from occamflow.study.question import Question

_SURVEY_STEPS = ("sweep", "recovery", "plot_sweep", "plot_recovery")


def report_jobs(run: Run, stored: Sequence[Job]) -> list[Job]:
    """`stored` are all the study's other jobs."""
    layout = run.layout
    own = [job for job in stored if not job.step.startswith(_SURVEY_STEPS)]
    checks = run.job(
        "checks",
        partial(check, run),
        [layout.checks],
        after=own,
        settings=solve.attributes(run.study),
        is_numerical=True,
        minutes=120,
    )
    has_reference = any(layout.entropy in job.outputs for job in own)
    kinds = catalogue.KINDS | (catalogue.ENTROPIC_KINDS if has_reference else {})
    # One job for all the figures, since each process that draws must import Matplotlib.
    files = [path for kind in kinds for path in figure_files(layout.figures, kind)]
    figures = run.job("plot", partial(plot, run, kinds), files, after=[*own, checks])
    command = _command(run)
    summary = run.job(
        "summarise",
        partial(summarise, run, command),
        [*layout.summaries, layout.evidence_latex],
        after=[*stored, checks, figures],
        settings=command,
        captions={layout.summaries[-1]: "The evidence summary."},
    )
    return [checks, figures, summary]


def check(run: Run) -> None:
    def posterior_of(name: str) -> Posterior:
        log.info("checking %s", name)
        fit = read_result(run.fits[name]), read_result(run.fits[name], "posterior")
        return Posterior.stored(run.study.models[name], *fit)

    table = read_result(run.layout.evidence)
    write_result(diagnose(run.study, table, posterior_of), run.layout.checks)


def plot(run: Run, kinds: Collection[str]) -> None:
    results = Results(run.layout.folder)
    for kind in kinds:
        catalogue.draw(results, kind, {}, figure_files(run.layout.figures, kind), is_quick=True)
        log.info("drew %s", kind)


def summarise(run: Run, command: str) -> None:
    results = Results(run.layout.folder)
    texts = summary_texts(results, command)
    for path in run.layout.summaries:
        write_text(texts[path.suffix], path)
    write_text(evidence_latex(results), run.layout.evidence_latex)
    log.info("wrote the summary")


def _command(run: Run) -> str:
    """From the study's own folder. A study that takes settings from the config needs that too."""
    question = run.study.question
    assert question.path is not None
    written = Question.read(question.folder / question.path.name).settings
    if run.study.seed != (written.seed or 0) or question.settings.reference != written.reference:
        return "snakemake --cores all"
    name = question.path.name
    return shlex.join(["occamflow", "run", f"./{name}" if name.startswith("-") else name])
