"""The record of which files in a folder are ours, so that no others are overwritten or removed."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from occamflow.errors import StudyError, listing
from occamflow.store.files import write_text

OWN_FOLDER = ".occamflow"
# The study's path from its results, with any seed and reference that the config supplied.
SOURCE_RECORD = f"{OWN_FOLDER}/source.json"


@dataclass(frozen=True)
class Ownership:
    folder: Path

    def check(self, wanted: Sequence[Path]) -> None:
        claimed = self._claimed()
        if foreign := [path for path in wanted if path.exists() and path not in claimed]:
            raise StudyError(
                f"{listing(foreign, most=3)} would be overwritten, but occamflow has no record of "
                "writing it. Move it, or choose another folder."
            )

    def claim(self, wanted: Sequence[Path]) -> None:
        """Record these as ours, and remove those of ours that are no longer wanted."""
        for path in self._claimed() - set(wanted):
            path.unlink(missing_ok=True)
        names = [path.relative_to(self.folder).as_posix() for path in wanted]
        write_text(json.dumps(names), self._record)

    @property
    def _record(self) -> Path:
        return self.folder / OWN_FOLDER / "files.json"

    def _claimed(self) -> set[Path]:
        names = json.loads(self._record.read_text()) if self._record.exists() else []
        paths = (self.folder / name for name in names)
        # A folder may come from someone else, so its record must not reach outside it.
        return {path for path in paths if path.resolve().is_relative_to(self.folder.resolve())}
