"""Words what the summary and the terminal say of a model with `subsets`."""

from collections.abc import Iterator

import numpy as np
import xarray as xr

from occamflow.datasets.subsets import GROUP
from occamflow.errors import listing
from occamflow.report import formats
from occamflow.report.catalogue import captions
from occamflow.report.section import Section, Table
from occamflow.report.substitutes import substitutes
from occamflow.store.checks import checks_in
from occamflow.store.layout import Results

_MOST_TERMS, _MOST_SUBSETS = 40, 10


def by_probability(subsets: xr.Dataset, most: int) -> xr.Dataset:
    """Return the `most` terms of highest inclusion probability, in that order."""
    order = np.argsort(-subsets["log_inclusion_bayes_factor"].values, kind="stable")
    return subsets.isel(term=order[:most])


def under_other_priors(results: Results, terms: xr.DataArray) -> xr.DataArray:
    """Return the inclusion probabilities of these terms, along (prior, width, term)."""
    return checks_in(results).inclusion["inclusion_probability"].sel(term=terms.values)


def sentences(results: Results) -> list[str]:
    """Say which terms matter and whether that survives the prior, if any model has subsets."""
    if (model := checks_in(results).model_with_subsets) is None:
        return []
    return [_terms_that_are_in(results, model), *_stand_ins(results, model)]


def _stand_ins(results: Results, model: str) -> Iterator[str]:
    """Yield a sentence for each set of terms that stand in for each other."""
    subsets = results.fit(model, GROUP)
    terms, shares = subsets["term"].values, subsets["inclusion_probability"].values
    for places, chance in substitutes(results.fit(model)["included"].values.astype(bool)):
        named = (f"{terms[at]} ({formats.probability(shares[at])})" for at in places)
        # It is counted in the draws, which give two digits.
        probability = "above 0.99" if chance > 0.995 else f"{chance:.2f}"
        yield (
            f"The terms {listing(named)} stand in for each other, as nearly collinear terms do: "
            f"at least one of them is in, with probability {probability}."
        )


def _terms_that_are_in(results: Results, model: str) -> str:
    """Say which terms are more probably in than out, and for which the prior decides that."""
    subsets = by_probability(results.fit(model, GROUP), results.fit(model, GROUP).sizes["term"])
    probability = subsets["inclusion_probability"]
    terms, is_in = subsets["term"].values, probability.values > 0.5
    named = [
        f"{term} ({formats.probability(share)})"
        for term, share in zip(terms[is_in], probability.values[is_in], strict=True)
    ]
    first = f"In {model}, no term is more probably in than out."
    if named:
        first = f"In {model}, these terms are more probably in than out: {listing(named, most=12)}."
    others = under_other_priors(results, subsets["term"]).values
    turns = terms[np.where(is_in, others < 0.5, others > 0.5).any((0, 1))]
    change = "the coefficients' scale or the prior odds of inclusion"
    if len(turns):
        return f"{first} That changes for {listing(turns)} with a factor of 10 in {change}."
    if np.isnan(others).any():
        return first
    return f"{first} That survives a factor of 10 in {change}."


def sections(results: Results) -> Iterator[Section]:
    """Yield the section on which terms matter, if any model has subsets."""
    if (model := checks_in(results).model_with_subsets) is None:
        return
    subsets = results.fit(model, GROUP)
    tables = [_terms(results, model, subsets), _best_subsets(subsets)]
    yield Section(
        "Which terms matter", sentences(results), tables, captions("inclusion", "subsets")
    )


def _terms(results: Results, model: str, subsets: xr.Dataset) -> Table:
    """Tabulate each term's inclusion probability, as written and under other priors."""
    shown = by_probability(subsets, _MOST_TERMS)
    others = under_other_priors(results, shown["term"]).stack(change=("prior", "width"))
    names = ("inclusion_probability", "inclusion_probability_error", "log_inclusion_bayes_factor")
    is_sampled = shown["inclusion_probability_error"].max() > 1e-4
    rows = [
        (
            term,
            formats.probability(probability),
            f"{error:.4f}" if is_sampled else "",
            formats.logarithm(log_factor, 1),
            *("" if np.isnan(share) else f"{share:.2f}" for share in changed),
        )
        for term, probability, error, log_factor, changed in zip(
            *(shown[name].values.tolist() for name in ("term", *names)), others.values, strict=True
        )
    ]
    changes = (f"{prior} ×{width:g}" for prior, width in others["change"].values)
    prior = formats.probability(subsets["prior_inclusion_probability"].item())
    note = (
        f"The probability that each term of {model} is in, which was {prior} before the data. B is "
        "the Bayes factor for including it. The last columns give the probability with one prior "
        "changed."
    )
    header = ("term", "probability", "error", "ln B", *changes)
    return Table(header, rows, note=note, unlisted=subsets.sizes["term"] - len(rows))


def _best_subsets(subsets: xr.Dataset) -> Table:
    """Tabulate the most probable subsets, with the terms of each."""
    best, terms = subsets.isel(subset=slice(_MOST_SUBSETS)), subsets["term"].values
    rows = [
        (
            formats.probability(probability),
            str(is_in.sum()),
            listing(terms[is_in], most=15) or "none",
        )
        for probability, is_in in zip(
            best["subset_probability"].values, best["includes"].values, strict=True
        )
    ]
    note = "The most probable subsets:"
    header = ("probability", "size", "terms")
    return Table(header, rows, (2,), note, unlisted=subsets.sizes["subset"] - len(rows))
