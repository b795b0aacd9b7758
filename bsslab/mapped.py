"""Arrays that live in files, kept from filling the memory."""

import math
import mmap
import shutil
import tempfile
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from bsslab.arrays import Array
from bsslab.inputs import is_dask

LARGEST_IN_MEMORY = 2**27  # bytes, for an output whose input is not in memory


def is_stored(array: Any) -> bool:
    """Whether the values are read or computed on demand."""
    return is_dask(array) or _mapping(array) is not None


def release(array: Any) -> None:
    """Hand back the pages of a memory map. They would count as this process's until evicted."""
    if (found := _mapping(array)) and hasattr(mmap, "MADV_DONTNEED"):
        mapping, owner = found
        # A copy-on-write map would lose its changes.
        if memoryview(mapping).readonly or getattr(owner, "mode", "c") != "c":
            mapping.madvise(mmap.MADV_DONTNEED)


def allocate(shape: tuple[int, ...], dtype: DTypeLike, beside: Any) -> Array:
    """An empty array: in a temporary file, if it is large and `beside` is not in memory."""
    if not check_room(shape, dtype, beside):
        return np.empty(shape, dtype)
    with tempfile.TemporaryFile(prefix="bsslab-") as file:  # it lasts as long as the map
        return np.memmap(file, dtype, "w+", shape=shape)


def check_room(shape: tuple[int, ...], dtype: DTypeLike, beside: Any) -> bool:
    """Whether `allocate` would use a file. A map that outgrows its disk kills the process."""
    size, folder = math.prod(shape) * np.dtype(dtype).itemsize, tempfile.gettempdir()
    if size <= LARGEST_IN_MEMORY or not is_stored(beside):
        return False
    if size > (free := shutil.disk_usage(folder).free):
        raise OSError(
            f"The result needs {size / 1e9:.1f} GB, and {folder} has {free / 1e9:.1f} GB free. "
            "Set TMPDIR to a folder with more room."
        )
    return True


def _mapping(array: Any) -> tuple[mmap.mmap, Any] | None:
    while array is not None:
        base = array.obj if isinstance(array, memoryview) else getattr(array, "base", None)
        if isinstance(base, mmap.mmap):
            return base, array
        array = base
    return None
