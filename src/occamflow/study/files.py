"""Reading the files that a study names."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path, PurePath

from bs4.dammit import UnicodeDammit

from occamflow.errors import StudyError


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StudyError(
            f"cannot read {path}: {error.strerror}. A study's paths are relative to its own file."
        ) from None


def read_text(path: Path) -> str:
    """As its byte-order mark says, else as UTF-8, else as Windows writes it."""
    with reading(path):
        text = UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "cp1252"]).unicode_markup
    if text is None or "\0" in text:
        raise StudyError(f"{path} is not a text file. Save it as UTF-8 text, or a table as .xlsx.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def portable_names(names: Iterable[str]) -> dict[str, str]:
    """For each file that a study names, a distinct path inside the study's own folder."""
    paths = {name: PurePath(name) for name in names}
    portable = {
        name: path.as_posix()
        for name, path in paths.items()
        if not path.anchor and ".." not in path.parts
    }
    for name in (name for name in paths if name not in portable):
        taken = {own.partition("/")[0].casefold() for own in portable.values()}
        choices = (f"{number}_" * (number > 1) + paths[name].name for number in count(1))
        portable[name] = next(choice for choice in choices if choice.casefold() not in taken)
    return portable
