"""Placing a study and its files in an archive, so that they need nothing outside it."""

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
    """Return the archive's members for a study in `folder`, with the study's file first.

    `used` are the files that its functions import or open. Files that the study names outside its
    own folder are moved inside, and its text is changed to match.
    """
    assert question.path is not None
    path, names = question.folder / question.path.name, portable_names(question.file_names)
    moved = {old: new for old, new in names.items() if PurePosixPath(old).as_posix() != new}
    study_file = _renamed(study_text(path), moved).encode() if moved else path
    inputs = {posixpath.normpath(f"{folder}/{name}"): file for name, file in question.files.items()}
    members: Members = {posixpath.normpath(f"{folder}/{path.name}"): study_file, **inputs}
    for file in used:
        name = posixpath.normpath(f"{folder}/{place_of(file, question)}")
        earlier = members.setdefault(name, file)
        if isinstance(earlier, Path) and not earlier.samefile(file):
            raise StudyError(f"{file} and {earlier} would both be archived as {name}. Rename one.")
    return members


def place_of(path: Path, question: Question) -> str:
    """Return where a file that the functions use is archived, relative to the study.

    Code is not rewritten, so the file keeps its place relative to the functions' file.
    """
    functions = question.settings.functions or ""
    beside = PurePosixPath(portable_names(question.file_names)[functions]).parent
    relative = Path(os.path.relpath(path, (question.folder / functions).parent))
    return posixpath.normpath(beside / relative.as_posix())


def levels_above(paths: Iterable[Path], question: Question) -> str:
    """Return dummy folders to nest the study in, so that paths with `..` stay in the archive."""
    return "/_" * max(
        (place_of(path, question).split("/").count("..") for path in paths), default=0
    )


def _renamed(text: str, moved: Mapping[str, str]) -> str:
    """Return the study's text with files renamed, keeping its comments and layout."""
    tokens: list[Any] = list(yaml.scan(text, Loader=yaml.BaseLoader))
    for token in reversed(tokens):
        if token.id == "<scalar>" and token.value in moved:
            start, end = token.start_mark.index, token.end_mark.index
            ending = "\n" * text[start:end].endswith("\n")  # of a block of text
            name = json.dumps(moved[token.value], ensure_ascii=False)
            text = text[:start] + name + ending + text[end:]
    return text
