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
    sha256: str
    size: int


class CrateMetadata(NamedTuple):
    title: str
    date: str
    licence: str
    inputs: Collection[str]


def crate_json(fingerprints: Mapping[str, Fingerprint], about: CrateMetadata) -> bytes:
    crate = ROCrate(version="1.1")
    crate.metadata.extra_contexts.append(_TERMS)
    crate.name, crate.license = about.title, about.licence
    crate.description = (
        "Bayesian model comparison by occamflow: studies, data, results and software."
    )
    crate.root_dataset["datePublished"] = about.date

    def described(name: str) -> dict[str, Any]:
        form = _FORMATS.get(PurePosixPath(name).suffix.lower(), "text/plain")
        own = {"sha256": fingerprints[name].sha256, "contentSize": str(fingerprints[name].size)}
        return {"name": name, "encodingFormat": form, **own}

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
        object=[files[name] for name in about.inputs],
        result=[file for name, file in files.items() if name.startswith(f"{RESULTS}/")],
        properties={"name": f"Run of {about.title}", "endTime": about.date},
    )
    crate.root_dataset["mentions"] = [run]
    return json.dumps(crate.metadata.generate(), indent=1, sort_keys=True).encode()
