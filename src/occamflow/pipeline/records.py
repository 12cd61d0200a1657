"""Records of what each job made, and from what, which are kept beside its results.

Snakemake's own triggers notice a changed digest only while `.snakemake/` is there, and never notice
a damaged file. These records cover both cases.
"""

import hashlib
import json
import os
import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from occamflow.store.files import write_text
from occamflow.store.layout import Layout
from occamflow.store.ownership import OWN_FOLDER, read_json
from occamflow.study.user_code import file_digest

BASE_MEMORY_MB = 1000  # for Python and the libraries, before any data


def digest_of(*parts: object) -> str:
    """Return a short hash of the parts. Each part's repr must describe it in full."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def record_file(folder: Path, job: str) -> Path:
    return folder / OWN_FOLDER / "records" / f"{job}.json"


@dataclass(frozen=True, eq=False)
class Job:
    """One use of a rule. Its inputs, and so its place in the graph, are the rule's to declare."""

    rule: str
    wildcards: Mapping[str, str]
    folder: Path
    outputs: Sequence[Path]
    digest: str  # of all that the outputs depend on, besides the results that the job reads
    memory_mb: int = BASE_MEMORY_MB
    minutes: int = 30
    core_share: float = 0  # of the run's cores, if the job can use more than one

    @cached_property
    def name(self) -> str:
        """The name of the job's log and record, which is unique in its folder."""
        return "_".join(
            [self.rule, *(value for key, value in self.wildcards.items() if key != "study")]
        )

    @property
    def log(self) -> Path:
        return Layout(self.folder).log(self.name)


class Record(NamedTuple):
    """What a job's last run read and made. Each mapping gives the SHA-256 of its files."""

    digest: str
    inputs: dict[Path, str]  # earlier results
    outputs: dict[Path, str]
    opened: dict[Path, str]  # by the study's functions, and not before the job ran


class Records:
    """The records of some jobs, which tell whether their results are current.

    Give the jobs in the order of making. Checksums are cached, so no other run may change the files
    meanwhile.
    """

    def __init__(self, jobs: Iterable[Job]) -> None:
        self._records = {job: read_record(job.folder, job.name) for job in jobs}
        self._digests: dict[Path, str | None] = {}
        self._readers: dict[Path, list[Job]] = defaultdict(list)
        for job, record in self._records.items():
            for path in record.inputs:
                self._readers[path].append(job)

    def __getitem__(self, job: Job) -> Record:
        return self._records[job]

    def is_current(self, job: Job) -> bool:
        """Return whether the job's outputs are whole, and from today's settings and inputs."""
        outputs = self._records[job].outputs
        is_whole = set(outputs) == set(job.outputs) and self._are_unchanged(outputs)
        return is_whole and self.is_repeat(job)

    def is_repeat(self, job: Job) -> bool:
        """Return whether doing the job now would give the outputs that it gave before."""
        record = self._records[job]
        return record.digest == job.digest and self._are_unchanged(record.inputs, record.opened)

    def _are_unchanged(self, *groups: Mapping[Path, str]) -> bool:
        return all(
            self._digest(path) == digest for files in groups for path, digest in files.items()
        )

    def made_from(self, paths: Collection[Path]) -> list[Path]:
        """Return the results that were made from these files, directly or not."""
        derived: dict[Path, None] = {}
        pending = list(paths)
        while pending:
            for job in self._readers.get(pending.pop(), ()):
                pending += [path for path in job.outputs if path not in derived]
                derived |= dict.fromkeys(job.outputs)
        return list(derived)

    def write(self, job: Job, inputs: Iterable[Path], opened: Mapping[Path, str]) -> None:
        """Record a job that has just made its outputs."""
        self._forget(job.outputs)
        read = {path: self._digest(path) or "" for path in inputs}
        made = {path: self._digest(path) or "" for path in job.outputs}
        self._records[job] = Record(job.digest, read, made, dict(opened))
        stored = {
            "digest": job.digest,
            "inputs": _by_name(read, job.folder),
            "outputs": _by_name(made, job.folder),
            "opened": _by_name(opened, job.folder.resolve()),
        }
        write_text(json.dumps(stored), record_file(job.folder, job.name))

    def refresh(self) -> None:
        """Take in what other processes have recorded, as the jobs on a cluster do."""
        for job, known in self._records.items():
            record = self._records[job] = read_record(job.folder, job.name)
            if record != known or not self._are_unchanged(record.outputs):
                self._forget(job.outputs)

    def align_dates(self, now: int) -> None:
        """Make the files' dates agree with the records, as after a copy or a clock's slip.

        Then no result is dated `now` (in ns) or later, and no current one is older than its inputs.
        """
        latest = min(now, time.time_ns()) - 1
        for job, record in self._records.items():
            inputs = record.inputs if self.is_current(job) else ()
            earliest = max((path.stat().st_mtime_ns for path in inputs), default=0)
            for path in job.outputs:
                with suppress(OSError):
                    date = path.stat().st_mtime_ns
                    if not earliest <= date <= latest:
                        os.utime(path, ns=(min(max(date, earliest), latest),) * 2)

    def _forget(self, paths: Iterable[Path]) -> None:
        """Drop the cached checksums of files that may have changed."""
        for path in paths:
            self._digests.pop(path, None)

    def _digest(self, path: Path) -> str | None:
        """Return the file's SHA-256, or None if it does not exist."""
        if path not in self._digests:
            self._digests[path] = file_digest(path) if path.is_file() else None
        return self._digests[path]


def read_record(folder: Path, job: str) -> Record:
    """Read a job's record, which is empty if the job was never done."""
    stored = read_json(record_file(folder, job), dict)

    def files(key: str, start: Path) -> dict[Path, str]:
        named = stored.get(key, {}).items()
        return {Path(os.path.normpath(start / name)): digest for name, digest in named}

    results = files("inputs", folder), files("outputs", folder)
    return Record(stored.get("digest", ""), *results, files("opened", folder.resolve()))


def _by_name(digests: Mapping[Path, str], start: Path) -> dict[str, str]:
    """Return the checksums by relative path, so that the folder can be moved."""
    return {os.path.relpath(path, start): digest for path, digest in digests.items()}
