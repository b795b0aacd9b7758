"""Simulated sources, mixing matrices and noise."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bsslab.arrays import Array, unit_columns

Seed = int | np.random.Generator | None


class Mixture(NamedTuple):
    """X = mixing·sources + noise."""

    X: Array
    mixing: Array
    sources: Array
    noise_std: float


def mix(
    sources: ArrayLike,
    mixing: ArrayLike,
    snr: float = np.inf,
    seed: Seed = 0,
    noise: str = "gaussian",
) -> Mixture:
    """Mix, and add noise N such that 10·log10(‖A·S‖² / E‖N‖²) = snr.

    With noise="poisson", X holds photon counts, and the sources are scaled to give that SNR.
    """
    sources, mixing = np.asarray(sources, float), np.asarray(mixing, float)
    if mixing.ndim != 2 or mixing.shape[1] != len(sources):
        raise ValueError(
            f"mixing has shape {mixing.shape}. It needs {len(sources)} columns, one per source."
        )
    clean, rng = np.tensordot(mixing, sources, 1), generator(seed, 8)
    if noise == "gaussian":
        noise_std = float(np.sqrt(np.mean(clean**2)) * 10 ** (-snr / 20))
        return Mixture(
            clean + noise_std * rng.standard_normal(clean.shape), mixing, sources, noise_std
        )
    if noise != "poisson" or clean.min() < 0 or not np.isfinite(snr):
        raise ValueError(
            "noise must be 'gaussian', or 'poisson' with a finite snr and a non-negative mixture."
        )
    exposure = 10 ** (snr / 10) * clean.sum() / np.sum(clean**2)
    counts = rng.poisson(exposure * clean).astype(float)
    return Mixture(counts, mixing, exposure * sources, float(np.sqrt(exposure * clean.mean())))


def mixing_from_angles(*degrees: float) -> Array:
    """Two channels, with a unit column at each angle."""
    radians = np.radians(degrees)
    return np.array([np.cos(radians), np.sin(radians)])


def random_mixing(channels: int, n_sources: int, condition: float = 3, seed: Seed = 0) -> Array:
    """Unit columns, with about this ratio of largest to smallest singular value."""
    matrix = generator(seed, 1).standard_normal((channels, n_sources))
    for _ in range(10):
        left, _, right = np.linalg.svd(matrix, full_matrices=False)
        matrix = unit_columns(left * np.linspace(1, 1 / condition, len(right)) @ right)
    return matrix


def ge_sources(shape: tuple[int, ...], beta: float, seed: Seed = 0) -> Array:
    """Generalised exponential samples, p(s) ∝ exp(−|s|^β), scaled to unit power per source.

    β = 2 is Gaussian, β = 1 is Laplace, and smaller is sparser. The first axis is the source.
    """
    rng = generator(seed, 2)
    return unit_power(rng.gamma(1 / beta, size=shape) ** (1 / beta) * rng.choice([-1, 1], shape))


def spike_sources(shape: tuple[int, ...], density: float = 0.1, seed: Seed = 0) -> Array:
    """Bernoulli-Gaussian samples: this fraction is standard normal, and the rest is zero."""
    rng = generator(seed, 2)
    return rng.standard_normal(shape) * (rng.random(shape) < density)


def unit_power(sources: Array) -> Array:
    """Scale each source to a mean square of 1."""
    return (sources.T / np.sqrt(np.mean(sources.reshape(len(sources), -1) ** 2, axis=1))).T


def generator(seed: Seed, stream: int) -> np.random.Generator:
    # With one stream, sources and noise drawn from the same seed would be the same numbers.
    return np.random.default_rng([seed, stream] if isinstance(seed, int | np.integer) else seed)


def scene_noise(seed: Seed) -> np.random.Generator:
    """Stream 0 is NumPy's default_rng(seed), so it is safe only on the package's own sources."""
    return generator(seed, 0)
