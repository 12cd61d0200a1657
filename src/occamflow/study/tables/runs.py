"""Runs of columns, which are asked for by their two ends before the table has been seen."""

from collections.abc import Collection, Mapping, Sequence

from occamflow.model.parser import loose_name

_TO = ":"  # which no loose name holds


def run_of(first: str, last: str) -> str:
    """Return the text that stands for this run among the loose names of wanted columns."""
    return f"{first}{_TO}{last}"


def single_names(wanted: Collection[str]) -> set[str]:
    """Return the wanted names that are not runs."""
    return {name for name in wanted if _TO not in name}


def places_of(wanted: Collection[str], names: Mapping[str, Sequence[int]]) -> set[int]:
    """Return the places of the wanted columns and runs, given the places of a table's names."""
    places: dict[str, list[int]] = {}
    for name, name_places in names.items():
        places.setdefault(loose_name(name), []).extend(name_places)
    chosen: set[int] = set()
    for name in wanted:
        ends = [place for end in name.split(_TO) for place in places.get(end, ())]
        chosen.update(range(min(ends), max(ends) + 1) if ends and _TO in name else ends)
    return chosen
