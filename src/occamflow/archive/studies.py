"""A study and its files, as they lie in an archive: needing nothing outside it."""

import json
import os
import posixpath
from collections.abc import Iterable, Mapping
from pathlib import Path, PurePosixPath
from typing import Any

import yaml

from occamflow.archive.contents import Members
from occamflow.errors import StudyError
from occamflow.study.files import portable_names
from occamflow.study.question import Question
from occamflow.study.yaml_file import study_text


def study_members(question: Question, folder: str, used: Iterable[Path] = ()) -> Members:
    """The study comes first. `used` are the files that its functions import or open."""
    assert question.path is not None
    path, names = question.folder / question.path.name, portable_names(question.file_names)
    moved = {old: new for old, new in names.items() if PurePosixPath(old).as_posix() != new}
    own = _renamed(study_text(path), moved).encode() if moved else path
    inputs = {posixpath.normpath(f"{folder}/{name}"): file for name, file in question.files.items()}
    members: Members = {posixpath.normpath(f"{folder}/{path.name}"): own, **inputs}
    for file in used:
        name = posixpath.normpath(f"{folder}/{place_of(file, question)}")
        other = members.setdefault(name, file)
        if isinstance(other, Path) and not other.samefile(file):
            raise StudyError(f"{file} and {other} would both be archived as {name}. Rename one.")
    return members


def place_of(path: Path, question: Question) -> str:
    """From the archived study. Code is not rewritten, so what it uses stays where it looks."""
    functions = question.settings.functions or ""
    beside = PurePosixPath(portable_names(question.file_names)[functions]).parent
    relative = Path(os.path.relpath(path, (question.folder / functions).parent))
    return posixpath.normpath(beside / relative.as_posix())


def levels_above(paths: Iterable[Path], question: Question) -> str:
    """Folders to put the study in, so that whatever its functions reach by `..` stays inside."""
    return "/_" * max((place_of(own, question).split("/").count("..") for own in paths), default=0)


def _renamed(text: str, moved: Mapping[str, str]) -> str:
    """Token by token, so that the comments and the layout survive."""
    tokens: list[Any] = list(yaml.scan(text, Loader=yaml.BaseLoader))
    for token in reversed(tokens):
        if token.id == "<scalar>" and token.value in moved:
            start, end = token.start_mark.index, token.end_mark.index
            ending = "\n" * text[start:end].endswith("\n")  # of a block of text
            name = json.dumps(moved[token.value], ensure_ascii=False)
            text = text[:start] + name + ending + text[end:]
    return text
