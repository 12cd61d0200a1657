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
    """A study's validated settings and the place of its files, before any data are read."""

    settings: StudySettings
    path: Path | None  # as the user gave it
    folder: Path
    # What a study that is a dict holds in place of files.
    tables: Mapping[str, Any] = field(default_factory=dict)
    functions: Mapping[str, Callable[..., Any]] = field(default_factory=dict)
    _computed: dict[Any, Any] = field(default_factory=dict, init=False, repr=False, compare=False)

    @classmethod
    def read(cls, source: Source) -> "Question":
        """Read and validate a study from a YAML file or a dict."""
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
        """The name of the study's file, without its suffix."""
        return self.path.stem if self.path else UNTITLED

    @property
    def file_names(self) -> list[str]:
        """The names of the other files that the study reads, as it writes them."""
        settings = self.settings
        names = [
            *(source.file for source in self.sources.values()),
            *settings.matrices.values(),
            settings.functions,
        ]
        return [name for name in names if name is not None]

    @cached_property
    def stacks(self) -> dict[str, dict[str, Path]]:
        """For each name that is a pattern, its files by their paths from its fixed folder."""
        names = filter(None, (source.file for source in self.sources.values()))
        matches = {name: files_matching(name, self.folder) for name in names}
        return {name: files for name, files in matches.items() if files is not None}

    @property
    def files(self) -> dict[str, Path]:
        """Each file that the study reads, by its path in a folder that would hold them all."""
        paths: dict[str, Path] = {}
        for written, name in portable_names(self.file_names).items():
            if written in self.stacks and (halves := split_pattern(name)):
                stack = self.stacks[written]
                paths |= {
                    (halves[0] / relative).as_posix(): path for relative, path in stack.items()
                }
            else:
                paths[name] = self.folder / written
        return paths

    @cached_property
    def digests(self) -> dict[str, str]:
        """The SHA-256 for each of `file_names`. A missing file is reported when it is read."""
        digests = {}
        for name in self.file_names:
            if name in self.stacks:
                # Of a listing as sha256sum prints it, which changes with any file or its name.
                lines = (
                    f"{self._digest(path)}  {relative}\n"
                    for relative, path in self.stacks[name].items()
                )
                digests[name] = hashlib.sha256(os.fsencode("".join(lines))).hexdigest()
            elif (path := self.folder / name).is_file():
                digests[name] = self._digest(path)
        return digests

    def _digest(self, path: Path) -> str:
        with self.blamed(), reading(path), path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    def with_settings(self, settings: StudySettings) -> "Question":
        """Return a question of the same files, which are not listed again, with
        no path to blame.
        """
        other = replace(self, settings=settings, path=None)
        vars(other)["stacks"] = self.stacks
        return other

    def blamed(self) -> AbstractContextManager[None]:
        """Name the study's file in any StudyError."""
        return located(self.path) if self.path else nullcontext()
