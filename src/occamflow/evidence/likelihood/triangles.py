"""The triangle R in the QR factorisation of some columns: all that least squares needs of them.

There is one routine for each shape of problem: many points, one very tall matrix, many data sets
with the same functions, and very many tiny matrices.
"""

from collections.abc import Callable

import numpy as np

from occamflow.arrays import Array, slices

# Cholesky's method is three times quicker than QR, but squares the condition number. It is
# used only where at least this share of each column's square is new.
_SAFE_SHARE = 1e-6
_SAFE_CONDITION = 300.0
_EPSILON = float(np.finfo(float).eps)


def stacked_triangles(columns: Array) -> Array:
    """Return R at each point: from (columns, points, rows) to (points, columns, columns)."""
    size = len(columns)
    by_point = columns.transpose(1, 0, 2)
    if size > 8:
        products = by_point @ by_point.transpose(0, 2, 1)
    else:
        products = np.empty((len(by_point), size, size))
        for index, column in enumerate(columns):
            row = np.vecdot(column, columns[index:]).T
            products[:, index, index:] = products[:, index:, index] = row
    if size == 1:
        return np.sqrt(products)
    squares = np.einsum("pii->pi", products)
    squares += 1e-300  # so that a column of zeros is no failure
    try:
        triangles = np.linalg.cholesky(products, upper=True)
    except np.linalg.LinAlgError:
        return _householder(by_point)
    is_unsafe = (np.einsum("pii->pi", triangles) ** 2 < _SAFE_SHARE * squares).any(1)
    if is_unsafe.any():
        triangles[is_unsafe] = _householder(by_point[is_unsafe])
    return triangles


def rows_per_block(size: int) -> int:
    """Return how many rows of a matrix with `size` columns to work on at once."""
    return max(2**16 // size, 16 * size)


def with_last_columns(functions: Array, vectors: Array) -> tuple[Array, Array]:
    """Return R of `functions`, and the column that each of `vectors` would add to it.

    `functions` is (functions, points or 1, rows), and `vectors` is (points, rows). Householder's
    reflections are applied vector by vector, so that no rounding depends on how many vectors there
    are, or on whether they share their functions.
    """
    size = len(functions)
    reflectors, scales = np.linalg.qr(functions.transpose(1, 2, 0), mode="raw")
    triangles = np.triu(reflectors[..., :size].mT)
    reflectors = np.ascontiguousarray(reflectors)
    reflectors[..., :size] = np.triu(reflectors[..., :size], 1) + np.eye(size)
    vectors = np.array(np.broadcast_arrays(vectors, reflectors[:, 0])[0], order="C")
    for reflector, scale in zip(reflectors.transpose(1, 0, 2), scales.T, strict=True):
        vectors -= (scale * np.vecdot(reflector, vectors))[:, None] * reflector
    rest = vectors[:, size:]
    return triangles, np.column_stack([vectors[:, :size], np.sqrt(np.vecdot(rest, rest))])


def blocked_triangle(columns_at: Callable[[slice], Array], rows: int, size: int) -> Array:
    """Return R of one tall matrix, whose `size` columns are made a slice of rows at a time."""
    blocks = list(slices(rows, rows_per_block(size)))
    if len(blocks) == 1:
        return _householder(columns_at(blocks[0]))
    if (triangle := _from_products(columns_at, blocks)) is not None:
        return triangle
    return _householder(np.concatenate([_householder(columns_at(block)) for block in blocks]).T)


def _from_products(columns_at: Callable[[slice], Array], blocks: list[slice]) -> Array | None:
    """Return R by Cholesky's method, or None if the columns are too ill-conditioned for it.

    A fit to a sample of rows is first taken off the last column, so that a close fit loses no
    digits to cancellation.
    """
    sample = _householder(columns_at(slice(0, blocks[-1].stop, 2 * len(blocks) + 1)))
    if len(sample) == 1 or not _is_well_conditioned(sample[:-1, :-1]):
        return None
    rough = np.linalg.solve(sample[:-1, :-1], sample[:-1, -1])
    products = 1e-300 * np.eye(len(sample))
    for block in blocks:
        columns = columns_at(block)
        columns[-1] -= rough @ columns[:-1]
        products += columns @ columns.T
    try:
        triangle = np.linalg.cholesky(products, upper=True)
    except np.linalg.LinAlgError:
        return None
    if not _is_well_conditioned(triangle):
        return None
    triangle[:, -1] += triangle[:, :-1] @ rough
    return triangle


def _is_well_conditioned(triangle: Array) -> bool:
    scaled = triangle / np.linalg.norm(triangle, axis=0)
    return bool(np.isfinite(scaled).all() and np.linalg.cond(scaled) < _SAFE_CONDITION)


def without_rounding(triangle: Array) -> Array:
    """Zero the parts of the last column that are only rounding, so that a perfect fit is exact."""
    parts = triangle[..., -1]
    parts[parts**2 < (16 * _EPSILON) ** 2 * (parts**2).sum(-1, keepdims=True)] = 0
    return triangle


def without_columns(triangles: Array, least: Array) -> tuple[Array, Array]:
    """Factorise anew, dropping each leading column that adds less than `least` to those before.

    A dropped column becomes a unit vector that is orthogonal to all the others. Returns the
    triangles, and which of the leading columns were kept.
    """
    columns, result = triangles.copy(), np.zeros_like(triangles)
    is_kept = np.ones(triangles.shape[:2], dtype=bool)
    for index in range(triangles.shape[1]):
        length = np.linalg.norm(columns[..., index], axis=1)
        if index < least.shape[1]:
            is_kept[:, index] = length > least[:, index]
        unit = columns[..., index] * (is_kept[:, index] / (length + 1e-300))[:, None]
        result[:, index, index:] = np.vecmat(unit, columns[..., index:])
        columns[..., index:] -= unit[..., None] * result[:, index, None, index:]
    result = np.where(is_kept[:, None], result, np.eye(triangles.shape[1]))
    return result, is_kept[:, : least.shape[1]]


def small_triangles(columns: Array) -> Array:
    """Return R for many small matrices: from (columns, rows, points) to (columns, columns, points).

    This is modified Gram-Schmidt, vectorised over the points. It overwrites its argument.
    """
    size = len(columns)
    triangles = np.zeros((size, size, columns.shape[-1]))
    for index, column in enumerate(columns):
        products = np.einsum("rp,crp->cp", column, columns[index:])
        square = products[0] + 1e-300
        triangles[index, index:] = products / np.sqrt(square)
        columns[index + 1 :] -= (products[1:] / square)[:, None] * column
    return triangles


def _householder(columns: Array) -> Array:
    """Return R for (..., columns, rows), square even where there are fewer rows than columns."""
    *stack, size, rows = columns.shape
    if rows < size:
        columns = np.concatenate([columns, np.zeros((*stack, size, size - rows))], axis=-1)
    return np.asarray(np.linalg.qr(columns.mT, mode="r"))
