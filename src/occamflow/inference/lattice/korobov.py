"""Korobov's lattices in the unit cube."""

import itertools
import math
from functools import lru_cache

import numpy as np

from occamflow.arrays import Array

_MOST_GENERATORS = 128  # that are tried


@lru_cache(maxsize=64)
def unit_lattice(dimensions: int, least: int) -> Array:
    """Return a lattice of at least so many points, (dimensions, points).

    The points are the multiples of (1, a, a**2, ...) / n, modulo 1. Their number n is prime, which
    gives the most choice of the generator a. The one is taken that best integrates a smooth, round
    bump, wherever that lies.
    """
    if dimensions < 2:
        return np.arange(least)[None][:dimensions] / least
    size = next(
        n for n in itertools.count(least) if all(n % k for k in range(2, math.isqrt(n) + 1))
    )
    generators = np.arange(1, size // 2 + 1)[:: size // (2 * _MOST_GENERATORS) + 1, None]
    coordinates = [np.arange(size) + 0 * generators]
    while len(coordinates) < dimensions:
        coordinates.append(coordinates[-1] * generators % size)
    points, sharpness = np.array(coordinates) / size, size ** (2 / dimensions) / 8
    errors = np.log(np.exp(sharpness * (np.cos(2 * np.pi * points) - 1).sum(0)).sum(1))
    # Rounded, so that equally good generators are told apart alike on every processor.
    return points[:, errors.round(9).argmin()]
