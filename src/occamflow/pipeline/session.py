"""Carrying out a plan: the lock on its folder, and the processes that do its jobs."""

import json
import multiprocessing
import os
import signal
import sys
import threading
import uuid
from collections.abc import Mapping
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from occamflow import progress
from occamflow.collector import resume_collecting, spare_the_collector
from occamflow.errors import StudyError
from occamflow.pipeline.job import Job, forget_other_steps
from occamflow.pipeline.plan import plan_workflow
from occamflow.store.files import remove_scraps, write_text, writing
from occamflow.store.ownership import OWN_FOLDER, SOURCE_RECORD, Ownership

# Snakemake passes neither this nor a job's exception on to its caller, and a worker needs it too.
current: "Session | None" = None


class Session:
    def __init__(self, config: Mapping[str, Any], is_leader: bool) -> None:
        """The leader is the Snakemake that the user started, not one that runs a cluster's job."""
        global current
        spare_the_collector()
        self._config = dict(config)
        self._workers: ProcessPoolExecutor | None = None
        self.faults: list[BaseException] = []
        self.plan = plan_workflow(config)
        self._alarm = self.plan.folder / OWN_FOLDER / "started"
        # The system frees this lock when its holder dies, unlike Snakemake's own.
        self._lock = FileLock(self.plan.folder / OWN_FOLDER / "lock", thread_local=False)
        if is_leader:
            self._take_lock()
            write_text(uuid.uuid4().hex, self._alarm)
            self._note_sources(only_done=True)
        current = self
        resume_collecting()

    @property
    def targets(self) -> list[Path]:
        return [path for job in self.plan.jobs.values() for path in job.products]

    def alarm(self, job: Job) -> list[Path]:
        """A new file as input, so that a job that is due runs even if one output is asked for."""
        return [self._alarm] if self._alarm.exists() and not job.is_done else []

    def start(self, local_cores: int) -> None:
        """Once Snakemake has found that there is work, and before it starts any."""
        plan = self.plan
        for folder in plan.folders:
            forget_other_steps(folder, {job.step for job in plan.jobs_in(folder)})
            Ownership(folder).claim(plan.files_in(folder))
        for folder in {path.parent for job in plan.jobs.values() for path in job.outputs}:
            remove_scraps(folder)
        self._note_sources(only_done=False)
        if local_cores > 1 and not all(
            job.is_numerical or job.is_done for job in plan.jobs.values()
        ):
            import_module("occamflow.report.style")  # once, rather than by each worker that draws
        if local_cores:
            # Forked workers need no second start-up, but only Linux forks safely.
            context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
            count = min(local_cores, len(plan.jobs))
            self._workers = ProcessPoolExecutor(count, context, _join, (self._config,))
            self._workers.submit(int).result()  # forks now, while no job's thread is running
            if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
                signal.signal(signal.SIGINT, self._interrupt)

    def perform(self, name: str) -> None:
        try:
            if self._workers:
                self._workers.submit(_perform, name).result()
            else:
                _perform(name)
        except StudyError as error:
            self.faults.append(error)
            raise

    def stop(self) -> None:
        """Once Snakemake has run its last job."""
        if self._workers:
            self._workers.shutdown(cancel_futures=True)
        # The timers of its limit on jobs per second would hold the process open.
        for thread in threading.enumerate():
            if isinstance(thread, threading.Timer):
                thread.cancel()

    def close(self) -> None:
        self.stop()
        self._lock.release()

    def _interrupt(self, *_: object) -> None:
        """Snakemake would wait for the running jobs, and then report a failure."""
        signal.signal(signal.SIGINT, signal.default_int_handler)
        self.faults.insert(0, KeyboardInterrupt())
        for worker in multiprocessing.active_children():
            worker.kill()
        raise KeyboardInterrupt

    def _note_sources(self, only_done: bool) -> None:
        """For archives. Current results take note too, since their study may have moved."""
        plan = self.plan
        settings = plan.settings.model_dump(mode="json", exclude_defaults=True)
        defaults = {key: settings[key] for key in ("seed", "reference") if key in settings}
        records = {
            plan.folder: settings | {"directory": os.path.relpath(".", plan.folder.resolve())}
        }
        for run in plan.runs.values():
            folder, question = run.layout.folder, run.study.question
            assert question.path is not None
            path = os.path.relpath(question.folder / question.path.name, folder.resolve())
            records[folder] = defaults | {"study": path}
        for folder, record in records.items():
            if not only_done or all(job.is_done for job in plan.jobs_in(folder)):
                write_text(json.dumps(record), folder / SOURCE_RECORD)

    def _take_lock(self) -> None:
        with writing(Path(self._lock.lock_file)):
            try:
                self._lock.acquire(blocking=False)
            except Timeout:
                waiting = f"occamflow: waiting for another run in {self.plan.folder.resolve()}."
                print(waiting, file=progress.stream or sys.stderr, flush=True)
                self._lock.acquire()
                self.plan = plan_workflow(self._config)


def _join(config: Mapping[str, Any]) -> None:
    """Make this process a worker, which must not outlive its leader."""

    def watch() -> None:
        leader = multiprocessing.parent_process()
        assert leader is not None
        leader.join()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
    if current is None:
        Session(config, is_leader=False)


def _perform(name: str) -> None:
    assert current is not None
    current.plan.jobs[name].perform()
