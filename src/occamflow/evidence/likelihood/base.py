"""The interface that every reduction gives the integrators, and helpers for blocks of points."""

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
    """Equally weighted posterior draws, with the full ln L of each."""

    values: dict[str, Array]  # every parameter, and the coefficients of each basis
    log_likelihood: Array

    @classmethod
    def joined(cls, parts: Sequence["Draws"]) -> "Draws":
        """Put several sets of draws of the same parameters one after another."""
        values, logs = zip(*parts, strict=True)
        return cls(
            {name: np.concatenate([part[name] for part in values]) for name in values[0]},
            np.concatenate(logs),
        )

    @classmethod
    def product(cls, parts: Sequence["Draws"]) -> "Draws":
        """Combine equally many draws from each factor of a likelihood, side by side."""
        values = {name: value for part in parts for name, value in part.values.items()}
        return cls(values, np.sum([part.log_likelihood for part in parts], axis=0))


class Likelihood(ABC):
    """A model's likelihood, averaged over the prior of the parameters that are `integrated`.

    It is a function of the other parameters, and its average over their prior is the evidence.
    """

    model: Model
    integrated: tuple[str, ...] = ()
    is_noisy = False  # whether the integral is an unbiased estimate rather than exact
    is_of_the_data = True  # whether the search should look for features in the observed columns
    is_plain = True  # whether it is just the statements' density, with at most normal reductions
    has_derivatives = False  # whether it implements `expansion`
    has_information = True  # whether `fisher_steps` gives its curvature
    row_parameters: Collection[str]  # those whose change means going through the rows again
    cost: float  # of one point, very roughly in nanoseconds
    completion_cost: float  # the same, for a change of the other parameters alone

    @abstractmethod
    def __call__(self, values: Values, random: Random | None = None) -> Array:
        """Return ln L at each point. Without `random`, a noisy one gives a smooth approximation."""

    @abstractmethod
    def complete(self, values: Values, random: Random) -> Draws:
        """Add to each point a draw of everything integrated, from its conditional posterior."""

    def probe(self, values: Values) -> tuple[Array, list[Array]]:
        """Return ln L, and the arguments of the data's distribution at each point.

        Their differences between nearby points give the Fisher information, by `fisher_steps`.
        By default there are none, and the information is zero.
        """
        return self(values), []

    def fisher_steps(self, arguments: Sequence[Array], steps: Sequence[Array]) -> list[Array]:
        """Rescale `steps` in the probed arguments, so that their products sum to the information.

        Each result has shape (points, axes, rows), and contributes `step @ step.mT`.
        """
        return []

    @property
    def row_cost(self) -> float:
        """The cost of one pass over the rows, which sets the size of the budget."""
        return self.cost

    @property
    def linearised(self) -> Sequence[Observation]:
        """The statements that it covers, with any waves rewritten in linear form."""
        return self.model.observations

    @property
    def probed_count(self) -> int:
        """How many arguments `probe` gives. Only a factor of a `Product` needs this."""
        raise NotImplementedError

    def expansion(self, values: Values, names: Sequence[str]) -> Expansion:
        """Return ln L, its gradient by the parameters `names`, and their Fisher information."""
        raise NotImplementedError

    def prepare(self, values: Values) -> Completion:
        """Do the work that depends only on `row_parameters`, and return a function for the rest."""
        return lambda _, all_values: self(all_values)


def block_for(formulas: Sequence[Expression]) -> int:
    """Return how many (point, row) pairs to evaluate at once: more if each call is costly."""
    functions = (node.function for node in calls_in(*formulas))
    is_costly = any(
        isinstance(function, Routine) and function.has_costly_calls for function in functions
    )
    return 16 * BLOCK if is_costly else BLOCK


def count_points(values: Values) -> int:
    """Return the number of points at which these values are given."""
    return max((len(value) for value in values.values()), default=1)


def at_every_point(values: Values) -> dict[str, Array]:
    """Broadcast the values that are given for only one point to all the points, even to none."""
    (count,) = np.broadcast_shapes(1, *map(len, values.values()))
    return {name: np.broadcast_to(value, (count, value.shape[1])) for name, value in values.items()}


def in_blocks(values: Values, points: int) -> Iterator[tuple[int, Values]]:
    """Yield the values at most `points` at a time, each block after its number of points."""
    for block in slices(count_points(values), points):
        yield block.stop - block.start, take(values, block)


def over_rows(steps: Sequence[Array], rows: int) -> list[Array]:
    """Scale the Fisher steps that all rows share, so that they count once for each row."""
    return [step * np.sqrt(rows) if step.shape[-1] == 1 else step for step in steps]
