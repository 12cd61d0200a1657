"""The one error that a fault in the user's input raises, and the one warning."""

import re
from collections.abc import Iterable
from contextlib import AbstractContextManager
from difflib import get_close_matches


class StudyError(ValueError):
    """A fault in a study or its data. The message names the place and the likely cure."""


class DataWarning(UserWarning):
    """Rows of the data were left out, or a label is not among them. The message says which."""


class Terminated(KeyboardInterrupt):
    """SIGTERM has come, and is to stop the work as Ctrl-C does."""


class located(AbstractContextManager[None]):
    """A context that puts a file or key in front of any StudyError raised inside it."""

    def __init__(self, place: object) -> None:
        self._place = place

    def __enter__(self) -> None:
        return None

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, StudyError):
            raise StudyError(f"{self._place}: {error}") from error.__cause__


def suggestion(word: str, known: Iterable[str]) -> str:
    """Return a sentence that offers the nearest known word, or nothing if none is near."""
    by_lower_case = {name.lower(): name for name in known}
    nearest = get_close_matches(word.lower(), by_lower_case, n=1)
    return f" Did you mean '{by_lower_case[nearest[0]]}'?" if nearest else ""


def listing(words: Iterable[object], most: int = 12) -> str:
    """Join words with commas, and cut the list short after `most` of them."""
    texts = [str(word) for word in words]
    return ", ".join(texts[:most] + ["..."] * (len(texts) > most))


def with_numbers_in_order(name: str) -> tuple[str, str]:
    """Return a sorting key that puts A2 before A10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(9), name), name


def printable(text: str) -> str:
    """Replace control codes by spaces, so that users' text cannot drive a terminal."""
    return "".join(character if character.isprintable() else " " for character in text)
