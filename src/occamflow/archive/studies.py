"""A study and its files, as they lie in an archive: in one folder, needing nothing outside it."""

import json
from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from typing import Any

import yaml

from occamflow.archive.contents import Members
from occamflow.study.files import portable_names
from occamflow.study.question import Question
from occamflow.study.yaml_file import study_text


def study_file(question: Question) -> Path:
    assert question.path is not None
    return question.folder / question.path.name


def study_members(question: Question, folder: str, defaults: Mapping[str, Any]) -> Members:
    """The study comes first. `defaults` are keys that a config gave it."""
    path, names = study_file(question), portable_names(question.file_names)
    moved = {old: new for old, new in names.items() if PurePosixPath(old).as_posix() != new}
    own = _rewritten(study_text(path), moved, defaults).encode() if moved or defaults else path
    inputs = {f"{folder}/{new}": question.folder / old for old, new in names.items()}
    return {f"{folder}/{path.name}": own, **inputs}


def _rewritten(text: str, moved: Mapping[str, str], defaults: Mapping[str, Any]) -> str:
    """Token by token, so that the comments and the layout survive."""
    tokens: list[Any] = list(yaml.scan(text, Loader=yaml.BaseLoader))
    for token in reversed(tokens):
        if token.id == "<scalar>" and token.value in moved:
            start, end = token.start_mark.index, token.end_mark.index
            ending = "\n" * text[start:end].endswith("\n")  # of a block of text
            text = text[:start] + _json(moved[token.value]) + ending + text[end:]
    place = next(i for i, token in enumerate(tokens) if isinstance(token, yaml.KeyToken))
    mark = tokens[place].start_mark
    is_flow = isinstance(tokens[place - 1], yaml.FlowMappingStartToken)
    gap = ", " if is_flow else "  # from the workflow's config\n" + " " * mark.column
    added = "".join(f"{key}: {_json(value)}{gap}" for key, value in defaults.items())
    return text[: mark.index] + added + text[mark.index :]


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
