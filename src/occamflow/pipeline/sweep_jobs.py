"""The jobs of a study's sweep and recovery: batches of points, their gathering and figures."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from occamflow import progress
from occamflow.pipeline.job import Job, log
from occamflow.pipeline.run import Run
from occamflow.report import sweeps as report
from occamflow.store.batches import FAILURE, phrases_of, read_arrays
from occamflow.store.files import write_result
from occamflow.store.grids import gathered, write_grid
from occamflow.store.layout import figure_files
from occamflow.store.ownership import OWN_FOLDER
from occamflow.sweeps.experiment import Experiment
from occamflow.sweeps.ledger import Entry, Ledger, digest_of
from occamflow.sweeps.recovery import Recovery
from occamflow.sweeps.sweep import Sweep

# Estimates of time are rough, and a job that outruns its limit is killed.
_TIME_MARGIN = 10
_ROW_MEGABYTES = 1e-3


def sweep_jobs(run: Run) -> list[Job]:
    settings, jobs = run.study.question.settings, []
    if settings.sweep:
        sweep, path = Sweep(run.study), run.layout.sweep
        figures = report.sweep_figures(list(sweep.axes), settings.true_model)
        jobs += _jobs(run, sweep, partial(_store_sweep, sweep), path, 24 * sweep.size)
        jobs.append(_plot_job(run, jobs[-1], path, figures))
    if settings.recovery:
        recovery, path = Recovery(run.study), run.layout.recovery
        size = 100 * recovery.size * len(run.study.models)
        jobs += _jobs(run, recovery, partial(_store_recovery, recovery), path, size)
        jobs.append(_plot_job(run, jobs[-1], path, report.RECOVERY_FIGURES))
    return jobs


def _jobs(
    run: Run,
    experiment: Experiment,
    store: Callable[[Sequence[Entry], Path], None],
    path: Path,
    gathering_bytes: int,
) -> list[Job]:
    """One for each batch, and lastly the one that gathers them."""
    ledger = Ledger(experiment, run.layout.folder / OWN_FOLDER / experiment.name)
    entries = ledger.entries()
    batches = []
    for entry in entries:
        costs = experiment.costs_at(entry.places[entry.places >= 0])
        seconds = costs.seconds.mean() * len(entry.places)
        batches.append(
            run.job(
                f"{experiment.name}_{entry.path.stem}",
                partial(_solve, ledger, entry, entries),
                [entry.path],
                settings=ledger.key,
                is_numerical=True,
                memory_mb=1000 + int(costs.rows.max() * _ROW_MEGABYTES),
                minutes=15 + math.ceil(_TIME_MARGIN * seconds / 60),
            )
        )

    def gather() -> None:
        store(entries, path)
        ledger.forget_all_but({entry.path for entry in entries})
        log.info("gathered %d points from %d batches", experiment.size, len(entries))

    gathering = run.job(
        experiment.name,
        gather,
        [path],
        after=batches,
        settings=(experiment.attributes, list(experiment.axes), digest_of(experiment.axes)),
        is_numerical=True,
        memory_mb=1000 + gathering_bytes // 2**20,
        minutes=30 + experiment.size // 200_000,
    )
    return [*batches, gathering]


def _solve(ledger: Ledger, entry: Entry, entries: Sequence[Entry]) -> None:
    batch = ledger.solve(entry)
    phrases, failed = phrases_of(batch), np.flatnonzero(batch[FAILURE])
    log.info("%d points, of which %d failed", len(entry.places), len(failed))
    for point in failed:
        values = ", ".join(f"{key}={own[point]}" for key, own in entry.points.items())
        log.warning("%s: %s", values, phrases[batch[FAILURE][point]])
    if progress.stream and progress.stream.isatty():
        done = sum(len(own.places) for own in entries if own.path.exists())
        share = done / sum(len(own.places) for own in entries)
        line = f"{ledger.experiment.name}: {share:.0%} of the points" * (share < 1)
        print(line.ljust(30), end="\r", file=progress.stream, flush=True)


def _store_sweep(sweep: Sweep, entries: Sequence[Entry], path: Path) -> None:
    write_grid(sweep.frame, {own.path: own.places for own in entries}, sweep.attributes, path)


def _store_recovery(recovery: Recovery, entries: Sequence[Entry], path: Path) -> None:
    batches = ((entry.places, read_arrays(entry.path)) for entry in entries)
    write_result(recovery.summarised(gathered(recovery.frame, batches, recovery.attributes)), path)


def _plot_job(run: Run, gathering: Job, path: Path, figures: dict[str, report.Drawing]) -> Job:
    files = {name: figure_files(run.layout.figures, name) for name in figures}

    def plot() -> None:
        for name, figure in figures.items():
            report.draw(figure, path, files[name])
            log.info("drew %s", name)

    return run.job(
        f"plot_{gathering.step}",
        plot,
        [file for own in files.values() for file in own],
        after=[gathering],
        captions={files[name][0]: figure.caption for name, figure in figures.items()},
    )
