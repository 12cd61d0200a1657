"""Reading the files that a study names."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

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
