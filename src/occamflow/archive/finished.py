"""The plan that made a folder of results, if they are complete and current."""

import json
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from dataclasses import replace
from pathlib import Path

from occamflow.errors import StudyError, listing
from occamflow.pipeline.plan import Plan, plan_workflow
from occamflow.pipeline.run import Run
from occamflow.store.files import read_result
from occamflow.store.ownership import OWN_FOLDER, SOURCE_RECORD
from occamflow.store.provenance import versions
from occamflow.study.files import portable_names


@contextmanager
def finished_plan(folder: Path) -> Iterator[Plan]:
    """Its paths hold only inside this context. A run that starts meanwhile spoils it."""
    record, place = _record(folder), folder.resolve()
    directory = place / record.pop("directory", ".")
    record["results"] = str(place)
    with chdir(directory if directory.is_dir() else place):
        try:
            plan = plan_workflow(record, place)
        except StudyError as error:
            raise StudyError(
                f"{folder} cannot be archived, as its study no longer reads. If the study has "
                f"moved or changed, run it again into this folder. {error}"
            ) from None
        _require_done(plan, folder)
        yield plan
        _require_done(plan, folder)


def results_of(plan: Plan) -> dict[str, Path]:
    """By name within the folder, in the order of making; less the workflow's own files."""
    paths = (path for job in plan.jobs.values() for path in job.outputs)
    return {
        name.as_posix(): path
        for path in paths
        if OWN_FOLDER not in (name := path.relative_to(plan.folder)).parts
    }


def _record(folder: Path) -> dict[str, str]:
    try:
        record = json.loads((folder / SOURCE_RECORD).read_text(encoding="utf-8"))
    except (OSError, ValueError):
        record = None
    if not isinstance(record, dict):
        inner = sorted(path.parents[1] for path in folder.glob(f"*/{SOURCE_RECORD}"))
        cure = (
            f"Name one of {listing(inner, 5)}." if inner else "Name the folder of a finished run."
        )
        raise StudyError(f"{folder} holds no record of a run. {cure}")
    return record


def _require_done(plan: Plan, folder: Path) -> None:
    due = [job.name for job in plan.jobs.values() if not job.is_done]
    causes = [cause for run in plan.runs.values() if (cause := _cause(run))]
    causes += [f"these steps are unfinished or out of date: {listing(due, 5)}"] * bool(due)
    if causes:
        raise StudyError(f"{folder}: {causes[0]}. Run it again, and then make the archive.")


def _cause(run: Run) -> str | None:
    if not run.layout.evidence.exists():
        return None
    stored = read_result(run.layout.evidence).attrs
    question = replace(run.study.question)  # which reads its files afresh
    digests = json.loads(stored.get("files_sha256", "{}"))
    for written, name in portable_names(question.file_names).items():
        if digests.get(name) != question.digests.get(written):
            return f"{written} has changed since the run"
    if stored.get("versions") != versions():
        return "the results were made with other versions than those installed"
    return None
