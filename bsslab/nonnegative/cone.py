"""The problem that the non-negative solver sees: uncentred data, scaled to have even noise.

Photon noise grows with the signal. Dividing channels and samples by their noise levels evens it
out, and leaves a non-negative factorisation of the same form (Keenan and Kotula, 2004).
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bsslab.arrays import TINY, Array
from bsslab.covariance import rank_of
from bsslab.observations import Observations
from bsslab.options import Options
from bsslab.prox import mad
from bsslab.structure import neighbour_correlation
from bsslab.subspace import check_rank, find_subspace

SPARE_DIRECTIONS = 6  # kept beyond the sources', so that the constraint on A has room to act
EVEN = (1.0, 0.0)


@dataclass(frozen=True)
class Cone:
    """Valid samples ≈ scale · channel_noise · (basis·samples) · sample_noise."""

    observations: Observations
    n_sources: int
    basis: Array  # channels × directions, orthonormal, strongest first
    samples: Array  # directions × valid samples
    channel_noise: Array  # relative levels
    sample_noise: Array
    options: Options
    noise_law: tuple[float, float] = EVEN  # see `sample_levels`

    @cached_property
    def smooth(self) -> Array:
        """The samples averaged with their neighbours, if neighbours are alike."""
        weakest = self.samples[self.n_sources - 1] - self.samples[self.n_sources - 1].mean()
        if neighbour_correlation(weakest) <= max(0.15, 4 / len(weakest) ** 0.5):
            return self.samples
        return local_mean(self.observations, self.samples)

    def noise_of(self, samples: Array) -> float:
        """The MAD of the weakest directions, away from any empty background."""
        spare = samples[max(self.n_sources, len(samples) - 3) :]
        lit = samples[0] >= 0.2 * samples[0].mean()
        return float(np.median(mad(spare[:, lit]))) if len(spare) else 0.0


def count_materials(observations: Observations, n_sources: int | None) -> tuple[int, str]:
    """Abundances that sum to one vary in one direction fewer than there are materials."""
    mean = observations.mean[observations.channels] / observations.scale
    valid, unpadded = observations.valid, (observations.live == observations.valid).all()
    covariance = observations.covariance if unpadded else observations.moments(valid)[1]
    moments = covariance + np.outer(mean, mean)
    if n_sources is not None:
        check_rank(rank_of(moments), n_sources)
        return n_sources, "as asked"
    subspace = find_subspace(observations, None)
    count = subspace.basis.shape[1]
    without, with_mean = (np.linalg.eigvalsh(matrix)[::-1] for matrix in (covariance, moments))
    if count < len(mean) and with_mean[count] > 3 * without[count] + 1e-12 * with_mean[0]:
        return count + 1, f"{subspace.reason}, but for one that the mean fills"
    return count, subspace.reason


def build_cone(observations: Observations, n_sources: int, options: Options) -> Cone:
    channels, sums = len(observations.channels), []
    moments = np.zeros((channels, channels))
    for part in _uncentred(observations):
        below = np.minimum(part, 0)
        moments += part @ part.T
        sums.append([part.mean(axis=0), *(np.einsum("ij,ij->j", v, v) for v in (part, below))])
    brightness, energy, negative = np.concatenate(sums, axis=1)
    _check_sign(negative.sum() / (energy.sum() + TINY))
    channel_noise, law = np.ones(channels), EVEN
    if channels > n_sources:
        signal = np.linalg.eigh(moments)[1][:, -n_sources:]
        left = energy - (project_uncentred(observations, signal.T) ** 2).sum(axis=0)
        channel_noise, law = _noise_levels(observations, left.clip(0), brightness.clip(0))
    sample_noise = sample_levels(law, brightness)

    evened = (part / sample_levels(law, part.mean(axis=0)) for part in _uncentred(observations))
    moments = sum(part @ part.T for part in evened) / np.outer(channel_noise, channel_noise)
    basis = np.linalg.eigh(moments)[1][:, ::-1][:, : n_sources + SPARE_DIRECTIONS]
    basis = basis * np.where(basis.sum(axis=0) < 0, -1, 1)
    samples = project_uncentred(observations, basis.T / channel_noise)
    samples /= sample_noise
    return Cone(observations, n_sources, basis, samples, channel_noise, sample_noise, options, law)


def project_uncentred(observations: Observations, matrix: Array) -> Array:
    """matrix·(the valid samples, over scale)."""
    rows = observations.project(matrix)
    rows += matrix @ observations.mean[observations.channels, None] / observations.scale
    return rows if observations.valid.all() else rows.compress(observations.valid, axis=1)


def _uncentred(observations: Observations) -> Iterator[Array]:
    mean = observations.mean[observations.channels, None] / observations.scale
    return (part + mean for part in observations.parts(observations.valid))


def sample_levels(law: tuple[float, float], brightness: Array) -> Array:
    """The relative noise of samples whose variance is law[0] + law[1]·brightness."""
    return np.sqrt(law[0] + law[1] * brightness.clip(0))


def negative_share(values: Array) -> float:
    """The share of the energy that lies below zero."""
    below = np.minimum(values, 0)
    return float(np.vdot(below, below) / (np.vdot(values, values) + TINY))


def _noise_levels(
    observations: Observations, left: Array, brightness: Array
) -> tuple[Array, tuple[float, float]]:
    """Fit variance = floor + gain·signal to the energy that the sources leave unexplained."""
    means = (observations.mean[observations.channels] / observations.scale).clip(0)
    bright = brightness > brightness.mean()
    if bright.all() or not bright.any() or left.mean() < 1e-12 * np.mean(brightness**2):
        return np.ones(len(means)), EVEN
    gain = (left[bright].mean() - left[~bright].mean()) / (
        brightness[bright].mean() - brightness[~bright].mean()
    )
    share = float(np.clip(gain * brightness.mean() / left.mean(), 0, 0.97))
    channels = np.sqrt(1 - share + share * means / (means.mean() + TINY))
    return channels, (1 - share, share / (brightness.mean() + TINY))


def _check_sign(negative: float) -> None:
    if negative > 0.3:
        raise ValueError(
            f"{negative:.0%} of the data's energy is negative, more than noise explains. "
            "Use nonnegative=False, or undo any background subtraction."
        )


def local_mean(observations: Observations, rows: Array) -> Array:
    from scipy.ndimage import uniform_filter

    full = np.zeros((len(rows), len(observations.valid)))
    full[:, observations.valid] = rows
    grid = observations.fill_masked(full).reshape(len(rows), *observations.shape)
    blurred = uniform_filter(grid, 3, axes=range(1, grid.ndim))
    return blurred.reshape(len(rows), -1)[:, observations.valid]
