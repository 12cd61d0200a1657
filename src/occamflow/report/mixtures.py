"""Tabulates the components of a mixture, and the rows that belong to them."""

from collections.abc import Iterator

import numpy as np

from occamflow.errors import listing
from occamflow.report.section import Table
from occamflow.store.layout import Results

_MOST_LISTED = 10  # rows of the data


def component_tables(results: Results, model: str) -> Iterator[Table]:
    """Yield a table for each observed column that the model describes as a mixture."""
    for column in results.observed if results.has_curves(model) else ():
        if results.fit_of(model, "fitted", column).attrs.get("components", 0) < 2:
            continue
        parts = results.fit_of(model, "components", column)
        membership, numbers = parts["membership"].values, parts["row_number"].values
        rows = []
        for component, shares in zip(parts["law"].values.tolist(), membership.T, strict=True):
            likely = numbers[np.flatnonzero(shares > 0.5)].tolist()
            which = listing(likely) if len(likely) <= _MOST_LISTED else ""
            rows.append((component, f"{shares.sum():,.1f}", f"{len(likely):,}", which))
        note = (
            f"Components of {column} in {model}. The fit's file has each row's probability of "
            "belonging to each."
        )
        header = ("component", "expected rows", "more likely than not", "which rows")
        yield Table(header, rows, (0, 3), note)
