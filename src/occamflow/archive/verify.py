"""Verifying an archive, for `occamflow verify`."""

import tempfile
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from occamflow.archive import contents, software
from occamflow.archive.comparison import ArchiveComparison
from occamflow.archive.recompute import Recipe, redraw
from occamflow.archive.report import Finding, Verdict, VerificationReport
from occamflow.archive.unpacking import checksum_faults, unpack
from occamflow.errors import StudyError, listing, located

_LONGEST_PINS = 100_000


def verify_archive(path: Path, is_trusted: bool, cores: str) -> VerificationReport:
    """Check an archive's checksums, recompute its results, and compare them.

    The studies' own Python code is run only if `is_trusted`.
    """
    with tempfile.TemporaryDirectory(prefix="occamflow-") as scratch, located(path):
        unpacked, work = (Path(scratch).resolve() / name for name in ("archive", "work"))
        unpacked.mkdir()
        work.mkdir()
        digests = unpack(path, unpacked)
        faults = checksum_faults(digests, unpacked)
        report = VerificationReport(
            faults=[Finding(name, Verdict.DIFFERS, why) for name, why in faults]
        )
        if not report.faults:
            report.notes.append(f"All {len(digests) - 1:,} files have their checksums.")
        # Even after a wrong checksum, since the recomputation shows which value changed.
        try:
            _recompute(unpacked, work, digests, is_trusted, cores, report)
        except StudyError as error:
            message = str(error).replace(f"{unpacked}/", "")
            if not report.faults:
                raise StudyError(message) from None
            report.notes.append(f"Nothing was recomputed: {message}")
    return report


def _recompute(
    unpacked: Path,
    work: Path,
    digests: Mapping[str, str],
    is_trusted: bool,
    cores: str,
    report: VerificationReport,
) -> None:
    """Run the unpacked archive in the folder `work`, and add the comparison to `report`."""
    recipe = Recipe.read(unpacked, digests.keys())
    if recipe.code and not is_trusted:
        raise StudyError(
            f"recomputing it would run its Python code, {listing(recipe.code)}. Read that, and "
            "if you trust it, add --trust."
        )
    plan = recipe.run(work, cores)
    used = (path for run in plan.runs.values() for path in plan.files_used_by(run))
    report.outside = [str(path) for path in used if not path.is_relative_to(unpacked)]

    if departures := software.departures(_pins(unpacked)):
        more = f", and {len(departures) - 3} more" if len(departures) > 3 else ""
        report.notes.append(f"It was made with {', '.join(departures[:3])}{more}.")
    has_same_source = software.has_our_source(unpacked)
    if not has_same_source:
        report.notes.append("Its copy of occamflow is not the one that is installed here.")
    top = f"{contents.RESULTS}/"
    names = {name.removeprefix(top) for name in digests if name.startswith(top)}
    comparison = ArchiveComparison(
        plan,
        partial(redraw, plan, work, cores),
        unpacked / top,
        names,
        not departures,
        has_same_source,
    )
    report.results = [
        finding._replace(name=top + finding.name) for finding in comparison.findings()
    ]


def _pins(unpacked: Path) -> str:
    """Read the archive's requirements.txt."""
    path = unpacked / contents.REQUIREMENTS
    if not path.is_file() or path.stat().st_size > _LONGEST_PINS:
        raise StudyError(f"{contents.REQUIREMENTS} is missing, or too long.")
    return path.read_text(encoding="utf-8", errors="replace")
