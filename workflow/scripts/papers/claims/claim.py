"""One statement of a paper, beside what the stored results give."""

from typing import NamedTuple

import numpy as np

from occamflow.arrays import Array

_STANDARD_ERRORS = 4
EXACT = 1e-3  # relative, or absolute in a logarithm: what the engine promises
ROUGH = 0.05  # relative, where the paper itself writes "approximately"


class Claim(NamedTuple):
    statement: str
    quantity: str  # the number that tests it
    printed: float  # the paper's number, or its formula applied to our data
    computed: float
    tolerance: float  # absolute
    note: str = ""

    @property
    def agrees(self) -> bool:
        return bool(abs(self.computed - self.printed) <= self.tolerance)


def relative(
    statement: str, quantity: str, printed: float, computed: float, share: float, note: str = ""
) -> Claim:
    return Claim(statement, quantity, printed, computed, share * abs(printed), note)


def averaged(statement: str, quantity: str, printed: float, draws: Array, note: str = "") -> Claim:
    """The computed value is the mean of `draws`, and their scatter sets the tolerance."""
    tolerance = allowance(draws.std() / np.sqrt(len(draws)))
    return Claim(statement, quantity, printed, draws.mean(), tolerance, note)


def allowance(standard_error: float) -> float:
    return _STANDARD_ERRORS * standard_error
