"""What verification found, and its wording."""

from collections import Counter
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import zip_longest
from typing import NamedTuple

KNOCK_ON = "as the numbers behind it do"
_SHOWN = 60
VERIFIED, DISAGREES, INCOMPLETE = 0, 1, 3  # exit statuses


class Verdict(StrEnum):
    """How one archived result compares with its recomputation."""

    IDENTICAL = "identical"
    EQUAL = "equal within the reported error"
    PARTLY = "equal in part"
    NOT_COMPARED = "not compared"
    DIFFERS = "differs"


class Finding(NamedTuple):
    """The verdict on one file, with any reason for it."""

    name: str
    verdict: Verdict
    detail: str = ""


@dataclass
class VerificationReport:
    """All that `occamflow verify` found."""

    notes: list[str] = field(default_factory=list)
    faults: list[Finding] = field(default_factory=list)  # of the archive itself
    results: list[Finding] = field(default_factory=list)
    outside: list[str] = field(default_factory=list)  # files that the recomputation had to read

    @property
    def _differing(self) -> list[Finding]:
        """The results that differ, with causes before their knock-on effects."""
        differing = (finding for finding in self.results if finding.verdict is Verdict.DIFFERS)
        return sorted(differing, key=lambda finding: finding.detail == KNOCK_ON)

    @property
    def _open(self) -> list[str]:
        """The files that could not be compared in full."""
        verdicts = (Verdict.PARTLY, Verdict.NOT_COMPARED)
        return [finding.name for finding in self.results if finding.verdict in verdicts]

    @property
    def status(self) -> int:
        """The command's exit status."""
        if not self.results or self.faults or self._differing:
            return DISAGREES
        return INCOMPLETE if self._open or self.outside else VERIFIED

    def lines(self) -> list[str]:
        """Return the report as printed: a line for each result, the notes, and the conclusion."""
        width = min(max((len(finding.name) for finding in self.results), default=0), 50)
        rows = [
            f"{finding.name:{width}}  {finding.verdict}"
            + f" ({finding.detail})" * bool(finding.detail)
            for finding in self.results
        ]
        counts = Counter(finding.verdict for finding in self.results)
        tally = ", ".join(
            f"{counts[verdict]:,} {verdict}" for verdict in Verdict if counts[verdict]
        )
        ending = [f"Verified. Of the results, {tally}."]
        if self.status == INCOMPLETE:
            ending = [f"The numbers agree, but not all could be checked. Of the results, {tally}."]
            if self._open:
                ending += [
                    "These could not be compared in full:",
                    *(f"  {name}" for name in self._open),
                ]
            if self.outside:
                ending += ["Its functions read these, outside the archive:"]
                ending += [f"  {name}" for name in self.outside]
        elif self.status == DISAGREES:
            first = [*self.faults, *self._differing[:1]]
            ending = ["NOT VERIFIED.", *(f"{finding.name}: {finding.detail}" for finding in first)]
        return [*rows, *[""] * bool(rows), *self.notes, *ending]


def contrast(archived: object, recomputed: object) -> str:
    """Word the difference between two values. Long texts are cut to where they part."""
    old, new = str(archived), str(recomputed)
    if max(len(old), len(new)) > _SHOWN:
        parting = next(i for i, pair in enumerate(zip_longest(old, new)) if pair[0] != pair[1])
        start = max(parting - _SHOWN // 2, 0)
        old, new = (_cut(text, start) for text in (old, new))
    if isinstance(recomputed, str):
        old, new = repr(old), repr(new)
    return f"is {old} in the archive, but {new} recomputed"


def _cut(text: str, start: int) -> str:
    end = start + _SHOWN
    return "..." * (start > 0) + text[start:end] + "..." * (end < len(text))
