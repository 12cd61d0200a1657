"""Rebuilding the plan that made a folder of results, and checking that they are current."""

import json
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from occamflow import snakefile, solve
from occamflow.errors import StudyError, listing
from occamflow.pipeline.folders import results_among
from occamflow.pipeline.jobs import script_digest
from occamflow.pipeline.plan import Plan, plan_workflow
from occamflow.pipeline.records import Job, Records, read_record, record_file
from occamflow.pipeline.run import Run
from occamflow.store.files import read_result
from occamflow.store.ownership import SOURCE_RECORD, read_json
from occamflow.study.files import portable_names


@contextmanager
def finished_plan(folder: Path) -> Iterator[Plan]:
    """Yield the folder's plan, or raise StudyError if any result is missing or stale.

    The check is repeated afterwards, in case a run has started meanwhile.
    """
    config, place = _record(folder), folder.resolve()
    directory = (place / config.pop("directory", ".")).resolve()
    config.pop("workflow", None)
    if study := config.pop("study", None):
        config |= {"occamflow_study": str(place / study), "occamflow_directory": "."}
    with chdir(directory if directory.is_dir() else place):
        try:
            plan = plan_workflow(config)
        except StudyError as error:
            raise StudyError(
                f"{folder} cannot be archived, as its study no longer reads. If the study has "
                f"moved or changed, run it again into this folder. {error}"
            ) from None
        plan = plan.at(place, None if study else partial(_recorded_jobs, workflow_of(place)))
        _require_done(plan, folder)
        yield plan
        _require_done(plan, folder)


def workflow_of(folder: Path) -> Path:
    """Return the folder of the Snakefile that made these results, or else the installed one."""
    recorded = read_json(folder / SOURCE_RECORD, dict).get("workflow")
    is_there = recorded and (folder / recorded / "workflow" / "command.smk").exists()
    return (folder / recorded).resolve() if is_there else snakefile().parent


def results_of(plan: Plan) -> dict[str, Path]:
    """Return the plan's results by their names within its folder, in the order of making."""
    paths = (path for job in plan.jobs for path in results_among(job.outputs, job.folder))
    return {path.relative_to(plan.folder).as_posix(): path for path in paths}


def _recorded_jobs(workflow: Path, plan: Plan) -> Iterator[Job]:
    """Yield the jobs of workflow/scripts from their records, as the library cannot list them."""
    code = script_digest(workflow / "workflow" / "scripts")
    names = {path.stem for path in record_file(plan.folder, "index").parent.glob("*.json")}
    for name in sorted(
        {"index", *names} - {f"figure_{figure}" for figure in plan.settings.figures}
    ):
        record = read_record(plan.folder, name)
        digest = record.digest if record.digest.startswith(code) else code
        outputs = [path for path in record.outputs if path.is_relative_to(plan.folder)]
        yield Job(name, {}, plan.folder, outputs, digest)


def _record(folder: Path) -> dict[str, Any]:
    """Read the folder's record of the config and study that made it."""
    if not (record := read_json(folder / SOURCE_RECORD, dict)):
        inner = sorted(path.parents[1] for path in folder.glob(f"*/{SOURCE_RECORD}"))
        cure = (
            f"Name one of {listing(inner, 5)}." if inner else "Name the folder of a finished run."
        )
        raise StudyError(f"{folder} holds no record of a run. {cure}")
    return record


def _require_done(plan: Plan, folder: Path) -> None:
    """Raise StudyError, with the likeliest cause, unless every job is current."""
    records = Records(plan.jobs)
    due = [job.name for job in plan.jobs if not records.is_current(job)]
    causes = [cause for run in plan.runs.values() if (cause := _cause(run))]
    if due:
        causes.append(f"these steps are unfinished or out of date: {listing(due, 5)}")
    if causes:
        raise StudyError(f"{folder}: {causes[0]}. Run it again, and then make the archive.")


def _cause(run: Run) -> str | None:
    """Name the file or version that has changed since the run, if the results show one."""
    try:
        stored = read_result(run.layout.evidence).attrs
    except (OSError, ValueError):  # it is missing or damaged, which its record shows
        return None
    now, question = solve.attributes(run.study), replace(run.study.question)  # read afresh
    digests = json.loads(now["files_sha256"])
    for written, name in portable_names(question.file_names).items():
        digests[name] = question.digests.get(written)
    earlier = json.loads(stored.get("files_sha256", "{}"))
    if changed := [name for name in digests if earlier.get(name) != digests[name]]:
        return f"{changed[0]} has changed since the run"
    if stored.get("versions") != now["versions"]:
        return "the results were made with other versions than those installed"
    return None
