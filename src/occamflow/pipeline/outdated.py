"""Keeping a folder's earlier results whole until new ones are complete.

Snakemake removes a job's outputs before it starts the job, so they are set aside while the
workflow is read. They are hard links, which take no room, and stay hidden unless a job starts.
"""

import filecmp
import os
import shutil
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from occamflow.store.files import write_text, writing
from occamflow.store.ownership import OWN_FOLDER, Ownership

OUTDATED = "outdated-results"
_NOTICE = "OUTDATED.md"
_TEXT = """\
These results are outdated. The study, its data or the software changed after they were made, and
the run that is to replace them has not finished. When it has, they are removed, as is this note.
"""


@dataclass(frozen=True)
class OutdatedResults:
    """The copy of a folder's last complete results, while a run replaces them.

    `set_aside` makes the copy, hidden, and `show` moves it into sight when a job starts. It ends
    with `discard` if the run finishes, or else with `put_back_if_whole`.
    """

    folder: Path

    @property
    def shown(self) -> Path:
        """The folder in which users see the outdated results."""
        return self.folder / OUTDATED

    @property
    def _hidden(self) -> Path:
        return self.folder / OWN_FOLDER / OUTDATED

    @property
    def _ownership(self) -> Ownership:
        return Ownership(self.folder, f"{OUTDATED}.json")

    def set_aside(self, results: Iterable[Path]) -> None:
        """Make hidden links to these results.

        Nothing is done if a run that did not finish has already set aside the last complete ones.
        """
        if (self.shown / _NOTICE).exists():
            return
        names = [path.relative_to(self.folder) for path in results if path.is_file()]
        copies = [self.shown / name for name in (*names, Path(_NOTICE))]
        self._ownership.check(copies)
        self._ownership.claim(copies)
        for name in names:
            _link(self.folder / name, self._hidden / name)
        write_text(_TEXT, self._hidden / _NOTICE)

    def show(self) -> None:
        """Move the hidden links into sight. On a cluster, several jobs may try this at once."""
        for path in sorted(self._hidden.rglob("*.*"), key=lambda path: path.name != _NOTICE):
            with suppress(FileNotFoundError):
                target = self.shown / path.relative_to(self._hidden)
                target.parent.mkdir(parents=True, exist_ok=True)
                path.replace(target)

    def put_back_if_whole(self) -> None:
        """Restore the results, with a notice, if an unfinished run replaced none of them."""
        if not (self.shown / _NOTICE).exists():
            return
        kept = (path for path in self._ownership.claimed if path.exists() and path.name != _NOTICE)
        places = {path: self.folder / path.relative_to(self.shown) for path in kept}
        missing = {path: place for path, place in places.items() if not place.exists()}
        if all(filecmp.cmp(path, places[path]) for path in places.keys() - missing.keys()):
            for path, place in missing.items():
                _link(path, place)
            self.discard()
            if not (notice := self.folder / _NOTICE).exists():
                self._ownership.claim([notice])
                write_text(_TEXT, notice)

    def tidy(self) -> None:
        """Drop the hidden links, after restoring the outputs of any job that never started."""
        kept = (path for path in self._hidden.rglob("*.*") if path.name != _NOTICE)
        places = {path: self.folder / path.relative_to(self._hidden) for path in kept}
        if any(map(Path.exists, places.values())):  # or else all were deleted on purpose
            for path in (path for path, place in places.items() if not place.exists()):
                _link(path, places[path])
        shutil.rmtree(self._hidden, ignore_errors=True)

    def discard(self) -> None:
        """Remove the outdated results and their notice, once the folder's results are current."""
        if self.shown.exists() or (self.folder / _NOTICE).exists():
            self._ownership.keep_only([])
            for folder in (*self.shown.glob("*/"), self.shown):
                with suppress(OSError):  # it holds a file of the user's
                    folder.rmdir()


def _link(source: Path, target: Path) -> None:
    """Make a hard link, or a copy where the file system has none."""
    with writing(target):
        try:
            os.link(source, target)
        except OSError:  # the file system has no hard links
            shutil.copy2(source, target)
