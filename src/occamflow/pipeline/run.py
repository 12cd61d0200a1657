"""A study and the folder that takes its results."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from occamflow.pipeline.job import Job
from occamflow.store.layout import Layout
from occamflow.study.study import Study


@dataclass(frozen=True, eq=False)
class Run:
    name: str  # starts the names of its rules
    study: Study
    layout: Layout

    @cached_property
    def fits(self) -> dict[str, Path]:
        return self.layout.fits(self.study.models)

    def job(
        self, step: str, work: Callable[[], object], outputs: Sequence[Path], **options: Any
    ) -> Job:
        """`options` are the other fields of a Job."""
        data = self.study.data
        options.setdefault("memory_mb", 1000 + data.rows * (len(data.columns) + 40) // 50_000)
        return Job(f"{self.name}_{step}", step, self.layout.folder, work, outputs, **options)
