"""The problem that the non-negative solver sees: uncentred data, scaled to have even noise.

Photon noise grows with the signal. Dividing channels and samples by their noise levels evens it
out, and leaves a non-negative factorisation of the same form (Keenan and Kotula, 2004).
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bsslab.arrays import TINY, Array, leading_eigen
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
    covariance, moments = _moments(observations)
    if n_sources is not None:
        values = leading_eigen(moments, n_sources)[0]
        if len(values) < n_sources or values[-1] < 1e-8 * values[0]:
            check_rank(rank_of(moments), n_sources)
        return n_sources, "as asked"
    subspace = find_subspace(observations, None)
    count = subspace.basis.shape[1]
    without, with_mean = (leading_eigen(matrix, count + 1)[0] for matrix in (covariance, moments))
    if count < len(moments) and with_mean[count] > 3 * without[count] + 1e-12 * with_mean[0]:
        return count + 1, f"{subspace.reason}, but for one that the mean fills"
    return count, subspace.reason


def build_cone(observations: Observations, n_sources: int, options: Options) -> Cone:
    channels, sums = len(observations.channels), []
    for part in _uncentred(observations):
        sums.append([part.mean(axis=0), np.einsum("ij,ij->j", part, part)])
    brightness, energy = np.concatenate(sums, axis=1)
    channel_noise, law, moments = np.ones(channels), EVEN, _moments(observations)[1]
    if channels > n_sources:
        signal = leading_eigen(moments, n_sources)[1]
        left = energy - (project_uncentred(observations, signal.T) ** 2).sum(axis=0)
        channel_noise, law = _noise_levels(observations, left.clip(0), brightness.clip(0))
    sample_noise = sample_levels(law, brightness)

    if law != EVEN:
        evened = (part / sample_levels(law, part.mean(axis=0)) for part in _uncentred(observations))
        moments = sum(part @ part.T for part in evened) / np.outer(channel_noise, channel_noise)
    basis = leading_eigen(moments, n_sources + SPARE_DIRECTIONS)[1]
    basis = basis * np.where(basis.sum(axis=0) < 0, -1, 1)
    samples = project_uncentred(observations, basis.T / channel_noise)
    samples /= sample_noise
    return Cone(observations, n_sources, basis, samples, channel_noise, sample_noise, options, law)


def _moments(observations: Observations) -> tuple[Array, Array]:
    """Of the valid samples, about their mean and about the origin."""
    mean = observations.mean[observations.channels] / observations.scale
    valid, unpadded = observations.valid, (observations.live == observations.valid).all()
    covariance = observations.covariance if unpadded else observations.moments(valid)[1]
    return covariance, covariance + np.outer(mean, mean)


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


def negative_energy(observations: Observations) -> float:
    """The share of the data's energy that lies below zero."""
    below = sum(np.sum(part[part < 0] ** 2) for part in _uncentred(observations))
    return float(below / (observations.valid.sum() * np.trace(_moments(observations)[1]) + TINY))


def check_sign(observations: Observations) -> None:
    if (negative := negative_energy(observations)) > 0.3:
        raise ValueError(
            f"{negative:.0%} of the data's energy is negative, more than noise explains. "
            "Use nonnegative=False, or undo any background subtraction."
        )


def local_mean(observations: Observations, rows: Array) -> Array:
    """Of three samples along each axis. Importing SciPy's filter takes longer than a whole run."""
    full = np.zeros((len(rows), len(observations.valid)))
    full[:, observations.valid] = rows
    full = np.ascontiguousarray(observations.fill_masked(full))
    for row in full:  # one at a time, which spares four copies of them all
        grid = row.reshape(observations.shape)
        for axis in range(grid.ndim):
            lines = grid.swapaxes(0, axis)
            edged = np.concatenate([lines[:1], lines, lines[-1:]])
            lines[:] = (edged[:-2] + lines + edged[2:]) / 3
    return full if observations.valid.all() else full.compress(observations.valid, axis=1)
