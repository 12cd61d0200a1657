"""Each archived result beside its recomputation: first the numbers, then what is made of them."""

import filecmp
import re
import shutil
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

from occamflow.archive.finished import results_of
from occamflow.archive.netcdf import differences
from occamflow.archive.report import KNOCK_ON, Finding, Verdict, contrast
from occamflow.errors import listing
from occamflow.evidence.engine import numerics
from occamflow.pipeline.plan import Plan
from occamflow.store.files import read_result, write_text
from occamflow.store.layout import FIGURE_FORMATS
from occamflow.store.tables import evidence_csv

_EMBEDDED_PICTURE = re.compile(r"(?<=;base64,)[A-Za-z0-9+/=]+")


@dataclass(frozen=True)
class Comparison:
    plan: Plan  # of the recomputation, which is done
    archived: Path
    names: Collection[str]  # of the archived results
    has_same_libraries: bool
    has_same_source: bool

    def findings(self) -> list[Finding]:
        fresh = results_of(self.plan)
        found = {name: self._at_a_glance(name, path) for name, path in fresh.items()}
        for name in sorted({*self.names} - fresh.keys()):
            found[name] = Finding(name, Verdict.DIFFERS, "the studies do not make it")
        left = {name: fresh[name] for name, finding in found.items() if finding is None}
        stored = {name: left.pop(name) for name in list(left) if name.endswith(".nc")}
        numbers = list(self._numbers(stored))
        wrong = {own.name for own in numbers if own.verdict is Verdict.DIFFERS}
        spoilt = self._made_from({stored.pop(name) for name in wrong})
        self._remake_from_archive(stored, set(left.values()) - spoilt)
        others = [
            Finding(name, Verdict.DIFFERS, KNOCK_ON)
            if path in spoilt
            else self._presentation(name, path)
            for name, path in left.items()
        ]
        found |= {finding.name: finding for finding in (*numbers, *others)}
        return [finding for finding in found.values() if finding]

    def _at_a_glance(self, name: str, fresh: Path) -> Finding | None:
        if name not in self.names:
            return Finding(name, Verdict.DIFFERS, "it is missing from the archive")
        return Finding(name, Verdict.IDENTICAL) if self._is_same(name, fresh) else None

    def _is_same(self, name: str, fresh: Path) -> bool:
        filecmp.clear_cache()
        return filecmp.cmp(self.archived / name, fresh, shallow=False)

    def _numbers(self, stored: dict[str, Path]) -> Iterator[Finding]:
        found = {name: differences(self.archived / name, path) for name, path in stored.items()}
        studies = {name: self._study_folder(path) for name, path in stored.items()}
        resampled = {studies[name] for name, own in found.items() if own.is_resampled}
        for name, own in found.items():
            # What has no error of its own may differ only where sampling took another path.
            faults = own.faults + [*own.unbounded.values()] * (studies[name] not in resampled)
            if faults:
                yield Finding(name, Verdict.DIFFERS, "; ".join(faults[:2]))
            elif own.unbounded:
                detail = f"apart from {listing(own.unbounded)}, for which none is reported"
                yield Finding(name, Verdict.EQUAL, detail)
            else:
                yield Finding(name, Verdict.EQUAL)

    def _study_folder(self, path: Path) -> Path:
        return next(folder for folder in path.parents if folder in self.plan.folders)

    def _made_from(self, results: set[Path]) -> set[Path]:
        """Those, and all that is made with them or after them. Jobs are in the order of making."""
        for job in self.plan.jobs.values():
            if any(results.intersection(own.outputs) for own in (job, *job.after)):
                results = results | set(job.outputs)
        return results

    def _remake_from_archive(self, stored: dict[str, Path], wanted: set[Path]) -> None:
        """With the archive's own numbers, which have passed, its texts should come out the same."""
        if not stored:
            return
        for name, path in stored.items():
            shutil.copyfile(self.archived / name, path)
        for layout in (run.layout for run in self.plan.runs.values()):
            write_text(evidence_csv(read_result(layout.evidence)), layout.evidence_csv)
        for job in self.plan.jobs.values():
            outputs = [path for path in job.outputs if path in wanted]
            is_checkable = any(self._is_checkable(path) for path in outputs)
            if is_checkable and not job.is_numerical:
                # If they cannot be drawn, our own outputs stay, and show as different.
                with numerics(), suppress(Exception):
                    job.work()

    def _is_checkable(self, path: Path) -> bool:
        is_picture = path.suffix[1:] in FIGURE_FORMATS
        return self.has_same_source and (self.has_same_libraries or not is_picture)

    def _presentation(self, name: str, fresh: Path) -> Finding:
        if self._is_same(name, fresh):
            return Finding(name, Verdict.EQUAL)
        if not self._is_checkable(fresh) and fresh.name != "evidence.csv":
            return Finding(name, Verdict.REDRAWN)
        archived = self.archived / name
        if fresh.suffix[1:] in FIGURE_FORMATS or archived.stat().st_size > 4 * fresh.stat().st_size:
            return Finding(name, Verdict.DIFFERS, "it is not what the archived numbers give")
        lines = zip_longest(self._lines(archived), self._lines(fresh), fillvalue="")
        for number, (old, new) in enumerate(lines, start=1):
            if old != new:
                return Finding(name, Verdict.DIFFERS, f"line {number} {contrast(old, new)}")
        return Finding(name, Verdict.EQUAL)

    def _lines(self, path: Path) -> list[str]:
        text = path.read_text(encoding="utf-8", errors="replace")
        return (text if self.has_same_libraries else _EMBEDDED_PICTURE.sub("", text)).split("\n")
