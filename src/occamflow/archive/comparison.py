"""Comparing each archived result with its recomputation.

The numbers are compared first, within their errors. The figures and pages are then made again from
the archive's own numbers, and so must come out exactly as archived.
"""

import filecmp
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

from occamflow.archive.finished import results_of
from occamflow.archive.netcdf import copy_completed, differences
from occamflow.archive.report import KNOCK_ON, Finding, Verdict, contrast
from occamflow.archive.texts import contradiction
from occamflow.errors import listing
from occamflow.pipeline.plan import Plan
from occamflow.store.files import open_grid
from occamflow.store.layout import FIGURE_FORMATS
from occamflow.store.tables import evidence_csv

_EMBEDDED_PICTURE = re.compile(r"(?<=;base64,)[A-Za-z0-9+/=]+")
_NOT_FROM_NUMBERS = "it is not what the archived numbers give"


@dataclass(frozen=True)
class ArchiveComparison:
    """The comparison of an unpacked archive's results with a finished recomputation.

    What the archive says of its software can make a file count as not compared, never as equal.
    """

    plan: Plan  # of the recomputation, which is done
    redraw: Callable[[], None]  # makes its figures and pages again, from the numbers now there
    archived: Path
    names: Collection[str]  # of the archived results
    has_same_libraries: bool
    has_same_source: bool

    def findings(self) -> list[Finding]:
        """Return the verdict on every result. This overwrites the recomputed files."""
        fresh = results_of(self.plan)
        by_name = {name: self._at_a_glance(name, path) for name, path in fresh.items()}
        for name in sorted({*self.names} - fresh.keys()):
            by_name[name] = Finding(name, Verdict.DIFFERS, "the studies do not make it")
        undecided = {name: path for name, path in fresh.items() if not by_name[name]}
        numbers = {name: path for name, path in undecided.items() if name.endswith(".nc")}
        pages = {name: path for name, path in undecided.items() if name not in numbers}

        passed, spoilt_folders = {}, set[Path]()
        for finding in self._numbers(numbers):
            by_name[finding.name], path = finding, numbers[finding.name]
            if finding.verdict is Verdict.DIFFERS:
                spoilt_folders |= {self._folder_of(path), self.plan.folder}
            else:
                passed[finding.name] = path

        if passed and any(self._folder_of(path) not in spoilt_folders for path in pages.values()):
            self._redraw_from_archive(passed, fresh.values())
        for name, path in pages.items():
            if self._folder_of(path) in spoilt_folders:
                by_name[name] = Finding(name, Verdict.DIFFERS, KNOCK_ON)
            else:
                by_name[name] = self._presentation(name, path)
        return [finding for finding in by_name.values() if finding]

    def _redraw_from_archive(self, passed: dict[str, Path], results: Collection[Path]) -> None:
        """Make the figures and pages again from the archive's own numbers, which have passed."""
        for name, path in passed.items():
            copy_completed(self.archived / name, path)
        for path in results:
            # The job that writes evidence.csv would replace evidence.nc too.
            if path.suffix != ".nc" and path.name != "evidence.csv":
                path.unlink()
        self.redraw()

    @property
    def _has_same_software(self) -> bool:
        return self.has_same_source and self.has_same_libraries

    def _folder_of(self, path: Path) -> Path:
        return next(folder for folder in path.parents if folder in self.plan.folders)

    def _at_a_glance(self, name: str, fresh: Path) -> Finding | None:
        """Return the verdict on a file that is missing or identical, or else None."""
        if name not in self.names:
            if not (self.has_same_source or name.endswith((".nc", ".csv"))):
                return Finding(name, Verdict.NOT_COMPARED, "another release did not make it")
            return Finding(name, Verdict.DIFFERS, "it is missing from the archive")
        return Finding(name, Verdict.IDENTICAL) if self._is_same(name, fresh) else None

    def _is_same(self, name: str, fresh: Path) -> bool:
        """Return whether the archived file has the same bytes as the recomputed one."""
        filecmp.clear_cache()
        return filecmp.cmp(self.archived / name, fresh, shallow=False)

    def _numbers(self, stored: dict[str, Path]) -> Iterator[Finding]:
        """Yield the verdict on each of these NetCDF files."""
        by_name = {name: differences(self.archived / name, path) for name, path in stored.items()}
        resampled = {
            self._folder_of(stored[name])
            for name, difference in by_name.items()
            if difference.is_resampled
        }
        for name, difference in by_name.items():
            # The same software, down the same path, has no reason to give anything else.
            is_excused = not self._has_same_software or self._folder_of(stored[name]) in resampled
            unexcused = [] if is_excused else list(difference.unconfirmed.values())
            if faults := difference.faults + unexcused:
                yield Finding(name, Verdict.DIFFERS, "; ".join(faults[:2]))
            elif difference.unconfirmed:
                yield Finding(name, Verdict.PARTLY, f"but for {listing(difference.unconfirmed, 6)}")
            else:
                yield Finding(name, Verdict.EQUAL)

    def _presentation(self, name: str, fresh: Path) -> Finding:
        """Judge a figure, page or table against `fresh`, made from the archive's numbers."""
        archived = self.archived / name
        if not fresh.exists():
            verdict = Verdict.DIFFERS if self.has_same_source else Verdict.NOT_COMPARED
            return Finding(name, verdict, "it cannot be made from the archived numbers")
        if fresh.suffix[1:] in FIGURE_FORMATS:
            if self._is_same(name, fresh):
                return Finding(name, Verdict.EQUAL)
            if self._has_same_software:
                return Finding(name, Verdict.DIFFERS, _NOT_FROM_NUMBERS)
            return Finding(name, Verdict.NOT_COMPARED, "other software drew it")
        if archived.stat().st_size > 4 * fresh.stat().st_size + 2**16:
            return Finding(name, Verdict.DIFFERS, _NOT_FROM_NUMBERS)

        old, new = (path.read_text("utf-8", errors="replace") for path in (archived, fresh))
        table = archived.with_suffix(".nc")
        if is_table := fresh.name == "evidence.csv" and table.exists():  # every release's is alike
            with open_grid(table) as stored:  # without the columns that reading it would add
                new = evidence_csv(stored)
        if old == new:
            return Finding(name, Verdict.EQUAL)
        return self._text(name, old, new, is_strict=self.has_same_source or is_table)

    def _text(self, name: str, old: str, new: str, is_strict: bool) -> Finding:
        """Judge an archived text that differs from ours.

        Unless `is_strict`, another release may have worded it, so only a contradiction counts.
        """
        if not self._has_same_software:
            old, new = (_EMBEDDED_PICTURE.sub("", text) for text in (old, new))
        if old == new:
            return Finding(name, Verdict.PARTLY, "but for its pictures")
        lines = old.split("\n"), new.split("\n")
        if is_strict:
            pairs = enumerate(zip_longest(*lines, fillvalue="the end"), start=1)
            number, pair = next((number, pair) for number, pair in pairs if pair[0] != pair[1])
            return Finding(name, Verdict.DIFFERS, f"line {number} {contrast(*pair)}")
        models = [model for study in self.plan.studies.values() for model in study.models]
        if conflict := contradiction(*lines, models):
            theirs, ours = conflict
            detail = f"line {theirs.line} {contrast(theirs.text, ours.text)}"
            return Finding(name, Verdict.DIFFERS, detail)
        return Finding(name, Verdict.NOT_COMPARED, "another release worded it")
