"""Words the verdict under the entropic prior, to stand beside the ordinary one."""

import numpy as np

from occamflow.arrays import Array
from occamflow.report import formats
from occamflow.report.catalogue import captions
from occamflow.report.section import Section, Table
from occamflow.store.layout import Results

_MOST_MODELS = 20
_MODELS_BY_WIDTH = 4
_HEADER = ("model", "prior odds", "× entropic factor", "× Bayes factor", "= posterior odds")


def has_reference(results: Results) -> bool:
    return "entropic_probability" in results.table


def entropic_verdict(results: Results) -> list[str]:
    """Return sentences on which model leads, why, and whether the reference's width decides it."""
    names, logs = _log_factors(results)
    table = results.table
    reference = f"With the entropic prior (reference {table.attrs['reference']})"
    if len(names) < 2:
        return [f"{reference}, there is no other model to weigh {names[0]} against."]
    best, second = names[:2]
    prior, entropic, bayes = (formats.odds(value) for value in logs[:, 0] - logs[:, 1])
    total = (logs[:, 0] - logs[:, 1]).sum()
    errors = table["log_entropic_weight_error"].sel(model=names[:2]).values
    share = formats.probability(table["entropic_probability"].sel(model=best).item())
    if total <= 2 * np.hypot(*errors) + 1e-6:
        outcome = f"{best} and {second} are level, with probability {share} for the first"
    else:
        how = "still leads" if best == results.ranked()[0] else "leads instead"
        outcome = f"{best} {how}, with probability {share}"
    return [
        f"{reference}, {outcome}.",
        f"{best} against {second}: prior odds {prior} × entropic factor {entropic} × "
        f"Bayes factor {bayes} = posterior odds {formats.odds(total)}.",
        *_dependence_on_width(results, best),
    ]


def entropic_section(results: Results) -> Section:
    """Return the section with each model's odds as a product, and their change with the width."""
    names, logs = _log_factors(results)
    against = logs[:, :_MOST_MODELS] - logs[:, :1]
    shares = results.table[["entropic_probability", "probability"]].sel(model=names[:_MOST_MODELS])
    rows = [
        (name, *map(formats.odds, (*factors, factors.sum())), *map(formats.probability, both))
        for name, factors, both in zip(
            names, against.T, shares.to_dataarray().values.T, strict=False
        )
    ]
    note = f"Each model against {names[0]}."
    if "log_tilted_evidence" in results.table:
        note += " At level 'parameter' the Bayes factor is that of the tilted priors."
    header = (*_HEADER, "probability", "without it")
    tables = [Table(header, rows, note=note, unlisted=len(names) - len(rows))]

    by_width = results.read(results.layout.entropy)["entropic_probability"]
    has_widths = by_width.sizes["width"] > 1
    if has_widths:
        peaks = by_width.max("width").values
        shown = by_width.isel(model=np.argsort(-peaks, kind="stable")[:_MODELS_BY_WIDTH])
        rows = [
            (f"×{width:.3g}", *map(formats.probability, at_width))
            for width, at_width in zip(shown["width"].values, shown.values, strict=True)
        ]
        columns = ("width", *shown["model"].values.tolist())
        note = "The probabilities with the entropic prior, as the reference's width is multiplied."
        tables.append(
            Table(columns, rows, note=note, marked=np.flatnonzero(shown["width"] == 1).tolist())
        )
    sentences = [
        "The entropic factor rewards a model whose predictions, made before the data, resemble "
        f"the reference, {results.table.attrs['reference']}. It changes the prior odds, "
        "and no evidence."
    ]
    return Section("Entropic prior", sentences, tables, captions("reference") if has_widths else {})


def _log_factors(results: Results) -> tuple[list[str], Array]:
    """Return the possible models, the best first, and the logarithms of their odds' factors.

    The array has the shape (3, models): the prior probability, the entropic weight and the
    evidence.
    """
    table = results.table
    evidence = table["log_tilted_evidence" if "log_tilted_evidence" in table else "log_evidence"]
    with np.errstate(divide="ignore"):
        logs = np.array(
            [np.log(table["prior_probability"]), table["log_entropic_weight"], evidence]
        )
    order = np.argsort(-logs.sum(0), kind="stable")[: np.isfinite(logs.sum(0)).sum()]
    return [results.models[place] for place in order], logs[:, order]


def _dependence_on_width(results: Results, best: str) -> list[str]:
    """Return a sentence on whether another model leads at some other width of the reference."""
    shares = results.read(results.layout.entropy)["entropic_probability"]
    widths = shares["width"].values
    if len(widths) < 2:
        return []
    leaders = shares.idxmax("model").values
    is_other = shares.max("model").values > shares.sel(model=best).values + 1e-6
    changes = [
        f"{leaders[places[0]]} leads at {widths[places[0]]:.3g} times its width"
        for places in (
            np.flatnonzero(is_other & (widths < 1))[::-1],
            np.flatnonzero(is_other & (widths > 1)),
        )
        if len(places)
    ]
    if changes:
        return [f"That rests on the reference: {', and '.join(changes)}."]
    return [
        f"That holds from {widths.min():.3g} to {widths.max():.3g} times the reference's width."
    ]
