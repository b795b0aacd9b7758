"""Validate the user's array once, and put it in the form that the rest of the kit assumes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from bsslab.arrays import Array

FEWEST_SAMPLES = 16
SHORTEST_PADDING = 16
MOST_CHANNELS = 4096  # the channel covariance is decomposed, at a cost of channels³


@dataclass(frozen=True)
class Observations:
    original: Array  # channels × samples, as given
    shape: tuple[int, ...]  # of one channel
    valid: Array  # per sample: False where masked
    channels: Array  # indices of the channels that carry signal
    mean: Array  # of every channel, over valid samples
    scale: float  # one unit of `centred` in the user's units
    centred: Array  # the kept channels, less their mean, over scale; 0 where masked
    notes: tuple[str, ...]

    @cached_property
    def live(self) -> Array:
        """Valid samples, less any padding: a long run of zeros says nothing of the noise."""
        zeros = np.flatnonzero(self.original[self.channels[0]] == 0)
        zeros = zeros[~self.original[np.ix_(self.channels, zeros)].any(axis=0)]
        run = zeros - np.arange(len(zeros))  # equal within a run
        live = self.valid.copy()
        live[zeros[np.bincount(run)[run] >= SHORTEST_PADDING]] = False
        return live if live.sum() > max(FEWEST_SAMPLES, len(self.channels)) else self.valid

    def all_channels(self, values: Array) -> Array:
        """Rows for the kept channels, with zeros for those left out."""
        full = np.zeros((len(self.original), *values.shape[1:]))
        full[self.channels] = values
        return full

    def fill_masked(self, rows: Array) -> Array:
        """Copy the nearest valid sample into each gap, which keeps X = A·S exact there."""
        if self.valid.all():
            return rows
        from scipy.ndimage import distance_transform_edt

        gaps = ~self.valid.reshape(self.shape)
        nearest = distance_transform_edt(gaps, return_distances=False, return_indices=True)
        return rows[:, np.ravel_multi_index(tuple(nearest), self.shape).ravel()]


def observe(X: ArrayLike, channel_axis: int = 0, mask: ArrayLike | None = None) -> Observations:
    """Check X and return it flattened, centred and scaled. X itself is never changed."""
    data = _real_array(X)
    _check_layout(data.shape, channel_axis)
    hidden = _hidden_entries(X, mask, data.shape, channel_axis)
    data = np.moveaxis(data, channel_axis, 0)
    shape = data.shape[1:]
    rows = np.array(data, dtype=np.float64, order="C").reshape(len(data), -1)

    visible: Array = np.ones(len(rows), bool)
    valid: Array = np.ones(rows.shape[1], bool)
    seen = rows
    if hidden is not None:
        visible = np.asarray(~hidden.all(axis=1))
        valid = np.asarray(~hidden[visible].any(axis=0) & visible.any())
        seen = np.where(visible[:, None], rows[:, valid], 0.0)
    if valid.sum() < FEWEST_SAMPLES:
        raise ValueError(
            f"Only {valid.sum()} samples are usable, and separation needs at least "
            f"{FEWEST_SAMPLES}. Give more data, or check mask=, where True means 'leave out'."
        )
    low, high = seen.min(axis=1), seen.max(axis=1)
    if not np.isfinite([low, high]).all():
        raise ValueError(
            f"X holds {np.isnan(seen).sum()} NaN and {np.isinf(seen).sum()} infinite values. "
            "Leave them out with mask=~np.isfinite(X): True means 'leave out'."
        )

    varies = high - low > 1e-14 * np.abs(high)
    channels = np.flatnonzero(varies)
    if not len(channels):
        raise ValueError("The data has no signal: every channel is constant. Check how X was made.")
    if len(channels) == 1:
        raise ValueError("Only one channel varies, and separation needs two. Add channels.")
    mean, scale = seen.mean(axis=1), float((high - low).max())
    centred = (rows if varies.all() else rows[channels]) - mean[channels, None]
    centred *= 1 / scale
    centred[:, ~valid] = 0
    notes = tuple(
        f"Channel {channel} is {'constant' if visible[channel] else 'masked'} and was left out."
        for channel in np.flatnonzero(~varies)
    )
    return Observations(rows, shape, valid, channels, mean, scale, centred, notes)


def _real_array(X: ArrayLike) -> Array:
    try:
        data = np.asarray(X)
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


def _check_layout(shape: tuple[int, ...], channel_axis: int) -> None:
    if len(shape) < 2 or 0 in shape:
        raise ValueError(f"X has shape {shape}. Stack the mixtures as channels × samples.")
    if not -len(shape) <= channel_axis < len(shape):
        raise ValueError(f"channel_axis={channel_axis} is not an axis of X, of shape {shape}.")
    channels = shape[channel_axis]
    if len(shape) == 2 and channel_axis >= 0 and channels > shape[1 - channel_axis]:
        other, same = 1 - channel_axis, channel_axis - 2
    elif len(shape) > 2 and channel_axis == 0 and 4 * shape[-1] <= min(shape[:-1]):
        other, same = -1, -len(shape)
    elif channels > MOST_CHANNELS:
        raise ValueError(
            f"X has {channels} channels, above the limit of {MOST_CHANNELS}. "
            "Check channel_axis, or average neighbouring channels."
        )
    else:
        return
    raise ValueError(
        f"X has shape {shape}, which would be {channels} channels. If there are {shape[other]}, "
        f"pass channel_axis={other}. To confirm {channels}, pass channel_axis={same}."
    )


def _hidden_entries(
    X: ArrayLike, mask: ArrayLike | None, shape: tuple[int, ...], channel_axis: int
) -> Array | None:
    """What to leave out, as channels × samples."""
    hidden = np.ma.getmaskarray(X) if isinstance(X, np.ma.MaskedArray) else None
    if mask is not None:
        given = np.asarray(mask)
        sample_shape = tuple(np.delete(shape, channel_axis).tolist())
        if given.shape not in (shape, sample_shape) or not np.isin(given, (0, 1)).all():
            raise ValueError(
                f"mask must be boolean, of shape {sample_shape} or {shape}, with True for what to "
                f"leave out. It is {given.dtype}, of shape {given.shape}."
            )
        if given.shape != shape:
            given = np.broadcast_to(np.expand_dims(given, channel_axis), shape)
        hidden = given.astype(bool) if hidden is None else hidden | given.astype(bool)
    if hidden is None:
        return None
    return np.moveaxis(hidden, channel_axis, 0).reshape(shape[channel_axis], -1)
