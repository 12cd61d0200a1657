"""The verdict and the ranking, in words and in formatted numbers."""

import math
from collections.abc import Sequence

from occamflow.errors import listing
from occamflow.store.layout import Results

RANKING_HEADER = (
    "model",
    "probability",
    "ln Z",
    "error",
    "best fit",
    "Occam factor",
    "prior",
    "method",
)
_DECISIVE = 0.95
_LEANING = 0.75
_ROWS_IN_TERMINAL = 20


def probability(value: float) -> str:
    return f"{value:.4f}" if value >= 1e-4 else f"{value:.1e}" if value else "0"


def estimate(mean: float, sd: float) -> tuple[str, str]:
    """A mean to the digits that its sd supports, and the sd."""
    if not (sd > 0 and math.isfinite(sd) and math.isfinite(mean)):
        return f"{mean:.6g}", f"{sd:.2g}"
    digits = math.floor(math.log10(max(abs(mean), sd))) - math.floor(math.log10(sd)) + 2
    return f"{mean:#.{min(digits, 16)}g}".rstrip("."), f"{sd:#.2g}".rstrip(".")


def verdict(results: Results) -> str:
    best, *others = results.ranked()
    if not others:
        log_evidence = results.table["log_evidence"].item()
        return f"{best} has ln Z = {log_evidence:.3f}. There is no other model to compare it with."
    first, second = results.table["probability"].sel(model=[best, others[0]]).values
    chances = f"probability {probability(first)}, against {probability(second)} for {others[0]}"
    if first >= _DECISIVE:
        return f"Of these models, the data favour {best}: {chances}."
    if first >= _LEANING:
        return f"Of these models, the data lean towards {best}: {chances}."
    return f"Inconclusive: {best} leads with {chances}."


def ranking(results: Results) -> list[tuple[str, ...]]:
    table = results.table.sel(model=results.ranked())
    numbers = ("log_evidence", "log_evidence_error", "max_log_likelihood", "log_occam_factor")
    columns = [
        table["model"].values.tolist(),
        map(probability, table["probability"].values),
        *([f"{value:.3f}" for value in table[name].values] for name in numbers),
        map(probability, table["prior_probability"].values),
        table["method"].values.tolist(),
    ]
    return list(zip(*columns, strict=True))


def warnings(results: Results) -> list[tuple[str, str]]:
    """Each distinct warning, with the models that carry it."""
    carriers: dict[str, list[str]] = {}
    for name in results.ranked():
        for warning in results.table["warnings"].sel(model=name).item().splitlines():
            carriers.setdefault(warning, []).append(name)
    return [(listing(names, most=4), warning) for warning, names in carriers.items()]


def for_terminal(results: Results) -> str:
    rows = [RANKING_HEADER, *ranking(results)]
    lines = _aligned([[*row[:4], row[-1]] for row in rows[: 1 + _ROWS_IN_TERMINAL]])
    if (hidden := len(rows) - len(lines)) > 0:
        lines.append(f"and {hidden} more")
    notes = [f"Warning for {names}: {warning}" for names, warning in warnings(results)]
    if gaps := results.data.attrs["rows_with_gaps"]:
        notes.append(f"{gaps:,} row(s) with a missing value were left out.")
    parts = [verdict(results), "", *lines, *[""] * bool(notes), *notes[:_ROWS_IN_TERMINAL]]
    # A name must not carry control codes to the terminal.
    return "\n".join("".join(c if c.isprintable() else " " for c in part) for part in parts)


def _aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:-1], widths[1:]), row[-1]])
        for row in rows
    ]
