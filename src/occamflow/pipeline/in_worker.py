"""What a worker process does around each step: planning, logging and changing folder."""

import logging
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import chdir, contextmanager
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from occamflow import progress
from occamflow.calling.arrangement import calls_in_job
from occamflow.errors import StudyError
from occamflow.evidence.engine import numerics
from occamflow.pipeline.plan import Plan, plan_workflow
from occamflow.pipeline.records import Job
from occamflow.pipeline.steps import JobContext, log
from occamflow.store.files import keeping_files_open
from occamflow.store.ownership import OWN_FOLDER
from occamflow.study.resolved import user_code

Step = Callable[[JobContext], None]
Files = Mapping[str, Any]  # Snakemake's input or output: a path or a list of them, by name

plans: dict[Path, Plan] = {}  # by their folders; a forked worker inherits them


def prepare(config: Mapping[str, Any], workdir: Path, folder: Path, will_draw: bool) -> None:
    """Make sure that this process has the plan for `folder`, before it takes any job."""
    progress.stream = progress.stream or sys.stderr
    if folder not in plans:  # a worker that was not forked must plan for itself
        with chdir(workdir):
            plans[folder] = plan_workflow(config).at(folder, None)
        _ = plans[folder].jobs  # which settles the files that results name, as in the leader
    elif will_draw:
        import_module("occamflow.report.style")  # once, and not by each worker that draws


def perform(
    folder: Path, step: Step, job: Job, cores: int, wildcards: Files, inputs: Files, outputs: Files
) -> dict[Path, str]:
    """Run one job's step, with its log open and in the studies' working folder.

    Return the SHA-256 of each file that the study's functions opened only once jobs ran.
    """
    plan = plans[folder]
    call = JobContext(plan, *(SimpleNamespace(**names) for names in (wildcards, inputs, outputs)))
    code = user_code(call.run.study) if "study" in wildcards else None
    calls = calls_in_job(cores, job.folder / OWN_FOLDER / "calls" / job.name, job.digest, code)
    with chdir(plan.directory), numerics(), _logged(job.log), calls, keeping_files_open():
        step(call)
    return (
        {path: digest for path, digest in code.files.items() if path not in code.uses.files}
        if code
        else {}
    )


@contextmanager
def _logged(path: Path) -> Iterator[None]:
    """Send the package's log, and any exception, to this file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    handler = logging.FileHandler(path, "w", encoding="utf-8")
    log.setLevel(logging.INFO)
    log.propagate = False
    log.addHandler(handler)
    try:
        yield
    except Exception as error:
        log.error("%s", error, exc_info=not isinstance(error, StudyError))
        raise
    finally:
        log.removeHandler(handler)
        handler.close()
