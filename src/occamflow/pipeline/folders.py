"""Keeping a plan's result folders consistent.

No finished result may be lost, no new result may lie beside an outdated one, and no study may
overwrite the results of another.
"""

import json
import os
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from occamflow import solve
from occamflow.errors import StudyError
from occamflow.pipeline.outdated import OutdatedResults
from occamflow.pipeline.plan import Plan
from occamflow.pipeline.records import Job, Records, read_record, record_file
from occamflow.pipeline.run import Run
from occamflow.store.files import read_result, remove_scraps, write_text
from occamflow.store.ownership import OWN_FOLDER, SOURCE_RECORD, Ownership, read_json
from occamflow.study.user_code import file_digest


def results_among(paths: Iterable[Path], folder: Path) -> list[Path]:
    """Return the paths that are results, leaving out logs and the workflow's own files."""
    return [path for path in paths if path.relative_to(folder).parts[0] not in (OWN_FOLDER, "logs")]


class ResultFolders:
    """The folders that a plan writes to, and what must be done to them during a run.

    A run calls `check` and `prepare`, then `before` and `after` round each job, and finally
    `close`.
    """

    def __init__(self, plan: Plan, workflow: Path | None = None) -> None:
        """`workflow` is the folder of the Snakefile, which is recorded for `occamflow archive`."""
        self._plan, self._workflow = plan, workflow
        self._runs = {run.layout.folder: run for run in plan.runs.values()}
        self._started: set[Path] = set()

    def check(self) -> None:
        """Refuse to replace the results of another study, or a file that we did not write."""
        for folder in self._plan.folders:
            if not self._plan.settings.replace_results and (owner := self._other_owner(folder)):
                is_command = self._plan.settings.occamflow_study
                cure = "Choose another folder with --out" if is_command else "Rename the study"
                option = "--replace" if is_command else "--config replace_results=True"
                raise StudyError(
                    f"{self._shown(folder)} holds the results of {owner}. {cure}, or add {option} "
                    "to replace them."
                )
            Ownership(folder).check(self._files(folder))

    def has_moved(self, run: Run) -> bool:
        """Return whether the path from the results to the study has changed since the last run."""
        folder = run.layout.folder
        path = self._source(folder)["study"]
        return read_json(folder / SOURCE_RECORD, dict).get("study", path) != path

    def prepare(self, records: Records) -> None:
        """Set aside the results that this run will replace, before Snakemake removes them.

        Snakemake may then find nothing to run, so folders that are already current are tidied here
        too.
        """
        due = [
            path for job in self._plan.jobs if not records.is_current(job) for path in job.outputs
        ]
        outdated = {*due, *records.made_from(due)}
        for folder, jobs in self._plan.folders.items():
            OutdatedResults(folder).tidy()
            for inner in {path.parent for job in jobs for path in job.outputs}:
                remove_scraps(inner)
            results = results_among(Ownership(folder).claimed, folder)
            if outdated.intersection(results) and any(map(Path.exists, results)):
                OutdatedResults(folder).set_aside(results)
            elif all(map(records.is_current, jobs)):
                OutdatedResults(folder).discard()
                self._note_source(folder)  # the study may have moved

    def before(self, job: Job, records: Records) -> None:
        """Get ready for a job, by removing every result that was made from its old outputs."""
        touched, stale = {job.folder}, []
        if not records.is_repeat(job):
            touched.add(self._plan.folder)
            # The summary and the index are made from everything, whether or not a record says so.
            pages = (path for folder in touched for path in self._plan.folders[folder][-1].outputs)
            stale = [*records.made_from(job.outputs), *pages]
        for folder in touched - self._started:
            Ownership(folder).claim(self._files(folder))
            OutdatedResults(folder).show()
            self._note_source(folder)
            self._started.add(folder)
        for path in stale:
            path.unlink(missing_ok=True)
        if self._is_last(job):
            Ownership(job.folder).keep_only(self._files(job.folder))

    def after(self, job: Job) -> None:
        """Discard the outdated results once the job that completes their folder is done."""
        if self._is_last(job):
            OutdatedResults(job.folder).discard()
            self._forget_other_jobs(job.folder)

    def close(self) -> None:
        """Put back the earlier results of a run that replaced none. No job may be running."""
        for folder in reversed(self._plan.folders):  # the studies, and then what shows them
            OutdatedResults(folder).tidy()
            if OutdatedResults(folder).shown.exists() and (
                folder in self._runs or self._is_index_true()
            ):
                OutdatedResults(folder).put_back_if_whole()

    def _is_index_true(self) -> bool:
        """Return whether the studies' summaries are those that the last index was made from."""
        index = self._plan.folders[self._plan.folder][-1]
        record = read_record(index.folder, index.name)
        summaries = {
            path: digest for path, digest in record.inputs.items() if path.suffix == ".html"
        }
        return bool(summaries) and all(
            path.is_file() and file_digest(path) == digest for path, digest in summaries.items()
        )

    def _is_last(self, job: Job) -> bool:
        """Return whether the job completes its folder, as a summary or the index does."""
        return job is self._plan.folders[job.folder][-1]

    def _files(self, folder: Path) -> list[Path]:
        """Return the results and logs that the plan writes in this folder."""
        jobs = self._plan.folders[folder]
        outputs = (path for job in jobs for path in job.outputs)
        return [*results_among(outputs, folder), *(job.log for job in jobs)]

    def _forget_other_jobs(self, folder: Path) -> None:
        """Delete the records of jobs that the plan no longer has.

        A batch's record stays as long as the batch does, in case its sweep comes back.
        """
        internal = folder / OWN_FOLDER
        names = [job.name for job in self._plan.folders[folder]]
        names += [f"batch_{path.parent.name}_{path.stem}" for path in internal.glob("*/*.npz")]
        kept = {record_file(folder, name) for name in names}
        for path in set(internal.glob("records/*.json")) - kept:
            path.unlink()
        shutil.rmtree(internal / "stamps", ignore_errors=True)  # in a folder that 0.1.0 made

    def _source(self, folder: Path) -> dict[str, Any]:
        """Return what `occamflow archive` needs in order to plan the folder's results again."""
        settings = self._plan.settings.model_dump(
            mode="json", exclude={"replace_results", "occamflow_directory"}, exclude_defaults=True
        )
        places = {"directory": self._plan.directory}
        if run := self._runs.get(folder):
            settings = {key: settings[key] for key in ("seed", "reference") if key in settings}
            places["study"] = run.path.parent.resolve() / run.path.name
        elif self._workflow:
            places["workflow"] = self._workflow
        return settings | {
            key: os.path.relpath(path, folder.resolve()) for key, path in places.items()
        }

    def _note_source(self, folder: Path) -> None:
        write_text(json.dumps(self._source(folder)), folder / SOURCE_RECORD)

    def _other_owner(self, folder: Path) -> str | None:
        """Describe whose results the folder holds, or return None if they may be replaced."""
        source, run = read_json(folder / SOURCE_RECORD, dict), self._runs.get(folder)
        if not source or not any(map(Path.exists, Ownership(folder).claimed)):
            return None
        if "study" not in source:
            return "a whole workflow" if run else None
        earlier = Path(os.path.normpath(folder.resolve() / source["study"]))
        if run and (earlier.samefile(run.path) if earlier.exists() else _has_results_of(run)):
            return None
        return f"another study, {self._shown(earlier)}"

    def _shown(self, path: Path) -> Path:
        """Return the path as a message gives it: from the working folder, if it lies there."""
        inside = path.is_relative_to(self._plan.directory)
        return path.relative_to(self._plan.directory) if inside else path


def _has_results_of(run: Run) -> bool:
    """Return whether the stored table is of the same models and data as the run's study."""

    def question(attributes: dict[str, Any]) -> tuple[Any, ...]:
        return json.loads(attributes["study"]) | {"title": ""}, attributes["data_sha256"]

    with suppress(OSError, KeyError, ValueError):
        stored = read_result(run.layout.evidence).attrs
        return question(stored) == question(solve.attributes(run.study))
    return False
