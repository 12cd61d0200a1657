"""Running the workflow on one study, through Snakemake."""

import errno
import hashlib
import io
import json
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import chdir, contextmanager, redirect_stderr
from pathlib import Path

from occamflow import progress
from occamflow.evidence.engine import numerics
from occamflow.pipeline import session
from occamflow.pipeline.plan import plan_workflow
from occamflow.report.terminal import for_terminal
from occamflow.store.files import cannot_write, write_text
from occamflow.store.layout import Results
from occamflow.store.ownership import OWN_FOLDER

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def run_study(study: Path, out: Path, cores: str, snakemake_arguments: Sequence[str]) -> int:
    """The exit status. A fault in the input raises StudyError before anything is written."""
    plan_workflow({"study": str(study)}, out)
    # Named after its contents, so that runs of two studies on one folder cannot mix them up.
    settings = json.dumps({"study": os.path.relpath(study.absolute(), out.resolve())})
    config = out / OWN_FOLDER / f"config.{hashlib.sha256(settings.encode()).hexdigest()[:8]}.json"
    write_text(settings, config)

    arguments = ["--configfile", str(config.resolve()), "--cores", cores, *snakemake_arguments]
    with _session_closed():
        status = _snakemake(out, arguments, is_quiet=not snakemake_arguments)
        if status == 0 and _is_finished(out):
            ranking = for_terminal(Results(out))
            sys.stdout.write(f"{ranking}\n\nResults are in {out}; start with summary.html.\n")
    return status


def run_workflow(directory: Path, cores: str) -> int:
    """The exit status of the whole workflow on `directory`/config/config.yaml."""
    with _session_closed():
        return _snakemake(directory, ["--cores", cores], is_quiet=True)


@contextmanager
def _session_closed() -> Iterator[None]:
    session.current = None
    try:
        yield
    finally:
        progress.stream = None
        if session.current:
            session.current.close()


def _is_finished(out: Path) -> bool:
    with chdir(out):
        jobs = session.current.plan.jobs.values() if session.current else ()
        return bool(jobs) and all(job.is_done for job in jobs)


def snakefile() -> Path:
    """The one shipped in the wheel, or else that of the checkout."""
    package = Path(__file__).resolve().parent
    shipped = package / "shipped" / "Snakefile"
    return shipped if shipped.exists() else package.parents[1] / "Snakefile"


def _snakemake(directory: Path, arguments: list[str], is_quiet: bool) -> int:
    """In this process, which spares a second start-up. If quiet, it speaks only on failure."""
    from snakemake.cli import main

    held = io.StringIO()
    status = 0
    progress.stream = sys.stderr
    with chdir("."), numerics(), redirect_stderr(held if is_quiet else sys.stderr):
        try:
            main(
                [
                    "--snakefile",
                    str(snakefile()),
                    "--directory",
                    str(directory.resolve()),
                    *arguments,
                ]
            )
        except SystemExit as stop:
            status = int(stop.code or 0)
    if session.current and session.current.faults:
        raise session.current.faults[0]
    if status:
        # The disk may fill under one of Snakemake's own files rather than ours.
        for reason in filter(held.getvalue().__contains__, map(os.strerror, _NO_ROOM)):
            raise cannot_write(directory, reason)
        sys.stderr.write(held.getvalue())
    return status
