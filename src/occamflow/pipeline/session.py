"""One run of the workflow, as the Snakefile sees it."""

import signal
import threading
import uuid
from collections.abc import Mapping
from contextlib import ExitStack
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from occamflow.collector import resume_collecting, spare_the_collector
from occamflow.errors import StudyError
from occamflow.pipeline.folders import lock_folders, note_sources, tidy_folders
from occamflow.pipeline.job import Job
from occamflow.pipeline.plan import plan_workflow
from occamflow.pipeline.workers import Workers
from occamflow.store.files import write_text
from occamflow.store.ownership import OWN_FOLDER

# Snakemake passes neither this nor a job's exception on to its caller, and a worker needs it too.
current: "Session | None" = None


class Session:
    def __init__(self, config: Mapping[str, Any], is_leader: bool) -> None:
        """The leader is the Snakemake that the user started, not one that runs a cluster's job."""
        global current
        spare_the_collector()
        self._config = dict(config)
        self._workers: Workers | None = None
        self._locks = ExitStack()
        self.faults: list[BaseException] = []
        self.plan = plan_workflow(config)
        self._alarm = self.plan.folder / OWN_FOLDER / "started"
        if is_leader:
            if lock_folders(self.plan, self._locks):
                self.plan = plan_workflow(config)
            # Its text differs each time, since Snakemake passes over a new date on old contents.
            write_text(uuid.uuid4().hex, self._alarm)
            note_sources(self.plan, only_done=True)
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
        jobs = self.plan.jobs.values()
        tidy_folders(self.plan)
        note_sources(self.plan, only_done=False)
        if local_cores > 1 and not all(job.is_numerical or job.is_done for job in jobs):
            import_module("occamflow.report.style")  # once, rather than by each worker that draws
        if local_cores:
            self._workers = Workers(min(local_cores, len(jobs)), partial(_follow, self._config))
            if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
                signal.signal(signal.SIGINT, self._interrupt)

    def perform(self, name: str) -> None:
        try:
            if self._workers:
                self._workers.do(_perform, name)
            else:
                _perform(name)
        except StudyError as error:
            self.faults.append(error)
            raise

    def stop(self) -> None:
        """Once Snakemake has run its last job."""
        if self._workers:
            self._workers.stop()
        if signal.getsignal(signal.SIGINT) == self._interrupt:
            signal.signal(signal.SIGINT, signal.default_int_handler)
        # The timers of its limit on jobs per second would hold the process open.
        for thread in threading.enumerate():
            if isinstance(thread, threading.Timer):
                thread.cancel()

    def close(self) -> None:
        self.stop()
        self._locks.close()

    def _interrupt(self, *_: object) -> None:
        """Snakemake would wait for the running jobs, and then report a failure."""
        assert self._workers is not None
        self.faults.insert(0, KeyboardInterrupt())
        self._workers.kill()
        raise KeyboardInterrupt


def _follow(config: Mapping[str, Any]) -> None:
    """A worker that was not forked must plan for itself."""
    if current is None:
        Session(config, is_leader=False)


def _perform(name: str) -> None:
    assert current is not None
    current.plan.jobs[name].perform()
