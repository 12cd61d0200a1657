"""Scans a sweep's batches for what must be known before any of them is written to the grid."""

import json
from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from occamflow.arrays import Array
from occamflow.errors import with_numbers_in_order
from occamflow.store.batches import FAILURE, TEXTS, Batch, phrases_of

OVERVIEW_ARRAYS = (*TEXTS, "phrases", "drawn")
_MOST_REASONS = 5


class Overview(NamedTuple):
    """What all of a sweep's batches hold between them."""

    widths: dict[str, int]  # the greatest length of each text variable, in bytes
    parameters: list[str]  # those whose posterior is kept at any point
    attributes: dict[str, Any]  # counts of the points that failed or have warnings, with reasons


def overview_of(batches: Iterable[tuple[Array, Batch]]) -> Overview:
    """Scan batches, each given after its points' places on the grid (-1 for those not wanted)."""
    widths, parameters, warned = dict.fromkeys(TEXTS, 1), set(), 0
    failure_counts: Counter[str] = Counter()
    first_place: dict[str, int] = {}
    for places, batch in batches:
        phrases, drawn, is_wanted = phrases_of(batch), batch["drawn"], places >= 0
        texts = {name: batch[name][is_wanted] for name in TEXTS}
        lengths = np.array([len(phrase.encode()) for phrase in phrases], np.int32)
        widths = {name: max(widths[name], int(lengths[texts[name]].max())) for name in TEXTS}
        parameters |= {phrases[code] for code in drawn[is_wanted[drawn[:, 0]], 2]}
        warned += int(texts["warnings"].any(1).sum())
        for point in np.flatnonzero(is_wanted & (batch[FAILURE] > 0)):
            reason, place = phrases[batch[FAILURE][point]], int(places[point])
            failure_counts[reason] += 1
            first_place[reason] = min(first_place.get(reason, place), place)
    commonest = sorted(
        failure_counts, key=lambda reason: (-failure_counts[reason], first_place[reason])
    )
    attributes = {
        "warned_points": warned,
        "failed_points": failure_counts.total(),
        "commonest_failures": json.dumps(
            [
                {"reason": reason, "points": failure_counts[reason], "first": first_place[reason]}
                for reason in commonest[:_MOST_REASONS]
            ]
        ),
    }
    return Overview(widths, sorted(parameters, key=with_numbers_in_order), attributes)


def failures(grid: xr.Dataset, where: str) -> list[str]:
    """Return sentences on the points of a grid that failed, with the commonest reasons.

    `where` names the file or object in which the user can find every reason.
    """
    if not (count := grid.attrs["failed_points"]):
        return []
    failure = grid[FAILURE]
    sentences = [
        f"{count:,} of {failure.size:,} points failed; 'failure' in {where} holds each reason."
    ]
    for common in json.loads(grid.attrs["commonest_failures"]):
        places = zip(failure.dims, np.unravel_index(common["first"], failure.shape), strict=True)
        point = ", ".join(f"{key} = {grid[key].values[place]}" for key, place in places)
        others = f" and {common['points'] - 1:,} more" if common["points"] > 1 else ""
        sentences.append(f"At {point}{others}: {common['reason']}")
    return sentences
