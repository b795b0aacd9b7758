"""One level of PyWavelets' periodised transform, as products with a small matrix.

BLAS does those several times faster than `pywt.dwt` filters line by line.
"""

from functools import lru_cache
from math import gcd, prod

import numpy as np
import pywt
from numpy.lib.stride_tricks import as_strided

from bsslab.arrays import Array

SHORT = 64  # an axis up to this long takes one product
BLOCK = 16  # outputs per product, along a longer one


def filter_pairs(grid: Array, axis: int, wavelet: str, inverse: bool) -> Array:
    """Samples to smooth and detail coefficients in turns, or back. The axis must be even."""
    length, inner = grid.shape[axis], prod(grid.shape[axis + 1 :])
    matrix = _rows(wavelet, length, inverse, grid.dtype)
    windows = _windows(grid.reshape(-1, length, inner), *matrix.shape)
    filtered = windows.reshape(-1, matrix.shape[1]) @ matrix.T if inner == 1 else matrix @ windows
    return filtered.reshape(grid.shape)


@lru_cache(maxsize=256)
def _rows(wavelet: str, length: int, inverse: bool, dtype: np.dtype) -> Array:
    """Those of the transform that give one block, from that block and a margin on each side."""
    block, margin = gcd(length, BLOCK), 2 * (pywt.Wavelet(wavelet).dec_len // 4)
    if length <= max(SHORT, margin):
        block, margin = length, 0
    size = block + 2 * margin
    whole = np.stack(pywt.dwt(np.eye(size), wavelet, "periodization", axis=0), 1).reshape(size, -1)
    rows = (whole.T if inverse else whole)[margin : margin + block]
    return np.ascontiguousarray(rows, np.result_type(dtype, np.float32))


def _windows(lines: Array, step: int, width: int) -> Array:
    """Overlapping runs along the middle axis, which wraps around."""
    (outer, length, inner), margin = lines.shape, (width - step) // 2
    shape = (outer, length // step, width, inner)
    if not margin:
        return np.ascontiguousarray(lines).reshape(shape)
    ring = np.concatenate([lines[:, -margin:], lines, lines[:, :margin]], axis=1)
    first, middle, last = ring.strides
    return as_strided(ring, shape, (first, step * middle, middle, last))
