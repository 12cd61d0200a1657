"""Renders the summary, in Markdown or as one self-contained HTML page."""

import base64
import json
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import jinja2

from occamflow.errors import printable
from occamflow.report import models, priors, subsets, sweeps
from occamflow.report.advice import warnings
from occamflow.report.data import data_read
from occamflow.report.entropic import entropic_section, entropic_verdict, has_reference
from occamflow.report.section import Section
from occamflow.report.varying import varying_section
from occamflow.report.verdict import robustness, shown_verdict
from occamflow.store.layout import Results

_MOST_WARNINGS = 30
_MARKUP = re.compile(
    r"[\\`*<>|&$~#]|\](?=[(\[:])|(?<![^\W_])_|_(?![^\W_])"  # anywhere
    r"|^[-+=](?=\D|$)|^\d+[.)](?=\s|$)"  # a list or a rule
    r"|:(?=//)|(?<=www)\.|@"  # a bare link
)


def summary_text(
    results: Results,
    suffix: str,
    command: str | None,
    picture: Callable[[str], bytes] | None = None,
) -> str:
    """Return the summary in the format of `suffix`, which is ".md" or ".html".

    `command` is one that makes these results again, if there is any. `picture` returns a figure as
    PNG from its name. Without it, the stored figures are used.
    """
    all_warnings = warnings(results)
    tally, of_groups = sweeps.of_groups(results)
    headline, *details = *tally, shown_verdict(results)
    contents = {
        "title": results.table.attrs["title"],
        "verdict": headline,
        "entropic": entropic_verdict(results) if has_reference(results) else [],
        "notes": list(filter(None, [*details, robustness(results), data_read(results)])),
        "of_group": _of_group(results),
        "warnings": all_warnings[:_MOST_WARNINGS],
        "more_warnings": max(len(all_warnings) - _MOST_WARNINGS, 0),
        "sections": [_trimmed(section) for section in (*of_groups, *_sections_named(results))],
        "provenance": _provenance(results),
        "command": command,
    }

    def encoded(name: str) -> str:
        stored = results.layout.figures / f"{name}.png"
        return base64.b64encode(picture(name) if picture else stored.read_bytes()).decode()

    return _template(suffix).render(contents, picture=encoded)


def _template(suffix: str) -> jinja2.Template:
    """Return the template of a format, set up to escape every value for that format."""
    is_page = suffix == ".html"
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("occamflow.report"),
        autoescape=is_page,
        finalize=_page_text if is_page else _markdown_text,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    return environment.get_template(f"summary{suffix}")


def _page_text(value: Any) -> Any:
    """Replace the control characters in a plain string. A macro's markup passes as it is."""
    return printable(value) if type(value) is str and not value.isprintable() else value


def _markdown_text(value: Any) -> str:
    """Escape a value only where a character could start markup, so the source stays readable."""
    text = " ".join(printable(str(value)).split())
    if hasattr(value, "__html__"):  # marked safe in the template
        return text
    return _MARKUP.sub(lambda match: f"{match[0][:-1]}\\{match[0][-1]}", text)


def _sections(results: Results) -> Iterator[Section]:
    """Yield the sections on a single comparison, in their order on the page."""
    yield models.evidence_section(results)
    if has_reference(results):
        yield entropic_section(results)
    yield from subsets.sections(results)
    if "varying" in results.table.dims:
        yield varying_section(results)
    yield priors.prior_section(results)
    yield priors.sensitivity_section(results)
    yield models.fit_section(results)
    yield models.parameter_section(results)
    yield models.misfit_section(results)


def _sections_named(results: Results) -> Iterator[Section]:
    """Yield those sections, headed with their group if the study has `by`, and then any sweep's."""
    note = _of_group(results)
    yield from (replace(section, heading=section.heading + note) for section in _sections(results))
    yield from sweeps.sections(results)


def _of_group(results: Results) -> str:
    """Return what follows a heading to say which group of `by` it is about, if any."""
    return f" ({results.shown_group})" if results.shown_group else ""


def _trimmed(section: Section) -> Section:
    return replace(section, tables=[table.trimmed() for table in section.tables if table.rows])


def _provenance(results: Results) -> list[tuple[str, str]]:
    """Return the names and values that identify the data, the seed and the code."""
    attributes = results.table.attrs
    files = json.loads(attributes["files_sha256"])
    is_in_a_file = attributes["data_sha256"] in files.values()
    versions = ", ".join(
        f"{name} {version}" for name, version in json.loads(attributes["versions"]).items()
    )
    of_values = ("SHA-256 of the data's values", attributes["data_sha256"])
    return [
        *([] if is_in_a_file else [of_values]),
        *((f"SHA-256 of {name}", digest) for name, digest in files.items()),
        ("Seed", str(attributes["seed"])),
        ("Versions", versions),
        ("SHA-256 of the code", attributes["code_sha256"]),
    ]
