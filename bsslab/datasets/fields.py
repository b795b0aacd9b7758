"""Smooth random pictures, the raw material of the simulated scenes."""

import numpy as np

from bsslab.arrays import Array


def random_field(size: int, scale: float, rng: np.random.Generator, slope: float = 3) -> Array:
    """Gaussian, of variance 1, with power ∝ frequency^−slope for details under scale × side."""
    frequency = np.hypot(*np.meshgrid(np.fft.rfftfreq(size), np.fft.fftfreq(size))) * size
    amplitude = (1 + (frequency * scale) ** 2) ** (-slope / 4)
    field = np.fft.irfft2(np.fft.rfft2(rng.standard_normal((size, size))) * amplitude, (size, size))
    return (field - field.mean()) / field.std()


def coordinates(size: int) -> Array:
    """x + i·y for each pixel, from −1 to 1."""
    line = np.linspace(-1, 1, size)
    return line + 1j * line[:, None]
