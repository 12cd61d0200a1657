"""Each archived result beside its recomputation: first the numbers, then what is made of them."""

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
    """What the archive says of its software can make a file count as not compared, never equal."""

    plan: Plan  # of the recomputation, which is done
    redraw: Callable[[], None]  # makes its figures and pages again, from the numbers now there
    archived: Path
    names: Collection[str]  # of the archived results
    has_same_libraries: bool
    has_same_source: bool

    def findings(self) -> list[Finding]:
        fresh = results_of(self.plan)
        found = {name: self._at_a_glance(name, path) for name, path in fresh.items()}
        for name in sorted({*self.names} - fresh.keys()):
            found[name] = Finding(name, Verdict.DIFFERS, "the studies do not make it")
        stored = {name: fresh[name] for name in found if not found[name] and name.endswith(".nc")}
        found |= {finding.name: finding for finding in self._numbers(stored)}

        wrong = {name for name in stored if (own := found[name]) and own.verdict is Verdict.DIFFERS}
        spoilt = {self._folder_of(stored.pop(name)) for name in wrong}
        spoilt |= {self.plan.folder} if spoilt else set()
        # With the archive's own numbers, which have passed, its pages should come out the same.
        pages = {name: path for name, path in fresh.items() if not name.endswith(".nc")}
        left = {name: path for name, path in pages.items() if not found[name]}
        if stored and any(self._folder_of(path) not in spoilt for path in left.values()):
            for name, path in stored.items():
                copy_completed(self.archived / name, path)
            for path in pages.values():
                if path.name != "evidence.csv":
                    path.unlink()
            self.redraw()
        for name, path in left.items():
            if self._folder_of(path) in spoilt:
                found[name] = Finding(name, Verdict.DIFFERS, KNOCK_ON)
            else:
                found[name] = self._presentation(name, path)
        return [finding for finding in found.values() if finding]

    @property
    def _has_same_software(self) -> bool:
        return self.has_same_source and self.has_same_libraries

    def _folder_of(self, path: Path) -> Path:
        return next(folder for folder in path.parents if folder in self.plan.folders)

    def _at_a_glance(self, name: str, fresh: Path) -> Finding | None:
        if name not in self.names:
            if not (self.has_same_source or name.endswith((".nc", ".csv"))):
                return Finding(name, Verdict.NOT_COMPARED, "another release did not make it")
            return Finding(name, Verdict.DIFFERS, "it is missing from the archive")
        return Finding(name, Verdict.IDENTICAL) if self._is_same(name, fresh) else None

    def _is_same(self, name: str, fresh: Path) -> bool:
        filecmp.clear_cache()
        return filecmp.cmp(self.archived / name, fresh, shallow=False)

    def _numbers(self, stored: dict[str, Path]) -> Iterator[Finding]:
        found = {name: differences(self.archived / name, path) for name, path in stored.items()}
        resampled = {
            self._folder_of(stored[name]) for name, own in found.items() if own.is_resampled
        }
        for name, own in found.items():
            # The same software, down the same path, has no reason to give anything else.
            is_excused = not self._has_same_software or self._folder_of(stored[name]) in resampled
            if faults := own.faults + [*own.unconfirmed.values()] * (not is_excused):
                yield Finding(name, Verdict.DIFFERS, "; ".join(faults[:2]))
            elif own.unconfirmed:
                yield Finding(name, Verdict.PARTLY, f"but for {listing(own.unconfirmed, 6)}")
            else:
                yield Finding(name, Verdict.EQUAL)

    def _presentation(self, name: str, fresh: Path) -> Finding:
        """`fresh` has been made from the archive's numbers."""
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
        if found := contradiction(*lines, models):
            theirs, ours = found
            detail = f"line {theirs.line} {contrast(theirs.text, ours.text)}"
            return Finding(name, Verdict.DIFFERS, detail)
        return Finding(name, Verdict.NOT_COMPARED, "another release worded it")
