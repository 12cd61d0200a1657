"""The triangle of a design in which some basis functions are switched off, as in `subsets`."""

import numpy as np

from occamflow.arrays import Array, by_count, random_stream
from occamflow.evidence.likelihood.triangles import without_columns


def switched(triangles: Array, least: Array, always: int, is_on: Array) -> tuple[Array, Array]:
    """Factorise anew with only the functions that are on, and return as `without_columns` does.

    `is_on` has shape (points, functions), and the first `always` functions are never off. Only the
    columns that are on are factorised, so a small subset of many terms costs little.
    """
    count, functions, size = max(len(is_on), len(triangles)), is_on.shape[1], triangles.shape[-1]
    triangles = np.broadcast_to(triangles, (count, size, size))
    least = np.broadcast_to(np.pad(least, ((0, 0), (0, size - functions))), (count, size))
    is_kept = np.ones((count, size), dtype=bool)
    is_kept[:, :functions] = is_on
    result = np.zeros((count, size, size))
    np.einsum("pii->pi", result)[:] = 1
    for members, columns in by_count(is_kept):
        points, active = members[:, None], columns.shape[1] - size + functions
        factors = np.asarray(np.linalg.qr(triangles.mT[points, columns].mT, mode="r"))
        is_dependent = np.abs(np.einsum("pii->pi", factors)) <= least[points, columns]
        if (dependent := np.flatnonzero(is_dependent[:, :active].any(1))).size:
            # The last of some dependent functions drops out. Shuffled, they take turns at that,
            # so that duplicates share their coefficient as they do their probability.
            order = np.tile(np.arange(columns.shape[1]), (len(dependent), 1))
            order[:, always:active] = random_stream(0).permuted(order[:, always:active], axis=1)
            columns[dependent] = np.take_along_axis(columns[dependent], order, axis=1)
            shuffled = np.take_along_axis(factors[dependent], order[:, None], axis=2)
            places = points[dependent], columns[dependent, :active]
            factors[dependent], is_kept[places] = without_columns(shuffled, least[places])
        result[points[..., None], columns[..., None], columns[:, None]] = factors
    return result, is_kept[:, :functions]
