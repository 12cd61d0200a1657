"""Running the workflow on one study, through Snakemake."""

import hashlib
import io
import json
import os
import sys
from collections.abc import Sequence
from contextlib import chdir, redirect_stderr
from pathlib import Path

from occamflow import progress
from occamflow.evidence.engine import numerics
from occamflow.pipeline import session
from occamflow.pipeline.plan import plan_workflow
from occamflow.report.wording import for_terminal
from occamflow.store.files import write_text
from occamflow.store.layout import Results
from occamflow.store.ownership import OWN_FOLDER


def run_study(study: Path, out: Path, cores: str, snakemake_arguments: Sequence[str]) -> int:
    """The exit status. A fault in the input raises StudyError before anything is written."""
    plan_workflow({"study": str(study)}, out)
    # Named after its contents, so that runs of two studies on one folder cannot mix them up.
    settings = json.dumps({"study": os.path.relpath(study.absolute(), out.resolve())})
    config = out / OWN_FOLDER / f"config.{hashlib.sha256(settings.encode()).hexdigest()[:8]}.json"
    write_text(settings, config)

    arguments = ["--snakefile", str(_snakefile()), "--directory", str(out.resolve())]
    arguments += ["--configfile", str(config.resolve()), "--cores", cores, *snakemake_arguments]
    session.current = None
    try:
        status = _snakemake(arguments, is_quiet=not snakemake_arguments)
        if status == 0 and _is_finished(out):
            ranking = for_terminal(Results(out))
            sys.stdout.write(f"{ranking}\n\nResults are in {out}; start with summary.html.\n")
    finally:
        if session.current:
            session.current.close()
    return status


def _is_finished(out: Path) -> bool:
    with chdir(out):
        jobs = session.current.plan.jobs.values() if session.current else ()
        return bool(jobs) and all(job.is_done for job in jobs)


def _snakefile() -> Path:
    """The one shipped in the wheel, or else that of the checkout."""
    package = Path(__file__).resolve().parent
    shipped = package / "shipped" / "Snakefile"
    return shipped if shipped.exists() else package.parents[1] / "Snakefile"


def _snakemake(arguments: list[str], is_quiet: bool) -> int:
    """In this process, which spares a second start-up. If quiet, it speaks only on failure."""
    from snakemake.cli import main

    held = io.StringIO()
    status = 0
    progress.stream = sys.stderr
    with chdir("."), numerics(), redirect_stderr(held if is_quiet else sys.stderr):
        try:
            main(arguments)
        except SystemExit as stop:
            status = int(stop.code or 0)
    if session.current and session.current.faults:
        raise session.current.faults[0]
    if status:
        sys.stderr.write(held.getvalue())
    return status
