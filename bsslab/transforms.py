"""Sparsifying transforms for signals, images and volumes.

A transform takes rows of samples to rows of *detail* coefficients, laid out band after band, and
a coarse remainder. White noise of variance 1 has variance 1 in every band.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from itertools import product
from math import prod
from typing import NamedTuple

import numpy as np
import pywt

from bsslab.arrays import Array
from bsslab.filter_bank import filter_pairs

SHORTEST_AXIS = 16  # shorter axes hold too little to filter, and are left as they are


class Band(NamedTuple):
    """One scale: its columns, and the column offsets that lead to a coefficient's neighbours."""

    columns: slice
    strides: tuple[int, ...]


class Transform(ABC):
    """Built for one sample shape. Arrays are 2-D: a row per signal."""

    name: str
    bands: list[Band]  # finest first

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.shape = shape

    @abstractmethod
    def forward(self, rows: Array) -> tuple[Array, Array]:
        """Return the details and the coarse remainder."""

    @abstractmethod
    def inverse(self, details: Array, coarse: Array | None = None) -> Array:
        """Return the samples. With no coarse remainder, that of zeros is taken."""

    @abstractmethod
    def spread(self, weights: Array) -> Array:
        """For each detail, the mean of per-sample weights over the place that it describes."""

    def resized(self, shape: tuple[int, ...]) -> "Transform":
        """The same transform, for samples of another shape."""
        return type(self)(shape)

    def seams(self) -> list[int]:
        """The details that see a signal's end beside its start, where all sources jump at once."""
        return []

    def tiles(self, cuts: Array) -> Array:
        """For each detail, the tile that it is centred in, when each axis is cut so many times."""
        centres = [self.spread(axis.ravel() + 0.5) for axis in np.indices(self.shape)]
        places = (np.array(centres).T * cuts / self.shape).astype(int)
        return np.ravel_multi_index(tuple(places.T), tuple(cuts), mode="clip")

    def _grid(self, rows: Array) -> Array:
        return rows.reshape(len(rows), *self.shape)

    def _long_axes(self) -> tuple[int, ...]:
        axes = tuple(axis + 1 for axis, size in enumerate(self.shape) if size >= SHORTEST_AXIS)
        if not axes:
            raise ValueError(
                f"The {self.name} transform needs an axis of at least {SHORTEST_AXIS} samples, "
                f"but the sample shape is {self.shape}. Use transform='identity'."
            )
        return axes


class Identity(Transform):
    name = "identity"

    def __init__(self, shape: tuple[int, ...]) -> None:
        super().__init__(shape)
        self.bands = _bands([(prod(shape), _strides(shape))])

    def forward(self, rows: Array) -> tuple[Array, Array]:
        return rows, rows[:, :0]

    def inverse(self, details: Array, coarse: Array | None = None) -> Array:
        return details

    def spread(self, weights: Array) -> Array:
        return weights


class Wavelet(Transform):
    """Orthonormal wavelets. Sizes are mirrored up to a multiple of 2^levels, then periodised."""

    name = "wavelet"

    def __init__(self, shape: tuple[int, ...], wavelet: str = "sym4", levels: int | None = None):
        super().__init__(shape)
        self.wavelet = pywt.Wavelet(wavelet)
        if not self.wavelet.orthogonal or wavelet == "dmey":  # which is only nearly so
            raise ValueError(f"{wavelet!r} is not orthonormal. Use haar, dbN, symN or coifN.")
        if wavelet != "sym4":
            self.name = wavelet
        self.axes = self._long_axes()
        deepest = int(np.log2(min(shape[axis - 1] for axis in self.axes) / 8))
        self.levels = levels or min(deepest, 8 if len(self.axes) == 1 else 4)
        self._asked_levels = levels
        self._blocks = [2**self.levels if a + 1 in self.axes else 1 for a in range(len(shape))]
        padded = [size + -size % block for size, block in zip(shape, self._blocks, strict=True)]
        self._shapes = [
            tuple(size >> level if a + 1 in self.axes else size for a, size in enumerate(padded))
            for level in range(1, self.levels + 1)
        ]
        self._orientations = 2 ** len(self.axes) - 1
        # Where each subband lies in a filtered grid. The first is the smooth one.
        halves = [slice(0, None, 2), slice(1, None, 2)]
        choices = (halves if axis in self.axes else [slice(None)] for axis in range(len(shape) + 1))
        self._combs = list(product(*choices))
        self.bands = _bands([(self._orientations * prod(s), _strides(s)) for s in self._shapes])

    def forward(self, rows: Array) -> tuple[Array, Array]:
        coarse = _pad(self._grid(rows), self._blocks)
        details = np.empty(
            (len(rows), self.bands[-1].columns.stop), np.result_type(rows, np.float32)
        )
        for band, shape in zip(self.bands, self._shapes, strict=True):
            grid = self._filtered(coarse, inverse=False)
            oriented = details[:, band.columns].reshape(len(rows), -1, *shape)
            for index, comb in enumerate(self._combs[1:]):
                oriented[:, index] = grid[comb]
            coarse = grid[self._combs[0]]
        return details, coarse.reshape(len(rows), -1)

    def inverse(self, details: Array, coarse: Array | None = None) -> Array:
        count = len(details)
        smooth = 0 if coarse is None else coarse.reshape(count, *self._shapes[-1])
        for band, shape in zip(self.bands[::-1], self._shapes[::-1], strict=True):
            doubled = (size << (axis in self.axes) for axis, size in enumerate(shape, 1))
            grid = np.empty((count, *doubled), np.result_type(details, smooth, np.float32))
            oriented = details[:, band.columns].reshape(count, -1, *shape).swapaxes(0, 1)
            for comb, part in zip(self._combs, [smooth, *oriented], strict=True):
                grid[comb] = part
            smooth = grid = self._filtered(grid, inverse=True)
        return grid[:, *map(slice, self.shape)].reshape(count, -1)

    def spread(self, weights: Array) -> Array:
        grid, levels = _pad(self._grid(weights[None]), self._blocks), []
        for _ in range(self.levels):
            for axis in self.axes:
                lines = grid.swapaxes(0, axis)
                grid = ((lines[::2] + lines[1::2]) / 2).swapaxes(0, axis)
            levels.append(np.tile(grid.ravel(), self._orientations))
        return np.concatenate(levels)

    def resized(self, shape: tuple[int, ...]) -> Transform:
        return Wavelet(shape, self.wavelet.name, self._asked_levels)

    def seams(self) -> list[int]:
        reach = self.wavelet.dec_len // 2 - 1
        # An image's seam jumps differently on each line, and a short signal has nothing to spare.
        if len(self.shape) > 1 or self.shape[0] < 32 * reach * self.levels:
            return []
        indices = [range(band.columns.start, band.columns.stop) for band in self.bands]
        return [k for band in indices for k in (*band[:reach], *band[::-1][:reach])]

    def _filtered(self, grid: Array, inverse: bool) -> Array:
        for axis in self.axes:
            grid = filter_pairs(grid, axis, self.wavelet.name, inverse)
        return grid


class Starlet(Transform):
    """Differences of B3-spline blurs, undecimated (Starck, Fadili and Murtagh, 2007)."""

    name = "starlet"

    def __init__(self, shape: tuple[int, ...], levels: int = 2) -> None:
        super().__init__(shape)
        self.axes, self.levels = self._long_axes(), levels
        self.bands = _bands(
            [(prod(shape), tuple(s << level for s in _strides(shape))) for level in range(levels)]
        )
        blur, self._gains = np.zeros(2 ** (levels + 2) + 1), []
        blur[len(blur) // 2] = 1
        for level in range(levels):
            wider, dims = np.convolve(blur, self._kernel(level), "same"), len(self.axes)
            energy = (blur @ blur) ** dims - 2 * (blur @ wider) ** dims + (wider @ wider) ** dims
            self._gains.append(float(np.sqrt(energy)))
            blur = wider

    def forward(self, rows: Array) -> tuple[Array, Array]:
        from scipy.ndimage import correlate1d

        coarse, details = self._grid(rows), []
        for level, gain in enumerate(self._gains):
            blurred = coarse
            for axis in self.axes:
                blurred = correlate1d(blurred, self._kernel(level), axis, mode="mirror")
            details.append((coarse - blurred).reshape(len(rows), -1) / gain)
            coarse = blurred
        return np.concatenate(details, axis=1), coarse.reshape(len(rows), -1)

    def inverse(self, details: Array, coarse: Array | None = None) -> Array:
        scales = details.reshape(len(details), self.levels, -1)
        total = np.asarray(self._gains, details.dtype) @ scales
        return total if coarse is None else total + coarse

    def spread(self, weights: Array) -> Array:
        return np.tile(weights, self.levels)

    def resized(self, shape: tuple[int, ...]) -> Transform:
        return Starlet(shape, self.levels)

    @staticmethod
    def _kernel(level: int) -> Array:
        kernel = np.zeros(4 * 2**level + 1)
        kernel[:: 2**level] = np.array([1, 4, 6, 4, 1]) / 16
        return kernel


class Lapped(Transform):
    """The orthonormal lapped cosine transform (MDCT, sine window) along the last axis.

    Its frames are odd at their end, so all drifting sources would seem to jump together where the
    signal stops. With `even_end` the last frame is a DCT-II, which sees no jump.
    """

    name = "lapped"

    def __init__(self, shape: tuple[int, ...], frame: int = 512, even_end: bool = True) -> None:
        super().__init__(shape)
        self.even_end = even_end
        self.frame = min(frame + frame % 2, shape[-1] + shape[-1] % 2)
        self._blocks = [1] * (len(shape) - 1) + [self.frame]
        size = prod(shape[:-1]) * (shape[-1] + -shape[-1] % self.frame)
        self.bands = _bands([(size, (self.frame, 1))])

    def forward(self, rows: Array) -> tuple[Array, Array]:
        from scipy.fft import dct

        frames = self._fold(self._frames(rows).copy(), direction=1)
        return self._per_frame(dct, frames).reshape(len(rows), -1), rows[:, :0]

    def inverse(self, details: Array, coarse: Array | None = None) -> Array:
        from scipy.fft import idct

        frames = details.reshape(len(details), *self.shape[:-1], -1, self.frame)
        samples = self._fold(self._per_frame(idct, frames), direction=-1)
        lines = samples.reshape(*frames.shape[:-2], -1)
        return lines[..., : self.shape[-1]].reshape(len(details), -1)

    def spread(self, weights: Array) -> Array:
        return np.repeat(self._frames(weights[None]).mean(axis=-1), self.frame)

    def resized(self, shape: tuple[int, ...]) -> Transform:
        return Lapped(shape, self.frame, self.even_end)

    def _frames(self, rows: Array) -> Array:
        padded = _pad(self._grid(rows), self._blocks)
        return padded.reshape(*padded.shape[:-1], -1, self.frame)

    def _per_frame(self, cosines: Callable[..., Array], frames: Array) -> Array:
        turned = cosines(frames, type=4, norm="ortho")
        if self.even_end:
            turned[..., -1, :] = cosines(frames[..., -1, :], type=2, norm="ortho")
        return turned

    def _fold(self, frames: Array, direction: int) -> Array:
        """Rotate, in place, the pairs of samples that mirror each other across a frame edge."""
        half = self.frame // 2
        angle = np.pi / 4 * (1 - (np.arange(half, dtype=frames.dtype) + 0.5) / half)
        cos, sin = np.cos(angle), direction * np.sin(angle)
        before, after = frames[..., :-1, : half - 1 : -1], frames[..., 1:, :half]
        before[...], after[...] = cos * before - sin * after, cos * after + sin * before
        return frames


TRANSFORMS: dict[str, type[Transform]] = {
    "identity": Identity,
    "wavelet": Wavelet,
    "starlet": Starlet,
    "lapped": Lapped,
}


def _strides(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(prod(shape[axis + 1 :]) for axis, size in enumerate(shape) if size >= 4)


def _bands(layout: list[tuple[int, tuple[int, ...]]]) -> list[Band]:
    bands, start = [], 0
    for size, strides in layout:
        bands.append(Band(slice(start, start + size), strides))
        start += size
    return bands


def _pad(grid: Array, blocks: list[int]) -> Array:
    missing = [(0, -size % block) for size, block in zip(grid.shape, [1, *blocks], strict=True)]
    return np.pad(grid, missing, "symmetric") if any(after for _, after in missing) else grid
