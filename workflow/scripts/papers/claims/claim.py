"""One statement of a paper, beside what the stored results give."""

from typing import NamedTuple

import numpy as np

from occamflow.arrays import Array

_STANDARD_ERRORS = 4
EXACT = 1e-3  # relative, or absolute in a logarithm: what the engine promises
ROUGH = 0.05  # relative, where the paper itself writes "approximately"


class Claim(NamedTuple):
    """A statement, which agrees if the computed number is within tolerance of the printed one."""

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
    """Return a claim whose tolerance is a share of the printed value."""
    return Claim(statement, quantity, printed, computed, share * abs(printed), note)


def averaged(statement: str, quantity: str, printed: float, draws: Array, note: str = "") -> Claim:
    """Return a claim about the mean of `draws`, whose standard error sets the tolerance."""
    tolerance = allowance(draws.std() / np.sqrt(len(draws)))
    return Claim(statement, quantity, printed, draws.mean(), tolerance, note)


def allowance(standard_error: float) -> float:
    """Return the tolerance for a number with this standard error."""
    return _STANDARD_ERRORS * standard_error
