"""What each result says of its own making: the study, the data, the code and the libraries."""

import hashlib
import json
import platform
import re
from collections.abc import Mapping
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

from occamflow import __version__
from occamflow.store.variables import FORMAT_VERSION

_PACKAGE = Path(__file__).parents[1]
_LIBRARIES = ("numpy", "scipy", "pandas", "xarray", "netCDF4")
# The order of imports keeps these from changing any stored number.
_PRESENTATION = ("archive", "cli.py", "launch.py", "papers", "report")
_TEMPLATES = (".html", ".md", ".tex", ".css", ".rst")
_IDLE_LINE = re.compile(rb"^[ \t]*(#.*)?\r?\n", re.MULTILINE)


def provenance(
    resolved: Mapping[str, Any], data_sha256: str, files: Mapping[str, str]
) -> dict[str, Any]:
    """NetCDF attributes. `files` holds the SHA-256 of each input by its name in the study."""
    return {
        "format_version": FORMAT_VERSION,
        **{key: resolved[key] for key in ("title", "seed") if key in resolved},
        "study": json.dumps(resolved),
        "data_sha256": data_sha256,
        "files_sha256": json.dumps(files),
        "code_sha256": code_digest(with_presentation=False),
        "versions": versions(),
    }


@cache
def versions() -> str:
    own = {"occamflow": __version__, "python": platform.python_version()}
    return json.dumps(own | {name: metadata.version(name) for name in _LIBRARIES})


@cache
def code_digest(with_presentation: bool) -> str:
    digest = hashlib.sha256(metadata.version("matplotlib").encode() if with_presentation else b"")
    for path in sorted(_PACKAGE.rglob("*.*")):
        parts = path.relative_to(_PACKAGE).parts
        if path.suffix == ".py" and (with_presentation or parts[0] not in _PRESENTATION):
            digest.update(_IDLE_LINE.sub(b"", path.read_bytes()))
        elif path.suffix in _TEMPLATES and with_presentation:
            digest.update(path.read_bytes())
    return digest.hexdigest()
