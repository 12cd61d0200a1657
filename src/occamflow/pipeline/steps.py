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
    """Like the `snakemake` object of a script. Each file is an absolute Path."""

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
    name = job.run.models[job.wildcards.model]
    tally = progress.Tally()
    if members := job.run.scans.get(name):
        study, found = _scanned(job.run.study, job.input.data, members)
    else:
        study = _on_stored_data(job.run.study, job.input.data, [name])
        found = solve.evidences_of(study, [name], tally.meter)
    tree = solve.fit_of(study, name, found[name], tally.points[name], job.run.places)
    write_result(tree, job.output.fit)
    log.info("%s: ln Z = %.4f (%s)", name, tree["log_evidence"], tree["method"].item())


def entropy(job: JobContext) -> None:
    name = job.run.models[job.wildcards.model]
    tree = solve.weight_fit(_on_stored_data(job.run.study, job.input.data, [name]), name)
    write_result(tree, job.output.weight)
    weight = tree["log_entropic_weight"].sel(width=1).item()
    log.info("%s: ln weight = %.4f (%s)", name, weight, tree["method"].item())


def entropic_prior(job: JobContext) -> None:
    study, table = job.run.study, _table(job)
    weights = dict(zip(study.models, map(read_result, job.input.weights), strict=True))
    with study.question.blamed():
        write_result(entropic_table(table, weights).assign_attrs(table.attrs), job.output.entropy)
    log.info("weighed %d models", len(weights))


def compare(job: JobContext) -> None:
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
    study, fits = job.run.study, _fits(job)

    def posterior_of(name: str) -> Posterior:
        log.info("checking %s", name)
        fit = read_result(fits[name]), read_result(fits[name], "posterior")
        return Posterior.stored(study.models[name], *fit)

    write_result(diagnose(study, read_result(job.input.table), posterior_of), job.output.checks)


def batch(job: JobContext) -> None:
    name = job.wildcards.experiment
    entries = job.run.batches[name]
    entry = entries[job.wildcards.batch]
    solved = job.run.batch_folders[name].solve(entry)
    phrases, failed = phrases_of(solved), np.flatnonzero(solved[FAILURE])
    log.info("%d points, of which %d failed", len(entry.places), len(failed))
    for point in failed:
        values = ", ".join(f"{key}={own[point]}" for key, own in entry.points.items())
        log.warning("%s: %s", values, phrases[solved[FAILURE][point]])
    if progress.stream and progress.stream.isatty():
        done = sum(len(own.places) for own in entries.values() if own.path.exists())
        share = done / sum(len(own.places) for own in entries.values())
        line = f"{name}: {share:.0%} of the points" * (share < 1)
        print(line.ljust(30), end="\r", file=progress.stream, flush=True)


def gather(job: JobContext) -> None:
    name = job.wildcards.experiment
    batch_folder, entries = job.run.batch_folders[name], job.run.batches[name]
    experiment = batch_folder.experiment
    places = {path: entries[path.stem].places for path in job.input.batches}
    if isinstance(experiment, Recovery):
        batches = ((own, read_arrays(path)) for path, own in places.items())
        grid = gathered(experiment.frame, batches, experiment.attributes)
        write_result(experiment.summarised(grid), job.output.grid)
    else:
        write_grid(experiment.frame, places, experiment.attributes, job.output.grid)
    batch_folder.forget_other_settings()
    log.info("gathered %d points from %d batches", experiment.size, len(places))


def winners(job: JobContext) -> None:
    with open_grid(job.input.grid) as grid:
        write_text(winners_csv(grid), job.output.csv)


def plot(job: JobContext) -> None:
    results, files = Results(job.input.table.parent), [job.output.png, job.output.pdf]
    catalogue.draw(results, job.wildcards.kind, {}, files)


def plot_sweep(job: JobContext) -> None:
    drawing = job.run.drawings[job.wildcards.view]
    sweeps.draw(drawing, job.input.grid, [job.output.png, job.output.pdf])


def summarise(job: JobContext) -> None:
    results = Results(job.input.table.parent)
    command = command_for(job.run)
    write_text(summary_text(results, ".md", command), job.output.markdown)
    write_text(summary_text(results, ".html", command), job.output.page)
    write_text(parameters_latex(results), job.output.parameters)
    write_text(evidence_latex(results), job.output.latex)


def figure(job: JobContext) -> None:
    own = job.plan.settings.figures[job.wildcards.figure]
    results = Results(job.plan.runs[own.study].layout.folder)
    catalogue.draw(results, own.kind, own.options, [job.output.png, job.output.pdf])


def _store_data(study: Study, path: Path) -> None:
    write_result(solve.data_tree(study), path)
    log.info("%d rows kept, %d with gaps", study.rows, study.rows_with_gaps)


def _on_stored_data(study: Study, path: Path, names: Sequence[str]) -> Study:
    """The study, with these models built on the rows of data.nc."""
    data = {column: _stored_data(study, path, column) for column in study.datasets}
    with study.question.blamed():
        models = {
            name: build_model(name, study.members[name].specification, data, study.context)
            for name in names
        }
    return replace(study, datasets=data, models={**study.models, **models})


@lru_cache(maxsize=8)
def _scanned(study: Study, path: Path, names: tuple[str, ...]) -> tuple[Study, dict[str, Evidence]]:
    """A worker does a scan once, however many of its members it is given."""
    stored = _on_stored_data(study, path, names)
    return stored, solve.evidences_of(stored, names)


@lru_cache(maxsize=8)
def _stored_data(study: Study, path: Path, column: str) -> Data:
    stored = read_result(path, group_path("", column, len(study.datasets) > 1))
    planned = study.datasets[column]
    expected = {name: planned.as_written(name) for name in planned.columns}
    expected |= {name: own.matrix for name, own in planned.matrices.items()}
    # A job on a cluster reads the study afresh. Its processor may round a simulation otherwise.
    if not all(_is_same(stored, name, values) for name, values in expected.items()):
        raise StudyError(f"the data have changed since {path} was made. Run again.")
    numeric = (name for name in planned.columns if name not in planned.levels)
    return planned.with_columns({name: stored[name].values for name in numeric})


def _is_same(stored: xr.Dataset, name: str, values: Any) -> bool:
    if name not in stored or stored[name].shape != values.shape:
        return False
    if values.dtype.kind == "U":
        return np.array_equal(stored[name].values, values)
    return np.allclose(stored[name].values, values, 0, 1e-12 * np.abs(values).max(initial=0))


def _fits(job: JobContext) -> Mapping[str, Path]:
    return dict(zip(job.run.study.models, job.input.fits, strict=True))


def _table(job: JobContext) -> xr.Dataset:
    study = job.run.study
    rows = {name: scalars_in(path) for name, path in _fits(job).items()}
    return solve.tabulate(study, rows).assign_attrs(solve.attributes(study))
