"""The triangle of a design in which some basis functions are switched off."""

import numpy as np

from occamflow.arrays import Array, by_count, random_stream
from occamflow.evidence.likelihood.triangles import without_columns


def switched(triangles: Array, least: Array, always: int, is_on: Array) -> tuple[Array, Array]:
    """As `without_columns`, for the functions that are on. The first `always` are never off.

    Only their columns are factorised, so a small subset of many terms costs little.
    """
    count, functions, size = max(len(is_on), len(triangles)), is_on.shape[1], triangles.shape[-1]
    triangles = np.broadcast_to(triangles, (count, size, size))
    least = np.broadcast_to(np.pad(least, ((0, 0), (0, size - functions))), (count, size))
    is_kept = np.ones((count, size), dtype=bool)
    is_kept[:, :functions] = is_on
    result = np.zeros((count, size, size))
    np.einsum("pii->pi", result)[:] = 1
    for members, columns in by_count(is_kept):
        points, own = members[:, None], columns.shape[1] - size + functions
        factors = np.asarray(np.linalg.qr(triangles.mT[points, columns].mT, mode="r"))
        is_dependent = np.abs(np.einsum("pii->pi", factors)) <= least[points, columns]
        if (some := np.flatnonzero(is_dependent[:, :own].any(1))).size:
            # The last of some dependent functions drops out. Shuffled, they take turns at that,
            # so that duplicates share their coefficient as they do their probability.
            order = np.tile(np.arange(columns.shape[1]), (len(some), 1))
            order[:, always:own] = random_stream(0).permuted(order[:, always:own], axis=1)
            columns[some] = np.take_along_axis(columns[some], order, axis=1)
            shuffled = np.take_along_axis(factors[some], order[:, None], axis=2)
            places = points[some], columns[some, :own]
            factors[some], is_kept[places] = without_columns(shuffled, least[places])
        result[points[..., None], columns[..., None], columns[:, None]] = factors
    return result, is_kept[:, :functions]
