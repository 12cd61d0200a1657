"""Looking after the folders of a plan: their locks, their leftovers and their records."""

import json
import os
import sys
from contextlib import ExitStack

from filelock import FileLock, Timeout

from occamflow import progress
from occamflow.pipeline.job import forget_other_steps
from occamflow.pipeline.plan import Plan
from occamflow.store.files import remove_scraps, write_text, writing
from occamflow.store.ownership import OWN_FOLDER, SOURCE_RECORD, Ownership


def lock_folders(plan: Plan, held: ExitStack) -> bool:
    """Whether another run had to be waited for. The system frees these locks if we are killed."""
    has_waited = False
    for folder in sorted({folder.resolve() for folder in plan.folders}):
        path = folder / OWN_FOLDER / "lock"
        lock = FileLock(path, thread_local=False)
        with writing(path):
            try:
                lock.acquire(blocking=False)
            except Timeout:
                waiting = f"occamflow: waiting for another run in {folder}."
                print(waiting, file=progress.stream or sys.stderr, flush=True)
                lock.acquire()
                has_waited = True
        held.callback(lock.release)
    return has_waited


def tidy_folders(plan: Plan) -> None:
    """Claim what the plan makes, and remove what only earlier plans or killed runs left."""
    for folder in plan.folders:
        forget_other_steps(folder, {job.step for job in plan.jobs_in(folder)})
        Ownership(folder).claim(plan.files_in(folder))
    for folder in {path.parent for job in plan.jobs.values() for path in job.outputs}:
        remove_scraps(folder)


def note_sources(plan: Plan, only_done: bool) -> None:
    """For archives. Current results take note too, since their study may have moved."""
    settings = plan.settings.model_dump(mode="json", exclude_defaults=True)
    defaults = {key: settings[key] for key in ("seed", "reference") if key in settings}
    records = {plan.folder: settings | {"directory": os.path.relpath(".", plan.folder.resolve())}}
    for run in plan.runs.values():
        folder, question = run.layout.folder, run.study.question
        assert question.path is not None
        path = os.path.relpath(question.folder / question.path.name, folder.resolve())
        records[folder] = defaults | {"study": path}
    for folder, record in records.items():
        if not only_done or all(job.is_done for job in plan.jobs_in(folder)):
            write_text(json.dumps(record), folder / SOURCE_RECORD)
