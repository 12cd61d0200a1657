"""Gathers the warnings that a summary shows, each with what to do about it."""

from collections.abc import Iterator

from occamflow.errors import listing
from occamflow.report.adequacy import adequacies
from occamflow.store.checks import checks_in
from occamflow.store.layout import Results

_NOTABLE = 0.01  # the probability below which a model's poor fit is no news


def warnings(results: Results) -> list[tuple[str, str]]:
    """Return each distinct warning after the models that carry it. The leader's come first."""
    ranked = results.ranked()
    stored = dict(zip(results.models, results.table["warnings"].values.tolist(), strict=True))
    pairs = [*_poor_fits(results), *_end_of_family(results, ranked[0])]
    pairs += [(name, line) for name in ranked for line in stored[name].splitlines()]
    rank = {name: place for place, name in enumerate(ranked)}
    carriers: dict[str, list[str]] = {}
    for name, warning in sorted(pairs, key=lambda item: rank[item[0]]):
        carriers.setdefault(warning, []).append(name)
    return [(listing(names, most=4), warning) for warning, names in carriers.items()]


def _poor_fits(results: Results) -> Iterator[tuple[str, str]]:
    """Yield a warning for each fairly probable model in which the predictive check finds fault."""
    for name, adequacy in adequacies(checks_in(results).predictive).items():
        if adequacy.test and results.table["probability"].sel(model=name) >= _NOTABLE:
            opening = (
                "It passes the predictive check, but"
                if adequacy.fits
                else "The predictive check fails:"
            )
            fitted = results.fit_of(name, "fitted", adequacy.observed or results.observed[0])
            yield (
                name,
                f"{opening} {adequacy.finding}. {adequacy.advice(fitted.attrs.get('family', ''))}.",
            )


def _end_of_family(results: Results, best: str) -> Iterator[tuple[str, str]]:
    """Yield a warning if the best model lies at an end of its family's range under `each`."""
    attributes = results.fit(best).attrs
    for key, values in results.study["models"][attributes["family"]].get("each", {}).items():
        value = attributes[f"each_{key}"]
        # Counts seldom go below 1, so a family that starts there has no smaller members.
        is_least = value == min(values) and value not in (0, 1)
        if len(values) > 1 and (is_least or value == max(values)):
            end, way = ("smallest", "below") if is_least else ("largest", "beyond")
            yield (
                best,
                f"It has the {end} {key} of its family, so a better model may lie {way}. "
                f"Extend the range of {key} under 'each', unless that is a real limit.",
            )
