"""One wavelet subband of an image, and histograms to set beside a fitted law."""

import numpy as np
import pywt
from numpy.typing import ArrayLike

from bsslab.arrays import Array

ORIENTATIONS = ("horizontal", "vertical", "diagonal")


def subband(
    image: ArrayLike, wavelet: str = "haar", level: int = 1, orientation: str = "horizontal"
) -> Array:
    """The details of one orientation. Level 1 is the finest."""
    pixels = np.asarray(image, float)
    if pixels.ndim != 2 or not 1 <= level <= np.log2(min(pixels.shape) / 4):
        raise ValueError(
            f"An image of shape {pixels.shape} has no level {level}. Give a grey image with at "
            "least 4·2^level pixels a side."
        )
    if orientation not in ORIENTATIONS:
        raise ValueError(f"orientation is one of {', '.join(ORIENTATIONS)}, not {orientation!r}.")
    for _ in range(level):
        pixels, details = pywt.dwt2(pixels, wavelet, "periodization")
    return details[ORIENTATIONS.index(orientation)]


def with_noise(image: Array, std: float, seed: int = 0) -> Array:
    return image + std * np.random.default_rng(seed).standard_normal(image.shape)


def density(samples: Array, step: float = 0, bins: int = 81) -> tuple[Array, Array]:
    """Bin centres and a histogram of area 1, NaN where empty. Bins hold whole rounding steps."""
    width = float(np.ptp(samples)) / bins or 1.0
    if step:
        width = step * (int(width / step) | 1)
    indices = np.rint(samples.ravel() / width).astype(int)
    counts = np.bincount(indices - indices.min())
    centres = width * (indices.min() + np.arange(len(counts)))
    return centres, np.where(counts, counts, np.nan) / (samples.size * width)
