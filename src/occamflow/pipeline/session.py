"""One run of the workflow, as its rules see it.

A `Session` locks the result folders, finds which jobs are out of date, and does each job in a
worker process. The Snakemake that the user started is the leader. On a cluster every job starts
another, which takes no lock.
"""

import os
import signal
import sys
import threading
import uuid
from collections.abc import Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

from occamflow import progress
from occamflow.errors import StudyError, Terminated, printable
from occamflow.pipeline import in_worker
from occamflow.pipeline.folders import ResultFolders
from occamflow.pipeline.in_worker import Files, Step
from occamflow.pipeline.lock import locked
from occamflow.pipeline.plan import Plan, absolute
from occamflow.pipeline.records import Job, Records
from occamflow.pipeline.signals import watching
from occamflow.pipeline.workers import Workers
from occamflow.store.files import write_text
from occamflow.store.ownership import OWN_FOLDER
from occamflow.study.unused_labels import unused_labels_warning

# Written anew for each run, so it is newer than every result. See `outdated` in common.smk.
START_MARK = f"{OWN_FOLDER}/started"

# By their folders. Snakemake reads a module's Snakefile again for each `use rule`.
sessions: dict[Path, "Session"] = {}
# Snakemake does not pass a job's exception on to its caller.
faults: list[BaseException] = []
_held = ExitStack()  # the locks, workers and signal handlers of all sessions


def open_session(plan: Plan, workflow: Path) -> "Session":
    """Return the session of the plan's folder, starting it if need be.

    `workflow` is the folder of the Snakefile.
    """
    if plan.folder not in sessions:
        is_first = not sessions
        sessions[plan.folder] = Session(plan, workflow)
        if is_first:
            _held.enter_context(watching(_announce, _stop_workers))
    if sessions[plan.folder].plan.settings != plan.settings:
        raise StudyError(f"config: two modules would write to {plan.folder}. Set 'results' in one.")
    return sessions[plan.folder]


def close_sessions() -> None:
    """Stop the workers and release the locks, once Snakemake has run its last job."""
    # The timers of its limit on jobs per second would hold the process open.
    for thread in threading.enumerate():
        if isinstance(thread, threading.Timer):
            thread.cancel()
    sessions.clear()
    in_worker.plans.clear()
    _held.close()


def close_sessions_at_exit() -> None:
    """Close the sessions as soon as the main thread ends.

    Snakemake skips the hooks of a module, and `atexit` would wait for the workers to end first.
    """

    def wait() -> None:
        threading.main_thread().join()
        close_sessions()

    if not any(thread.name == __name__ for thread in threading.enumerate()):
        threading.Thread(target=wait, name=__name__).start()


class Session:
    """The locks, records and workers of one plan, for as long as Snakemake runs."""

    def __init__(self, plan: Plan, workflow: Path) -> None:
        """Load the records and start the workers. The leader also locks and readies the folders."""
        # Snakemake starts itself again for each job on a cluster. The first one holds the locks.
        is_leader = "--target-jobs" not in sys.argv
        close_sessions_at_exit()
        if is_leader:
            plan = _lock(plan)
        self.plan = in_worker.plans[plan.folder] = plan
        self._jobs = {_key(job.rule, job.wildcards): job for job in plan.jobs}
        self._folders = ResultFolders(plan, workflow)
        self._records = Records(plan.jobs)
        self._lock = threading.Lock()
        self._moved = {name for name, run in plan.runs.items() if self._folders.has_moved(run)}
        self._outdated: set[Job] = set()
        if is_leader:
            self._folders.check()
            self._folders.prepare(self._records)
            _warn_of_unused_labels(plan)
            _held.callback(self._folders.close)
            # Its text differs each time, since Snakemake passes over a new date on old contents.
            write_text(uuid.uuid4().hex, mark := plan.folder / START_MARK)
            self._records.align_dates(mark.stat().st_mtime_ns)
            self._outdated = {job for job in plan.jobs if not self._records.is_current(job)}
        config = plan.settings.model_dump(exclude_defaults=True)
        self.workers = Workers(
            partial(in_worker.prepare, config, Path.cwd(), plan.folder, is_leader)
        )
        _held.callback(self.workers.stop)

    def job(self, rule: str, wildcards: Mapping[str, str]) -> Job:
        """Return the job of this rule with these wildcards."""
        if (job := self._jobs.get(_key(rule, wildcards))) is None:
            values = ", ".join(f"{key}={value}" for key, value in wildcards.items() if value)
            raise StudyError(f"the studies have no job of the rule {rule} with {values}.")
        return job

    def is_outdated(self, job: Job) -> bool:
        """Return whether the job's results were stale or damaged when the run started."""
        return job in self._outdated

    def has_newer_data(self, job: Job) -> bool:
        """Return whether the study's data.nc is due to be made again, or is newer than the job."""
        storing = self.plan.folders[job.folder][0]
        if job.wildcards["study"] in self._moved or self.is_outdated(storing):
            return True
        data, made = storing.outputs[0], job.outputs[0]
        return data.exists() and made.exists() and data.stat().st_mtime > made.stat().st_mtime

    @property
    def is_finished(self) -> bool:
        """Whether every result is now current."""
        if not all(path.exists() for job in self.plan.jobs for path in job.outputs):
            return False
        self._records.refresh()
        return all(map(self._records.is_current, self.plan.jobs))

    def perform(
        self, step: Step, wildcards: Mapping[str, str], input: Files, output: Files, cores: int = 1
    ) -> None:
        """Do the job of the rule that has the step's name, in a worker, and record it."""
        job = self.job(step.__name__, wildcards)
        inputs, outputs = _paths(input), _paths(output)
        try:
            with self._lock:
                self._folders.before(job, self._records)
            call = (self.plan.folder, step, job, cores, dict(wildcards.items()), inputs, outputs)
            opened = self.workers.call(job.name, in_worker.perform, *call)
            self._records.write(job, _results_among(inputs), opened)
            self._folders.after(job)
        except StudyError as error:
            faults.append(error)
            raise


def _key(rule: str, wildcards: Mapping[str, str]) -> tuple[str, frozenset[tuple[str, str]]]:
    return rule, frozenset(wildcards.items())


def _lock(plan: Plan) -> Plan:
    """Lock the plan's folders, and return the plan as it then stands.

    A run that was waited for may have added batches, so the jobs must be listed afresh.
    """

    def on_wait(folder: Path) -> None:
        _say(f"waiting for another run in {os.path.relpath(folder, plan.directory)}.")

    folders = [plan.folder, *(run.layout.folder for run in plan.runs.values())]
    for folder in sorted({folder.resolve() for folder in folders}):
        _held.enter_context(locked(folder, partial(on_wait, folder)))
    return plan.at(plan.folder, plan.script_jobs)


def _warn_of_unused_labels(plan: Plan) -> None:
    for run in plan.runs.values():
        if warning := unused_labels_warning(run.study):
            _say(f"{printable(run.path.name)}: {warning}")


def _say(sentence: str) -> None:
    print(f"occamflow: {sentence}", file=progress.stream or sys.stderr, flush=True)


def _stop_workers() -> None:
    for session in list(sessions.values()):
        session.workers.stop()


def _announce(number: signal.Signals) -> None:
    """Make the signal the run's first fault, so that no worker's death is blamed instead."""
    faults.insert(0, Terminated() if number == signal.SIGTERM else KeyboardInterrupt())
    if not progress.stream:  # the `occamflow` command says so itself
        _say(f"stopped by {number.name}. Run the same command to go on: finished work is kept.")


def _paths(files: Files) -> dict[str, Any]:
    """Return Snakemake's named inputs or outputs as absolute paths, or lists of them."""
    return {
        name: absolute(value) if isinstance(value, str) else [absolute(path) for path in value]
        for name, value in files.items()
    }


def _results_among(inputs: Files) -> list[Path]:
    """Return the inputs whose checksums go in the job's record.

    The others are covered by its digest: the study's files, and as much of data.nc as a fit uses.
    """
    groups = (
        value for name, value in inputs.items() if name not in ("sources", "data", "outdated")
    )
    return [path for value in groups for path in (value if isinstance(value, list) else [value])]
