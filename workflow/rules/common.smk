# What the rules share: where files lie, which inputs a study has, and when a job is out of date.
import os
import re
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

from snakemake.exceptions import WorkflowError

from occamflow import StudyError
from occamflow.pipeline import steps
from occamflow.pipeline.plan import plan_workflow
from occamflow.pipeline.session import START_MARK, open_session
from occamflow.report.catalogue import KINDS

WORKFLOW = Path(str(workflow.current_basedir)).parent
sys.path.insert(0, str(WORKFLOW / "scripts"))

import papers.jobs
import papers.steps


@contextmanager
def refusing_bad_input():
    """With one message, and no traceback."""
    try:
        yield
    except StudyError as error:
        print(f"occamflow: {error}", file=sys.stderr)
        sys.exit(2)


with refusing_bad_input():
    PLAN = plan_workflow(config)
SETTINGS = PLAN.settings
STUDIES = list(PLAN.studies)
SIMULATED = [name for name, study in PLAN.studies.items() if study.is_simulated]
PAPER_FIGURES = papers.jobs.figures(PLAN)
STUDY_CATEGORY = "Results" if SETTINGS.occamflow_study else "{study}"  # in `snakemake --report`


# Where files lie


def in_results(path):
    """results/PATH. `occamflow run` works in the folder of its one study, so there it is PATH."""
    return path if SETTINGS.occamflow_study else Path(SETTINGS.results, path).as_posix()


def in_study(path):
    """results/{study}/PATH. Under `occamflow run` it is PATH too, as {study} is empty."""
    return f"{{study}}{path}" if SETTINGS.occamflow_study else in_results(f"{{study}}/{path}")


def one_of(names):
    """A wildcard constraint."""
    return "|".join(f"(?:{re.escape(name)})" for name in names) or "(?!)"


def is_rule(name):
    with suppress(WorkflowError):
        return getattr(rules, name) is not None
    return False


wildcard_constraints:
    study=one_of(STUDIES),


# Inputs that depend on the study


def run_of(wildcards):
    return SESSION.plan.runs[wildcards.study]


def each(pattern):
    """The pattern in a study's folder, for each {model}, {kind} and so on that the study has."""

    def paths(wildcards):
        values = run_of(wildcards).wildcard_values(wildcards.get("experiment"))
        return expand(in_study(pattern), **values | dict(wildcards.items()))

    return paths


def if_reference(path):
    return lambda wildcards: [in_study(path)] if run_of(wildcards).has_reference else []


def if_by(path):
    return lambda wildcards: [in_study(path)] if run_of(wildcards).study.dimension else []


def sweep_or_recovery(wildcards):
    return in_study("recovery.nc" if wildcards.view == "recovery" else "sweep.nc")


def study_files(wildcards):
    """The study, its table and its code. Their contents are in the digest; dates do not count."""
    paths = (os.path.relpath(path) for path in run_of(wildcards).sources)
    # Snakemake takes brackets in a name for wildcards, and a date in the future for a fault.
    usable = (p for p in paths if not set(p) & set("{}<>") and os.path.getmtime(p) < time.time())
    return [ancient(local(path)) for path in usable]


def model_data(rule):
    """data.nc. A change to it that leaves this model's own columns alone does not count."""

    def path(wildcards):
        job = SESSION.job(rule, wildcards)
        is_unaffected = not SESSION.is_outdated(job) and SESSION.has_newer_data(job)
        return ancient(in_study("data.nc")) if is_unaffected else in_study("data.nc")

    return path


def numbers_of(sources):
    """maxent.nc, or a study's evidence.nc with any sweep and recovery."""
    names = ["maxent.nc"] if "maxent" in sources else []
    for study in sorted(set(sources) - {"maxent"}):
        names += [f"{study}/{own}.nc" for own in ("evidence", *SESSION.plan.runs[study].batch_folders)]
    return [in_results(name) for name in names]


def paper_figure_numbers(wildcards):
    return numbers_of(PAPER_FIGURES[wildcards.figure].sources)


def claims_numbers(wildcards):
    return numbers_of(papers.jobs.sources_of_claims(PLAN))


def figure_numbers(wildcards):
    study = SETTINGS.figures[wildcards.figure].study
    return [in_results(f"{study}/{name}.nc") for name in ("evidence", "prediction", "checks")]


def figure_files(names):
    return [in_results(f"figures/{name}.{form}") for name in names for form in ("png", "pdf")]


def figure_caption(wildcards):
    return papers.jobs.shown(PLAN)[wildcards.figure].caption


def view_caption(wildcards):
    return run_of(wildcards).drawings[wildcards.view].caption


# When a job is out of date, and what it needs


def digest(rule):
    """A param that changes with whatever the job's outputs depend on, besides earlier results.

    That is the part of the study that it uses, the study's files, our code and the libraries.
    """
    return lambda wildcards: SESSION.job(rule, wildcards).digest


def outdated(rule):
    """An input that is newer than the job's outputs if their own record says that they are stale.

    Snakemake compares params only while it has `.snakemake/`, and does not notice damaged files.
    """

    def mark(wildcards):
        path = in_results(START_MARK)
        return path if SESSION.is_outdated(SESSION.job(rule, wildcards)) else ancient(path)

    return mark


def memory_mb(rule):
    """Estimates are rough, so each retry on a cluster asks for twice as much."""
    return lambda wildcards, attempt: SESSION.job(rule, wildcards).memory_mb * 2 ** (attempt - 1)


def minutes(rule):
    return lambda wildcards, attempt: SESSION.job(rule, wildcards).minutes * 2 ** (attempt - 1)


def cores(rule):
    """Only a log likelihood of the study's own uses several. A cluster's job has 1 unless set."""

    def count(wildcards):
        try:
            given = workflow.cores
        except WorkflowError:  # which says that a cluster's run has no total
            given = 1
        return max(int(SESSION.job(rule, wildcards).core_share * min(given, os.cpu_count())), 1)

    return count


def start_session():
    """Lock the results' folders and start the workers. The rules must have been read."""
    folder, script_jobs = PLAN.folder, None
    if not SETTINGS.occamflow_study:
        # A module's `prefix` moves the results, and shows only in the paths of the rules in use.
        names = ("simulate", "read_data", "fit", "compare", "check", "batch", "plot", "summarise")
        folders = {str(getattr(rules, name).log[0]).partition("{study")[0] for name in names}
        folder = max(folders, key=lambda own: Path(own) != Path(SETTINGS.results))
        script_jobs = papers.jobs.jobs
    with refusing_bad_input():
        return open_session(PLAN.at(folder, script_jobs), WORKFLOW.parent)
