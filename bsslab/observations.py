"""Validate the user's array once, and put it in the form that the rest of the kit assumes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bsslab.arrays import Array, strips
from bsslab.inputs import Channels, Input, Mask, unpack

FEWEST_SAMPLES = 16
SHORTEST_PADDING = 16
STRETCH = 64  # samples
STREWN = 0.2  # edges of zeros, per sample that is not zero
LARGE = 8e6  # bytes: on less data, saving memory is not worth the extra passes
MOST_AT_ONCE = 2**32  # values


@dataclass(frozen=True, eq=False)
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
    unrepaired: Array | None = None  # the data as given, if `original` has had defects replaced
    doubtful: Array | None = None  # per sample: True where the replacements are only guesses
    peaks: Array | None = None  # 2 × channels: the columns of their least and largest valid values

    @property
    def data(self) -> Array:
        """As the user gave it, channels first."""
        given = self.original if self.unrepaired is None else self.unrepaired
        return given.reshape(-1, *self.shape)

    def mended(self, rows: Array, doubtful: Array, notes: list[str]) -> "Observations":
        """These rows in place of `original`, with the mean and the scale that go with them."""
        seen = rows if self.valid.all() else rows.compress(self.valid, axis=1)
        mean = self.mean.copy()
        mean[self.channels] = seen.mean(axis=1, dtype=float)[self.channels]
        scale = float(np.ptp(seen, axis=1)[self.channels].max()) or self.scale
        return replace(
            self, original=rows, mean=mean, scale=scale, unrepaired=self.original,
            doubtful=doubtful, notes=(*self.notes, *notes), population=None, peaks=None,
        )  # fmt: skip

    @cached_property
    def covariance(self) -> Array:
        """Of the live columns of `centred`."""
        return self.moments(self.live)[1]

    @property
    def centred(self) -> Array:
        """The kept channels, less their mean, over scale; 0 where masked."""
        return self.centre(slice(None))

    def centre(self, columns: slice) -> Array:
        """These columns of `centred`."""
        centred = np.subtract(self._kept(columns), self.mean[self.channels, None], dtype=np.float64)
        if not (valid := self.valid[columns]).all():
            np.copyto(centred, 0, where=~valid)
        centred *= 1 / self.scale
        return centred

    def parts(self, selected: Array) -> Iterator[Array]:
        """The selected columns of `centred`, a strip at a time."""
        for columns in strips(*self.original.shape):
            part = self.centre(columns)
            yield part if selected[columns].all() else part.compress(selected[columns], axis=1)

    def moments(self, selected: Array) -> tuple[Array, Array]:
        """The mean and the covariance of the selected columns of `centred`."""
        size, count = len(self.channels), selected.sum()
        total, products = np.zeros(size), np.zeros((size, size))
        for part in self.parts(selected):
            total += part @ np.ones(part.shape[1])
            products += part @ part.T
        mean = total / count
        return mean, products / count - np.outer(mean, mean)

    def project(self, matrix: Array) -> Array:
        """matrix·centred."""
        product, matrix = np.empty((len(matrix), len(self.valid))), matrix / self.scale
        origin = matrix @ self.mean[self.channels, None]
        with np.errstate(invalid="ignore", over="ignore"):  # from what lies under the mask
            for columns in strips(*self.original.shape):
                part = self._kept(columns).astype(np.float64, copy=False)
                np.subtract(matrix @ part, origin, out=product[:, columns])
        if not self.valid.all():
            product[:, ~self.valid] = 0
        return product

    def stretches(self, count: int) -> Array:
        """At least this many live samples if there are, in short runs from all over the data."""
        columns = np.flatnonzero(self.live)
        if (stride := len(columns) // count) > 1:
            whole = len(columns) // STRETCH * STRETCH
            columns = columns[:whole].reshape(-1, STRETCH)[:: stride - 1 | 1].ravel()
        return self.original.take(columns, axis=1)[self.channels].astype(float, copy=False)

    def _kept(self, columns: slice) -> Array:
        everything = len(self.channels) == len(self.original)
        return self.original[slice(None) if everything else self.channels, columns]

    @cached_property
    def unpadded(self) -> Array:
        """Valid samples, less any padding: a long run of zeros says nothing of the noise."""
        zeros = np.flatnonzero(self.original[self.channels[0]] == 0)
        for channel in self.channels[1:]:
            if len(zeros):
                zeros = zeros[self.original[channel, zeros] == 0]
        unpadded = self.valid.copy()
        if len(zeros) >= SHORTEST_PADDING and not _are_strewn(zeros, self.shape):
            run = zeros - np.arange(len(zeros))  # equal within a run
            unpadded[zeros[np.bincount(run)[run] >= SHORTEST_PADDING]] = False
        return unpadded

    @cached_property
    def live(self) -> Array:
        """The unpadded samples that are not in doubt, if there are enough."""
        live = self.unpadded if self.doubtful is None else self.unpadded & ~self.doubtful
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


def _are_strewn(zeros: Array, shape: tuple[int, ...]) -> bool:
    """Whether the other samples come in specks along every axis: then zeros are sources at rest."""
    empty = np.zeros(shape, bool)
    empty.flat[zeros] = True
    axes = [axis for axis, size in enumerate(shape) if size >= min(SHORTEST_PADDING, max(shape))]
    edges = min(np.count_nonzero(np.diff(empty, axis=axis)) for axis in axes)
    return bool(edges > max(4, STREWN * (empty.size - len(zeros))))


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
    dtype = data.values.dtype.newbyteorder("=") if data.values.nbytes >= LARGE else np.float64
    rows = np.array(data.values, dtype, order="C").reshape(len(data.values), -1)

    visible: Array = np.ones(len(rows), bool)
    valid: Array = np.ones(rows.shape[1], bool)
    seen = rows
    if hidden is not None:
        visible = np.asarray(~hidden.all(axis=1))
        valid = np.asarray(~hidden[visible].any(axis=0) & visible.any())
        seen = rows.compress(valid, axis=1)
        seen[~visible] = 0
    check_enough(int(valid.sum()))
    peaks, (low, high) = find_peaks(seen, valid)
    if not np.isfinite([low, high]).all():
        raise not_finite(np.isnan(seen).sum(), np.isinf(seen).sum())
    channels, notes = varying_channels(data, low, high, visible)
    mean, scale = seen.mean(axis=1, dtype=float), float((high - low).max())
    return Observations(
        rows, data.values.shape[1:], valid, channels, mean, scale, notes, data.names, peaks=peaks
    )


def find_peaks(seen: Array, valid: Array) -> tuple[Array, Array]:
    """Where each row of the valid samples is least and largest, and its values there."""
    peaks = np.stack([seen.argmin(axis=1), seen.argmax(axis=1)])
    ends = seen[np.arange(len(seen)), peaks].astype(float)
    return peaks if seen.shape[1] == len(valid) else np.flatnonzero(valid)[peaks], ends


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
    notes = list(data.notes)
    for cause, dropped in (("constant", visible & ~varies), ("masked", ~visible)):
        labels = [
            f"{k} ({data.names[k]})" if data.names else f"{k}" for k in np.flatnonzero(dropped)
        ]
        if len(labels) <= 3:
            notes += [f"Channel {label} is {cause} and was left out." for label in labels]
        else:
            notes.append(f"Channels {', '.join(labels)} are {cause} and were left out.")
    return channels, tuple(notes)
