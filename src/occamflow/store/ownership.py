"""Records which files in a folder occamflow wrote, so that it overwrites or removes no others."""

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
    """Read one of occamflow's records, a list or a dict.

    A missing or damaged one reads as empty.
    """
    try:
        record = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return kind()
    return record if isinstance(record, kind) else kind()


@dataclass(frozen=True)
class Ownership:
    """The list of files in `folder` that occamflow wrote, which is kept in the file `record`."""

    folder: Path
    record: str = "files.json"

    @property
    def claimed(self) -> set[Path]:
        names = read_json(self.folder / OWN_FOLDER / self.record, list)
        paths, inside = (self.folder / name for name in names), self.folder.resolve()
        # A folder may come from someone else, so its record must not reach outside it.
        return {path for path in paths if path.resolve().is_relative_to(inside)}

    def check(self, wanted: Collection[Path]) -> None:
        """Raise StudyError if writing these files would overwrite one that occamflow did not write.

        Empty files pass, since Snakemake leaves an empty log for a job that never started.
        """
        unclaimed = set(wanted) - self.claimed
        if foreign := sorted(path for path in unclaimed if path.exists() and path.stat().st_size):
            raise StudyError(
                f"{listing(foreign, most=3)} would be overwritten, but occamflow has no record of "
                "writing it. Move it, or choose another folder."
            )

    def claim(self, wanted: Collection[Path]) -> None:
        """Add these files to the record."""
        self._write(self.claimed | set(wanted))

    def keep_only(self, wanted: Collection[Path]) -> None:
        """Delete the recorded files that are not wanted, and record just the wanted ones.

        Files under OWN_FOLDER are not deleted here, since the pipeline looks after them.
        """
        for path in self.claimed - set(wanted):
            if not path.is_relative_to(self.folder / OWN_FOLDER):
                path.unlink(missing_ok=True)
        self._write(wanted)

    def _write(self, paths: Collection[Path]) -> None:
        names = sorted(path.relative_to(self.folder).as_posix() for path in paths)
        write_text(json.dumps(names), self.folder / OWN_FOLDER / self.record)
