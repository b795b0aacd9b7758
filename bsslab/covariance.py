"""The channels' covariance, and the noise of each channel.

The model is factor analysis, C = L·Lᵀ + diag(noise). Directions outside the span of L hold noise
alone, so their variances measure it.
"""

from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary, proxy

import numpy as np

from bsslab.arrays import Array
from bsslab.observations import Observations
from bsslab.structure import SIGNIFICANT, Structure, find_structure

RANK_TOLERANCE = 1e-12  # on eigenvalues of the correlation matrix


class Covariance:
    """It remembers its decompositions, since each costs channels³."""

    def __init__(self, observations: Observations) -> None:
        whole = observations.population or (observations.covariance, int(observations.live.sum()))
        self.matrix, self.count = whole
        self.size, self._observations = len(self.matrix), proxy(observations)
        self.subspaces: dict[int | None, Any] = {}
        self._spectra: dict[bytes, tuple[Array, Array]] = {}

    def along(self, directions: Array) -> Array:
        """The centred live samples along each of some directions."""
        rows, live = self._observations.project(directions), self._observations.live
        if not live.all():
            rows = rows.compress(live, axis=1)
            rows -= rows.mean(axis=1, keepdims=True)
        return rows

    def spectrum(self, weights: Array | None = None) -> tuple[Array, Array]:
        """Eigenvalues, largest first, and eigenvectors, when the channels have these weights."""
        weights = np.ones(self.size) if weights is None else weights
        relative = weights / weights[0]
        if (key := relative.tobytes()) not in self._spectra:
            values, vectors = np.linalg.eigh(self.matrix * np.outer(relative, relative))
            signs = np.sign(vectors[np.abs(vectors).argmax(0), range(self.size)])
            self._spectra = dict(list(self._spectra.items())[-2:])
            self._spectra[key] = values[::-1], (vectors * signs)[:, ::-1]
        values, vectors = self._spectra[key]
        return values * weights[0] ** 2, vectors

    @cached_property
    def rank(self) -> int:
        values = self.spectrum()[0]
        plainly_full = values[-1] > self.size * RANK_TOLERANCE * values[0]
        return self.size if plainly_full else rank_of(self.matrix)

    @cached_property
    def precision(self) -> Array:
        values, vectors = self.spectrum()
        if values[-1] > 1e-9 * values[0]:
            return (vectors / values) @ vectors.T
        return np.linalg.inv(self.matrix + np.diag(1e-13 * np.diag(self.matrix) + 1e-200))

    @property
    def unexplained(self) -> Array:
        """What the other channels cannot predict of each one: an upper bound on its noise."""
        return 1 / np.diag(self.precision)

    @cached_property
    def structure(self) -> Structure:
        return find_structure(self._observations.stretches(2**14) / self._observations.scale)


_KNOWN: WeakKeyDictionary[Observations, Covariance] = WeakKeyDictionary()


def covariance_of(observations: Observations) -> Covariance:
    """Of all the data, even if these observations are a sample of it."""
    if observations not in _KNOWN:
        _KNOWN[observations] = Covariance(observations)
    return _KNOWN[observations]


def rank_of(moments: Array) -> int:
    size = np.sqrt(np.diag(moments)) + 1e-150
    values = np.linalg.eigvalsh(moments / np.outer(size, size))
    return int((values > RANK_TOLERANCE * values[-1]).sum())


def fit_noise(covariance: Covariance, n_sources: int, count: int) -> Array:
    """Noise variances: all equal unless the data rejects that, and else by Fisher scoring."""
    channels, rank = covariance.size, covariance.rank
    if rank == n_sources:
        return np.zeros(channels)
    values, vectors = covariance.spectrum()
    floor = RANK_TOLERANCE * np.diag(covariance.matrix)
    level = max(values[n_sources:rank].sum() / (channels - n_sources), floor.min())
    equal = np.full(channels, level)
    if rank < channels:
        return equal
    few_spare = (channels - n_sources) ** 2 < 3 * channels
    equations = (
        covariance.structure.noise_equations(n_sources) if few_spare else np.zeros((0, channels))
    )

    def scoring(noise: Array, values: Array, vectors: Array) -> tuple[Array, Array]:
        """The gradient and the information in the log variances, from a whitened spectrum."""
        outside, slopes = vectors[:, n_sources:], equations * noise
        score = count / 2 * (outside**2 @ (values[n_sources:] - 1)) - slopes.sum(axis=1) @ slopes
        projector = np.eye(channels) - vectors[:, :n_sources] @ vectors[:, :n_sources].T
        return score, count / 2 * projector**2 + slopes.T @ slopes

    score, information = scoring(equal, values / level, vectors)
    evidence = score @ np.linalg.solve(information + np.eye(channels), score)
    if evidence < channels + SIGNIFICANT * np.sqrt(2 * channels):
        return equal

    # A weak prior towards a common level settles the channels that the data says nothing about.
    prior = 2 * (np.eye(channels) - 1 / channels)
    log_noise = np.log(covariance.unexplained)
    for _ in range(30):
        noise = np.exp(log_noise)
        score, information = scoring(noise, *covariance.spectrum(noise**-0.5))
        step = np.linalg.solve(information + prior, score - prior @ log_noise)
        log_noise = np.maximum(log_noise + step.clip(-1, 1), np.log(floor))
        if np.abs(step).max() < 0.02:
            break
    return np.exp(log_noise)


def strongest_left(covariance: Covariance, noise: Array, n_sources: int) -> Array:
    """The samples along the strongest direction outside the subspace that goes with this noise."""
    weights = noise**-0.5
    return covariance.along((covariance.spectrum(weights)[1][:, n_sources] * weights)[None])[0]


def above_noise(values: Array, count: int) -> int:
    """How many eigenvalues stand above what white noise of the remaining ones' level gives."""
    remaining = np.arange(len(values), 0, -1)
    level = np.cumsum(values[::-1])[::-1] / remaining
    return int(np.argmax(values < level * noise_edge(remaining, count)))


def noise_edge(dimensions: Array | int, count: int) -> Array:
    """The Marchenko-Pastur edge, with a margin for its fluctuation."""
    return (1 + (np.sqrt(dimensions) + 2.5) / np.sqrt(count)) ** 2
