"""The provenance that each result records: the study, the data, the code and the libraries."""

import hashlib
import json
import platform
import re
import sys
from collections.abc import Iterable, Mapping
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

from occamflow import __version__
from occamflow.store.variables import FORMAT_VERSION

_PACKAGE = Path(__file__).parents[1]
_LIBRARIES = ("numpy", "scipy", "pandas", "xarray", "netCDF4")
# The order of imports keeps these from changing any stored number. All else counts as numerics.
_PRESENTATION = ("archive", "cli.py", "launch.py", "report")
_TEMPLATES = (".html", ".md", ".tex", ".css", ".rst")
# A blank line or a comment, with the break before it. A fixed first byte makes the search quick.
_IDLE_LINE = re.compile(rb"\n[ \t]*+(?:#.*|\r)?(?=\n)")


def provenance(
    resolved: Mapping[str, Any],
    data_sha256: str,
    files: Mapping[str, str],
    packages: Iterable[str] = (),
) -> dict[str, Any]:
    """Return a result's NetCDF attributes. `files` holds the SHA-256 of each input, by its name."""
    return {
        "format_version": FORMAT_VERSION,
        **{key: resolved[key] for key in ("title", "seed") if key in resolved},
        "study": json.dumps(resolved),
        "data_sha256": data_sha256,
        "files_sha256": json.dumps(files),
        "code_sha256": code_digest(with_presentation=False),
        "versions": versions(*packages),
    }


@cache
def versions(*packages: str) -> str:
    """Return, as JSON, the versions of these packages and of those that every result needs."""
    running = {"occamflow": __version__, "python": platform.python_version()}
    names = [*_LIBRARIES, *distributions(packages)]
    return json.dumps(running | {name: metadata.version(name) for name in names})


def distributions(packages: Iterable[str]) -> list[str]:
    """Return what pip calls the packages that are imported under these names."""
    others = set(packages) - {"occamflow", *_LIBRARIES, *sys.stdlib_module_names}
    return sorted({name for package in others for name in _owners_of(package)})


def _owners_of(package: str) -> list[str]:
    try:
        return [metadata.distribution(package).name]
    except (metadata.PackageNotFoundError, ValueError):
        return _owners().get(package, [])


@cache
def _owners() -> Mapping[str, list[str]]:
    return metadata.packages_distributions()  # it reads every installed package's list of files


@cache
def code_digest(with_presentation: bool) -> str:
    """Return a digest of occamflow's code: only what can change a number, or the reports' too."""
    if with_presentation:
        return f"{source_digest(_PACKAGE)} {metadata.version('matplotlib')}"
    numerics = (
        path
        for path in sorted(_PACKAGE.rglob("*.py"))
        if path.relative_to(_PACKAGE).parts[0] not in (*_PRESENTATION, "shipped")
    )
    return _digest(numerics)


def source_digest(folder: Path) -> str:
    """Return the SHA-256 of a folder's code and templates, without comments and blank lines."""
    return _digest(
        path
        for path in sorted(folder.rglob("*.*"))
        if path.suffix in (".py", *_TEMPLATES) and path.is_file()
        if not any(part == "shipped" or part[0] == "." for part in path.relative_to(folder).parts)
    )


def _digest(paths: Iterable[Path]) -> str:
    digest = hashlib.sha256()
    for path in paths:
        source = path.read_bytes()
        digest.update(_IDLE_LINE.sub(b"", b"\n%b\n" % source) if path.suffix == ".py" else source)
    return digest.hexdigest()
