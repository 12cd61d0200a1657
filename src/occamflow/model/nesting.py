"""Nested models: those that differ only in the order of a series, as `polynomial(x, M)` does.

The order changes nothing that is checked against the data, and no default prior. So only the
largest model of a nest is built and checked. Each of the others is that model with the series cut
short, and is made only when someone asks for it.
"""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from occamflow.errors import StudyError
from occamflow.model.basis import Fourier, Polynomial
from occamflow.model.blocks import SERIES, series_term
from occamflow.model.build import build_model
from occamflow.model.expression import ZERO, Call, calls_in, columns_in, summands
from occamflow.model.model import Model
from occamflow.model.program import Data
from occamflow.model.settling import settle
from occamflow.model.specification import Specification
from occamflow.model.vocabulary import OPERATORS


class Nesting(NamedTuple):
    """How to get a model from the largest one of its nest."""

    largest: str  # that model's name, which is its own if it nests in no other
    statement: int = 0  # the index of the statement whose last series is to be cut
    surplus: int = 0  # the number of basis functions to cut


def find_nests(specifications: Mapping[str, Specification]) -> dict[str, Nesting]:
    """Return the nesting of each model, by name. It does not depend on the data."""
    series = {name: _last_series(specification) for name, specification in specifications.items()}
    nests: dict[Hashable, dict[str, _Series]] = {}
    for name, last in series.items():
        if last is not None:
            nests.setdefault(last.rest, {})[name] = last
    nestings = {name: Nesting(name) for name in specifications}
    for nest in nests.values():
        largest, longest = max(nest.items(), key=lambda item: item[1].size)
        for name, last in nest.items():
            nestings[name] = Nesting(largest, last.statement, longest.size - last.size)
    return nestings


class NestedModels(Mapping[str, Model]):
    """A study's models by name, built on one set of data.

    Making it runs every check, and raises the StudyError of the first model at fault. `datasets`
    and `context` are as for `build_model`.
    """

    def __init__(
        self,
        specifications: Mapping[str, Specification],
        nestings: Mapping[str, Nesting],
        datasets: Mapping[str, Data],
        context: Data,
    ) -> None:
        def built(name: str) -> Model:
            return build_model(name, specifications[name], datasets, context)

        self._nestings = nestings
        largest = dict.fromkeys(nesting.largest for nesting in nestings.values())
        try:
            self.largest = {name: built(name) for name in largest}
        except StudyError:
            if len(largest) < len(nestings):
                for name in nestings:  # a smaller model may share the fault, and come earlier
                    built(name)
            raise
        self._models = dict(self.largest)
        ends_in_series = {name for name, model in self.largest.items() if _ends_in_series(model)}
        # The models whose basis is the start of their largest's: that, and its further functions.
        self.prefixes = {
            name: (self.largest[whole], surplus)
            for name, (whole, _, surplus) in nestings.items()
            if whole in ends_in_series
        }

    def __getitem__(self, name: str) -> Model:
        if name not in self._models:
            nesting = self._nestings[name]
            # Two threads must get the same object.
            self._models.setdefault(name, _cut(self.largest[nesting.largest], name, nesting))
        return self._models[name]

    def __contains__(self, name: object) -> bool:
        return name in self._nestings

    def __iter__(self) -> Iterator[str]:
        return iter(self._nestings)

    def __len__(self) -> int:
        return len(self._nestings)


def enclosing(models: Mapping[str, Model], names: Iterable[str]) -> dict[str, tuple[Model, int]]:
    """Return, for each name, its model with more basis functions at the end, and how many more.

    That may be the model itself, and 0. Code that needs no more than this saves making the model.
    """
    prefixes = models.prefixes if isinstance(models, NestedModels) else {}
    return {name: prefixes.get(name) or (models[name], 0) for name in names}


class _Series(NamedTuple):
    """The last series of a specification."""

    statement: int  # the index of the statement that holds it
    size: int  # its number of functions, without the constant
    rest: Hashable  # everything that the specification says, but for the order of this series


def _last_series(specification: Specification) -> _Series | None:
    """Return the last series, if it is a plain term of a mean and its order is a valid number."""
    statements = specification.statements
    candidates = [
        (index, node)
        for index, statement in enumerate(statements)
        for node in calls_in(statement.distribution)
        if node.function in SERIES
    ]
    if not candidates or specification.ode_key:  # a solver's tolerance is set for the whole model
        return None
    index, series = candidates[-1]
    distribution = statements[index].distribution
    terms = list(summands(distribution.arguments[0]))
    places = [place for place, term in enumerate(terms) if term is series]
    if not places or (size := _size_of(series)) is None:
        return None
    x, _, *others = series.arguments
    terms[places[-1]] = Call(series.function, (x, ZERO, *others))
    blank = Call(distribution.function, (Call("+", tuple(terms)), *distribution.arguments[1:]))
    blanked = (
        *statements[:index],
        replace(statements[index], distribution=blank),
        *statements[index + 1 :],
    )
    return _Series(
        index, size, (index, places[-1], replace(specification, statements=blanked).meaning)
    )


def _size_of(series: Call) -> int | None:
    """Return the size of a series whose order is plain arithmetic. `build_model` reports faults."""
    if len(series.positional) < 2 or series.positional[1] is not series.arguments[1]:
        return None
    x, order, *others = series.arguments
    if columns_in(order) or any(node.function not in OPERATORS for node in calls_in(order)):
        return None
    with suppress(StudyError):
        return series_term(Call(series.function, (x, settle(order, Data()), *others))).size
    return None


def _series_places(terms: Sequence[object]) -> list[int]:
    return [place for place, term in enumerate(terms) if isinstance(term, Polynomial | Fourier)]


def _ends_in_series(model: Model) -> bool:
    """Return whether the model has one statement, whose basis ends with a series."""
    block = model.lone.block if model.lone else None
    return bool(block and _series_places(block.terms[-1:]))


def _cut(largest: Model, name: str, nesting: Nesting) -> Model:
    """Return the model that `build_model` would give for a smaller member of the nest."""
    observation = largest.observations[nesting.statement]
    assert observation.block is not None
    terms = list(observation.block.terms)
    last = _series_places(terms)[-1]
    terms[last] = replace(terms[last], size=terms[last].size - nesting.surplus)
    observation = replace(observation, block=replace(observation.block, terms=tuple(terms)))
    prior = largest.prior
    if observation.precision not in observation.parameters:  # as when only a constant is left
        distributions = dict(prior.distributions)
        distributions.pop(observation.precision, None)
        prior = prior.with_distributions(distributions)
    return replace(largest.replacing(observation), name=name, prior=prior)
