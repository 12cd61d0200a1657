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
    """Split a pattern into the folder before its first wildcard and the rest.

    Return None for a plain name.
    """
    parts = PurePath(name).parts
    first = next((place for place, part in enumerate(parts) if _WILDCARD.search(part)), None)
    return None if first is None else (PurePath(*parts[:first]), PurePath(*parts[first:]))


def files_matching(name: str, folder: Path) -> dict[str, Path] | None:
    """Return the files that a pattern matches, or None for a plain name.

    They are in natural order, and keyed by their paths from the pattern's fixed folder.
    """
    if (halves := split_pattern(name)) is None or (folder / name).is_file():
        return None
    root, pattern = folder / halves[0], str(halves[1]).replace("[", "[[]")
    # Unlike Path.glob, this passes over hidden files, such as those that macOS leaves.
    matches = [Path(match) for match in glob.glob(pattern, root_dir=root, recursive=True)]  # noqa: PTH207
    # Excel keeps a lock file beside each open workbook.
    names = [
        path.as_posix() for path in matches if (root / path).is_file() and path.name[:2] != "~$"
    ]
    return {relative: root / relative for relative in sorted(names, key=with_numbers_in_order)}


def with_files(text: str, files: Sequence[str]) -> str:
    """Reword the numbers of stacked rows in a message, as in 'row 7 of plate2.csv'."""

    def reword_span(span: re.Match[str]) -> str:
        lines = (str(int(number) % FILE_STRIDE) for number in span[0].split(".."))
        place = int(span[1]) // FILE_STRIDE - 1
        return f"{'..'.join(lines)} of {files[place]}" if place < len(files) else span[0]

    return _ROWS.sub(lambda rows: re.sub(r"(\d+)(\.\.\d+)?", reword_span, rows[0]), text)


@contextmanager
def naming_files(files: Sequence[str]) -> Iterator[None]:
    """Apply `with_files` to the message of any StudyError raised inside."""
    try:
        yield
    except StudyError as error:
        error.args = (with_files(str(error), files),)
        raise
