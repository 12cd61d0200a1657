"""Listing the jobs of a study, each with its digest and the resources that it needs.

A digest is a hash of all that a job's outputs depend on, besides earlier results. The job's rule
takes it as a param, so that Snakemake runs the job again when it changes.
"""

import hashlib
import math
import shlex
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from occamflow import solve
from occamflow.pipeline.records import BASE_MEMORY_MB, Job, digest_of
from occamflow.pipeline.run import Run
from occamflow.store.layout import figure_files
from occamflow.store.provenance import code_digest, source_digest, versions
from occamflow.study.question import Question
from occamflow.study.resolved import resolved, values_digest
from occamflow.study.study import Study
from occamflow.sweeps.batch_folder import points_digest

# Estimates of time are rough, and a job that outruns its limit is killed.
_TIME_MARGIN = 10
_ROW_MEGABYTES = 1e-3  # for each row of a sweep's point
_CELLS_PER_MEGABYTE = 50_000
_WORKING_COLUMNS = 40  # arrays as long as the data that a fit holds, besides the data themselves


def numerical_digest(*settings: object) -> str:
    """Return the digest of a job that computes numbers.

    It leaves out the code that draws and words results, so an edit there refits nothing.
    """
    return digest_of(code_digest(with_presentation=False), versions(), settings)


def presentation_digest(*settings: object) -> str:
    """Return the digest of a job that draws or words results, which covers all our code."""
    return digest_of(code_digest(with_presentation=True), versions(), settings)


def script_digest(scripts: Path) -> str:
    """Return the start of the digest of a job whose code is in the folder `scripts`."""
    return presentation_digest(source_digest(scripts))


def study_jobs(run: Run) -> list[Job]:
    """Return a study's jobs in the order of making.

    The summary is last, and reads what all the others make.
    """
    jobs = [*_comparison_jobs(run), *_sweep_jobs(run), *_figure_jobs(run)]
    read = [path.relative_to(run.layout.folder).as_posix() for job in jobs for path in job.outputs]
    # The summary does not read the batches, whose names depend on how a sweep grew.
    digest = presentation_digest(command_for(run), [name for name in read if name[0] != "."])
    summaries = [*run.layout.summaries, run.layout.evidence_latex, run.layout.parameters_latex]
    return [*jobs, _job(run, "summarise", {}, summaries, digest)]


def command_for(run: Run) -> str:
    """Return the command that makes these results again, from the study's own folder.

    A study that takes its seed or reference from the config needs the whole workflow.
    """
    written, used = Question.read(run.path).settings, run.study.question.settings
    if run.study.seed != (written.seed or 0) or used.reference != written.reference:
        return "snakemake --cores all"
    name = run.path.name
    return shlex.join(["occamflow", "run", f"./{name}" if name.startswith("-") else name])


def _job(
    run: Run,
    rule: str,
    wildcards: Mapping[str, str],
    outputs: Sequence[Path],
    digest: str,
    **resources: Any,
) -> Job:
    """Return a job of this study. By default its memory grows with the size of the data."""
    cells = sum(
        data.rows * (len(data.columns) + _WORKING_COLUMNS) for data in run.study.datasets.values()
    )
    resources.setdefault("memory_mb", BASE_MEMORY_MB + cells // _CELLS_PER_MEGABYTE)
    all_wildcards = {"study": run.name, **wildcards}
    return Job(rule, all_wildcards, run.layout.folder, outputs, digest, **resources)


def _comparison_jobs(run: Run) -> Iterator[Job]:
    """Yield the jobs that store the data, fit and weigh each model, compare and check."""
    study, layout = run.study, run.layout
    values = values_digest(study)
    shown = {
        name: hashlib.sha256(column.tobytes()).hexdigest()
        for view in study.views.values()
        for name, column in view.other_columns.items()
    }
    digest = numerical_digest(solve.data_attributes(study), values, study.labels, shown)
    yield _job(run, "simulate" if study.is_simulated else "read_data", {}, [layout.data], digest)

    paths = layout.fits(study.models)
    places = [points.outline for points in run.places.values()]
    settings, pointwise = _model_settings(study), study.question.settings.pointwise
    calling = {name for name, model in study.models.items() if model.calls_user_likelihood}
    for model, name in run.models.items():
        digest = numerical_digest(settings[name], run.scans.get(name), places, shown, pointwise)
        resources = _calling_resources(1 / len(calling)) if name in calling else {}
        yield _job(run, "fit", {"model": model}, [paths[name]], digest, **resources)

    whole = numerical_digest(solve.attributes(study))
    if study.entropic_prior:
        reference, paths = study.entropic_prior.reference, layout.weights(study.models)
        # The reference may rest on columns that no model uses, and the mixture on all the models.
        parts = reference.columns.values() if reference else ()
        arguments = [argument.tobytes() for part in parts for argument in part.arguments]
        shared = (
            hashlib.sha256(b"".join(arguments)).hexdigest() if reference else digest_of(settings)
        )
        for model, name in run.models.items():
            digest = numerical_digest(
                settings[name], solve.weight_attributes(study, [name]), shared
            )
            yield _job(run, "entropy", {"model": model}, [paths[name]], digest, minutes=60)
        yield _job(run, "entropic_prior", {}, [layout.entropy], whole)
    tables = [layout.evidence, layout.evidence_csv, layout.prediction]
    yield _job(run, "compare", {}, tables, whole)
    resources = _calling_resources(1) if calling else {"minutes": 120}
    yield _job(run, "check", {}, [layout.checks], whole, **resources)


def _calling_resources(core_share: float) -> dict[str, Any]:
    """Return the resources of a job that calls the user's own log likelihood.

    It may use a share of the run's cores, and nobody knows how long it will take.
    """
    return {"core_share": core_share, "minutes": 240}


def _model_settings(study: Study) -> dict[str, str]:
    """Return, for each model, a digest of all that its own results depend on."""
    values = {name: values_digest(study, [name]) for name in study.labels}
    return {
        name: digest_of(
            name,
            solve.attributes(study, [name]),
            member.specification.meaning,
            [values[column] for column in member.specification.columns],
        )
        for name, member in study.members.items()
    }


def _sweep_jobs(run: Run) -> Iterator[Job]:
    """Yield the batches of the sweep and of the recovery, and the jobs that gather them."""
    whole = resolved(run.study)
    for name, batches in run.batches.items():
        experiment = run.batch_folders[name].experiment
        digest = numerical_digest(
            run.batch_folders[name].key, whole.files, versions(*whole.packages)
        )
        for stem, batch in batches.items():
            costs = experiment.costs_at(batch.places[batch.places >= 0])
            seconds = costs.seconds.mean() * len(batch.places)
            yield _job(
                run,
                "batch",
                {"experiment": name, "batch": stem},
                [batch.path],
                digest,
                memory_mb=BASE_MEMORY_MB + int(costs.rows.max() * _ROW_MEGABYTES),
                minutes=15 + math.ceil(_TIME_MARGIN * seconds / 60),
            )
        axes = list(experiment.axes), points_digest(experiment.axes)
        point_bytes = 24 if name == "sweep" else 100 * len(run.study.models)
        yield _job(
            run,
            "gather",
            {"experiment": name},
            [run.layout.sweep if name == "sweep" else run.layout.recovery],
            numerical_digest(experiment.attributes, axes, digest),
            memory_mb=BASE_MEMORY_MB + point_bytes * experiment.size // 2**20,
            minutes=30 + experiment.size // 200_000,
        )
    if run.study.dimension:
        yield _job(run, "winners", {}, [run.layout.winners], presentation_digest())


def _figure_jobs(run: Run) -> Iterator[Job]:
    """Yield a job for each figure of the study, and of its sweep and recovery."""
    figures, digest = run.layout.figures, presentation_digest()
    for kind in run.kinds:
        yield _job(run, "plot", {"kind": kind}, figure_files(figures, kind), digest)
    for view in run.drawings:
        yield _job(run, "plot_sweep", {"view": view}, figure_files(figures, view), digest)
