"""Simulated scenes: point targets between the pixels, in circular Gaussian clutter."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bsslab.arrays import Array
from bsslab.sar.psf import PSF, per_axis

IDEAL = PSF()


class Scene(NamedTuple):
    image: Array
    positions: Array  # targets × axes, in pixels
    amplitudes: Array
    clutter: Array  # its rms at each pixel
    psf: tuple[PSF, ...]


def simulate(
    shape: int | Sequence[int] = (64, 64),
    targets: int | ArrayLike = 10,
    *,
    snr: ArrayLike = 30.0,
    phases: ArrayLike | None = None,
    clutter: ArrayLike = 1.0,
    psf: PSF | Sequence[PSF] = IDEAL,
    white: bool = False,
    spacing: float = 3.0,
    seed: int = 0,
) -> Scene:
    """A complex signal or image, with its truth.

    Parameters
    ----------
    targets : their positions, or how many to scatter, `spacing` px from each other and the edge.
    snr : 20·log10|amplitude|, for all or for each: the SNR in dB where the clutter's rms is 1.
    phases : in radians; random by default.
    clutter : its rms: a number, or an array that broadcasts to `shape`.
    white : leave the clutter white, like receiver noise. Otherwise it passes through the PSF too.
    """
    sizes = tuple(np.atleast_1d(shape).tolist())
    if len(sizes) not in (1, 2) or min(sizes) < 1:
        raise ValueError(f"shape must have one or two positive lengths, not {shape!r}.")
    rng, psfs = np.random.default_rng(seed), per_axis(psf, len(sizes))
    if isinstance(targets, int | np.integer):
        positions = _scatter(int(targets), np.array(sizes), spacing, rng)
    else:
        positions = np.asarray(targets, float).reshape(-1, len(sizes))
    drawn = rng.uniform(0, 2 * np.pi, len(positions))
    turns = np.exp(1j * np.broadcast_to(drawn if phases is None else phases, drawn.shape))
    amplitudes = 10 ** (np.asarray(snr, float) / 20) * turns
    level = np.broadcast_to(np.asarray(clutter, float), sizes)
    noise = _speckle(level, (IDEAL,) * len(sizes) if white else psfs, rng)
    image = render(sizes, positions, amplitudes, psfs) + noise
    return Scene(image, positions, amplitudes, level, tuple(replace(h, error=0.0) for h in psfs))


def render(shape: Sequence[int], positions: Array, amplitudes: Array, psfs: Sequence[PSF]) -> Array:
    """The image of these targets, with every sidelobe."""
    first, *second = (
        psf(np.arange(size)[:, None] - places)
        for psf, size, places in zip(psfs, shape, positions.T, strict=True)
    )
    return (first * amplitudes) @ second[0].T if second else first @ amplitudes


def _scatter(count: int, sizes: Array, spacing: float, rng: np.random.Generator) -> Array:
    margin, positions, placed = (
        np.minimum(spacing, (sizes - 1) / 2),
        np.empty((count, sizes.size)),
        0,
    )
    for _ in range(100 * count):
        positions[placed] = rng.uniform(margin, sizes - 1 - margin)
        gaps = np.linalg.norm(positions[:placed] - positions[placed], axis=1)
        placed += bool((gaps >= spacing).all())
        if placed == count:
            break
    if placed < count:
        raise ValueError(f"{count} targets do not fit {spacing} px apart. Lower spacing.")
    return positions


def _speckle(level: Array, psfs: Sequence[PSF], rng: np.random.Generator) -> Array:
    """White ground, seen through the PSF. Padding keeps opposite edges independent."""
    margins = [min(n, 256) * (not psf.ideal) for psf, n in zip(psfs, level.shape, strict=True)]
    pads = [(margin, margin) for margin in margins]
    ground = np.pad(level, pads, "edge")
    field = ground * (rng.normal(size=(*ground.shape, 2)) @ [1, 1j]) / np.sqrt(2)
    for axis, psf in enumerate(psfs):
        if not psf.ideal:
            u = ((np.fft.fftfreq(field.shape[axis]) - psf.centre + 0.5) % 1 - 0.5) / psf.band
            gain = psf.weights(u) * (np.abs(u) <= 0.5)
            spectrum = np.fft.fft(field.swapaxes(axis, -1)) * gain / np.sqrt(np.mean(gain**2))
            field = np.fft.ifft(spectrum).swapaxes(axis, -1)
    return field[tuple(slice(a, a + n) for (a, _), n in zip(pads, level.shape, strict=True))]
