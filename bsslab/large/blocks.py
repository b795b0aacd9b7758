"""Cut data into blocks of samples, and run a function on each, here or on a Dask cluster."""

import math
import sys
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from itertools import pairwise, product
from typing import Any, NamedTuple

import numpy as np

from bsslab.arrays import Array
from bsslab.defects.mender import Mender
from bsslab.inputs import Channels, is_dask
from bsslab.mapped import is_stored, release
from bsslab.observations import Observations

LARGEST_BLOCK = 2**17  # samples: more only overflows the processor's cache
BLOCK_MEMORY = 2**27  # bytes
LARGEST_SAMPLE = 2**18
SAMPLE_MEMORY = 2**28  # bytes
REGION_MEMORY = 2**27  # bytes of a Dask array that are computed at once
LONGEST_FRAME = 2048
SHORTEST_CUT = 32  # an axis is cut no shorter than half of this while another can be cut

Window = tuple[slice, ...]


class Block(NamedTuple):
    rows: Array  # channels × samples, in the data's own type
    shape: tuple[int, ...]
    hidden: Array | None
    doubtful: Array | None = None  # see `Observations`
    defects: Array | int = 0  # how many of each kind were replaced

    def valid(self, visible: Array) -> Array:
        """The samples that none of these channels hides."""
        if self.hidden is None:
            return np.ones(self.rows.shape[1], bool)
        return np.asarray(~self.hidden[visible].any(axis=0))

    def observe(self, visible: Array, channels: Array, mean: Array, scale: float) -> Observations:
        valid = self.valid(visible)
        return Observations(
            self.rows, self.shape, valid, channels, mean, scale, doubtful=self.doubtful
        )


class Cube:
    """Data that is only ever read a window at a time."""

    def __init__(self, data: Channels, progress: bool = False, mender: Mender | None = None):
        self.data, self.progress, self.mender = data, progress, mender
        self.n_channels, self.shape = len(data.values), tuple(data.values.shape[1:])
        self.sample_bytes = self.n_channels * data.values.dtype.itemsize
        self.float_type = np.result_type(data.values.dtype.newbyteorder("="), np.float32)

    def memory(self, share: float, most: int) -> int:
        """The bytes to work in: this share of the data's size, if the data is in memory too."""
        values = self.data.values
        return most if is_stored(values) else int(np.clip(share * values.nbytes, 2**22, most))

    def sample_size(self, n_sources: int) -> int:
        """How many samples a whole fit may take."""
        per_sample = working_bytes(n_sources) + 3 * self.sample_bytes
        return min(self.memory(2.2, SAMPLE_MEMORY) // per_sample, LARGEST_SAMPLE)

    def blocks(self, n_sources: int, share: float = 0.7) -> list[Window]:
        """Windows that cover the data, each small enough for work on this many sources."""
        per_sample = 2 * (self.sample_bytes + self.n_channels) + working_bytes(n_sources)
        size = int(np.clip(self.memory(share, BLOCK_MEMORY) // per_sample, 2048, LARGEST_BLOCK))
        return [window for region in _windows(self._edges) for window in _cut(region, size)]

    def map(
        self, work: Callable[[Block], Any], windows: Sequence[Window], task: str
    ) -> Iterator[tuple[Window, Any]]:
        """Each window with the result of `work` on it, in an order that is always the same."""
        if self.mender is not None:
            work = partial(_on_mended, self.mender, work)
        if is_dask(self.data.values):
            results = self._map_regions(work, windows)
        else:
            results = ((window, work(_read(self.data, window))) for window in windows)
        if not self.progress:
            return results
        from tqdm.auto import tqdm

        return iter(tqdm(results, task, len(windows), leave=False, unit="block"))

    @cached_property
    def _edges(self) -> list[list[int]]:
        """A grid of regions that follows the chunks, so that a pass computes each chunk once."""
        values = self.data.values
        if not is_dask(values):
            return [[0, size] for size in self.shape]
        most = REGION_MEMORY // self.sample_bytes
        sides, widest = _sides(self.shape, most), [max(axis) for axis in values.chunks[1:]]
        grid: list[list[int]] = []
        for axis in reversed(range(len(sides))):  # small chunks are merged while there is room
            room = max(most * widest[axis] // math.prod(widest), SHORTEST_CUT)
            grid.insert(0, _merged(values.chunks[axis + 1], min(sides[axis], room)))
            widest[axis] = int(np.diff(grid[0]).max())
        return [
            [0, *(end for a, b in pairwise(edges) for end in _even(a, b, side)[1:])]
            for edges, side in zip(grid, _sides(tuple(widest), 2 * most), strict=True)
        ]

    def _map_regions(
        self, work: Callable[[Block], Any], windows: Sequence[Window]
    ) -> Iterator[tuple[Window, Any]]:
        import dask

        groups = defaultdict(list)
        for window in windows:
            axes = zip(self._edges, window, strict=True)
            groups[tuple(bisect_right(edges, part.start) for edges, part in axes)].append(window)
        pending, batch = list(groups.values()), _tasks_at_once()
        for first in range(0, len(pending), batch):
            tasks = []
            for group in pending[first : first + batch]:
                box = [
                    slice(min(part.start for part in axis), max(part.stop for part in axis))
                    for axis in zip(*group, strict=True)
                ]
                region = self.data.window(*box)
                job = _RegionJob(work, [part.start for part in box], group)
                tasks.append(dask.delayed(job, name="bsslab")(region.values, region.mask))
            for results in dask.compute(*tasks):
                yield from results


class _RegionJob:
    """Opaque to Dask, which would search plain arguments for tasks."""

    def __init__(
        self, work: Callable[[Block], Any], corner: list[int], windows: list[Window]
    ) -> None:
        self.work, self.corner, self.windows = work, corner, windows

    def __call__(self, values: Array, mask: Any) -> list[tuple[Window, Any]]:
        region, results = Channels(values, mask), []
        for window in self.windows:
            axes = zip(window, self.corner, strict=True)
            inside = [slice(part.start - start, part.stop - start) for part, start in axes]
            results.append((window, self.work(_read(region, tuple(inside)))))
        return results


def working_bytes(n_sources: int) -> int:
    """What a fit takes for each sample, besides the sample itself."""
    return 45 + 65 * n_sources


def extent(window: Window) -> tuple[int, ...]:
    return tuple(part.stop - part.start for part in window)


def tile_shape(shape: tuple[int, ...], size: int) -> tuple[int, ...]:
    """A window of about this many samples within `shape`, with sides as equal as they can be."""
    sides = list(shape)
    while math.prod(sides) > size:
        longest = int(np.argmax(sides))
        sides[longest] = 1 << (sides[longest] - 1).bit_length() - 1
    return tuple(sides)


def _read(data: Channels, window: Window) -> Block:
    data = data.window(*window).computed()
    values = np.ma.getdata(data.values)
    if is_stored(values) or not values.dtype.isnative or values.strides[-1] != values.itemsize:
        values = _loaded(values)
    hidden = data._replace(values=np.ma.masked_array(values, np.ma.getmask(data.values))).hidden()
    release(data.mask)
    release(np.ma.getmask(data.values))
    return Block(values.reshape(len(values), -1), values.shape[1:], hidden)


def _loaded(values: Array) -> Array:
    """A touch can map megabytes around it, so a map is read a few rows of its file at a time."""
    copy = np.empty_like(values, values.dtype.newbyteorder("="), subok=False)
    outer = int(np.argmax(np.abs(values.strides)))
    step = 16 if outer == 0 and is_stored(values) else values.shape[outer]
    for start in range(0, values.shape[outer], step):
        key = (*[slice(None)] * outer, slice(start, start + step))
        copy[key] = values[key]
        release(values)
    return copy


def _on_mended(mender: Mender, work: Callable[[Block], Any], block: Block) -> Any:
    given = block.observe(mender.channels, mender.channels, np.zeros(len(block.rows)), 1.0)
    rows, doubtful, counts = mender.rows(given)
    return work(block._replace(rows=rows, doubtful=doubtful, defects=counts))


def _tasks_at_once() -> int:
    """One region at a time bounds the memory here; a cluster gets enough to keep it busy."""
    if "distributed" not in sys.modules:
        return 1
    try:
        return 2 * max(1, sum(sys.modules["distributed"].default_client().nthreads().values()))
    except ValueError:  # no client
        return 1


def _sides(shape: tuple[int, ...], size: int) -> list[int]:
    """Sides of a window of at most `size` samples, longest along the last axis, as files are."""
    sides = list(shape)
    while math.prod(sides) > size:
        weights = [side * (1e-9 if side < SHORTEST_CUT else 1) for side in sides]
        weights[-1] /= 4 if max(sides[:-1], default=0) > 256 else 1
        longest = int(np.argmax(weights))
        sides[longest] = sides[longest] * 7 // 8
    return sides


def _cut(region: Window, size: int) -> list[Window]:
    sides = _sides(extent(region), size)
    return _windows([_even(p.start, p.stop, side) for p, side in zip(region, sides, strict=True)])


def _even(start: int, stop: int, longest: int) -> list[int]:
    """Edges at round numbers, where wavelets and frames fall as they do on the whole."""
    count = -((start - stop) // longest)
    unit = min(1 << max(((stop - start) // count // 4).bit_length() - 1, 0), LONGEST_FRAME)
    inner = (start + (stop - start) * k / count for k in range(1, count))
    return [start, *(round(edge / unit) * unit for edge in inner), stop]


def _merged(chunks: Sequence[int], shortest: int) -> list[int]:
    """The edges of the chunks, less those that would leave a piece under half of `shortest`."""
    edges, end = [0], sum(chunks)
    for edge in np.cumsum(chunks).tolist():
        if 2 * min(edge - edges[-1], end - edge) >= shortest:
            edges.append(edge)
    return [*edges, end]


def _windows(edges: list[list[int]]) -> list[Window]:
    return list(product(*([slice(*pair) for pair in pairwise(axis)] for axis in edges)))
