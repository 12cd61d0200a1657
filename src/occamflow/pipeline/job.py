"""One rule of the workflow, and the record that it is done."""

import hashlib
import logging
import shutil
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from occamflow.errors import StudyError
from occamflow.store.files import write_text
from occamflow.store.layout import Layout
from occamflow.store.ownership import OWN_FOLDER
from occamflow.store.provenance import code_digest, versions

log = logging.getLogger("occamflow")


@dataclass(frozen=True, eq=False)
class Job:
    """It is due until its stamp exists, whose name holds a hash of all that it depends on.

    So no date decides what is remade, and neither do Snakemake's own records.
    """

    name: str  # of the rule
    step: str  # of the log and the stamp; one of a kind in its folder
    folder: Path
    work: Callable[[], object]
    outputs: Sequence[Path]
    after: Sequence["Job"] = ()  # those whose outputs it reads
    settings: object = ()  # all else that the outputs depend on; its repr must be complete
    is_numerical: bool = False  # if so, the code that draws and words results cannot affect it
    memory_mb: int = 1000
    minutes: int = 30
    captions: Mapping[Path, str] = field(default_factory=dict)  # for `snakemake --report`

    @cached_property
    def key(self) -> str:
        code = code_digest(with_presentation=not self.is_numerical)
        names = [path.relative_to(self.folder).as_posix() for path in self.outputs]
        parts = (code, versions(), self.settings, names, [job.key for job in self.after])
        return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]

    @property
    def stamp(self) -> Path:
        return _stamps(self.folder) / self.step / self.key

    @property
    def log(self) -> Path:
        return Layout(self.folder).log(self.step)

    @property
    def products(self) -> list[Path]:
        return [*self.outputs, self.stamp]

    @property
    def is_done(self) -> bool:
        return all(path.exists() for path in self.products)

    def perform(self) -> None:
        # First, or going back to earlier settings would find their stamp beside these outputs.
        for earlier in self.stamp.parent.glob("*"):
            earlier.unlink()
        with _logged(self.log):
            self.work()
        write_text("", self.stamp)


def forget_other_steps(folder: Path, steps: Collection[str]) -> None:
    """Their outputs may pass to other jobs."""
    for stamps in _stamps(folder).glob("*"):
        if stamps.name not in steps:
            shutil.rmtree(stamps)


def _stamps(folder: Path) -> Path:
    return folder / OWN_FOLDER / "stamps"


@contextmanager
def _logged(path: Path) -> Iterator[None]:
    path.parent.mkdir(parents=True, exist_ok=True)
    handler = logging.FileHandler(path, "w", encoding="utf-8")
    log.setLevel(logging.INFO)
    log.propagate = False
    log.addHandler(handler)
    try:
        yield
    except Exception as error:
        log.error("%s", error, exc_info=not isinstance(error, StudyError))
        raise
    finally:
        log.removeHandler(handler)
        handler.close()
