"""A model's differential equations as the study writes them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from occamflow.errors import located
from occamflow.model.definitions import Text
from occamflow.model.expression import BY, Expression, call
from occamflow.model.parser import parse


@dataclass(frozen=True)
class Ode:
    """The texts under a model's key `ode`. `initial` and `rates` are by state."""

    time: Text
    start: Text
    initial: Mapping[str, Text]
    rates: Mapping[str, Text]
    by: Sequence[Text]
    key: str

    @property
    def formulas(self) -> list[Expression]:
        """All its formulas, parsed but not resolved."""
        texts = [self.time, self.start, *self.initial.values(), *self.rates.values()]
        return [*map(parsed, texts), call(BY, *map(parsed, self.by))]


def parsed(text: Text) -> Expression:
    """Parse a text, and name its key in any error."""
    with located(text.key):
        return parse(text.formula)
