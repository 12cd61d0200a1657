"""The `bin` key, which turns a list of events into counts in equal bins."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from occamflow import limits
from occamflow.arrays import Array
from occamflow.errors import StudyError, listing
from occamflow.model.parser import loose_name
from occamflow.model.scope import Scope
from occamflow.study.numbers import number
from occamflow.study.reading import Cause
from occamflow.study.schema import Binning
from occamflow.study.tables.table import DataTable, name_for

COUNT = "count"

_NEARBY = 20  # the distinct times from which the rate at an end is judged
_UNLIKELY = 1e-3
_FEWEST_STEPS = 7  # between rows, to judge whether they are evenly spaced
_EVEN = 1.15  # the longest of even steps over the shortest, which allows for months


def binned(
    table: DataTable, settings: Binning, constants: Mapping[str, float], is_measured: bool
) -> DataTable:
    """Return a table of the bins' centres and their counts.

    Bins include their lower edge. Without `start`, the edges are multiples of the width. If the
    table `is_measured`, and not simulated, an outer bin that seems partly observed is refused.
    """
    name = _column(table, settings.column)
    if name == COUNT:
        raise StudyError(f"cannot bin '{name}', as the counts take that name. Rename it.")
    events = table.numbers(name)
    weights = _events_per_row(table, settings, events, is_measured)
    is_gap = np.isnan(events + weights)
    events, weights, lines = events[~is_gap], weights[~is_gap], table.row_numbers[~is_gap]
    width = number(settings.width, constants)
    if width <= 0:
        raise StudyError("'width' must be positive.")

    def edge(text: str) -> float:
        """Return `start` or `end` as a number. Either may be a formula or a date."""
        if text in settings.formulas:
            return number(text, constants)
        return replace(table.dates, form=None).numbers(np.array([text]), np.ones(1, int))[0]

    origin = edge(settings.start) if settings.start else 0.0

    def position(times: Array | float) -> Array:
        # Rounded, so that 0.3 lies on an edge of bins 0.1 wide.
        return np.round((np.asarray(times) - origin) / width, 9)

    positions = position(events)
    places = np.floor(positions)
    first = 0 if settings.start else places.min(initial=np.inf)
    stop = places.max(initial=-np.inf) + 1
    if settings.end:
        stop = np.floor(position(edge(settings.end)))
    if not 0 < stop - first <= limits.ROWS:
        raise StudyError(
            f"this must make from 1 to {limits.ROWS:,} bins. Check the events and the width."
        )
    is_inside = (places >= first) & (places < stop)
    counts = np.bincount(
        (places[is_inside] - first).astype(int), weights[is_inside], int(stop - first)
    )
    if is_measured and not settings.start and _is_cut_short(positions - first, weights):
        raise _partly_observed("start", "began", events.min(), origin + width * first)
    if is_measured and not settings.end and _is_cut_short(stop - positions, weights):
        raise _partly_observed("end", "stopped", events.max(), origin + width * stop)

    reading = table.reading.without(Cause.GAP, table.row_numbers[is_gap])
    reading = replace(reading.without(Cause.OUTSIDE, lines[~is_inside]), events=int(counts.sum()))
    centres = origin + width * (np.arange(first, stop) + 0.5)
    return replace(DataTable.of({name: centres, COUNT: counts}), reading=reading)


def _is_cut_short(distances: Array, weights: Array) -> bool:
    """Return whether the stretch from an outer edge to the first event is too empty for chance.

    `distances` are those of the events from that edge, in bins.
    """
    near = np.unique(distances)[: _NEARBY + 1]
    if len(near) < 2:
        return False
    # Times may be rounded to days or years, or pause at weekends, so the longest pause is allowed.
    empty = max(near[0] - np.diff(near).max(), 0)
    count, span = weights[distances < near[-1]].sum(), near[-1] - near[0]
    matters = count / span * empty > np.sqrt(weights[distances <= 1].sum())
    return bool(matters and (1 + empty / span) ** -count < _UNLIKELY)


def _partly_observed(key: str, verb: str, event: float, edge: float) -> StudyError:
    """Return the error for an outer bin that seems to have been watched only in part."""
    return StudyError(
        f"no event lies between {event:.10g} and the outer edge at {edge:.10g}, which the rate "
        f"nearby makes unlikely, so that bin seems only partly observed. Say when watching {verb}, "
        f"as in {key}: {event:.10g}, or {key}: {edge:.10g} if the whole bin was watched."
    )


def _events_per_row(table: DataTable, settings: Binning, events: Array, is_measured: bool) -> Array:
    """Return the number of events in each row, refusing rows that seem binned already."""
    if settings.counts not in (None, "1"):
        counts = table.numbers(_column(table, str(settings.counts)))
        if (is_wrong := (counts < 0) | (counts % 1 > 0)).any():
            row = table.row_numbers[is_wrong.argmax()]
            raise StudyError(f"'{settings.counts}' is no count in row {row}. Give whole numbers.")
        return counts
    if settings.counts is None and is_measured and len(table.names) > 1:
        named = [name for name in table.names if loose_name(name) in (COUNT, "counts")]
        # One row for each year or month is a series of counts, as events never come so evenly.
        steps = np.abs(np.diff(events))
        if named or (len(steps) >= _FEWEST_STEPS and 0 < steps.max() < _EVEN * steps.min()):
            column = named[0] if named else "COLUMN"
            raise StudyError(
                f"the rows seem to hold counts already. Add counts: {column} to add that column "
                "up in each bin, or counts: 1 if each row is one event."
            )
    return np.ones(len(events))


def _column(table: DataTable, header: str) -> str:
    if name := Scope(table.names.keys()).column(name_for(header, ())):
        return name
    raise StudyError(f"cannot bin '{header}'. The columns are {listing(table.names)}.")
