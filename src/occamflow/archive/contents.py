"""The names of the files in an archive, and its manifest."""

import re
from pathlib import Path, PurePath
from typing import Any

from occamflow.errors import StudyError
from occamflow.study.schema import ReferenceSettings, Seed, SettingsSection

FORMAT_VERSION = 1
MANIFEST = "archive.json"
CHECKSUMS = "SHA256SUMS"
CRATE = "ro-crate-metadata.json"
README = "README.md"
REQUIREMENTS = "requirements.txt"
CONFIG = "config/config.yaml"
SNAKEFILE = "Snakefile"
PACKAGE = "src/occamflow"
RESULTS = "results"

# Each name in the archive, with its bytes or the file that has them.
Members = dict[str, bytes | Path]


class Manifest(SettingsSection):
    """The contents of archive.json, which says how to run the archive again."""

    format_version: int
    study: str | None = None  # else the archive holds a whole workflow, with its config
    directory: str | None = None  # where its functions work, if not in the study's folder
    # What a config gave that study.
    seed: Seed = 0
    reference: ReferenceSettings | None = None

    @property
    def defaults(self) -> dict[str, Any]:
        """The config that the archived study needs."""
        return self.model_dump(include={"seed", "reference"}, exclude_defaults=True)


def check_name(name: str) -> None:
    """Refuse a name that could leave the unpacked folder, or break a line of SHA256SUMS."""
    is_odd = re.search("[\\\\\0-\x1f\ud800-\udfff]", name) or PurePath(name).anchor
    if is_odd or {"", ".", ".."} & set(name.split("/")):
        raise StudyError(f"{name!r} is not a plain path inside the archive.")
