"""The index of a workflow's results, and the page of claims."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import jinja2

from occamflow.papers.claims.table import read_claims
from occamflow.report import sweeps, wording
from occamflow.store.layout import Results

_MOST_MODELS = 5
_DIGITS = 5


class Shown(NamedTuple):
    """A figure as the index presents it."""

    name: str
    heading: str
    title: str
    caption: str


def index_page(figures: list[Shown], studies: Mapping[str, Results], claims: Path | None) -> str:
    """`studies` are by the names of their folders."""
    sections: dict[str, list[Shown]] = {}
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
    table = results.table.sel(model=results.ranked()[:_MOST_MODELS])
    columns = ("model", "probability", "log_evidence", "log_evidence_error")
    return {
        "title": table.attrs["title"],
        "is_simulated": bool(results.data.attrs["simulated"]),
        "verdict": wording.verdict(results),
        "warnings": wording.warnings(results),
        "sweeps": sweeps.sections(results),
        "rows": list(zip(*(table[name].values.tolist() for name in columns), strict=True)),
        "hidden": len(results.models) - table.sizes["model"],
    }


def _number(value: float, digits: int = _DIGITS) -> str:
    if not math.isfinite(value):
        return str(value)
    mantissa, _, exponent = f"{value + 0.0:.{digits}g}".replace("-", "−").partition("e")
    raised = exponent.translate(str.maketrans("0123456789−", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻", "+"))
    return f"{mantissa}×10{raised.lstrip('⁰').replace('⁻⁰', '⁻')}" if exponent else mantissa


def _page(template: str, **contents: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("occamflow.papers"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"number": _number, "probability": wording.probability}
    return environment.get_template(template).render(contents)
