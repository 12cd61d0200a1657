"""Reading the files that a study names."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from charset_normalizer import from_bytes

from occamflow.errors import StudyError

_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StudyError(
            f"cannot read {path}: {error.strerror}. A study's paths are relative to its own file."
        ) from None


def read_text(path: Path) -> str:
    with reading(path):
        text = from_bytes(path.read_bytes(), cp_isolation=_ENCODINGS, threshold=1.0).best()
    if text is None or "\0" in str(text):
        raise StudyError(f"{path} is not a text file. Save it as UTF-8 text, or a table as .xlsx.")
    return str(text).removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
