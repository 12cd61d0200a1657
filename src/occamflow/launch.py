"""Running the workflow on one study, through Snakemake."""

import io
import json
import os
import sys
from collections.abc import Sequence
from contextlib import chdir, redirect_stderr
from pathlib import Path

from occamflow import progress, steps
from occamflow.errors import StudyError
from occamflow.evidence.engine import numerics
from occamflow.plan import plan_run
from occamflow.report.wording import for_terminal
from occamflow.store.files import write_text
from occamflow.store.layout import Results


def run_study(study: Path, out: Path, cores: str, snakemake_arguments: Sequence[str]) -> int:
    """The exit status. A fault in the input raises StudyError before anything is written."""
    run = plan_run(study, out, base_seed=0)
    config = run.stamp.parent / "config.json"
    try:
        write_text(json.dumps({"study": os.path.relpath(study.absolute(), out.resolve())}), config)
    except OSError as error:
        raise StudyError(
            f"cannot write in {out}: {error.strerror}. Choose another --out."
        ) from None

    arguments = ["--snakefile", str(_snakefile()), "--directory", str(out.resolve())]
    arguments += ["--configfile", str(config.resolve()), "--cores", cores, *snakemake_arguments]
    status = _snakemake(arguments, is_quiet=not snakemake_arguments)
    if status == 0 and run.stamp.exists() and run.layout.evidence.exists():
        ranking = for_terminal(Results(out))
        sys.stdout.write(f"{ranking}\n\nResults are in {out}; start with summary.html.\n")
    return status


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
    steps.faults.clear()
    progress.stream = sys.stderr
    with chdir("."), numerics(), redirect_stderr(held if is_quiet else sys.stderr):
        try:
            main(arguments)
        except SystemExit as stop:
            status = int(stop.code or 0)
    if steps.faults:
        raise steps.faults[0]
    if status:
        sys.stderr.write(held.getvalue())
    return status
