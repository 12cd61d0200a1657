"""The software that made the results: a copy of occamflow, and the versions of all else."""

import platform
import sys
from collections.abc import Iterable
from contextlib import suppress
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from occamflow import snakefile
from occamflow.archive.contents import PACKAGE, SNAKEFILE, Members
from occamflow.errors import StudyError
from occamflow.store.provenance import distributions, source_digest
from occamflow.study.resolved import resolved
from occamflow.study.study import Study

_PACKAGE = Path(__file__).parents[1]
_SCRIPTS = "workflow/scripts"
_SYSTEM = f"# Python {platform.python_version()} on {sys.platform} {platform.machine()}"


def own_source(root: Path) -> Members:
    """Return our own source, laid out as in the checkout so that it runs from the archive.

    `root` holds the Snakefile.
    """
    members: Members = {SNAKEFILE: root / SNAKEFILE}
    for name, folder in {
        PACKAGE: _PACKAGE,
        "workflow": root / "workflow",
        "profiles": root / "profiles",
    }.items():
        for path in filter(Path.is_file, folder.rglob("*")):
            inner = path.relative_to(folder)
            if not any(
                part in ("__pycache__", "shipped") or part[0] == "." for part in inner.parts
            ):
                members[f"{name}/{inner.as_posix()}"] = path
    return members


def has_our_source(unpacked: Path) -> bool:
    """Return whether the archive's code is that installed here, but for comments and spacing."""
    pairs = {PACKAGE: _PACKAGE, _SCRIPTS: snakefile().parent / _SCRIPTS}
    return all(
        source_digest(unpacked / name) == source_digest(installed)
        for name, installed in pairs.items()
    )


def pins(studies: Iterable[Study]) -> str:
    """Return requirements.txt, which pins what occamflow and these studies depend on.

    Dependencies are followed recursively. Other packages that happen to be installed are left out.
    """
    packages = (package for study in studies for package in resolved(study).packages)
    pending = [Requirement(name) for name in ("occamflow", *distributions(packages))]
    versions = {}
    seen: set[tuple[str, str]] = set()
    while pending:
        wanted = pending.pop()
        name = canonicalize_name(wanted.name)
        for extra in ("", *wanted.extras):
            if (name, extra) in seen:
                continue
            seen.add((name, extra))
            with suppress(metadata.PackageNotFoundError):  # conda names a few differently
                versions[name] = metadata.version(name)
                needs = map(Requirement, metadata.requires(name) or ())
                pending += [
                    need
                    for need in needs
                    if not need.marker or need.marker.evaluate({"extra": extra})
                ]
    if not versions.pop(canonicalize_name("occamflow"), None):  # the archive has its source
        raise StudyError("occamflow must be installed, as by pip, for its libraries to be listed.")
    lines = [f"{name}=={version}" for name, version in sorted(versions.items())]
    return "\n".join([_SYSTEM, *lines, ""])


def departures(pinned: str) -> list[str]:
    """List the ways in which this environment differs from the one that `pins` described."""
    system, *lines = pinned.splitlines() or [""]
    changes = [] if system == _SYSTEM else [f"{system.lstrip('# ')} (here {_SYSTEM.lstrip('# ')})"]
    installed = {
        canonicalize_name(library.name): library.version
        for library in reversed(list(metadata.distributions()))
    }
    lines.sort(key=lambda line: not line.startswith(("numpy=", "scipy=", "matplotlib=")))
    for name, _, version in (line.partition("==") for line in lines):
        if (here := installed.get(canonicalize_name(name), "absent")) != version:
            changes.append(f"{name} {version} (here {here})")
    return changes
