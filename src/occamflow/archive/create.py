"""Creating an archive, for `occamflow archive`."""

import json
import os
import posixpath
import shlex
from collections.abc import Iterable
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path

import yaml

from occamflow import __version__
from occamflow.archive import contents, software
from occamflow.archive.contents import Manifest, Members
from occamflow.archive.crate import CrateMetadata, crate_json
from occamflow.archive.finished import finished_plan, results_of, workflow_of
from occamflow.archive.packing import fingerprint_of, refuse_to_overwrite, write_zip
from occamflow.archive.studies import levels_above, place_of, study_members
from occamflow.errors import listing
from occamflow.pipeline.plan import Plan
from occamflow.pipeline.run import Run
from occamflow.store.files import replacing
from occamflow.study.resolved import user_code

_SHIPPED = "config/studies"
_README = """\
# An occamflow archive

Bayesian model comparison, made with occamflow {version}. Start with `results/{page}`.

| file | holds |
|---|---|
| `{start}` | {what} |
| `results/` | evidences, posteriors, figures and summaries |
| `requirements.txt` | the version of Python and of every library |
| `src/`, `Snakefile`, `workflow/`, `profiles/` | the software itself |
| `SHA256SUMS` | checksums, for `sha256sum --check` |
| `ro-crate-metadata.json` | a description, as a Workflow Run RO-Crate |

To recompute the results and compare them with these: `occamflow verify FILE.zip`.

If you trust the archive, this runs its own copy of the software, in its own environment:

```
pip install -r requirements.txt
PYTHONPATH=src {command}
```
"""


def create_archive(folder: Path, out: Path, licence: str) -> int:
    """Pack a folder of finished results into `out`, and return the number of results."""
    refuse_to_overwrite(out)
    out = out.absolute()
    # The zip takes its place only after the plan has been found current for a second time.
    with ExitStack() as lastly, finished_plan(folder) as plan:
        inputs, manifest = _one_study(plan) if plan.settings.occamflow_study else _workflow(plan)
        results = {f"{contents.RESULTS}/{name}": path for name, path in results_of(plan).items()}
        members = inputs | results | software.own_source(workflow_of(plan.folder))
        members |= _front_matter(plan, manifest)
        fingerprints = {name: fingerprint_of(source) for name, source in sorted(members.items())}
        metadata = CrateMetadata(_title(plan), _date(results.values()), licence, list(inputs))
        members[contents.CRATE] = crate = crate_json(fingerprints, metadata)
        fingerprints[contents.CRATE] = fingerprint_of(crate)
        write_zip(members, fingerprints, lastly.enter_context(replacing(out)))
    return len(results)


def _one_study(plan: Plan) -> tuple[Members, Manifest]:
    """Return the input files and the manifest of an archive of one study."""
    (run,) = plan.runs.values()
    question, used = run.study.question, plan.files_used_by(run)
    working = [plan.directory] if _needs_working_folder(run) else []
    folder = f"study{levels_above([*used, *working], question)}"
    members = study_members(question, folder, used)
    places = (posixpath.normpath(f"{folder}/{place_of(path, question)}") for path in working)
    return members, Manifest(
        format_version=contents.FORMAT_VERSION,
        study=next(iter(members)),
        directory=next(places, None),
        seed=plan.settings.seed,
        reference=plan.settings.reference,
    )


def _workflow(plan: Plan) -> tuple[Members, Manifest]:
    """Return the input files, with a config, and the manifest of a whole workflow."""
    members: Members = {}
    paths = []
    for run in plan.runs.values():
        for folder in _folders_for(run, plan):
            study_files = study_members(run.study.question, folder, plan.files_used_by(run))
            if all(members.get(key, source) == source for key, source in study_files.items()):
                break
        members |= study_files
        paths.append(next(iter(study_files)))
    config = plan.settings.model_dump(mode="json", exclude={"results"}, exclude_defaults=True)
    text = yaml.safe_dump(config | {"studies": paths}, sort_keys=False, allow_unicode=True)
    manifest = Manifest(format_version=contents.FORMAT_VERSION)
    return {contents.CONFIG: text.encode(), **members}, manifest


def _folders_for(run: Run, plan: Plan) -> list[str]:
    """Return the folders in which a workflow's study may be archived, the best first.

    The last belongs to that study alone, so it clashes with no other.
    """
    question, used = run.study.question, plan.files_used_by(run)
    levels = levels_above(used, question)
    is_inside = all(path.is_relative_to(plan.directory) for path in (run.path, *used))
    # The papers' figures are drawn only from studies in a folder of this name.
    is_shipped = question.folder.match(_SHIPPED)
    folders = [_SHIPPED] if is_shipped and not levels else []
    if is_inside and _needs_working_folder(run):
        folders = [question.folder.relative_to(plan.directory).as_posix()]
    return [*folders, f"studies/{run.name}{levels}" + f"/{_SHIPPED}" * is_shipped]


def _needs_working_folder(run: Run) -> bool:
    """Return whether the study's functions have read a file by a relative path."""
    code = user_code(run.study)
    return code is not None and code.needs_working_folder


def _front_matter(plan: Plan, manifest: Manifest) -> Members:
    """Return the archive's manifest, README and requirements."""
    start = manifest.study or contents.CONFIG
    if manifest.study:
        page, what = "summary.html", "the study, with its files beside it"
        given = [f"{key}={json.dumps(value)}" for key, value in manifest.defaults.items()]
        words = ["run", start, "--out", "again", *(["--", "--config", *given] if given else [])]
        command = f"python -m occamflow.cli {shlex.join(words)}"
    else:
        page, what = "index.html", "the list of studies, each with its files beside it"
        command = "snakemake --cores all --config results=again"
    readme = _README.format(version=__version__, page=page, start=start, what=what, command=command)
    pins = software.pins(plan.studies.values())
    return {
        contents.MANIFEST: manifest.model_dump_json(exclude_defaults=True).encode(),
        contents.README: readme.encode(),
        contents.REQUIREMENTS: pins.encode(),
    }


def _title(plan: Plan) -> str:
    return listing(run.study.title for run in plan.runs.values())


def _date(results: Iterable[Path]) -> str:
    """Return the date that a crate must have.

    It is that of the run, so that archiving the same results later gives the same bytes.
    """
    given = os.environ.get("SOURCE_DATE_EPOCH", "")
    moment = int(given) if given.isdecimal() else max(path.stat().st_mtime for path in results)
    return datetime.fromtimestamp(moment, UTC).date().isoformat()
