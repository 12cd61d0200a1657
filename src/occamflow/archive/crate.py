"""The archive's description, as a Workflow Run RO-Crate."""

import json
import mimetypes
from collections.abc import Collection, Mapping
from importlib import metadata
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from rocrate.model import ContextEntity
from rocrate.rocrate import ROCrate

from occamflow import __version__
from occamflow.archive.contents import CHECKSUMS, RESULTS, SNAKEFILE

_PROFILES = {
    "https://w3id.org/ro/wfrun/process/0.5": "Process Run Crate",
    "https://w3id.org/ro/wfrun/workflow/0.5": "Workflow Run Crate",
    "https://w3id.org/workflowhub/workflow-ro-crate/1.0": "Workflow RO-Crate",
}
_TERMS = "https://w3id.org/ro/terms/workflow-run/context"
# Python's own table alone, since the system's would make the archive depend on the machine.
_FORMATS = mimetypes.MimeTypes().types_map[True] | {
    ".md": "text/markdown",
    ".yaml": "application/yaml",
    ".yml": "application/yaml",
    ".xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}


class Fingerprint(NamedTuple):
    """A file's checksum, and its size in bytes."""

    sha256: str
    size: int


class CrateMetadata(NamedTuple):
    """What the crate says of the archive as a whole. `inputs` names the studies' files."""

    title: str
    date: str
    licence: str
    inputs: Collection[str]


def crate_json(fingerprints: Mapping[str, Fingerprint], summary: CrateMetadata) -> bytes:
    """Return ro-crate-metadata.json for an archive of these files."""
    crate = ROCrate(version="1.1")
    crate.metadata.extra_contexts.append(_TERMS)
    crate.name, crate.license = summary.title, summary.licence
    crate.description = (
        "Bayesian model comparison by occamflow: studies, data, results and software."
    )
    crate.root_dataset["datePublished"] = summary.date

    def described(name: str) -> dict[str, Any]:
        form = _FORMATS.get(PurePosixPath(name).suffix.lower(), "text/plain")
        checks = {"sha256": fingerprints[name].sha256, "contentSize": str(fingerprints[name].size)}
        return {"name": name, "encodingFormat": form, **checks}

    workflow = crate.add_workflow(
        dest_path=SNAKEFILE,
        main=True,
        lang="snakemake",
        lang_version=metadata.version("snakemake"),
        properties=described(SNAKEFILE) | {"name": "occamflow", "version": __version__},
    )
    files = {
        name: crate.add_file(dest_path=name, properties=described(name))
        for name in fingerprints
        if name != SNAKEFILE
    }
    crate.add_file(
        dest_path=CHECKSUMS, properties={"name": CHECKSUMS, "encodingFormat": "text/plain"}
    )
    crate.root_dataset["conformsTo"] = [
        crate.add(
            ContextEntity(
                crate, address, {"@type": "CreativeWork", "name": name, "version": address[-3:]}
            )
        )
        for address, name in _PROFILES.items()
    ]
    run = crate.add_action(
        workflow,
        "#run",
        object=[files[name] for name in summary.inputs],
        result=[file for name, file in files.items() if name.startswith(f"{RESULTS}/")],
        properties={"name": f"Run of {summary.title}", "endTime": summary.date},
    )
    crate.root_dataset["mentions"] = [run]
    return json.dumps(crate.metadata.generate(), indent=1, sort_keys=True).encode()
