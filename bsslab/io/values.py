"""What all readers do to an array: check its size, find its channels, and mask what is missing."""

from collections.abc import Iterator, Sequence
from math import prod
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

import numpy as np

from bsslab.arrays import Array
from bsslab.inputs import is_dask
from bsslab.io.data import AmbiguousFile, ReadError, Wishes, by
from bsslab.mapped import is_stored, release

LARGE = 2**27  # bytes; above this an array stays on disk if its format allows
BLOCK = 2**22  # values that are scanned at once


def check_size(shape: Sequence[int], item_bytes: int, wishes: Wishes) -> None:
    """Before an array is decoded, since a small compressed file can hold a vast one."""
    if (size := prod(shape) * item_bytes) > wishes.max_bytes:
        raise ReadError(
            f"Its {by(shape)} values would take {size / 1e6:,.0f} MB of memory, above the limit of "
            f"{wishes.max_bytes / 1e6:,.0f} MB. Crop it, or save it as NPY, HDF5, FITS or ENVI, "
            "which can stay on disk."
        )


def check_length(path: Path, promised: int) -> None:
    if (held := path.stat().st_size) < promised:
        raise ReadError(
            f"The header promises {promised:,} bytes, but the file holds {held:,}. It was cut "
            "short or the header is wrong: copy or export it again."
        )


def stored(path: Path, offset: int, shape: Sequence[int], dtype: Any, order: Any = "C") -> Array:
    """A raw array in a file: mapped if it is large, and otherwise in memory."""
    size = prod(shape) * np.dtype(dtype).itemsize
    check_length(path, offset + size)
    if size > LARGE:
        return np.memmap(path, dtype, "r", offset, tuple(shape), order)
    return np.fromfile(path, dtype, prod(shape), offset=offset).reshape(shape, order=order)


def lazy(values: Any) -> Any:
    """A Dask array that reads blocks of a map or an HDF5 dataset as they are needed."""
    import dask.array

    if is_dask(values):
        return values
    if np.ma.isMaskedArray(values):
        return dask.array.ma.masked_array(lazy(values.data), lazy(values.mask))
    source = _Window(values) if isinstance(values, np.ndarray) else values
    return dask.array.from_array(source, "32MiB", name=False)


class _Window:
    """Hides an array from Dask, which would copy it whole."""

    def __init__(self, values: Array) -> None:
        self._values = values
        self.shape, self.dtype, self.ndim = values.shape, values.dtype, values.ndim

    def __getitem__(self, index: Any) -> Array:
        block = np.array(self._values[index])
        release(self._values)
        return block


def slabs(values: Array) -> Iterator[tuple[slice, ...]]:
    """Windows that follow the order of storage, so that a pass over a map holds little of it."""
    axis = int(np.argmax(values.strides))
    step = max(1, BLOCK * values.shape[axis] // values.size)
    for start in range(0, values.shape[axis], step):
        yield (*[slice(None)] * axis, slice(start, start + step))
        release(values)


def write_raw(file: IO[bytes], values: Array, dtype: str) -> None:
    """A block at a time, since the values may be a map that is larger than memory."""
    flat = values.reshape(-1)
    for start in range(0, flat.size, BLOCK):
        file.write(flat[start : start + BLOCK].astype(dtype).tobytes())
        release(values)


def channels_first(
    values: Any, wishes: Wishes, known: int | None = None, labels: str = ""
) -> tuple[Any, list[str]]:
    """The array with its channels on axis 0, and a note if they had to be inferred."""
    axis, shape, notes = wishes.channel_axis, values.shape, []
    if axis is None:
        axis = known
    if axis is None:
        image = wishes.one_of_several or values.dtype.kind == "c"
        if values.ndim == 1 or (values.ndim == 2 and image):
            return values[None], []
        axis = obvious_channel_axis(shape)
        if axis is None:
            raise which_axis(shape, labels)
        notes = [f"Axis {axis} of {by(shape)} was taken as the channels (see channel_axis=)."]
    if not -len(shape) <= axis < len(shape):
        raise ReadError(f"channel_axis={axis} is not an axis of its array, which is {by(shape)}.")
    axis %= len(shape)
    return values.transpose(axis, *np.delete(range(len(shape)), axis).tolist()), notes


def obvious_channel_axis(shape: Sequence[int]) -> int | None:
    """An end axis that is much the shortest, or that stands beside square images."""
    for axis, rest in ((0, shape[1:]), (len(shape) - 1, shape[:-1])):
        square = len(rest) == 2 and shape[axis] != rest[0] == rest[1] >= 16
        if square or shape[axis] * min(len(shape), 3) <= min(rest):
            return axis
    return None


def which_axis(shape: Sequence[int], labels: str = "") -> AmbiguousFile:
    choices = {
        axis: f"{size} channels of {by(np.delete(shape, axis).tolist())}"
        + (f" (axis {labels[axis]})" if labels else "")
        for axis, size in enumerate(shape)
    }
    problem = f"It is not clear which axis of {by(shape)} holds the channels."
    return AmbiguousFile(problem, "channel_axis", choices)


def masked(
    values: Any,
    wishes: Wishes,
    no_data: Sequence[float | None] = (),
    bad_bands: Array | None = None,
    gain: Any = 1,
    offset: Any = 0,
) -> Any:
    """gain·values + offset, masked at bad bands and where a value is missing or not finite."""
    flags = [float(flag) for flag in (*no_data, wishes.no_data) if flag is not None]
    per_channel = (-1, *[1] * (values.ndim - 1))
    bad = np.zeros(len(values), bool) if bad_bands is None else bad_bands
    bad = bad.reshape(per_channel)
    scaled = np.any(gain != 1) or np.any(offset != 0)
    if scaled and is_stored(values):
        values = lazy(values)
    may_hide = bool(flags) or values.dtype.kind in "fc"
    if is_dask(values):
        import dask.array

        if may_hide or bad.any():
            hidden = values.map_blocks(_missing, flags, dtype=bool) | bad
            values = dask.array.ma.masked_array(values, hidden)
    else:
        hidden = _scan(values, flags, bad) if may_hide else None
        if hidden is None and bad.any():
            hidden = np.broadcast_to(bad, values.shape)
        if hidden is not None:
            values = np.ma.MaskedArray(values, hidden)
    if scaled:
        return values * np.reshape(1.0 * gain, per_channel) + np.reshape(offset, per_channel)
    return values


def _missing(values: Array, flags: Sequence[float]) -> Array:
    missing = ~np.isfinite(values)
    for flag in flags:
        with np.errstate(over="ignore"):
            missing |= values == flag
            if values.dtype.kind == "f" and abs(flag) > 1e30:  # headers round such a flag
                missing |= values * np.sign(flag) > 0.9999 * abs(flag)
    return missing


def _scan(values: Array, flags: Sequence[float], bad: Array) -> Array | None:
    """The mask, or None if no value is missing. That of a mapped array is kept on disk too."""
    if not is_stored(values):
        missing = _missing(values, flags)
        return missing | bad if missing.any() else None
    order = np.argsort(values.strides, kind="stable")[::-1]
    as_stored = values.transpose(order)
    with TemporaryFile() as file:
        hidden = np.memmap(file, bool, "w+", shape=as_stored.shape)
    flat, flat_hidden, found = as_stored.reshape(-1), hidden.reshape(-1), False
    for start in range(0, flat.size, BLOCK):
        if (missing := _missing(flat[start : start + BLOCK], flags)).any():
            flat_hidden[start : start + BLOCK], found = missing, True
            release(hidden)
        release(values)
    mask = hidden.transpose(np.argsort(order))
    if found and bad.any():
        for slab in slabs(mask):
            mask[slab][bad.ravel()[slab[0]]] = True
    return mask if found else None


def pick(shapes: dict[str, Sequence[int]], key: str | None, kind: str = "arrays") -> str:
    """The one name in `shapes` that is meant. A key may be the end of a path, such as "HH"."""
    if not shapes:
        raise ReadError(f"It holds no {kind} of numbers.")
    names = list(shapes)
    if key is not None:
        wanted = key.strip("/")
        ends = [name for name in shapes if f"/{name}".lower().endswith(f"/{wanted.lower()}")]
        names = [wanted] if wanted in shapes else ends
    if len(names) == 1:
        return names[0]
    problem = f"It holds several {kind}." if names else f"It holds nothing called {key!r}."
    by_size = sorted(names or shapes, key=lambda name: -prod(shapes[name]))
    raise AmbiguousFile(problem, "key", {name: by(shapes[name]) for name in by_size})
