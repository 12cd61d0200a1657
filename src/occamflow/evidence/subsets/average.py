"""What a sum over subsets gives, whether it was exact or sampled.

A subset is a row of booleans, one for each term.
"""

from collections.abc import Callable
from typing import NamedTuple

from occamflow.arrays import Array, Random
from occamflow.evidence.likelihood.base import Draws
from occamflow.inference.integral import SOUND, Diagnostics

SUBSET_SAMPLING = "subset sampling"
BEST_SUBSETS = 100  # that are listed


class Inclusion(NamedTuple):
    """The posterior over subsets, in summary."""

    log_odds: Array  # that each term is in. Unlike a probability, it keeps its digits near 1
    error: Array  # of each term's probability
    size_probability: Array  # that a subset has 0, 1, 2, ... terms
    best: Array  # the most probable subsets, in order
    best_probability: Array


class SubsetSum(NamedTuple):
    log_evidence: float
    error: float
    inclusion: Inclusion
    # So many subsets from the posterior, and the continuous axes that go with each.
    draw: Callable[[int, Random], tuple[Array, Array]]
    diagnostics: Diagnostics = SOUND


class SubsetFit(NamedTuple):
    """An average, with what else a model's evidence holds."""

    average: SubsetSum
    method: str
    max_log_likelihood: float
    warnings: tuple[str, ...]
    complete: Callable[[Array, Array, Random], Draws]  # from what the average draws
