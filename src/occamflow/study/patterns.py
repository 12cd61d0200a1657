"""Names such as plate/*.csv, which stand for several files."""

import glob
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePath

from occamflow.errors import StudyError, with_numbers_in_order

# Line 7 of a study's third stacked file is the row 3 * FILE_STRIDE + 7. No single table has so
# many rows, so a row's number is enough to tell its file.
FILE_STRIDE = 10**8

_WILDCARD = re.compile(r"[*?]")
_ROWS = re.compile(r"\b(?:row|line)s? \d{9,}(?:(?:\.\.|, | and )\d{9,})*")


def split_pattern(name: str) -> tuple[PurePath, PurePath] | None:
    """The folder before the first wildcard, and the rest; or nothing for a plain name."""
    parts = PurePath(name).parts
    first = next((place for place, part in enumerate(parts) if _WILDCARD.search(part)), None)
    return None if first is None else (PurePath(*parts[:first]), PurePath(*parts[first:]))


def files_matching(name: str, folder: Path) -> dict[str, Path] | None:
    """By their paths from the pattern's fixed folder, in order; or nothing for a plain name."""
    if (halves := split_pattern(name)) is None or (folder / name).is_file():
        return None
    root, pattern = folder / halves[0], str(halves[1]).replace("[", "[[]")
    # Unlike Path.glob, this passes over hidden files, such as those that macOS leaves.
    found = [Path(own) for own in glob.glob(pattern, root_dir=root, recursive=True)]  # noqa: PTH207
    # Excel keeps a lock file beside each open workbook.
    names = [own.as_posix() for own in found if (root / own).is_file() and own.name[:2] != "~$"]
    return {own: root / own for own in sorted(names, key=with_numbers_in_order)}


def with_files(text: str, files: Sequence[str]) -> str:
    """The text, with each row of a stack given as a line of its own file."""

    def run(found: re.Match[str]) -> str:
        lines = (str(int(number) % FILE_STRIDE) for number in found[0].split(".."))
        place = int(found[1]) // FILE_STRIDE - 1
        return f"{'..'.join(lines)} of {files[place]}" if place < len(files) else found[0]

    return _ROWS.sub(lambda found: re.sub(r"(\d+)(\.\.\d+)?", run, found[0]), text)


@contextmanager
def naming_files(files: Sequence[str]) -> Iterator[None]:
    """Apply `with_files` to any StudyError."""
    try:
        yield
    except StudyError as error:
        error.args = (with_files(str(error), files),)
        raise
