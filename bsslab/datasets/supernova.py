"""A simulated supernova remnant, as an X-ray telescope such as Chandra would see it."""

import numpy as np

from bsslab.arrays import Array, unit_columns
from bsslab.datasets.fields import coordinates, random_field
from bsslab.datasets.mixtures import Mixture, Seed, generator, mix, scene_noise, unit_power

COMPONENTS = ("synchrotron", "thermal", "red-shifted iron", "blue-shifted iron")
ENERGIES = np.linspace(1, 8, 260)  # keV
IRON_LINE = 6.6
THERMAL_LINES = {1.85: 1.0, 2.45: 0.55, 3.1: 0.14, 3.9: 0.08}  # Si, S, Ar, Ca: keV and strength


def remnant(
    n_sources: int = 3,
    channels: int = 12,
    *,
    size: int = 128,
    correlation: float = 0.5,
    snr: float = 30,
    noise: str = "gaussian",
    seed: Seed = 0,
) -> Mixture:
    """The first `n_sources` COMPONENTS, of equal power, seen in `channels` energy bands."""
    if not 1 <= n_sources <= len(COMPONENTS):
        raise ValueError(f"A remnant has 1 to {len(COMPONENTS)} components, not {n_sources}.")
    maps = remnant_maps(size, correlation, seed)[:n_sources]
    spectra = remnant_spectra(1, channels, seed)[0, :, :n_sources]
    return mix(maps, spectra, snr, scene_noise(seed), noise)


def remnant_maps(size: int = 128, correlation: float = 0.5, seed: Seed = 0) -> Array:
    """Synchrotron filaments, a thermal shell and two sets of iron clumps, as 4 × size × size.

    `correlation`, from 0 to 1, is the share of their fine structure that the maps have in common.
    At 0.5 they are about as correlated as Cassiopeia A's.
    """
    if not 0 <= correlation <= 1:
        raise ValueError(f"correlation must be between 0 and 1, not {correlation}.")
    rng, place = generator(seed, 3), coordinates(size)
    radius = np.abs(place) * (1 + 0.05 * random_field(size, 0.4, rng, slope=5))
    common = random_field(size, 0.12, rng)

    def knots(contrast: float) -> Array:
        own = random_field(size, 0.12, rng)
        return np.exp(contrast * (np.sqrt(correlation) * common + np.sqrt(1 - correlation) * own))

    def ring(centre: float, width: float) -> Array:
        return np.exp(-(((radius - centre) / width) ** 2))

    def clump(angle: float, width: float) -> Array:
        return np.exp(-((np.abs(place - 0.55 * np.exp(1j * angle)) / width) ** 2))

    ridges = np.exp(-((random_field(size, 0.2, rng, slope=4) / 0.25) ** 2))
    glow = (radius < 0.95) * (0.3 + ring(0.45, 0.35) + 0.3 * ring(0.9, 0.05))
    patches, side = np.exp(0.4 * random_field(size, 0.5, rng, slope=5)), rng.uniform(0, 2 * np.pi)
    ejecta = [
        ring(0.58, 0.17) * patches,
        clump(side, 0.27) + 0.4 * clump(side + 1.7, 0.22),
        clump(side + 3.5, 0.24),
    ]
    faded = [np.maximum(shape * knots(0.6) / shape.max() - 0.06, 0) for shape in ejecta]
    return unit_power(np.array([glow * (1 + 0.7 * ridges) * knots(0.5), *faded]))


def remnant_spectra(count: int = 1, channels: int = 65, seed: Seed = 0) -> Array:
    """Mixing matrices with unit columns, count × channels × 4, from 1 to 8 keV.

    Each draws its own absorption, photon index, temperature, line widths and shifts, and its own
    instrument response. The iron shifts are exaggerated, so that broad bands tell them apart.
    """
    if not 1 <= channels <= len(ENERGIES):
        raise ValueError(f"channels must be between 1 and {len(ENERGIES)}, not {channels}.")
    rng = generator(seed, 4)

    def draw(low: float, high: float) -> Array:
        return rng.uniform(low, high, (count, 1))

    def line(centre: Array, width: Array) -> Array:
        return np.exp(-(((ENERGIES - centre) / width) ** 2) / 2)

    absorption = np.exp(-(draw(0.3, 3.2) ** 2) * ENERGIES**-2.6)
    edge = 1 / (1 + np.exp((ENERGIES - draw(4.7, 5.0)) / 0.15))
    response = (0.45 + 0.55 * edge) * np.exp(-ENERGIES / draw(9, 14))
    synchrotron = ENERGIES ** -draw(0.7, 1.6) * absorption
    stretch, width, temperature = draw(0.93, 1.07), draw(0.2, 0.3), draw(0.7, 1.0)
    thermal = draw(0.5, 1.5) * np.exp(-ENERGIES / temperature) * absorption
    for energy, strength in THERMAL_LINES.items():
        thermal = thermal + strength * draw(0.5, 1) * line(energy * stretch, width) * 0.5
    red = line(IRON_LINE * draw(0.68, 0.87), draw(0.25, 0.32))
    blue = line(IRON_LINE * draw(1.0, 1.12), draw(0.25, 0.32))

    photons = np.stack([synchrotron, thermal, red, blue], axis=-1) * response[..., None]
    bands = np.arange(channels) * len(ENERGIES) // channels
    widths = np.diff(bands, append=len(ENERGIES))[:, None]
    return unit_columns(np.add.reduceat(photons, bands, axis=1) / widths)
