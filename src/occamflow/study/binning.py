"""A list of events as counts in equal bins."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from occamflow import limits
from occamflow.errors import StudyError, listing
from occamflow.model.scope import Scope
from occamflow.study.numbers import number
from occamflow.study.schema import Binning
from occamflow.study.tables.table import Table, name_for

COUNT = "count"


def binned(table: Table, settings: Binning, constants: Mapping[str, float]) -> Table:
    """Bins include their lower edge. Without `start`, edges are multiples of the width."""
    name = Scope(table.names.keys()).column(name_for(settings.column, ()))
    if name is None or name == COUNT:
        raise StudyError(f"cannot bin '{settings.column}'. The columns are {listing(table.names)}.")
    events = table.numbers(name)
    events = events[~np.isnan(events)]
    gaps = len(table.row_numbers) - len(events)
    width = number(settings.width, constants)
    if width <= 0:
        raise StudyError("'width' must be positive.")
    origin = number(settings.start or "0", constants)

    def position(times: np.ndarray) -> np.ndarray:
        # Rounded, so that 0.3 lies on an edge of bins 0.1 wide.
        return np.round((times - origin) / width, 9)

    places = np.floor(position(events))
    first = 0 if settings.start else places.min(initial=np.inf)
    stop = places.max(initial=-np.inf) + 1
    if settings.end:
        stop = np.floor(position(np.array(number(settings.end, constants))))
    if not 0 < stop - first <= limits.ROWS:
        raise StudyError(
            f"this must make from 1 to {limits.ROWS:,} bins. Check the events and the width."
        )
    inside = places[(places >= first) & (places < stop)] - first
    counts = np.bincount(inside.astype(int), minlength=int(stop - first))
    centres = origin + width * (np.arange(first, stop) + 0.5)
    return replace(Table.of({name: centres, COUNT: counts}), earlier_gaps=gaps)
