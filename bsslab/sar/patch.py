"""One tile of data with its noise model: what every method works on.

A signal is an image with one column, and the band has been moved to frequency 0.
"""

from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bsslab.arrays import TINY, Array
from bsslab.sar.clutter import Area, area_level, bright_areas, clutter_level
from bsslab.sar.psf import PSF

FINE = 2  # the search grid's points per pixel
FAINTEST = 1e-5  # of the brightest pixel: stands in for the clutter of noiseless data
DAMPING = 0.01  # whitening lifts no frequency by more than 20 dB, since no model is exact


class Response(NamedTuple):
    """What the radar does along one axis."""

    psf: PSF = PSF()
    white: float = 1.0  # the share of the clutter's power that has not passed through the PSF


class Points(NamedTuple):
    positions: Array = np.empty((0, 2))
    amplitudes: Array = np.empty(0, complex)

    def take(self, chosen: Array) -> "Points":
        return Points(self.positions[chosen], self.amplitudes[chosen])

    def join(self, other: "Points") -> "Points":
        return Points(*(np.concatenate(pair) for pair in zip(self, other, strict=True)))


class Axis:
    """The atoms along one axis, and its whitening matrix, unless `damping` is None."""

    def __init__(self, size: int, response: Response, damping: float | None) -> None:
        from scipy.linalg import toeplitz

        self.size, self.psf, self.pixels = size, response.psf, np.arange(size)
        self.grid = np.arange(FINE * (size - 1) + 1) / FINE
        self.root = self.precision = None
        covariance = response.white * np.eye(size)
        if response.white < 1:
            covariance = covariance + (1 - response.white) * toeplitz(
                self.psf.correlation(self.pixels)
            )
            if damping is not None:
                powers, vectors = np.linalg.eigh(covariance)
                self.root = (vectors / np.sqrt(powers + damping * powers[-1])) @ vectors.conj().T
                self.precision = self.root @ self.root
        atoms = self.atoms(self.grid)[0]
        filters = atoms if self.precision is None else self.precision @ atoms
        self.norms = np.sqrt(self.energies(atoms))
        self.matcher = (atoms / self.norms).conj().T.astype(np.complex64)
        self.footprints = np.abs(atoms.T) ** 2 / np.sum(np.abs(atoms) ** 2, axis=0)[:, None]
        # The matched filter's output in clutter of rms 1: its rms, and its rms bandwidth.
        middle = len(self.grid) // 2
        self.norm = self.norms[middle]
        output = filters[:, middle].conj() @ covariance @ filters / self.norm**2
        self.gain = np.sqrt(output[middle].real)
        likeness = min(np.abs(output[middle - 1] / output[middle]), 1.0)
        self.spread = 1.02 * FINE * np.sqrt(2 - 2 * likeness) / (2 * np.pi)
        self.cell = max(1.0, 1 / (np.sqrt(12) * self.spread)) if size > 3 else 1.0

    def energies(self, atoms: Array) -> Array:
        return np.linalg.norm(atoms if self.root is None else self.root @ atoms, axis=0) ** 2

    def atoms(self, places: Array) -> tuple[Array, Array]:
        """A column per target, and its derivative in the target's position: minus the slope."""
        if self.size == 1:
            return np.ones((1, len(places))), np.zeros((1, len(places)))
        values, slopes = self.psf.baseband(self.pixels[:, None] - places)
        return values, -slopes


axis_for = lru_cache(maxsize=16)(Axis)


class Patch:
    """`data` is 0 where not `valid`. `others` are targets already subtracted from it."""

    def __init__(
        self,
        data: Array,
        valid: Array,
        responses: tuple[Response, ...],
        whiten: bool = True,
        noise_std: Array | None = None,
    ) -> None:
        self.data, self.noise_std, self.others = data, noise_std, Points()
        self.valid = None if valid.all() else valid
        # The edges of a mask spread power out of the band, which whitening would amplify.
        edges = sum(np.count_nonzero(np.diff(valid, axis=d)) for d in (0, 1)) / valid.size
        damping = DAMPING + round(2 * float(edges), 2) if whiten else None
        self.axes = [axis_for(n, r, damping) for n, r in zip(data.shape, responses, strict=True)]
        self.bands = np.array([axis.psf.band for axis in self.axes])
        self.cells = [axis.cell for axis in self.axes]
        self.gain = self.axes[0].gain * self.axes[1].gain
        self.error = max(axis.psf.tolerance for axis in self.axes)
        self.norm = self.axes[0].norm * self.axes[1].norm

    def atoms(self, positions: Array) -> list[tuple[Array, Array]]:
        return [axis.atoms(places) for axis, places in zip(self.axes, positions.T, strict=True)]

    def image(self, points: Points) -> Array:
        (rows, _), (columns, _) = self.atoms(points.positions)
        return self.masked((rows * points.amplitudes) @ columns.T)

    def masked(self, image: Array) -> Array:
        return image if self.valid is None else image * self.valid

    def weighted(self, residual: Array) -> Array:
        """C⁻¹·residual, for clutter of covariance C."""
        rows, columns = (axis.precision for axis in self.axes)
        residual = residual if rows is None else rows @ residual
        return self.masked(residual if columns is None else residual @ columns.T)

    def matched(self, residual: Array) -> Array:
        """The correlation with a unit atom at each point of the search grid."""
        rows, columns = self.axes
        output = rows.matcher @ self.weighted(residual).astype(np.complex64) @ columns.matcher.T
        return output if self.valid is None else output / np.sqrt(self.visible.clip(0.05))

    def level(self, matched: Array) -> Array:
        """The rms that clutter gives the matched filter, at each pixel."""
        if self.noise_std is None:
            pixels = matched[::FINE, ::FINE]
            level = clutter_level(pixels, self.ground, self.cells)
            for area in self.areas:  # at the rim of a patch, no quadrant fits inside it
                if not area.is_object and area.interior.any():
                    level = np.maximum(level, area.outline * area_level(pixels, area, self.cells))
        else:
            level = self.noise_std * self.gain
        return np.maximum(level, FAINTEST * self.norm)

    @cached_property
    def areas(self) -> list[Area]:
        valid = self.masked(np.ones(self.data.shape, bool))
        return bright_areas(self.apparent[::FINE, ::FINE], valid, self.cells)

    @property
    def ground(self) -> Array:
        """The pixels from which the clutter's level is taken."""
        objects = [area.outline for area in self.areas if area.is_object]
        return self.masked(~np.any([np.zeros(self.data.shape, bool), *objects], axis=0))

    @staticmethod
    def at(values: Array, positions: Array, per_pixel: int = 1) -> Array:
        """The entries of a map that lie nearest to these positions."""
        nearest = np.rint(positions * per_pixel).astype(int).clip(0, np.array(values.shape[:2]) - 1)
        return values[tuple(nearest.T)]

    def beyond(self, positions: Array) -> Array:
        """How far each position lies past the last pixel's edge, per axis."""
        return np.maximum(-0.5 - positions, positions - self.data.shape + 0.5).clip(0)

    def sidelobes(self, positions: Array, sources: Array, width: ArrayLike) -> Array:
        """A 1/distance envelope, flat for `width` cells: positions × sources."""
        cells = np.abs(positions[:, None] - sources) * self.bands
        return (width / np.maximum(cells, width)).prod(axis=-1)

    @cached_property
    def visible(self) -> Array:
        """The share of each search-grid atom's energy that is not masked."""
        rows, columns = self.axes
        return rows.footprints @ self.masked(np.ones(self.data.shape)) @ columns.footprints.T

    @cached_property
    def row_groups(self) -> list[tuple[Array, Array]]:
        """Each set of rows that have the same valid columns, with those columns."""
        patterns, kinds = np.unique(
            self.masked(np.ones(self.data.shape, bool)), False, True, axis=0
        )
        return [(kinds.ravel() == kind, seen) for kind, seen in enumerate(patterns)]

    @cached_property
    def apparent(self) -> Array:
        """The amplitude that a lone target at each point of the search grid would be given."""
        norms = np.outer(*(axis.norms for axis in self.axes))
        if self.valid is not None:
            norms = norms * np.sqrt(self.visible.clip(0.05))
        return np.abs(self.matched(self.data)) / norms + TINY

    def brightness(self, positions: Array) -> Array:
        return self.greatest(self.apparent, positions, 1)

    def greatest(self, values: Array, positions: Array, pixels: int) -> Array:
        """The maximum of a map on the search grid, within so many pixels of each position."""
        steps = np.arange(-FINE * pixels, FINE * pixels + 1)
        rows, columns = (
            np.clip(np.rint(FINE * places).astype(int)[:, None] + steps, 0, size - 1)
            for places, size in zip(positions.T, values.shape, strict=True)
        )
        return values[rows[:, :, None], columns[:, None]].max(axis=(1, 2))
