"""Simulated non-negative mixtures: glowing tumours, a landscape, and a chemical reaction."""

import numpy as np

from bsslab.arrays import Array, unit_columns
from bsslab.datasets.fields import coordinates, random_field
from bsslab.datasets.mixtures import Mixture, Seed, generator, mix, scene_noise, unit_power


def tumours(
    imbalance: float = 30, *, distance: float = 0.45, snr: float = 25, seed: Seed = 0
) -> Mixture:
    """Photon counts from three overlapping tumours, in 40 frames of 64², brightest first.

    Each glows and fades at its own pace. The first is `imbalance` times as bright as the last.
    Their centres are `distance` apart, in a picture of side 2, and their radius is about 0.45.
    """
    rng, place = generator(seed, 5), coordinates(64)
    angles = rng.uniform(0, 2 * np.pi) + 2 * np.pi * np.arange(3) / 3
    maps = []
    for centre in distance / np.sqrt(3) * np.exp(1j * angles):
        reach = np.abs(place - centre) / rng.uniform(0.4, 0.5)
        reach *= np.exp(0.1 * random_field(64, 0.5, rng, slope=6))
        maps.append(np.maximum(1 - reach**2, 0) ** 2)
    brightness = float(imbalance) ** -np.linspace(0, 1, 3)
    peaks = rng.permutation([7, 14, 26]) * rng.uniform(0.9, 1.1, 3)
    time = np.arange(1, 41)[:, None] / peaks
    curves = unit_columns((time * np.exp(1 - time)) ** rng.uniform(2, 3, 3))
    sources = unit_power(np.array(maps)) * brightness[:, None, None]
    return mix(sources, curves, snr, scene_noise(seed), "poisson")


def landscape(
    n_sources: int = 4, *, variability: float = 0.03, snr: float = 35, seed: Seed = 0
) -> Mixture:
    """A 64² scene in 80 bands: patches of materials that blend at the borders, in uneven light.

    The last material is five times darker than the rest, as water is. Each material's spectrum
    varies from pixel to pixel by `variability`.
    """
    rng, bands = generator(seed, 6), np.linspace(0, 1, 80)[:, None, None]
    steps = 1 / (1 + np.exp((rng.random((n_sources, 4)) - bands) / rng.uniform(0.02, 0.1, 4)))
    spectra = unit_columns(np.exp((steps * rng.normal(0, 0.9, (n_sources, 4))).sum(axis=-1)))
    cover = np.exp(3 * np.array([random_field(64, 0.3, rng) for _ in range(n_sources)]))
    sources = cover / cover.sum(axis=0) * np.exp(0.15 * random_field(64, 0.1, rng))
    sources[-1] /= 5
    mixture = mix(sources, spectra, snr, scene_noise(seed))
    ripples = np.cos(np.pi * bands[:, 0] * np.arange(1, 5)) * np.sqrt(0.5)
    amounts = sources[:, None] * rng.normal(size=(n_sources, 4, 64, 64))
    departures = np.tensordot(spectra[:, :, None] * ripples[:, None], amounts)
    return mixture._replace(X=mixture.X + variability * departures)


def reaction(*, snr: float = 35, seed: Seed = 0) -> Mixture:
    """Thirty spectra of 600 bins, taken as A → B → C. The sources are the pure spectra."""
    rng, bins = generator(seed, 7), np.linspace(0, 1, 600)[:, None, None]
    offsets = (bins - rng.uniform(0.05, 0.95, (3, 7))) / rng.uniform(0.004, 0.015, (3, 7))
    spectra = (rng.uniform(0.2, 1, (3, 7)) * np.exp(-(offsets**2) / 2)).sum(axis=-1).T
    return mix(spectra, _concentrations(np.linspace(0.2, 5, 30)), snr, scene_noise(seed))


def _concentrations(time: Array, first: float = 1.0, second: float = 0.5) -> Array:
    start = np.exp(-first * time)
    middle = first / (first - second) * (np.exp(-second * time) - start)
    return np.stack([start, middle, 1 - start - middle], axis=1)
