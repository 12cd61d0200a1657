"""A model's differential equations as the study writes them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from occamflow.errors import located
from occamflow.model.definitions import Text
from occamflow.model.expression import BY, Expression, call
from occamflow.model.parser import parse


@dataclass(frozen=True)
class Ode:
    time: Text
    start: Text
    initial: Mapping[str, Text]
    rates: Mapping[str, Text]
    by: Sequence[Text]
    key: str

    @property
    def formulas(self) -> list[Expression]:
        texts = [self.time, self.start, *self.initial.values(), *self.rates.values()]
        return [*map(parsed, texts), call(BY, *map(parsed, self.by))]


def parsed(text: Text) -> Expression:
    with located(text.key):
        return parse(text.formula)
