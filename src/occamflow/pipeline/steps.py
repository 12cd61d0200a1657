"""What the rules do. Each step has the name of its rule, and is given that job's files."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import xarray as xr

from occamflow import progress, solve
from occamflow.checks.diagnose import diagnose
from occamflow.checks.posterior import Posterior
from occamflow.datasets.entropic import entropic_table, with_entropic_columns
from occamflow.errors import StudyError
from occamflow.evidence.result import Evidence
from occamflow.model.build import build_model
from occamflow.model.program import Data
from occamflow.pipeline.jobs import command_for
from occamflow.pipeline.plan import Plan
from occamflow.pipeline.run import Run
from occamflow.report import catalogue, sweeps
from occamflow.report.latex import evidence_latex, parameters_latex
from occamflow.report.summary import summary_text
from occamflow.report.winners import winners_csv
from occamflow.store.batches import FAILURE, phrases_of, read_arrays
from occamflow.store.files import open_grid, read_result, scalars_in, write_result, write_text
from occamflow.store.grids import gathered, write_grid
from occamflow.store.layout import Results, group_path
from occamflow.store.tables import evidence_csv
from occamflow.study.study import Study
from occamflow.sweeps.recovery import Recovery

log = logging.getLogger("occamflow")


@dataclass(frozen=True)
class JobContext:
    """What a step is given, like the `snakemake` object of a script. Files are absolute Paths."""

    plan: Plan
    wildcards: SimpleNamespace
    input: SimpleNamespace
    output: SimpleNamespace

    @property
    def run(self) -> Run:
        return self.plan.runs[self.wildcards.study]


def simulate(job: JobContext) -> None:
    """Store the rows that the study's recipe gives. They were drawn when it was checked."""
    _store_data(job.run.study, job.output.data)


def read_data(job: JobContext) -> None:
    """Store the rows and columns that the models use."""
    _store_data(job.run.study, job.output.data)


def fit(job: JobContext) -> None:
    """Compute one model's evidence, and store it with draws from the posterior."""
    name = job.run.models[job.wildcards.model]
    tally = progress.Tally()
    if members := job.run.scans.get(name):
        study, evidences = _scanned(job.run.study, job.input.data, members)
    else:
        study = _on_stored_data(job.run.study, job.input.data, [name])
        evidences = solve.evidences_of(study, [name], tally.meter)
    tree = solve.fit_of(study, name, evidences[name], tally.points[name], job.run.places)
    write_result(tree, job.output.fit)
    log.info("%s: ln Z = %.4f (%s)", name, tree["log_evidence"], tree["method"].item())


def entropy(job: JobContext) -> None:
    """Compute and store one model's entropic weight."""
    name = job.run.models[job.wildcards.model]
    tree = solve.weight_fit(_on_stored_data(job.run.study, job.input.data, [name]), name)
    write_result(tree, job.output.weight)
    weight = tree["log_entropic_weight"].sel(width=1).item()
    log.info("%s: ln weight = %.4f (%s)", name, weight, tree["method"].item())


def entropic_prior(job: JobContext) -> None:
    """Combine the evidences and the entropic weights into entropy.nc."""
    study, table = job.run.study, _table(job)
    weights = dict(zip(study.models, map(read_result, job.input.weights), strict=True))
    with study.question.blamed():
        write_result(entropic_table(table, weights).assign_attrs(table.attrs), job.output.entropy)
    log.info("weighed %d models", len(weights))


def compare(job: JobContext) -> None:
    """Write the table of models, and their averaged prediction."""
    table, fits = _table(job), _fits(job)
    if job.input.entropy:
        table = with_entropic_columns(table, read_result(*job.input.entropy))
    prediction = solve.prediction_tree(
        job.run.study, table, lambda name, group: read_result(fits[name], group)
    )
    write_result(table, job.output.table)
    write_text(evidence_csv(table), job.output.csv)
    write_result(prediction, job.output.prediction)
    log.info("compared %d models", len(fits))


def check(job: JobContext) -> None:
    """Run the predictive check and the tests of sensitivity to the priors."""
    study, fits = job.run.study, _fits(job)

    def posterior_of(name: str) -> Posterior:
        log.info("checking %s", name)
        fit = read_result(fits[name]), read_result(fits[name], "posterior")
        return Posterior.stored(study.models[name], *fit)

    write_result(diagnose(study, read_result(job.input.table), posterior_of), job.output.checks)


def batch(job: JobContext) -> None:
    """Solve one batch of a sweep or recovery, and log the points that failed."""
    name = job.wildcards.experiment
    batches = job.run.batches[name]
    planned = batches[job.wildcards.batch]
    solved = job.run.batch_folders[name].solve(planned)
    phrases, failed = phrases_of(solved), np.flatnonzero(solved[FAILURE])
    log.info("%d points, of which %d failed", len(planned.places), len(failed))
    for point in failed:
        where = ", ".join(f"{key}={values[point]}" for key, values in planned.points.items())
        log.warning("%s: %s", where, phrases[solved[FAILURE][point]])
    if progress.stream and progress.stream.isatty():
        done = sum(len(batch.places) for batch in batches.values() if batch.path.exists())
        share = done / sum(len(batch.places) for batch in batches.values())
        line = f"{name}: {share:.0%} of the points" if share < 1 else ""
        print(line.ljust(30), end="\r", file=progress.stream, flush=True)


def gather(job: JobContext) -> None:
    """Join an experiment's batches into sweep.nc or recovery.nc."""
    name = job.wildcards.experiment
    batch_folder, planned = job.run.batch_folders[name], job.run.batches[name]
    experiment = batch_folder.experiment
    places = {path: planned[path.stem].places for path in job.input.batches}
    if isinstance(experiment, Recovery):
        batches = ((batch_places, read_arrays(path)) for path, batch_places in places.items())
        grid = gathered(experiment.frame, batches, experiment.attributes)
        write_result(experiment.summarised(grid), job.output.grid)
    else:
        write_grid(experiment.frame, places, experiment.attributes, job.output.grid)
    batch_folder.forget_other_settings()
    log.info("gathered %d points from %d batches", experiment.size, len(places))


def winners(job: JobContext) -> None:
    """List the most probable model of each group of `by`."""
    with open_grid(job.input.grid) as grid:
        write_text(winners_csv(grid), job.output.csv)


def plot(job: JobContext) -> None:
    """Draw one kind of figure of a study."""
    results, files = _results(job.input.table.parent), [job.output.png, job.output.pdf]
    catalogue.draw(results, job.wildcards.kind, {}, files)


def plot_sweep(job: JobContext) -> None:
    """Draw one view of a sweep or recovery."""
    drawing = job.run.drawings[job.wildcards.view]
    sweeps.draw(drawing, job.input.grid, [job.output.png, job.output.pdf])


def summarise(job: JobContext) -> None:
    """Write a study's summaries and LaTeX tables."""
    results = _results(job.input.table.parent)
    command = command_for(job.run)
    write_text(summary_text(results, ".md", command), job.output.markdown)
    write_text(summary_text(results, ".html", command), job.output.page)
    write_text(parameters_latex(results), job.output.parameters)
    write_text(evidence_latex(results), job.output.latex)


def figure(job: JobContext) -> None:
    """Draw one of the config's own figures."""
    settings = job.plan.settings.figures[job.wildcards.figure]
    results = _results(job.plan.runs[settings.study].layout.folder)
    catalogue.draw(results, settings.kind, settings.options, [job.output.png, job.output.pdf])


@lru_cache(maxsize=1)
def _results(folder: Path) -> Results:
    """Return a study's results, which a worker reads once for all its figures and summaries.

    A worker lives for one run, in which no result changes after a job could read it.
    """
    return Results(folder)


def _store_data(study: Study, path: Path) -> None:
    write_result(solve.data_tree(study), path)
    log.info("%d rows kept, %d with gaps", study.rows, study.rows_with_gaps)


def _on_stored_data(study: Study, path: Path, names: Sequence[str]) -> Study:
    """Return the study with the named models built on the rows of data.nc."""
    data = {column: _stored_data(study, path, column) for column in study.datasets}
    with study.question.blamed():
        models = {
            name: build_model(name, study.members[name].specification, data, study.context)
            for name in names
        }
    return replace(study, datasets=data, models={**study.models, **models})


@lru_cache(maxsize=8)
def _scanned(study: Study, path: Path, names: tuple[str, ...]) -> tuple[Study, dict[str, Evidence]]:
    """Return the study on its stored data, and the evidences of a scan over orders.

    The cache makes a worker do the scan once, however many of its models it is given.
    """
    stored = _on_stored_data(study, path, names)
    return stored, solve.evidences_of(stored, names)


@lru_cache(maxsize=8)
def _stored_data(study: Study, path: Path, column: str) -> Data:
    """Read an observed column's rows from data.nc, and check that they are the study's."""
    stored = read_result(path, group_path("", column, len(study.datasets) > 1))
    planned = study.datasets[column]
    expected = {name: planned.as_written(name) for name in planned.columns}
    expected |= {name: known.matrix for name, known in planned.matrices.items()}
    # A job on a cluster reads the study afresh. Its processor may round a simulation otherwise.
    if not all(_is_same(stored, name, values) for name, values in expected.items()):
        raise StudyError(f"the data have changed since {path} was made. Run again.")
    numeric = (name for name in planned.columns if name not in planned.levels)
    return planned.with_columns({name: stored[name].values for name in numeric})


def _is_same(stored: xr.Dataset, name: str, values: Any) -> bool:
    """Return whether the stored variable has these values, but for rounding."""
    if name not in stored or stored[name].shape != values.shape:
        return False
    if values.dtype.kind == "U":
        return np.array_equal(stored[name].values, values)
    return np.allclose(stored[name].values, values, 0, 1e-12 * np.abs(values).max(initial=0))


def _fits(job: JobContext) -> Mapping[str, Path]:
    """Return the file of each model's fit."""
    return dict(zip(job.run.study.models, job.input.fits, strict=True))


def _table(job: JobContext) -> xr.Dataset:
    """Return the table of models, from the stored fits."""
    study = job.run.study
    rows = {name: scalars_in(path) for name, path in _fits(job).items()}
    return solve.tabulate(study, rows).assign_attrs(solve.attributes(study))
