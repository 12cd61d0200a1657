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
    """Return every pair of a parameter and a column along which it may differ."""
    return [Switch(name, column) for column, names in vary.items() for name in names]


def choices(vary: Vary) -> Iterator[tuple[Switch, ...]]:
    """Yield every set of switches, starting with none. The first switch changes fastest."""
    every = switches(vary)
    for flags in product((False, True), repeat=len(every)):
        yield tuple(switch for switch, is_on in zip(every, flags[::-1], strict=True) if is_on)


def label(chosen: Sequence[Switch], vary: Vary) -> str:
    """Return a label such as top+half. A parameter listed under two columns names its column."""
    uses = Counter(switch.parameter for switch in switches(vary))
    parts = (name + f":{column}" * (uses[name] > 1) for name, column in chosen)
    return "+".join(parts) or "none"


def indices(chosen: Sequence[Switch]) -> dict[str, list[str]]:
    """Return the columns that index each parameter."""
    return {
        switch.parameter: [column for name, column in chosen if name == switch.parameter]
        for switch in chosen
    }
