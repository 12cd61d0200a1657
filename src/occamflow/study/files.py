"""Reading the files that a study names."""

import gzip
import os
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path, PurePath

from occamflow import limits
from occamflow.errors import StudyError, suggestion
from occamflow.study.patterns import split_pattern

# What loggers leave before a line, exports after a cell, and old programs after the last line.
_PADDING = re.compile(r"(?<![^\r\n])\0++|(?<![\0\x1a])[\0\x1a]++(?=[\s,;|\"]|$)")


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn a failure to read this file into a StudyError with the likely cure."""
    try:
        yield
    except OSError as error:
        cure = "A study's paths are relative to its own file."
        if "\\" in str(path) and os.sep == "/":
            cure = "Write / between folders, which works on any system."
        elif isinstance(error, FileNotFoundError) and path.parent.is_dir():
            cure += suggestion(path.name, (neighbour.name for neighbour in path.parent.iterdir()))
        raise StudyError(f"cannot read {path}: {error.strerror}. {cure}") from None


def read_bytes(path: Path) -> bytes:
    """Return the file's contents, unpacked if its name ends in .gz."""
    with reading(path):
        if path.stat().st_size <= limits.FILE_BYTES and path.is_file():
            data = _unpacked(path) if path.suffix.lower() == ".gz" else path.read_bytes()
            if len(data) <= limits.FILE_BYTES:
                return data
    raise StudyError(f"{path} must be a file of at most {limits.FILE_BYTES:,} bytes.")


def _unpacked(path: Path) -> bytes:
    """Decompress a gzip file, up to one byte past the limit on size."""
    try:
        with gzip.open(path) as file:
            return file.read(limits.FILE_BYTES + 1)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise StudyError(f"{path} is not a whole gzip file ({error}).") from None


def read_text(path: Path, encoding: str | None = None) -> str:
    """Return the file's text, with Unix line endings.

    Without `encoding`, a byte-order mark decides. Failing that it is UTF-8, or else cp1252.
    """
    data = read_bytes(path) or b"\n"  # the decoder takes an empty file for a failure
    text: str | None
    if data.isascii() and not encoding:
        text = data.decode()
    else:
        from bs4.dammit import UnicodeDammit  # which is slow to import

        known = [encoding] if encoding else []
        text = UnicodeDammit(data, known, user_encodings=["utf-8", "cp1252"]).unicode_markup
    if text and ("\0" in text or "\x1a" in text):
        text = _PADDING.sub("", text)
    if text is None or "\0" in text:
        raise StudyError(
            f"{path} is not a text file. Save it as UTF-8 text, or a table as .xlsx; or, if it is "
            "text, name its 'encoding' beside 'file'."
        )
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def portable_names(names: Iterable[str]) -> dict[str, str]:
    """Return, for each file that a study names, a distinct path inside the study's folder.

    A name that is inside already is kept. Results and archives use these paths, which are the same
    on any machine.
    """
    paths = {name: PurePath(name) for name in names}
    portable = {
        name: path.as_posix()
        for name, path in paths.items()
        if not path.anchor and ".." not in path.parts
    }
    for name in (name for name in paths if name not in portable):
        taken = {path.partition("/")[0].casefold() for path in portable.values()}
        # The files of a pattern get a folder to themselves, so that it matches no others.
        folder, rest = split_pattern(name) or (paths[name], PurePath())
        last = folder.name if folder.name not in ("", "..") else "data"
        choices = (f"{number}_" * (number > 1) + last for number in count(1))
        free = next(choice for choice in choices if choice.casefold() not in taken)
        portable[name] = (free / rest).as_posix()
    return portable
