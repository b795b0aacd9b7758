"""A whole scene, a tile at a time.

One list holds all the targets. A tile subtracts those that lie elsewhere, solves for its own, and
writes them back. So a target on a seam is refitted by both sides, and never found twice.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from bsslab.arrays import Array
from bsslab.sar.clutter import WINDOWS, threshold_factor
from bsslab.sar.fit import amplitude_caps, covariance, evaluate
from bsslab.sar.patch import FAINTEST, FINE, Patch, Points, Response

SIDE, STRIP = 128, 256  # the longest tile of an image, and of a signal
MARGIN, SHARED = 16, 5  # pixels beyond its core that a tile sees, and that it solves for
NEGLIGIBLE = 0.02  # of the clutter's rms: fainter sidelobes are not drawn
PASSES = 4

Solver = Callable[[Patch, Points], tuple[Points, bool]]


class Tile(NamedTuple):
    core: tuple[slice, ...]
    window: tuple[slice, ...]

    @property
    def origin(self) -> Array:
        return np.array([span.start for span in self.window])


@dataclass
class Problem:
    """`image` is 2-D, with its brightest pixel at 1, and 0 where it is not valid."""

    image: Array
    valid: Array
    responses: tuple[Response, ...]
    whiten: bool = True
    noise_std: Array | None = None

    @cached_property
    def tiles(self) -> list[Tile]:
        """Those that hold data, brightest first: their sidelobes reach the others."""
        longest = STRIP if min(self.image.shape) < 8 else SIDE
        spans = product(*(_spans(size, longest) for size in self.image.shape))
        tiles = [Tile(*zip(*pair, strict=True)) for pair in spans]
        tiles = [tile for tile in tiles if self.valid[tile.core].any()]
        return sorted(tiles, key=lambda tile: -np.abs(self.image[tile.core]).max())

    @cached_property
    def baseband(self) -> Array:
        if not any(response.psf.centre for response in self.responses):
            return self.image
        rows, columns = (
            np.arange(size)[:, None] * unit
            for size, unit in zip(self.image.shape, np.eye(2), strict=True)
        )
        return self.image * self.carrier(-rows)[:, None] * self.carrier(-columns)

    def carrier(self, positions: Array) -> Array:
        return np.exp(2j * np.pi * (positions @ [r.psf.centre for r in self.responses]))

    def kappa(self, false_alarms: float) -> float:
        patch = self.patch(self.tiles[0])
        axes = [axis for axis in patch.axes if axis.size > 1]
        pixels = int(self.valid.sum())
        samples = min(min(pixels, patch.data.size) / np.prod(patch.cells), WINDOWS[0])
        spreads = [axis.spread for axis in axes]
        known = self.noise_std is not None
        return threshold_factor(false_alarms, pixels, spreads, np.inf if known else max(samples, 8))

    def patch(self, tile: Tile, others: Points | None = None) -> Patch:
        """The tile's data, less the sidelobes of `others`."""
        noise_std = None if self.noise_std is None else self.noise_std[tile.window]
        data = self.baseband[tile.window]
        patch = Patch(data, self.valid[tile.window], self.responses, self.whiten, noise_std)
        if others is not None and len(others.amplitudes):
            patch.others = _moved(others.take(self._reaching(tile, others)), -tile.origin)
            patch.data = data - patch.image(patch.others)
        return patch

    def within(self, points: Points, tile: Tile, pixels: int) -> Array:
        """Which targets are this close to the core. Those off the scene count as on its edge."""
        places = points.positions.clip(0, np.array(self.image.shape) - 1)
        return _beyond(places, tile.core).max(axis=1) <= pixels

    def _reaching(self, tile: Tile, points: Points) -> Array:
        """Which targets matter here. Leaving out the rest keeps the time linear in the area."""
        sizes = np.abs(self.image[tile.window][::3, ::3][self.valid[tile.window][::3, ::3]])
        clutter = np.median(sizes) if sizes.size else 0.0
        bands = [response.psf.band for response in self.responses]
        cells = _beyond(points.positions, tile.window) * bands
        tails = np.abs(points.amplitudes) / np.maximum(np.pi * cells, 1).prod(axis=1)
        return tails > NEGLIGIBLE * max(clutter, FAINTEST)


class Solution(NamedTuple):
    points: Points
    std: Array
    capped: Array  # per target: held back by the guard on amplitudes
    targets: Array
    clutter: Array
    finished: bool


def solve(problem: Problem, solver: Solver, progress: bool = False) -> Solution:
    points, tiles, finished = Points(), problem.tiles, {}
    due = np.ones(len(tiles), bool)
    for sweep in range(PASSES):
        for index in _shown(np.flatnonzero(due), f"Pass {sweep + 1}", progress):
            tile = tiles[index]
            own = problem.within(points, tile, SHARED)
            others, start = points.take(~own), _moved(points.take(own), -tile.origin)
            found, finished[index] = solver(problem.patch(tile, others), start)
            found = _moved(found, tile.origin)
            # The first pass keeps what it sees in its margins, for their owners to check.
            if sweep:
                found = found.take(problem.within(found, tile, SHARED + 1))
            points = others.join(found)
            due[index] = len(found.amplitudes) != own.sum() if sweep else len(tiles) > 1
    return _describe(problem, points, all(finished.values()))


def _describe(problem: Problem, points: Points, finished: bool) -> Solution:
    """Each target's standard errors, and the images."""
    count, shape = len(points.amplitudes), np.array(problem.image.shape)
    std, capped, seen = np.zeros((count, 2)), np.zeros(count, bool), np.zeros(count, bool)
    targets, clutter = np.zeros_like(problem.image), np.zeros(shape)
    pixels = np.rint(points.positions).clip(0, shape - 1)
    for tile in problem.tiles:
        near = problem.within(points, tile, SHARED)
        patch = problem.patch(tile, points.take(~near))
        local = _moved(points.take(near), -tile.origin)
        fit = evaluate(patch, local)
        # What is left of an object disturbs the fit, as clutter does.
        patch.areas = [area for area in patch.areas if not area.is_object]
        owned = _beyond(pixels[near], tile.core).max(axis=1) == 0
        index, places = np.flatnonzero(near)[owned], local.positions[owned]
        level = patch.level(patch.matched(fit.residual))
        if owned.any():
            variances = covariance(fit).diagonal().reshape(4, -1)[2:].T[owned]
            std[index] = np.sqrt(np.abs(variances)) * patch.at(level, places)[:, None]
            capped[index] = np.abs(local.amplitudes[owned]) > 0.98 * amplitude_caps(patch, places)
            seen[index] = patch.valid is None or patch.at(patch.visible, places, FINE) > 0.2
        core = tuple(
            slice(c.start - o, c.stop - o) for c, o in zip(tile.core, tile.origin, strict=True)
        )
        targets[tile.core] = (problem.baseband[tile.window] - fit.residual)[core]
        clutter[tile.core] = level[core] / patch.gain
    # A target off the edge or under the mask was fitted only to account for its sidelobes.
    seen &= (np.abs(points.positions - pixels) <= 0.75).all(axis=1)
    if problem.baseband is not problem.image:
        targets *= problem.carrier(np.moveaxis(np.indices(problem.image.shape), 0, -1))
    points = Points(points.positions, points.amplitudes * problem.carrier(points.positions))
    return Solution(points.take(seen), std[seen], capped[seen], targets, clutter, finished)


def _spans(size: int, longest: int) -> list[tuple[slice, slice]]:
    """Cores that cover an axis, each in a window. Windows of one size share their matrices."""
    if size <= longest:
        return [(slice(0, size), slice(0, size))]
    edges = np.linspace(0, size, -(-size // (longest - 2 * MARGIN)) + 1).astype(int).tolist()
    length = max(np.diff(edges)) + 2 * MARGIN
    starts = np.clip(np.array(edges[:-1]) - MARGIN, 0, size - length).tolist()
    return [
        (slice(*core), slice(start, start + length))
        for core, start in zip(pairwise(edges), starts, strict=True)
    ]


def _beyond(positions: Array, spans: tuple[slice, ...]) -> Array:
    """How far outside a rectangle each position lies, per axis."""
    first, last = np.array([(span.start, span.stop - 1) for span in spans]).T
    return np.maximum(first - positions, positions - last).clip(0)


def _moved(points: Points, offset: Array) -> Points:
    return Points(points.positions + offset, points.amplitudes)


def _shown(indices: Array, label: str, progress: bool) -> Iterator[int]:
    if progress and len(indices):
        from tqdm.auto import tqdm

        return iter(tqdm(indices, desc=label, unit="tile"))
    return iter(indices)
