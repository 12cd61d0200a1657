"""What the integrators need of a likelihood."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from occamflow.arrays import Array, Random, Values, slices, take
from occamflow.inference.expansion import Expansion
from occamflow.model.expression import Expression, Routine, calls_in
from occamflow.model.model import Model
from occamflow.model.observation import Observation

# Formulas run on about this many (point, row) pairs at a time, which keeps them in cache.
BLOCK = 2**14

# Takes the indices of prepared points and all their values, and gives ln L.
Completion = Callable[[Array, Values], Array]


class Draws(NamedTuple):
    values: dict[str, Array]  # every parameter, and the coefficients of each basis
    log_likelihood: Array

    @classmethod
    def joined(cls, parts: Sequence["Draws"]) -> "Draws":
        values, logs = zip(*parts, strict=True)
        return cls(
            {name: np.concatenate([own[name] for own in values]) for name in values[0]},
            np.concatenate(logs),
        )


class Likelihood(ABC):
    """A function of the parameters that are not `integrated`."""

    model: Model
    integrated: tuple[str, ...] = ()
    is_noisy = False  # whether the integral is an unbiased estimate rather than exact
    is_of_the_data = True  # whether the observed column enters it
    is_plain = True  # whether nothing else does, such as an entropy
    has_derivatives = False  # whether `expansion` is there
    has_information = True  # whether `fisher_steps` tells its curvature
    row_parameters: Collection[str]  # those whose change means going through the rows again
    cost: float  # of one point, very roughly in nanoseconds
    completion_cost: float  # the same, for a change of the other parameters alone

    @abstractmethod
    def __call__(self, values: Values, random: Random | None = None) -> Array:
        """ln L at each point. Without `random`, a noisy one gives a smooth approximation."""

    @abstractmethod
    def probe(self, values: Values) -> tuple[Array, list[Array]]:
        """ln L, and the arguments of the data's distribution at each point."""

    @abstractmethod
    def fisher_steps(self, arguments: Sequence[Array], steps: Sequence[Array]) -> list[Array]:
        """Changes of those arguments, whose squares add up to the Fisher information."""

    @abstractmethod
    def complete(self, values: Values, random: Random) -> Draws:
        """Add a draw of everything integrated, from its posterior given these values."""

    @property
    def row_cost(self) -> float:
        """That of one pass over the rows, which sets the budget."""
        return self.cost

    @property
    def linearised(self) -> Sequence[Observation]:
        """Its statements, in the form that is integrated."""
        return self.model.observations

    @property
    def probed_count(self) -> int:
        """How many arguments `probe` gives. It is needed of a factor of a `Product`."""
        raise NotImplementedError

    def expansion(self, values: Values, names: Sequence[str]) -> Expansion:
        """ln L, its gradient by these parameters, and their Fisher information."""
        raise NotImplementedError

    def prepare(self, values: Values) -> Completion:
        """Do the work that depends only on `row_parameters`."""
        return lambda _, all_values: self(all_values)


def block_for(formulas: Sequence[Expression]) -> int:
    """BLOCK, or far more where every call has a large cost of its own."""
    functions = (node.function for node in calls_in(*formulas))
    is_costly = any(isinstance(own, Routine) and own.has_costly_calls for own in functions)
    return 16 * BLOCK if is_costly else BLOCK


def count_points(values: Values) -> int:
    return max((len(value) for value in values.values()), default=1)


def at_every_point(values: Values) -> dict[str, Array]:
    """With those that are given for one point repeated for all, even if those are none."""
    (count,) = np.broadcast_shapes(1, *map(len, values.values()))
    return {name: np.broadcast_to(own, (count, own.shape[1])) for name, own in values.items()}


def in_blocks(values: Values, points: int) -> Iterator[tuple[int, Values]]:
    """The values a few points at a time, each with its count."""
    for some in slices(count_points(values), points):
        yield some.stop - some.start, take(values, some)


def over_rows(steps: Sequence[Array], rows: int) -> list[Array]:
    """Fisher steps, with those that all rows share scaled to count for each of them."""
    return [step * np.sqrt(rows) if step.shape[-1] == 1 else step for step in steps]
