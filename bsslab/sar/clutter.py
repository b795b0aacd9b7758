"""The local level of the clutter, and the threshold that a false-alarm rate sets above it."""

from collections.abc import Sequence
from math import gamma, sqrt
from typing import NamedTuple

import numpy as np

from bsslab.arrays import TINY, Array

# For circular Gaussian clutter of rms σ, √|x| has this mean over √σ, and this relative spread.
ROOT_MEAN = gamma(1.25)
ROOT_SPREAD = sqrt(gamma(1.5) / ROOT_MEAN**2 - 1)
WINDOWS = (256, 49)  # independent samples in one quadrant: wide, then narrow
DOUBT = (1.5, 3.5)  # standard errors by which each must differ from the estimate before it
# An object, such as a vehicle: its most cells in all and along an axis, and the fewest in its core.
OBJECT_AREA, OBJECT_LENGTH, OBJECT_CORE = 400, 36, 30
OUTLINE, CORE = 4.0, 10.0  # dB above the ground
INTERIOR, LARGEST_AREA = 12, 1200  # cells: too few for a level, and enough for the quadrants
CONTRAST = 3.0  # standard errors above that of speckle
PEAKY = 11.0  # the brightest 5% of an area over its 70th percentile: about 4 for speckle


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
    seen = None if valid is None or valid.all() else valid.reshape(roots.shape).astype(roots.dtype)
    level = None
    for samples, doubt in zip(WINDOWS, DOUBT, strict=True):
        widths = _widths(roots.shape, samples, cells)
        sums = _quadrants(roots if seen is None else roots * seen, widths)
        error: Array | float = ROOT_SPREAD / sqrt(samples)
        if seen is None:
            pooled, greatest = sums.mean(axis=0), sums.max(axis=0)
        else:  # a window that is mostly masked has no say
            shares = _quadrants(seen, widths) + 1e-6
            pooled = sums.sum(axis=0) / shares.sum(axis=0)
            pooled[shares.mean(axis=0) < 0.1] = roots.mean(where=seen > 0)
            greatest = np.where(shares > 0.5 * min(1, 1.2 * seen.mean()), sums / shares, 0).max(
                axis=0
            )
            error = error / np.sqrt(shares.mean(axis=0))
        level = pooled if level is None else level
        # In uniform clutter the greatest of four lies one standard error too high.
        excess = (greatest / (level + TINY) - 1) / error - 1
        differs = (excess > doubt) | ((excess < -2 * doubt) & (greatest > 0))
        # One quadrant is a less certain estimate than four, which calls for a margin.
        level = np.where(differs, greatest * (1 + error), level)
    return (np.asarray(level) / ROOT_MEAN).reshape(residual.shape) ** 2


class Area(NamedTuple):
    """A small part of the image that is brighter than the ground."""

    outline: Array
    interior: Array  # less the rim, where smoothing has mixed it with the ground
    is_object: bool  # if not, it is a patch of brighter clutter


def bright_areas(image: Array, valid: Array, cells: Sequence[float]) -> list[Area]:
    """Patches of speckle, and objects, whose targets would hide one another if taken for it."""
    from scipy import ndimage

    widths, cell = _widths(image.shape, 25, cells), float(np.prod(cells))
    smooth = ndimage.uniform_filter(np.sqrt(np.abs(image)) * valid, widths)
    ground = np.median(smooth[valid])
    labels, count = ndimage.label(smooth > ground * 10 ** (OUTLINE / 40), np.ones((3, 3)))
    inner, boxes = ndimage.minimum_filter(labels, widths) * valid, ndimage.find_objects(labels)
    sizes, interiors, cores = (
        np.bincount(part.ravel(), minlength=count + 1) / cell
        for part in (labels, inner, labels[smooth > ground * 10 ** (CORE / 40)])
    )
    notable = ((interiors > INTERIOR) | (cores > OBJECT_CORE)) & (sizes < LARGEST_AREA)
    areas = []
    for label in np.flatnonzero(notable[1:]) + 1:
        outline, interior = labels == label, inner == label
        speckle = interiors[label] > INTERIOR and _is_speckle(image[outline], image[interior], cell)
        compact = all(  # one that runs off the edge may be a corner of something large
            span.start > 0 and span.stop < min(size, span.start + OBJECT_LENGTH * length)
            for span, size, length in zip(boxes[label - 1], image.shape, cells, strict=True)
        )
        if speckle or (compact and sizes[label] < OBJECT_AREA and cores[label] > OBJECT_CORE):
            areas.append(Area(outline, interior, not speckle))
    return areas


def area_level(residual: Array, area: Area, cells: Sequence[float]) -> float:
    """The rms of the clutter in an area, with a margin for its few samples."""
    roots = np.sqrt(np.abs(residual[area.interior]))
    error = ROOT_SPREAD * sqrt(np.prod(cells) / len(roots))
    return float(roots.mean() * (1 + error) / ROOT_MEAN) ** 2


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


def _is_speckle(whole: Array, interior: Array, cell: float) -> bool:
    """Targets are more contrasted than speckle, whose log mean power − mean log power is γ."""
    power = np.abs(interior) ** 2 + TINY
    excess = np.log(power.mean()) - np.log(power).mean() - np.euler_gamma
    error = sqrt((np.pi**2 / 6 - 1) * cell / len(power))
    # The interior of a ring of targets holds only their sidelobes, which look like speckle.
    ranked = np.sort(np.abs(whole)) ** 2
    peaky = ranked[-len(ranked) // 20 :].mean() > PEAKY * ranked[len(ranked) * 7 // 10]
    return bool(excess < CONTRAST * error and not peaky)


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
