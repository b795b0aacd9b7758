"""Validate the user's array once, and put it in the form that the rest of the kit assumes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bsslab.arrays import Array, strips
from bsslab.inputs import Channels, Input, Mask, unpack

FEWEST_SAMPLES = 16
SHORTEST_PADDING = 16
MOST_AT_ONCE = 2**32  # values: 32 GiB for each copy in float64


@dataclass(frozen=True)
class Observations:
    original: Array  # channels × samples, as given
    shape: tuple[int, ...]  # of one channel
    valid: Array  # per sample: False where masked
    channels: Array  # indices of the channels that carry signal
    mean: Array  # of every channel, over valid samples
    scale: float  # one unit of `centred` in the user's units
    notes: tuple[str, ...] = ()
    names: list[str] | None = None
    # If these are a sample of more data: the covariance of all of it, and its number of samples.
    population: tuple[Array, int] | None = None

    @cached_property
    def centred(self) -> Array:
        """The kept channels, less their mean, over scale; 0 where masked."""
        return self.centre(slice(None))

    def centre(self, columns: slice) -> Array:
        kept = slice(None) if len(self.channels) == len(self.original) else self.channels
        centred = self.original[kept, columns].astype(np.float64)
        centred -= self.mean[kept, None]
        if not (valid := self.valid[columns]).all():
            np.copyto(centred, 0, where=~valid)
        centred *= 1 / self.scale
        return centred

    def project(self, matrix: Array) -> Array:
        """matrix·centred, without holding `centred`."""
        product = np.empty((len(matrix), len(self.valid)))
        for columns in strips(*self.original.shape):
            product[:, columns] = matrix @ self.centre(columns)
        return product

    @cached_property
    def unpadded(self) -> Array:
        """Valid samples, less any padding: a long run of zeros says nothing of the noise."""
        zeros = np.flatnonzero(self.original[self.channels[0]] == 0)
        for channel in self.channels[1:]:
            if len(zeros):
                zeros = zeros[self.original[channel, zeros] == 0]
        run = zeros - np.arange(len(zeros))  # equal within a run
        unpadded = self.valid.copy()
        unpadded[zeros[np.bincount(run)[run] >= SHORTEST_PADDING]] = False
        return unpadded

    @cached_property
    def live(self) -> Array:
        """The unpadded samples, if there are enough."""
        enough = self.unpadded.sum() > max(FEWEST_SAMPLES, len(self.channels))
        return self.unpadded if enough else self.valid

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


def observe(X: Input | Channels, channel_axis: int = 0, mask: Mask = None) -> Observations:
    """Check X and return it flattened, centred and scaled. X itself is never changed."""
    data = unpack(X, channel_axis, mask)
    if data.values.size > MOST_AT_ONCE:
        raise ValueError(
            f"X has {data.values.size:.1e} values, above the limit of {MOST_AT_ONCE:.1e} for work "
            "on all of it at once. Use a part of it, or bsslab.separate with blockwise=True."
        )
    data = data.computed()
    hidden = data.hidden()
    rows = np.array(data.values, dtype=np.float64, order="C").reshape(len(data.values), -1)

    visible: Array = np.ones(len(rows), bool)
    valid: Array = np.ones(rows.shape[1], bool)
    seen = rows
    if hidden is not None:
        visible = np.asarray(~hidden.all(axis=1))
        valid = np.asarray(~hidden[visible].any(axis=0) & visible.any())
        seen = rows.compress(valid, axis=1)
        seen[~visible] = 0
    check_enough(int(valid.sum()))
    low, high = seen.min(axis=1), seen.max(axis=1)
    if not np.isfinite([low, high]).all():
        raise not_finite(np.isnan(seen).sum(), np.isinf(seen).sum())
    channels, notes = varying_channels(data, low, high, visible)
    mean, scale = seen.mean(axis=1), float((high - low).max())
    return Observations(
        rows, data.values.shape[1:], valid, channels, mean, scale, notes, data.names
    )


def check_enough(count: int) -> None:
    if count < FEWEST_SAMPLES:
        raise ValueError(
            f"Only {count} samples are usable, and separation needs at least "
            f"{FEWEST_SAMPLES}. Give more data, or check mask=, where True means 'leave out'."
        )


def not_finite(nans: int, infinities: int) -> ValueError:
    return ValueError(
        f"X holds {nans} NaN and {infinities} infinite values. Leave them out with "
        "mask=~np.isfinite(X), or on large data mask=np.isnan: True means 'leave out'."
    )


def varying_channels(
    data: Channels, low: Array, high: Array, visible: Array
) -> tuple[Array, tuple[str, ...]]:
    """The channels that carry signal, and notes on everything that was left out."""
    varies = high - low > 1e-14 * np.abs(high)
    channels = np.flatnonzero(varies)
    if not len(channels):
        raise ValueError("The data has no signal: every channel is constant. Check how X was made.")
    if len(channels) == 1:
        raise ValueError("Only one channel varies, and separation needs two. Add channels.")
    notes = (
        f"Channel {channel}{f' ({data.names[channel]})' if data.names else ''} is "
        f"{'constant' if visible[channel] else 'masked'} and was left out."
        for channel in np.flatnonzero(~varies)
    )
    return channels, (*data.notes, *notes)
