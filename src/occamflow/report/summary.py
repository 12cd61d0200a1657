"""The evidence summary, in Markdown and as one self-contained page."""

import base64
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import jinja2

from occamflow.report import wording
from occamflow.report.catalogue import KINDS
from occamflow.store.layout import Results

_MOST_COEFFICIENTS = 60
_CURVE_COLUMNS = {
    "residual_sum_of_squares": ("V", ".6g"),
    "residual_sd": ("residual sd", ".4g"),
    "shrinkage": ("shrinkage k", ".6f"),
    "log_evidence": ("ln Z", ".3f"),
    "log_evidence_steepest_descents": ("steepest descents", ".3f"),
    "log_evidence_closed_form": ("closed form", ".3f"),
}


class Section(NamedTuple):
    heading: str
    note: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    text_columns: Sequence[int] = (0,)


def summary_text(results: Results, suffix: str) -> str:
    """`suffix` is '.md' or '.html'."""
    is_page = suffix == ".html"
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("occamflow.report"),
        autoescape=is_page,
        finalize=None if is_page else _markdown_text,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    figures = {}
    for kind, caption in KINDS.items():
        picture = (results.layout.figures / f"{kind}.png").read_bytes() if is_page else b""
        figures[kind] = (caption, base64.b64encode(picture).decode())
    return environment.get_template(f"summary{suffix}").render(
        title=results.table.attrs["title"],
        verdict=wording.verdict(results),
        warnings=wording.warnings(results),
        sections=[section for section in _sections(results) if section.rows],
        figures=figures,
        about=_about(results),
    )


def _markdown_text(value: Any) -> str:
    # Only where a character could start markup, so that the source stays readable.
    markup = r"[\\`*<>|&$~#]|\](?=[(\[:])|(?<![^\W_])_|_(?![^\W_])|^[-+=](?=\D)"
    return re.sub(markup, r"\\\g<0>", " ".join(str(value).split()))


def _about(results: Results) -> str:
    data = results.data
    observed = data[data.attrs["observed"]]
    gaps = data.attrs["rows_with_gaps"]
    return (
        f"{observed.size:,} {'simulated ' * int(data.attrs['simulated'])}rows of "
        f"{observed.attrs['long_name']}"
        + f", after leaving out {gaps:,} with a missing value" * bool(gaps)
        + f". Seed {results.table.attrs['seed']}."
    )


def _sections(results: Results) -> Iterator[Section]:
    note = "In natural logarithms, ln Z = best fit + Occam factor. The error is numerical."
    yield Section("Models", note, wording.RANKING_HEADER, wording.ranking(results), (0, 7))

    best = results.ranked()[0]
    fit, parameters = results.fit(best), results.fit(best, "parameters")
    columns = (parameters[name].values.tolist() for name in ("parameter", "mean", "sd", "prior"))
    rows = [
        (name, *wording.estimate(mean, sd), prior)
        for name, mean, sd, prior in zip(*columns, strict=True)
    ]
    header = ("parameter", "mean", "sd", "prior")
    yield Section(f"Parameters of {best}", fit.attrs["likelihood"], header, rows, (0, 3))

    if "basis_prior" in fit.attrs:
        form = "power" if "power" in results.fit(best, "posterior").dims else "term"
        moments = results.fit(best, "powers" if form == "power" else "coefficients")
        columns = (moments[name].values.tolist() for name in (form, "mean", "sd"))
        terms = [
            (term, *wording.estimate(mean, sd)) for term, mean, sd in zip(*columns, strict=True)
        ]
        note = (
            f"Prior: {fit.attrs['basis_prior']}. Coefficients are correlated: to evaluate the "
            "curve, take their full digits and covariance from the fit's file."
        )
        yield Section(
            f"Coefficients of {best}", note, ("term", "mean", "sd"), terms[:_MOST_COEFFICIENTS]
        )

    curves = [
        (
            name,
            *(
                format(own[key].item(), style) if key in own else ""
                for key, (_, style) in _CURVE_COLUMNS.items()
            ),
        )
        for name in results.possible()
        if "residual_sum_of_squares" in (own := results.fit(name))
    ]
    note = "V is the least sum of squares. The last two columns are Gull's approximations to ln Z."
    yield Section(
        "Curves", note, ("model", *(label for label, _ in _CURVE_COLUMNS.values())), curves
    )
