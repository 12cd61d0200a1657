"""A study as written. Reading it needs none of the numerical libraries, so faults show at once."""

import hashlib
import os
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from occamflow.errors import StudyError, located
from occamflow.study.files import reading
from occamflow.study.schema import StudySettings, validated
from occamflow.study.yaml_file import read_yaml

Source = str | os.PathLike[str] | Mapping[str, Any]


@dataclass(frozen=True)
class Question:
    settings: StudySettings
    path: Path | None  # as the user gave it
    folder: Path

    @classmethod
    def read(cls, source: Source) -> "Question":
        if isinstance(source, Mapping):
            return cls(validated(source, StudySettings), None, Path.cwd())
        if not isinstance(source, str | os.PathLike):
            raise StudyError(f"a study is a path or a dict, not {type(source).__name__}.")
        path = Path(source)
        with located(path):
            if not path.is_file():
                raise StudyError("there is no such study file.")
            if not isinstance(raw := read_yaml(path), Mapping):
                raise StudyError("a study is a set of keys, with at least 'data' and 'models'.")
            return cls(validated(raw, StudySettings), path, path.absolute().parent)

    @property
    def name(self) -> str:
        return self.path.stem if self.path else "study"

    @property
    def file_names(self) -> list[str]:
        """Of the other files that the study reads, as it writes them."""
        settings = self.settings
        names = [
            *(own.file for own in settings.sources.values()),
            *settings.matrices.values(),
            settings.functions,
        ]
        return [name for name in names if name is not None]

    @cached_property
    def digests(self) -> dict[str, str]:
        """The SHA-256 of each of those. A missing one is reported when it is read, with its key."""
        found = {}
        for name in self.file_names:
            if (path := self.folder / name).is_file():
                with self.blamed(), reading(path), path.open("rb") as file:
                    found[name] = hashlib.file_digest(file, "sha256").hexdigest()
        return found

    def blamed(self) -> AbstractContextManager[None]:
        """Name the study's file in any StudyError."""
        return located(self.path) if self.path else nullcontext()
