"""The index of a workflow's results, and the page of claims."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jinja2

from occamflow.report import sweeps
from occamflow.report.advice import warnings
from occamflow.report.entropic import entropic_verdict, has_reference
from occamflow.report.models import ranking
from occamflow.report.verdict import robustness, shown_verdict
from occamflow.store.layout import Results
from papers.claims.table import read_claims
from papers.jobs import IndexFigure

_MOST_MODELS, _MOST_WARNINGS = 5, 5
_VARIABLES = ["model", "probability", "log_evidence", "log_evidence_error", "entropic_probability"]


def index_page(
    figures: list[IndexFigure], studies: Mapping[str, Results], claims: Path | None
) -> str:
    """Return the HTML of the index. `studies` are keyed by the names of their folders."""
    sections: dict[str, list[IndexFigure]] = {}
    for figure in figures:
        sections.setdefault(figure.heading, []).append(figure)
    return _page(
        "index.html",
        sections=sections,
        studies={name: _about(results) for name, results in studies.items()},
        claims=read_claims(claims) if claims else [],
    )


def claims_page(claims: Path) -> str:
    return _page("claims.html", claims=read_claims(claims))


def _about(results: Results) -> dict[str, Any]:
    """Return what the index says of one study."""
    entropic = entropic_verdict(results) if has_reference(results) else []
    return {
        "title": results.table.attrs["title"],
        "is_simulated": bool(results.data.attrs["simulated"]),
        "verdicts": [shown_verdict(results), robustness(results), *entropic[:1]],
        "warnings": warnings(results)[:_MOST_WARNINGS],
        "table": ranking(results, _VARIABLES, _MOST_MODELS),
        "sweeps": sweeps.sections(results),
    }


def _number(value: float, digits: int = 5) -> str:
    from occamflow.report.style import tick_text  # which loads matplotlib

    return tick_text(float(f"{value:z.{digits}g}"))


def _page(template: str, **contents: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("papers"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["number"] = _number
    return environment.get_template(template).render(contents)
