"""Take any container of data apart into values, a mask and names, without reading the values."""

import math
from collections.abc import Callable, Collection
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike

from bsslab.arrays import Array

MOST_CHANNELS = 4096  # the channel covariance is decomposed, at a cost of channels³
MOST_SAMPLES = 2**35
MOST_VALUES = 2**40


class Named(Protocol):
    """What `bsslab.read` returns: channels first."""

    @property
    def values(self) -> Any: ...
    @property
    def channel_names(self) -> Any: ...


Input = ArrayLike | Named
Mask = ArrayLike | Callable[[Array], Array] | None


class Channels(NamedTuple):
    values: Any  # channels first: a NumPy array, masked or not, or a Dask array
    mask: Any = None  # a function of values, or an array with one row or a row per channel
    names: list[str] | None = None
    notes: tuple[str, ...] = ()

    def window(self, *slices: slice) -> "Channels":
        """These samples of every channel."""
        key = (slice(None), *slices)
        mask = self.mask if self.mask is None or callable(self.mask) else self.mask[key]
        return self._replace(values=self.values[key], mask=mask)

    def computed(self) -> "Channels":
        values, mask = (part.compute() if is_dask(part) else part for part in self[:2])
        return self._replace(values=values, mask=mask)

    def hidden(self) -> Array | None:
        """What to leave out, as channels × samples."""
        hidden = np.ma.getmask(self.values)
        if self.mask is not None:
            plain = np.ma.getdata(self.values)
            given = np.asarray(self.mask(plain) if callable(self.mask) else self.mask)
            if given.dtype != bool and not np.isin(given, (0, 1)).all():
                raise ValueError(
                    f"mask must be boolean, with True for what to leave out. It is {given.dtype}."
                )
            hidden = hidden | given.astype(bool, copy=False)
        if not hidden.any():
            return None
        return np.broadcast_to(hidden, self.values.shape).reshape(len(self.values), -1)


def unpack(
    X: Input | Channels,
    channel_axis: int = 0,
    mask: Mask = None,
    guard: bool = True,
    keep: Collection[str] = (),
) -> Channels:
    """`guard` refuses a shape that looks transposed. Columns named in `keep` are never axes."""
    if isinstance(X, Channels):
        return X
    names, notes, given = None, (), X
    if is_table(X):
        given, channel_axis, mask, names, notes = _table(X, channel_axis, mask, keep)
    elif hasattr(X, "channel_names") and hasattr(X, "values"):
        given = X.values
        if channel_axis in (0, -np.ndim(given)):
            names, guard = X.channel_names, False
    values = _real_array(given)
    _check_layout(values.shape, channel_axis, guard)
    mask = _channels_first_mask(mask, values.shape, channel_axis)
    values = np.moveaxis(values, channel_axis, 0)
    if names is not None and len(names) not in (0, len(values)):
        raise ValueError(f"X has {len(values)} channels, but {len(names)} channel names.")
    texts = [] if names is None else [str(name) for name in names]
    return Channels(values, mask, texts or None, notes)


def is_dask(value: object) -> bool:
    return hasattr(value, "__dask_graph__") and hasattr(value, "numblocks")


def is_table(value: object) -> bool:
    return hasattr(value, "columns") and hasattr(value, "iloc")


def _table(table: Any, channel_axis: int, mask: Any, keep: Collection[str] = ()) -> tuple[Any, ...]:
    """Columns are channels, unless the table is wider than it is long."""
    if hasattr(table, "__dask_graph__"):
        raise ValueError("X is a Dask table. Pass X.to_dask_array(lengths=True).T.")
    if channel_axis == 0 and table.shape[0] >= table.shape[1]:
        channel_axis = 1
    by_column = channel_axis in (1, -1)
    kept = np.array(
        [
            not (by_column and str(name) not in keep and _is_axis(name, column))
            for name, column in table.items()
        ],
        bool,
    )
    notes = tuple(f"Column {name!r} is an axis and was left out." for name in table.columns[~kept])
    if not callable(mask) and np.shape(mask) == table.shape:
        mask = np.asarray(mask)[:, kept]
    table = table.iloc[:, kept]
    if words := [name for name, column in table.items() if not _holds_numbers(column)]:
        raise ValueError(
            f"The columns {words} do not hold numbers. Drop them, or move them to the index."
        )
    plain = all(isinstance(dtype, np.dtype) and dtype.kind != "O" for dtype in table.dtypes)
    values = table.to_numpy() if plain else table.to_numpy(float, na_value=np.nan)
    labels = table.columns if by_column else table.index
    names = None if list(labels) == list(range(len(labels))) else labels
    return values, channel_axis, mask, names, notes


def _holds_numbers(column: Any) -> bool:
    if column.dtype.kind != "O":
        return column.dtype.kind in "biufc"
    try:
        column.to_numpy(float, na_value=np.nan)
    except (TypeError, ValueError):
        return False
    return True


def _is_axis(name: object, column: Any) -> bool:
    from bsslab.io.tables import PERHAPS, SPECTRAL, TIME

    name = str(name).strip()
    if column.dtype.kind in "mM" or TIME.fullmatch(name) or SPECTRAL.fullmatch(name):
        return True
    # pandas calls a saved index "Unnamed: 0".
    in_order = column.is_monotonic_increasing or column.is_monotonic_decreasing
    return bool(in_order and (PERHAPS.fullmatch(name) or name == "Unnamed: 0"))


def _real_array(X: Any) -> Any:
    if hasattr(X, "dims") and hasattr(X, "data"):  # xarray
        X = X.data
    if hasattr(X, "chunks") and not is_dask(X):  # HDF5 and Zarr, which are read by slices
        import dask.array

        X = dask.array.from_array(X, chunks=(-1, *["auto"] * (X.ndim - 1)), name=False)
    try:
        if isinstance(X, list | tuple) and any(map(np.ma.isMaskedArray, X)):
            X = np.ma.stack(X)
        data = X if is_dask(X) or np.ma.isMaskedArray(X) else np.asarray(X)
        if data.dtype.kind not in "biufc":
            data = data.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"X must be an array of numbers, with channels of one shape, but: {error}"
        ) from None
    if data.dtype.kind == "c":
        raise ValueError(
            "X is complex, and these methods separate real mixtures. Complex SAR images are the "
            "subject of bsslab.sar. If the mixing is real, pass np.stack([X.real, X.imag], axis=1)."
        )
    return data


def _check_layout(shape: tuple[int, ...], channel_axis: int, guard: bool) -> None:
    if len(shape) < 2 or 0 in shape:
        raise ValueError(f"X has shape {shape}. Stack the mixtures as channels × samples.")
    if not -len(shape) <= channel_axis < len(shape):
        raise ValueError(f"channel_axis={channel_axis} is not an axis of X, of shape {shape}.")
    if math.isnan(size := math.prod(shape)):
        raise ValueError("The shape of X is not known. Call X.compute_chunk_sizes() first.")
    channels = shape[channel_axis]
    if guard and len(shape) == 2 and channel_axis >= 0 and channels > shape[1 - channel_axis]:
        other, same = 1 - channel_axis, channel_axis - 2
    elif guard and len(shape) > 2 and channel_axis == 0 and 4 * shape[-1] <= min(shape[:-1]):
        other, same = -1, -len(shape)
    elif channels > MOST_CHANNELS:
        raise ValueError(
            f"X has {channels} channels, above the limit of {MOST_CHANNELS}. "
            "Check channel_axis, or average neighbouring channels."
        )
    elif size > min(MOST_VALUES, MOST_SAMPLES * channels):
        raise ValueError(
            f"X has shape {shape}, above the limits of {MOST_SAMPLES:.1e} samples and "
            f"{MOST_VALUES:.1e} values. Separate a part, and apply the result to the others."
        )
    else:
        return
    raise ValueError(
        f"X has shape {shape}, which would be {channels} channels. If there are {shape[other]}, "
        f"pass channel_axis={other}. To confirm {channels}, pass channel_axis={same}."
    )


def _channels_first_mask(mask: Any, shape: tuple[int, ...], channel_axis: int) -> Any:
    if mask is None or callable(mask):
        return mask
    mask = mask if is_dask(mask) else np.asarray(mask)
    sample_shape = tuple(np.delete(shape, channel_axis).tolist())
    if mask.shape not in (shape, sample_shape):
        raise ValueError(
            f"mask must be boolean, of shape {sample_shape} or {shape}, with True for what to "
            f"leave out. It is {mask.dtype}, of shape {mask.shape}."
        )
    return np.moveaxis(mask, channel_axis, 0) if mask.shape == shape else mask[None]
