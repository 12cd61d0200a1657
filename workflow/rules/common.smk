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
    """Stop at a fault in a study or the config with one message, and no traceback."""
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
    """Return results/PATH, or just PATH under `occamflow run`, which works in that folder."""
    return path if SETTINGS.occamflow_study else Path(SETTINGS.results, path).as_posix()


def in_study(path):
    """Return results/{study}/PATH. Under `occamflow run`, {study} is empty and this is PATH."""
    return f"{{study}}{path}" if SETTINGS.occamflow_study else in_results(f"{{study}}/{path}")


def one_of(names):
    """Return a wildcard constraint that matches exactly these names."""
    return "|".join(f"(?:{re.escape(name)})" for name in names) or "(?!)"


def is_rule(name):
    """Return whether the workflow already has a rule of this name."""
    with suppress(WorkflowError):
        return getattr(rules, name) is not None
    return False


wildcard_constraints:
    study=one_of(STUDIES),


# Inputs that depend on the study


def run_of(wildcards):
    """Return the study that {study} names, with the layout of its results."""
    return SESSION.plan.runs[wildcards.study]


def each(pattern):
    """Return an input function that expands a pattern over the study's {model}, {kind} and so on."""

    def paths(wildcards):
        values = run_of(wildcards).wildcard_values(wildcards.get("experiment"))
        return expand(in_study(pattern), **values | dict(wildcards.items()))

    return paths


def if_reference(path):
    """Return an input function that asks for the file only if the study has a reference."""
    return lambda wildcards: [in_study(path)] if run_of(wildcards).has_reference else []


def if_by(path):
    """Return an input function that asks for the file only if the study has `by`."""
    return lambda wildcards: [in_study(path)] if run_of(wildcards).study.dimension else []


def sweep_or_recovery(wildcards):
    return in_study("recovery.nc" if wildcards.view == "recovery" else "sweep.nc")


def study_files(wildcards):
    """Return the study, its tables and its code. The digest covers them, so dates do not count."""
    paths = (os.path.relpath(path) for path in run_of(wildcards).sources)
    # Snakemake takes brackets in a name for wildcards, and a date in the future for a fault.
    return [
        ancient(local(path))
        for path in paths
        if not set(path) & set("{}<>") and os.path.getmtime(path) < time.time()
    ]


def model_data(rule):
    """Return an input function for data.nc, which ignores changes to other models' columns."""

    def path(wildcards):
        job = SESSION.job(rule, wildcards)
        is_unaffected = not SESSION.is_outdated(job) and SESSION.has_newer_data(job)
        return ancient(in_study("data.nc")) if is_unaffected else in_study("data.nc")

    return path


def numbers_of(sources):
    """Return the files that the papers read: maxent.nc, and each study's evidences and sweeps."""
    names = ["maxent.nc"] if "maxent" in sources else []
    for study in sorted(set(sources) - {"maxent"}):
        experiments = SESSION.plan.runs[study].batch_folders
        names += [f"{study}/{stem}.nc" for stem in ("evidence", *experiments)]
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
    """Return a param that changes with all that a job's outputs depend on, but earlier results.

    That is the part of the study that it uses, the study's files, our code and the libraries.
    """
    return lambda wildcards: SESSION.job(rule, wildcards).digest


def outdated(rule):
    """Return an input that is newer than a job's outputs if their record shows them to be stale.

    Snakemake compares params only while it has `.snakemake/`, and does not notice damaged files.
    """

    def mark(wildcards):
        path = in_results(START_MARK)
        return path if SESSION.is_outdated(SESSION.job(rule, wildcards)) else ancient(path)

    return mark


def memory_mb(rule):
    """Return the memory to ask for. Estimates are rough, so each retry asks for twice as much."""
    return lambda wildcards, attempt: SESSION.job(rule, wildcards).memory_mb * 2 ** (attempt - 1)


def minutes(rule):
    """Return the running time to ask for, which also doubles at each retry."""
    return lambda wildcards, attempt: SESSION.job(rule, wildcards).minutes * 2 ** (attempt - 1)


def cores(rule):
    """Return a job's threads. Only a log likelihood of the study's own uses more than one."""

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
        folder = max(folders, key=lambda path: Path(path) != Path(SETTINGS.results))
        script_jobs = papers.jobs.jobs
    with refusing_bad_input():
        return open_session(PLAN.at(folder, script_jobs), WORKFLOW.parent)
