"""Randomised quasi-Monte Carlo points: independently shifted copies of a Sobol sequence.

The sequence is built here because `scipy.stats.qmc` takes longer to import than most evidences
take to compute. Each axis has an irreducible polynomial over GF(2) (Faure and Lemieux 2016), whose
recurrence extends a few free direction numbers. Those are chosen component by component, to make
each axis as even as possible against the earlier ones, and then get a linear matrix scramble.
"""

import itertools
from functools import cache, lru_cache

import numpy as np

from occamflow.arrays import Array, Random, random_stream

_BITS = 30  # binary digits of a coordinate
_TABLE_BITS = 10  # a point's index is looked up so many bits at a time
_CANDIDATES = 48  # sets of direction numbers that are tried for an axis
_SEARCHED_AXES = 64  # later axes take their first candidate, as no choice is even against them all
_JUDGED_SIZES = 2 ** np.arange(4, _TABLE_BITS + 1)  # numbers of points whose evenness counts
_AXIS_WEIGHT = 0.1  # how much less an interaction counts for each further axis that it involves


class ShiftedSobol:
    """Copies of one Sobol sequence, each with its own random digital shift.

    Every copy gives an unbiased estimate of an integral, so their scatter measures the error.
    """

    def __init__(self, dimensions: int, copies: int, random: Random) -> None:
        self.copies = copies
        self._shifts = random.integers(2**_BITS, size=(copies, dimensions), dtype=np.uint32)

    def take(self, start: int, stop: int) -> Array:
        """Return points `start` to `stop` of every copy, strictly inside the unit cube.

        The result has shape (points * copies, dimensions), and the copy varies fastest.
        """
        dimensions = self._shifts.shape[1]
        low, middle, high = _tables(dimensions)
        index, size = np.arange(start, stop), len(low)
        points = low[index % size] ^ middle[index // size % size] ^ high[index // size**2]
        shifted = (points[:, None] ^ self._shifts).reshape(len(index) * self.copies, dimensions)
        return (shifted + 0.5) / 2**_BITS


@lru_cache(maxsize=16)
def _tables(dimensions: int) -> list[Array]:
    """Return the points that the low, the middle and the high bits of an index stand for."""
    directions = np.array([_scrambled(axis) for axis in range(dimensions)], dtype=np.uint32)
    return [_span(part) for part in np.split(directions.reshape(-1, _BITS).T, _BITS // _TABLE_BITS)]


def _span(directions: Array) -> Array:
    """Return the exclusive or of every subset of the rows, in the order of the sequence."""
    points = np.zeros((1, directions.shape[1]), dtype=directions.dtype)
    for direction in directions:
        points = np.concatenate([points, points ^ direction])
    return points


@cache
def _scrambled(axis: int) -> Array:
    """Return the direction numbers of an axis, with each digit mixed into the later digits."""
    digits = 1 << np.arange(_BITS)
    mixed = digits + random_stream(axis, "scramble").integers(digits)
    return np.bitwise_xor.reduce(np.where(_directions(axis)[:, None] & digits, mixed, 0), axis=1)


@cache
def _directions(axis: int) -> Array:
    """Return the direction numbers of an axis: one integer for each bit of a point's index."""
    leading = 1 << np.arange(_BITS)[::-1]
    if axis == 0:
        return leading  # the van der Corput sequence
    polynomial, count = _irreducible(axis), _CANDIDATES if axis < _SEARCHED_AXES else 1
    degree = polynomial.bit_length() - 1
    free = random_stream(axis, "directions").integers(2**_BITS, size=(_BITS, count))
    candidates = free & -leading[:, None] | leading[:, None]
    lags = np.array([lag for lag in range(1, degree + 1) if polynomial >> (degree - lag) & 1])
    for bit in range(degree, _BITS):
        earlier = np.bitwise_xor.reduce(candidates[bit - lags])
        candidates[bit] = earlier ^ candidates[bit - degree] >> degree
    if count == 1:
        return candidates[:, 0]
    # The variance that each candidate adds to that of the earlier axes, at each number of points.
    errors = (_kernel(candidates) * _joint_kernel(axis - 1)).cumsum(0)[_JUDGED_SIZES - 1]
    # Rounded, so that equally good candidates are told apart alike on every processor.
    return candidates[:, np.log(errors).sum(0).round(9).argmin()]


@cache
def _joint_kernel(axis: int) -> Array:
    """Return the product kernel of this axis and all earlier ones."""
    factor = 1 + _AXIS_WEIGHT * _kernel(_directions(axis)[:, None])
    return factor * _joint_kernel(axis - 1) if axis else factor


def _kernel(directions: Array) -> Array:
    """Return, at the first points of each column's sequence, a Walsh kernel.

    It is the kernel for smooth integrands, and depends only on a point's leading digit. Its sum
    over a digital net is in proportion to the variance of the scrambled net.
    """
    points = _span(directions[:_TABLE_BITS] >> (_BITS - _TABLE_BITS))
    leading_digits = (1 << np.frexp(np.arange(2**_TABLE_BITS))[1] >> 1) / 2**_TABLE_BITS
    return (1 - 7 * leading_digits**2)[points]


@cache
def _irreducible(number: int) -> int:
    """Return the irreducible polynomial of this rank, from x + 1, with a bit per coefficient."""
    if number == 1:
        return 0b11
    for polynomial in itertools.count(_irreducible(number - 1) + 2, 2):
        divisors = range(3, 2 << (polynomial.bit_length() - 1) // 2, 2)
        if all(_remainder(polynomial, divisor) for divisor in divisors):
            break
    return polynomial


def _remainder(polynomial: int, divisor: int) -> int:
    """Return the remainder of dividing one polynomial over GF(2) by another."""
    while (excess := polynomial.bit_length() - divisor.bit_length()) >= 0:
        polynomial ^= divisor << excess
    return polynomial
