"""`occamflow archive`."""

import json
import os
import shlex
from collections.abc import Iterable
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path

import yaml

from occamflow import __version__
from occamflow.archive import contents, software
from occamflow.archive.contents import Manifest, Members
from occamflow.archive.crate import About, crate_json
from occamflow.archive.finished import finished_plan, results_of
from occamflow.archive.packing import entry_of, refuse_to_overwrite, write_zip
from occamflow.archive.studies import study_members
from occamflow.errors import listing
from occamflow.pipeline.plan import Plan
from occamflow.store.files import replacing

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
    """How many results it holds."""
    refuse_to_overwrite(out)
    out = out.absolute()
    # The zip takes its place only after the plan has been found current for a second time.
    with ExitStack() as lastly, finished_plan(folder) as plan:
        inputs = _one_study(plan) if plan.settings.study else _workflow(plan)
        results = {f"{contents.RESULTS}/{name}": path for name, path in results_of(plan).items()}
        members = inputs | results | software.own_source() | _front_matter(plan, next(iter(inputs)))
        entries = {name: entry_of(source) for name, source in sorted(members.items())}
        about = About(_title(plan), _date(results.values()), licence, list(inputs))
        members[contents.CRATE] = crate = crate_json(entries, about)
        entries[contents.CRATE] = entry_of(crate)
        write_zip(members, entries, lastly.enter_context(replacing(out)))
    return len(results)


def _one_study(plan: Plan) -> Members:
    return study_members(plan.runs["study"].study.question, "study")


def _workflow(plan: Plan) -> Members:
    members: Members = {}
    paths = []
    for name, run in plan.runs.items():
        question = run.study.question
        # The papers' figures are drawn only from studies in a folder of this name.
        folders = [_SHIPPED, f"studies/{name}/{_SHIPPED}"]
        for folder in folders if question.folder.match(_SHIPPED) else [f"studies/{name}"]:
            own = study_members(question, folder)
            if all(members.get(key, source) == source for key, source in own.items()):
                break
        members |= own
        paths.append(next(iter(own)))
    config = plan.settings.model_dump(mode="json", exclude={"results"}, exclude_defaults=True)
    text = yaml.safe_dump(config | {"studies": paths}, sort_keys=False, allow_unicode=True)
    return {contents.CONFIG: text.encode(), **members}


def _front_matter(plan: Plan, start: str) -> Members:
    """`start` is the study or the config."""
    if plan.settings.study:
        manifest = Manifest(
            format_version=contents.FORMAT_VERSION,
            study=start,
            seed=plan.settings.seed,
            reference=plan.settings.reference,
        )
        page, what = "summary.html", "the study, with its files beside it"
        given = [f"{key}={json.dumps(value)}" for key, value in manifest.defaults.items()]
        words = ["run", start, "--out", "again", *(["--", "--config", *given] if given else [])]
        command = f"python -m occamflow.cli {shlex.join(words)}"
    else:
        manifest = Manifest(format_version=contents.FORMAT_VERSION)
        page, what = "index.html", "the list of studies, each with its files beside it"
        command = "snakemake --cores all --config results=again"
    readme = _README.format(version=__version__, page=page, start=start, what=what, command=command)
    pins = software.pins(run.study.question for run in plan.runs.values())
    return {
        contents.MANIFEST: manifest.model_dump_json(exclude_defaults=True).encode(),
        contents.README: readme.encode(),
        contents.REQUIREMENTS: pins.encode(),
    }


def _title(plan: Plan) -> str:
    return listing(run.study.title for run in plan.runs.values())


def _date(results: Iterable[Path]) -> str:
    """A crate must have one. That of the run keeps later archives of it the same."""
    given = os.environ.get("SOURCE_DATE_EPOCH", "")
    moment = int(given) if given.isdecimal() else max(path.stat().st_mtime for path in results)
    return datetime.fromtimestamp(moment, UTC).date().isoformat()
