"""The software that made the results: a copy of occamflow, and the versions of all else."""

import ast
import platform
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from occamflow.archive.contents import PACKAGE, SNAKEFILE, Members
from occamflow.errors import StudyError
from occamflow.launch import snakefile
from occamflow.study.question import Question

_SYSTEM = f"# Python {platform.python_version()} on {sys.platform} {platform.machine()}"


def own_source() -> Members:
    """Laid out as in the checkout, so that it runs from there."""
    package, root = Path(__file__).parents[1], snakefile().parent
    members: Members = {SNAKEFILE: snakefile()}
    for name, folder in {
        PACKAGE: package,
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


def pins(questions: Iterable[Question]) -> str:
    """Of what occamflow and these studies use, and not of all that happens to be installed."""
    pending = [Requirement(name) for question in questions for name in _libraries(question)]
    pending.append(Requirement("occamflow"))
    versions = {}
    seen: set[tuple[str, str]] = set()
    while pending:
        wanted = pending.pop()
        name = canonicalize_name(wanted.name)
        for extra in {(name, extra) for extra in ("", *wanted.extras)} - seen:
            seen.add(extra)
            with suppress(metadata.PackageNotFoundError):  # conda names a few differently
                versions[name] = metadata.version(name)
                needs = map(Requirement, metadata.requires(name) or ())
                pending += [
                    n for n in needs if not n.marker or n.marker.evaluate({"extra": extra[1]})
                ]
    if not versions.pop(canonicalize_name("occamflow"), None):  # the archive has its source
        raise StudyError("occamflow must be installed, as by pip, for its libraries to be listed.")
    lines = [f"{name}=={version}" for name, version in sorted(versions.items())]
    return "\n".join([_SYSTEM, *lines, ""])


def departures(pinned: str) -> list[str]:
    """How this environment differs from the one that `pins` described."""
    system, *lines = pinned.splitlines() or [""]
    found = [] if system == _SYSTEM else [f"{system.lstrip('# ')} (here {_SYSTEM.lstrip('# ')})"]
    installed = {
        canonicalize_name(library.name): library.version
        for library in reversed(list(metadata.distributions()))
    }
    lines.sort(key=lambda line: not line.startswith(("numpy=", "scipy=", "matplotlib=")))
    for name, _, version in (line.partition("==") for line in lines):
        if (own := installed.get(canonicalize_name(name), "absent")) != version:
            found.append(f"{name} {version} (here {own})")
    return found


def _libraries(question: Question) -> Iterator[str]:
    """The distributions behind its samplers and the imports of its `functions`."""
    settings = question.settings
    modules: list[str] = [
        model.method for model in settings.models.values() if model.method != "auto"
    ]
    if settings.functions:
        for node in ast.walk(ast.parse((question.folder / settings.functions).read_bytes())):
            if isinstance(node, ast.Import):
                modules += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                modules.append(node.module or "")
    owners = metadata.packages_distributions() if modules else {}
    for module in modules:
        yield from owners.get(module.partition(".")[0], ())
