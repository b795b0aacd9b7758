"""The dictionaries Φ and Ψ of a grid oversampled by ρ, applied as convolutions."""

from collections.abc import Sequence

import numpy as np

from bsslab.arrays import TINY, Array
from bsslab.sar.patch import Patch, Points
from bsslab.sar.psf import PSF


class Convolution:
    """From ρ·n grid points to n pixels, along the last axis. Padding stops it wrapping round."""

    def __init__(self, size: int, psf: PSF, rho: int) -> None:
        from scipy import fft

        self.size, self.rho = size, rho if size > 1 else 1
        self.places = (np.arange(self.rho * size) - self.rho // 2) / self.rho
        self._fft, self._length = fft, fft.next_fast_len(2 * size) if size > 1 else 1
        offsets = fft.fftfreq(self.rho * self._length, 1 / self._length) - self.places[0]
        values, slopes = psf.baseband(offsets)
        # Φ, then Ψ: moving a target forwards changes its image by minus the slope.
        self._spectra = fft.fft([values, -slopes * (size > 1)]).reshape(2, self.rho, -1)
        self.gains = (np.abs(self._spectra) ** 2).mean(axis=1)  # squared, per frequency

    def forward(self, values: Array, slope: bool) -> Array:
        if self.size == 1:
            return values * (not slope)
        spectrum = self._fft.fft(values, self.rho * self._length).reshape(len(values), self.rho, -1)
        # Keeping every ρth sample folds the spectrum.
        folded = np.einsum("lrf,rf->lf", spectrum, self._spectra[int(slope)] / self.rho)
        return self._fft.ifft(folded)[:, : self.size]

    def adjoint(self, values: Array, slope: bool) -> Array:
        if self.size == 1:
            return values * (not slope)
        spectrum = self._fft.fft(values, self._length)[:, None] * self._spectra[int(slope)].conj()
        return self._fft.ifft(spectrum.reshape(len(values), -1))[:, : len(self.places)]


class Grid:
    """`slope` picks the dictionary: None for Φ, 0 for the vertical Ψ, 1 for the horizontal."""

    def __init__(self, patch: Patch, rho: int) -> None:
        self.patch, self.step = patch, 1 / rho
        self.axes = [Convolution(axis.size, axis.psf, rho) for axis in patch.axes]
        self.moving = [d for d, axis in enumerate(self.axes) if axis.size > 1]
        self.shape = tuple(len(axis.places) for axis in self.axes)
        self.places = np.stack(np.meshgrid(*(axis.places for axis in self.axes), indexing="ij"), -1)

    def forward(self, alpha: Array, slope: int | None = None) -> Array:
        rows, columns = self.axes
        return self.patch.masked(rows.forward(columns.forward(alpha, slope == 1).T, slope == 0).T)

    def adjoint(self, image: Array, slope: int | None = None) -> Array:
        rows, columns = self.axes
        return columns.adjoint(rows.adjoint(self.patch.masked(image).T, slope == 0).T, slope == 1)

    def lipschitz(self, weights: Sequence[float]) -> float:
        """A bound on ‖[w₀·Φ, w₁·Ψᵥ, w₂·Ψₕ]‖²."""
        (rows, row_slopes), (columns, column_slopes) = (axis.gains for axis in self.axes)
        parts = [(rows, columns), (row_slopes, columns), (rows, column_slopes)]
        return float(np.tensordot(np.square(weights), [np.outer(*part) for part in parts], 1).max())

    def thresholds(self, residual: Array, kappa: float) -> Array:
        """The Λ-map: κ times the rms that the clutter gives Φᴴ·residual, at each grid point."""
        level = self.patch.level(self.patch.matched(residual))
        nearest = self.patch.at(level, self.places.reshape(-1, 2)).reshape(self.shape)
        return kappa * self.patch.norm * nearest

    def points(self, alpha: Array, thresholds: Array, shifts: Array | None = None) -> Points:
        """One target for each cluster of spikes, at their centroid, with the ℓ1 bias undone."""
        support = np.nonzero(alpha)
        places, spikes = self.places[support], alpha[support]
        moves = np.zeros_like(places) if shifts is None else np.moveaxis(shifts, 0, -1)[support]
        losses, free = thresholds[support] / self.patch.norm**2, np.ones(len(spikes), bool)
        reach = 1.001 * np.maximum(self.step, 0.4 / self.patch.bands)
        positions, amplitudes = [], []
        for k in np.argsort(-np.abs(spikes)):
            if free[k]:
                gaps = np.abs(places + moves - places[k] - moves[k])
                members = free & (gaps <= reach).all(axis=1)
                free &= ~members
                sizes = np.abs(spikes[members])
                # The shifts make up for a shrunken α, so they are too long by the same factor.
                kept = sizes.sum() / (sizes.sum() + losses[k])
                positions.append(sizes @ (places + kept * moves)[members] / sizes.sum())
                amplitudes.append(spikes[members].sum() / kept)
        return Points(np.reshape(positions, (-1, 2)), np.array(amplitudes, complex))


def shrink(values: Array, threshold: Array | float) -> Array:
    """The proximal operator of threshold·|α| for complex α: shorten it, and keep its phase."""
    return values * (1 - threshold / (np.abs(values) + TINY)).clip(0)
