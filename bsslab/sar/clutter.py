"""The local level of the clutter, and the threshold that a false-alarm rate sets above it."""

from collections.abc import Sequence
from math import gamma, sqrt

import numpy as np

from bsslab.arrays import TINY, Array

# For circular Gaussian clutter of rms σ, √|x| has this mean over √σ, and this relative spread.
ROOT_MEAN = gamma(1.25)
ROOT_SPREAD = sqrt(gamma(1.5) / ROOT_MEAN**2 - 1)
WINDOWS = (256, 49)  # independent samples in one quadrant: wide, then narrow
DOUBT = (2.5, 3.5)  # standard errors by which each must differ from the estimate before it


def clutter_level(
    residual: Array, valid: Array | None = None, cells: Sequence[float] = (1.0, 1.0)
) -> Array:
    """The rms of the clutter around each pixel. Λ is this map times κ.

    It averages √|x|, which a leftover target hardly moves, and which is steadier than the median.
    Four quadrants meet at each pixel. Where they agree, they are pooled. At a step in the clutter
    one of them lies wholly on the bright side, so the greatest is taken. Narrow quadrants replace
    the wide ones where they tell a different story. `cells` is the pixels per independent sample.
    """
    roots = np.sqrt(np.abs(residual)).reshape(len(residual), -1)
    seen = None if valid is None or valid.all() else valid.reshape(roots.shape).astype(float)
    level = None
    for samples, doubt in zip(WINDOWS, DOUBT, strict=True):
        widths = _widths(roots.shape, samples, cells)
        counts = np.ones(1) if seen is None else _quadrants(seen, widths)
        sums = _quadrants(roots if seen is None else roots * seen, widths)
        if level is None:
            level = sums.mean(axis=0) / (counts.mean(axis=0) + TINY)
        if seen is not None:  # a quadrant that is mostly masked has no say
            sums = np.where(counts > 0.4, sums / (counts + TINY), 0)
        greatest, error = sums.max(axis=0), ROOT_SPREAD / np.sqrt(samples)
        # In uniform clutter the greatest of four lies one standard error too high.
        differs = (
            np.abs(greatest - (1 + error) * level) > (doubt - 1 + (samples < 99)) * error * level
        )
        level = np.where(differs & (greatest > 0), greatest, level)
    return (np.asarray(level) / ROOT_MEAN).reshape(residual.shape) ** 2


def threshold_factor(
    false_alarms: float,
    pixels: int,
    spreads: Sequence[float] = (12**-0.5, 12**-0.5),
    samples: float = np.inf,
) -> float:
    """κ such that clutter alone has `false_alarms` peaks above κ times its rms, on average.

    The peaks are between the pixels too, so they are counted by the Euler characteristic of a χ²
    field (Rice's formula, in 1-D). `spreads` is the rms bandwidth per axis, in cycles per pixel.
    If the rms is itself estimated, from that many independent `samples`, κ rises to pay for it.
    """
    roughness, u = 2 * np.pi * np.asarray(spreads), 10.0
    for _ in range(8):
        density = np.sqrt(u / np.pi) if len(roughness) == 1 else (2 * u - 1) / (2 * np.pi)
        u = max(np.log((1 + pixels * roughness.prod() * density) / false_alarms), 2.0)
    worth = samples / (4 * ROOT_SPREAD) ** 2
    return float(np.sqrt(u if np.isinf(samples) else worth * np.expm1(u / worth)))


def _widths(shape: Sequence[int], samples: int, cells: Sequence[float]) -> list[int]:
    """A square if there is room, and otherwise a strip with as many samples."""
    room = [size / cell for size, cell in zip(shape, cells, strict=True)]
    short = min(*room, sqrt(samples))
    sides = (short, samples / short) if room[0] < room[1] else (samples / short, short)
    return [min(n, round(side * cell)) for n, side, cell in zip(shape, sides, cells, strict=True)]


def _quadrants(values: Array, widths: Sequence[int]) -> Array:
    """The means of the four boxes with a corner at each pixel. At an edge they slide inwards."""
    from scipy.ndimage import uniform_filter

    means = uniform_filter(values, widths).clip(0)
    rows, columns = (
        (np.arange(size) - [[width - 1], [0]]).clip(0, size - width) + width // 2
        for size, width in zip(values.shape, widths, strict=True)
    )
    return np.stack([means[row].take(column, axis=1) for row in rows for column in columns])
