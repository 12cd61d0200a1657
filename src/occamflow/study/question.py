"""A study as written. Reading it needs none of the numerical libraries, so faults show at once."""

import hashlib
import os
from collections.abc import Callable, Hashable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from occamflow.errors import StudyError, located
from occamflow.study.files import portable_names, reading
from occamflow.study.objects import without_objects
from occamflow.study.patterns import files_matching, split_pattern
from occamflow.study.schema import DataSettings, StudySettings, validated
from occamflow.study.yaml_file import read_yaml

Source = str | os.PathLike[str] | Mapping[str, Any]
Result = TypeVar("Result")
UNTITLED = "study"  # the name of one that has no file


@dataclass(frozen=True)
class Question:
    settings: StudySettings
    path: Path | None  # as the user gave it
    folder: Path
    # What a study that is a dict holds in place of files.
    tables: Mapping[str, Any] = field(default_factory=dict)
    functions: Mapping[str, Callable[..., Any]] = field(default_factory=dict)
    _computed: dict[Any, Any] = field(default_factory=dict, init=False, repr=False, compare=False)

    @classmethod
    def read(cls, source: Source) -> "Question":
        if isinstance(source, Mapping):
            written, tables, functions = without_objects(source)
            return cls(validated(written, StudySettings), None, Path.cwd(), tables, functions)
        if not isinstance(source, str | os.PathLike):
            raise StudyError(f"a study is a path or a dict, not {type(source).__name__}.")
        path = Path(source)
        with located(path):
            if not path.is_file():
                raise StudyError("there is no such study file.")
            if not isinstance(raw := read_yaml(path), Mapping):
                raise StudyError("a study is a set of keys, with at least 'data' and 'models'.")
            return cls(validated(raw, StudySettings), path, path.absolute().parent)

    def once(self, compute: Callable[..., Result], *arguments: Hashable) -> Result:
        """Return `compute(settings, *arguments)`, which is kept. Do not change the result."""
        key = (compute, *arguments)
        if key not in self._computed:
            self._computed[key] = compute(self.settings, *arguments)
        return self._computed[key]

    @cached_property
    def sources(self) -> dict[str, DataSettings]:
        """The settings of every table, by name. The table under `data` has an empty name."""
        return self.settings.sources

    @property
    def name(self) -> str:
        return self.path.stem if self.path else UNTITLED

    @property
    def file_names(self) -> list[str]:
        """Of the other files that the study reads, as it writes them."""
        settings = self.settings
        names = [
            *(own.file for own in self.sources.values()),
            *settings.matrices.values(),
            settings.functions,
        ]
        return [name for name in names if name is not None]

    @cached_property
    def stacks(self) -> dict[str, dict[str, Path]]:
        """For each of those that is a pattern, its files by their paths from its fixed folder."""
        names = filter(None, (own.file for own in self.sources.values()))
        found = {name: files_matching(name, self.folder) for name in names}
        return {name: files for name, files in found.items() if files is not None}

    @property
    def files(self) -> dict[str, Path]:
        """Each file that those names stand for, by its path in a folder that holds them all."""
        found: dict[str, Path] = {}
        for written, name in portable_names(self.file_names).items():
            if written in self.stacks and (halves := split_pattern(name)):
                stack = self.stacks[written]
                found |= {(halves[0] / own).as_posix(): path for own, path in stack.items()}
            else:
                found[name] = self.folder / written
        return found

    @cached_property
    def digests(self) -> dict[str, str]:
        """The SHA-256 for each name. A missing file is reported when it is read, with its key."""
        found = {}
        for name in self.file_names:
            if name in self.stacks:
                # Of a listing as sha256sum prints it, which changes with any file or its name.
                lines = (
                    f"{self._digest(path)}  {own}\n" for own, path in self.stacks[name].items()
                )
                found[name] = hashlib.sha256(os.fsencode("".join(lines))).hexdigest()
            elif (path := self.folder / name).is_file():
                found[name] = self._digest(path)
        return found

    def _digest(self, path: Path) -> str:
        with self.blamed(), reading(path), path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    def with_settings(self, settings: StudySettings) -> "Question":
        """One of the same files, which are not listed again, and without a path to blame."""
        other = replace(self, settings=settings, path=None)
        vars(other)["stacks"] = self.stacks
        return other

    def blamed(self) -> AbstractContextManager[None]:
        """Name the study's file in any StudyError."""
        return located(self.path) if self.path else nullcontext()
