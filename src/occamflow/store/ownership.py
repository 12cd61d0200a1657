"""The record of which files in a folder are ours, so that no others are overwritten or removed."""

import json
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from occamflow.errors import StudyError, listing
from occamflow.store.files import write_text

OWN_FOLDER = ".occamflow"
# The study's path from its results, with any seed and reference that the config supplied.
SOURCE_RECORD = f"{OWN_FOLDER}/source.json"


def read_json(path: Path, kind: type) -> Any:
    """One of our own records. A missing or damaged one counts as empty."""
    try:
        record = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return kind()
    return record if isinstance(record, kind) else kind()


@dataclass(frozen=True)
class Ownership:
    folder: Path
    record: str = "files.json"

    @property
    def claimed(self) -> set[Path]:
        names = read_json(self.folder / OWN_FOLDER / self.record, list)
        paths, inside = (self.folder / name for name in names), self.folder.resolve()
        # A folder may come from someone else, so its record must not reach outside it.
        return {path for path in paths if path.resolve().is_relative_to(inside)}

    def check(self, wanted: Collection[Path]) -> None:
        """Empty files pass, as Snakemake leaves an empty log for a job that never started."""
        unclaimed = set(wanted) - self.claimed
        if foreign := sorted(path for path in unclaimed if path.exists() and path.stat().st_size):
            raise StudyError(
                f"{listing(foreign, most=3)} would be overwritten, but occamflow has no record of "
                "writing it. Move it, or choose another folder."
            )

    def claim(self, wanted: Collection[Path]) -> None:
        """Record these as ours too."""
        self._write(self.claimed | set(wanted))

    def keep_only(self, wanted: Collection[Path]) -> None:
        """Remove the other files of ours. Those under OWN_FOLDER are looked after elsewhere."""
        for path in self.claimed - set(wanted):
            if not path.is_relative_to(self.folder / OWN_FOLDER):
                path.unlink(missing_ok=True)
        self._write(wanted)

    def _write(self, paths: Collection[Path]) -> None:
        names = sorted(path.relative_to(self.folder).as_posix() for path in paths)
        write_text(json.dumps(names), self.folder / OWN_FOLDER / self.record)
