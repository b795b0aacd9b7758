"""One pass over all the data: which channels count, their moments, and where the data is."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from bsslab.arrays import Array
from bsslab.defects.mender import KINDS
from bsslab.defects.mender import notes as defect_notes
from bsslab.defects.signs import Extremes, find_extremes
from bsslab.large.blocks import Block, Cube, extent, tile_shape
from bsslab.observations import Observations, check_enough, find_peaks, not_finite, varying_channels

TILES = (256, 4096)  # the fewest and the most samples in a tile
LINE_TILE = 8192  # for sound: four of the longest lapped frames


class Moments(NamedTuple):
    n_live: int
    mean: Array
    scatter: Array  # about the mean, in units of scale²
    scale: float

    def merged(self, other: "Moments") -> "Moments":
        """The update of Chan, Golub and LeVeque, which never subtracts large sums."""
        count, scale = self.n_live + other.n_live, max(self.scale, other.scale)
        shift = other.mean - self.mean
        scale = max(scale, float(np.abs(shift).max()))
        scatter = np.outer(shift / scale, shift / scale * (self.n_live * other.n_live / count))
        for part in (self, other):
            scatter += part.scatter * (part.scale / scale) ** 2
        return Moments(count, self.mean + shift * (other.n_live / count), scatter, scale)


class Survey(NamedTuple):
    visible: Array  # per channel: not wholly masked
    channels: Array
    mean: Array
    scale: float
    notes: tuple[str, ...]
    covariance: Array  # of the kept channels over the live samples, in units of scale²
    n_live: int
    tile: tuple[int, ...]
    corners: Array  # tiles × axes
    filled: Array  # per tile: its live samples
    extremes: Extremes
    ends: Array  # each kept channel's least and largest value


class _Report(NamedTuple):
    visible: Array
    n_valid: int
    faults: tuple[int, int]  # NaN, infinite
    low: Array
    high: Array
    moments: Moments | None
    extremes: Extremes | None
    filled: Array
    defects: Array | int


def survey(cube: Cube, visible: Array | None = None, channels: Array | None = None) -> Survey:
    """Assume that every channel counts, and look again if that proves to have mattered."""
    visible = np.ones(cube.n_channels, bool) if visible is None else visible
    channels = np.flatnonzero(visible) if channels is None else channels
    windows = cube.blocks(0)
    smallest = tuple(np.min([extent(window) for window in windows], axis=0).tolist())
    # A material may be pure in few places, so a small sample is better spent on small tiles.
    area = int(np.clip(cube.sample_size(4) // 32, *TILES))
    tile = tile_shape(smallest, LINE_TILE if len(smallest) == 1 and cube.n_channels <= 16 else area)

    seen, n_valid, faults = np.zeros_like(visible), 0, np.zeros(2, int)
    low, high = np.full(len(visible), np.inf), np.full(len(visible), -np.inf)
    total, extremes, corners, filled = None, None, [], []
    defects = np.zeros(len(KINDS), int)
    work = partial(_report, visible, channels, tile)
    for window, report in cube.map(work, windows, "Measuring"):
        seen |= report.visible
        n_valid, faults = n_valid + report.n_valid, faults + report.faults
        low, high = np.minimum(low, report.low), np.maximum(high, report.high)
        if report.moments is not None:
            total = report.moments if total is None else total.merged(report.moments)
            extremes = report.extremes if extremes is None else extremes.merged(report.extremes)
        defects += report.defects
        corners.append(tile_corners(extent(window), tile) + [part.start for part in window])
        filled.append(report.filled)

    if seen.any() and (seen != visible).any():
        return survey(cube, seen)
    check_enough(n_valid)
    if faults.any():
        raise not_finite(*faults)
    kept, notes = varying_channels(cube.data, low, high, visible)
    if high[np.setdiff1d(channels, kept)].any():  # a constant channel would hide the padding
        return survey(cube, visible, kept)
    check_enough(0 if total is None else total.n_live)
    assert total is not None
    assert extremes is not None
    scale, inside = float((high - low).max()), np.searchsorted(channels, kept)
    mean = high.copy()
    mean[kept] = total.mean[inside] * (total.n_live / n_valid)  # the padding is zeros
    covariance = total.scatter[np.ix_(inside, inside)] * ((total.scale / scale) ** 2 / total.n_live)
    return Survey(
        visible, kept, mean, scale, (*notes, *defect_notes(defects)), covariance, total.n_live,
        tile, np.concatenate(corners), np.concatenate(filled),
        extremes._replace(runs=extremes.runs[inside]), np.stack([low, high])[:, kept],
    )  # fmt: skip


def tile_corners(shape: tuple[int, ...], tile: tuple[int, ...]) -> Array:
    """Tiles that cover a block. The last along each axis overlaps its neighbour."""
    axes = zip(shape, tile, strict=True)
    starts = [np.minimum(np.arange(0, size, side), size - side) for size, side in axes]
    return np.stack(np.meshgrid(*starts, indexing="ij"), axis=-1).reshape(-1, len(shape))


def tile_at(corner: Array, tile: tuple[int, ...]) -> tuple[slice, ...]:
    return tuple(slice(at, at + side) for at, side in zip(corner.tolist(), tile, strict=True))


def tile_sums(values: Array, shape: tuple[int, ...], tile: tuple[int, ...]) -> Array:
    grid = values.reshape(shape)
    return np.array([grid[tile_at(corner, tile)].sum() for corner in tile_corners(shape, tile)])


def _report(visible: Array, channels: Array, tile: tuple[int, ...], block: Block) -> _Report:
    rows, valid = block.rows, block.valid(visible)
    sure = valid if block.doubtful is None else valid & ~block.doubtful
    shown: Any = np.ones(len(rows), bool) if block.hidden is None else ~block.hidden.all(axis=1)
    low, high = np.full(len(rows), np.inf), np.full(len(rows), -np.inf)
    faults, moments, extremes, live = (0, 0), None, None, valid
    if valid.any():
        seen = rows if valid.all() else rows.compress(valid, axis=1)
        peaks, ends = find_peaks(seen, valid)
        low, high = np.where(visible, ends, 0)
        if np.isfinite([low, high]).all():
            scale = max(float((high - low).max()), 1e-300)
            middle = low / 2 + high / 2
            here = Observations(rows, block.shape, valid, channels, middle, scale)
            live = here.unpadded & sure
            if live.any():
                moments = _moments(here, live)
                spread = np.sqrt(np.diag(moments.scatter) / moments.n_live) * scale
                extremes = find_extremes(here, peaks, moments.mean, spread)
        else:
            faults = (np.isnan(seen[visible]).sum(), np.isinf(seen[visible]).sum())
    filled = tile_sums(live, block.shape, tile)
    return _Report(
        shown, int(sure.sum()), faults, low, high, moments, extremes, filled, block.defects
    )


def _moments(block: Observations, live: Array) -> Moments:
    shift, covariance = block.moments(live)
    count, mean = int(live.sum()), block.mean[block.channels] + shift * block.scale
    return Moments(count, mean, covariance * count, block.scale)
