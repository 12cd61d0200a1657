"""Runs of columns, which are asked for by their two ends before the table has been seen."""

from collections.abc import Collection, Mapping, Sequence

from occamflow.model.parser import loose_name

_TO = ":"  # which no loose name holds


def run_of(first: str, last: str) -> str:
    """What stands for the run among the loose names of wanted columns."""
    return f"{first}{_TO}{last}"


def single_names(wanted: Collection[str]) -> set[str]:
    return {name for name in wanted if _TO not in name}


def places_of(wanted: Collection[str], names: Mapping[str, Sequence[int]]) -> set[int]:
    """Of the wanted columns and runs, in a table whose names have these places."""
    places: dict[str, list[int]] = {}
    for name, own in names.items():
        places.setdefault(loose_name(name), []).extend(own)
    found: set[int] = set()
    for name in wanted:
        ends = [place for end in name.split(_TO) for place in places.get(end, ())]
        found.update(range(min(ends), max(ends) + 1) if ends and _TO in name else ends)
    return found
