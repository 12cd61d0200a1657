"""Warnings, each with what to do about it."""

from collections.abc import Iterator

from occamflow.errors import listing
from occamflow.report.adequacy import adequacies
from occamflow.store.checks import checks_in
from occamflow.store.layout import Results

_NOTABLE = 0.01  # the probability below which a model's poor fit is no news


def warnings(results: Results) -> list[tuple[str, str]]:
    """Each distinct warning, with the models that carry it. The leader's come first."""
    ranked = results.ranked()
    own = dict(zip(results.models, results.table["warnings"].values.tolist(), strict=True))
    found = [*_poor_fits(results), *_end_of_family(results, ranked[0])]
    found += [(name, line) for name in ranked for line in own[name].splitlines()]
    rank = {name: place for place, name in enumerate(ranked)}
    carriers: dict[str, list[str]] = {}
    for name, warning in sorted(found, key=lambda item: rank[item[0]]):
        carriers.setdefault(warning, []).append(name)
    return [(listing(names, most=4), warning) for warning, names in carriers.items()]


def _poor_fits(results: Results) -> Iterator[tuple[str, str]]:
    for name, own in adequacies(checks_in(results).predictive).items():
        if own.test and results.table["probability"].sel(model=name) >= _NOTABLE:
            opening = (
                "It passes the predictive check, but" if own.fits else "The predictive check fails:"
            )
            fitted = results.fit_of(name, "fitted", own.observed or results.observed[0])
            yield name, f"{opening} {own.finding}. {own.advice(fitted.attrs.get('family', ''))}."


def _end_of_family(results: Results, best: str) -> Iterator[tuple[str, str]]:
    about = results.fit(best).attrs
    for key, values in results.study["models"][about["family"]].get("each", {}).items():
        value = about[f"each_{key}"]
        # Counts seldom go below 1, so a family that starts there has no smaller members.
        is_least = value == min(values) and value not in (0, 1)
        if len(values) > 1 and (is_least or value == max(values)):
            end, way = ("smallest", "below") if is_least else ("largest", "beyond")
            yield (
                best,
                f"It has the {end} {key} of its family, so a better model may lie {way}. "
                f"Extend the range of {key} under 'each', unless that is a real limit.",
            )
