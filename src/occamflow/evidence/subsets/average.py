"""The results of a sum over subsets, whether it was exact or sampled."""

from collections.abc import Callable
from typing import NamedTuple

from occamflow.arrays import Array, Random
from occamflow.evidence.likelihood.base import Draws
from occamflow.inference.integral import SOUND, Diagnostics

SUBSET_SAMPLING = "subset sampling"
BEST_SUBSETS = 100  # how many of the most probable are listed


class Inclusion(NamedTuple):
    """A summary of the posterior over subsets."""

    log_odds: Array  # that each term is in. Unlike a probability, it keeps its digits near 1
    error: Array  # of each term's probability
    size_probability: Array  # that a subset has 0, 1, 2, ... terms
    best: Array  # the most probable subsets, in order
    best_probability: Array


class SubsetSum(NamedTuple):
    """The evidence summed over subsets, with its standard error and the posterior over them."""

    log_evidence: float
    error: float
    inclusion: Inclusion
    # Draws so many subsets from the posterior, with the continuous axes that go with each.
    draw: Callable[[int, Random], tuple[Array, Array]]
    diagnostics: Diagnostics = SOUND


class SubsetFit(NamedTuple):
    """A sum over subsets, with what else is needed to make a model's `Evidence`."""

    average: SubsetSum
    method: str
    max_log_likelihood: float
    warnings: tuple[str, ...]
    complete: Callable[[Array, Array, Random], Draws]  # from what `average.draw` gives
