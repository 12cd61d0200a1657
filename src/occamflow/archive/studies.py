"""A study and its files, as they lie in an archive: in one folder, needing nothing outside it."""

import json
from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import Any

import yaml

from occamflow.archive.contents import Members
from occamflow.study.files import portable_names
from occamflow.study.question import Question
from occamflow.study.yaml_file import study_text


def study_members(question: Question, folder: str) -> Members:
    """The study comes first."""
    assert question.path is not None
    path, names = question.folder / question.path.name, portable_names(question.file_names)
    moved = {old: new for old, new in names.items() if PurePosixPath(old).as_posix() != new}
    own = _renamed(study_text(path), moved).encode() if moved else path
    inputs = {f"{folder}/{new}": question.folder / old for old, new in names.items()}
    return {f"{folder}/{path.name}": own, **inputs}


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
