"""Running the workflow through Snakemake, in this process, for the `occamflow` command."""

import io
import json
import os
import shutil
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import chdir, contextmanager, redirect_stderr
from pathlib import Path
from typing import Any

from occamflow import progress, snakefile
from occamflow.errors import StudyError
from occamflow.pipeline import plan, session
from occamflow.pipeline.folders import ResultFolders
from occamflow.pipeline.records import digest_of
from occamflow.report.terminal import for_terminal
from occamflow.store.files import NO_ROOM, cannot_write, write_text
from occamflow.store.layout import Results
from occamflow.store.ownership import OWN_FOLDER

_PROFILE = "--workflow-profile"


def run_study(
    study: Path, out: Path, cores: str, snakemake_arguments: Sequence[str], replace: bool = False
) -> int:
    """Run one study into `out`, print its ranking, and return the exit status.

    A fault in the input raises StudyError before anything is written. Snakemake's own output is
    shown only if it fails or is given arguments.
    """
    here = os.path.relpath(Path.cwd(), out.resolve())
    config = {
        "occamflow_study": str(study),
        "occamflow_directory": here,
        "replace_results": replace,
    }
    checked = plan.plan_workflow(config, out)
    folders = ResultFolders(checked)
    folders.check()
    if folders.has_moved(checked.runs[""]):  # Snakemake would take the new path for a new input
        shutil.rmtree(out / ".snakemake", ignore_errors=True)

    arguments = ["--cores", cores, *snakemake_arguments]
    held = None if snakemake_arguments else io.StringIO()
    with _running(checked):
        status = _snakemake(out, config, arguments, held)
        is_finished = [opened.is_finished for opened in session.sessions.values()] == [True]
        if status and held:
            sys.stderr.write(held.getvalue())
        if status == 0 and is_finished:
            ranking = for_terminal(Results(out))
            sys.stdout.write(f"{ranking}\n\nResults are in {out}; start with summary.html.\n")
    return status


def run_quietly(checked: plan.Plan, workdir: Path, arguments: Sequence[str]) -> plan.Plan:
    """Run a plan that was made for this working folder, and return it with all its jobs."""
    config, held = checked.settings.model_dump(mode="json", exclude_defaults=True), io.StringIO()
    with _running(checked):
        if _snakemake(workdir, config, arguments, held):
            raise StudyError(f"the workflow failed.\n{held.getvalue()}")
        (opened,) = session.sessions.values()
        return opened.plan


@contextmanager
def _running(checked: plan.Plan) -> Iterator[None]:
    """Hand a checked plan to the Snakefile, and close its session afterwards."""
    # The user's general profile could send the jobs to a cluster unasked.
    profile = os.environ.pop("SNAKEMAKE_PROFILE", None)
    plan.checked, progress.stream = checked, sys.stderr
    session.faults.clear()
    try:
        yield
    finally:
        session.close_sessions()
        plan.checked, progress.stream = None, None
        if profile is not None:
            os.environ["SNAKEMAKE_PROFILE"] = profile


def _snakemake(
    directory: Path, config: Mapping[str, Any], arguments: Sequence[str], held: io.StringIO | None
) -> int:
    """Call Snakemake, and return its exit status or raise the first fault of a job.

    What Snakemake prints goes to `held`, if that is given.
    """
    from snakemake.cli import main

    # Named after its contents, so that runs of two studies on one folder cannot mix them up.
    config_file = directory.resolve() / OWN_FOLDER / f"config.{digest_of(config)[:8]}.json"
    write_text(json.dumps(config), config_file)
    ours = ["--snakefile", str(snakefile().parent / "workflow" / "command.smk")]
    ours += ["--configfile", str(config_file), "--directory", str(directory.resolve())]
    status = 0
    with chdir("."), redirect_stderr(held or sys.stderr):
        try:
            main([*ours, *_with_our_profiles([_PROFILE, "default", *arguments])])
        except SystemExit as stop:
            status = int(stop.code or 0)
        except KeyboardInterrupt as stop:  # before any job had started
            raise next(iter(session.faults), stop) from None
    if status and session.faults:
        raise session.faults[0]
    if status and held:
        # The disk may fill under one of Snakemake's own files rather than ours.
        for reason in filter(held.getvalue().__contains__, NO_ROOM):
            raise cannot_write(directory, reason)
    return status


def _with_our_profiles(arguments: Sequence[str]) -> Iterator[str]:
    """Yield the arguments with the names of our profiles replaced by their paths.

    Snakemake would look for a bare name in the working folder first.
    """
    ours = {path.name: str(path) for path in (snakefile().parent / "profiles").iterdir()}
    previous = ""
    for word in arguments:
        option, _, name = word.rpartition("=")
        if (option or previous) == _PROFILE and name in ours:
            yield word.removesuffix(name) + ours[name]
        else:
            yield word
        previous = word
