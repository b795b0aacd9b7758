"""The orthonormal basis in which a source model is simple, and how its coefficients are related."""

from dataclasses import dataclass
from functools import cached_property, reduce
from math import prod

import numpy as np
from scipy.fft import dctn, idctn

from bsslab.arrays import Array
from bsslab.transforms import Identity, Lapped, Transform, Wavelet

TILES = 32  # about how many separate places the calibration compares


class Cosine(Identity):
    """The cosine transform, which diagonalises differences between neighbouring samples."""

    name = "cosine"

    def forward(self, rows: Array) -> tuple[Array, Array]:
        flat = dctn(self._grid(rows), axes=self._axes(), norm="ortho").reshape(len(rows), -1)
        return flat[:, 1:], flat[:, :1]

    def inverse(self, details: Array, coarse: Array | None = None) -> Array:
        flat = np.hstack([0 * details[:, :1] if coarse is None else coarse, details])
        return idctn(self._grid(flat), axes=self._axes(), norm="ortho").reshape(len(flat), -1)

    def spread(self, weights: Array) -> Array:
        return np.ones(len(weights) - 1)  # every cosine covers every sample

    def roughness(self) -> Array:
        """The sum of squared differences between neighbours, for each cosine."""
        axes = (4 * np.sin(np.pi * np.arange(size) / (2 * size)) ** 2 for size in self.shape)
        return reduce(np.add.outer, axes).ravel()[1:]

    def _axes(self) -> range:
        return range(1, len(self.shape) + 1)


@dataclass(frozen=True)
class Basis:
    """A transform of the samples, mirrored up to a size on which it is orthonormal."""

    shape: tuple[int, ...]
    transform: Transform

    @classmethod
    def named(cls, name: str, shape: tuple[int, ...]) -> "Basis":
        if name in ("identity", "cosine"):
            return cls(shape, Cosine(shape) if name == "cosine" else Identity(shape))
        if name == "lapped":
            frame = Lapped(shape).frame
            whole = (*shape[:-1], shape[-1] + -shape[-1] % frame)
            return cls(shape, Lapped(whole, frame, even_end=False))  # the basis of saved chains
        plain = Wavelet(shape, name)
        block = 2**plain.levels
        padded = [size + -size % block * (a + 1 in plain.axes) for a, size in enumerate(shape)]
        return cls(shape, Wavelet(tuple(padded), name, plain.levels))

    def forward(self, rows: Array) -> tuple[Array, Array]:
        return self.transform.forward(self._pad(rows, "symmetric"))

    def inverse(self, details: Array, coarse: Array) -> Array:
        """Leading axes are a batch."""
        count = prod(details.shape[:-1])
        rows = self.transform.inverse(details.reshape(count, -1), coarse.reshape(count, -1))
        grid = rows.reshape(count, *self.transform.shape)[:, *map(slice, self.shape)]
        return grid.reshape(*details.shape[:-1], -1)

    def used(self, valid: Array) -> Array:
        """The details that describe real samples. Copies would pass for data with no noise."""
        weights = self._pad(valid[None].astype(float), "constant")[0]
        return self.transform.spread(weights) > 0.999

    @cached_property
    def subbands(self) -> tuple[Array, Array]:
        """Where each subband starts, and its level. Level 0 is the finest."""
        if not isinstance(self.transform, Wavelet):
            return np.zeros(1, int), np.zeros(1, int)
        count = 2 ** len(self.transform.axes) - 1
        edges = [(band.columns.start, band.columns.stop) for band in self.transform.bands]
        starts = [np.arange(start, stop, (stop - start) // count) for start, stop in edges]
        return np.concatenate(starts), np.repeat(np.arange(len(edges)), count)

    def families(self) -> list[tuple[slice, Array, Array]]:
        """For each level below the coarsest, downwards: its columns, their parents, and for each
        of the parents in order, its children (as offsets into the level)."""
        assert isinstance(self.transform, Wavelet)
        axes, bands, found = self.transform.axes, self.transform.bands, []
        for level in reversed(range(len(bands) - 1)):
            sizes = enumerate(self.transform.shape, 1)
            shape = [size >> (level + 2) * (axis in axes) for axis, size in sizes]
            above = bands[level + 1].columns
            parents = np.arange(above.start, above.stop).reshape(-1, *shape)
            for axis in axes:
                parents = parents.repeat(2, axis)
            children = np.argsort(parents.ravel()).reshape(-1, 2 ** len(axes)).T
            found.append((bands[level].columns, parents.ravel(), children))
        return found

    def tiles(self) -> Array:
        """For each detail, the number of the tile of samples in which it is centred."""
        shape = self.transform.shape
        if isinstance(self.transform, Cosine):
            return np.arange(prod(shape) - 1) % TILES
        long = [size >= max(shape) / 8 for size in shape]
        return self.transform.tiles(np.where(long, round(TILES ** (1 / sum(long))), 1))

    def _pad(self, rows: Array, mode: str) -> Array:
        extra = np.subtract(self.transform.shape, self.shape)
        grid = rows.reshape(len(rows), *self.shape)
        padded = np.pad(grid, [(0, 0), *((0, size) for size in extra)], mode)  # type: ignore[call-overload]
        return padded.reshape(len(rows), -1)
