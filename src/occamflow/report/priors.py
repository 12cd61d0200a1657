"""Builds the summary's sections on the priors: what they were, and how much rests on them."""

import numpy as np

from occamflow.errors import listing
from occamflow.report import formats
from occamflow.report.catalogue import captions
from occamflow.report.section import Section, Table
from occamflow.report.sensitivity import Reversal, SensitivityCurve, sensitivity_curves
from occamflow.store.checks import CONFIRMED, checks_in
from occamflow.store.layout import Results

_MOST_PRIORS, _MOST_FAMILIES, _MOST_CURVES = 400, 200, 40
_WIDTHS = (0.01, 0.1, 0.5, 1, 2, 10, 100, 1000)
# By whether the leader's evidence and the rival's are confirmed, or only lower bounds.
_BOUNDS = {(True, True): "{}", (False, True): "≥ {}", (True, False): "≤ {}", (False, False): "{}?"}


def prior_section(results: Results) -> Section:
    """Return the section that lists each likelihood and each prior, with its origin."""
    priors = checks_in(results).priors
    # A cell has one line, so the statements need a mark between them.
    statements = (
        "; ".join(likelihood.splitlines()) for likelihood in priors["likelihood"].values.tolist()
    )
    families = list(zip(priors["family"].values.tolist(), statements, strict=True))
    likelihoods = Table(
        ("model", "likelihood"),
        families[:_MOST_FAMILIES],
        (0, 1),
        unlisted=max(len(families) - _MOST_FAMILIES, 0),
    )
    shown = priors.isel(entry=slice(_MOST_PRIORS))
    everyone = priors["family"].values.tolist()
    names = ("parameter", "prior", "written", "origin", "models")
    rows = [
        (
            name,
            used,
            written if "".join(written.split()) != "".join(used.split()) else "",
            origin,
            "all" if models.split("\n") == everyone else listing(models.split("\n"), most=6),
        )
        for name, used, written, origin, models in zip(
            *(shown[name].values.tolist() for name in names), strict=True
        )
    ]
    marked = [place for place, row in enumerate(rows) if "data" in row[3]]
    note = "A prior set from the observed data uses them twice, and cannot be known in advance."
    table = Table(
        ("parameter", "prior as used", "written as", "origin", "models"),
        rows,
        range(5),
        note * any("observed" in row[3] for row in rows),
        marked,
        priors.sizes["entry"] - len(rows),
    )
    return Section("Models and priors", (), [likelihoods, table])


def sensitivity_section(results: Results) -> Section:
    """Return the section with the leader's log Bayes factor against each prior's width."""
    sensitivity = checks_in(results).sensitivity
    curves = sensitivity_curves(results, sensitivity)
    calls = checks_in(results).calls
    cost = []
    if calls is not None:
        cost = [f"The checks made {calls:,} further calls of your log likelihoods."]
    if not curves:
        return Section("Prior sensitivity", ["The leading models have no prior to vary.", *cost])
    places = np.searchsorted(sensitivity["width"].values, _WIDTHS)
    best, has_rival = sensitivity["model"].values[0], bool(curves[0].rival)
    rows = [
        (
            curve.prior,
            curve.rival,
            *(_cell(curve, place) for place in places),
            "; ".join(map(_reversal_text, curve.reversals)),
        )
        for curve in curves[:_MOST_CURVES]
    ]
    note = f"ln B, the log Bayes factor for {best}," if has_rival else f"ln Z of {best},"
    note += (
        " with the width of one prior multiplied in every model that shares it. A blank is a width "
        "that the prior cannot take, at which the likelihood is undefined, or that leaves out the "
        "fit."
    )
    if any(mark in cell for row in rows for cell in row[2:-1] for mark in "≥≤?"):
        note += " Where a refit would have cost too much, ≥ and ≤ mark bounds, and ? an estimate."
    header = ("prior", "against", *(f"×{width:g}" for width in _WIDTHS), "flips at")
    marked = [
        place
        for place, curve in enumerate(curves)
        if any(reversal.is_plausible for reversal in curve.reversals)
    ]
    table = Table(header, rows, (0, 1, len(header) - 1), note, marked, len(curves) - len(rows))
    return Section("Prior sensitivity", cost, [table], captions("sensitivity"))


def _cell(curve: SensitivityCurve, place: int) -> str:
    """Format a curve's value at one width, marked if it is only a bound."""
    value = formats.logarithm(curve.values[place], 1)
    bound = _BOUNDS[bool(curve.is_leader_confirmed[place]), bool(curve.is_rival_confirmed[place])]
    return value and bound.format(value)


def _reversal_text(reversal: Reversal) -> str:
    notes = [] if reversal.status == CONFIRMED else [reversal.status]
    if reversal.is_beyond_data:
        notes.append("beyond the data")
    note = f" ({', '.join(notes)})" if notes else ""
    return f"×{float(f'{reversal.width:.2g}'):,g}{note}: {reversal.changed_prior}"
