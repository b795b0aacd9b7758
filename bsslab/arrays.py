"""The array type and the small matrix operations that every layer uses."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

TINY = 1e-30  # keeps 0/0 finite, in float32 too


def unit_columns(matrix: Array) -> Array:
    """Scale each column to unit norm. Leading axes are a batch."""
    norms = np.sqrt(np.einsum("...ij,...ij->...j", matrix, matrix))
    return matrix / np.maximum(norms, TINY)[..., None, :]


def matrix_power(symmetric: Array, power: float) -> Array:
    """A real power of a positive semi-definite matrix."""
    values, vectors = np.linalg.eigh(symmetric)
    return (vectors * np.maximum(values, 1e-14 * values[-1] + TINY) ** power) @ vectors.T


def eigen(symmetric: Array) -> tuple[Array, Array]:
    """Eigenvalues, largest first, and eigenvectors whose signs do not depend on the library."""
    values, vectors = np.linalg.eigh(symmetric)
    signs = np.sign(vectors[np.abs(vectors).argmax(0), np.arange(len(values))])
    return values[::-1], (vectors * signs)[:, ::-1]


def is_few_of_many(count: int, size: int) -> bool:
    """Whether a few power steps find this many eigenvectors much faster than `eigen` finds all."""
    return size > max(128, 8 * count)


def leading_eigen(positive: Array, count: int, start: Array | None = None) -> tuple[Array, Array]:
    """The start of `eigen`, for a positive semi-definite matrix."""
    if not is_few_of_many(count, len(positive)):
        values, vectors = eigen(positive)
        return values[:count], vectors[:, :count]
    image = np.random.default_rng(0).random((len(positive), 3 * count)) if start is None else start
    for _ in range(8 if start is None else 4):
        basis = np.linalg.qr(image)[0]
        image = positive @ basis
    values, turn = eigen(basis.T @ image)
    return values[:count], basis @ turn[:, :count]


def nearest_orthogonal(matrix: Array) -> Array:
    left, _, right = np.linalg.svd(matrix, full_matrices=False)
    return left @ right


def column_change(new: Array, old: Array) -> Array:
    """How far the column that moved most has moved: for unit columns, an angle in radians."""
    move = new - old
    return np.sqrt(np.einsum("...ij,...ij->...j", move, move).max(axis=-1))


def gram(left: Array, right: Array) -> Array:
    """left·rightᵀ in float64, whatever the precision of the long rows."""
    if len(left) * len(right) <= 36:  # BLAS is slower on such thin matrices than on their rows
        return np.vecdot(left[:, None], right[None]).astype(np.float64, copy=False)
    return (left @ right.T).astype(np.float64, copy=False)


def quantiles(rows: Array, *shares: float) -> Array:
    """Shares × rows, without interpolation. On short rows it is ten times faster than NumPy's."""
    return np.sort(rows)[..., [round(share * (rows.shape[-1] - 1)) for share in shares]].T


def strips(n_rows: int, n_columns: int) -> list[slice]:
    """Runs of columns that fit in the processor's cache, yet are long enough for BLAS."""
    width = max(2**17 // n_rows, min(1024, 2**21 // n_rows), 1)
    return [slice(start, start + width) for start in range(0, n_columns, width)]
