"""A model's `vary` key: a member for each way in which its parameters may differ between groups."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import NamedTuple

Vary = Mapping[str, Sequence[str]]  # for each column, the parameters that may differ along it


class Switch(NamedTuple):
    """That a parameter has its own value for each label of a column."""

    parameter: str
    column: str

    def __str__(self) -> str:
        return f"{self.parameter} by {self.column}"


def switches(vary: Vary) -> list[Switch]:
    return [Switch(name, column) for column, names in vary.items() for name in names]


def choices(vary: Vary) -> Iterator[tuple[Switch, ...]]:
    """Every set of switches, starting with none. The first switch changes fastest."""
    every = switches(vary)
    for flags in product((False, True), repeat=len(every)):
        yield tuple(own for own, is_on in zip(every, flags[::-1], strict=True) if is_on)


def label(chosen: Sequence[Switch], vary: Vary) -> str:
    """Such as top+half. A parameter that could differ along two columns names its column."""
    uses = Counter(own.parameter for own in switches(vary))
    parts = (name + f":{column}" * (uses[name] > 1) for name, column in chosen)
    return "+".join(parts) or "none"


def indices(chosen: Sequence[Switch]) -> dict[str, list[str]]:
    """The columns that index each parameter."""
    return {
        own.parameter: [column for name, column in chosen if name == own.parameter]
        for own in chosen
    }
